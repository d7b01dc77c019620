"""Choose a family from the measured noise."""

from __future__ import annotations

import numpy as np

from .._engine.tuning import T
from ._base import Model
from ._gamma import Gamma
from ._gaussian import Gaussian, PublishedGaussian
from ._noise import Noise
from ._poisson import Poisson
from ._power import fit_power_law
from ._texture import Texture

#: With less skewness than this, the Gaussian serves for counts and speckle too.
LEAST_SKEWNESS = 0.15


def choose_model(model: Model | None, noise: Noise, published: bool) -> Model:
    """Fit the given model, or for None the family that suits the noise."""
    if published:
        return PublishedGaussian().fit(noise)
    if model is not None:
        return model.fit(noise)
    if noise.correlation_area > 1 or noise.clutter > 0:
        thumbnail = noise.whiten(noise.sample.thumbnail)
        if _spread(thumbnail) < T["tx0"] * _spread(noise.whiten(noise.sample.patches)):
            texture = Texture().fit(noise)
            if texture.band_contrast > max(T["tx1"], T["tx2"] * texture.mean_contrast):
                return texture
    if abs(noise.skewness) > LEAST_SKEWNESS and noise.channels == 1 and noise.clutter < T["pc"]:
        channel = int(np.argmax(noise.deviation > 0))
        misfits = [fit_power_law(noise, channel, power).misfit for power in range(3)]
        return (Gaussian, Poisson, Gamma)[int(np.argmin(misfits))]().fit(noise)
    return Gaussian().fit(noise)


def _spread(white: np.ndarray) -> float:
    known = white.reshape(len(white), -1)
    known = known[:, ~np.isnan(known[0])]
    return float(known.var(1).sum()) if known.size else 0.0
