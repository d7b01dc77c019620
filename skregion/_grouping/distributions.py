"""Sum up the distribution of a signal in each region."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Singles
from .scene import Scene, sides
from .views import squared

#: A region of this many independent pixels has a quarter of the say that a large one has in the number of classes.
SMALL_REGION = 40.0
#: A pixel on a border, which may be mixed, counts this much towards its region's mean.
BORDER_WEIGHT = 0.05
#: A region's noise is drawn towards the image's by this many pixels.
PRIOR_PIXELS = 10
#: No region's noise counts as less than this share of the image's, or a saturated one would be unlike everything.
LEAST_NOISE = 0.1


class Regions(NamedTuple):
    """The distribution of each region, after a row for the excluded pixels."""

    #: The means, then the log of the noise's deviation, scaled so that half a squared distance is a divergence in nats.
    features: Floats
    noises: Floats  #: the deviation of its noise
    errors: Floats  #: of the means
    mottling: Floats  #: the variance of its interior, beyond that of the noise
    sizes: Floats  #: in pixels, of which those on its border hardly count
    weights: Floats  #: its say in the number of classes, from 0 to 1


def describe_regions(scene: Scene, signal: Singles, area: float) -> Regions:
    """`area` is the number of pixels over which the noise is correlated."""
    weights = np.maximum(scene.interior, BORDER_WEIGHT, dtype=np.float32)
    sizes = np.maximum(scene.sums(weights), BORDER_WEIGHT)
    means = [scene.sums(weights * plane) / sizes for plane in signal]
    (before, after), jumps = sides(scene.labels.ndim - 1), np.zeros_like(weights)
    jumps[before] = np.abs(signal[:, *before] - signal[:, *after]).mean(0)  # an interior pixel's next is in its region
    totals, counts = scene.sums(jumps * scene.interior), scene.sums(scene.interior)
    usual = max(totals.sum() / max(counts.sum(), 1), 1e-3)
    relative = np.maximum((totals / usual + PRIOR_PIXELS) / (counts + PRIOR_PIXELS), LEAST_NOISE)
    deviations = relative * usual * math.sqrt(math.pi) / 2  # from the mean absolute difference of two Gaussian values
    features = np.column_stack([*means, math.sqrt(2) * np.log(relative)])
    cells = scene.sample[scene.interior.take(scene.sample)]
    labels = scene.labels.take(cells)
    squares = squared(signal.reshape(len(signal), -1).take(cells, 1) - features.T[:-1].take(labels, 1))
    variances = np.bincount(labels, squares, len(sizes)) / np.maximum(np.bincount(labels, minlength=len(sizes)), 1)
    errors, says = deviations * np.sqrt(area / sizes), (sizes / (sizes + SMALL_REGION * area)) ** 2
    return Regions(features, deviations, errors, (variances - len(signal) * deviations**2).clip(0), sizes, says)
