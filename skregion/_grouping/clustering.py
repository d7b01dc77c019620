"""Cluster weighted points. No step is random."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._core.arrays import Floats, Indices

#: The most rounds of Lloyd's algorithm after each split.
ROUNDS = 12


def nearest(points: Floats, centres: Floats) -> Indices:
    return (points @ centres.T - (centres**2).sum(1) / 2).argmax(1)


def k_means(points: Floats, weights: Floats, count: int) -> Floats:
    """The centres of `count` clusters, or of as many as there are distinct points."""
    *_, centres = growing(points, weights, count)
    return centres


def growing(points: Floats, weights: Floats, most: int) -> Iterator[Floats]:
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
        centres, members = lloyd(points, weights, np.vstack([np.delete(centres, best, 0), halves[best][1]]))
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


def lloyd(points: Floats, weights: Floats, centres: Floats) -> tuple[Floats, Indices]:
    """Move each centre to the mean of its points, until none changes its cluster. Also return their clusters."""
    members = nearest(points, centres)
    for _ in range(ROUNDS):
        shares = (members == np.arange(len(centres))[:, None]) * weights
        totals = shares.sum(1, keepdims=True)
        centres = np.divide(shares @ points, totals, out=centres, where=totals > 0)
        before, members = members, nearest(points, centres)
        if (before == members).all():
            break
    return centres, members
