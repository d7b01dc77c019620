"""Read TIFF with tifffile: plain, ImageJ, OME and Micro-Manager. A map of one page is handed on to rasterio."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from . import _ome_xml
from ._axes import APPENDED, FOREIGN, SEPARATE, UNNAMED, take_series
from ._calibration import Calibration, from_lengths, from_resolution
from ._formats import has_sidecar
from ._image import CREATOR, ImageFile, RefusedError, choose
from ._samples import Samples, as_palette
from ._tiff_pixels import Pixels, check_directory, check_pixels

RESOLUTION_UNITS: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
# Tie points, transformation, GeoTIFF's keys, GDAL's metadata, and rational polynomial coefficients.
_MAP_TAGS = (33922, 34264, 34735, 42112, 50844)
# An image that follows a larger one is its thumbnail if its planes have at most this share of the pixels.
_THUMBNAIL = 1 / 4
# tifffile's letters that differ from ours: wavelength, lifetime, tile, mosaic, sequence and other.
_LETTERS = {"E": "C", "H": "C", "R": SEPARATE, "M": SEPARATE, "I": UNNAMED, "Q": UNNAMED}


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one image of a TIFF file."""
    with tifffile.TiffFile(path) as tiff:
        check_directory(tiff)
        source, flags, holder = _ome_xml.resolve(path, tiff.ome_metadata, tiff.is_mmstack)
        # Planes that tifffile wrote one by one each call themselves an image, and may be slices or not.
        appended = series is None and tiff.is_shaped and _are_like_planes(tiff.series)
        if not flags and not appended and source == path:
            return _describe(path, tiff, flags, series, holder)
    flags = {"is_shaped": False} if appended else flags
    with tifffile.TiffFile(source, **flags) as tiff:
        file = _describe(path, tiff, flags, series, holder)
    if appended:
        return replace(file, axes=SEPARATE + file.axes[1:], _axis_names=(APPENDED, *file._axis_names[1:]))
    return file


def _are_like_planes(images: list[Any]) -> bool:
    return len(images) > 1 and all(len(s) == 1 and s.keyframe.hash == images[0].keyframe.hash for s in images)


def _describe(
    path: Path, tiff: tifffile.TiffFile, flags: dict[str, Any], series: int | None, holder: Path | None
) -> ImageFile:
    # Zeiss's P is a position, and anyone else's a phase.
    letters = _LETTERS | {"P": SEPARATE} if tiff.is_lsm else _LETTERS
    by_position = any(letters.get(axis) == SEPARATE for axis in tiff.series[0].axes)
    index = 0 if by_position else _choose(path, tiff, series)
    image = tiff.series[index]
    if holder and image.kind not in ("ome", "mmstack"):
        raise RefusedError("it is one of a set of OME-TIFF files, and needs the others beside it")
    check_pixels(tiff, image)
    page, xml, imagej = image.keyframe, tiff.ome_metadata, tiff.imagej_metadata or {}
    files = [Path(each.parent.filehandle.path) for each in image if each] if holder or tiff.is_mmstack else []
    calibration, names = _ome_xml.describe(xml, index, page.parent.filename) if xml else (Calibration(), ())
    zeiss = (tiff.lsm_metadata or {}).get("ChannelColors", {})
    file = ImageFile(
        path,
        "".join(letters.get(axis, axis if axis in "TZYXCS" else FOREIGN) for axis in image.axes.upper()),
        image.shape,
        image.dtype,
        1 if image.dataoffset is not None else math.prod(page.chunks),
        Pixels(Path(tiff.filehandle.path), index, flags),
        calibration if calibration.pixel_size else _makers_size(tiff) or _pixel_size(page, imagej),
        _calibrated(_samples(page, image.axes), imagej, image.dtype),
        int(page.tags.valueof("Orientation", 1)),
        channel_names=names or _slice_labels(imagej) or tuple(zeiss.get("ColorNames", ())),
        holds_labels=page.software == CREATOR,
        companions=tuple(sorted({*files, holder or path} - {path.resolve(), path})),
        _in_strips=image.dataoffset is None and not page.is_tiled,
        _axis_names=tuple(tifffile.TIFF.AXES_NAMES.get(axis, axis) for axis in image.axes.upper()),
    )
    if series is None and file.axes.count(SEPARATE) == 1 and len(set(files)) > 1:
        # Micro-Manager can give each position its own file, which then stands for that position.
        here = np.reshape([each == path.resolve() for each in files], image.shape[: image.ndim - page.ndim])
        if len(own := np.unique(np.nonzero(here)[file.axes.index(SEPARATE)])) == 1:
            theirs = np.take(np.reshape(np.array(files, object), here.shape), own, file.axes.index(SEPARATE))
            return replace(take_series(file, int(own[0])), companions=tuple(set(theirs.flat) - {path.resolve()}))
    if file.holds_labels and file.axes == "SYX":  # a map's frames, which are written as its bands
        file = replace(file, axes="TYX")
    # LERC keeps NaN in a mask of its own, which tifffile would turn into zeros.
    lerc = page.compression == COMPRESSION.LERC and image.dtype.kind == "f"
    masked = any(other.keyframe.is_mask for other in tiff.series[1:])
    if not (lerc or masked or any(code in page.tags for code in _MAP_TAGS) or has_sidecar(path)):
        return file
    from . import _raster

    if index == 0 and len(image) == 1 and file.axes in ("YX", "YXS", "SYX") and not page.is_imagej:
        raster = _raster.read(path, None)
        if not raster.calibration.on_map:
            raster = replace(raster, calibration=file.calibration, _orientation=file._orientation)
        # GDAL makes up a palette for black and white.
        samples = replace(raster._samples, palette=file._samples.palette, white_is_zero=file._samples.white_is_zero)
        return replace(raster, holds_labels=file.holds_labels, _samples=samples)
    if lerc or masked:
        raise RefusedError("a stack of pages with masks or LERC's missing values cannot be read; save it with Deflate")
    return _raster.placed(file)


