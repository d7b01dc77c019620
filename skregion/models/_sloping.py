"""Regions that are sloping planes."""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._noise.measure import Noise
from ._base import Floats, Model
from ._gaussian import eliminate, moments

#: Added to the scatter of each coordinate, in square pixels, so that a few pixels have next to no slope.
RIDGE = 50.0


class Sloping(Model):
    """A plane in each channel of each region, under Gaussian noise of one variance for the region.

    The cost is the Gaussian's, on the residuals of the least-squares planes. Use it for range images and other
    scenes whose regions each have a slope of their own; shading that is common to all is taken out by default.

    Examples
    --------
    A roof has no step, but two slopes:

    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(0.3 * abs(np.arange(64) - 32), 1, (64, 64))
    >>> int(skregion.segment(image, model="sloping").max())
    2
    """

    noise: Noise

    def fit(self, noise: Noise) -> Self:
        fitted, ndim = copy.copy(self), noise.ndim
        fitted.noise = noise
        fitted.dof = noise.channels * (1 + ndim) + 1 / (1 + noise.floor)
        fitted.settings = (noise.channels, noise.floor, ndim)
        return fitted

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> Iterator[Floats]:
        return moments([*(axis.astype(float) for axis in coordinates), *self.noise.standardize(values, None)])

    @staticmethod
    def cost(stats: Floats, settings: Floats) -> float:
        n, channels, ndim = stats[0], int(settings[0]), int(settings[2])
        # Eliminate the count and the coordinates from the packed upper triangle; the residuals' scatter is left.
        row, pivot, squares = 0, n, 0.0
        for size in range(channels + ndim, 0, -1):
            if size >= channels:
                eliminate(stats, row, size, pivot)
            row += size + 1
            pivot = max(stats[row], 0.0) + RIDGE
            if size <= channels:
                squares += max(stats[row], 0.0) / channels
        padding = n * settings[1] + 2
        return channels * (n + padding) / 2 * math.log((squares + padding) / (n + padding))
