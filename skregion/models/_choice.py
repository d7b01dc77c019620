"""Choose a family from the measured noise."""

from __future__ import annotations

import numpy as np

from .._noise.blocks import BLOCK, adjacent_variances, block_moments, block_shape
from .._noise.measure import Noise
from ._base import Floats, Model
from ._gamma import Gamma
from ._gaussian import Gaussian, PublishedGaussian
from ._poisson import Poisson
from ._power import distinct_channels, fit_power_laws
from ._texture import BLOCK as TEXTURE_BLOCK
from ._texture import Texture

#: With less skewness than this, the Gaussian serves for counts and speckle too.
LEAST_SKEWNESS = 0.15
#: Their misfit must be this many times less than the Gaussian's, or more if the blocks are not mostly noise.
BETTER = 1.7
#: An image may be one of textures if a typical block holds this share of its variance,
BUSY = 0.4
#: which is at least this many times the variance between adjacent pixels,
GRAINY = 1.25
#: but at most this many: more comes from the edges of crowded regions.
CROWDED = 12.0
#: So does a kurtosis under this, which shows that the block holds two levels.
TWO_LEVELS = 2.2
#: It is if the bands tell distant blocks apart by this share of what the means do,
OVER_MEANS = 0.75
#: and the ratios between the bands differ this many times more between distant blocks than between adjacent ones.
RATIO_CONTRAST = 2.7


def choose_model(model: Model | None, noise: Noise, published: bool) -> Model:
    """Fit the given model, or for None the family that suits the noise."""
    if published:
        return PublishedGaussian().fit(noise)
    if model is not None:
        return model.fit(noise)
    white = noise.whiten(noise.sample.patches)
    if _is_busy(white):
        texture = Texture().fit(noise)
        if texture.band_contrast > OVER_MEANS * texture.mean_contrast and texture.ratio_contrast > RATIO_CONTRAST:
            return texture
    if abs(noise.skewness) > LEAST_SKEWNESS or (noise.channels > 1 and noise.heavy_tails):
        channels, whiteness = distinct_channels(noise), _whiteness(white)
        if len(channels) == noise.channels:
            misfits = np.mean([[law.misfit for law in fit_power_laws(noise, k)] for k in channels], axis=0)
            misfits[0] *= whiteness**2 / BETTER
            misfits[2] += np.inf if noise.quantum > 0.3 else 0  # speckle does not come in coarse steps
            return (Gaussian, Poisson, Gamma)[int(np.argmin(misfits))]().fit(noise)
    return Gaussian().fit(noise)


def _is_busy(white: Floats) -> bool:
    """Whether the typical block is as varied as a texture is, and in the same way."""
    moments = block_moments(white, block_shape(white.shape[2:], TEXTURE_BLOCK))
    kept = moments.size.reshape(len(white), -1)[0] > 1
    means, variances, kurtosis = (m.reshape(len(white), -1)[:, kept] for m in (*moments[1:3], moments.kurtosis))
    if kept.sum() < 2:
        return False
    typical = float(np.median(variances.mean(0)))
    # Each block's mean square, of which the highest are capped so that one bright object counts for little.
    squares = (variances + (means - np.median(means, axis=1, keepdims=True)) ** 2).mean(0)
    whole = np.minimum(squares, np.quantile(squares, 0.95)).mean()
    return bool(
        BUSY * whole < typical and GRAINY < typical < CROWDED and np.median(np.nan_to_num(kurtosis[0])) > TWO_LEVELS
    )


def _whiteness(white: Floats) -> float:
    """The share of a typical block's variance that shows between adjacent pixels: 1 for white noise."""
    side = block_shape(white.shape[2:], BLOCK)
    moments = block_moments(white, side)
    ratios = adjacent_variances(white, side)[moments.usable] / moments.variance[moments.usable]
    return min(1.0, float(np.median(ratios))) if len(ratios) else 1.0
