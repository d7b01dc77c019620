"""Read OME-Zarr images and write OME-Zarr labels. ngff-zarr knows the versions, and zarr moves the pixels."""

from __future__ import annotations

import dataclasses
import functools
import math
from pathlib import Path
from typing import Any

import dask.array as da
import ngff_zarr
import numpy as np
import zarr

from ._axes import FOREIGN, UNNAMED, letters_of
from ._calibration import MICROMETRES, Calibration, from_lengths
from ._image import CREATOR, ImageFile, choose
from ._zarr import CHUNKS, fill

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
    pyramid, stated = ngff_zarr.from_ome_zarr(folder), _attributes(folder)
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
    sizes = from_lengths({axis: (float(scale[k]), units.get(image.dims[k]) or "") for axis, k in where.items()})
    steps = sizes.pixel_size
    origin = tuple(float(shift[where[a]] * (steps[a] / scale[where[a]])) if a in steps else 0.0 for a in "XYZ")
    if any(origin):
        return dataclasses.replace(sizes, origin=origin)
    return sizes if sizes.unit or set(steps.values()) - {1} else Calibration()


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
        raise ValueError("an OME-Zarr group with no image in it")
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
    shape, timed = frames[0].shape, len(frames) > 1
    space: list[Any] = list("zyx"[-len(shape) :])
    size = MICROMETRES.get(calibration.unit)
    unit: Any = next((name for name in _UNITS if MICROMETRES[name] == size), None)
    known = calibration.pixel_size
    axes = [ngff_zarr.Axis("t", "time")] * timed
    axes += [ngff_zarr.Axis(name, "space", unit if name.upper() in known else None) for name in space]
    names: list[Any] = [axis.name for axis in axes]
    origin = dict(zip("xyz", calibration.origin or (), strict=False))
    shift = [origin.get(name, 0.0) for name in names]
    n_levels = 1 + max(0, math.ceil(math.log2(max(shape[-2:]) / _COARSEST)))
    strides = [tuple(1 if name == "z" else 2**level for name in space) for level in range(n_levels)]
    images, datasets = [], []
    for level, stride in enumerate(strides):
        scale = [1.0] * timed + [float(known.get(name.upper(), 1)) * k for name, k in zip(space, stride, strict=True)]
        lengths = (len(frames),) * timed + tuple(-(-n // k) for n, k in zip(shape, stride, strict=True))
        empty = da.empty(lengths, dtype=dtype, chunks=(1,) * timed + CHUNKS[len(shape)])
        steps, offsets = (dict(zip(names, each, strict=True)) for each in (scale, shift))
        images.append(ngff_zarr.NgffImage(empty, names, steps, offsets))
        datasets.append(ngff_zarr.Dataset(str(level), [ngff_zarr.Scale(scale), ngff_zarr.Translation(shift)]))
    metadata = ngff_zarr.Metadata(axes=axes, datasets=datasets, coordinateTransformations=None, name="labels")
    marks = {"image-label": {"version": _VERSION}, "creator": CREATOR}
    pyramid = ngff_zarr.NgffMultiscales(images, metadata, root_attributes=marks)
    ngff_zarr.to_ome_zarr(path, pyramid, version=_VERSION, metadata_only=True)
    for level, stride in enumerate(strides):
        fill(zarr.open_array(path / str(level), mode="r+"), frames, stride)
