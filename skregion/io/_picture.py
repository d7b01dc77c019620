"""Read PNG, JPEG and other pictures. Pillow reads the header, and decodes wherever it keeps the values as they are."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ._calibration import from_resolution
from ._formats import has_sidecar, reader
from ._image import ImageFile
from ._samples import Samples

# Pillow's modes whose arrays are used as they come. It converts the others to RGBA.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I", "I;16", "I;16B", "I;16L", "F")
# Formats that have a reader of their own, should they come under another name.
_OTHER_READERS = {"TIFF": "tiff", "JPEG2000": "raster", "FITS": "fits"}
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a picture."""
    try:
        picture = Image.open(path)
    except UnidentifiedImageError:
        with path.open("rb") as stream:
            if stream.read(len(_JPEG_START)) != _JPEG_START:
                raise ValueError("not a readable image, or in no format that skregion knows") from None
        return _decoded(path, functools.partial(_decode, path, "jpeg"))  # Pillow takes only 8 bits
    with picture:
        if picture.format in _OTHER_READERS:
            return reader(_OTHER_READERS[picture.format])(path, series)
        if picture.format != "MPO" and getattr(picture, "is_animated", False):  # MPO: a JPEG with previews
            raise ValueError("the file is an animation; save its frames as a TIFF")
        file = _describe(path, picture)
        # Asked for EXIF that is not in its header, a PNG would decode itself.
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in picture.info else 1
        file = replace(file, calibration=from_resolution(picture.info.get("dpi", ()), "inch"), _orientation=orientation)
    if has_sidecar(path):
        from ._raster import placed

        return placed(file)
    return file


def _describe(path: Path, picture: Any) -> ImageFile:
    decode: Callable[[Any], Any]
    if picture.format == "AVIF":  # Pillow would cut 10 and 12 bits to 8
        return _decoded(path, functools.partial(_decode, path, "avif"))
    if picture.format == "SGI" and (picture.tile[0].codec_name == "SGI16" or picture.tile[0].args[-1] == 2):
        raise ValueError("a 16-bit SGI picture would be cut to 8 bits; save it as TIFF or PNG")
    if picture.format == "PPM" and picture.mode in ("L", "I", "RGB"):  # Pillow would stretch or cut the values
        import netpbmfile

        with netpbmfile.NetpbmFile(path) as stored:
            if stored.frames > 1:
                raise ValueError(f"the file holds {stored.frames} pictures; save them as a TIFF")
            mode, dtype, decode = picture.mode, stored.dtype, functools.partial(_read_netpbm, path)
    elif picture.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
        stored_mode = picture.tile[0].args
        alpha = "A" in stored_mode or "transparency" in picture.info
        mode = ("RGB" if stored_mode[0] in "RP" else "L") + "A" * alpha
        dtype, decode = np.dtype("u2" if "16" in stored_mode else "u1"), functools.partial(_decode, path, "png")
    else:
        mode = picture.mode if picture.mode in _PLAIN_MODES else "L" if picture.mode == "1" else "RGBA"
        dtype, decode = np.asarray(Image.new(mode, (1, 1))).dtype, functools.partial(_read_picture, path, mode)
    bands = Image.getmodebands(mode)
    shape = (picture.height, picture.width, bands)[: 2 + (bands > 1)]
    samples = Samples(alpha=bands - 1 if mode.endswith("A") else None, cmyk=mode == "CMYK")
    return ImageFile(path, "YXS"[: len(shape)], shape, dtype, math.prod(shape), decode, _samples=samples)


def _decoded(path: Path, decode: Callable[[Any], Any]) -> ImageFile:
    """Describe a picture whose type only decoding tells."""
    array = decode(...)
    alpha = array.shape[2] - 1 if array.shape[2:] in ((2,), (4,)) else None
    return ImageFile(path, "YXS"[: array.ndim], array.shape, array.dtype, array.size, decode, _samples=Samples(alpha))


def _decode(path: Path, codec: str, index: Any) -> Any:
    import imagecodecs

    data = path.read_bytes()
    if codec == "jpeg" and _JPEG_END not in data:  # libjpeg would paint the rest grey
        raise ValueError("the file is truncated: it ends before its pixels do")
    try:
        return getattr(imagecodecs, f"{codec}_decode")(data)[index]
    except RuntimeError as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error


def _read_netpbm(path: Path, index: Any) -> Any:
    import netpbmfile

    try:
        return netpbmfile.imread(path)[index]
    except ValueError as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error


def _read_picture(path: Path, mode: str, index: Any) -> Any:
    with Image.open(path) as picture:
        return np.asarray(picture.convert(mode))[index]
