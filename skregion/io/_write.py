"""Write labels in the format that a file's name asks for."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import naming_extras
from ._calibration import Calibration, is_sheared
from ._formats import function_of
from ._pieces import as_frames, spool
from ._staging import staged

#: The module that writes each ending. The first that fits a name counts.
WRITERS = {".tif": "tiff", ".tiff": "tiff", ".ome.zarr": "zarr:ome", ".zarr": "zarr"}
WRITERS |= {".nii.gz": "nifti", ".nii": "nifti", ".nrrd": "nrrd"}


def default_ending(calibration: Calibration, ndim: int) -> str:
    """Return the format that keeps an image's position. ITK follows a shear in NRRD, but not in NIfTI."""
    if ndim == 1 or not (calibration.direction or {"nifti", "nrrd"} & set(calibration.header)):
        return "tif"
    sheared = is_sheared(calibration) and "nifti" not in calibration.header
    return "nrrd" if sheared or "nrrd" in calibration.header else "nii.gz"


def writer_for(path: Path, ndim: int) -> Any:
    """Return the function that writes labels of `ndim` axes to `path`, or raise if that cannot be done."""
    name = next((name for ending, name in WRITERS.items() if path.name.lower().endswith(ending)), None)
    if name is None:
        raise ValueError(f"cannot write labels to {path.name}; end the name in {', '.join(WRITERS)}")
    if ndim == 1 and name not in ("tiff", "zarr"):
        raise ValueError(f"{path.name} cannot hold labels with one axis; end the name in .tif or .zarr")
    return function_of(name, "write")


def write_labels(
    path: str | os.PathLike[str], labels: Any, *, calibration: Calibration | None = None, overwrite: bool = False
) -> None:
    """Write labels as TIFF, Zarr, OME-Zarr, NIfTI or NRRD, in the smallest unsigned type that holds them.

    Parameters
    ----------
    path : path-like
        A name that ends in ``.tif``, ``.tiff``, ``.zarr``, ``.ome.zarr``, ``.nii``, ``.nii.gz`` or ``.nrrd``.
    labels : array, or list of arrays
        Labels with 1 to 3 spatial axes; a list holds one array for each point in time. Zarr and Dask arrays are
        written piece by piece, except to NIfTI and NRRD, and as tiles in a TIFF.
    calibration : Calibration, optional
        The pixel size and position of the image that was segmented. :ref:`what-is-written` says what each format keeps.
    overwrite : bool
        Whether an existing file may be replaced.

    Raises
    ------
    FileExistsError
        If the file exists and `overwrite` is false.
    ValueError
        If the suffix is another, or the arrays are not labels of one shape.
    ImportError
        If the format needs an extra that is not installed.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_labels(f"{folder}/labels.tif", np.array([[1, 1], [2, 300]]))
    ...     tifffile.imread(f"{folder}/labels.tif")
    array([[  1,   1],
           [  2, 300]], dtype=uint16)
    """
    path, frames = Path(path), as_frames(labels)
    write = writer_for(path, frames[0].ndim)
    with naming_extras(), staged(path, overwrite) as draft:
        spooled = [spool(frame, draft.with_name(f"frame-{time}")) for time, frame in enumerate(frames)]
        dtype = np.min_scalar_type(max(largest for _, largest in spooled))
        write(draft, [frame for frame, _ in spooled], dtype, calibration or Calibration())
