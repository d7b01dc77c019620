"""Read FITS with Astropy."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from ._axes import UNNAMED
from ._image import ImageFile, Samples, choose, slices_of

# How the standard's types of axis begin, for spectra and polarisations, and for time.
_CHANNELS = re.compile("FREQ|WAVE|AWAV|WAVN|ENER|VRAD|VOPT|VELO|FELO|ZOPT|BETA|LAMBDA|STOKES|RGB")
_TIME = re.compile("TIME|UTC|TAI|TT|TDB|TCB|TCG|GPS|MJD|JD")
_OPTIONS = {"do_not_scale_image_data": True, "memmap": False}


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one image or cube, with its rows in the stored order."""
    with fits.open(path, **_OPTIONS) as units:
        images = [k for k, unit in enumerate(units) if unit.is_image and unit.shape and all(unit.shape)]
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
    types = [str(header.get(f"CTYPE{axis}", "")).upper() for axis in range(len(shape), 0, -1)]
    letters = ["C" if _CHANNELS.match(kind) else "T" if _TIME.match(kind) else UNNAMED for kind in types]
    # The last two other axes are the rows and columns. A slit's spectrum has no two, and is a picture as it stands.
    others = [k for k, letter in enumerate(letters) if letter == UNNAMED]
    for k, axis in zip(reversed(others if len(others) > 1 else range(len(shape))), "XY", strict=False):
        letters[k] = axis
    pixels, samples = slices_of(_load, path, number, shifted), Samples(nodata=nodata, scale=scale, offset=offset)
    return ImageFile(path, "".join(letters), shape, dtype, math.prod(shape), pixels, _samples=samples)


def _load(path: Path, number: int, shifted: bool) -> Any:
    stored = fits.getdata(path, number, **_OPTIONS)
    return stored.astype(f"u{stored.itemsize}") ^ 2 ** (8 * stored.itemsize - 1) if shifted else stored
