"""Count the classes: one for each peak in the histogram of the pure pixels' local means.

A group of pixels is cut at the deepest valley along any of its principal axes, and each part is searched again.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from .._core.arrays import Floats, Indices
from .looks import Points

#: A valley must fall to this share of the lower of the peaks on its two sides.
DEPTH = 0.55
#: And it must lie this many standard errors below that peak.
SIGNIFICANCE = 3.5
#: The least weight of a peak, in pure pixels. Anything smaller is specks.
LEAST_PEAK = 6.0
#: Histograms are smoothed by these shares of the range of the values, but by no less than the noise.
BANDWIDTHS = (1 / 8, 1 / 16, 1 / 32, 1 / 64, 1 / 128, 1 / 512)
#: The principal axes that are searched.
AXES = 3


def find_peaks(points: Points, area: float, most: int) -> Indices:
    """Number each point's peak from 0. `area` is how many pixels one local mean is worth."""
    variance, gradient = points.noise()
    # On a ramp the local variance is about the squared gradient. On a speck or a thin line it is far more.
    mixing = np.maximum(points.variance - 1.5 * variance, 0) + np.maximum(points.gradient - 2 * gradient, 0)
    groups = np.zeros(len(mixing), np.intp)

    def search(group: int) -> tuple[float, Indices]:
        members = np.flatnonzero(groups == group)
        depth, above = _deepest_valley(
            points.smooth[:, members], points.weights[members], mixing[members], gradient, area
        )
        return depth, members[above]

    cuts = [search(0)]
    while len(cuts) < most and cuts[group := int(np.argmin([depth for depth, _ in cuts]))][0] < DEPTH:
        groups[cuts[group][1]] = len(cuts)
        cuts[group] = search(group)
        cuts.append(search(len(cuts)))
    return groups


def _deepest_valley(x: Floats, weights: Floats, mixing: Floats, noise: float, area: float) -> tuple[float, np.ndarray]:
    """Its height over the lower peak's, and which points lie beyond it."""
    x = x - x @ weights[:, None] / weights.sum()
    best, above = 1.0, np.zeros(len(weights), bool)
    # A point's variance is that of one independent sample, which stands for a local mean's pixels or more.
    overlap = np.maximum(1, area / weights / 2)
    for axis in np.linalg.eigh((x * weights) @ x.T)[1].T[::-1][:AXES]:
        along = axis @ x
        along -= along.min()
        for width in np.unique(np.maximum(along.max() * np.array(BANDWIDTHS), 0.7 * np.sqrt(noise))):
            # At each bandwidth, a pixel is pure if what mixes into it is small beside that.
            pure, bins = weights / (1 + mixing / (2 * width**2 + 4 * noise)) ** 2, (along * (2 / width)).astype(np.intp)
            sums = [np.bincount(bins + 1, each, bins.max() + 3) for each in (pure, pure**2 * overlap)]
            heights, variances = gaussian_filter1d(sums, 2, mode="constant") * [[5.0], [3.5]]
            lower = np.minimum(np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1])
            # A valley that is empty needs no statistics. Otherwise both heights have the valley's relative variance.
            errors = np.sqrt(variances * (1 + lower / (heights + 1e-9)))
            sure = (lower >= LEAST_PEAK) & (
                (lower - heights > SIGNIFICANCE * errors) | (heights < 0.05 * lower) & (lower > 0)
            )
            ratios = np.where(sure, heights / (lower + 1e-9), 1)
            if ratios.min() < best:
                best, above = float(ratios.min()), bins + 1 > np.median(np.flatnonzero(ratios == ratios.min())[:1])
    return best, above
