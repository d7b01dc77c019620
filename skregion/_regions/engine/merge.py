"""Phase C: merge across weak borders, the weakest first."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints, add
from ..._core.graph import Graph, Merges, contract, unite
from ..._core.jit import kernel
from .significance import Rules, confidence_threshold, cost, cost_with, evidence_of_costs, face_price, per_pixel

#: Gives each border's strength: what it has over what it needs, so that a border under 1 is weak. It is also
#: told the label that each region, or the largest of its members, had when merging began.
Criterion = Callable[[Graph, Ints], Floats]


class Demands(NamedTuple):
    """What a border must show beyond the confidence threshold, in nats."""

    price: float  #: times the `face_price` of its length
    extra: float
    large: float  #: more for regions of `LARGE` independent pixels, whose faint borders windows find in better shape
    search: float = 1.0  #: the share that counts of all that is asked beyond the significance level itself


#: These are set so that noise is split less often than alpha; examples/benchmarks/false_alarms.py measures that.
#: For a border that was free to follow the noise.
STRICT = Demands(price=0.7, extra=3.0, large=35.0)
#: For one that grew from a window, which was significant as it stood.
LENIENT = Demands(price=0.07, extra=0.0, large=0.0)
#: For a border between seeds. It has not crept, so only part is asked; but a ragged, faint one is better found anew.
TIMIDLY = Demands(price=1.4, extra=3.0, large=35.0, search=0.6)
#: Among other borders, a false one may have lived on their misplaced pixels, or be one of many seams between tiles.
AMONG_BORDERS = Demands(price=0.3, extra=4.0, large=5.0)
#: A region of fewer pixels than this is smaller than any window, and is asked more the smaller it is.
SMALL = 100
#: Up to this many regions beyond the first may all be noise, so their borders pay in full for the search.
FEW = 4
#: The independent pixels from which `Demands.large` counts in full.
LARGE = 1000


def merge(
    graph: Graph,
    criterion: Criterion,
    limit: float = 1.0,
    start: float = 0.2,
    growth: float = 2.5,
    most_rounds: float = math.inf,
) -> Merges:
    """Merge until no border's strength is under `limit`, or for `most_rounds`.

    The work goes in rounds, under a bar that rises from `start` by the factor `growth`. In each, a region may join a
    neighbour no smaller than itself across its weakest border, the weakest first, and no region more than doubles.
    So the result depends neither on how the regions are numbered nor on what happens far away. A round is linear in
    the number of borders, even if one region has most of them.
    """
    regions = len(graph.table)
    graph, names = Graph._make(array.copy() for array in graph), np.arange(regions, dtype=np.int32)
    (partners, rows), (weakest, gained) = np.empty((2, regions), np.int32), np.empty((2, regions))
    order = np.empty((regions, 2), np.int32)
    removed, bar = np.empty(regions), start / growth
    while len(graph.pairs) and most_rounds > 0:
        strengths, count = criterion(graph, names), len(names)
        least = strengths.min()
        if not least < limit:
            break
        idle = int(math.log(max(least / bar, 1), growth))  # rounds in which nothing would be under the bar
        bar, most_rounds = min(limit, bar * growth ** (idle + 1)), most_rounds - idle
        if most_rounds <= 0:
            break
        _propose(graph.pairs, strengths, graph.table, partners, weakest)
        willing = np.flatnonzero(weakest[:count] < bar)
        willing, done = willing[weakest[willing].argsort()], regions - count
        left = _join(graph.table, names, willing, partners, weakest, gained, order[done:], removed[done:], rows)
        graph, names = contract(Graph(graph.table[:left], graph.pairs, graph.sums), rows), names[:left]
        most_rounds -= 1
    order = order[: regions - len(names)]
    lookup, table = unite(regions, order), np.empty_like(graph.table)
    table[lookup[names]] = graph.table
    return Merges(contract(graph._replace(table=table), lookup[names]), lookup, order, removed[: len(order)])


def among_kin(parents: Ints, criterion: Criterion) -> Criterion:
    """The `criterion` for borders between regions that have the same parent. No other may go."""
    return lambda graph, names: np.where(np.equal(*parents[names][graph.pairs.T]), criterion(graph, names), np.inf)


def significance(rules: Rules, demands: Demands) -> Criterion:
    """A border's evidence over what it needs: the confidence threshold, and the price of its freedom to creep."""
    if rules.ndim == 1 and not rules.published:  # a point has no length to pay with
        demands = demands._replace(extra=demands.extra + 2.5)

    def criterion(graph: Graph, names: Ints) -> Floats:
        strengths, own = np.empty(len(graph.pairs)), np.empty((len(graph.table), 2))
        _significance(rules, demands, graph.table, graph.pairs, graph.sums, own, strengths)
        return strengths

    return criterion


