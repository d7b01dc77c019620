"""Write labels and tables so that they appear whole or not at all."""

from __future__ import annotations

import contextlib
import csv
import itertools
import math
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ._calibration import MICROMETRES, Calibration
from ._read import is_zarr
from ._tiff import RESOLUTION_UNITS

LABEL_SUFFIXES = (".tif", ".tiff", ".zarr")
_TILE = 512
# A volume's chunks are thin, because a TIFF is written from them a slice at a time.
_ZARR_CHUNKS = {1: (2**18,), 2: (_TILE, _TILE), 3: (8, 256, 256)}
# Beyond this many bytes before compression, 32-bit offsets may not reach the end of a TIFF.
_CLASSIC_TIFF = 2**32 - 2**26


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Raise unless `path` is free or may be replaced. No folder but a Zarr store ever may."""
    if path.is_dir() and not (path.suffix.lower() == ".zarr" and is_zarr(path)):
        raise IsADirectoryError(f"{path} is a folder; choose another name for the output")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or replace it with overwrite=True")


@contextlib.contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path in a scratch folder beside `path`, and move what was written there into place if all went well."""
    check_replaceable(path, overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".skregion-", dir=path.parent.absolute()) as folder:
        draft = Path(folder, path.name)
        yield draft
        check_replaceable(path, overwrite)
        if draft.is_dir() and os.path.lexists(path):  # a folder cannot be renamed over anything
            path.rename(Path(folder, "replaced"))
        draft.replace(path)


def write_labels(
    path: str | os.PathLike[str], labels: Any, *, calibration: Calibration | None = None, overwrite: bool = False
) -> None:
    """Write labels as TIFF or Zarr, in the smallest unsigned type that holds them.

    Parameters
    ----------
    path : path-like
        A name that ends in ``.tif``, ``.tiff`` or ``.zarr``.
    labels : array, or list of arrays
        Labels with 1 to 3 spatial axes; a list holds one array for each point in time. Zarr and Dask arrays are
        written piece by piece, and as tiles in a TIFF.
    calibration : Calibration, optional
        The pixel size and position of the image that was segmented.
    overwrite : bool
        Whether an existing file may be replaced.

    Raises
    ------
    FileExistsError
        If the file exists and `overwrite` is false.
    ValueError
        If the suffix is another, or the arrays are not labels of one shape.

    Examples
    --------
    >>> import tempfile, tifffile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_labels(f"{folder}/labels.tif", np.array([[1, 1], [2, 300]]))
    ...     tifffile.imread(f"{folder}/labels.tif")
    array([[  1,   1],
           [  2, 300]], dtype=uint16)
    """
    path, frames = Path(path), labels if isinstance(labels, list) else [labels]
    if path.suffix.lower() not in LABEL_SUFFIXES:
        raise ValueError(f"cannot write labels to {path.name}; end the name in .tif, .tiff or .zarr")
    if len({frame.shape for frame in frames}) != 1 or not 1 <= frames[0].ndim <= 3:
        raise ValueError("labels must have 1 to 3 axes, and the same shape in every frame")
    with staged(path, overwrite) as draft:
        spooled = [spool(frame, draft.with_name(f"frame-{time}")) for time, frame in enumerate(frames)]
        dtype = np.min_scalar_type(max(largest for _, largest in spooled))
        write = _write_zarr if path.suffix.lower() == ".zarr" else _write_tiff
        write(draft, [frame for frame, _ in spooled], dtype, calibration or Calibration())


