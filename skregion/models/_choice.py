"""Choose a family from the measured noise."""

from __future__ import annotations

import numpy as np

from .._noise.blocks import block_moments, block_shape
from .._noise.measure import Noise
from ._base import Model
from ._gamma import Gamma
from ._gaussian import Gaussian, PublishedGaussian
from ._poisson import Poisson
from ._power import distinct_channels, fit_power_law
from ._texture import Texture

#: With less skewness than this, the Gaussian serves for counts and speckle too.
LEAST_SKEWNESS = 0.15
#: Those two families know no clutter beyond this, and must fit better than the Gaussian by this many nats a block.
MOST_CLUTTER, PREFERENCE = 0.3, 0.1
#: An image may be one of textures if its noise has a grain, with at most this much clutter beyond, and a typical block
#: holds this share of its variance.
MOST_CLUTTER_IN_TEXTURE, BUSY = 1.0, 0.2
#: It is if the bands tell distant blocks apart by this share of what the means do, and their ratios by the contrast
#: that goes with the grain's area: with little grain, it may be the edges of small regions that vary the bands.
OVER_MEANS, GRAINS, RATIO_CONTRASTS = 0.75, (1.2, 4.0), (8.0, 2.3)


def choose_model(model: Model | None, noise: Noise, published: bool) -> Model:
    """Fit the given model, or for None the family that suits the noise."""
    if published:
        return PublishedGaussian().fit(noise)
    if model is not None:
        return model.fit(noise)
    if noise.correlation_area > GRAINS[0] and noise.clutter < MOST_CLUTTER_IN_TEXTURE and _busyness(noise) > BUSY:
        texture, least = Texture().fit(noise), np.interp(noise.correlation_area, GRAINS, RATIO_CONTRASTS)
        if texture.band_contrast > OVER_MEANS * texture.mean_contrast and texture.ratio_contrast > least:
            return texture
    if noise.clutter < MOST_CLUTTER and (
        abs(noise.skewness) > LEAST_SKEWNESS or (noise.channels > 1 and noise.kurtosis > 3.3)
    ):
        channels = distinct_channels(noise)
        if len(channels) == noise.channels and _are_independent(noise, channels):
            misfits = [
                np.mean([fit_power_law(noise, k, power).misfit for k in channels]) + PREFERENCE * (power > 0)
                for power in range(3)
            ]
            misfits[2] += np.inf if noise.quantum > 0.3 else 0  # speckle does not come in coarse steps
            return (Gaussian, Poisson, Gamma)[int(np.argmin(misfits))]().fit(noise)
    return Gaussian().fit(noise)


def _are_independent(noise: Noise, channels: np.ndarray) -> bool:
    """Whether the noise in these channels is all but uncorrelated, as the Poisson and Gamma families take it to be."""
    whitening = noise.whitening[:, channels]
    whitening = whitening / (np.linalg.norm(whitening, axis=0) + 1e-300)
    return bool(np.abs(whitening.T @ whitening - np.eye(len(channels))).max() < 0.2) or len(channels) == 1


def _busyness(noise: Noise) -> float:
    """The share of all the variance that a typical block holds."""
    white = noise.whiten(noise.sample.patches)
    moments = block_moments(white, block_shape(white.shape[2:], 256))
    means, variances = (m.reshape(len(white), -1)[:, moments.size.reshape(len(white), -1)[0] > 1] for m in moments[1:3])
    within = variances.sum(0)
    return float(np.median(within) / (within.mean() + means.var(1).sum() + 1e-300)) if len(within) > 1 else 0.0