def despite_correlation(white: Rules, correlated: Rules, demands: Demands) -> Criterion:
    """Significance in white noise, and in the correlated noise that was measured.

    What is measured within the regions of a real scene is mostly their texture. So the second test allows for the
    search only as far as the image may yet prove empty: in full for a few regions, and hardly at all among many.
    """
    first = significance(white, demands)
    if white.area == correlated.area:
        return first

    def criterion(graph: Graph, names: Ints) -> Floats:
        second = significance(
            correlated, demands._replace(search=demands.search / max(1, (len(graph.table) - 2) / FEW))
        )
        return np.minimum(first(graph, names), second(graph, names))

    return criterion


@kernel
def _significance(
    rules: Rules, demands: Demands, table: Floats, pairs: Ints, sums: Floats, own: Floats, out: Floats
) -> None:
    # Three short loops, whose turns the processor overlaps, take half the time of a long one.
    for region in range(len(table)):
        own[region, 0], own[region, 1] = cost(rules, table[region]), confidence_threshold(rules, table[region, 0])
    for e in range(len(pairs)):
        out[e] = cost_with(rules, table[pairs[e, 0]], table[pairs[e, 1]], 1.0)
    for e in range(len(pairs)):
        a, b = pairs[e, 0], pairs[e, 1]
        evidence, smaller = evidence_of_costs(rules, out[e], own[a, 0], own[b, 0]), min(table[a, 0], table[b, 0])
        strictness = 0.0 if rules.published else 1 - smaller / SMALL
        needed = max(own[a, 1], own[b, 1]) + max(demands.extra, strictness * STRICT.extra)
        price = max(demands.price, strictness * STRICT.price)
        needed += price * sums[e, 0] * face_price(rules, per_pixel(evidence, table[a, 0], table[b, 0]))
        needed += demands.large * min(1.0, smaller / rules.area / LARGE)
        needed -= (1 - demands.search) * (needed - rules.offset - rules.slope * rules.surprise)
        # A few outliers are no region; but they go last, so that the pixels of a thin line have found each other.
        out[e] = min(evidence, max(0.9 * needed, rules.most_per_pixel * smaller)) / needed


@kernel
def _propose(pairs: Ints, strengths: Floats, table: Floats, partners: Ints, weakest: Floats) -> None:
    """Find each region's weakest border. Its strength is given as infinite unless the region is the smaller one."""
    for region in range(len(table)):
        partners[region], weakest[region] = region, np.inf
    for e in range(len(pairs)):
        a, b, strength = np.uintp(pairs[e, 0]), np.uintp(pairs[e, 1]), strengths[e]
        # Row 0 takes what is not to be kept, since a branch would be mispredicted.
        partners[a * np.uintp(strength < weakest[a])], partners[b * np.uintp(strength < weakest[b])] = b, a
        weakest[a], weakest[b] = min(weakest[a], strength), min(weakest[b], strength)
    partners[0] = 0
    for region in range(len(table)):
        own, other = table[region], table[np.uintp(partners[region])]
        # Between equal sizes any statistic will do, so long as it is not the label.
        larger = (own[0] > other[0]) | (own[0] == other[0]) & (own[-1] > other[-1])
        weakest[region] = np.inf if larger else weakest[region]


@kernel
def _join(
    table: Floats,
    names: Ints,
    willing: Indices,
    partners: Ints,
    weakest: Floats,
    gained: Floats,
    order: Ints,
    removed: Floats,
    rows: Ints,
) -> int:
    """Add the willing to their partners where both are free, and close the gaps. Give each region's new row."""
    for region in range(len(table)):
        gained[region] = 0.0  # in pixels; -1 once it has joined another
    count = 0
    for small in willing:
        large = partners[small]
        if gained[small] == 0 and gained[large] >= 0 and 2 * gained[large] + table[small, 0] <= table[large, 0]:
            gained[large], gained[small] = gained[large] + table[small, 0], -1.0
            add(table[large], table[small], 1.0)
            order[count, 0], order[count, 1], removed[count] = names[small], names[large], weakest[small]
            count += 1
    count = 0
    for region in range(len(table)):
        rows[region], names[count] = count, names[region]
        for k in range(table.shape[1]):
            table[np.uintp(count), k] = table[region, k]
        count += gained[region] >= 0
    for region in range(len(table)):
        rows[region] = rows[partners[region] if gained[region] < 0 else region]
    return count
