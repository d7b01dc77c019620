"""Read and write NIfTI with nibabel."""

import functools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ._calibration import MICROMETRES, Calibration, from_lengths, from_vectors, is_sheared, lies_in_depth, to_affine
from ._image import CREATOR, ImageFile, RefusedError, Samples

# The header's fields that place the voxels in space and time.
_POSITION = ["pixdim", "xyzt_units", "toffset", "qform_code", "sform_code", "quatern_b", "quatern_c", "quatern_d"]
_POSITION += [f"{field}_{axis}" for field in ("qoffset", "srow") for axis in "xyz"]
# NIfTI's x points to the right and its y to the front, against DICOM's. This turns either into the other.
_TURN = np.diag([-1.0, -1.0, 1.0, 1.0])
# By the code in the low three bits of ``xyzt_units``. Programs take a missing unit as millimetres.
_UNITS = {1: "m", 2: "mm", 3: "um"}
# The longest axis of NIfTI-1, which more programs open than NIfTI-2.
_LONGEST = 2**15 - 1


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a volume. The format's axes are x, y, z, time and the components of a vector, and are reversed here."""
    image: Any = nibabel.load(path)
    if not hasattr(image, "affine"):
        raise RefusedError("it holds values on a surface (CIFTI), not a volume")
    header, stored, proxy = image.header, image.get_data_dtype(), image.dataobj
    colours = len(stored.names or ())
    shape = (*image.shape[::-1], *[colours] * bool(colours))
    nifti = isinstance(header, nibabel.Nifti1Header)
    unit = _UNITS.get(int(header["xyzt_units"]) % 8, "mm") if nifti else "mm"
    fields = {"nifti": {name: header[name].tolist() for name in _POSITION}} if nifti else {}
    space = "XYZ"[: len(image.shape)]
    if nifti and not header["qform_code"] and not header["sform_code"]:  # it has a voxel size, but no position
        steps = zip(space, header.get_zooms(), strict=False)
        calibration = replace(from_lengths({axis: (float(step), unit) for axis, step in steps}), header=fields)
    else:
        affine = _TURN @ image.affine
        calibration = from_vectors(affine[:3, :3], affine[:3, 3], unit, space, **fields)
    axes, dtype = "XYZTCCC"[: len(image.shape)][::-1] + "S" * bool(colours), stored[0] if colours else stored
    piece = math.prod(shape) if path.suffix.lower() == ".gz" else 1
    samples = Samples(alpha=3 if colours == 4 else None, scale=proxy.slope, offset=proxy.inter)
    unscaled = nibabel.arrayproxy.ArrayProxy(proxy.file_like, (proxy.shape, proxy.dtype, proxy.offset), mmap=False)
    file = ImageFile(path, axes, shape, dtype, piece, functools.partial(_read, unscaled), calibration, samples)
    companions = tuple({Path(part.filename) for part in image.file_map.values()} - {path})
    return replace(file, holds_labels=header["descrip"].item() == CREATOR.encode(), companions=companions)


def _read(unscaled: Any, index: Any) -> Any:
    stored = unscaled[index if index is ... else index[: unscaled.ndim][::-1]].T
    return structured_to_unstructured(stored) if stored.dtype.names else stored


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels, with time as the fourth axis."""
    volumes = np.stack([np.asarray(frame[...], dtype).reshape(-1, *frame.shape[-2:]) for frame in frames])
    flat = frames[0].ndim == 2 and not lies_in_depth(calibration)
    array = (volumes if len(frames) > 1 else volumes[0, 0] if flat else volumes[0]).T
    fields = calibration.header.get("nifti", {})
    kind = nibabel.Nifti1Image if max(array.shape) <= _LONGEST else nibabel.Nifti2Image
    image: Any = kind(array, None, dtype=dtype)
    header = image.header
    header.set_intent("label")
    header["descrip"] = CREATOR
    for name, value in fields.items():
        header[name] = value
    if not fields:
        affine, size = _TURN @ to_affine(calibration), MICROMETRES.get(calibration.unit)
        code = next((code for code, unit in _UNITS.items() if MICROMETRES[unit] == size), None)
        if size and not code:
            affine[:3], code = affine[:3] * (size / MICROMETRES["mm"]), 2
        header["xyzt_units"] = code or 0
        header.set_sform(affine, "scanner")
        header.set_qform(affine, "scanner")
    if is_sheared(calibration) and not (fields and header["qform_code"]):
        # Only the sform holds a shear. ITK reads the qform instead, which keeps the line along which the slices lie.
        affine = header.get_sform()
        turn, upper = np.linalg.qr(affine[:3, [2, 0, 1]])
        affine[:3, :3] = (turn * np.sign(np.diag(upper)))[:, [1, 2, 0]] * np.linalg.norm(affine[:3, :3], axis=0)
        header.set_qform(affine, "scanner")
    nibabel.save(image, path)
