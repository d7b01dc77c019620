"""Say how many classes the regions form.

They are clustered into each number in turn, and a small network scores each clustering beside the one before and the
one after. It sees how likely the regions are under them, and how the gap between the closest classes compares with
their scatter and their mottling. ``examples/benchmarks/fit_classes.py`` fits it, to simulated scenes alone.
"""

from __future__ import annotations

import numpy as np

from .._core.arrays import Floats
from .clustering import growing
from .distributions import Regions
from .network import fitted

#: The most classes that are found without being asked for.
MOST_CLASSES = 8
#: The regions of one class differ by at least this many deviations of the noise,
LEAST_SCATTER = 0.08
#: and by at least this share of the deviation of all regions.
LEAST_SHARE = 0.06
#: The degrees of freedom of Student's distribution of regions about their class. Fewer forgive more stray regions.
TAILS = 4.0
#: What each class costs, in nats, beyond the log of the number of regions that Schwarz's criterion asks.
PRICE = 2.0
#: Added to each ratio, so that it has a logarithm.
LEAST = 0.001


def count_classes(regions: Regions) -> int:
    """From 2, unless the regions are all alike."""
    table = describe_counts(regions)
    return int(fitted("counting").log_odds(table).argmax()) + 2 if len(table) else 1


def describe_counts(regions: Regions) -> Floats:
    """A row of features for 2 classes, one for 3, and so on."""
    regions = Regions(*(column[1:] for column in regions))
    rows = [_describe(regions, centres) for centres in growing(regions.features, regions.weights, MOST_CLASSES + 1)]
    last = len(rows) - 1
    table, own = np.array(rows), np.arange(1, min(last + 1, MOST_CLASSES))
    scores, others, after = table[:, 0], table[:, 1:], np.minimum(own + 1, last)
    margins = np.arcsinh([scores[own] - each for each in (scores[own - 1], scores[after], scores.max())])
    setting = np.log([regions.weights.sum(), regions.features.shape[1]]) * np.ones((len(own), 1))
    return np.column_stack(
        [*margins, others[own], others[after], others[own - 1, :2], setting, np.log(own), own == last]
    )


def _describe(regions: Regions, centres: Floats) -> list[float]:
    """Schwarz's criterion, the shares of the variance that are left, and how distinct and large the classes are."""
    means, sizes, weights, count = regions.features, regions.sizes, regions.weights, len(centres)
    squares = ((means[:, None] - centres) ** 2).sum(2)
    members, own = squares.argmin(1), squares.min(1)
    totals = [np.average((means - np.average(means, 0, each)) ** 2, 0, each).sum() + 1e-12 for each in (weights, sizes)]
    left = [np.average(own, weights=each) / total for each, total in zip((weights, sizes), totals, strict=True)]
    votes, areas = (np.bincount(members, each, count) + 1e-12 for each in (weights, sizes))
    gaps = ((centres[:, None] - centres) ** 2).sum(2) + np.diag(np.full(count, np.inf)) + 1e-12
    blends = [totals[0] / gaps.min() * LEAST]
    for each in own, regions.errors**2, regions.mottling:
        variances = np.bincount(members, weights * each, count) / votes
        blends.append(((variances[:, None] + variances) / gaps).max())
    score = _likelihood(regions, squares, votes / votes.sum(), totals[0]) - (PRICE + np.log1p(votes.sum())) * count
    return [score, *np.log(np.array([*left, *blends, votes.min(), areas.min() / areas.sum()]) + LEAST)]


def _likelihood(regions: Regions, squares: Floats, shares: Floats, variance: float) -> float:
    """The log likelihood of the regions, given their `squares` from each class.

    Each strays from its class by its own standard error and by a scatter that all share. A region of full weight is
    one observation, however large it is, for patches of one material are never exactly alike.
    """
    channels, least = regions.features.shape[1], max(LEAST_SCATTER, LEAST_SHARE * np.sqrt(variance))
    variances = (least * 1.5 ** np.arange(10)[:, None]) ** 2 + regions.errors**2
    densities = (1 + squares / (TAILS * variances[..., None])) ** (-(TAILS + channels) / 2) @ shares
    return float(((np.log(densities + 1e-300) - channels / 2 * np.log(variances)) @ regions.weights).max())
