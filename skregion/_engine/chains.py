"""A border in a plane as a chain of cracks between pixels, and what the pixels across each crack say."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import inline
from .significance import Floats, Indices, Ints, Rules, add, clear, cost_with, evidence

#: Longer chains are cut, and shorter ones left as they are.
LONGEST, SHORTEST = 4096, 6
#: The most pixels that are read on each side of a crack.
DEEPEST = 32
#: The size given to the two mixtures, so that one more pixel changes their fit by next to nothing.
MIXTURE_SIZE = 1e4
#: Shading along a chain is averaged this many cracks each way, and believed beyond this multiple of its noise.
STRETCH, SHADING_MARGIN = 10, 3.5


class Chain(NamedTuple):
    """Room for one chain. Crack i lies between `cells[i]` and its neighbour in direction `sides[i]`."""

    cells: Indices
    sides: Indices
    nodes: Indices  #: the curve's node nearest to each crack
    points: Floats  #: (cracks, 2) midpoints
    depths: Indices  #: (cracks, 2) pixels of each region that lie in line with the crack
    shares: Floats  #: (cracks, 2 * DEEPEST) how much of each of those looks like the first region, less one half
    running: Floats  #: (cracks + 1, 3) running sums
    mixtures: Floats  #: (4, statistics)


@inline
def direction(side: int) -> tuple[int, int]:
    return (1 - side, 0) if side % 2 == 0 else (0, 2 - side)


@inline
def _follow(labels: Ints, steps: Indices, cell: int, side: int, turn: int) -> tuple[int, int]:
    """The next crack around the region of `cell`, forward (turn 1) or backward (turn 3)."""
    ahead = cell + steps[(side + turn) & 3]
    if labels[ahead] != labels[cell]:
        return cell, (side + turn) & 3
    if labels[ahead + steps[side]] != labels[cell]:
        return ahead, side
    return ahead + steps[side], (side - turn) & 3


@inline
def trace(
    labels: Ints, steps: Indices, seen: NDArray[np.uint8], cell: int, side: int, chain: Chain
) -> tuple[int, bool]:
    """Record the chain through one crack. Return its length and whether it is closed."""
    other, first_cell, first_side = labels[cell + steps[side]], cell, side
    for _ in range(LONGEST - 1):
        back, back_side = _follow(labels, steps, cell, side, 3)
        if labels[back + steps[back_side]] != other or seen[back] >> back_side & 1:
            break
        cell, side = back, back_side
        if cell == first_cell and side == first_side:
            break
    count, y, x = 0, 0.0, 0.0
    while count < LONGEST and labels[cell + steps[side]] == other and not seen[cell] >> side & 1:
        seen[cell] |= 1 << side
        dy, dx = direction((side + 1) & 3)
        chain.cells[count], chain.sides[count] = cell, side
        chain.points[count, 0], chain.points[count, 1] = y + dy / 2, x + dx / 2
        count, y, x = count + 1, y + dy, x + dx
        cell, side = _follow(labels, steps, cell, side, 1)
    return count, cell == chain.cells[0] and side == chain.sides[0]


@inline
def pixel(chain: Chain, steps: Indices, crack: int, region: int, depth: int) -> int:
    """The pixel `depth` places from a crack, in the first region (0) or the second (1)."""
    return chain.cells[crack] + (depth + 1 if region else -depth) * steps[chain.sides[crack]]


@inline
def slot_of(region: int, depth: int) -> int:
    return DEEPEST + depth if region else DEEPEST - 1 - depth


@inline
def unmix(
    rules: Rules, labels: Ints, stats: Floats, table: Floats, steps: Indices, chain: Chain, count: int, reach: int
) -> bool:
    """Fill in the depths and shares. Return False if the two sides look alike."""
    sides, blends = chain.mixtures[:2], chain.mixtures[2:]
    for region in range(2):
        label = labels[pixel(chain, steps, 0, region, 0)]
        clear(sides[region])
        for crack in range(count):
            depth = 1
            while depth < reach and labels[pixel(chain, steps, crack, region, depth)] == label:
                depth += 1
            chain.depths[crack, region] = depth
            if depth == reach:
                add(sides[region], stats[:, pixel(chain, steps, crack, region, depth - 1)], 1.0)
        # A region that is not the same throughout is represented by its pixels along this chain.
        if sides[region, 0] < 4 or evidence(rules, sides[region], table[label]) < 4 + rules.dof:
            clear(sides[region])
            add(sides[region], table[label], 1.0)
    # Two even-handed mixtures have the same spread, so the side with more variance cannot take a blurred edge.
    for region in range(2):
        clear(blends[region])
        add(blends[region], sides[region], 0.6 * MIXTURE_SIZE / sides[region, 0])
        add(blends[region], sides[1 - region], 0.4 * MIXTURE_SIZE / sides[1 - region, 0])
    first, second = _leaning(rules, blends, sides[0]), _leaning(rules, blends, sides[1])
    if not first - second > 1e-9:
        return False
    middle, scale = (first + second) / 2, 1 / (first - second)
    for crack in range(count):
        for region in range(2):
            for depth in range(reach):
                share = 0.5 - region
                if depth < chain.depths[crack, region]:
                    value = stats[:, pixel(chain, steps, crack, region, depth)]
                    share = (
                        cost_with(rules, blends[1], value, 1.0) - cost_with(rules, blends[0], value, 1.0) - middle
                    ) * scale
                chain.shares[crack, slot_of(region, depth)] = share
    return True


@inline
def _leaning(rules: Rules, blends: Floats, stats: Floats) -> float:
    """How much better the first blend explains an average pixel of `stats` than the second, plus a constant."""
    return cost_with(rules, blends[1], stats, 1 / stats[0]) - cost_with(rules, blends[0], stats, 1 / stats[0])


@inline
def level_out(chain: Chain, count: int, reach: int, extent: float) -> float:
    """Take out shading along the chain as far as it exceeds the noise. Return the variance of a share."""
    shares, running = chain.shares, chain.running
    clear(running[0])
    squares = steps = 0.0
    for crack in range(count):
        level = 0.0
        for region in range(2):
            outer, inner = shares[crack, slot_of(region, reach - 1)], shares[crack, slot_of(region, reach - 2)]
            level += outer / 2
            squares += (outer + region - 0.5) ** 2
            steps += (outer - inner) ** 2
        running[crack + 1, 0] = running[crack, 0] + level
    noise = steps / (4 * count) * extent
    spread = 0.0
    for crack in range(count):
        low, high = max(0, crack - STRETCH), min(count, crack + STRETCH + 1)
        running[crack, 1] = (running[high, 0] - running[low, 0]) / (high - low)
        spread += running[crack, 1] ** 2 * (high - low)
    trust = max(0.0, 1 - SHADING_MARGIN * count * noise / 2 * extent / max(spread, 1e-12))
    removed = 0.0
    for crack in range(count):
        level = trust * running[crack, 1]
        removed += level * level
        for slot in range(DEEPEST - reach, DEEPEST + reach):
            shares[crack, slot] -= level
    return max(squares / (2 * count) - removed / count, 1e-6)


@inline
def reliability(chain: Chain, count: int, variance: float) -> tuple[float, float]:
    """The log odds that one unit of share is worth next to the border, where blur lowers it, and the contrast."""
    contrast = squares = 0.0
    for crack in range(count):
        first, second = chain.shares[crack, DEEPEST - 1], chain.shares[crack, DEEPEST]
        contrast += (first - second) / count
        squares += (first**2 + second**2) / (2 * count)
    return min(1 / variance, max(contrast, 0.0) / max(squares - contrast**2 / 4, 1e-9)), contrast
