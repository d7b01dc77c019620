"""Join the tiles' refined pieces, and test each border once more."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph
from ..._tiling.partition import Partition
from ..engine.merge import AMONG_BORDERS, LENIENT, merge
from ..engine.necks import reunion
from ..judge.verdict import Stage, remembering
from .finish import Refined

#: Refined borders have passed the judge once, and go only at under these odds.
LEAST_FINAL_ODDS = 0.25
#: A region of fewer pixels than this needs even odds. A sliver on the ramp of an edge surely belongs to one side, and
#: the doubt about which gives both of its borders middling odds.
SLIVER = 64
#: Pieces of one region that a seam has parted join again unless their odds are over this.
ODDS_ON_A_SEAM = 10.0
#: Merging starts at this share of those odds,
START = 0.05
#: which rises by this factor in each round.
GROWTH = 2.5


def last_test(refined: Refined) -> Partition:
    problem, partition, origins, parents, _ = refined
    judge, graph = problem.judge(Stage.REFINED), _with_seams(partition, parents)
    odds = remembering(judge.probabilities, graph, Stage.REFINED)

    def verdict(graph: Graph, names: Ints) -> Floats:
        least = np.where(graph.table[graph.pairs, 0].min(1) < SLIVER, 1.0, LEAST_FINAL_ODDS)
        return odds(graph, names) / np.where(_on_seams(graph), ODDS_ON_A_SEAM, least)

    significant = problem.significance(LENIENT if origins.max() <= 2 else AMONG_BORDERS)
    criterion = reunion(judge.rules, graph, origins, significant, verdict, _on_seams)
    return partition.merged(merge(graph, criterion, start=START, growth=GROWTH))


def _with_seams(partition: Partition, parents: Indices) -> Graph:
    """Give both sides of each border a last sum: its length, if it is a seam through one of the `parents`."""
    table, pairs, sums = partition.graph
    (first, second), tiles = parents[pairs.T], partition.offsets.searchsorted(pairs.T)
    lengths = sums[:, :1] * ((first == second) & (first != 0) & (tiles[0] != tiles[1]))[:, None]
    return Graph(table, pairs, np.insert(sums, [1 + sums.shape[1] // 2, sums.shape[1]], lengths, axis=1))


def _on_seams(graph: Graph) -> NDArray[np.bool_]:
    return graph.sums[:, -1] > graph.sums[:, 0] / 2
