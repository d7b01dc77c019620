"""Read and write Zarr: plain arrays, the groups of xarray, and OME-Zarr, whose versions ngff-zarr knows."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ._axes import FOREIGN, UNNAMED, as_space, letters_of
from ._calibration import MICROMETRES, Calibration, from_lengths, parse_crs
from ._formats import is_zarr, plainly_named
from ._image import CREATOR, ImageFile, choose, slices_of
from ._netcdf import Variable, describe, images_among
from ._pieces import CHUNKS, create, fill

# The attributes of a group that belongs to OME-Zarr.
_OME = {"ome", "multiscales", "bioformats2raw.layout", "plate", "well"}
# How an array declares that it follows Zarr's conventions for a CRS and for a transform.
_CONVENTIONS = [
    {"name": "proj", "uuid": "f17cb550-5864-4468-aeb7-f3180cfb622f"},
    {"name": "spatial", "uuid": "689b58e2-cf7b-45e0-9fff-9cfc0883d6b4"},
]
# The version that is written, which more viewers open than any later one.
_VERSION = "0.4"
# Levels are halved until no side is longer than this, in pixels.
_COARSEST = 1024
_UNITS = ("picometer", "angstrom", "nanometer", "micrometer", "millimeter", "centimeter", "inch", "meter", "kilometer")


def read(path: Path, series: int | None) -> ImageFile:
    """Describe an array, an OME-Zarr image, or one variable of a group, counted in the order of their names."""
    node: Any = zarr.open(path, mode="r")
    bare = isinstance(node, zarr.Array)
    if not bare and _OME & set(node.attrs):
        return _read_ome(path, series)
    folder = path.parent if bare else path
    group: Any = zarr.open_group(folder, mode="r", use_consolidated=False) if is_zarr(folder) else None
    in_ome = group is not None and bool(_OME & set(group.attrs))
    others = {} if group is None or in_ome else {name: _variable(array) for name, array in group.arrays()}
    names = [path.name] if bare else images_among(others, group.attrs)
    name = names[0 if bare else choose(len(names), series, f"arrays ({', '.join(names)})")]
    variable = _variable(node, in_ome) if bare else others[name]
    pixels, stated = slices_of(_open, folder / name), variable.attributes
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


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels as one array."""
    shape = frames[0].shape
    attributes: dict[str, Any] = {"creator": CREATOR, "nodata": 0}
    if calibration.pixel_size:
        attributes |= {"pixel_size": dict(calibration.pixel_size), "unit": calibration.unit}
    if calibration.transform:
        attributes |= {"spatial:transform": list(calibration.transform), "spatial:dimensions": ["y", "x"]}
        attributes["zarr_conventions"] = _CONVENTIONS[not calibration.crs :]
        attributes |= {"proj:wkt2": parse_crs(calibration.crs).to_wkt(version="WKT2_2019")} if calibration.crs else {}
    names = list("t" * (len(frames) > 1) + "zyx"[-len(shape) :])
    fill(create(path, shape, dtype, len(frames), dimension_names=names, attributes=attributes), frames)


def _read_ome(path: Path, series: int | None) -> ImageFile:
    """Describe the finest level of an image, or of one image of a plate, a well or a bioformats2raw folder."""
    import ngff_zarr

    folders = _images(path)
    listed = [folder.relative_to(path).as_posix() for folder in folders]
    folder = folders[choose(len(folders), series, f"images ({', '.join(listed[:4])}{', ...' * (len(listed) > 4)})")]
    with plainly_named(folder) as name:
        pyramid, stated = ngff_zarr.from_ome_zarr(name), _attributes(folder)
    image, level = pyramid.images[0], folder / pyramid.metadata.datasets[0].path
    types = [(image.axes_types or {}).get(name) for name in image.dims]  # an axis's type counts before its name
    letters = [
        {None: named, "channel": "C", "time": "T", "space": named if named in "ZYX" else UNNAMED}.get(kind, FOREIGN)
        for kind, named in zip(types, letters_of(image.dims), strict=True)
    ]
    axes, array = as_space(letters), _open(level)
    place = _calibration(image, axes, stated["multiscales"][0])
    file = ImageFile(path, axes, array.shape, array.dtype, math.prod(array.chunks), slices_of(_open, level), place)
    names = tuple(str(channel.get("label", "")) for channel in stated.get("omero", {}).get("channels", []))
    return replace(file, channel_names=names, holds_labels="image-label" in stated, _axis_names=tuple(image.dims))