def spool(labels: Any, scratch: Path) -> tuple[Any, int]:
    """Return labels that are cheap to slice, and the largest of them. A Dask array is computed once, into `scratch`."""
    if labels.dtype.kind not in "biu":
        raise ValueError(f"labels must be integers, not {labels.dtype}")
    if isinstance(labels, np.ndarray):
        least, largest = labels.min(), labels.max()
    else:
        import dask
        import dask.array as da

        if isinstance(labels, da.Array):
            stored = _create_zarr(scratch, labels.shape, labels.dtype)
            # Whole chunks of the store, so that no two tasks write to one.
            sides = [side * max(1, size // side) for side, size in zip(stored.chunks, labels.chunksize, strict=True)]
            lazy = labels.rechunk(tuple(sides))
            lazy.store(stored, lock=False)
            labels = stored
        lazy = da.from_zarr(labels)
        least, largest = dask.compute(lazy.min(), lazy.max())
    if least < 0:
        raise ValueError(f"labels must not be negative, but {least} is among them")
    return labels, int(largest)


def _create_zarr(path: Path, shape: tuple[int, ...], dtype: Any, n_frames: int = 1, **options: Any) -> Any:
    import zarr

    chunks = tuple(map(min, shape, _ZARR_CHUNKS[len(shape)]))
    if n_frames > 1:
        shape, chunks = (n_frames, *shape), (1, *chunks)
    return zarr.create_array(path, shape=shape, chunks=chunks, dtype=dtype, **options)


def _blocks(shape: Sequence[int], sides: Sequence[int]) -> Iterator[tuple[slice, ...]]:
    spans = [[slice(at, at + side) for at in range(0, n, side)] for n, side in zip(shape, sides, strict=True)]
    return itertools.product(*spans)


def _write_zarr(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    shape, timed = frames[0].shape, len(frames) > 1
    attributes = (
        {"pixel_size": dict(calibration.pixel_size), "unit": calibration.unit} if calibration.pixel_size else {}
    )
    names = list("t" * timed + "zyx"[-len(shape) :])
    array = _create_zarr(path, shape, dtype, len(frames), dimension_names=names, attributes=attributes)
    for time, frame in enumerate(frames):
        for block in _blocks(shape, array.chunks[timed:]):
            array[(time,) * timed + block] = frame[block].astype(dtype)


def _tiles(frames: list[Any], dtype: np.dtype[Any]) -> Iterator[Any]:
    for frame in frames:
        for block in _blocks(frame.shape, (1, _TILE, _TILE)[-frame.ndim :]):
            tile = frame[block]
            yield np.atleast_2d(tile[0] if tile.ndim == 3 else tile).astype(dtype)


def _write_tiff(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    space = frames[0].shape if frames[0].ndim > 1 else (1, *frames[0].shape)
    shape = (len(frames), math.prod(space[:-2]), 1, *space[-2:])
    tiled, big = not isinstance(frames[0], np.ndarray), math.prod(shape) * dtype.itemsize > _CLASSIC_TIFF
    # ImageJ's own format has no tiles, no 32-bit integers and no 64-bit offsets. Fiji reads those as OME-TIFF.
    ome = tiled or big or dtype.itemsize > 2 or path.stem.lower().endswith(".ome")
    steps, unit = calibration.pixel_size, calibration.unit
    tag_unit = {name: code for code, name in RESOLUTION_UNITS.items()}.get(unit)
    shape += () if ome else (1,)  # for ImageJ, tifffile would take a width of 1 for the number of samples
    metadata: dict[str, Any] = {"axes": "TZCYXS"[: len(shape)]}
    if ome and unit in MICROMETRES:
        metadata |= {f"PhysicalSize{axis}": step * MICROMETRES[unit] for axis, step in steps.items()}
    elif not ome:
        if "Z" in steps and len(space) == 3:
            metadata["spacing"] = steps["Z"]
        if unit and not tag_unit:
            metadata["unit"] = "".join(c if c.isascii() and c.isprintable() else f"\\u{ord(c):04X}" for c in unit)
    planes = (plane.astype(dtype) for frame in frames for plane in frame.reshape(-1, *space[-2:]))
    with tifffile.TiffWriter(path, bigtiff=big, ome=ome, imagej=not ome) as writer:
        writer.write(
            _tiles(frames, dtype) if tiled else planes,
            shape=shape,
            dtype=dtype,
            photometric="minisblack",
            tile=(_TILE, _TILE) if tiled else None,
            compression="zlib",
            resolution=(1 / steps["X"], 1 / steps["Y"]) if {"X", "Y"} <= set(steps) else None,
            resolutionunit=tag_unit or tifffile.RESUNIT.NONE,
            metadata=metadata,
            extratags=calibration.geotags,
            maxworkers=1,
        )


def write_table(path: str | os.PathLike[str], table: Mapping[str, Any], *, overwrite: bool = False) -> None:
    """Write columns of numbers, such as ``Segmentation.regions``, as CSV.

    Parameters
    ----------
    path : path-like
        The file to write.
    table : dict of 1-D arrays
        The columns by name.
    overwrite : bool
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(f"{folder}/regions.csv", {"label": [1, 2], "mean": [0.5, 7.25]})
    ...     pathlib.Path(folder, "regions.csv").read_text().split()
    ['label,mean', '1,0.5', '2,7.25']
    """
    with staged(Path(path), overwrite) as draft, draft.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerow(table)
        writer.writerows(zip(*table.values(), strict=True))
