"""Cluster weighted points, and say how many clusters there are. No step is random."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._core.arrays import Floats, Indices

#: The most rounds of Lloyd's algorithm after each split.
ROUNDS = 12
#: The regions of one class differ by at least this many deviations of the noise,
LEAST_SCATTER = 0.08
#: and by at least this share of the deviation of all regions.
LEAST_SHARE = 0.06
#: The degrees of freedom of Student's distribution of regions about their class. Fewer forgive more stray regions.
TAILS = 4.0
#: What each class costs, in nats, beyond the log of the number of regions that Schwarz's criterion asks.
PRICE = 2.0


def nearest(points: Floats, centres: Floats) -> Indices:
    return (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)


def k_means(points: Floats, weights: Floats, count: int) -> Floats:
    """The centres of `count` clusters, or of as many as there are distinct points."""
    *_, centres = _growing(points, weights, count)
    return centres


def _growing(points: Floats, weights: Floats, most: int) -> Iterator[Floats]:
    """The centres of 1, 2, ... `most` clusters.

    Each comes from the one before: the cluster that gains most by it is halved across its longest axis.
    """
    centres, members = np.average(points, 0, weights)[None], np.zeros(len(points), np.intp)
    yield centres
    while len(centres) < most:
        halves = [_halve(points[members == k], weights[members == k]) for k in range(len(centres))]
        best = int(np.argmax([gain for gain, _ in halves]))
        if halves[best][0] <= 0:
            return
        centres, members = _lloyd(points, weights, np.vstack([np.delete(centres, best, 0), halves[best][1]]))
        yield centres


def _halve(points: Floats, weights: Floats) -> tuple[float, Floats]:
    """The fall in the sum of squares at the best cut, and the centres of the two sides."""
    if len(points) < 2 or not np.ptp(points, axis=0).any():
        return 0.0, points
    centre = weights @ points / weights.sum()
    weighted = (points - centre) * weights[:, None]
    order = np.argsort(points @ np.linalg.eigh(weighted.T @ (points - centre))[1][:, -1])
    sums, before, after = (
        weighted[order].cumsum(0)[:-1],
        weights[order].cumsum()[:-1],
        weights[order][:0:-1].cumsum()[::-1],
    )
    gains = (sums**2).sum(1) * (1 / before + 1 / after)
    cut = gains.argmax()
    return gains[cut], centre + np.array([sums[cut] / before[cut], -sums[cut] / after[cut]])


def _lloyd(points: Floats, weights: Floats, centres: Floats) -> tuple[Floats, Indices]:
    members = nearest(points, centres)
    for _ in range(ROUNDS):
        shares = (members == np.arange(len(centres))[:, None]) * weights
        totals = shares.sum(1, keepdims=True)
        centres = np.divide(shares @ points, totals, out=centres, where=totals > 0)
        before, members = members, nearest(points, centres)
        if (before == members).all():
            break
    return centres, members


def count_clusters(means: Floats, errors: Floats, weights: Floats, most: int) -> int:
    """The number of classes, from 2, under which the regions' `means` are likeliest.

    Each region strays from its class by its own standard error and by a scatter that all share. A region of full
    weight is one observation, however large it is, for patches of one material are never exactly alike.
    """
    channels = means.shape[1]
    spread = np.sqrt(np.average((means - np.average(means, 0, weights)) ** 2, 0, weights).sum())
    least, scores = max(LEAST_SCATTER, LEAST_SHARE * spread), {}
    for centres in _growing(means, weights, most):
        if len(centres) < 2:
            continue
        squares = ((means[:, None] - centres) ** 2).sum(2)
        shares = np.bincount(squares.argmin(1), weights, len(centres)) / weights.sum()
        variances = (least * 1.5 ** np.arange(10)[:, None]) ** 2 + errors**2
        densities = (1 + squares / (TAILS * variances[..., None])) ** (-(TAILS + channels) / 2) @ shares
        likelihoods = (np.log(densities + 1e-300) - channels / 2 * np.log(variances)) @ weights
        scores[len(centres)] = likelihoods.max() - (PRICE + np.log1p(weights.sum())) * len(centres)
    return max(scores, key=scores.__getitem__, default=1)
