"""Read a variable of a NetCDF file with rasterio, which spreads its further dimensions over bands."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from ._axes import letters_of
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
    if not names:
        return _variable(path, str(path))
    bands = [f"Band{number}" for number in range(1, len(names) + 1)]
    if series is None and len(names) > 1 and set(names) == set(bands):  # how GDAL itself stores a raster's bands
        return stack([_variable(path, sources[name]) for name in bands])
    return _variable(path, sources[names[choose(len(names), series, f"variables ({', '.join(names)})")]])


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
    axes = letters_of([*names, "y", "x"])
    channels = _listed(tags.get(f"NETCDF_DIM_{names[axes.index('C')]}_VALUES", "")) if "C" in axes else [variable]
    samples = replace(file._samples, scale=np.max(file._samples.scale), offset=np.max(file._samples.offset))
    return replace(file, axes=axes, channel_names=tuple(channels), _samples=samples, _axis_names=(*names, "y", "x"))


def _length(dataset: Any, dimension: str) -> int:
    """GDAL states the length of a dimension that has coordinates, and numbers the bands along one that has none."""
    if stated := dataset.tags().get(f"NETCDF_DIM_{dimension}_DEF"):
        return int(_listed(stated)[0])
    return len({dataset.tags(band)[f"NETCDF_DIM_{dimension}"] for band in dataset.indexes})


def _listed(text: str) -> list[str]:
    return text.strip("{}").split(",") if text else []
