"""Read maps with rasterio: GeoTIFF, JPEG 2000, VRT and ENVI, and the world files of pictures."""

from __future__ import annotations

import contextlib
import math
import threading
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Interleaving, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ._calibration import Calibration, from_transform
from ._image import ImageFile
from ._samples import Samples

_WARNINGS = threading.Lock()  # the filters that `catch_warnings` swaps are shared by all threads
_NETCDF = threading.Lock()  # two threads within GDAL's NetCDF driver can wait for each other for ever


@contextlib.contextmanager
def opened(name: str | Path, mode: str = "r", **options: Any) -> Iterator[Any]:
    """Open a raster that need not have a position. GDAL's failures become errors that name their cause."""
    try:
        with _WARNINGS, warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(name, mode, **options)
        with dataset:
            yield dataset
    except RasterioError as error:
        if mode != "r":
            raise
        raise ValueError(f"the file is truncated, damaged or incomplete ({error.__cause__ or error})") from error


@dataclass(frozen=True)
class Bands:
    """Reads windows of a raster as slices of an array, whose axes before the rows are spread over its bands."""

    name: str
    leading: tuple[int, ...]
    last: bool = False  # the one axis of bands comes after the columns instead
    masks: bool = False  # read where the values are valid, rather than the values
    netcdf: bool = False
    options: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, index: Any) -> Any:
        index = (slice(None),) * (len(self.leading) + 2) if index is ... else index
        *chosen, rows, columns = (index[2], *index[:2]) if self.last else index
        bands = np.arange(1, math.prod(self.leading) + 1).reshape(self.leading)[tuple(chosen)]
        turn = _NETCDF if self.netcdf else contextlib.nullcontext()
        with turn, rasterio.Env(**self.settings), opened(self.name, **self.options) as dataset:
            window = Window.from_slices(rows.indices(dataset.height)[:2], columns.indices(dataset.width)[:2])
            numbers = np.ravel(bands).tolist()
            if self.masks:
                planes = dataset.read_masks(numbers, window=window) > 0
            elif len(set(dataset.dtypes)) == 1:
                planes = dataset.read(numbers, window=window)
            else:
                planes = np.stack([dataset.read(number, window=window) for number in numbers])
        return np.moveaxis(planes, 0, -1) if self.last else planes.reshape(*np.shape(bands), *planes.shape[1:])


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a raster."""
    if path.suffix.lower() == ".hdr":  # GDAL opens ENVI by its data file
        candidates = (path.with_suffix(end) for end in ("", ".img", ".dat", ".raw", ".bin", ".bsq", ".bil", ".bip"))
        path = next((candidate for candidate in candidates if candidate.is_file()), path)
    with opened(path) as dataset:
        if not dataset.count:
            raise ValueError("the file has no bands")
        last = dataset.count > 1 and dataset.interleaving == Interleaving.pixel
        file = describe(path, dataset, Bands(str(path), (dataset.count,) * (dataset.count > 1), last))
        # GDAL takes a raw file that ends early for a sparse one, and fills it with zeros.
        if dataset.driver == "ENVI" and dataset.tags(ns="ENVI").get("file_compression", "0") == "0":
            start = int(dataset.tags(ns="ENVI").get("header_offset", 0))
            if path.stat().st_size < start + math.prod(file.stored_shape) * file.dtype.itemsize:
                raise ValueError("the file is truncated: it ends before its pixels do")
        return file


def describe(path: Path, dataset: Any, bands: Bands) -> ImageFile:
    """Describe an open raster, with its bands as the samples of a pixel."""
    shape = (*dataset.shape, *bands.leading) if bands.last else (*bands.leading, *dataset.shape)
    samples = _samples(dataset)
    # A VRT may draw on NetCDF files too.
    bands = replace(bands, netcdf=dataset.driver == "netCDF" or any(".nc" in name for name in dataset.files))
    names = [name or "" for band, name in enumerate(dataset.descriptions) if band != samples.alpha]
    return ImageFile(
        path,
        "YXS" if bands.last else "S" * len(bands.leading) + "YX",
        shape,
        np.result_type(*("complex64" if name == "complex_int16" else name for name in dataset.dtypes)),
        math.prod(dataset.block_shapes[0]) * (dataset.count if bands.last else 1),
        bands,
        position(dataset),
        samples,
        channel_names=tuple(names),
        companions=_companions(path, dataset),
        _in_strips=dataset.block_shapes[0][1] >= dataset.width,
        _read_valid=replace(bands, masks=True)
        if _has_mask(dataset) or len(set(map(str, dataset.nodatavals))) > 1
        else None,
    )


def placed(file: ImageFile) -> ImageFile:
    """Add to a picture or a stack of pages what GDAL finds in it or beside it: a position, nodata and a mask."""
    with opened(file.path) as dataset:
        found, companions = position(dataset), _companions(file.path, dataset)
        nodata = file._samples.nodata or _samples(dataset).nodata
        masked = _has_mask(dataset)
    if file._samples.palette is None and file._samples.alpha is None:
        file = replace(file, _samples=replace(file._samples, nodata=nodata))
    if masked:
        file = replace(
            file, _read_valid=_PlaneMask(Bands(str(file.path), (), masks=True), file.axes, file.stored_shape)
        )
    if found.on_map:  # which refers to the rows as they are stored
        depth = {"Z": step} if (step := file.calibration.pixel_size.get("Z")) and "Z" in file.axes else {}
        depth = depth if file.calibration.unit == found.unit else {}
        file = replace(file, calibration=replace(found, pixel_size={**depth, **found.pixel_size}), _orientation=1)
    return replace(file, companions=(*file.companions, *companions))


@dataclass(frozen=True)
class _PlaneMask:
    """Reads a mask of rows and columns as slices of an array with further axes."""

    plane: Bands
    axes: str
    shape: tuple[int, ...]

    def __call__(self, index: Any) -> Any:
        plane = self.plane(...)[tuple(slice(None) if axis in "YX" else None for axis in self.axes)]
        return np.broadcast_to(plane, self.shape)[index]


def position(dataset: Any) -> Calibration:
    """Return where an open raster lies."""
    points, crs = dataset.gcps
    rpcs = dataset.tags(ns="RPC")
    if not dataset.transform.is_identity:
        return replace(from_transform(dataset.transform, dataset.crs.to_wkt() if dataset.crs else ""), rpcs=rpcs)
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
    return tuple(other for other in map(Path, dataset.files) if other != path and other.exists())


def _samples(dataset: Any) -> Samples:
    kinds, palette = dataset.colorinterp, None
    alpha = kinds.index(ColorInterp.alpha) if ColorInterp.alpha in kinds[1:] else None
    if kinds[0] == ColorInterp.palette and dataset.count == 1 + (alpha is not None):
        colours = dataset.colormap(1)
        palette = np.zeros((2**16, 3), np.uint8)
        palette[list(colours)] = [colour[:3] for colour in colours.values()]
    one_nodata = len(set(map(str, dataset.nodatavals))) == 1 and dataset.nodata is not None
    scale, offset = (np.array(each) if np.ptp(each) else each[0] for each in (dataset.scales, dataset.offsets))
    return Samples(
        alpha=alpha,
        doubtful_alpha=alpha is not None,  # it is GDAL's default for four bands of bytes
        nodata=(dataset.nodata,) * one_nodata,
        palette=palette,
        scale=scale,
        offset=offset,
    )
