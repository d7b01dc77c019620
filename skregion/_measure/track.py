"""Number the objects of a film so that each keeps its number."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Indices, Ints
from .._core.image import check_image
from .._tiling.tiling import Threads
from .labels import read_labels
from .properties import Table
from .table import steps_of, sum_labels
from .tracking.film import Film, Links, describe
from .tracking.linking import link_film


def track(frames: Any, *, spacing: Sequence[float] | None = None) -> tuple[Any, Table]:
    """Follow the objects of a film, through drift, divisions and missed frames.

    Objects are told apart by place, size and shape. How far they move, how steadily, and how often they divide, vanish
    or appear is learnt from the film, so there is no distance to set.

    Parameters
    ----------
    frames : sequence of array_like of int
        One label image for each frame, as a list or as an array with time first. 0 is the background. The numbers in
        one frame need have nothing to do with those in the next. A Dask or Zarr array is read a frame at a time.
    spacing : sequence of float, optional
        The size of a pixel along each axis of a frame.

    Returns
    -------
    tracks : ndarray of int32
        The frames with time first, numbered from 1 in order of appearance. For a Dask or Zarr array it is a Dask array.
    lineage : dict of ndarray
        For each track its ``label``, its first and last frame (``start`` and ``end``, counted from 0), and its
        ``parent``, or 0. A track ends when it divides, and both daughters have it as their parent. A track may be
        absent from up to two frames in a row, besides those that hold no object at all.

    Raises
    ------
    TypeError
        If the labels are not integers.
    ValueError
        If there is no frame, the frames differ in shape, or a label is negative.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> frames = np.zeros((3, 40, 40), int)
    >>> frames[0, 16:24, 14:26], frames[1, 17:25, 15:27] = 5, 3
    >>> frames[2, 17:25, 13:19], frames[2, 17:25, 23:29] = 1, 2
    >>> tracks, lineage = skregion.track(frames)
    >>> lineage["label"], lineage["end"], lineage["parent"]
    (array([1, 2, 3]), array([1, 2, 2]), array([0, 1, 1]))
    """
    if hasattr(frames, "dims"):  # a DataArray
        frames = frames.data
    frames = frames if hasattr(frames, "shape") else list(frames)
    count = frames.shape[0] if getattr(frames, "shape", ()) else len(frames)
    if not count:
        raise ValueError("frames is empty; pass one label image for each frame")
    sums, shape = [], np.shape(frames[0])
    if not 1 <= len(shape) <= 3:
        raise ValueError(f"a frame has shape {shape}; pass label images with one to three axes, with time first")
    for time in range(count):
        labels = read_labels(frames[time], f"frame {time}")
        if labels.shape != shape:
            raise ValueError(f"frame {time} has shape {labels.shape}, but frame 0 has {shape}; all must be alike")
        checked = check_image(labels, None, None, spacing, None)
        sums.append(
            sum_labels(labels.reshape(checked.shape), checked._replace(spatial_shape=checked.shape), Threads(None))
        )
    pixel = steps_of(spacing, len(shape))[[axis for axis, n in enumerate(shape) if n > 1] or [0]]
    film = describe(sums, checked.shape, pixel / pixel.min())
    numbers, lineage = _number(film, link_film(film))
    tables = list(
        zip((s.label for s in sums), np.split(numbers, np.cumsum([len(s.label) for s in sums])), strict=False)
    )
    if getattr(frames, "chunks", None) is not None:
        from .._tiling.dask import as_dask

        frames = as_dask(frames).rechunk({0: 1})
        return frames.map_blocks(_Renumber(tables), meta=np.empty((0,) * frames.ndim, np.int32)), lineage
    tracks = np.empty((count, *shape), np.int32)
    for time in range(count):
        tracks[time] = _Renumber(tables)(read_labels(frames[time], "frames"), (time,))
    return tracks, lineage


class _Renumber:
    """Holds each frame's labels and their tracks. As an object it hides them from Dask, which would search them."""

    def __init__(self, tables: list[tuple[NDArray[Any], Indices]]) -> None:
        self.tables = tables

    def __call__(self, block: NDArray[Any], block_id: tuple[int, ...] = (0,)) -> Ints:
        labels, numbers = self.tables[block_id[0]]
        return np.append(0, numbers).astype(np.int32)[np.searchsorted(labels, np.ma.filled(block, 0), "right")]


def _number(film: Film, links: Links) -> tuple[Indices, Table]:
    """Each object's track, and the table of the tracks."""
    starts = np.ones(len(film.time), bool)
    starts[links.continued()] = False
    numbers = starts.cumsum() * starts
    for time in range(len(film.clock)):
        objects = film.frame(time)[~starts[film.frame(time)]]
        numbers[objects] = numbers[links.before[objects]]
    end = np.zeros(starts.sum(), np.intp)
    np.maximum.at(end, numbers - 1, film.clock[film.time])
    parent = np.append(numbers, 0)[links.before[starts]]
    return numbers, {"label": numbers[starts], "start": film.clock[film.time[starts]], "end": end, "parent": parent}
