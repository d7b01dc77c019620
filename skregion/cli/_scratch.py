"""Room on disk for an image that is worked on in tiles."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..io._pieces import CHUNKS, in_whole_chunks


@contextlib.contextmanager
def scratch_folder(beside: Path) -> Iterator[Path]:
    """Yield a hidden folder on the disk that the outputs go to. Unlike `tempfile`'s, a cluster's workers may use it."""
    folder = beside.parent.absolute() / f".skregion-{secrets.token_hex(6)}"
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def copy_to_scratch(image: Any, mask: Any, scratch: Path) -> tuple[Any, Any]:
    """Compute a Dask image and its mask together, into small chunks in `scratch`, and return arrays that read those."""
    import dask.array as da
    import zarr

    arrays = {"image": image} if mask is None else {"image": image, "mask": mask}
    sides = (*CHUNKS[image.ndim - 1], image.shape[-1])
    stores: Any = [
        zarr.create_array(scratch / name, shape=array.shape, dtype=array.dtype, chunks=sides[: array.ndim])
        for name, array in arrays.items()
    ]
    aligned = [in_whole_chunks(array, store) for array, store in zip(arrays.values(), stores, strict=True)]
    da.store(aligned, stores, lock=False)
    return da.from_zarr(stores[0]), None if mask is None else da.from_zarr(stores[1])
