"""Take the noise and the blur out of a signal with the help of its regions, which need not be perfect."""

from __future__ import annotations

import math

import numpy as np

from .._core.arrays import Floats, Singles
from .distributions import describe_regions
from .scene import Scene
from .views import FINE, SOFT, Views, squared

#: The deviations, in pixels, of the Gaussian filters through which detail is looked for.
SCALES = (2.0, 0.7)
#: The energy of the detail is averaged over a window this many times as wide as the filter.
WINDOW = 2.0
#: Detail counts from this many times the energy that white noise leaves.
OVER_WHITE = 2.5
#: Correlated noise and mottling leave more, which shows in this share of the image that is flattest.
FLATTEST = 0.15
#: Detail counts from this many times the energy there,
OVER_FLATTEST = 5.0
#: but always from this share of the image's variance, for a crowded image is flat nowhere.
MOST_SHARE = 0.1
#: A whole region's detail counts from this share of the image's variance. Raising it forgives more mottling.
MOTTLING = 0.03


def restore(scene: Scene, signal: Singles, area: float) -> Singles:
    """Each region's mean, and the detail that stands out from noise of deviation 1: a local Wiener filter.

    Where the regions are right this is flat. It also has the thin and small parts that they lack. `area` is the
    number of pixels over which the noise is correlated. A region that is rougher than the rest needs more detail.
    """
    # From adjacent pixels, which crowded objects cannot inflate as they can the image's measured noise.
    restored, noises = scene.flattened(signal), describe_regions(scene, signal, area).noises
    for sigma in SCALES:
        detail = scene.blur(signal - restored, sigma)
        energy = scene.blur(squared(detail), WINDOW * sigma)
        variance = (scene.sampled(restored) + scene.sampled(detail)).var(1).sum()
        measured = min(OVER_FLATTEST * np.quantile(scene.sampled(energy), FLATTEST), MOST_SHARE * variance)
        white = _white(scene, len(signal), sigma)
        expected = np.maximum(white, noises**2 * min(len(signal), area * white))
        bar = np.maximum(OVER_WHITE * expected, measured, dtype=np.float32).take(scene.labels)
        detail *= 1 - bar / np.maximum(energy, bar, out=energy)
        restored += detail
    return restored


def restore_sample(scene: Scene, sample: Views, noises: Floats) -> Floats:
    """(channels, pixels) as `restore` for the sampled pixels alone, with one gain for each region and scale.

    The blur of the regions' borders is undone too, so that a ramp between two classes does not pass for a third.
    `noises` are the deviations of each region's noise.
    """
    _, fine, soft, flat, flat_fine, flat_soft = (view.astype(float) for view in sample)
    labels, restored = scene.labels.take(scene.sample), flat.copy()
    ramps = np.array([(flat_fine - flat).ravel(), (flat_soft - flat).ravel()])
    blurs = np.linalg.lstsq(ramps @ ramps.T, ramps @ (fine - flat).ravel())[0]
    # No pixel moves past its region's mean, or away from it: the blur differs from one border to the next.
    sharp = np.clip(fine - (blurs @ ramps).reshape(fine.shape), np.minimum(fine, flat), np.maximum(fine, flat))
    counts = np.maximum(np.bincount(labels, minlength=len(noises)), 1)
    for view, sigma in (flat + soft - flat_soft, math.hypot(FINE, SOFT)), (sharp, FINE):
        detail = np.clip(view, np.minimum(sharp, flat), np.maximum(sharp, flat)) - restored
        energy = np.bincount(labels, (detail**2).sum(0), len(noises)) / counts
        white = _white(scene, len(flat), sigma) * noises**2
        bar = np.maximum(OVER_WHITE * white, MOTTLING * (restored + detail).var(1).sum())
        restored += detail * (1 - bar / np.maximum(energy, bar))[labels]
    return restored


def _white(scene: Scene, channels: int, sigma: float) -> float:
    """The energy that a Gaussian filter leaves of white noise of deviation 1."""
    return channels * np.minimum(1, scene.steps / (2 * math.sqrt(math.pi) * sigma)).prod()
