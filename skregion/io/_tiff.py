"""Read a TIFF's header: plain, ImageJ, OME and GeoTIFF."""

from __future__ import annotations

import dataclasses
import functools
import math
import struct
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from ._calibration import Calibration, from_lengths
from ._image import ImageFile
from ._samples import Samples

# Pixel scale, tie points, transformation, the key directory with its two tables, and rational polynomial coefficients.
_GEOTAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
RESOLUTION_UNITS: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}


def open_tiff(path: Path, series: int | None) -> ImageFile:
    """Describe one image of a TIFF file, with a ``?`` for each axis that the file leaves unnamed."""
    with tifffile.TiffFile(path) as tiff:
        _check_directory(tiff)
        # Slices that tifffile wrote one by one each call themselves an image. Without that note they are a stack.
        by_slice = series is None and len(tiff.series) > 1 and all(s.kind == "shaped" for s in tiff.series)
    flags: dict[str, Any] = {"is_shaped": False} if by_slice else {}
    with tifffile.TiffFile(path, **flags) as tiff:
        index = _choose(tiff, series)
        image = tiff.series[index]
        _check_pixels(tiff, image)
        page = image.keyframe
        geotags = tuple(
            (tag.code, int(tag.dtype), tag.count, _raw(tag), True) for tag in page.tags if tag.code in _GEOTAGS
        )
        return ImageFile(
            path,
            "".join(axis if axis in "TZYXCS" else "C" if axis == "E" else "?" for axis in image.axes.upper()),
            image.shape,
            image.dtype,
            1 if image.dataoffset is not None else math.prod(page.chunks),
            functools.partial(_read, path, index, flags),
            dataclasses.replace(_pixel_size(tiff, index), geotags=geotags),
            _samples(page),
            1 if geotags else int(page.tags.valueof("Orientation", 1)),  # a map's position refers to the stored rows
        )


def _read(path: Path, series: int, flags: dict[str, Any], index: Any) -> Any:
    with tifffile.TiffFile(path, **flags) as tiff:
        image = tiff.series[series]
        if index is ...:
            return image.asarray(maxworkers=1)
        if image.dataoffset is not None:  # uncompressed and in one run, often as a single huge strip
            return np.memmap(path, tiff.byteorder + image.dtype.char, "r", image.dataoffset, image.shape)[index]
        import zarr

        with image.aszarr(level=0, maxworkers=1) as store:
            return zarr.open_array(store, mode="r")[index]


def _raw(tag: tifffile.TiffTag) -> Any:
    """GeoTIFF keys point into their text by byte, so it has to be copied exactly as it is stored."""
    if not isinstance(tag.value, str):
        return tag.value
    tag.parent.filehandle.seek(tag.valueoffset)
    return tag.parent.filehandle.read(tag.count)


def _choose(tiff: tifffile.TiffFile, series: int | None) -> int:
    if series is not None:
        if not 0 <= series < len(tiff.series):
            raise ValueError(f"there is no series {series}; the last is {len(tiff.series) - 1}")
        return series
    # Thumbnails, slide labels and masks may follow the image itself.
    if any(other.size >= tiff.series[0].size and not other.keyframe.is_mask for other in tiff.series[1:]):
        raise ValueError(f"the file holds {len(tiff.series)} separate images; choose one, as in series=0")
    return 0


def _check_directory(tiff: tifffile.TiffFile) -> None:
    """tifffile reads what it can of a damaged file, which would pass half of a stack for the whole."""
    position = tiff.pages.next_page_offset
    if not tiff.pages or position is None:
        raise ValueError("the file is truncated or damaged: it has no readable page")
    tiff.filehandle.seek(position)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != struct.pack(tiff.tiff.offsetformat, 0):
        raise ValueError(f"the file is truncated or damaged: its pages break off after page {len(tiff.pages)}")


def _check_pixels(tiff: tifffile.TiffFile, image: tifffile.TiffPageSeries) -> None:
    if image.dataoffset is not None:
        whole = image.dataoffset + image.nbytes <= tiff.filehandle.size
    elif any(page is None for page in image):
        raise ValueError("some planes are missing: the file is truncated, or needs companion files beside it")
    else:
        whole = all(
            offset + size <= page.parent.filehandle.size
            for page in image
            if page is not None
            for offset, size in zip(page.dataoffsets, page.databytecounts, strict=False)
        )
    promised = (tiff.imagej_metadata or {}).get("images", 1) if image.kind == "generic" else 1
    if not whole or image.size < promised * image.keyframe.size:
        raise ValueError("the file is truncated: it ends before its pixels do")


def _samples(page: tifffile.TiffPage) -> Samples:
    first_extra = page.samplesperpixel - len(page.extrasamples)
    alphas = [first_extra + i for i, kind in enumerate(page.extrasamples) if kind != EXTRASAMPLE.UNSPECIFIED]
    palette = None
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not page.is_imagej:
        # ImageJ's palettes only display measurements. Others hold 8-bit colours, as a rule, widened to 16.
        palette = page.colormap.T
        if (palette % 257 == 0).all() or (palette % 256 == 0).all():
            palette = (palette >> 8).astype(np.uint8)
    nodata = page.tags.valueof("GDAL_NODATA")
    return Samples(
        alpha=alphas[0] if alphas else None,
        nodata=float(nodata.replace(",", ".")) if nodata else None,
        palette=palette,
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE and not page.is_imagej,
        cmyk=page.photometric == PHOTOMETRIC.SEPARATED and first_extra == 4,
    )


def _pixel_size(tiff: tifffile.TiffFile, series: int) -> Calibration:
    image = tiff.series[series]
    if image.kind == "ome":
        images = tifffile.xml2dict(tiff.ome_metadata or "")["OME"]["Image"]
        pixels = (images[series] if isinstance(images, list) else images)["Pixels"]
        keys = {axis: f"PhysicalSize{axis}" for axis in "ZYX" if f"PhysicalSize{axis}" in pixels}
        if keys:
            return from_lengths(
                {axis: (float(pixels[key]), pixels.get(f"{key}Unit", "um")) for axis, key in keys.items()}
            )
    page, imagej = image.keyframe, tiff.imagej_metadata or {}
    unit = str(imagej.get("unit", RESOLUTION_UNITS.get(page.resolutionunit, "")))
    steps = {axis: 1 / count for axis, count in zip("XY", page.resolution, strict=True) if count}
    if "spacing" in imagej or "unit" in imagej:
        steps["Z"] = abs(float(imagej.get("spacing", 1)))  # ImageJ leaves out a spacing of 1
    elif set(steps.values()) == {1}:
        return Calibration()
    return from_lengths({axis: (step, imagej.get(f"{axis.lower()}unit", unit)) for axis, step in steps.items()})
