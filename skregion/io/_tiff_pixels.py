"""Check that a TIFF holds all its pixels, and read any window of them."""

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
            import zarr

            with image.aszarr(level=0, maxworkers=1) as store:
                return zarr.open_array(store, mode="r")[index]


def check_directory(tiff: tifffile.TiffFile) -> None:
    """tifffile reads what it can of a damaged file, which would pass half of a stack for the whole."""
    position = tiff.pages.next_page_offset
    if not tiff.pages or position is None:
        raise EOFError("it has no readable page")
    tiff.filehandle.seek(position)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != struct.pack(tiff.tiff.offsetformat, 0):
        raise EOFError(f"its pages break off after page {len(tiff.pages)}")


def check_pixels(tiff: tifffile.TiffFile, image: tifffile.TiffPageSeries) -> None:
    """Raise if tifffile would fill in zeros for tiles, planes or bytes that are missing."""
    key = image.keyframe
    needed, stored = math.prod(key.chunked), min(len(key.dataoffsets), len(key.databytecounts))
    unpacked = key.compression == COMPRESSION.NONE and key.bitspersample == 8 * image.dtype.itemsize
    if stored < needed and not (unpacked and not key.is_tiled and sum(key.databytecounts) >= key.nbytes):
        kind = "tiles" if key.is_tiled else "strips"
        raise EOFError(f"its header calls for {needed} {kind}, but it has {stored}")
    if image.dataoffset is not None:
        whole = image.dataoffset + image.nbytes <= key.parent.filehandle.size
    elif any(page is None or (tiff.is_mmstack and not page.databytecounts[0]) for page in image):
        raise EOFError("some planes are missing; it may need companion files beside it")
    else:
        whole = all(
            offset + size <= page.parent.filehandle.size
            for page in image
            if page is not None
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=False)
        )
    promised = (tiff.imagej_metadata or {}).get("images", 1) if image.kind == "generic" else 1
    if not whole or image.size < promised * key.size:
        raise EOFError("it ends before its pixels do")
