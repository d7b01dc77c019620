"""Discriminability, the magic number and the confidence threshold (sections 2.1 to 2.3 and 3.5 of the paper)."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints
from ..._core.jit import call_cost, inline, kernel

#: The paper's confidence threshold on log p is ``-12 + min(7, log N)``. This is -log p for a single pixel,
PUBLISHED_STRICTEST = 12.0
#: and this for a large region.
PUBLISHED_BASE = 5.0
#: Thresholds are linear in log p, and exact at these two values of -log p (and at all, for two degrees of freedom).
_ANCHORS = (7.0, 18.0)
#: However clear a border is, creeping has about this many choices for each independent sample along it.
MOST_ELEMENTS = 0.7
#: Slots in the memo of pairs that were measured already; a power of two.
_MEMO = 512


class Rules(NamedTuple):
    """All that the engine knows of a model and of the tests to apply."""

    cost: int  #: address of the compiled cost
    settings: Floats  #: the cost's second argument
    dof: float
    area: float  #: pixels that one independent sample covers
    ndim: int
    pixels: float  #: in the whole image
    surprise: float  #: -log alpha
    offset: float  #: the evidence that has a p-value of exp(-t) is offset + slope * t
    slope: float
    published: bool
    most_per_pixel: float  #: the most evidence that one pixel can give; finite if the noise has heavy tails


def log_p_values(evidence: Floats, dof: float) -> Floats:
    """Equation 3: the log of the chance that half a chi-squared variable exceeds `evidence`, without underflow."""
    return np.array([_log_p_value(value, dof / 2) for value in evidence.tolist()])


def _log_p_value(evidence: float, shape: float) -> float:
    if evidence <= 0:
        return 0.0
    log_density = shape * math.log(evidence) - evidence - math.lgamma(shape)
    if evidence < shape + 2:  # the series for the lower tail
        term = total = 1 / shape
        for k in itertools.count(1):
            term *= evidence / (shape + k)
            total += term
            if term < 1e-16 * total:
                return math.log1p(-total * math.exp(log_density))
    fraction = 0.0  # the continued fraction for the upper tail, from its far end
    for k in range(3 + int((60 + 20 * shape) / evidence), 0, -1):
        fraction = k * (shape - k) / (evidence + 2 * k + 1 - shape + fraction)
    return log_density - math.log(evidence + 1 - shape + fraction)


def threshold_line(dof: float) -> tuple[float, float]:
    """Return the offset and slope that turn -log p into evidence."""
    critical = []
    for surprise in _ANCHORS:
        evidence = surprise + dof / 2
        for _ in range(5):  # Newton's method, with the slope of log p at its asymptote
            evidence += (_log_p_value(evidence, dof / 2) + surprise) / (1 - (dof / 2 - 1) / (evidence + 1))
        critical.append(evidence)
    slope = (critical[1] - critical[0]) / (_ANCHORS[1] - _ANCHORS[0])
    return critical[0] - slope * _ANCHORS[0], slope


@inline
def cost(rules: Rules, stats: Floats) -> float:
    """The negative maximised log likelihood of a set of pixels."""
    return call_cost(rules.cost, stats, stats, 0.0, rules.settings)


@inline
def cost_with(rules: Rules, stats: Floats, other: Floats, sign: float) -> float:
    """The cost of a set of pixels with another added (sign 1) or taken away (sign -1)."""
    return call_cost(rules.cost, stats, other, sign, rules.settings)


@inline
def evidence(rules: Rules, a: Floats, b: Floats) -> float:
    """Half of equation 2, over the correlation area: the log likelihood ratio of two regions against one."""
    return evidence_of_costs(rules, cost_with(rules, a, b, 1.0), cost(rules, a), cost(rules, b))


@inline
def evidence_of_costs(rules: Rules, joint: float, a: float, b: float) -> float:
    """The same, for callers that keep each region's cost."""
    return max(0.0, joint - a - b) / rules.area


@inline
def per_pixel(total: float, size_a: float, size_b: float) -> float:
    """The evidence that one pixel holds about the side of a border on which it belongs."""
    return total * (1 / max(size_a, 1.0) + 1 / max(size_b, 1.0))


@inline
def confidence_threshold(rules: Rules, size: float) -> float:
    """The evidence that a region of `size` pixels needs, apart from what its border costs."""
    if rules.published:
        surprise = max(PUBLISHED_BASE, PUBLISHED_STRICTEST - math.log(size))
    else:  # one test for each place where such a region could lie
        surprise = rules.surprise + math.log(rules.pixels / size)
    return rules.offset + rules.slope * surprise


@inline
def magic_number(rules: Rules, evidence_per_pixel: float, size: float) -> float:
    """The fewest pixels whose side of a border can be told; `size` is that of the smaller region."""
    needed = confidence_threshold(rules, max(size, 1.0)) if rules.published else 1.0
    return needed / max(evidence_per_pixel, 1e-300)


@inline
def face_price(rules: Rules, evidence_per_pixel: float) -> float:
    """What creeping can gain from noise alone for each pixel face of a border, up to a constant.

    A border element holds about one nat, so this is the number of elements that a face stands for.
    """
    elements = min(evidence_per_pixel, MOST_ELEMENTS / rules.area)
    if rules.ndim == 2:
        return math.sqrt(elements)
    return 0.7 * elements ** (2 / 3) if rules.ndim == 3 else 1.0  # a slanted surface has more faces for its area


def border_measures(rules: Rules, table: Floats, pairs: Ints) -> tuple[Floats, Floats]:
    """The evidence and the magic number of each pair of rows."""
    evidences, magic_numbers = np.empty((2, len(pairs)))
    _border_measures(
        rules, table, pairs, np.full(len(table), np.nan), np.zeros(_MEMO, np.intp), evidences, magic_numbers
    )
    return evidences, magic_numbers


@kernel
def _border_measures(
    rules: Rules, table: Floats, pairs: Ints, costs: Floats, memo: Indices, evidences: Floats, magic_numbers: Floats
) -> None:
    for e in range(len(pairs)):
        a, b = pairs[e, 0], pairs[e, 1]
        slot = (61 * a + b) & (_MEMO - 1)
        earlier, memo[slot] = memo[slot], e
        if e and (a == pairs[earlier, 0]) & (b == pairs[earlier, 1]):
            evidences[e], magic_numbers[e] = evidences[earlier], magic_numbers[earlier]
            continue
        for region in (a, b):
            if np.isnan(costs[region]):
                costs[region] = cost(rules, table[region])
        evidences[e] = evidence_of_costs(rules, cost_with(rules, table[a], table[b], 1.0), costs[a], costs[b])
        rate = per_pixel(evidences[e], table[a, 0], table[b, 0])
        magic_numbers[e] = magic_number(rules, rate, min(table[a, 0], table[b, 0]))
