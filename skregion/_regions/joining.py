"""Join regions to their likeliest neighbours, but never two that hold different markers."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.graph import Graph
from .engine.merge import merge
from .engine.significance import Rules, border_measures

#: Any evidence is under this, in nats. A border that must stay is given an infinite one.
ANY_EVIDENCE = 1e100
#: Borders whose evidence is within this factor may be crossed in either order. Lowering it takes more rounds.
TOLERANCE = 1.5

#: Says which borders may be crossed, from the sizes and the tags on their two sides, each of shape (borders, 2).
Wanted = Callable[[Floats, Floats], NDArray[np.bool_]]


def join_likeliest(rules: Rules, graph: Graph, tags: Ints, wanted: Wanted) -> Ints:
    """Merge across the `wanted` borders, those with the least evidence first. Return each region's new label.

    A region's tag numbers the marker that it holds, from 1, and is 0 if it holds none.
    """

    def criterion(graph: Graph, names: Ints) -> Floats:
        table, pairs = graph.table, graph.pairs
        held = (table[:, -1] / np.maximum(table[:, -2], 1))[pairs]
        marked = held > 0
        open_ = np.flatnonzero(wanted(table[pairs, 0], held) & ~(marked.all(1) & (held[:, 0] != held[:, 1])))
        strengths = np.full(len(pairs), np.inf)
        strengths[open_] = border_measures(rules, np.ascontiguousarray(table[:, :-2]), pairs[open_])[0]
        # A region may take in several others in one round, so one with no marker is offered a single one that has.
        mixed = open_[marked[open_].sum(1) == 1]
        mixed = mixed[np.argsort(strengths[mixed], kind="stable")]
        best = np.unique(pairs[mixed][~marked[mixed]], return_index=True)[1]
        strengths[np.delete(mixed, best)] = np.inf
        return strengths

    # Two more columns, which add up as regions merge: how many members have a tag, and the sum of those tags.
    tagged = graph._replace(table=np.column_stack([graph.table, tags > 0, tags]))
    return merge(tagged, criterion, ANY_EVIDENCE, growth=TOLERANCE).lookup
