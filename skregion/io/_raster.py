"""Read maps with rasterio: GeoTIFF, JPEG 2000, VRT and ENVI, and the world files of pictures."""

import contextlib
import functools
import math
import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.windows import Window

from ._calibration import Calibration, from_transform
from ._formats import plainly_named
from ._image import NETCDF_LOCK, ImageFile, RefusedError, Samples, as_palette

_WARNINGS = threading.Lock()  # the filters that `catch_warnings` swaps are shared by all threads


@contextlib.contextmanager
def opened(path: Path, mode: str = "r", **options: Any) -> Iterator[Any]:
    """Open a raster that need not have a position. rasterio takes an absolute Path, unlike a string, for no URL."""
    with plainly_named(path) as name:
        with _WARNINGS, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            dataset = rasterio.open(name, mode, **options)
        with dataset:
            yield dataset


def _read(path: Path, axes: str, netcdf: bool, masks: bool, index: Any) -> Any:
    """Read a window of the values, or of the `masks` of where they are valid. A VRT may draw on `netcdf` files."""
    spans = dict(zip(axes, [slice(None)] * len(axes) if index is ... else index, strict=True))
    with NETCDF_LOCK if netcdf else contextlib.nullcontext(), opened(path) as dataset:
        window = Window.from_slices(spans["Y"].indices(dataset.height)[:2], spans["X"].indices(dataset.width)[:2])
        numbers = list(dataset.indexes[spans.get("S", slice(1))])
        if masks:
            planes = dataset.read_masks(numbers, window=window) > 0
        elif len(set(dataset.dtypes)) == 1:
            planes = dataset.read(numbers, window=window)
        else:
            planes = np.stack([dataset.read(number, window=window) for number in numbers])
    return np.moveaxis(planes, 0, axes.index("S")) if "S" in axes else planes[0]


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a raster, with its bands as the samples of a pixel."""
    if path.suffix.lower() == ".hdr":  # GDAL opens ENVI by its data file
        candidates = (path.with_suffix(end) for end in ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip"))
        path = next((candidate for candidate in candidates if candidate.is_file()), path)
    with opened(path) as dataset:
        if not dataset.count:
            raise RefusedError("the file has no bands")
        axes = "YX" if dataset.count == 1 else "YXS" if dataset.interleaving == Interleaving.pixel else "SYX"
        shape = tuple({"S": dataset.count, "Y": dataset.height, "X": dataset.width}[axis] for axis in axes)
        dtype = np.result_type(*("complex64" if name == "complex_int16" else name for name in dataset.dtypes))
        envi = dataset.tags(ns="ENVI")  # GDAL takes a raw file that ends early for a sparse one, and fills in zeros
        raw = dataset.driver == "ENVI" and envi.get("file_compression", "0") == "0"
        if raw and path.stat().st_size < int(envi.get("header_offset", 0)) + math.prod(shape) * dtype.itemsize:
            raise EOFError("it ends before its pixels do")
        windows = functools.partial(_read, path, axes, any(".nc" in name for name in dataset.files))
        samples, bands, masks = _samples(dataset), functools.partial(windows, False), functools.partial(windows, True)
        masked = _has_mask(dataset) or len(set(map(str, dataset.nodatavals))) > 1
        piece = math.prod(dataset.block_shapes[0]) * (dataset.count if axes == "YXS" else 1)
        names = tuple(name or "" for k, name in enumerate(dataset.descriptions) if k != samples.alpha)
        file = ImageFile(path, axes, shape, dtype, piece, bands, position(dataset), samples, channel_names=names)
        valid, in_strips = masks if masked else None, dataset.block_shapes[0][1] >= dataset.width
        return replace(file, companions=_companions(path, dataset), _read_valid=valid, _in_strips=in_strips)


def placed(file: ImageFile) -> ImageFile:
    """Add to a picture or a stack of pages what GDAL finds in it or beside it: a position, nodata and a mask."""
    with opened(file.path) as dataset:
        found = position(dataset, file.calibration if "Z" in file.axes else None)
        companions, masked = _companions(file.path, dataset), _has_mask(dataset)
        nodata = file._samples.nodata or _samples(dataset).nodata
    if file._samples.palette is None and file._samples.alpha is None:
        file = replace(file, _samples=replace(file._samples, nodata=nodata))
    if masked:
        file = replace(file, _read_valid=functools.partial(_read_mask, file.path, file.axes, file.stored_shape))
    # A position refers to the rows as they are stored.
    file = replace(file, calibration=found, _orientation=1) if found.on_map else file
    return replace(file, companions=(*file.companions, *companions))


def _read_mask(path: Path, axes: str, shape: tuple[int, ...], index: Any) -> Any:
    plane = _read(path, "YX", False, True, ...)
    return np.broadcast_to(plane[tuple(slice(None) if axis in "YX" else None for axis in axes)], shape)[index]


def position(dataset: Any, depth: Calibration | None = None) -> Calibration:
    """Return where an open raster lies."""
    (points, crs), rpcs = dataset.gcps, dataset.tags(ns="RPC")
    if not dataset.transform.is_identity:
        crs = dataset.crs.to_wkt() if dataset.crs else ""
        return replace(from_transform(dataset.transform, crs, depth=depth), rpcs=rpcs)
    gcps = tuple((point.row, point.col, point.x, point.y, point.z) for point in points)
    return Calibration(crs=crs.to_wkt() if crs else "", gcps=gcps, rpcs=rpcs)


def set_position(path: Path, calibration: Calibration) -> None:
    """Make a TIFF a GeoTIFF."""
    crs = rasterio.CRS.from_user_input(calibration.crs) if calibration.crs else rasterio.CRS()
    with opened(path, "r+") as dataset:
        if calibration.transform:
            dataset.transform, dataset.crs = rasterio.Affine(*calibration.transform), crs
        elif calibration.gcps:
            dataset.gcps = [rasterio.control.GroundControlPoint(*point) for point in calibration.gcps], crs
        if calibration.rpcs:
            dataset.update_tags(ns="RPC", **calibration.rpcs)


def _has_mask(dataset: Any) -> bool:
    """Whether it has a mask band, rather than a mask that follows from opacity or nodata."""
    return any(flags == [MaskFlags.per_dataset] for flags in dataset.mask_flag_enums)


def _companions(path: Path, dataset: Any) -> tuple[Path, ...]:
    return tuple(each.resolve() for each in map(Path, dataset.files) if each.exists() and not each.samefile(path))


def _samples(dataset: Any) -> Samples:
    kinds, palette = dataset.colorinterp, None
    alpha = kinds.index(ColorInterp.alpha) if ColorInterp.alpha in kinds[1:] else None
    if kinds[0] == ColorInterp.palette and dataset.count == 1 + (alpha is not None):
        colours = dataset.colormap(1)
        palette = as_palette(np.array([colours.get(k, (0, 0, 0))[:3] for k in range(2**16)], np.uint8))
    one_nodata = len(set(map(str, dataset.nodatavals))) == 1 and dataset.nodata is not None
    scale, offset = (np.array(each) if np.ptp(each) else each[0] for each in (dataset.scales, dataset.offsets))
    # Opacity is doubtful because it is GDAL's default for the fourth of four bands of bytes.
    samples = Samples(alpha, doubtful_alpha=alpha is not None, palette=palette, scale=scale, offset=offset)
    return replace(samples, nodata=(dataset.nodata,)) if one_nodata else samples
