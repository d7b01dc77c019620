"""Noise whose variance is a power of the signal: what the Poisson and Gamma families share."""

import abc
import copy
import math
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._noise.blocks import BLOCK, adjacent_variances, block_moments, block_shape
from .._noise.channels import noise_covariance
from .._noise.measure import Noise
from .._noise.units import Units
from ._base import Floats, Model

#: Where the signal's zero may lie: this many typical deviations beyond the most extreme pixel.
MARGINS = np.array([0, 0.1, 0.25, 0.5, 1, 2, 4])
#: A block whose variance is over this many times what its mean predicts holds a border.
BORDER = 4.0


class PowerLaw(NamedTuple):
    """``signal = gain * (value - zero)``, without the image's units, has the variance ``signal ** power / looks``."""

    zero: float
    gain: float
    looks: float
    misfit: float  #: minus the log likelihood of a block's variance and skewness, up to a constant
    typical: float  #: the signal in the typical block
    darkest: float  #: and in a very dark one


def distinct_channels(noise: Noise) -> NDArray[np.intp]:
    """The channels that are neither constant nor copies of another."""
    sample = noise.sample
    rows = noise.units(sample.patches).reshape(len(sample.patches), -1)
    distinct = {row.tobytes(): k for k, row in enumerate(rows) if sample.lowest[k] < sample.highest[k]}
    return np.array(sorted(distinct.values()) or [0])


def fit_power_laws(noise: Noise, channel: int) -> list[PowerLaw]:
    """Fit the variance and skewness of small blocks as functions of their mean, for powers 0 (the Gaussian) to 2."""
    sample = noise.sample
    units = Units(*(field[channel : channel + 1] for field in noise.units))  # type: ignore[arg-type]
    lowest, highest = np.sort(units(np.array([[sample.lowest[channel], sample.highest[channel]]]))[0])
    values = (units(sample.patches[channel : channel + 1]) - lowest) / ((highest - lowest) or 1.0)
    side = block_shape(values.shape[2:], BLOCK)
    moments, size = block_moments(values, side), math.prod(side)
    # Differences between neighbours feel a border through the block less than its variance does.
    variances = adjacent_variances(values, side)
    variances = np.where(variances > 0, variances, moments.variance)
    if not moments.usable.any():
        return [PowerLaw(lowest, 1 / ((highest - lowest) or 1.0), 1.0, 0.0, 1.0, 1.0)] * 3
    means, variances = moments.mean[moments.usable], variances[moments.usable]
    # They miss what correlation adds, which the blocks with the least to add show.
    variances *= max(1.0, float(np.quantile(moments.variance[moments.usable] / variances, 0.3)))
    skewness = np.median(moments.skewness[moments.usable])
    # The long tail, or else the larger variance, lies away from zero.
    trend = np.mean((means - means.mean()) * np.log(variances)) / math.sqrt(variances.mean())
    sign = 1.0 if skewness + trend >= 0 else -1.0
    margins = MARGINS[:, None] * math.sqrt(np.median(variances))
    signals = (means if sign > 0 else 1 - means) + margins
    return [
        _fit(power, signals, variances, sign * skewness, size, margins, sign, lowest, highest) for power in range(3)
    ]


def _fit(
    power: int,
    signals: Floats,
    variances: Floats,
    skewness: float,
    size: int,
    margins: Floats,
    sign: float,
    lowest: float,
    highest: float,
) -> PowerLaw:
    """The best of the laws whose zero lies at each of the `margins`, for blocks of `size` pixels."""
    ratios = variances / signals**power
    inside = ratios < BORDER * np.median(ratios, axis=1, keepdims=True)
    dispersions = (ratios * inside).sum(1, keepdims=True) / inside.sum(1, keepdims=True)
    expected = np.median(power * np.sqrt(dispersions * signals ** (power - 2.0)), axis=1)
    expected /= 1 + 12 * expected**1.5 / size  # a block's skewness falls short of the distribution's
    misfits = np.minimum(np.log(ratios / dispersions) ** 2, 1).mean(1) / 12
    misfits += (skewness - expected) ** 2 / 12 / (1 + expected**2)
    best = int(np.argmin(misfits * size + 0.01 * MARGINS))
    span, margin, dispersion = highest - lowest, margins[best, 0], dispersions[best, 0]
    zero = lowest - margin * span if sign > 0 else highest + margin * span
    # Scale the signal to counts, or for other powers to a typical value of 1.
    unit = dispersion if power == 1 else float(np.median(signals[best]))
    typical, darkest = np.quantile(signals[best], [0.5, 0.02]) / unit
    return PowerLaw(
        zero, sign / (span * unit), unit ** (2 - power) / dispersion, misfits[best] * size, typical, darkest
    )


def _decorrelation(patches: Floats) -> tuple[Floats, float]:
    """A matrix that makes the channels' noise independent, and how many channels count as one if that is not done."""
    if len(patches) == 1:
        return np.ones((1, 1)), 1.0
    covariance = noise_covariance(patches) + 1e-12 * np.eye(len(patches))
    deviations = np.sqrt(np.diag(covariance))
    shares, axes = np.linalg.eigh(covariance / np.outer(deviations, deviations))
    return (axes / np.sqrt(shares.clip(1e-3))).T, float(np.mean(shares**2))


class PowerModel(Model):
    """Independent channels, each with its own zero and gain. The statistics are in units of the typical deviation."""

    power: ClassVar[int]
    laws: list[PowerLaw]
    mixing: Floats
    units: Units
    channels: NDArray[np.intp]

    def fit(self, noise: Noise) -> Self:
        fitted = copy.copy(self)
        fitted.units, fitted.channels = noise.units, distinct_channels(noise)
        fitted.laws = [fit_power_laws(noise, channel)[self.power] for channel in fitted.channels]
        fitted.dof = fitted.levels = len(fitted.laws)
        fitted.settings = [value for law in fitted.laws for value in (self._deviation(law), law.looks)]
        levels = np.array(fitted.statistics(noise.sample.patches, ()))
        fitted.mixing, fitted.dispersion = _decorrelation(fitted.stabilize_each(levels))
        return fitted

    def stabilize(self, levels: Floats) -> Floats:
        return self.mixing @ self.stabilize_each(levels)

    def stabilize_each(self, levels: Floats) -> Floats:
        """Each channel on the scale on which its noise has a deviation of 1."""
        pairs = zip(levels, self.laws, strict=True)
        return np.array([self.scale(np.maximum(x * self._deviation(law), 0), law) for x, law in pairs])

    @staticmethod
    @abc.abstractmethod
    def scale(signal: Floats, law: PowerLaw) -> Floats:
        """The transform under which the noise is alike at all strengths of the signal."""

    def _deviation(self, law: PowerLaw) -> float:
        return math.sqrt(law.typical**self.power / law.looks)

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> list[Floats]:
        values, pairs = self.units(values), zip(self.channels, self.laws, strict=True)
        return [(values[channel] - law.zero) * (law.gain / self._deviation(law)) for channel, law in pairs]
