"""Bring an image's values to units in which its noise is about 1 at every level, on a few principal axes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Singles
from .smoothing import Averager

#: The knees that are tried, as shares of the range of the values. Values far above the knee are taken as logarithms.
KNEES = 2.0 ** -np.arange(20)
#: A knee must cut the variation of the noise between levels to this share, or the values stay linear.
STEADIER = 0.6
#: The noise is compared between this many equal groups of levels.
LEVELS = 10
#: A channel's unit is at least this share of its deviation, so that a clean channel does not outweigh all the others.
LEAST_UNIT = 1 / 30
#: Values are clipped at this many ranges from the floor, so that a hot pixel or a glint cannot outweigh the classes.
WILD = 10


class Units(NamedTuple):
    """``axes @ t((values - floors) / ranges) - centre``, where t(x) is x, or asinh(x / knee) if there is a knee."""

    floors: Floats
    ranges: Floats
    knee: float  #: 0 for none
    axes: Floats  #: (components, channels)
    centre: Floats
    #: Whether the result is replaced by the logarithm of its distance from its local mean, which measures its noise.
    spread: bool = False
    fill: Floats = np.zeros(0)  #: a value that is a class of its own, and which callers exclude; empty for none

    def __call__(self, values: Floats) -> Singles:
        """From (channels, *spatial), which is NaN where it is excluded, to components that are 0 there."""
        included, flat = values[0] == values[0], values.reshape(len(values), -1)
        image = np.dot(self.axes.astype(np.float32), self.bent(flat)) - self.centre.astype(np.float32)[:, None]
        image = np.where(included, image.reshape(-1, *included.shape), np.float32(0))
        if self.spread:
            squares = ((image - Averager(included, np.ones(included.ndim))(image)) ** 2).sum(0, keepdims=True)
            return np.log(squares + np.float32(0.01)) / 2 * included
        return image

    def brightness(self, values: Floats, components: Floats) -> Floats:
        """The sum of each pixel's channels, once it has been moved to these `components`, as by evening the light."""
        bent = self.bent(values) + np.linalg.pinv(self.axes) @ (components - self(values))
        return self.ranges @ (self.knee * np.sinh(bent) if self.knee else bent)

    def bent(self, values: Floats) -> Singles:
        scaled = self.scaled(values, np.float32)
        scaled.clip(-WILD, WILD, out=scaled)
        if not self.knee:
            return scaled
        sizes = abs(scaled) / np.float32(self.knee)
        return np.copysign(np.log(sizes + np.sqrt(sizes * sizes + 1)), scaled)  # asinh, in a sixth of NumPy's time

    def scaled(self, values: Floats, dtype: type = float) -> NDArray[Any]:
        with np.errstate(over="ignore"):
            return np.divide(values - self.floors[:, None], self.ranges[:, None], np.empty(values.shape, dtype))


def fit_units(samples: Sequence[Floats], most: int) -> Units:
    """From the results of `with_neighbours`, and for at most so many components."""
    sample = np.concatenate(samples, -1)
    floors, tops = np.quantile(sample[0], [0.001, 0.98], axis=1)
    # A rare, bright class widens the range, but single pixels do not.
    tops = np.maximum(
        tops, floors + (np.quantile(np.sort(sample, 0)[len(sample) // 2], 0.999, axis=1) - floors) / (WILD / 2)
    )
    ranges = next_positive(tops - floors, np.ptp(sample, axis=(0, 2)), abs(floors), np.ones(len(floors)))
    units = Units(floors, ranges, 0.0, np.eye(len(floors)), np.zeros(len(floors)))
    units = units._replace(knee=_knee(units.bent(sample)))
    bent = units.bent(sample).astype(float)
    steps = abs(bent[1:] - bent[0]).mean(0)
    steps = steps[:, steps.any(0)] if steps.any() else steps  # a constant background says nothing of the noise
    scales = next_positive(np.maximum(steps.mean(1), LEAST_UNIT * bent[0].std(1)), np.ones(len(floors)))
    axes = np.linalg.eigh(np.atleast_2d(np.cov(bent[0] / scales[:, None], bias=True)))[1].T[::-1][:most]
    axes = axes * np.where(axes.sum(1, keepdims=True) < 0, -1, 1) / scales
    return units._replace(axes=axes, centre=np.median(axes @ bent[0], axis=1))


def next_positive(*choices: Floats) -> Floats:
    return np.select([choice > 0 for choice in choices], list(choices))


def _knee(sample: Singles) -> float:
    """The knee that makes the steps between neighbours most alike at all levels, as for speckle or photon noise."""
    levels, steps = sample.mean((0, 1)), abs(sample[1:] - sample[0]).mean((0, 1))
    order = np.flatnonzero(steps)[np.argsort(levels[steps > 0], kind="stable")]
    if len(order) < 10 * LEVELS:
        return 0.0
    groups = order[: len(order) // LEVELS * LEVELS].reshape(LEVELS, -1)
    level, step = np.median(levels[groups], axis=1), np.median(steps[groups], axis=1)
    logs = np.log(step) - np.log1p((level / np.r_[np.inf, KNEES / 2][:, None]) ** 2) / 2
    linear, *bent = abs(logs - np.median(logs, axis=1, keepdims=True)).mean(1)
    return float(KNEES[np.argmin(bent)]) if min(bent) + 0.02 < STEADIER * linear else 0.0
