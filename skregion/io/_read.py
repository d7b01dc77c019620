"""Open a file with the reader for its format, and settle what each of its axes is."""

from __future__ import annotations

import dataclasses
import errno
import functools
import math
import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tifffile
from PIL import ExifTags, Image, UnidentifiedImageError

from .._core.image import resolve_channel_axis
from ._calibration import from_lengths
from ._image import ImageFile
from ._samples import Samples
from ._tiff import open_tiff

# Pillow's modes whose arrays are used as they come. It converts the others to RGBA.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "CMYK", "I", "I;16", "F")


def open_image(
    path: str | os.PathLike[str],
    *,
    channel_axis: int | Literal["auto"] | None = "auto",
    axes: str | None = None,
    series: int | None = None,
) -> ImageFile:
    """Read the header of a PNG, JPEG, TIFF, ``.npy`` or Zarr image.

    Parameters
    ----------
    path : path-like
        The file, or a Zarr folder.
    channel_axis : int, None or "auto"
        As in `skregion.segment`, for a file that does not name its axes: ``.npy``, a bare Zarr array or TIFF stack.
    axes : str, optional
        One of T, Z, Y, X and C for each stored axis, in place of what the file says.
    series : int, optional
        Which image to take from a TIFF that holds several.

    Returns
    -------
    ImageFile
        Its ``frames`` method decodes the pixels.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is no image, is truncated, or leaves its axes in doubt.

    Examples
    --------
    >>> import pathlib, skimage
    >>> [(image, mask)] = open_image(pathlib.Path(skimage.data_dir) / "coins.png").frames()
    >>> image.shape, image.dtype.name, mask
    ((303, 384, 1), 'uint8', None)
    """
    path = Path(path).absolute()  # workers have working folders of their own
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    suffix = path.suffix.lower()
    if path.is_dir():
        file = _open_zarr(path)
    elif suffix == ".npy":
        array = _read_npy(path, ...)
        file = ImageFile(path, "?" * array.ndim, array.shape, array.dtype, 1, functools.partial(_read_npy, path))
    elif suffix[1:] in tifffile.TIFF.FILE_EXTENSIONS:
        file = open_tiff(path, series)
    else:
        file = _open_picture(path, series)
    if file.dtype.kind not in "biuf" or not file.stored_shape or 0 in file.stored_shape:
        raise ValueError(f"an array of {file.dtype} and shape {file.stored_shape} is no image; save real pixel values")
    steps = {file._stored_axis(axis): step for axis, step in file.calibration.pixel_size.items()}
    file = dataclasses.replace(file, calibration=dataclasses.replace(file.calibration, pixel_size=steps))
    return _name_axes(file, channel_axis) if axes is None else _rename_axes(file, axes.upper())


def _name_axes(file: ImageFile, channel_axis: int | Literal["auto"] | None) -> ImageFile:
    letters = list(file.axes)
    if "?" in letters and set(letters) <= set("?YX"):  # a bare array, whose last two axes TIFF always calls Y and X
        channel = resolve_channel_axis(file.stored_shape, channel_axis)
        letters = ["C" if axis == channel else "?" for axis in range(len(letters))]
    free = [axis for axis in "ZYX" if axis not in letters]
    axes = "".join(reversed([free.pop() if axis == "?" and free else axis for axis in reversed(letters)]))
    if "?" in axes or not _well_formed(axes):
        raise ValueError(
            f"cannot tell what the axes {file.axes} of shape {file.stored_shape} are; "
            f"name each with T, Z, Y, X or C, as in axes={'TZCYX'[-len(axes) :]}"
        )
    return dataclasses.replace(file, axes=axes)


def _rename_axes(file: ImageFile, axes: str) -> ImageFile:
    if len(axes) != len(file.axes) or not _well_formed(axes):
        raise ValueError(
            f"axes={axes} does not fit the stored shape {file.stored_shape}; "
            "give each axis a different one of T, Z, Y, X and C, with an X among them"
        )
    if "S" in file.axes and axes[file.axes.index("S")] not in "CS":  # no colours after all, so no opacity either
        return dataclasses.replace(file, axes=axes, _samples=Samples(nodata=file._samples.nodata))
    return dataclasses.replace(
        file, axes="".join("S" if old == "S" else new for old, new in zip(file.axes, axes, strict=True))
    )


