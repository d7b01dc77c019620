"""Fit a mixture of Student's t distributions to pairs of nearby pixels.

A pair (x, y) has the likelihood ``sum over j, k of together[j, k] f_j(x) f_k(y)``. Single pixels would only say
which classes fit the histogram. Pairs also say which classes form patches, so noise is not split into classes.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from .._core.arrays import Floats, Indices
from .looks import Points

#: The degrees of freedom of each class's distribution. Fewer give heavier tails, so that outliers count for less.
FREEDOM = 10.0
#: The share of each class's covariance that is common to all, which keeps a class from shrinking onto a spike.
POOLED = 0.5
#: The most cells into which the points are gathered. The cost of a step grows as its square.
CELLS = 200
#: The steps of expectation-maximisation.
STEPS = 8
#: No class is narrower than this share of the values' deviation, unless two peaks lie that close.
#: So the classes divide the broad contrasts of the image, and not the fine shades of its commonest class.
RESOLUTION = 0.27
#: The log-likelihood, in nats for a pixel, by which another start must beat the histogram's peaks.
TRUST_IN_PEAKS = 0.1


class Mixture(NamedTuple):
    """Distributions of the local means. During the fit, each array has a first axis for the starts."""

    means: Floats  #: (classes, components)
    covariances: Floats
    together: Floats  #: (classes, classes): the chance that a pair lies in each two


class Cells(NamedTuple):
    centres: Floats  #: (components, cells)
    pairs: Floats  #: (cells, cells), symmetric, with a sum of 1
    side: float
    of_points: Indices


def gather(points: Points, weights: Floats, groups: Indices) -> Cells:
    """Gather a sample of pairs into the cells of a grid, keeping the `groups` apart."""
    x, count = points.smooth, int(groups.max()) + 1
    sizes = np.bincount(groups, weights) + 1e-300
    within = x - (np.array([np.bincount(groups, weights * each) for each in x]) / sizes)[:, groups]
    side = max(np.sqrt((within**2).sum(0) @ weights / weights.sum()) / (8 if len(x) == 1 else 4), 0.02)
    while True:
        codes = np.round(x / side).astype(np.int64).T @ 1009 ** np.arange(len(x)) * count + groups
        if len(names := np.unique(codes)) <= CELLS:
            break
        side *= max(1.2, (len(names) / CELLS) ** (1 / len(x)))
    cells, count = np.searchsorted(names, codes), len(names)
    centres = np.array([np.bincount(cells, weights * each) for each in x]) / np.bincount(cells, weights)
    pairs = np.bincount(cells[::2] * count + cells[1::2], weights[::2], count**2).reshape(count, count)
    return Cells(centres, (pairs + pairs.T) / (2 * pairs.sum()), side, cells)


def fit_mixture(points: Points, peaks: Indices, count: int) -> tuple[Mixture, float]:
    """Fit `count` classes from several starts. Also return what they gain on one class, in nats for a pixel."""
    purity = np.maximum(points.purity(), points.extreme())
    weights = points.weights * np.sqrt(purity[::2] * purity[1::2]).repeat(2)
    cells = gather(points, weights, peaks)
    x, sizes, of_cells = cells.centres, cells.pairs.sum(1), np.zeros(len(cells.pairs), np.intp)
    if len(sizes) < count:
        raise ValueError(f"n_classes={count} is more than the {len(sizes)} distinct levels that the image has")
    of_cells[cells.of_points] = peaks
    # The starts: the largest peaks, k-means, and each way to leave classes out of a k-means with more of them.
    found = _means(x, sizes, of_cells)[np.argsort(-np.bincount(of_cells, sizes), kind="stable")[:count]]
    plain = _divide(x, sizes, _means(x, sizes, 0 * of_cells), count)
    more = _divide(x, sizes, plain, min(len(sizes), count + 1 + (count < 6)))
    starts = np.array([_divide(x, sizes, found, count), plain, *itertools.combinations(more, count)])
    spread = _deviation(x, sizes)
    least = min(RESOLUTION * spread * min(1, 4 / count), pdist(found).min(initial=np.inf) / 5) ** 2 / len(x)
    fits, scores = _maximise(cells, starts, least)
    # Two classes that coincide are one, and lose to any fit that has a use for all.
    doubled = np.array([pdist(means).min(initial=np.inf) ** 2 < least / 4 for means in fits.means])
    best = int(
        np.argmax(scores - doubled + TRUST_IN_PEAKS * (peaks.max() + 1 == count) * (np.arange(len(scores)) == 0))
    )
    return Mixture(*(each[best] for each in fits)), float(scores[best] - _maximise(cells, starts[:1, :1], least)[1][0])


def _deviation(x: Floats, weights: Floats) -> float:
    """About the mean, and without the pull of the farthest hundredth."""
    squares = ((x - np.average(x, 1, weights)[:, None]) ** 2).sum(0)
    cap = np.quantile(squares, 0.99, weights=weights, method="inverted_cdf")
    return float(np.sqrt(np.average(np.minimum(squares, cap), weights=weights)))


def _means(x: Floats, weights: Floats, groups: Indices, count: int = 0) -> Floats:
    sums = np.array([np.bincount(groups, weights * each, count) for each in x])
    return (sums / (np.bincount(groups, weights, count) + 1e-300)).T


def _nearest(x: Floats, means: Floats) -> Indices:
    return (means @ x - (means**2).sum(1, keepdims=True) / 2).argmax(0)


def _lloyd(x: Floats, weights: Floats, means: Floats, steps: int) -> Floats:
    for _ in range(steps):
        groups = _nearest(x, means)
        last, means = (
            means,
            np.where(np.bincount(groups, None, len(means))[:, None], _means(x, weights, groups, len(means)), means),
        )
        if (last == means).all():
            break
    return means


def _divide(x: Floats, weights: Floats, means: Floats, count: int) -> Floats:
    """Bisecting k-means: halve the group that is most spread along one axis, until there are `count`."""
    while len(means) < count:
        members = _nearest(x, means) == np.arange(len(means))[:, None]
        offsets = x - means[..., None]
        spreads, axes = np.linalg.eigh((offsets * (members * weights)[:, None]) @ offsets.swapaxes(1, 2))
        widest = spreads[:, -1].argmax()
        step = 0.8 * axes[widest, :, -1] * np.sqrt(max(0, spreads[widest, -1]) / (members[widest] @ weights + 1e-300))
        means = _lloyd(
            x, weights, np.vstack([np.delete(means, widest, 0), means[widest] - step, means[widest] + step]), 12
        )
    return means


def moments(x: Floats, chances: Floats, trust: Floats | float, pooled: float, least: float) -> tuple[Floats, Floats]:
    """Means and covariances, from the weight of each point in each class, and the less `trust` that outliers get."""
    sizes, weights = chances.sum(-1)[..., None, None] + 1e-300, chances * trust + 1e-300
    means = weights @ x.T / weights.sum(-1, keepdims=True)
    offsets = x - means[..., None]
    scatters = (offsets * weights[..., None, :]) @ offsets.swapaxes(-1, -2)
    common = scatters.sum(-3, keepdims=True) / sizes.sum(-3, keepdims=True)
    return means, (1 - pooled) * scatters / sizes + pooled * common + least * np.eye(len(x))


def log_densities(x: Floats, means: Floats, covariances: Floats) -> tuple[Floats, Floats]:
    """Student's t up to a constant, as (..., classes, points), and the trust in each point for the next step."""
    whitening = np.linalg.inv(np.linalg.cholesky(covariances))
    distances = 1 + ((whitening @ (x - means[..., None])) ** 2).sum(-2) / FREEDOM
    heights = np.log(np.diagonal(whitening, 0, -2, -1)).sum(-1, keepdims=True)
    return heights - (FREEDOM + len(x)) / 2 * np.log(distances), (1 + len(x) / FREEDOM) / distances


def _maximise(cells: Cells, starts: Floats, least: float) -> tuple[Mixture, Floats]:
    """Expectation-maximisation from all the starts at once. Also return each one's log-likelihood for a pixel."""
    x, pairs, sizes = cells.centres, cells.pairs.astype(np.float32), cells.pairs.sum(1)
    members = 1.0 * np.array([_nearest(x, means) == np.arange(len(means))[:, None] for means in starts])
    together, chances, trust = members @ cells.pairs @ members.swapaxes(1, 2) + 1e-6, members * sizes, np.ones(1)
    for _ in range(STEPS):
        means, covariances = moments(x, chances, trust, POOLED, cells.side**2 / 12 + least)
        logs, trust = log_densities(x, means, covariances)
        highest = logs.max(1, keepdims=True)
        densities = np.exp((logs - highest).clip(-25)).astype(np.float32)
        likelihoods = densities.swapaxes(1, 2) @ (together.astype(np.float32) @ densities)
        partners = densities @ (pairs / likelihoods)
        chances = densities * (together @ partners)
        together = together * (partners @ densities.swapaxes(1, 2)) + 1e-7
    return Mixture(means, covariances, together), highest[:, 0] @ sizes + (np.log(likelihoods) * pairs).sum((1, 2)) / 2
