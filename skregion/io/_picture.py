"""Read ``.npy`` arrays, and pictures, which Pillow decodes wherever it keeps the values as they are."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ._axes import UNNAMED
from ._calibration import from_resolution
from ._formats import has_sidecar
from ._image import ImageFile, RefusedError, Samples, naming_damage, slices_of

# Pillow's modes whose arrays are used as they come. It converts the others to grey or RGB.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I", "I;16", "I;16B", "I;16L", "F")
# The modes of a PNG's types of colour, but for a palette.
_PNG_MODES = {0: "L", 2: "RGB", 4: "LA", 6: "RGBA"}
_JPEG_START, _JPEG_END = b"\xff\xd8\xff", b"\xff\xd9"


def read_npy(path: Path, series: int | None) -> ImageFile:
    """Describe an array."""
    pixels = slices_of(np.lib.format.open_memmap, path, mode="r")
    with naming_damage("the file is no .npy array of numbers, or"):
        array = pixels(...)
    return ImageFile(path, UNNAMED * array.ndim, array.shape, array.dtype, 1, pixels)


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a picture."""
    with path.open("rb") as stream:
        start = stream.read(26)  # far enough for the depth of a PNG or an SGI, which Pillow does not report
    try:
        picture = Image.open(path)
    except UnidentifiedImageError:
        if not start.startswith(_JPEG_START):
            raise RefusedError("not a readable image, or in no format that skregion knows") from None
        return _decoded(path, "jpeg")  # Pillow takes only 8 bits
    with picture:
        if picture.format != "MPO" and getattr(picture, "is_animated", False):  # MPO: a JPEG with previews
            raise RefusedError("the file is an animation; save its frames as a TIFF")
        file = _describe(path, picture, start)
        # Asked for EXIF that is not in its header, a PNG would decode itself.
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in picture.info else 1
        file = replace(file, calibration=from_resolution(picture.info.get("dpi", ()), "inch"), _orientation=orientation)
    if has_sidecar(path):
        from ._raster import placed

        return placed(file)
    return file


def _describe(path: Path, picture: Any, start: bytes) -> ImageFile:
    if picture.format == "AVIF":  # Pillow would cut 10 and 12 bits to 8
        return _decoded(path, "avif")
    if picture.format == "SGI" and start[3] == 2:
        raise RefusedError("a 16-bit SGI picture would be cut to 8 bits; save it as TIFF or PNG")
    if picture.format == "PPM" and picture.mode in ("L", "I", "RGB"):  # Pillow would stretch or cut the values
        import netpbmfile

        with netpbmfile.NetpbmFile(path) as stored:
            if stored.frames > 1:
                raise RefusedError(f"the file holds {stored.frames} pictures; save them as a TIFF")
            mode, dtype, decode = picture.mode, stored.dtype, slices_of(netpbmfile.imread, path)
    elif picture.format == "PNG" and start[25] in _PNG_MODES:  # Pillow would cut 16-bit colour to 8 bits
        mode = _PNG_MODES[start[25]] + "A" * ("transparency" in picture.info and start[25] < 4)
        dtype, decode = np.dtype("u2" if start[24] == 16 else "u1"), slices_of(_decode, path, "png")
    else:
        colours = np.reshape(picture.getpalette() if picture.mode in ("P", "PA") else [0, 1, 2], (-1, 3))
        grey = picture.mode == "1" or not np.ptp(colours, axis=1).any()
        mode = picture.mode if picture.mode in _PLAIN_MODES else "L" if grey else "RGB"
        mode += "A" * (mode in ("L", "RGB") and picture.has_transparency_data)
        dtype, decode = np.asarray(Image.new(mode, (1, 1))).dtype, slices_of(_read_picture, path, mode)
    bands = Image.getmodebands(mode)
    shape = (picture.height, picture.width, bands)[: 2 + (bands > 1)]
    samples = Samples(alpha=bands - 1 if mode.endswith("A") else None, cmyk=mode == "CMYK")
    return ImageFile(path, "YXS"[: len(shape)], shape, dtype, math.prod(shape), decode, _samples=samples)


def _decoded(path: Path, codec: str) -> ImageFile:
    """Describe a picture whose type only decoding tells."""
    array, decode = _decode(path, codec), slices_of(_decode, path, codec)
    alpha = array.shape[2] - 1 if array.shape[2:] in ((2,), (4,)) else None
    return ImageFile(path, "YXS"[: array.ndim], array.shape, array.dtype, array.size, decode, _samples=Samples(alpha))


def _decode(path: Path, codec: str) -> Any:
    import imagecodecs

    data = path.read_bytes()
    if codec == "jpeg" and _JPEG_END not in data:  # libjpeg would paint the rest grey
        raise EOFError("it ends before its pixels do")
    return getattr(imagecodecs, f"{codec}_decode")(data)


def _read_picture(path: Path, mode: str) -> Any:
    with Image.open(path) as picture:
        return np.asarray(picture.convert(mode))
