"""Noise whose variance is a power of the signal: what the Poisson and Gamma families share."""

from __future__ import annotations

import copy
import math
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ._base import Floats, Model
from ._noise import Noise, Sample, blocks

#: Where the signal's zero may lie: this many typical deviations beyond the most extreme pixel.
MARGINS = np.array([0, 0.1, 0.25, 0.5, 1, 2, 4])
#: A block whose variance is over this many times what its mean predicts holds a border.
BORDER = 4.0


class PowerLaw(NamedTuple):
    """``signal = gain * (value - zero)`` has the variance ``signal ** power / looks``."""

    zero: float
    gain: float
    looks: float
    misfit: float  #: minus the log likelihood of a block's variance and skewness, up to a constant
    typical: float  #: the signal in the typical block


def distinct_channels(sample: Sample) -> NDArray[np.intp]:
    """The channels that are neither constant nor copies of another."""
    rows = sample.patches.reshape(len(sample.patches), -1)
    distinct = {row.tobytes(): k for k, row in enumerate(rows) if sample.lowest[k] < sample.highest[k]}
    return np.array(sorted(distinct.values()) or [0])


def fit_power_law(noise: Noise, channel: int, power: int) -> PowerLaw:
    """Fit the variance and skewness of small blocks as functions of their mean; power 0 is the Gaussian."""
    sample = noise.sample
    lowest, highest = sample.lowest[channel], sample.highest[channel]
    cut = (blocks(sample.patches[channel : channel + 1])[0] - lowest) / ((highest - lowest) or 1.0)
    flat = cut.reshape(len(cut), -1)
    valid = ~np.isnan(flat)
    differences = np.diff(cut).reshape(len(cut), -1) if cut.shape[-1] > 1 else flat * 0
    pairs = ~np.isnan(differences)
    counts = np.maximum(valid.sum(1), 1)
    means = np.where(valid, flat, 0).sum(1) / counts
    centred = np.where(valid, flat - means[:, None], 0)
    variances = (np.where(pairs, differences, 0) ** 2).sum(1) / np.maximum(2 * pairs.sum(1), 1)
    variances /= 1 - noise.neighbour_correlation
    used = (variances > 0) & (counts >= counts.max() / 2)
    if not used.any():
        return PowerLaw(lowest, 1 / ((highest - lowest) or 1.0), 1.0, 0.0, 1.0)
    means, variances, squares = means[used], variances[used], centred[used] ** 2
    skewness = np.median((squares * centred[used]).sum(1) * np.sqrt(counts[used]) / squares.sum(1) ** 1.5)
    # The long tail, or else the larger variance, lies away from zero.
    trend = np.mean((means - means.mean()) * np.log(variances)) / math.sqrt(variances.mean())
    sign = 1.0 if skewness + trend >= 0 else -1.0
    margins = MARGINS[:, None] * math.sqrt(np.median(variances))
    signals = (means if sign > 0 else 1 - means) + margins
    ratios = variances / signals**power
    inside = ratios < BORDER * np.median(ratios, axis=1, keepdims=True)
    dispersions = (ratios * inside).sum(1, keepdims=True) / inside.sum(1, keepdims=True)
    expected = np.median(power * np.sqrt(dispersions * signals ** (power - 2.0)), axis=1)
    expected /= 1 + 12 * expected**1.5 / flat.shape[1]  # a block's skewness falls short of the distribution's
    misfits = np.minimum(np.log(ratios / dispersions) ** 2, 1).mean(1) / 12
    misfits += (sign * skewness - expected) ** 2 / 12 / (1 + expected**2)
    best = int(np.argmin(misfits * flat.shape[1] + 0.01 * MARGINS))
    span, margin, dispersion = highest - lowest, margins[best, 0], dispersions[best, 0]
    zero = lowest - margin * span if sign > 0 else highest + margin * span
    # Scale the signal to counts, or for other powers to a typical value of 1.
    unit = dispersion if power == 1 else float(np.median(signals[best]))
    typical = float(np.median(signals[best])) / unit
    return PowerLaw(zero, sign / (span * unit), unit ** (2 - power) / dispersion, misfits[best] * flat.shape[1], typical)


class PowerModel(Model):
    """Independent channels, each with its own zero and gain. The statistics are in units of the typical deviation."""

    power: ClassVar[int]
    laws: list[PowerLaw]
    channels: NDArray[np.intp]

    def fit(self, noise: Noise) -> Self:
        fitted = copy.copy(self)
        fitted.channels = distinct_channels(noise.sample)
        fitted.laws = [fit_power_law(noise, channel, self.power) for channel in fitted.channels]
        fitted.dof = fitted.levels = len(fitted.laws)
        fitted.settings = [value for law in fitted.laws for value in (self._deviation(law), law.looks)]
        return fitted

    def _deviation(self, law: PowerLaw) -> float:
        return math.sqrt(law.typical**self.power / law.looks)

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> list[Floats]:
        pairs = zip(self.channels, self.laws, strict=True)
        return [(values[channel] - law.zero) * (law.gain / self._deviation(law)) for channel, law in pairs]
