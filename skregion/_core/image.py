"""Check an image, and bring it into one layout without copying it."""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

#: Labels within the engine are 32-bit and there may be one for each pixel of an image in memory.
MOST_PIXELS = 2**31 - 2
#: Values are read this many at a time, so that channels which lie side by side in memory are fetched once.
_BLOCK = 2**16

Window = tuple[slice, ...]


class Crop(NamedTuple):
    """Part of an image. The arrays are NumPy's, or Dask's until a task receives them."""

    data: Any  #: (channels, *spatial)
    mask: Any
    init: Any

    def read(self) -> NDArray[np.float64]:
        """Return the values, NaN in all channels where a pixel is excluded. They may share memory with the image."""
        values: NDArray[Any] = np.ma.getdata(self.data)
        if values.dtype != np.float64 or not values.flags.c_contiguous:
            source, values, rows = values, np.empty(values.shape), max(1, _BLOCK // values[:, :1].size)
            with np.errstate(invalid="ignore", over="ignore"):
                for start in range(0, len(values[0]), rows):
                    values[:, start : start + rows] = source[:, start : start + rows]
        excluded = np.isnan(values).any(0) if self.data.dtype.kind == "f" and np.isnan(values.min()) else np.False_
        if np.ma.is_masked(self.data):
            excluded = excluded | self.data.mask.any(0)
        if self.mask is not None:
            excluded = excluded | ~np.ma.filled(self.mask, False).astype(bool)
        return np.where(excluded, np.nan, values) if excluded.any() else values


class Image(NamedTuple):
    """A checked image: channels first, and without spatial axes of length one (but with at least one axis)."""

    arrays: Crop
    face_areas: NDArray[np.float64]  #: of the face across each axis, in the user's units
    spatial_shape: tuple[int, ...]  #: as the user gave it
    channel_axis: int | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.arrays.data.shape[1:])

    def loaded(self) -> Image:
        """The same image with its values read, so that reading them again costs next to nothing."""
        return self._replace(arrays=Crop(self.arrays.read(), None, self.arrays.init))

    def crop(self, window: Window) -> Crop:
        data, *others = self.arrays
        return Crop(data[(slice(None), *window)], *(None if array is None else array[window] for array in others))


def check_image(image: Any, channel_axis: Any, mask: Any, spacing: Any, init: Any, *, lazy: bool = False) -> Image:
    """Check everything but the values. With `lazy`, the arrays are Dask's and stay so."""
    if not lazy:
        image, mask, init = _as_array(image, "image"), _as_array(mask, "mask"), _as_array(init, "init")
    if image is None or image.dtype.kind not in "biuf":
        kind = getattr(image, "dtype", None)
        remedy = "take np.abs(image), or stack its real and imaginary parts as channels"
        remedy = remedy if kind is not None and kind.kind == "c" else "pass an array of numbers"
        raise TypeError(f"image must hold bool, integer or float values, not {kind}; {remedy}")
    if image.size == 0:
        raise ValueError(f"image is empty (shape {image.shape}); pass at least one pixel")
    axis = resolve_channel_axis(image.shape, channel_axis)
    data = image[None] if axis is None else image.transpose(axis, *(k for k in range(image.ndim) if k != axis))
    shape = tuple(data.shape[1:])
    if not 1 <= len(shape) <= 3:
        raise ValueError(
            f"image of shape {image.shape} has {len(shape)} spatial axes, but 1 to 3 are supported; "
            "name its channels with channel_axis, or segment one frame at a time"
        )
    if not lazy and math.prod(shape) > MOST_PIXELS:
        raise ValueError(
            f"image has {math.prod(shape):,} pixels, more than the index type holds ({MOST_PIXELS:,}); "
            "use skregion.distributed.segment"
        )
    _check_companion(mask, "mask", shape, "True where pixels count, such as mask > 0")
    _check_companion(init, "init", shape, "integer labels, such as init.astype(int)")
    kept = [k for k, length in enumerate(shape) if length > 1] or [0]
    squeeze = tuple(slice(None) if k in kept else 0 for k in range(len(shape)))
    lengths = _check_spacing(spacing, len(shape))
    arrays = Crop(data[(slice(None), *squeeze)], *(None if a is None else a[squeeze] for a in (mask, init)))
    with np.errstate(all="ignore"):
        areas = (lengths.prod() / lengths)[kept]
    if not 1e-90 < areas.min() <= areas.max() < 1e90:
        raise ValueError(f"spacing={spacing!r} is too small or large to multiply; give it in other units")
    return Image(arrays, areas, shape, axis)


def check_finite(*values: NDArray[np.float64]) -> None:
    """Refuse infinity among values that have been read."""
    if any(np.isinf(array).any() for array in values):
        raise ValueError("image holds infinite values; exclude them with mask=np.isfinite(image), or replace them")


def resolve_channel_axis(shape: tuple[int, ...], channel_axis: Any) -> int | None:
    if channel_axis is None:
        return None
    if is_integer(channel_axis):
        if not -len(shape) <= channel_axis < len(shape):
            raise ValueError(f"channel_axis={channel_axis} is not an axis of the shape {shape}; use None for grey")
        return int(channel_axis) % len(shape)
    if not (isinstance(channel_axis, str) and channel_axis == "auto"):
        raise ValueError(f'channel_axis must be "auto", an integer or None, not {channel_axis!r}')
    if len(shape) >= 3 and shape[-1] <= 4:
        return len(shape) - 1
    if len(shape) == 3 and (2 <= shape[0] <= 4 or (shape[2] <= 16 and 4 * shape[2] <= min(shape[:2]))):
        raise ValueError(
            f"an array of shape {shape} could be a volume or have channels; pass channel_axis=None for a volume, "
            f"or channel_axis={0 if 2 <= shape[0] <= 4 else -1} for channels"
        )
    return None


def is_integer(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def check_min_size(min_size: Any) -> None:
    if min_size is not None and (not is_integer(min_size) or min_size < 0):
        raise ValueError(f"min_size must be a whole number of pixels, not {min_size!r}")


def check_n_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not is_integer(n_jobs) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0 (-1 for all cores), not {n_jobs!r}")


def _as_array(value: Any, name: str) -> Any:
    try:
        if isinstance(value, list | tuple) and any(map(np.ma.isMaskedArray, value)):  # np.asarray would drop the masks
            return np.ma.stack(value)
        return value if value is None or isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be one rectangular array; segment a collection one image at a time") from error


def _check_companion(array: Any, name: str, shape: tuple[int, ...], expected: str) -> None:
    if array is not None and tuple(array.shape) != shape:
        raise ValueError(f"{name} has shape {array.shape}; it must have the image's spatial shape, {shape}")
    if array is not None and array.dtype.kind not in "biu":
        raise TypeError(f"{name} has dtype {array.dtype}; pass {expected}")


def _check_spacing(spacing: Any, ndim: int) -> NDArray[np.float64]:
    lengths = np.array(1.0 if spacing is None else spacing, object)
    positive = all(isinstance(length, numbers.Real) and 0 < float(length) < math.inf for length in lengths.flat)
    if not positive or lengths.shape not in ((), (ndim,)):
        raise ValueError(f"spacing must be {ndim} positive numbers, one for each spatial axis, not {spacing!r}")
    return np.broadcast_to(lengths, ndim).astype(float)
