"""Read OME-Zarr images and write OME-Zarr labels. ngff-zarr knows the versions that are read."""

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any

import ngff_zarr
import numpy as np
import zarr

from ._axes import FOREIGN, UNNAMED, letters_of
from ._calibration import MICROMETRES, Calibration, from_lengths
from ._formats import plainly_named
from ._image import CREATOR, ImageFile, RefusedError, choose
from ._pieces import CHUNKS, fill

# The version that is written, which more viewers open than any later one.
_VERSION = "0.4"
# Levels are halved until no side is longer than this, in pixels.
_COARSEST = 1024
_UNITS = ("picometer", "angstrom", "nanometer", "micrometer", "millimeter", "centimeter", "inch", "meter", "kilometer")


def read(path: Path, series: int | None) -> ImageFile:
    """Describe the finest level of an image, or of one image of a plate, a well or a bioformats2raw folder."""
    folders = _images(path)
    listed = [folder.relative_to(path).as_posix() for folder in folders]
    folder = folders[choose(len(folders), series, f"images ({', '.join(listed[:4])}{', ...' * (len(listed) > 4)})")]
    with plainly_named(folder) as name:
        pyramid, stated = ngff_zarr.from_ome_zarr(name), _attributes(folder)
    image, level = pyramid.images[0], folder / pyramid.metadata.datasets[0].path
    axes = _axes(image)
    array = _open(level)
    return ImageFile(
        path,
        axes,
        array.shape,
        array.dtype,
        math.prod(array.chunks),
        functools.partial(_read, level),
        _calibration(image, axes, stated["multiscales"][0]),
        channel_names=tuple(str(channel.get("label", "")) for channel in stated.get("omero", {}).get("channels", [])),
        holds_labels="image-label" in stated,
        _axis_names=tuple(image.dims),
    )


def _axes(image: Any) -> str:
    """An axis's type counts before its name. Spatial axes with other names are Z, Y and X in their order."""
    types = [(image.axes_types or {}).get(name) for name in image.dims]
    letters = [
        {None: named, "channel": "C", "time": "T", "space": named if named in "ZYX" else UNNAMED}.get(kind, FOREIGN)
        for kind, named in zip(types, letters_of(image.dims), strict=True)
    ]
    free = [axis for axis in "ZYX" if axis not in letters]
    return "".join(reversed([free.pop() if axis == UNNAMED and free else axis for axis in reversed(letters)]))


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
    sizes = dataclasses.replace(sizes, origin=origin if any(origin) and scale.min() > 0 else None)
    known = sizes.unit or any(origin) or set(steps.values()) - {1}
    return dataclasses.replace(sizes if known else Calibration(), header={"ome_zarr": stated})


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
    images = [image for name in names for image in _images(folder / name)]
    if not images:
        raise RefusedError("an OME-Zarr group with no image in it")
    return images


def _open(level: Path) -> Any:
    array = zarr.open_array(level, mode="r")
    metadata: Any = array.metadata
    # Version 0.2 keeps chunks in nested folders, often without saying so. They would all be read as zeros.
    if metadata.zarr_format == 2 and metadata.dimension_separator == "." and any(level.glob("[0-9]*/")):
        nested = dataclasses.replace(metadata, dimension_separator="/")
        return zarr.Array(zarr.AsyncArray(nested, array.store_path))
    return array


def _read(level: Path, index: Any) -> Any:
    return _open(level)[index]


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels as a pyramid whose levels keep every second row and column of the one before."""
    shape, stated = frames[0].shape, calibration.header.get("ome_zarr", {})
    space = "zyx"[-len(shape) :]
    before = "t" * (len(frames) > 1 or "t" in stated) + "z" * ("z" in stated and "z" not in space)  # as in the image
    names = before + space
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
        chunks = tuple(map(min, lengths, (1,) * len(before) + CHUNKS[len(shape)]))
        array = group.create_array(str(level), shape=lengths, chunks=chunks, **layout)
        fill(array, frames, tuple(stride[len(before) :].tolist()))
        moves = [{"type": "scale", "scale": (stride * steps).tolist()}, {"type": "translation", "translation": shift}]
        datasets.append({"path": str(level), "coordinateTransformations": moves})
    axes = [{"name": name, "type": "time" if name == "t" else "space"} for name in names]
    axes = [axis | ({"unit": unit} if unit else {}) for axis, unit in zip(axes, units, strict=True)]
    pyramid: Any = {"version": _VERSION, "name": "labels", "axes": axes, "datasets": datasets}
    group.update_attributes({"multiscales": [pyramid], "image-label": {"version": _VERSION}, "creator": CREATOR})
