"""Choose a family from the measured noise."""

from __future__ import annotations

import numpy as np

from .._engine.tuning import T
from ._base import Model
from ._gamma import Gamma
from ._gaussian import Gaussian, PublishedGaussian
from ._noise import Noise, blocks
from ._poisson import Poisson
from ._power import distinct_channels, fit_power_law
from ._texture import Texture

#: With less skewness than this, the Gaussian serves for counts and speckle too.
LEAST_SKEWNESS = 0.15


def choose_model(model: Model | None, noise: Noise, published: bool) -> Model:
    """Fit the given model, or for None the family that suits the noise."""
    if published:
        return PublishedGaussian().fit(noise)
    if model is not None:
        return model.fit(noise)
    if (noise.correlation_area > T["tx3"] or noise.clutter > 0) and _is_busy(noise):
        texture = Texture().fit(noise)
        if texture.band_contrast > max(T["tx1"], T["tx2"] * texture.mean_contrast):
            return texture
    if noise.clutter < T["pc"] and (abs(noise.skewness) > LEAST_SKEWNESS or (noise.channels > 1 and noise.kurtosis > 3.3)):
        channels = distinct_channels(noise.sample)
        if len(channels) == noise.channels and _are_independent(noise, channels):
            misfits = [np.mean([fit_power_law(noise, k, power).misfit for k in channels]) + T["pm"] * (power > 0) for power in range(3)]
            misfits[2] += np.inf if noise.quantum > 0.3 else 0  # speckle does not come in coarse steps
            return (Gaussian, Poisson, Gamma)[int(np.argmin(misfits))]().fit(noise)
    return Gaussian().fit(noise)


def _are_independent(noise: Noise, channels: np.ndarray) -> bool:
    """Whether the noise in these channels is all but uncorrelated, as the Poisson and Gamma families take it to be."""
    whitening = noise.whitening[:, channels]
    whitening = whitening / (np.linalg.norm(whitening, axis=0) + 1e-300)
    return bool(np.abs(whitening.T @ whitening - np.eye(len(channels))).max() < 0.2) or len(channels) == 1


def _is_busy(noise: Noise) -> bool:
    """Whether a typical block holds much of all the variance that there is."""
    cut = blocks(noise.whiten(noise.sample.patches), 256)
    cut = cut.reshape(*cut.shape[:2], -1)
    cut = cut[:, ~np.isnan(cut[0]).any(1)]
    return cut.shape[1] > 1 and np.median(cut.var(2).sum(0)) > T["tx0"] * cut.var((1, 2)).sum()