def _calibration(image: Any, axes: str, pyramid: dict[str, Any]) -> Calibration:
    scale, shift = (np.array([each[name] for name in image.dims], float) for each in (image.scale, image.translation))
    # Versions 0.4 and 0.5 may add a scale and a shift for all levels, which ngff-zarr leaves out.
    for step in (pyramid.get("coordinateTransformations") or []) if "axes" in pyramid else []:
        scale, shift = scale * step.get("scale", 1), shift * step.get("scale", 1) + step.get("translation", 0)
    where, units = {axis: k for k, axis in enumerate(axes) if axis in "ZYX"}, image.axes_units or {}
    sizes = from_lengths({axis: (abs(float(scale[k])), units.get(image.dims[k]) or "") for axis, k in where.items()})
    steps = sizes.pixel_size
    origin = tuple(float(shift[where[a]] * steps[a] / abs(scale[where[a]])) if a in steps else 0.0 for a in "XYZ")
    stated = {a.lower(): (float(scale[k]), float(shift[k]), units.get(image.dims[k])) for k, a in enumerate(axes)}
    sizes = replace(sizes, origin=origin if any(origin) and scale.min() > 0 else None)
    known = sizes.unit or any(origin) or set(steps.values()) - {1}
    return replace(sizes if known else Calibration(), header={"ome_zarr": stated})


def _attributes(folder: Path) -> Any:
    attributes = zarr.open_group(folder, mode="r").attrs.asdict()
    return attributes.get("ome", attributes)


def _images(folder: Path) -> list[Path]:
    stated = _attributes(folder)
    if "multiscales" in stated:
        return [folder]
    members = stated.get("plate", {}).get("wells") or stated.get("well", {}).get("images")
    numbered = sorted(int(child.name) for child in folder.iterdir() if child.name.isdecimal())
    names = [member["path"] for member in members] if members else stated.get("labels") or map(str, numbered)
    return [image for name in names for image in _images(folder / name)]


def _open(level: Path) -> Any:
    array = zarr.open_array(level, mode="r")
    metadata: Any = array.metadata
    # Version 0.2 keeps chunks in nested folders, often without saying so. They would all be read as zeros.
    if metadata.zarr_format == 2 and metadata.dimension_separator == "." and any(level.glob("[0-9]*/")):
        return zarr.Array(zarr.AsyncArray(replace(metadata, dimension_separator="/"), array.store_path))
    return array


def write_ome(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels as a pyramid whose levels keep every second row and column of the one before."""
    shape, stated = frames[0].shape, calibration.header.get("ome_zarr", {})
    before = "t" * (len(frames) > 1 or "t" in stated) + "z" * ("z" in stated and len(shape) < 3)  # as in the image
    names = before + "zyx"[-len(shape) :]
    unit = next((name for name in _UNITS if MICROMETRES[name] == MICROMETRES.get(calibration.unit)), None)
    # The format has no directions. With its origin alone, a turned or mirrored volume would lie beside its image.
    upright = np.allclose(calibration.direction or np.eye(3).ravel(), np.eye(3).ravel())
    origin = dict(zip("xyz", (upright and calibration.origin) or (), strict=False))
    own = {a.lower(): (step, origin.get(a.lower(), 0.0), unit) for a, step in calibration.pixel_size.items()}
    steps, shift, units = zip(*(stated.get(name) or own.get(name, (1.0, 0.0, None)) for name in names), strict=True)
    whole = np.array([len(frames) if name == "t" else 1 for name in before] + list(shape))
    group, datasets = zarr.create_group(path, zarr_format=2), []
    layout: Any = {"dtype": dtype, "chunk_key_encoding": {"name": "v2", "separator": "/"}}
    for level in range(1 + max(0, math.ceil(math.log2(max(shape[-2:]) / _COARSEST)))):
        stride = np.array([2**level if name in "yx" else 1 for name in names])
        lengths = (-(-whole // stride)).tolist()
        chunks = tuple(map(min, lengths, (1,) * len(before) + CHUNKS[len(shape)], strict=True))
        array = group.create_array(str(level), shape=lengths, chunks=chunks, **layout)
        fill(array, frames, stride[len(before) :].tolist())
        moves = [{"type": "scale", "scale": (stride * steps).tolist()}, {"type": "translation", "translation": shift}]
        datasets.append({"path": str(level), "coordinateTransformations": moves})
    axes = [{"name": name, "type": "time" if name == "t" else "space"} for name in names]
    axes = [axis | ({"unit": unit} if unit else {}) for axis, unit in zip(axes, units, strict=True)]
    pyramid: Any = {"version": _VERSION, "name": "labels", "axes": axes, "datasets": datasets}
    group.update_attributes({"multiscales": [pyramid], "image-label": {"version": _VERSION}, "creator": CREATOR})
