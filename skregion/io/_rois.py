"""Labels as regions of interest for Fiji's ROI Manager."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import naming_extras
from ._pieces import as_frames
from ._staging import staged

# ImageJ stores a polygon's points as signed 16-bit numbers. A shape's are floats, and serve beyond this coordinate.
_LARGEST_POINT = 2**15 - 1
# The commands in the path of a shape, as Java numbers them.
_MOVE, _LINE, _CLOSE = 0, 1, 4


def write_rois(path: str | os.PathLike[str], labels: Any, *, overwrite: bool = False) -> None:
    """Write the outlines of labels as a set for the ROI Manager of ImageJ and Fiji.

    Each ROI holds exactly its label's pixels, holes left out, and is named by its label. In a volume or a series in
    time, a label has one on each plane where it occurs, named like ``7-z3`` or ``7-t2``, with ImageJ's numbers from 1.

    Parameters
    ----------
    path : path-like
        A name that ends in ``.zip``.
    labels : array, or list of arrays
        As for `write_labels`. 0 gets no ROI.
    overwrite : bool
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import tempfile, zipfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_rois(f"{folder}/cells.zip", np.array([[1, 0, 2]]))
    ...     with zipfile.ZipFile(f"{folder}/cells.zip") as archive:
    ...         archive.namelist()
    ['1.roi', '2.roi']
    """
    path, frames = Path(path), as_frames(labels)
    if path.suffix.lower() != ".zip":
        raise ValueError(f"cannot write ROIs to {path.name}; end the name in .zip")
    with naming_extras(), staged(path, overwrite) as draft:
        import roifile

        roifile.roiwrite(draft, _all_rois(frames), mode="w")


def _all_rois(frames: list[Any]) -> Iterator[Any]:
    timed, deep = len(frames) > 1, frames[0].ndim == 3
    for t, frame in enumerate(frames, 1):
        planes = (frame[z] for z in range(frame.shape[0])) if deep else [frame if frame.ndim == 2 else frame[:][None]]
        for z, plane in enumerate(planes, 1):
            # A stack with one axis beyond the plane has one position, and a hyperstack one for each axis.
            place = {"c_position": 1, "z_position": z, "t_position": t} if timed or deep else {}
            place |= {"position": max(z, t)} if timed != deep else {}
            yield from _rois(plane, f"-t{t}" * timed + f"-z{z}" * deep, place)


def _rois(plane: Any, suffix: str, place: dict[str, Any]) -> Iterator[Any]:
    from roifile import ROI_TYPE, ImagejRoi

    from ._outlines import trace

    points, rings, pieces, labels = trace(plane)
    present, first = np.unique(labels, return_index=True)
    for label, (start, stop) in zip(present, itertools.pairwise(pieces[[*first, -1]]), strict=True):
        own = [points[a : b - 1] for a, b in itertools.pairwise(rings[start : stop + 1])]
        corners = points[rings[start] : rings[stop]]
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        roi = ImagejRoi(name=f"{label}{suffix}", left=left, top=top, right=right, bottom=bottom, **place)
        if len(own) == 1 and max(right, bottom, len(corners)) <= _LARGEST_POINT:
            roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(own[0])
            roi.integer_coordinates = (own[0] - (left, top)).astype(np.int32)
        else:
            commands = np.concatenate([_path(ring) for ring in own], dtype=np.float32)
            roi.roitype, roi.multi_coordinates, roi.shape_roi_size = ROI_TYPE.RECT, commands, len(commands)
        yield roi


def _path(ring: Any) -> Any:
    return np.append(np.column_stack([[_MOVE] + [_LINE] * (len(ring) - 1), ring]), _CLOSE)
