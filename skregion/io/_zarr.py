"""Read and write Zarr arrays."""

import functools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ._calibration import Calibration, parse_crs
from ._cf import Variable, describe, images_among
from ._formats import is_zarr
from ._image import CREATOR, ImageFile, choose
from ._pieces import create, fill

# The attributes of a group that belongs to OME-Zarr.
_OME = {"ome", "multiscales", "bioformats2raw.layout", "plate", "well"}
# How an array declares that it follows Zarr's conventions for a CRS and for a transform.
_CONVENTIONS = [
    {"name": "proj", "uuid": "f17cb550-5864-4468-aeb7-f3180cfb622f"},
    {"name": "spatial", "uuid": "689b58e2-cf7b-45e0-9fff-9cfc0883d6b4"},
]


def read(path: Path, series: int | None) -> ImageFile:
    """Describe an array, an OME-Zarr image, or one variable of a group, counted in the order of their names."""
    node: Any = zarr.open(path, mode="r")
    bare = isinstance(node, zarr.Array)
    if not bare and _OME & set(node.attrs):
        from . import _ome_zarr

        return _ome_zarr.read(path, series)
    group: Any = node if not bare else zarr.open_group(path.parent, mode="r") if is_zarr(path.parent) else None
    in_ome = group is not None and bool(_OME & set(group.attrs))
    others = {} if group is None or in_ome else {name: _variable(array) for name, array in group.arrays()}
    names = [path.name] if bare else images_among(others, group.attrs)
    name = names[0 if bare else choose(len(names), series, f"arrays ({', '.join(names)})")]
    variable = _variable(node, in_ome) if bare else others[name]
    pixels, stated = functools.partial(_read, path if bare else path / name), variable.attributes
    file = describe(path, name * bool(others), variable, others, math.prod(variable.array.chunks), pixels)
    own = isinstance(stated.get("pixel_size"), dict) and "unit" in stated
    return replace(file, holds_labels=own or stated.get("creator") == CREATOR)


def _variable(array: Any, in_ome: bool = False) -> Variable:
    stated = dict(array.attrs)
    # In version 2, xarray keeps the missing value as the array's own fill value. OME-Zarr only borrows its names.
    if "_ARRAY_DIMENSIONS" in stated and array.metadata.zarr_format == 2 and not in_ome:
        stated.setdefault("_FillValue", array.metadata.fill_value)
    names = getattr(array.metadata, "dimension_names", None) or stated.get("_ARRAY_DIMENSIONS", ())
    return Variable(array, tuple(name or "" for name in names), stated)


def _read(path: Path, index: Any) -> Any:
    return zarr.open_array(path, mode="r")[index]


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels as one array."""
    shape = frames[0].shape
    attributes: dict[str, Any] = {"creator": CREATOR, "nodata": 0}
    if calibration.pixel_size:
        attributes |= {"pixel_size": dict(calibration.pixel_size), "unit": calibration.unit}
    if calibration.transform:
        attributes |= {"spatial:transform": list(calibration.transform), "spatial:dimensions": ["y", "x"]}
        attributes["zarr_conventions"] = _CONVENTIONS[not calibration.crs :]
        if calibration.crs:
            attributes["proj:wkt2"] = parse_crs(calibration.crs).to_wkt(version="WKT2_2019")
    names = list("t" * (len(frames) > 1) + "zyx"[-len(shape) :])
    array = create(path, shape, dtype, len(frames), dimension_names=names, attributes=attributes)
    fill(array, frames, (1,) * len(shape))
