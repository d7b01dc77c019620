"""Run tiles on Dask's scheduler. Dask is optional, so import this module only once an array calls for it."""

from collections.abc import Callable, Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._core.image import Crop
from .tiling import Threads

#: Tiles handed to Dask at a time. It keeps a chunk until all tiles that touch it have run, so this bounds memory.
BATCH = 64


def as_dask(array: Any) -> Any:
    if isinstance(array, da.Array) and np.isnan(array.shape).any():
        raise ValueError("a Dask array has chunks of unknown size; call its compute_chunk_sizes() first")
    if array is None or isinstance(array, da.Array):
        return array
    array = array if hasattr(array, "dtype") else np.asarray(array)
    return da.from_array(array, chunks=getattr(array, "chunks", None) or "auto", name=False)


def run_on_dask(n_jobs: int | None, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
    """A runner whose jobs each start with a crop of Dask arrays."""
    workers = {} if n_jobs is None else {"num_workers": Threads(n_jobs).count}
    results: list[Any] = []
    for start in range(0, len(jobs), BATCH):
        batch = jobs[start : start + BATCH]
        tasks = [dask.delayed(_Task(function, rest), pure=False)(*crop) for crop, *rest in batch]
        with dask.config.set(workers):
            results += dask.compute(*tasks)
    return results


class _Task:
    """Hides the other arguments from Dask, which would search them for collections."""

    def __init__(self, function: Callable[..., Any], arguments: list[Any]) -> None:
        self.function, self.arguments, self.__name__ = function, arguments, function.__name__.strip("_")

    def __call__(self, *arrays: Any) -> Any:
        return self.function(Crop(*arrays), *self.arguments)
