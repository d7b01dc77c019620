"""Take the noise out of a signal: each region's mean, and whatever else stands out from the noise."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Singles
from .scene import Scene

#: The deviations, in pixels, of the Gaussian filters through which detail is looked for.
SCALES = (2.0, 0.8)
#: Detail is kept in part from this many deviations of the filtered noise, and in full when it is far beyond them.
SIGNIFICANT = 3.0


def restore(scene: Scene, signal: Singles) -> Singles:
    """Where the regions are right this is their means. It also has the thin and small parts that they lack."""
    restored = np.take(scene.means(signal), scene.labels, axis=1)
    for plane, estimate in zip(signal, restored, strict=True):
        for sigma in SCALES:
            detail = scene.blur(plane - estimate, sigma)
            noise = np.median(np.abs(detail.ravel()[scene.sample])) / 0.6745
            bar = np.float32((SIGNIFICANT * noise) ** 2 + 1e-30)
            estimate += detail * (1 - bar / np.maximum(detail * detail, bar))
    return restored
