"""Write labels as ImageJ TIFF, OME-TIFF or GeoTIFF."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ._calibration import MICROMETRES, Calibration
from ._image import CREATOR
from ._pieces import blocks
from ._tiff import NO_UNIT, RESOLUTION_UNITS

_TILE = 512
# Beyond this many bytes before compression, 32-bit offsets may not reach the end of a TIFF.
_CLASSIC_TIFF = 2**32 - 2**26
# A resolution is a ratio of 32-bit integers, which holds the steps from the inverse of this up to this, and no others.
_LARGEST_STEP = 1e9
# GDAL's tag for the value that marks missing data.
_NODATA = (42113, "s", 0, "0", True)


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels, compressed, with their pixel size and their position on a map."""
    space = frames[0].shape if frames[0].ndim > 1 else (1, *frames[0].shape)
    shape = (len(frames), math.prod(space[:-2]), 1, *space[-2:])
    tiled, big = not isinstance(frames[0], np.ndarray), math.prod(shape) * dtype.itemsize > _CLASSIC_TIFF
    steps, unit = calibration.pixel_size, calibration.unit
    in_range = all(1 / _LARGEST_STEP < step < _LARGEST_STEP for step in steps.values())
    named_ome = path.stem.lower().endswith(".ome")
    kind: dict[str, Any]
    options: dict[str, Any]
    if calibration.on_map and len(frames) > 1 and len(space) == 2 and not named_ome:
        # A GIS shows the bands of a file's first page, and no other page.
        kind, options = {}, {"shape": (len(frames), *space), "planarconfig": "separate", "metadata": None}
        tiled = True  # or tifffile would want all the bands at once
    elif tiled or big or dtype.itemsize > 2 or named_ome or not in_range:
        # ImageJ's own format has no tiles, no 32-bit integers and no 64-bit offsets. Fiji reads those as OME-TIFF.
        sizes: Any = {f"PhysicalSize{axis}": step * MICROMETRES.get(unit, 1) for axis, step in steps.items()}
        sizes |= {f"{key}Unit": NO_UNIT for key in sizes if unit not in MICROMETRES}
        kind, options = {"ome": True}, {"shape": shape, "metadata": {"axes": "TZCYX", **sizes}}
    else:
        sizes = {"spacing": steps["Z"]} if "Z" in steps and len(space) == 3 else {}
        escaped = "".join(c if c.isascii() and c.isprintable() else f"\\u{ord(c):04X}" for c in unit)
        sizes |= {"unit": escaped} if unit else {}
        # With no axis of samples, tifffile would take a width of 1 for their number.
        kind, options = {"imagej": True}, {"shape": (*shape, 1), "metadata": {"axes": "TZCYXS", **sizes}}
    planes = (plane.astype(dtype) for frame in frames for plane in frame.reshape(-1, *space[-2:]))
    options |= {"dtype": dtype, "photometric": "minisblack", "compression": "zlib", "maxworkers": 1}
    options |= {"software": CREATOR, "extratags": [_NODATA], "tile": (_TILE, _TILE) if tiled else None}
    options["resolution"] = (1 / steps["X"], 1 / steps["Y"]) if in_range and {"X", "Y"} <= set(steps) else None
    options["resolutionunit"] = {name: code for code, name in RESOLUTION_UNITS.items()}.get(unit, tifffile.RESUNIT.NONE)
    with tifffile.TiffWriter(path, bigtiff=big, **{"ome": False, **kind}) as writer:
        writer.write(_tiles(frames, dtype) if tiled else planes, **options)
    if calibration.on_map:
        from ._raster import set_position

        set_position(path, calibration)


def _tiles(frames: list[Any], dtype: np.dtype[Any]) -> Iterator[Any]:
    for frame in frames:
        for block in blocks(frame.shape, (1, _TILE, _TILE)[-frame.ndim :]):
            tile = frame[block]
            yield np.atleast_2d(tile[0] if tile.ndim == 3 else tile).astype(dtype)
