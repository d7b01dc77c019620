"""Read TIFF with tifffile, and write labels as ImageJ TIFF, OME-TIFF or GeoTIFF. A map is handed on to rasterio."""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, RESUNIT

from ._axes import APPENDED, FOREIGN, SEPARATE, UNNAMED, take_series
from ._calibration import MICROMETRES, Calibration, from_lengths, from_resolution
from ._formats import has_sidecar
from ._image import CREATOR, ImageFile, RefusedError, Samples, as_palette, choose
from ._pieces import blocks

_PER_UNIT: dict[int, str] = {RESUNIT.INCH: "inch", RESUNIT.CENTIMETER: "cm"}
# Tie points, transformation, GeoTIFF's keys, GDAL's metadata, and rational polynomial coefficients.
_MAP_TAGS = (33922, 34264, 34735, 42112, 50844)
# An image that follows a larger one is its thumbnail if its planes have at most this share of the pixels.
_THUMBNAIL = 1 / 4
# tifffile's letters that differ from ours: wavelength, lifetime, tile, mosaic, sequence and other.
_LETTERS = {"E": "C", "H": "C", "R": SEPARATE, "M": SEPARATE, "I": UNNAMED, "Q": UNNAMED}
# OME's name for a length that has no unit.
_NO_UNIT = "reference frame"
_TILE = 512
# Beyond this many bytes before compression, 32-bit offsets may not reach the end of a TIFF.
_CLASSIC_TIFF = 2**32 - 2**26
# A resolution is a ratio of 32-bit integers, which holds the steps from the inverse of this up to this, and no others.
_LARGEST_STEP = 1e9
# GDAL's tag for the value that marks missing data.
_NODATA = (42113, "s", 0, "0", True)


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one image of a TIFF file."""
    with tifffile.TiffFile(path) as tiff:
        _check_directory(tiff)
        source, flags, holder = _resolve_ome(path, tiff.ome_metadata, tiff.is_mmstack)
        # Planes that tifffile wrote one by one each call themselves an image, and may be slices or not.
        images = tiff.series if series is None and tiff.is_shaped else []
        appended = len(images) > 1 and all(len(s) == 1 and s.keyframe.hash == images[0].keyframe.hash for s in images)
        if not flags and not appended and source == path:
            return _describe(path, tiff, flags, series, holder)
    flags = {"is_shaped": False} if appended else flags
    with tifffile.TiffFile(source, **flags) as tiff:
        file = _describe(path, tiff, flags, series, holder)
    if appended:
        return replace(file, axes=SEPARATE + file.axes[1:], _axis_names=(APPENDED, *file._axis_names[1:]))
    return file


def _describe(path: Path, tiff: Any, flags: dict[str, Any], series: int | None, holder: Path | None) -> ImageFile:
    # Zeiss's P is a position, and anyone else's a phase.
    letters = _LETTERS | {"P": SEPARATE} if tiff.is_lsm else _LETTERS
    by_position = any(letters.get(axis) == SEPARATE for axis in tiff.series[0].axes)
    index = 0 if by_position else _choose(path, tiff, series)
    image = tiff.series[index]
    if holder and image.kind not in ("ome", "mmstack"):
        raise RefusedError("it is one of a set of OME-TIFF files, and needs the others beside it")
    _check_pixels(tiff, image)
    page, xml, imagej = image.keyframe, tiff.ome_metadata, tiff.imagej_metadata or {}
    files = [Path(each.parent.filehandle.path) for each in image if each] if holder or tiff.is_mmstack else []
    calibration, names = _describe_ome(xml, index, page.parent.filename) if xml else (Calibration(), ())
    calibration = calibration if calibration.pixel_size else _pixel_size(tiff, page, imagej)
    if not names and imagej.get("channels", 1) > 1:  # ImageJ labels each plane, and channels come first
        names = tuple(label.partition("\n")[0] for label in imagej.get("Labels", [])[: imagej["channels"]])
    names = names or tuple((tiff.lsm_metadata or {}).get("ChannelColors", {}).get("ColorNames", ()))
    axes = "".join(letters.get(axis, axis if axis in "TZYXCS" else FOREIGN) for axis in image.axes.upper())
    piece, pixels = 1 if image.dataoffset else math.prod(page.chunks), Pixels(Path(tiff.filehandle.path), index, flags)
    samples, orientation = _samples(image, imagej), int(page.tags.valueof("Orientation", 1))
    file = ImageFile(path, axes, image.shape, image.dtype, piece, pixels, calibration, samples, orientation, names)
    companions = tuple(sorted({*files, holder or path} - {path.resolve(), path}))
    words = tuple(tifffile.TIFF.AXES_NAMES.get(axis, axis) for axis in image.axes.upper())
    own, strips = page.software == CREATOR, not (image.dataoffset or page.is_tiled)
    file = replace(file, holds_labels=own, companions=companions, _in_strips=strips, _axis_names=words)
    if series is None and file.axes.count(SEPARATE) == 1 and len(set(files)) > 1:
        # Micro-Manager can give each position its own file, which then stands for that position.
        here = np.reshape([each == path.resolve() for each in files], image.shape[: image.ndim - page.ndim])
        if len(at := np.unique(np.nonzero(here)[file.axes.index(SEPARATE)])) == 1:
            theirs = np.take(np.reshape(np.array(files, object), here.shape), at, file.axes.index(SEPARATE))
            return replace(take_series(file, int(at[0])), companions=tuple(set(theirs.flat) - {path.resolve()}))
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
    areas = [each.keyframe.imagelength * each.keyframe.imagewidth for each in (other, image)]
    # In these kinds of file any images may follow each other.
    small = image.kind not in ("shaped", "generic", "ome") or areas[0] <= _THUMBNAIL * areas[1]
    return other.keyframe.is_mask or other.keyframe.is_reduced or (small and other.size < image.size)


def _choose(path: Path, tiff: tifffile.TiffFile, series: int | None) -> int:
    images = tiff.series
    if series is None and len(images) > 1:
        # In a set of files, each stands for the image whose planes it holds.
        own = [k for k, image in enumerate(images) if any(p and p.parent.filename == path.name for p in image)]
        first, *others = own or range(len(images))
        if all(_is_accessory(images[k], images[first]) for k in others):
            return first
    return choose(len(images), series)


def _samples(image: Any, imagej: dict[str, Any]) -> Samples:
    page = image.keyframe
    first_extra = page.samplesperpixel - len(page.extrasamples)
    alphas = [first_extra + i for i, kind in enumerate(page.extrasamples) if kind != EXTRASAMPLE.UNSPECIFIED]
    if "S" not in image.axes:  # the file's description calls its samples channels or slices, whatever the tags say
        alphas, first_extra = [], 0
    palette = None
    for_display = page.is_imagej or page.is_lsm  # their palettes only display measurements
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None and not for_display:
        palette = as_palette(page.colormap.T)
    nodata = page.tags.valueof("GDAL_NODATA")
    samples = Samples(
        alpha=alphas[0] if alphas else None,
        # Unless told otherwise, tifffile and GDAL tag any fourth channel as opacity. GDAL always states the format.
        doubtful_alpha=bool(alphas) and ("tifffile" in page.software or page.is_shaped or "SampleFormat" in page.tags),
        nodata=(float(nodata.replace(",", ".")),) if nodata else (),
        palette=palette,
        white_is_zero=page.photometric == PHOTOMETRIC.MINISWHITE and not page.is_imagej,
        cmyk=page.photometric == PHOTOMETRIC.SEPARATED and first_extra == 4,
    )
    # ImageJ's first four functions for calibrating values are polynomials. Its signed 16 bits are a case of those.
    if "cf" not in imagej or image.dtype.kind != "u":
        return samples
    if imagej["cf"] not in range(4):
        raise RefusedError("ImageJ calibrates its values by a curve that is no polynomial; convert it to 32 bits there")
    terms = [float(imagej.get(f"c{power}", 0)) for power in range(imagej["cf"] + 2)]
    if len(terms) == 2:
        return replace(samples, offset=terms[0], scale=terms[1])
    return replace(samples, palette=np.polyval(terms[::-1], np.arange(2.0**16))[:, None])


def _pixel_size(tiff: Any, page: Any, imagej: dict[str, Any]) -> Calibration:
    """What a microscope or a slide scanner states in its own way counts before the resolution."""
    if lsm := tiff.lsm_metadata:
        return from_lengths({axis: (float(lsm[f"VoxelSize{axis}"]) * 1e6, "um") for axis in "ZYX"})
    if tiff.is_svs and (found := re.search(r"MPP\s*=\s*([\d.]+)", tiff.pages.first.description)):
        return from_lengths(dict.fromkeys("YX", (float(found[1]), "um")))
    if (scan := (tiff.fei_metadata or {}).get("Scan", {})).get("PixelWidth"):
        return from_lengths({"Y": (scan["PixelHeight"] * 1e6, "um"), "X": (scan["PixelWidth"] * 1e6, "um")})
    if size := (tiff.sem_metadata or {}).get("ap_image_pixel_size"):  # Zeiss's, as its name, number and unit
        return from_lengths(dict.fromkeys("YX", size[1:]))
    tagged = _PER_UNIT.get(page.resolutionunit, "")
    if "spacing" not in imagej and "unit" not in imagej:
        return from_resolution(page.resolution, tagged)
    unit = str(imagej.get("unit", tagged))
    # Micro-Manager counts pixels to the centimetre, and names micrometres as the unit to show.
    plane = "cm" if tagged == "cm" else unit
    lengths = {axis: (1 / count, plane) for axis, count in zip("XY", page.resolution, strict=True) if count}
    lengths["Z"] = abs(float(imagej.get("spacing", 1))), unit  # ImageJ leaves out a spacing of 1
    return from_lengths({axis: (step, imagej.get(f"{axis.lower()}unit", of)) for axis, (step, of) in lengths.items()})


def _parse(xml: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(xml)
    except ElementTree.ParseError:  # tifffile too then takes the pages as they come, with their axes unnamed
        return ElementTree.Element("OME")


def _resolve_ome(path: Path, xml: str | None, micro_manager: bool) -> tuple[Path, dict[str, Any], Path | None]:
    """Return the file to open for the whole image, tifffile's options for it, and the file that describes a set."""
    if not xml or micro_manager:  # whose own index finds its planes, even in a file that was renamed
        return path, {}, None
    root = _parse(xml)
    if (pointer := root.find("{*}BinaryOnly")) is not None:  # only one file of the set has the description
        holder = path.parent / pointer.get("MetadataFile", "")
        if not holder.is_file():
            raise RefusedError(f"it is one of a set of OME-TIFF files, and needs {holder.name} beside it")
        apart = holder.suffix.lower() in (".ome", ".xml")
        return (path, {"omexml": holder.read_text(encoding="utf-8")}, holder) if apart else (holder, {}, holder)
    references = root.findall(".//{*}TiffData/{*}UUID")
    names = {reference.get("FileName", path.name) for reference in references}
    if len(names) == 1 and names != {path.name}:  # a file on its own that was renamed
        root.set("UUID", references[0].text or "")
        return path, {"omexml": ElementTree.tostring(root, encoding="unicode")}, None
    return path, {}, path if len(names) > 1 else None


