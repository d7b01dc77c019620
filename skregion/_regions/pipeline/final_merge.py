"""The last phase: join the tiles' refined pieces, and test each border once more."""

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph, Merges, least_of, perimeters
from ..._tiling.partition import Partition
from ..engine.merge import AMONG_BORDERS, LENIENT, Criterion, merge, significance
from ..engine.necks import CRUMB, reunion
from ..judge.sums import extents
from ..judge.verdict import SURE, Stage
from .handover import Lineage
from .problem import Problem

#: A border that has passed the judge once goes only if its odds of being an edge are now under this. One that
#: creeping has made needs even odds.
LEAST_FINAL_ODDS = 0.25
#: So does a border of a region of fewer pixels than this. A sliver on the ramp of an edge surely belongs to one side,
#: and the doubt about which gives both of its borders middling odds.
SLIVER = 64
#: Pieces of one region that a seam has parted join again unless their odds are over this.
ODDS_ON_A_SEAM = 10.0
#: Merging starts with the borders that have less than this share of the odds that they need.
START = 0.05


def final_merge(problem: Problem, partition: Partition, lineage: Lineage) -> Merges:
    """Remove the borders that are not significant in the noise as it is now known, or that the judge rejects."""
    judge, graph = problem.judge(Stage.REFINED), _with_seams(partition, lineage.parents)
    significant = problem.significance(LENIENT if lineage.origins.max() <= 2 else AMONG_BORDERS)
    beyond_stripes = _beyond_stripes(problem) if any(problem.noise.stripes) else None

    def verdict(graph: Graph, names: Ints) -> Floats:
        # Without levels the judge sees no profile, and cannot tell a new border from a contour line.
        is_new = np.equal(*lineage.parents[names][graph.pairs.T]) & bool(problem.model.levels)
        odds = judge.running_odds(graph, names)
        # A tiny region chose its whole outline, and pays for that against each neighbour.
        smaller = np.where(np.less(*graph.table[graph.pairs.T, 0]), *graph.pairs.T)
        lengths = np.where(graph.table[smaller, 0] < CRUMB, perimeters(graph)[smaller], graph.sums[:, 0])
        beyond_noise = np.maximum(significant(graph._replace(sums=lengths[:, None]), names), odds / SURE)
        if beyond_stripes is not None:
            beyond_noise = np.minimum(beyond_noise, beyond_stripes(graph, names))
        return np.minimum(odds / needed_odds(graph, is_new), beyond_noise)

    criterion = reunion(judge.rules, graph, lineage.origins, verdict, _on_seams)
    return merge(graph, criterion, start=START)


def needed_odds(graph: Graph, is_new: NDArray[np.bool_]) -> Floats:
    """The odds of being an edge that each border must have to stay."""
    least = np.where(is_new | (least_of(graph, graph.table[:, 0]) < SLIVER), 1.0, LEAST_FINAL_ODDS)
    return np.where(_on_seams(graph), ODDS_ON_A_SEAM, least)


def _beyond_stripes(problem: Problem) -> Criterion:
    """Significance in noise that has an offset in each line or slice.

    The offsets average out over a region's lines, and not over its pixels. So the variance of the difference between
    two regions' means is ``(1 / pixels_a + 1 / pixels_b) + share * (1 / lines_a + 1 / lines_b)`` times a pixel's.
    """
    significant = significance(problem.white_rules(), AMONG_BORDERS._replace(price=0.0))

    def criterion(graph: Graph, names: Ints) -> Floats:
        of_lines = 1 / extents(graph, problem.layout) @ problem.noise.stripes
        return significant(graph, names) / (1 + of_lines[graph.pairs].sum(1) / (1 / graph.table[graph.pairs, 0]).sum(1))

    return criterion


def _with_seams(partition: Partition, parents: Indices) -> Graph:
    """Give both sides of each border a last sum: its length, if it is a seam through one of the `parents`."""
    table, pairs, sums = partition.graph
    (first, second), tiles = parents[pairs.T], partition.offsets.searchsorted(pairs.T)
    lengths = sums[:, :1] * ((first == second) & (first != 0) & (tiles[0] != tiles[1]))[:, None]
    return Graph(table, pairs, np.insert(sums, [1 + sums.shape[1] // 2, sums.shape[1]], lengths, axis=1))


def _on_seams(graph: Graph) -> NDArray[np.bool_]:
    return graph.sums[:, -1] > graph.sums[:, 0] / 2
