"""Take the noise and the blur out of a signal with the help of its regions, which need not be perfect."""

from __future__ import annotations

import math

import numpy as np

from .._core.arrays import Singles
from .scene import Scene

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
#: The deviations of the blurs that are tried on the borders, in pixels.
BLURS = (0.5, 0.8, 1.2, 1.8, 2.7)


def restore(scene: Scene, signal: Singles) -> Singles:
    """Each region's mean, and the detail that stands out from noise of deviation 1: a local Wiener filter.

    Where the regions are right this is flat. It also has the thin and small parts that they lack.
    """
    restored = scene.flattened(signal)
    for sigma in SCALES:
        detail = scene.blur(signal - restored, sigma)
        energy = scene.blur(np.einsum("c...,c...->...", detail, detail), WINDOW * sigma)
        white = len(signal) * np.minimum(1, scene.steps / (2 * math.sqrt(math.pi) * sigma)).prod()
        variance = (scene.sampled(restored) + scene.sampled(detail)).var(1).sum()
        measured = min(OVER_FLATTEST * np.quantile(scene.sampled(energy), FLATTEST), MOST_SHARE * variance)
        bar = np.float32(max(OVER_WHITE * white, measured))
        detail *= 1 - bar / np.maximum(energy, bar, out=energy)
        restored += detail
    return restored


def sharpen(scene: Scene, signal: Singles) -> Singles:
    """Undo the blur of the regions' borders, so that a ramp between two classes does not pass for a third."""
    flat, pixels = scene.flattened(signal), scene.sampled(signal)
    best, least = flat, ((pixels - scene.sampled(flat)) ** 2).sum()
    for sigma in BLURS:
        soft = scene.blur(flat, sigma)
        misfit = ((pixels - scene.sampled(soft)) ** 2).sum()
        if misfit >= least:
            break
        best, least = soft, misfit
    if best is flat:
        return signal
    # No pixel moves past its region's mean, or away from it: the blur differs from one border to the next.
    return np.clip(signal + flat - best, np.minimum(signal, flat), np.maximum(signal, flat))
