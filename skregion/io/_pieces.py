"""Walk over labels that may not fit in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np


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


def copy_to_scratch(arrays: Sequence[Any], scratch: Path) -> list[Any]:
    """Compute Dask arrays together, into compressed files in `scratch`, and return arrays that read those."""
    import dask.array as da
    import zarr

    stores: Any = [
        zarr.create_array(scratch / str(k), shape=array.shape, dtype=array.dtype, chunks=array.chunksize)
        for k, array in enumerate(arrays)
    ]
    da.store([array.rechunk(array.chunksize) for array in arrays], stores, lock=False)  # one task to each file
    return [da.from_zarr(store) for store in stores]


def spool(labels: Any, scratch: Path) -> tuple[Any, int]:
    """Return labels that are cheap to slice, and the largest of them. A Dask array is computed once, into `scratch`."""
    if isinstance(labels, np.ndarray):
        least, largest = labels.min(), labels.max()
    else:
        import dask
        import dask.array as da

        from ._zarr import create

        if isinstance(labels, da.Array):
            stored = create(scratch, labels.shape, labels.dtype)
            # Whole chunks of the store, so that no two tasks write to one.
            sides = [side * max(1, size // side) for side, size in zip(stored.chunks, labels.chunksize, strict=True)]
            labels.rechunk(tuple(sides)).store(stored, lock=False)
            labels = stored
        lazy = da.from_zarr(labels)
        least, largest = dask.compute(lazy.min(), lazy.max())
    if least < 0:
        raise ValueError(f"labels must not be negative, but {least} is among them")
    return labels, int(largest)