def _is_accessory(other: Any, image: Any) -> bool:
    """Whether `other` is a mask, a thumbnail or a slide's label that follows `image`."""
    if other.keyframe.is_mask or other.keyframe.is_reduced:
        return True
    if image.kind in ("shaped", "generic", "ome"):  # where any images may follow each other
        areas = [each.keyframe.imagelength * each.keyframe.imagewidth for each in (other, image)]
        return areas[0] <= _THUMBNAIL * areas[1] and other.size < image.size
    return other.size < image.size


def _choose(path: Path, tiff: tifffile.TiffFile, series: int | None) -> int:
    images = tiff.series
    if series is None and len(images) > 1:
        # In a set of files, each stands for the image whose planes it holds.
        own = [k for k, image in enumerate(images) if any(p and p.parent.filename == path.name for p in image)]
        first, *others = own or range(len(images))
        if all(_is_accessory(images[k], images[first]) for k in others):
            return first
    return choose(len(images), series)


def _samples(page: tifffile.TiffPage, axes: str) -> Samples:
    first_extra = page.samplesperpixel - len(page.extrasamples)
    alphas = [first_extra + i for i, kind in enumerate(page.extrasamples) if kind != EXTRASAMPLE.UNSPECIFIED]
    if "S" not in axes:  # the file's description calls its samples channels or slices, whatever the tags say
        alphas, first_extra = [], 0
    palette = None
    for_display = page.is_imagej or page.is_lsm  # their palettes only display measurements
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not for_display:
        palette = as_palette(page.colormap.T)
    nodata = page.tags.valueof("GDAL_NODATA")
    return Samples(
        alpha=alphas[0] if alphas else None,
        # Unless told otherwise, tifffile and GDAL tag any fourth channel as opacity. GDAL always states the format.
        doubtful_alpha=bool(alphas) and ("tifffile" in page.software or page.is_shaped or "SampleFormat" in page.tags),
        nodata=(float(nodata.replace(",", ".")),) if nodata else (),
        palette=palette,
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE and not page.is_imagej,
        cmyk=page.photometric == PHOTOMETRIC.SEPARATED and first_extra == 4,
    )


def _calibrated(samples: Samples, imagej: dict[str, Any], dtype: np.dtype[Any]) -> Samples:
    """ImageJ's calibration of values. Its first four functions are polynomials, of which signed 16 bits are a case."""
    if "cf" not in imagej or dtype.kind != "u":
        return samples
    if imagej["cf"] not in range(4):
        raise RefusedError("ImageJ calibrates its values by a curve that is no polynomial; convert it to 32 bits there")
    terms = [float(imagej.get(f"c{power}", 0)) for power in range(imagej["cf"] + 2)]
    if len(terms) == 2:
        return replace(samples, offset=terms[0], scale=terms[1])
    return replace(samples, palette=np.polyval(terms[::-1], np.arange(2.0**16))[:, None])


def _makers_size(tiff: tifffile.TiffFile) -> Calibration | None:
    """The pixel size that a microscope or a slide scanner states in its own way."""
    if lsm := tiff.lsm_metadata:
        return from_lengths({axis: (float(lsm[f"VoxelSize{axis}"]) * 1e6, "um") for axis in "ZYX"})
    if tiff.is_svs and (found := re.search(r"MPP\s*=\s*([\d.]+)", tiff.pages.first.description)):
        return from_lengths(dict.fromkeys("YX", (float(found[1]), "um")))
    if (scan := (tiff.fei_metadata or {}).get("Scan", {})).get("PixelWidth"):
        return from_lengths({"Y": (scan["PixelHeight"] * 1e6, "um"), "X": (scan["PixelWidth"] * 1e6, "um")})
    if size := (tiff.sem_metadata or {}).get("ap_image_pixel_size"):  # Zeiss's, as its name, number and unit
        return from_lengths(dict.fromkeys("YX", size[1:]))
    if (stk := tiff.stk_metadata or {}).get("SpatialCalibration"):
        return from_lengths({axis: (float(stk[f"{axis}Calibration"]), stk["CalibrationUnits"]) for axis in "YX"})
    return None


def _pixel_size(page: tifffile.TiffPage, imagej: dict[str, Any]) -> Calibration:
    tagged = RESOLUTION_UNITS.get(page.resolutionunit, "")
    if "spacing" not in imagej and "unit" not in imagej:
        return from_resolution(page.resolution, tagged)
    unit = str(imagej.get("unit", tagged))
    # Micro-Manager counts pixels to the centimetre, and names micrometres as the unit to show.
    plane = "cm" if tagged == "cm" else unit
    lengths = {axis: (1 / count, plane) for axis, count in zip("XY", page.resolution, strict=True) if count}
    lengths["Z"] = abs(float(imagej.get("spacing", 1))), unit  # ImageJ leaves out a spacing of 1
    return from_lengths({axis: (step, imagej.get(f"{axis.lower()}unit", of)) for axis, (step, of) in lengths.items()})


def _slice_labels(imagej: dict[str, Any]) -> tuple[str, ...]:
    """ImageJ labels each plane, and channels come first."""
    labels = imagej.get("Labels")
    channels = imagej.get("channels", 1)
    return tuple(label.partition("\n")[0] for label in labels[:channels]) if channels > 1 and labels else ()
