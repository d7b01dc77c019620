"""Regions with a mean and one variance of their own."""

import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._noise.measure import Noise
from ._base import Floats
from ._gaussian import Gaussian


class Spherical(Gaussian):
    """Gaussian noise whose mean and strength may differ from region to region, but not its mix of channels.

    All whitened channels of a region share one variance. With three channels that is half of `Gaussian`'s statistics
    and a sixth of its variances to test, so it is quicker, and finds fainter differences in colour. With one channel
    the two are the same.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(np.repeat([[0, 0, 0], [0, 0.3, 0]], 32, axis=0), 1, (64, 64, 3))
    >>> result = skregion.analyze(image)
    >>> result.model.name, result.n_regions
    ('spherical', 2)
    """

    def fit(self, noise: Noise) -> Self:
        fitted = super().fit(noise)
        fitted.dof, fitted.settings = noise.channels + 1 / (1 + noise.floor), (noise.floor,)
        fitted.dispersion /= noise.visible  # the one variance is a mean over channels, some of which may be smooth
        return fitted

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> Iterator[Floats]:
        white = self.noise.standardize(values, coordinates)
        yield from white
        yield np.einsum("i...,i...->...", white, white)

    @staticmethod
    def cost(stats: Floats, settings: Floats) -> float:
        n, channels, scatter = stats[0], len(stats) - 2, stats[-1]
        for k in range(1, 1 + channels):
            scatter -= stats[k] * stats[k] / n
        padding = n * settings[0] + 2  # the floor and the prior, as in `Gaussian`
        return channels * (n + padding) / 2 * math.log((max(scatter, 0.0) / channels + padding) / (n + padding))
