"""Read FITS with Astropy."""

from __future__ import annotations

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from ._axes import UNNAMED
from ._image import ImageFile, choose
from ._samples import Samples

# How the standard's types of axis begin, for spectra and polarisations.
_CHANNEL_TYPES = ("FREQ", "WAVE", "AWAV", "WAVN", "ENER", "VRAD", "VOPT", "VELO", "ZOPT", "STOKES", "RGB")
_OPTIONS = {"do_not_scale_image_data": True, "memmap": False}


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one image or cube, with its rows in the stored order."""
    with fits.open(path, **_OPTIONS) as units:
        images = [k for k, unit in enumerate(units) if unit.is_image and unit.shape]
        if not images:
            raise ValueError("the file holds no image")
        names = ", ".join(units[k].name or str(k) for k in images)
        number = images[choose(len(images), series, f"images ({names})")]
        header, shape = units[number].header, units[number].shape
    dtype = np.dtype(fits.BITPIX2DTYPE[header["BITPIX"]])
    scale, offset = header.get("BSCALE", 1), header.get("BZERO", 0)
    nodata = (header["BLANK"],) if "BLANK" in header and dtype.kind != "f" else ()
    # The format has no unsigned type beyond bytes, and shifts signed numbers by half their range instead.
    shifted = dtype.kind == "i" and scale == 1 and offset == 2 ** (8 * dtype.itemsize - 1)
    if shifted:
        dtype, nodata, offset = np.dtype(f"u{dtype.itemsize}"), tuple(value + offset for value in nodata), 0
    types = [str(header.get(f"CTYPE{axis}", "")).upper() for axis in range(len(shape), 2, -1)]
    letters = ["C" if kind.startswith(_CHANNEL_TYPES) else "T" if kind == "TIME" else UNNAMED for kind in types]
    return ImageFile(
        path,
        "".join(letters) + "YX"[-len(shape) :],
        shape,
        dtype,
        math.prod(shape),
        functools.partial(_read, path, number, shifted),
        _samples=Samples(nodata=nodata, scale=scale, offset=offset),
    )


def _read(path: Path, number: int, shifted: bool, index: Any) -> Any:
    try:
        stored = fits.getdata(path, number, **_OPTIONS)[index]
    except (TypeError, ValueError, EOFError) as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error
    if shifted:
        unsigned = np.dtype(f"u{stored.itemsize}")
        return stored.astype(unsigned) ^ unsigned.type(2 ** (8 * stored.itemsize - 1))
    return stored
