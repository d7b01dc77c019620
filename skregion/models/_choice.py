"""Choose a family from the measured noise."""

import math

import numpy as np

from .._noise.blocks import BLOCK, adjacent_variances, block_moments, block_shape
from .._noise.differences import EDGE, axis_variances, quiet_mean
from .._noise.measure import Noise
from ._base import Floats, Model
from ._gamma import Gamma
from ._gaussian import Gaussian, PublishedGaussian
from ._poisson import Poisson
from ._power import PowerModel, distinct_channels, fit_power_laws
from ._spherical import Spherical
from ._texture import BLOCK as TEXTURE_BLOCK
from ._texture import Texture

#: With less skewness than this, the Gaussian serves for counts and speckle too.
LEAST_SKEWNESS = 0.15
#: Their misfit must be this many times less than the Gaussian's, or more if the blocks are not mostly noise.
BETTER = 1.7
#: For the texture model, a typical block must hold at least this share of the image's variance.
BUSY = 0.55
#: Its variance must be at least this many times that between adjacent pixels, or it is white noise.
GRAINY = 1.25
#: It must be at most this many times that between pixels two apart. More comes from the edges of crowded regions.
CROWDED = 3.5
#: The bands must tell distant blocks apart by at least this share of what the blocks' means do.
OVER_MEANS = 0.75
#: The ratios between the bands must differ this many times more between distant blocks than between adjacent ones.
RATIO_CONTRAST = 2.3
#: The logarithms of those ratios must have at least this deviation, which is twice what white noise gives.
RATIO_SPREAD = 0.11


def choose_model(model: Model | None, noise: Noise, published: bool) -> Model:
    """Fit the given model, or for None the family that suits the noise."""
    if published:
        return PublishedGaussian().fit(noise)
    if model is not None:
        return model.fit(noise)
    white, gaussian = noise.whiten(noise.sample.patches), Gaussian if noise.channels == 1 else Spherical
    if _is_busy(white):
        texture = Texture().fit(noise)
        telling = texture.band_contrast > OVER_MEANS * texture.mean_contrast
        if telling and texture.ratio_contrast > RATIO_CONTRAST and texture.ratio_spread > RATIO_SPREAD:
            return texture
    if abs(noise.skewness) > LEAST_SKEWNESS or (noise.channels > 1 and noise.heavy_tails):
        channels, whiteness = distinct_channels(noise), _whiteness(white)
        if len(channels) == noise.channels and noise.repeats.max() == 1:
            misfits = np.mean([[law.misfit for law in fit_power_laws(noise, k)] for k in channels], axis=0)
            misfits[0] *= whiteness**2 / BETTER
            misfits[2] += np.inf if noise.quantum > 0.3 else 0  # speckle does not come in coarse steps
            if power := int(np.argmin(misfits)):
                skewed = (Poisson, Gamma)[power - 1]().fit(noise)
                if _steadies_the_noise(skewed, noise):
                    return skewed
    return gaussian().fit(noise)


def _steadies_the_noise(model: PowerModel, noise: Noise) -> bool:
    """Whether adjacent pixels are likelier on the scale on which the `model` has even noise than on the image's own.

    This is Box and Cox's test. Blocks are skewed by small objects and steps too, whose noise is no stronger for that.
    """
    levels, gain = np.array(model.statistics(noise.sample.patches[:, :16], ())), 0.0
    steadied, nudge = model.stabilize_each(levels), 1e-3
    slopes = (model.stabilize_each(np.maximum(levels, 0) + nudge) - steadied) / nudge
    for plain, steady, slope in zip(levels, steadied, slopes, strict=True):
        gain += _surprise(plain) - _surprise(steady) + np.nanmean(np.log(slope + 1e-300))
    return not gain < 0


def _surprise(patches: Floats) -> float:
    """Minus the mean log likelihood of the differences along the last axis, as Gaussian noise with some edges."""
    squares = np.float32(np.diff(patches) ** 2).ravel()
    squares = squares[~np.isnan(squares)]
    if not squares.any():
        return 0.0
    variance = quiet_mean(squares, 1) + 1e-30
    return (math.log(variance) + float(np.minimum(squares, EDGE * variance).mean()) / variance) / 2


def _is_busy(white: Floats) -> bool:
    """Whether the typical block is as varied as a texture is, and in the same way."""
    moments = block_moments(white, block_shape(white.shape[2:], TEXTURE_BLOCK))
    kept = moments.size.reshape(len(white), -1)[0] > 1
    means, variances = (m.reshape(len(white), -1)[:, kept] for m in moments[1:3])
    if kept.sum() < 2:
        return False
    typical = float(np.median(variances.mean(0)))
    # Each block's mean square, of which the highest are capped so that one bright object counts for little.
    squares = (variances + (means - np.median(means, axis=1, keepdims=True)) ** 2).mean(0)
    whole = np.minimum(squares, np.quantile(squares, 0.95)).mean()
    every_other = white[:, :, *[slice(None, None, 2)] * (white.ndim - 2)]
    return bool(max(BUSY * whole, GRAINY) < typical < CROWDED * np.mean(axis_variances(every_other.copy()) or [0]))


def _whiteness(white: Floats) -> float:
    """The share of a typical block's variance that shows between adjacent pixels: 1 for white noise."""
    side = block_shape(white.shape[2:], BLOCK)
    moments = block_moments(white, side)
    ratios = adjacent_variances(white, side)[moments.usable] / moments.variance[moments.usable]
    return min(1.0, float(np.median(ratios))) if len(ratios) else 1.0