def _describe_ome(xml: str, index: int, name: str) -> tuple[Calibration, tuple[str, ...]]:
    """Return the pixel size and the channels' names of the one image with planes in the file `name`, or of `index`."""
    images = _parse(xml).findall("{*}Image/{*}Pixels")
    # tifffile does not count the images of a set whose files are absent.
    own = [k for k, image in enumerate(images) if any(u.get("FileName") == name for u in image.iterfind(".//{*}UUID"))]
    index = own[0] if len(own) == 1 else index
    if index >= len(images):
        return Calibration(), ()
    pixels = images[index].attrib
    units = {axis: pixels.get(f"PhysicalSize{axis}Unit", "um") for axis in "ZYX" if f"PhysicalSize{axis}" in pixels}
    units = {axis: "" if unit in (_NO_UNIT, "pixel") else unit for axis, unit in units.items()}
    lengths = {axis: (float(pixels[f"PhysicalSize{axis}"]), unit) for axis, unit in units.items()}
    return from_lengths(lengths), tuple(channel.get("Name", "") for channel in images[index].findall("{*}Channel"))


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


def _check_directory(tiff: tifffile.TiffFile) -> None:
    """tifffile reads what it can of a damaged file, which would pass half of a stack for the whole."""
    position = tiff.pages.next_page_offset
    if not tiff.pages or position is None:
        raise EOFError("it has no readable page")
    tiff.filehandle.seek(position)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != struct.pack(tiff.tiff.offsetformat, 0):
        raise EOFError(f"its pages break off after page {len(tiff.pages)}")


