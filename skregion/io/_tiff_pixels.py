"""Check that a TIFF holds all its pixels, and read any window of them."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION


@dataclass(frozen=True)
class Pixels:
    """Reads slices of one image of a file."""

    path: Path
    series: int
    flags: dict[str, Any]

    def __call__(self, index: Any) -> Any:
        with tifffile.TiffFile(self.path, **self.flags) as tiff:
            image = tiff.series[self.series]
            if index is ...:
                return image.asarray(maxworkers=1)
            if image.dataoffset is not None:  # uncompressed and in one run, often as a single huge strip
                holder = image.keyframe.parent
                dtype = holder.byteorder + image.dtype.char
                return np.memmap(holder.filehandle.path, dtype, "r", image.dataoffset, image.shape)[index]
            return _window(image, index)


def _window(image: Any, index: tuple[Any, ...]) -> Any:
    """Decode only the pages, and in them the tiles or strips, that `index` touches.

    tifffile's Zarr store would do this, but refuses the ranges of bytes that zarr asks of it from version 3.5 on.
    """
    key = image.keyframe
    split = next(k for k in range(image.ndim, -1, -1) if math.prod(image.shape[k:]) >= key.size)
    # A page in tifffile's full form: separate samples, depth, rows, columns and interleaved samples.
    spans = iter(span for span, n in zip(index[split:], image.shape[split:], strict=True) if n > 1)
    within = [range(n)[next(spans)] if n > 1 else range(1) for n in key.shaped]
    numbers = np.arange(math.prod(image.shape[:split])).reshape(image.shape[:split])[index[:split]]
    window = np.full((np.size(numbers), *map(len, within)), key.nodata, image.dtype)
    depth, rows, columns = (key.tiledepth, key.tilelength, key.tilewidth) if key.is_tiled else (1, key.rowsperstrip, 0)
    sides = (1, depth, rows, columns or key.imagewidth)
    grid = [-(-n // side) for n, side in zip(key.shaped, sides, strict=False)]
    touched = np.ix_(*(range(r.start // side, -(-r.stop // side)) for r, side in zip(within, sides, strict=False)))
    for target, number in zip(window, np.ravel(numbers).tolist(), strict=True):
        page = image[number]
        with open(page.parent.filehandle.path, "rb") as stream:
            for segment in np.ravel_multi_index(touched, grid).ravel().tolist():
                if not page.databytecounts[segment]:  # left out, because it holds only nodata
                    continue
                stream.seek(page.dataoffsets[segment])
                data = stream.read(page.databytecounts[segment])
                tile, corner, _ = key.decode(data, segment, jpegtables=page.jpegtables, jpegheader=key.jpegheader)
                places = [(r.start - at, r.stop - at) for r, at in zip(within, corner, strict=True)]
                part = tile[None][tuple(slice(max(0, start), stop) for start, stop in places)]
                starts = [max(0, -start) for start, _ in places]
                target[tuple(slice(at, at + n) for at, n in zip(starts, part.shape, strict=True))] = part
    return window.reshape(np.broadcast_to(0, image.shape)[index].shape)


def check_directory(tiff: tifffile.TiffFile) -> None:
    """tifffile reads what it can of a damaged file, which would pass half of a stack for the whole."""
    position = tiff.pages.next_page_offset
    if not tiff.pages or position is None:
        raise ValueError("the file is truncated or damaged: it has no readable page")
    tiff.filehandle.seek(position)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != struct.pack(tiff.tiff.offsetformat, 0):
        raise ValueError(f"the file is truncated or damaged: its pages break off after page {len(tiff.pages)}")


def check_pixels(tiff: tifffile.TiffFile, image: tifffile.TiffPageSeries) -> None:
    """Raise if tifffile would fill in zeros for tiles, planes or bytes that are missing."""
    key = image.keyframe
    needed, stored = math.prod(key.chunked), min(len(key.dataoffsets), len(key.databytecounts))
    unpacked = key.compression == COMPRESSION.NONE and key.bitspersample == 8 * image.dtype.itemsize
    if stored < needed and not (unpacked and not key.is_tiled and sum(key.databytecounts) >= key.nbytes):
        kind = "tiles" if key.is_tiled else "strips"
        raise ValueError(f"the file is damaged: its header calls for {needed} {kind}, but it has {stored}")
    if image.dataoffset is not None:
        whole = image.dataoffset + image.nbytes <= key.parent.filehandle.size
    elif any(page is None or (tiff.is_mmstack and not page.databytecounts[0]) for page in image):
        raise ValueError("some planes are missing: the file is truncated, or needs companion files beside it")
    else:
        whole = all(
            offset + size <= page.parent.filehandle.size
            for page in image
            if page is not None
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=False)
        )
    promised = (tiff.imagej_metadata or {}).get("images", 1) if image.kind == "generic" else 1
    if not whole or image.size < promised * key.size:
        raise ValueError("the file is truncated: it ends before its pixels do")
