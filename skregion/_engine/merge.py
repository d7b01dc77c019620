"""Phase C: merge across weak borders, the weakest first."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .jit import kernel
from .regions import Graph, contract, unite
from .significance import (
    Floats,
    Ints,
    Rules,
    add,
    confidence_threshold,
    cost,
    cost_with,
    face_price,
    per_pixel,
)

#: Gives each border's strength: what it has over what it needs, so that a border under 1 is weak.
Criterion = Callable[[Graph], Floats]


class Demands(NamedTuple):
    """What a border must show beyond the confidence threshold, in nats."""

    price: float  #: times the `face_price` of its length
    extra: float
    large: float  #: more for regions of `LARGE` independent pixels, whose faint borders windows find in better shape


#: Set so that noise is split less often than alpha; examples/benchmarks/false_alarms.py measures that. Strict is for
#: what grew from the pruned quadtree, lenient once significant windows have been added, and last after refinement,
#: which undoes the fit to the noise.
STRICT, LENIENT, LAST = Demands(0.7, 3.0, 35.0), Demands(0.2, 1.0, 0.0), Demands(0.1, 0.0, 0.0)
#: Regions smaller than any window always pay in full.
SMALL, LARGE = 100, 1000


class Merges(NamedTuple):
    graph: Graph  #: what is left, renumbered in the order of each union's lowest label
    lookup: Ints  #: new label for each old one
    order: Ints  #: (merges, 2) old labels, in the order in which they were joined


def merge(graph: Graph, criterion: Criterion, limit: float = 1.0, start: float = 0.1, growth: float = 1.6) -> Merges:
    """Merge until no border's strength is under `limit`.

    The work goes in rounds, under a bar that rises from `start` by the factor `growth`. In each, a region may join a
    neighbour no smaller than itself across its weakest border, and no region more than doubles. A round is linear in
    the number of borders, even if one region has most of them.
    """
    regions = len(graph.table)
    graph = graph._replace(table=graph.table.copy())
    owners, weakest = np.arange(regions, dtype=np.int32), np.full(regions, -1, np.int32)
    order, gained = np.empty((regions, 2), np.int32), np.zeros(regions)
    done, bar = 0, start / growth
    while len(graph.pairs):
        strengths = criterion(graph)
        least = strengths.min()
        if not least < limit:
            break
        bar = min(limit, growth * max(bar, least))
        done += _join(graph.table, graph.pairs, strengths, bar, weakest, gained, owners, order[done:])
        graph = contract(graph, owners)
    lookup = unite(regions, order[:done])
    alive = np.flatnonzero(owners == np.arange(regions))
    table = np.empty((len(alive), graph.table.shape[1]))
    table[lookup[alive]] = graph.table[alive]
    return Merges(contract(graph, lookup)._replace(table=table), lookup, order[:done])


def significance(rules: Rules, demands: Demands) -> Criterion:
    """A border's evidence over what it needs: the confidence threshold, and the price of its freedom to creep."""
    if rules.ndim == 1 and not rules.published:  # a point has no length to pay with
        demands = demands._replace(extra=demands.extra + 2.5)

    def criterion(graph: Graph) -> Floats:
        strengths, costs = np.empty(len(graph.pairs)), np.full(len(graph.table), np.nan)
        _significance(rules, demands, graph.table, graph.pairs, graph.sums, costs, strengths)
        return strengths

    return criterion


@kernel
def _significance(
    rules: Rules, demands: Demands, table: Floats, pairs: Ints, sums: Floats, costs: Floats, out: Floats
) -> None:
    for e in range(len(pairs)):
        for region in pairs[e]:
            if np.isnan(costs[region]):
                costs[region] = cost(rules, table[region])
        a, b = table[pairs[e, 0]], table[pairs[e, 1]]
        evidence = max(0.0, cost_with(rules, a, b, 1.0) - costs[pairs[e, 0]] - costs[pairs[e, 1]]) / rules.area
        smaller = min(a[0], b[0])
        strictness = 0.0 if rules.published else 1 - smaller / SMALL
        needed = confidence_threshold(rules, smaller) + max(demands.extra, strictness * STRICT.extra)
        price = max(demands.price, strictness * STRICT.price)
        needed += price * sums[e, 0] * face_price(rules, per_pixel(evidence, a[0], b[0]))
        needed += demands.large * min(1.0, smaller / rules.area / LARGE)
        # A few outliers are no region; but they go last, so that the pixels of a thin line have found each other.
        out[e] = min(evidence / needed, max(0.9, rules.most_per_pixel * smaller / needed))


@kernel
def _join(
    table: Floats, pairs: Ints, strengths: Floats, bar: float, weakest: Ints, gained: Floats, owners: Ints, order: Ints
) -> int:
    for e in range(len(pairs)):
        if strengths[e] <= bar:
            for region in pairs[e]:
                if weakest[region] < 0 or strengths[e] < strengths[weakest[region]]:
                    weakest[region] = e
    count = 0
    for small in range(len(table)):
        e, weakest[small] = weakest[small], -1
        if e < 0 or gained[small] > 0:
            continue
        large = pairs[e, 0] + pairs[e, 1] - small
        if owners[large] == large and gained[large] + table[small, 0] <= table[large, 0]:
            gained[large] += table[small, 0]
            owners[small], order[count, 0], order[count, 1] = large, small, large
            count += 1
    for m in range(count):
        add(table[order[m, 1]], table[order[m, 0]], 1.0)
        gained[order[m, 1]] = 0.0
    return count
