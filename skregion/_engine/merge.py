"""Phase C: merge across weak borders, the weakest first."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints, add
from .._core.graph import Graph, contract, unite
from .._core.jit import kernel
from .significance import Rules, confidence_threshold, cost, cost_with, evidence_of_costs, face_price, per_pixel

#: Gives each border's strength: what it has over what it needs, so that a border under 1 is weak. It is also
#: told the label that each region, or the largest of its members, had when merging began.
Criterion = Callable[[Graph, Ints], Floats]


class Demands(NamedTuple):
    """What a border must show beyond the confidence threshold, in nats."""

    price: float  #: times the `face_price` of its length
    extra: float
    large: float  #: more for regions of `LARGE` independent pixels, whose faint borders windows find in better shape


#: Set so that noise is split less often than alpha; examples/benchmarks/false_alarms.py measures that. Strict is for
#: what grew from the pruned quadtree, and lenient for what grew from windows, which were significant as they stood.
STRICT, LENIENT = Demands(0.7, 3.0, 35.0), Demands(0.07, 0.0, 0.0)
#: Among other borders, a false one may have lived on their misplaced pixels, or be one of many seams between tiles.
AMONG_BORDERS = Demands(0.3, 4.0, 5.0)
#: Regions smaller than any window always pay in full.
SMALL, LARGE = 100, 1000


class Merges(NamedTuple):
    graph: Graph  #: what is left, renumbered in the order of each union's lowest label
    lookup: Ints  #: new label for each old one
    order: Ints  #: (merges, 2) old labels, in the order in which they were joined


def merge(
    graph: Graph,
    criterion: Criterion,
    limit: float = 1.0,
    start: float = 0.2,
    growth: float = 2.5,
    leftover: float = 0.0,
) -> Merges:
    """Merge until no border's strength is under `limit`, or a round there takes a share under `leftover`.

    The work goes in rounds, under a bar that rises from `start` by the factor `growth`. In each, a region may join a
    neighbour no smaller than itself across its weakest border, and no region more than doubles. A round is linear in
    the number of borders, even if one region has most of them.
    """
    regions = len(graph.table)
    graph, names = graph._replace(table=graph.table.copy()), np.arange(regions, dtype=np.int32)
    (partners, rows), work = np.empty((2, regions), np.int32), np.empty((2, regions))
    order, bar = np.empty((regions, 2), np.int32), start / growth
    while len(graph.pairs):
        strengths, count = criterion(graph, names), len(names)
        least = strengths.min()
        if not least < limit:
            break
        bar = min(limit, growth * max(bar, least))
        _choose(graph.pairs, strengths, bar, graph.table, partners, work)
        left = _join(graph.table, names, partners, order[regions - count :], rows)
        graph, names = contract(Graph(graph.table[:left], graph.pairs, graph.sums), rows), names[:left]
        if bar == limit and count - left < leftover * count:
            break
    order = order[: regions - len(names)]
    lookup, table = unite(regions, order), np.empty_like(graph.table)
    table[lookup[names]] = graph.table
    return Merges(contract(graph._replace(table=table), lookup[names]), lookup, order)


def significance(rules: Rules, demands: Demands) -> Criterion:
    """A border's evidence over what it needs: the confidence threshold, and the price of its freedom to creep."""
    if rules.ndim == 1 and not rules.published:  # a point has no length to pay with
        demands = demands._replace(extra=demands.extra + 2.5)

    def criterion(graph: Graph, names: Ints) -> Floats:
        strengths, own = np.empty(len(graph.pairs)), np.empty((len(graph.table), 2))
        _significance(rules, demands, graph.table, graph.pairs, graph.sums, own, strengths)
        return strengths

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
        # A few outliers are no region; but they go last, so that the pixels of a thin line have found each other.
        out[e] = min(evidence, max(0.9 * needed, rules.most_per_pixel * smaller)) / needed


@kernel
def _choose(pairs: Ints, strengths: Floats, bar: float, table: Floats, partners: Ints, work: Floats) -> None:
    """Give each region the one that it joins in this round, which for most is itself."""
    sizes, weakest, gained = table[:, 0], work[0], work[1]
    for region in range(len(sizes)):
        partners[region], weakest[region], gained[region] = region, np.inf, 0.0
    for e in range(len(pairs)):
        a, b, strength = pairs[e, 0], pairs[e, 1], strengths[e]
        partners[a] = b if strength < weakest[a] else partners[a]
        partners[b] = a if strength < weakest[b] else partners[b]
        weakest[a], weakest[b] = min(weakest[a], strength), min(weakest[b], strength)
    for small in range(len(sizes)):
        large = partners[small] if weakest[small] <= bar else small
        free = gained[small] == 0 and (large > small or partners[large] == large)
        if large != small and free and gained[large] + sizes[small] <= sizes[large]:
            gained[large] += sizes[small]
        else:
            partners[small] = small


@kernel
def _join(table: Floats, names: Ints, partners: Ints, order: Ints, rows: Ints) -> int:
    """Add each region to its partner and close the gaps. Give each one's new row, and return the number of rows."""
    count = 0
    for region in range(len(table)):
        if partners[region] != region:
            add(table[partners[region]], table[region], 1.0)
            order[count, 0], order[count, 1] = names[region], names[partners[region]]
            count += 1
    count = 0
    for region in range(len(table)):
        rows[region], names[count] = count, names[region]
        for k in range(table.shape[1]):
            table[count, k] = table[region, k]
        count += partners[region] == region
    for region in range(len(table)):
        rows[region] = rows[partners[region]]
    return count
