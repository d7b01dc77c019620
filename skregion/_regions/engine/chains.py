"""The borders in a plane as chains of cracks between pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Indices, Ints
from ..._core.grid import Grid
from ..._core.jit import inline, kernel
from .morphology import on_border

#: A chain is cut after this many cracks.
LONGEST = 4096
#: One of fewer cracks than this is too short for a curve, and is left as it is.
SHORTEST = 6


class Chains(NamedTuple):
    """Chain i has the cracks from ``bounds[i]`` to ``bounds[i + 1]``, in order."""

    bounds: Indices
    closed: NDArray[np.bool_]
    pairs: Ints  #: (chains, 2) the regions on its two sides, the lower label first
    cells: Indices  #: each crack's pixel in the first region
    sides: NDArray[np.uint8]  #: and where the other lies: down, right, up or left
    steps: Indices  #: the offsets of those four


def trace(grid: Grid, labels: Ints) -> Chains:
    starts, steps = np.flatnonzero(on_border(grid, labels)), np.concatenate([grid.strides, -grid.strides])
    cells, sides = np.empty(2 * len(starts), np.intp), np.empty(2 * len(starts), np.uint8)
    bounds, closed = np.zeros(len(cells) // SHORTEST + 2, np.intp), np.empty(len(cells) // SHORTEST + 1, bool)
    count = _trace(labels, steps, starts, np.zeros(len(labels), np.uint8), bounds, closed, cells, sides)
    firsts, cracks = cells[bounds[:count]], bounds[count]
    pairs = np.stack([labels[firsts], labels[firsts + steps[sides[bounds[:count]]]]], 1)
    return Chains(bounds[: count + 1], closed[:count], pairs, cells[:cracks], sides[:cracks], steps)


@inline
def _follow(labels: Ints, steps: Indices, cell: int, side: int, turn: int) -> tuple[int, int]:
    """The next crack around the region of `cell`, forward (turn 1) or backward (turn -1)."""
    ahead = cell + steps[(side + turn) & 3]
    if labels[ahead] != labels[cell]:
        return cell, (side + turn) & 3
    if labels[ahead + steps[side]] != labels[cell]:
        return ahead, side
    return ahead + steps[side], (side - turn) & 3


@kernel
def _trace(
    labels: Ints,
    steps: Indices,
    starts: Indices,
    seen: NDArray[np.uint8],
    bounds: Indices,
    closed: NDArray[np.bool_],
    cells: Indices,
    sides: NDArray[np.uint8],
) -> int:
    count = 0
    for index in range(4 * len(starts)):
        cell, side = starts[index >> 2], index & 3
        other = labels[cell + steps[side]]
        if other <= labels[cell] or seen[cell] >> side & 1:
            continue
        for _ in range(LONGEST - 1):  # back to the chain's start
            back, back_side = _follow(labels, steps, cell, side, np.intp(-1))  # type: ignore[arg-type]
            if labels[back + steps[back_side]] != other or seen[back] >> back_side & 1:
                break
            cell, side = back, back_side
            if cell == starts[index >> 2] and side == index & 3:
                break
        start = end = bounds[count]
        while end - start < LONGEST and labels[cell + steps[side]] == other and not seen[cell] >> side & 1:
            seen[cell] |= 1 << side
            cells[end], sides[end] = cell, side
            end += 1
            cell, side = _follow(labels, steps, cell, side, np.intp(1))  # type: ignore[arg-type]
        closed[count], bounds[count + 1] = cell == cells[start] and side == sides[start], end
        count += end - start >= SHORTEST
    return count
