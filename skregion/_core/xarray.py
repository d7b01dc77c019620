"""Take xarray's arrays apart by the names of their dimensions, and give labels their coordinates."""

import sys
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from .image import resolve_channel_axis

#: Names of dimensions, in lower case and without a plural s. "variable" is what `Dataset.to_dataarray` makes.
CHANNELS = {"band", "c", "ch", "channel", "color", "colour", "rgb", "rgba", "variable", "wavelength"}
CHANNELS |= {"pol", "polarisation", "polarization"}
SPACE = {"x", "y", "z", "row", "col", "column", "plane", "pln", "slice", "depth", "height", "width"}
SPACE |= {"lat", "latitude", "lon", "longitude", "easting", "northing"}
TIME = {"t", "time", "frame", "date"}
#: The attributes in which readers leave the values that stand for missing data, unless they have made them NaN.
NODATA = ("_FillValue", "missing_value", "fill_value", "nodata", "nodatavals")
#: The attributes that place an array on a map. The others describe its values, and are untrue of labels.
POSITION = ("grid_mapping", "crs", "transform")


class Unwrapped(NamedTuple):
    """An image as a NumPy or Dask array, and the `DataArray` that it came from, if any."""

    image: Any
    channel_axis: Any
    source: Any = None
    space: tuple[Hashable, ...] = ()  #: the source's spatial dimensions

    @property
    def lazy(self) -> bool:
        return self.source is not None and self.source.chunks is not None

    def companion(self, array: Any, name: str) -> Any:
        """A mask or labels as a plain array. If it has the image's dimensions, it is matched by name."""
        if not _is_xarray(array, "DataArray"):
            return array
        if self.source is not None:
            array = array.squeeze([dim for dim, size in array.sizes.items() if size == 1 and dim not in self.space])
            if set(array.dims) == set(self.space):
                shared = set(self.space) & set(array.indexes) & set(self.source.indexes)
                if not all(array.indexes[dim].equals(self.source.indexes[dim]) for dim in shared):
                    raise ValueError(f"{name} has other coordinates than the image; align it, or pass its .values")
                array = array.transpose(*self.space)
        return _masked(array)

    def channel_names(self) -> tuple[str, ...]:
        """The coordinates of the channels, as text, if they have any."""
        if self.source is None or self.channel_axis is None:
            return ()
        return tuple(map(str, self.source.indexes.get(self.source.dims[self.channel_axis], ())))

    def channel_order(self, fitted: tuple[str, ...]) -> list[int] | None:
        """Where each of the `fitted` channels is, or None if they are in place or either side has no names."""
        names = self.channel_names()
        if not (names and fitted) or names == tuple(fitted):
            return None
        if sorted(names) != sorted(set(fitted)):
            raise ValueError(
                f"an image has the channels {names}, but the fit is for {fitted}; select those, or fit again"
            )
        return [names.index(name) for name in fitted]

    def wrap(self, labels: Any) -> Any:
        """Labels of the same kind as the image."""
        if self.source is None:
            return labels
        coords = {
            name: each for name, each in self.source.coords.variables.items() if set(each.dims) <= set(self.space)
        }
        attrs = {key: value for key, value in self.source.attrs.items() if key in POSITION} | {"nodata": 0}
        wrapped = sys.modules["xarray"].DataArray(labels, coords, self.space, "labels", attrs)
        wrapped.encoding = {key: value for key, value in self.source.encoding.items() if key in POSITION}
        return wrapped


def unwrap(image: Any, channel_axis: Any) -> Unwrapped:
    """Anything but a `DataArray` passes through as it is."""
    if _is_xarray(image, "Dataset"):
        raise TypeError("image is a Dataset; pass one of its variables, or .to_dataarray() for all as channels")
    if not _is_xarray(image, "DataArray"):
        return Unwrapped(image, channel_axis)
    if isinstance(channel_axis, str) and channel_axis in image.dims:
        channel_axis = image.dims.index(channel_axis)
    elif isinstance(channel_axis, str) and channel_axis == "auto":
        channel_axis = _channels_by_name(image.sizes)
    elif isinstance(channel_axis, str):
        raise ValueError(f"channel_axis={channel_axis!r} is not among the image's dimensions, {image.dims}")
    axis = resolve_channel_axis(image.shape, channel_axis)
    return Unwrapped(_masked(image), axis, image, tuple(dim for k, dim in enumerate(image.dims) if k != axis))


def _is_xarray(value: Any, kind: str) -> bool:
    """Without importing xarray: whoever has such an object has done so."""
    return isinstance(value, getattr(sys.modules.get("xarray"), kind, ()))


def _channels_by_name(sizes: Any) -> Any:
    """The axis of the channels, None if there is none, or "auto" if the names say nothing."""
    names = {dim: str(dim).lower().removesuffix("s") for dim in sizes}
    if not set(names.values()) & (CHANNELS | SPACE | TIME):
        return "auto"
    channels = [dim for dim in sizes if names[dim] in CHANNELS]
    others = [dim for dim in sizes if dim not in channels and sizes[dim] > 1]
    # A third axis is depth only if its name says so, or no axis is named for space or time.
    named = any(names[dim] in SPACE | TIME for dim in others)
    doubtful = [dim for dim in others if names[dim] not in SPACE] if len(others) > 2 and named else []
    if doubtful := doubtful + channels[1:]:
        raise ValueError(
            f"the dimension {doubtful[0]!r} of {tuple(sizes)} could be depth, channels or separate images; select one "
            "image along it, or name the channels with channel_axis (None if there are none) to take the rest as space"
        )
    return list(sizes).index(channels[0]) if channels else None


def _masked(array: Any) -> Any:
    """The array's data, masked where they stand for nothing."""
    stated = (np.ravel(array.attrs[key]) for key in NODATA if key in array.attrs)
    values = [value for each in stated for value in each.tolist() if isinstance(value, int | float) and value == value]
    if not values:
        return array.data
    if array.chunks is None:
        return _mask_values(array.data, values)
    return array.data.map_blocks(_mask_values, values=values, dtype=array.dtype)


def _mask_values(data: Any, values: list[float]) -> Any:
    with np.errstate(over="ignore"):  # Python's numbers are compared in the data's own precision
        return np.ma.masked_array(data, np.any([data == value for value in set(values)], axis=0))
