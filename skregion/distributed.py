"""Segment images that are larger than memory, or than one machine, with Dask."""

import functools
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np

from ._core.image import check_n_jobs
from ._core.xarray import Unwrapped, unwrap
from ._measure.table import all_axes
from ._regions.pipeline.hierarchy import Hierarchy
from ._regions.pipeline.options import DEFAULT_ALPHA, Options, check_options
from ._regions.pipeline.solve import solve
from ._regions.request import check_request
from ._tiling.dask import as_dask, run_on_dask
from ._tiling.partition import Packed, Partition
from .models import Model

__all__ = ["segment"]


def segment(
    image: Any,
    *,
    model: str | Model = "auto",
    channel_axis: int | str | None = "auto",
    mask: Any = None,
    spacing: Sequence[float] | None = None,
    init: Any = None,
    markers: Any = None,
    n_segments: int | None = None,
    min_size: int | None = None,
    alpha: float = DEFAULT_ALPHA,
    as_published: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Segment a Dask or Zarr array, with the labels that `skregion.segment` would give.

    The call reads the image four times on Dask's current scheduler, a tile of about a million pixels to a task. It
    keeps the regions' tables and their compressed outlines, from which the returned array is painted on demand.

    Parameters
    ----------
    image : dask.array.Array, zarr.Array or xarray.DataArray
        As for `skregion.segment`, in any chunks. It must give the same values each time it is read.
    model, channel_axis, mask, spacing, init, markers, n_segments, min_size, alpha, as_published
        As for `skregion.segment`. `mask`, `init` and `markers` may be Dask or Zarr arrays too.
    n_jobs : int, optional
        Workers for Dask's local schedulers. None leaves that to Dask, and a cluster ignores it.

    Returns
    -------
    dask.array.Array of intp
        The labels, in the image's chunks. For a `DataArray` they are wrapped in one, with its coordinates.

    Examples
    --------
    >>> import dask.array as da, numpy as np, skregion.distributed
    >>> image = np.random.default_rng(0).normal(np.repeat([0, 2], 64), 1, (128, 128))
    >>> labels = skregion.distributed.segment(da.from_array(image, chunks=64))
    >>> int(labels.max().compute())
    2
    """
    options = check_options(model, n_segments, alpha, as_published)
    check_n_jobs(n_jobs)
    given = unwrap(image, channel_axis)
    return segment_lazily(given, mask, spacing, init, markers, n_segments, min_size, options, n_jobs)


def segment_lazily(
    given: Unwrapped,
    mask: Any,
    spacing: Any,
    init: Any,
    markers: Any,
    n_segments: int | None,
    min_size: int | None,
    options: Options,
    n_jobs: int | None,
) -> Any:
    given, run = given._replace(image=as_dask(given.image)), functools.partial(run_on_dask, n_jobs)
    checked, request = check_request(given, mask, spacing, init, markers, n_segments, min_size, as_dask)
    problem, partition, _ = solve(checked, options, run, keep=False)
    labels = _paint(request.partition(Hierarchy(checked, problem, partition, run)))[all_axes(checked)]
    chunks = tuple(sizes for axis, sizes in enumerate(given.image.chunks) if axis != checked.channel_axis)
    return given.wrap(labels.rechunk(chunks))


def _paint(partition: Partition) -> da.Array:
    edges = partition.tiling.edges
    blocks = np.empty([len(axis) - 1 for axis in edges], object)
    for index, (tile, pieces) in enumerate(zip(partition.tiling.tiles, partition.pieces, strict=True)):
        blocks[tile.position] = functools.partial(
            Packed.unpack, pieces.labels, partition.regions_of(index).astype(np.intp)
        )
    painters = da.from_array(blocks, chunks=1, name=False)
    chunks = tuple(tuple(np.diff(axis).tolist()) for axis in edges)
    return painters.map_blocks(_call, chunks=chunks, meta=np.empty((0,) * len(edges), np.intp))


def _call(block: np.ndarray) -> Any:
    return block.item()()
