"""The two rules of the paper that the default replaces: its seeds (section 3.1) and second merging criterion (3.3)."""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Ints
from ..._core.graph import Graph
from ..._core.grid import Family, Level
from ..._core.jit import kernel
from . import quadtree
from .merge import Criterion, Demands, significance
from .significance import PUBLISHED_BASE, PUBLISHED_STRICTEST, Rules, border_measures

#: The confidence threshold alone.
DEMANDS = Demands(0.0, 0.0, 0.0)


def seed(rules: Rules, base: Level) -> None:
    """Label the cells of greatest local discriminability, and those that lie between them."""
    levels = quadtree.build(base, None if max(base.grid.shape) > quadtree.TOP_CELLS else 1)
    plant(levels, peaks(rules, levels))


def peaks(rules: Rules, levels: list[Level]) -> list[NDArray[np.bool_]]:
    """Flag the cells that hold a smaller one of greater local discriminability, for each level above the base.

    A cell's local discriminability is the greatest between it and a neighbour across a face, if that is significant.
    The cells that stay whole are then the maxima through all scales, and what lies between them.
    """
    splits, best = [], _local_discriminability(rules, levels[0])
    for below, level in itertools.pairwise(levels):
        family, within = below.grid.family, np.zeros(level.grid.size)
        columns = np.arange(family.width)
        children = np.add.outer(family.children, 2 * columns)
        within[np.add.outer(family.parents, columns)] = functools.reduce(
            np.maximum, (best[children + corner] for corner in family.corners)
        )
        own = _local_discriminability(rules, level)
        splits.append(within > own)
        best = np.maximum(own, within)
    return splits


def plant(levels: list[Level], splits: list[NDArray[np.bool_]]) -> None:
    """Give each leaf of the tree a label of its own, in the base level."""
    top = levels[-1].labels
    first = int(levels[0].labels.max()) + 1
    leaves = np.where(top != 0, np.cumsum(top != 0, dtype=np.int32) + np.int32(first), np.int32(0))
    count, opened = int(leaves.max()), np.ones(len(top), bool)
    for below, level, split in reversed(list(zip(levels, levels[1:], splits, strict=False))):
        children, children_opened = below.labels.copy(), np.zeros(below.grid.size, bool)
        count = _plant(below.grid.family, level.labels, leaves, split & opened, children, children_opened, count)
        leaves, opened = children, children_opened
    levels[0].labels[:] = leaves


@kernel
def _plant(
    family: Family,
    owners: Ints,
    leaves: Ints,
    split: NDArray[np.bool_],
    children: Ints,
    opened: NDArray[np.bool_],
    count: int,
) -> int:
    for row in range(len(family.parents)):
        for x in range(family.width):
            cell = family.parents[row] + x
            owner, leaf, is_split = owners[cell], leaves[cell], split[cell]
            for corner in family.corners:
                child = family.children[row] + 2 * x + corner
                if children[child] == 0:
                    continue
                if is_split or children[child] != owner:
                    count += 1
                    children[child], opened[child] = count, True
                else:
                    children[child] = leaf
    return count


def _local_discriminability(rules: Rules, level: Level) -> Floats:
    best, table = np.zeros(level.grid.size), np.ascontiguousarray(level.stats.T)
    if table[:, 0].max() <= 1:  # a single pixel has no variance to test
        return best
    for stride in level.grid.strides:
        cells = np.flatnonzero((level.labels[:-stride] != 0) & (level.labels[stride:] != 0))
        evidence, _ = border_measures(rules, table, np.stack([cells, cells + stride], 1).astype(np.int32))
        surprise = np.maximum(PUBLISHED_BASE, PUBLISHED_STRICTEST - np.log(table[cells, 0]))
        evidence[evidence < rules.offset + rules.slope * surprise] = 0
        for end in cells, cells + stride:
            best[end] = np.maximum(best[end], evidence)
    return best


def both_criteria(rules: Rules, levels: list[Level], regions: int) -> Criterion:
    """A border is weak if it is not significant, or if a side holds no quadtree cell as large as its magic number."""
    room = np.ones(regions)
    for height, level in enumerate(levels):
        size = 2.0 ** (height * rules.ndim)
        room[level.labels[level.stats[0] == size]] = size
    significant = significance(rules, DEMANDS)

    def criterion(graph: Graph, names: Ints) -> Floats:
        strengths = significant(graph, names)
        elements = room[names[graph.pairs]].min(1) / border_measures(rules, graph.table, graph.pairs)[1]
        # The second criterion waits until the first has had its say.
        return np.where((strengths >= 1) & (elements < 1), 0.999 + 0.001 * elements, strengths)

    return criterion
