"""Read and write Zarr arrays, with the conventions of xarray for dimensions, missing values and position."""

from __future__ import annotations

import base64
import functools
import math
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from .._core.xarray import NODATA
from ._axes import UNNAMED, letters_of
from ._calibration import MICROMETRES, Calibration, from_lengths, from_transform
from ._formats import is_zarr, reader
from ._image import CREATOR, ImageFile, choose
from ._pieces import blocks
from ._samples import Samples

# By number of axes. A volume's chunks are thin, because a TIFF is written from them a slice at a time.
CHUNKS = {1: (2**18,), 2: (512, 512), 3: (8, 256, 256)}
# Coordinates are evenly spaced if none lies further from an even grid than this share of a step, beyond their rounding.
_EVEN = 0.01
# How an array declares that it follows Zarr's conventions for a CRS and for a transform.
_CONVENTIONS = [
    {"name": "proj", "uuid": "f17cb550-5864-4468-aeb7-f3180cfb622f"},
    {"name": "spatial", "uuid": "689b58e2-cf7b-45e0-9fff-9cfc0883d6b4"},
]


def read(path: Path, series: int | None) -> ImageFile:
    """Describe an array, an OME-Zarr image, or one variable of a group, counted in the order of their names."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return _describe(path, node)
    if _is_ome(node):
        return reader("ome_zarr")(path, series)
    arrays: dict[str, Any] = dict(node.arrays())
    auxiliary = {
        name
        for each in (node, *arrays.values())
        for key in ("coordinates", "bounds")
        for name in str(each.attrs.get(key, "")).split()
    }
    names = sorted(name for name, array in arrays.items() if array.ndim > 1 and name not in auxiliary)
    if not names:
        raise ValueError(f"a Zarr group with no image; name an array in it ({', '.join(sorted(node.keys()))})")
    name = names[choose(len(names), series, f"arrays ({', '.join(names)})")]
    return replace(_describe(path / name, arrays[name]), path=path)


def _is_ome(group: zarr.Group) -> bool:
    return bool({"ome", "multiscales", "bioformats2raw.layout", "plate", "well"} & set(group.attrs))


def _read(path: Path, index: Any) -> Any:
    return zarr.open_array(path, mode="r")[index]


def _describe(path: Path, array: Any) -> ImageFile:
    attributes = dict(array.attrs)
    names = getattr(array.metadata, "dimension_names", None) or attributes.get("_ARRAY_DIMENSIONS", ())
    axes = letters_of(names) or UNNAMED * array.ndim
    group = zarr.open_group(path.parent, mode="r", use_consolidated=False) if is_zarr(path.parent) else None
    in_ome = group is not None and _is_ome(group)
    siblings: dict[str, Any] = {} if group is None or in_ome else dict(group.arrays())
    coordinates = {axis: siblings[name] for axis, name in zip(axes, names, strict=False) if name in siblings}
    nodata = [attributes[key] for key in NODATA if attributes.get(key) is not None]
    # In version 2, xarray keeps the missing value as the array's own fill value. OME-Zarr only borrows its names.
    if "_ARRAY_DIMENSIONS" in attributes and array.metadata.zarr_format == 2 and not in_ome:
        nodata += [] if array.metadata.fill_value is None else [array.metadata.fill_value]
    own = isinstance(attributes.get("pixel_size"), dict) and "unit" in attributes
    channels = coordinates["C"][...].tolist() if "C" in coordinates else [path.name] * bool(siblings)
    return ImageFile(
        path,
        axes,
        array.shape,
        array.dtype,
        math.prod(array.chunks),
        functools.partial(_read, path),
        _calibration(attributes, coordinates, siblings, own),
        Samples(
            nodata=tuple(number for value in nodata for number in _numbers(value, array.dtype)),
            scale=attributes.get("scale_factor", 1.0),
            offset=attributes.get("add_offset", 0.0),
        ),
        channel_names=tuple(map(str, channels)),
        holds_labels=own or attributes.get("creator") == CREATOR,
        _axis_names=tuple(map(str, names)),
    )


def _numbers(value: Any, dtype: np.dtype[Any]) -> list[Any]:
    """JSON has no NaN, so xarray writes a float's bytes in base 64, and a complex number as two of those."""
    if isinstance(value, list):
        parts = [number for each in value if each is not None for number in _numbers(each, np.dtype(float))]
        return [complex(*parts)] if dtype.kind == "c" else parts
    if isinstance(value, str):
        return list(struct.unpack("<d", base64.b64decode(value))) if value.endswith("=") else [float(value)]
    return [value]