def _check_pixels(tiff: tifffile.TiffFile, image: Any) -> None:
    """Raise if tifffile would fill in zeros for tiles, planes or bytes that are missing."""
    key = image.keyframe
    needed, stored = math.prod(key.chunked), min(len(key.dataoffsets), len(key.databytecounts))
    unpacked = key.compression == COMPRESSION.NONE and key.bitspersample == 8 * image.dtype.itemsize
    if stored < needed and not (unpacked and not key.is_tiled and sum(key.databytecounts) >= key.nbytes):
        raise EOFError(f"its header calls for {needed} {'tiles' if key.is_tiled else 'strips'}, but it has {stored}")
    if image.dataoffset is not None:
        whole = image.dataoffset + image.nbytes <= key.parent.filehandle.size
    elif any(page is None or (tiff.is_mmstack and not page.databytecounts[0]) for page in image):
        raise EOFError("some planes are missing; it may need companion files beside it")
    else:
        ends = (max(map(sum, zip(p.dataoffsets, p.databytecounts, strict=False)), default=0) for p in image)
        whole = all(end <= page.parent.filehandle.size for end, page in zip(ends, image, strict=True))
    promised = (tiff.imagej_metadata or {}).get("images", 1) if image.kind == "generic" else 1
    if not whole or image.size < promised * key.size:
        raise EOFError("it ends before its pixels do")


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
        sizes |= {f"{key}Unit": _NO_UNIT for key in sizes if unit not in MICROMETRES}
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
    options["resolutionunit"] = {name: code for code, name in _PER_UNIT.items()}.get(unit, tifffile.RESUNIT.NONE)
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
