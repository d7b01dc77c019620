"""Regions with a mean and a covariance of their own: the paper's model."""

import copy
import math
from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import NDArray

from .._core.jit import unrolled
from .._noise.measure import Noise
from ._base import Floats, Model

#: As published, the only addition: no variance is taken to be under this share of the noise's.
PUBLISHED_FLOOR = 0.01
#: Whitening magnifies whatever mix of channels has least noise, such as JPEG's smoothed colour. For seeds and the judge
#: it is undone to this power.
UNMIX = 0.5


class Gaussian(Model):
    """Gaussian noise whose mean and full covariance may differ from region to region.

    For n whitened pixels with scatter matrix S the cost is ``m / 2 * log det((S + (m - n) I) / m)``, where
    ``m = n * (1 + floor) + prior``. With neither `floor` nor `prior` that is the paper's equation 2. The prior makes
    single pixels and flat patches legal. The floor, which `Noise` measures, weakens the test of variance as far as the
    noise's tails require and leaves the test of means as it is.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(0, np.repeat([1.0, 2.0], 32), (64, 64))
    >>> int(skregion.segment(image, model=skregion.models.Gaussian()).max())
    2
    """

    noise: Noise

    def fit(self, noise: Noise) -> Self:
        fitted = self._fitted(noise, noise.floor, noise.channels + 1)
        if noise.quantum > 2:  # a value one step out is far less rare than a Gaussian has it
            surprise = noise.quantum**2 / 2
            fitted.dispersion = max(1, surprise / math.log(4 / 3 * surprise))
        elif noise.heavy_tails:  # the measured deviation leaves out the tails
            fitted.dispersion = min(2, 1 + (noise.kurtosis - 3) / 3)
        return fitted

    def _fitted(self, noise: Noise, floor: float, prior: float) -> Self:
        fitted, channels = copy.copy(self), noise.channels
        variances = channels * (channels + 1) // 2
        fitted.noise, fitted.levels = noise, channels
        fitted.dof = channels + variances / (1 + floor)
        fitted.settings = (channels, floor, prior)
        return fitted

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> Iterator[Floats]:
        return moments(self.noise.standardize(values, coordinates))

    def stabilize(self, levels: Floats) -> Floats:
        weights = self.noise.strengths**UNMIX
        return levels * (weights / math.sqrt(np.mean(weights**2)))[:, None]

    @staticmethod
    def cost(stats: Floats, settings: Floats) -> float:
        n = stats[0]
        padding = n * settings[1] + settings[2]
        m = n + padding
        # Eliminate the count, then each channel, from the packed upper triangle of the moments; the pivots multiply.
        determinant, row, pivot = 1.0, 0, n
        for size in range(int(math.sqrt(2 * len(stats))) - 1, 0, -1):
            eliminate(stats, row, size, pivot)
            row += size + 1
            pivot = max(stats[row], 0.0) + padding
            determinant *= pivot / m
        return m / 2 * math.log(determinant)


class PublishedGaussian(Gaussian):
    """The paper's Gaussian: independent pixels, taken as they are."""

    name = "gaussian"
    correlation_area = 1.0

    def fit(self, noise: Noise) -> Self:
        fitted = self._fitted(noise, PUBLISHED_FLOOR, 0.0)
        fitted.dof, fitted.levels = noise.channels * (noise.channels + 3) / 2, 0
        return fitted

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> Iterator[Floats]:
        return moments(self.noise.whiten(values))


@unrolled
def eliminate(packed: Floats, row: int, size: int, pivot: float) -> None:
    """Take the variable whose row starts at `row` out of the `size` later ones, in a packed upper triangle."""
    below = row + size + 1
    for i in range(1, size + 1):
        factor = packed[row + i] / pivot
        for j in range(i, size + 1):
            packed[below] -= factor * packed[row + j]
            below += 1


def moments(variables: Floats | list[Floats]) -> Iterator[Floats]:
    """Yield the variables, then the upper triangle of their products row by row."""
    yield from variables
    for i, first in enumerate(variables):
        for second in variables[i:]:
            yield first * second
