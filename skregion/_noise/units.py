"""Take the units out of an image, so that ``a * image + b`` gives the very same numbers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.jit import kernel

Floats = NDArray[np.float64]

#: Values are clipped at this many times the spread: a no-data value of 1e38 would swamp every sum of squares.
FARTHEST = 1e5
#: Values that come in steps are looked for up to this many steps.
MOST_STEPS = 2**17
#: Pixels are converted this many at a time, which stay in the processor's cache.
_BLOCK = 1024


class Units(NamedTuple):
    """For each channel, ``(value - origin) * factor``.

    Values that come in steps become whole numbers. They tie often, and rounding errors would otherwise break the ties.
    """

    origin: Floats
    factor: Floats  #: 0 for a constant channel
    stepped: NDArray[np.bool_]
    spread: Floats  #: of all but the most extreme values, in the new units

    def __call__(self, values: Floats, mixing: Floats | None = None, exact: bool = True) -> Floats:
        """Convert `values`, channels first, and apply a `mixing` matrix. Means of pixels are not `exact` steps."""
        flat = np.ascontiguousarray(values).reshape(len(values), -1)
        flat.flags.writeable = False
        mixing = np.eye(len(values)) if mixing is None else np.ascontiguousarray(mixing)
        out, limit = np.empty((len(mixing), flat.shape[1])), FARTHEST * self.spread
        _convert(flat, self.origin, self.factor, self.stepped & exact, limit, mixing, np.empty(_BLOCK), out)
        return out.reshape(len(out), *values.shape[1:])


def find_units(patches: Floats, lowest: Floats, highest: Floats) -> Units:
    """From a sample of shape (channels, ...) and each channel's extremes in the whole image."""
    pixels = patches.reshape(len(patches), -1)
    valid = np.flatnonzero(~np.isnan(pixels[0]))
    pixels = np.sort(pixels[:, valid[:: max(1, len(valid) // 2048) | 1]], axis=1)
    columns = [_channel_units(*channel) for channel in zip(pixels, lowest, highest, strict=True)]
    return Units(*map(np.array, zip(*columns, strict=True)))


def _channel_units(values: Floats, lowest: float, highest: float) -> tuple[float, float, bool, float]:
    if lowest == highest:
        return lowest, 0.0, False, 0.0
    for end in values[0], values[-1]:  # however much of the image a no-data value fills, it must not set the units
        others = values[values != end]
        if len(others) and 0 < others[-1] - others[0] < abs(end - others[0]) / FARTHEST:
            values = others
    tail = len(values) // 50
    spread = values[-1 - tail] - values[tail] or highest - lowest
    # Turn the longer tail upward.
    middle = values[len(values) // 2] / 2 + values[(len(values) - 1) // 2] / 2
    if (np.clip(values - middle, -spread, spread) / spread).mean() < -1e-5:
        values, spread = values[::-1], -spread
    origin, gaps = values[len(values) // 2], np.abs(np.diff(values[tail : len(values) - tail]))
    step = gaps.min(where=gaps > 0, initial=abs(spread))
    if abs(spread) < MOST_STEPS * step and not gaps.all():
        count = round(abs(spread) / step)
        steps = (values[tail : len(values) - tail] - origin) / spread * count
        if np.abs(steps - np.rint(steps)).max() < 0.01 and count > 3:
            return origin, count / spread, True, float(count)
    return origin, 1 / spread, False, 1.0


@kernel
def _convert(
    values: Floats,
    origin: Floats,
    factor: Floats,
    stepped: NDArray[np.bool_],
    limit: Floats,
    mixing: Floats,
    line: Floats,
    out: Floats,
) -> None:
    for start in range(0, values.shape[1], _BLOCK):
        for channel in range(len(values)):
            source, zero, bound = values[channel][start : start + _BLOCK], origin[channel], limit[channel]
            scale, whole = factor[channel], stepped[channel]
            for i in range(len(source)):
                line[i] = source[i] - zero
            for i in range(len(source)):  # apart from the subtraction, which must not be reordered
                value = line[i] * scale
                value = bound if value > bound else -bound if value < -bound else value
                line[i] = np.rint(value) if whole else value
            for row in range(len(out)):
                target, weight = out[row][start:], mixing[row, channel]
                for i in range(len(source) if weight != 0 or channel == 0 else 0):
                    target[i] = weight * line[i] + (target[i] if channel else 0.0)
