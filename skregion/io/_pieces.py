"""Walk over labels that may not fit in memory."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._calibration import Calibration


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


def copy_to_scratch(image: Any, mask: Any, scratch: Path) -> tuple[Any, Any]:
    """Compute a Dask image and its mask together, into small chunks in `scratch`, and return arrays that read those."""
    import dask.array as da
    import zarr

    from ._zarr import CHUNKS

    arrays = {"image": image} if mask is None else {"image": image, "mask": mask}
    sides = (*CHUNKS[image.ndim - 1], image.shape[-1])
    stores: Any = [
        zarr.create_array(scratch / name, shape=array.shape, dtype=array.dtype, chunks=sides[: array.ndim])
        for name, array in arrays.items()
    ]
    aligned = [_in_whole_chunks(array, store) for array, store in zip(arrays.values(), stores, strict=True)]
    da.store(aligned, stores, lock=False)
    return da.from_zarr(stores[0]), None if mask is None else da.from_zarr(stores[1])


def _in_whole_chunks(array: Any, store: Any) -> Any:
    """Rechunk a Dask array so that no two of its tasks write to one chunk of `store`."""
    return array.rechunk(tuple(side * -(-n // side) for side, n in zip(store.chunks, array.chunksize, strict=True)))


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
            _in_whole_chunks(labels, stored).store(stored, lock=False)
            labels = stored
        lazy = da.from_zarr(labels)
        least, largest = dask.compute(lazy.min(), lazy.max())
    if least < 0:
        raise ValueError(f"labels must not be negative, but {least} is among them")
    return labels, int(largest)