def _calibration(attributes: dict[str, Any], coordinates: dict[str, Any], siblings: dict[str, Any], own: bool) -> Any:
    mapping = siblings.get(attributes.get("grid_mapping", "spatial_ref"))
    stated = {**({} if mapping is None else mapping.attrs), **attributes}
    crs = next(
        (stated[key] for key in ("proj:wkt2", "proj:code", "crs_wkt", "spatial_ref", "crs") if key in stated), ""
    )
    grids = {axis: grid for axis, each in coordinates.items() if axis in "ZYX" and (grid := _even_grid(each[...]))}
    units = {axis: str(coordinates[axis].attrs.get("units", "")) for axis in grids}
    sizes = from_lengths({axis: (abs(step), units[axis]) for axis, (_, step) in grids.items()})
    if own:
        sizes = Calibration({axis: float(step) for axis, step in stated["pixel_size"].items()}, stated["unit"])
    if {"X", "Y"} <= set(grids):  # which stay true when the array is cropped, as a stated transform does not
        (x, dx), (y, dy) = grids["X"], grids["Y"]
        if not crs and not sizes.unit and grids["X"] == grids["Y"] == (0, 1):  # they only count the pixels
            return Calibration()
        if not crs and MICROMETRES.get(sizes.unit, math.inf) < MICROMETRES["m"]:  # a microscope's, not a map's
            return replace(sizes, origin=(x, y, grids.get("Z", (0.0,))[0]) if len(set(units.values())) == 1 else None)
        transform = [dx, 0, x - dx / 2, 0, dy, y - dy / 2]
    elif "spatial:transform" in stated:
        transform = stated["spatial:transform"]
    elif "GeoTransform" in stated and not {"X", "Y"} & set(coordinates):
        transform = [float(stated["GeoTransform"].split()[k]) for k in (1, 2, 0, 4, 5, 3)]
    else:
        return sizes
    placed = from_transform(transform, str(crs), units.get("X", sizes.unit))
    return (
        replace(placed, pixel_size={**sizes.pixel_size, **placed.pixel_size}) if sizes.unit == placed.unit else placed
    )


def _even_grid(values: Any) -> tuple[float, float] | None:
    """The first of evenly spaced coordinates, and their step."""
    if values.ndim != 1 or len(values) < 2 or values.dtype.kind not in "iuf":
        return None
    even, step = np.linspace(float(values[0]), float(values[-1]), len(values), retstep=True)
    tolerance = _EVEN * abs(step) + np.spacing(abs(values).max())
    return (float(even[0]), float(step)) if step and abs(values - even).max() <= tolerance else None


def create(path: Path, shape: tuple[int, ...], dtype: Any, n_frames: int = 1, **options: Any) -> Any:
    """Create an array for labels, with an axis of time if there are several frames."""
    chunks = tuple(map(min, shape, CHUNKS[len(shape)]))
    if n_frames > 1:
        shape, chunks = (n_frames, *shape), (1, *chunks)
    return zarr.create_array(path, shape=shape, chunks=chunks, dtype=dtype, **options)


def fill(array: Any, frames: list[Any], strides: tuple[int, ...]) -> None:
    """Store labels, or every so many of them along each axis, several chunks at a time."""
    timed = len(frames) > 1
    sides = [side * max(1, 4 // stride) for side, stride in zip(array.chunks[timed:], strides, strict=True)]
    for time, frame in enumerate(frames):
        for block in blocks(array.shape[timed:], sides):
            source = tuple(slice(s.start * k, s.stop * k, k) for s, k in zip(block, strides, strict=True))
            array[(time,) * timed + block] = frame[source].astype(array.dtype)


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
            from rasterio.crs import CRS

            attributes["proj:wkt2"] = CRS.from_user_input(calibration.crs).to_wkt(version="WKT2_2019")
    names = list("t" * (len(frames) > 1) + "zyx"[-len(shape) :])
    fill(
        create(path, shape, dtype, len(frames), dimension_names=names, attributes=attributes), frames, (1,) * len(shape)
    )