def _well_formed(axes: str) -> bool:
    letters = set(axes)
    return len(letters) == len(axes) and {"X"} <= letters <= set("TZYXCS") and ("Y" in axes or "Z" not in axes)


def _read_npy(path: Path, index: Any) -> Any:
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))[index]
    except ValueError as error:
        raise ValueError(f"the file is truncated, or is no .npy array of numbers ({error})") from error


def _open_picture(path: Path, series: int | None) -> ImageFile:
    try:
        picture = Image.open(path)
    except UnidentifiedImageError:
        raise ValueError("not a readable PNG, JPEG, TIFF, .npy or Zarr image") from None
    with picture:
        if picture.format == "TIFF":
            return open_tiff(path, series)
        if picture.format != "MPO" and getattr(picture, "is_animated", False):  # MPO: a JPEG with previews
            raise ValueError("the file is an animation; save its frames as a TIFF")
        if picture.format == "PNG":
            # Pillow would reduce 16-bit colour to 8 bits, so libpng decodes. The header's fields are at fixed places.
            with path.open("rb") as stream:
                depth, colour_type = stream.read(26)[24:]
            alpha = bool(colour_type & 4) or "transparency" in picture.info
            mode = ("RGB" if colour_type & 2 else "L") + "A" * alpha
            dtype, read = np.dtype("u2" if depth == 16 else "u1"), functools.partial(_read_png, path)
        else:
            mode = picture.mode if picture.mode in _PLAIN_MODES else "RGBA"
            dtype, read = np.asarray(Image.new(mode, (1, 1))).dtype, functools.partial(_read_picture, path, mode)
        bands = Image.getmodebands(mode)
        shape = (picture.height, picture.width, bands)[: 2 + (bands > 1)]
        # Asked for EXIF that is not in its header, a PNG would decode itself.
        orientation = picture.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in picture.info else 1
        dpi = zip("XY", picture.info.get("dpi", ()), strict=False)
        return ImageFile(
            path,
            "YXS"[: len(shape)],
            shape,
            dtype,
            math.prod(shape),
            read,
            from_lengths({axis: (1 / float(count), "inch") for axis, count in dpi if count}),
            Samples(alpha=bands - 1 if mode.endswith("A") else None, cmyk=mode == "CMYK"),
            orientation,
        )


def _read_png(path: Path, index: Any) -> Any:
    import imagecodecs

    try:
        return imagecodecs.png_decode(path.read_bytes())[index]
    except imagecodecs.PngError as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error


def _read_picture(path: Path, mode: str, index: Any) -> Any:
    with Image.open(path) as picture:
        return np.asarray(picture.convert(mode))[index]


def _open_zarr(path: Path) -> ImageFile:
    if not is_zarr(path):
        raise ValueError("a folder, but no Zarr array; name the image files in it")
    import zarr

    array: Any = zarr.open(path, mode="r")
    attributes = dict(array.attrs)
    if isinstance(array, zarr.Group):
        pyramids = attributes.get("ome", attributes).get("multiscales")
        if not pyramids:
            raise ValueError(f"a Zarr group; name an array in it ({', '.join(sorted(array.keys()))})")
        finest, described = pyramids[0]["datasets"][0], pyramids[0]["axes"]
        names = [axis["name"] for axis in described]
        scale = np.ones(len(names))
        for step in finest["coordinateTransformations"] + pyramids[0].get("coordinateTransformations", []):
            scale *= step.get("scale", 1)
        lengths = {
            axis["name"].upper(): (float(step), axis.get("unit", ""))
            for axis, step in zip(described, scale, strict=True)
            if axis["name"].upper() in "ZYX"
        }
        array, stored = array[finest["path"]], path / finest["path"]
    else:
        names = getattr(array.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS", [])
        lengths, stored = {}, path
    letters = {"t": "T", "time": "T", "z": "Z", "y": "Y", "x": "X", "c": "C", "channel": "C", "band": "C"}
    axes = "".join(letters.get(str(name).lower(), "?") for name in names) or "?" * array.ndim
    read = functools.partial(_read_zarr, stored)
    return ImageFile(path, axes, array.shape, array.dtype, math.prod(array.chunks), read, from_lengths(lengths))


def _read_zarr(path: Path, index: Any) -> Any:
    import zarr

    return zarr.open_array(path, mode="r")[index]


def is_zarr(path: Path) -> bool:
    """Tell whether `path` is the folder of a Zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))
