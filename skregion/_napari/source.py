"""Read layers as the frames that skregion takes."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skregion.io import Calibration

from .files import VALID

#: Axis labels that mean time, in lower case.
TIME = ("t", "time", "frame")
#: The channels of a colour picture.
COLOURS = ("red", "green", "blue")
#: Two layers lie on each other if none of their corners are further apart than this, in pixels.
SAME_PLACE = 0.51


def data_of(layer: Any) -> Any:
    """A layer's array, at the finest level of a pyramid."""
    return layer.data[0] if layer.multiscale else layer.data


def shape_of(layer: Any) -> tuple[int, ...]:
    """A layer's shape, without the axis of its colours."""
    return tuple(data_of(layer).shape[: layer.ndim])


def axes_of(layer: Any) -> list[int]:
    """The axes that count: the last two, and each earlier one that is longer than 1."""
    return [axis for axis, length in enumerate(shape_of(layer)) if length > 1 or axis >= layer.ndim - 2]


def looks_timed(layer: Any) -> bool:
    """Whether the layer's first axis is time, by its label or because there are four."""
    axes = axes_of(layer)
    return len(axes) > 3 or (len(axes) == 3 and layer.axis_labels[axes[0]].lower() in TIME)


@dataclasses.dataclass(frozen=True, eq=False)
class Source:
    """An image as the work needs it. It holds arrays and no layer, so that another thread may read it."""

    name: str
    key: Any  #: tells the image layer from all others
    shape: tuple[int, ...]  #: of a layer of labels for it
    axes: list[int]  #: those of `shape` that count
    timed: bool  #: whether the first of them is time
    steps: tuple[float, ...]  #: a pixel's size along each spatial axis
    unit: str  #: of `steps`, or empty
    place: dict[str, Any]  #: the keywords that put a new layer on the image
    channels: list[Any]
    channel_names: list[str]
    masks: list[Any]
    #: By name, the channels of other layers, which are measured but not segmented, each with its mask or None.
    measured: dict[str, tuple[Any, Any]]
    lineage: dict[int, int] | None = None  #: for labels that are tracks, each one's parent

    @property
    def n_frames(self) -> int:
        return self.shape[self.axes[0]] if self.timed else 1

    @property
    def frame_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes[self.timed :])

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The `spacing` that the command line would use for these steps."""
        letters = "ZYX"[-len(self.steps) :]
        return Calibration(dict(zip(letters, self.steps, strict=True))).spacing(letters)

    def frame(self, array: Any, time: int) -> NDArray[Any]:
        """One frame of an array that lies on the image. An array with a single frame serves for all."""
        if self.timed and array.shape == self.shape:
            array = array[(slice(None),) * self.axes[0] + (time,)]
        return np.asarray(array).reshape(self.frame_shape)

    def image(self, time: int) -> NDArray[Any]:
        """One frame, with a last axis of channels."""
        return np.stack([self.frame(channel, time) for channel in self.channels], axis=-1)

    def mask(self, time: int) -> NDArray[np.bool_] | None:
        return np.all([self.frame(mask, time) != 0 for mask in self.masks], axis=0) if self.masks else None

    def join(self, frames: Sequence[NDArray[Any]], dtype: Any) -> NDArray[Any]:
        """The data of a layer with these frames."""
        return np.array(frames, dtype).reshape(self.shape)


def read_source(layer: Any, others: Sequence[Any], mask: Any, timed: bool, beside: Sequence[Any] = ()) -> Source:
    """Describe an image layer, with `others` as further channels, and a layer that is 0 at the pixels to leave out.

    Those of the layers `beside` it that lie on it are measured too.
    """
    axes, shape = axes_of(layer), shape_of(layer)
    if len(axes) > 4:
        raise ValueError(f"'{layer.name}' has {len(axes)} axes; split its channels into layers (Split Stack) first")
    timed = len(axes) == 4 or (timed and len(axes) == 3)
    channels, names, masks = [], [], []
    for each in (layer, *others):
        data = lying_on(layer, each)
        colours = COLOURS if each.rgb else ()
        channels += [_Colour(data, k) for k in range(len(colours))] or [data]
        names += [f"{each.name} {colour}" if others else colour for colour in colours] or [each.name]
        if each.rgb and data.shape[-1] == 4:  # transparent pixels are left out
            masks.append(_Colour(data, 3))
        if np.shape(each.metadata.get(VALID)) == shape:
            masks.append(each.metadata[VALID])
    measured: dict[str, tuple[Any, Any]] = {}
    for each in beside:
        with contextlib.suppress(ValueError):
            data = lying_on(layer, each)
            coloured = (
                {f"{each.name} {colour}": _Colour(data, k) for k, colour in enumerate(COLOURS)} if each.rgb else {}
            )
            valid = each.metadata[VALID] if np.shape(each.metadata.get(VALID)) == shape else None
            measured |= {name: (channel, valid) for name, channel in (coloured or {each.name: data}).items()}
    if mask is not None:
        masks.append(lying_on(layer, mask, one_frame=timed))
    space, unit = axes[timed:], layer.units[-1]
    # Each axis may have a unit of its own. A step that cannot be brought to the last one's stays as it is.
    factors = [(1 * u).to(unit).magnitude if u.is_compatible_with(unit) else 1 for u in layer.units]
    # Rounded, or the transforms would turn an area of 225 into 224.99999999999997.
    steps = tuple(float(f"{step:.10g}") for step in (_steps(layer) * factors)[space])
    place = {name: getattr(layer, name) for name in ("scale", "translate", "rotate", "shear", "units", "axis_labels")}
    place["affine"] = layer.affine.affine_matrix
    symbol = "" if unit.dimensionless or str(unit) == "pixel" else f"{unit:~}"
    symbol = symbol.replace("\N{GREEK SMALL LETTER MU}", "\N{MICRO SIGN}")  # Pint's versions differ in which they write
    return Source(
        layer.name, layer.unique_id, shape, axes, timed, steps, symbol, place, channels, names, masks, measured
    )


def lying_on(image: Any, layer: Any, *, one_frame: bool = False) -> Any:
    """The array of `layer`, if it lies pixel for pixel on `image`, or with `one_frame` on each of its frames."""
    ours, theirs = shape_of(image), shape_of(layer)
    frame = tuple(ours[axis] for axis in axes_of(image)[1:])
    if theirs != ours and not (one_frame and theirs == frame):
        raise ValueError(f"'{layer.name}' has the shape {theirs}, but '{image.name}' has {ours}")
    apart = np.abs(_corners(image)[:, -2:] - _corners(layer)[:, -2:])
    if apart.max() > SAME_PLACE * _steps(image)[-2:].max():
        raise ValueError(f"'{layer.name}' does not lie on '{image.name}'; give them the same scale and position")
    return data_of(layer)


def _corners(layer: Any) -> NDArray[Any]:
    return np.array([layer.data_to_world(corner) for corner in (np.zeros(layer.ndim), np.subtract(shape_of(layer), 1))])


def _steps(layer: Any) -> NDArray[Any]:
    """A pixel's length along each axis, however the layer is scaled, flipped or turned."""
    ends = np.array([layer.data_to_world(step) for step in np.eye(layer.ndim)])
    return np.linalg.norm(ends - layer.data_to_world(np.zeros(layer.ndim)), axis=1)


class _Colour:
    """One colour of a picture. Nothing is read from a lazy array until a frame is asked for."""

    def __init__(self, data: Any, index: int) -> None:
        self._data, self._index, self.shape = data, index, tuple(data.shape[:-1])

    def __getitem__(self, frame: tuple[Any, ...]) -> Any:
        return self._data[(*frame, ..., self._index)]

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.array(self[()], dtype)
