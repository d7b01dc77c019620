"""The channels in which classes are told apart."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Singles
from ..models import Model, Noise
from .scene import Scene


def signal_of(scene: Scene, model: Model, noise: Noise) -> Singles:
    """(channels, *shape) with noise of about the same strength everywhere, and 0 where a pixel is excluded."""
    return np.nan_to_num(noise.standardize(scene.values, None)).astype(np.float32)
