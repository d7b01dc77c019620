"""Read a variable of a NetCDF file with rasterio, which spreads its further dimensions over bands."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from ._axes import letters_of
from ._calibration import from_transform
from ._image import ImageFile, choose
from ._raster import Bands, describe, opened
from ._stack import stack

# Take the position from the coordinates of rows and columns, even if no attribute says that this is what they are.
_OPTIONS = {"IGNORE_XY_AXIS_NAME_CHECKS": "YES"}
# Variables that only describe the grid.
_AUXILIARY = re.compile(r"(lat|latitude|lon|longitude|.*_bnds|.*_bounds)", re.IGNORECASE)


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one variable, counted in the order of their names."""
    with opened(path) as dataset:
        listed = dataset.tags(ns="SUBDATASETS")
    sources = {
        source.rpartition(":")[2]: source
        for key, source in listed.items()
        if key.endswith("_NAME") and "character" not in listed[key.replace("_NAME", "_DESC")]
    }
    names = sorted(name for name in sources if not _AUXILIARY.fullmatch(name))
    _check_length(path, list(sources.values()) or [str(path)])
    if not names:
        return _variable(path, str(path))
    bands = [f"Band{number}" for number in range(1, len(names) + 1)]
    if series is None and len(names) > 1 and set(names) == set(bands):  # how GDAL itself stores a raster's bands
        return stack([_variable(path, sources[name]) for name in bands])
    return _variable(path, sources[names[choose(len(names), series, f"variables ({', '.join(names)})")]])


def _check_length(path: Path, sources: list[str]) -> None:
    """The classic format is not compressed, and its library reads zeros beyond the end of a file."""
    with path.open("rb") as stream:
        if stream.read(3) != b"CDF":
            return
    needed = 0
    for source in sources:
        with opened(source) as dataset:
            needed += sum(dataset.height * dataset.width * np.dtype(name).itemsize for name in dataset.dtypes)
    if path.stat().st_size < needed:
        raise ValueError("the file is truncated: it ends before its pixels do")


def _variable(path: Path, source: str) -> ImageFile:
    with opened(source, **_OPTIONS) as dataset:
        if not dataset.count:
            raise ValueError("the file has no variable with rows and columns")
        # Where there is no position to turn with them, GDAL would still turn the rows upside down.
        settings = {"GDAL_NETCDF_BOTTOMUP": "NO"} if dataset.transform.is_identity else {}
    with rasterio.Env(**settings), opened(source, **_OPTIONS) as dataset:
        tags = dataset.tags()
        names = _listed(tags.get("NETCDF_DIM_EXTRA", ""))
        leading = tuple(_length(dataset, name) for name in names)
        file = describe(path, dataset, Bands(source, leading, options=_OPTIONS, settings=settings))
        variable = dataset.tags(1).get("NETCDF_VARNAME", "")
    if file.calibration.transform and _rows_run_along_x(path, file):
        a, b, c, d, e, f = file.calibration.transform
        file = replace(file, calibration=from_transform((d, e, f, a, b, c), file.calibration.crs))
    axes = letters_of([*names, "y", "x"])
    channels = _listed(tags.get(f"NETCDF_DIM_{names[axes.index('C')]}_VALUES", "")) if "C" in axes else [variable]
    samples = replace(file._samples, scale=np.max(file._samples.scale), offset=np.max(file._samples.offset))
    return replace(file, axes=axes, channel_names=tuple(channels), _samples=samples, _axis_names=(*names, "y", "x"))


def _rows_run_along_x(path: Path, file: ImageFile) -> bool:
    """GDAL takes the last dimension for x, but some products store longitude before latitude."""
    a, _, c, _, e, f = file.calibration.transform or ()
    height, width = file.stored_shape[-2:]
    along_rows, along_columns = f + e * (np.arange(height) + 0.5), c + a * (np.arange(width) + 0.5)
    for name in ("x", "lon", "longitude", "easting"):
        with contextlib.suppress(ValueError), opened(f'NETCDF:"{path}":{name}') as coordinate:
            x = np.sort(coordinate.read(1).ravel())
            fit = [
                len(x) == len(each) and abs(x - np.sort(each)).max() < abs(e) / 2
                for each in (along_rows, along_columns)
            ]
            return bool(fit[0] and not fit[1])
    return False


def _length(dataset: Any, dimension: str) -> int:
    """GDAL states the length of a dimension that has coordinates, and numbers the bands along one that has none."""
    if stated := dataset.tags().get(f"NETCDF_DIM_{dimension}_DEF"):
        return int(_listed(stated)[0])
    return len({dataset.tags(band)[f"NETCDF_DIM_{dimension}"] for band in dataset.indexes})


def _listed(text: str) -> list[str]:
    return text.strip("{}").split(",") if text else []
