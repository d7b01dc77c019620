"""Walk over labels that may not fit in memory."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._calibration import Calibration

#: The chunks of labels in Zarr. A volume's are thin, because a TIFF is written from them a slice at a time.
CHUNKS = {1: (2**18,), 2: (512, 512), 3: (8, 256, 256)}


def blocks(shape: Sequence[int], sides: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    """Yield the windows of a grid, in raster order."""
    spans = [[slice(at, min(n, at + side)) for at in range(0, n, side)] for n, side in zip(shape, sides, strict=True)]
    return itertools.product(*spans)


def as_frames(labels: Any) -> list[Any]:
    """Return one array for each point in time, having checked that they are integers of one shape."""
    frames = labels if isinstance(labels, list) else [labels]
    if not all(hasattr(frame, "dtype") for frame in frames):
        raise ValueError("labels must be an array, or a list with an array for each frame")
    if len({frame.shape for frame in frames}) != 1 or not 1 <= frames[0].ndim <= 3 or not frames[0].size:
        raise ValueError("labels must have 1 to 3 axes, and the same shape in every frame")
    if wrong := [frame.dtype for frame in frames if frame.dtype.kind not in "biu"]:
        raise ValueError(f"labels must be integers, not {wrong[0]}")
    return [frame.data if hasattr(frame, "dims") else frame for frame in frames]  # xarray wraps an array


def true_areas(labels: Any, table: Any, calibration: Calibration) -> Any:
    """Return the area, or volume, of each row of the `table` of `labels`, as `Calibration.pixel_area` measures it."""
    axes = "ZYX"[-labels.ndim :]
    if not calibration.geographic or calibration.steps(axes) is None:
        return table["size"] * (calibration.pixel_area(axes) or 1.0)
    areas = np.zeros(len(table["label"]))
    for block in blocks(labels.shape, (1, 1024, 1024)[-labels.ndim :]):
        part = np.asarray(labels[block])
        each = np.broadcast_to(calibration.pixel_area(axes, *np.ogrid[block[-2:]]), part.shape)
        listed = np.isin(part, table["label"])
        areas += np.bincount(np.searchsorted(table["label"], part[listed]), each[listed], len(areas))
    return areas


def in_whole_chunks(array: Any, store: Any) -> Any:
    """Rechunk a Dask array so that no two of its tasks write to one chunk of `store`."""
    return array.rechunk(tuple(side * -(-n // side) for side, n in zip(store.chunks, array.chunksize, strict=True)))


def spool(labels: Any, scratch: Path) -> tuple[Any, int]:
    """Return labels that are cheap to slice, and the largest of them. A Dask array is computed once, into `scratch`."""
    if isinstance(labels, np.ndarray):
        least, largest = labels.min(), labels.max()
    else:
        import dask.array as da

        if isinstance(labels, da.Array):
            stored = create(scratch, labels.shape, labels.dtype)
            in_whole_chunks(labels, stored).store(stored, lock=False)
            labels = stored
        lazy = da.from_zarr(labels)
        least, largest = da.compute(lazy.min(), lazy.max())
    if least < 0:
        raise ValueError(f"labels must not be negative, but {least} is among them")
    return labels, int(largest)


def create(path: Path, shape: tuple[int, ...], dtype: Any, n_frames: int = 1, **options: Any) -> Any:
    """Create a Zarr array for labels, with an axis of time if there are several frames."""
    import zarr

    timed = n_frames > 1
    chunks = (1,) * timed + tuple(map(min, shape, CHUNKS[len(shape)], strict=True))
    return zarr.create_array(path, shape=(n_frames,) * timed + shape, chunks=chunks, dtype=dtype, **options)


def fill(array: Any, frames: list[Any], strides: Sequence[int] = ()) -> None:
    """Store labels, or every so many along each axis, some chunks at a time. Further axes are time, or of length 1."""
    before, strides = array.ndim - frames[0].ndim, strides or (1,) * frames[0].ndim
    sides = [side * max(1, 4 // stride) for side, stride in zip(array.chunks[before:], strides, strict=True)]
    for place, frame in zip(np.ndindex(array.shape[:before]), frames, strict=True):
        for block in blocks(array.shape[before:], sides):
            source = tuple(slice(s.start * k, s.stop * k, k) for s, k in zip(block, strides, strict=True))
            array[place + block] = frame[source].astype(array.dtype)
