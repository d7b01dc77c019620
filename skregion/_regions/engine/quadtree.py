"""The quadtree (an octree for volumes) as one grid a level, without pointers.

Every grid is flat and has a rim of excluded cells, so a neighbour is an offset and no kernel knows the number of axes.
A coarse cell belongs to the region that holds most of it, and carries only that region's pixels.
"""

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.grid import Family, Level
from ..._core.jit import kernel

#: The top level has at most this many cells along its longest axis.
TOP_CELLS = 4


def build(base: Level, height: int | None = None) -> list[Level]:
    """Return the levels from `base` upward: `height` more of them, or up to the top."""
    levels = [base]
    while len(levels) <= height if height is not None else max(levels[-1].grid.shape) > TOP_CELLS:
        grid, labels, stats = levels[-1]
        above = Level(grid.parent, np.zeros(grid.parent.size, np.int32), np.zeros((len(stats), grid.parent.size)))
        _gather(grid.family, labels, stats, above.labels, above.stats)
        levels.append(above)
    return levels


def hand_down(below: Level, before: Ints, after: Ints) -> None:
    """Give each changed cell's new label to the children that it carried."""
    _hand_down(below.grid.family, below.labels, before, after)


@kernel
def _gather(family: Family, labels: Ints, stats: Floats, parent_labels: Ints, parent_stats: Floats) -> None:
    corners, width = family.corners, family.width
    for row in range(len(family.parents)):
        parent, child = family.parents[row], family.children[row]
        owners, firsts = parent_labels[parent : parent + width], labels[child:]
        for x in range(width):
            owners[x] = firsts[np.uintp(2 * x)]
        for c in range(0, len(corners), 2):  # -1 marks a cell that lies on a border
            line = labels[child + corners[c] :]
            for x in range(width):
                left, right, owner = line[np.uintp(2 * x)], line[np.uintp(2 * x + 1)], owners[x]
                owners[x] = owner if (left == owner) & (right == owner) else np.int32(-1)
        for x in range(width):
            first, most = child + 2 * x, -1.0
            for c in range(len(corners) if owners[x] < 0 else 0):
                label, held = labels[np.uintp(first + corners[c])], 0.0
                for k in range(len(corners)):
                    other = np.uintp(first + corners[k])
                    held += stats[0, other] * (labels[other] == label)
                owners[x], most = label if held > most else owners[x], max(held, most)
        for c in range(0, len(corners), 2):
            line = labels[child + corners[c] :]
            for k in range(len(stats)):
                source, target = stats[k][child + corners[c] :], parent_stats[k][parent:]
                for x in range(width):
                    left, right = np.uintp(2 * x), np.uintp(2 * x + 1)
                    target[x] += source[left] * (line[left] == owners[x]) + source[right] * (line[right] == owners[x])


@kernel
def _hand_down(family: Family, labels: Ints, before: Ints, after: Ints) -> None:
    for row in range(len(family.parents)):
        old, new = before[family.parents[row] :], after[family.parents[row] :]
        for x in range(family.width):
            if old[x] != new[x]:
                for corner in family.corners:
                    child = family.children[row] + 2 * x + corner
                    if labels[child] == old[x]:
                        labels[child] = new[x]
