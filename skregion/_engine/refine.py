"""Place each border where the evidence pooled along it says that it lies.

In each plane of the image a border is a chain of cracks between pixels. The pixels across each crack are unmixed into
the share that belongs to either side, which says where the border crosses that line. A curve is fitted to those
crossings, keeping at each scale only the detail that stands out from their noise, so straight stretches pool over their
whole length and corners survive. Each pixel then weighs its own evidence against its distance from the curve.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .creep import on_border
from .curves import Curve, fit_curve, new_curve, prepare_curve
from .jit import inline, kernel
from .quadtree import Level
from .significance import Floats, Indices, Ints, Rules, add, clear, cost, cost_with, evidence, per_pixel
from .tuning import T

#: Longer chains are cut, and shorter ones left as they are.
LONGEST, SHORTEST = 4096, 6
#: The most pixels that are read on each side of a crack.
DEEPEST = 32
#: The size given to the two mixtures, so that one more pixel changes their fit by next to nothing.
MIXTURE_SIZE = 1e4


class Chain(NamedTuple):
    """Room for one chain. Crack i lies between `cells[i]` and its neighbour in direction `sides[i]`."""

    cells: Indices
    sides: Indices
    nodes: Indices  #: the curve's node nearest to each crack
    points: Floats  #: (cracks, 2) midpoints
    depths: Indices  #: (cracks, 2) pixels of each region that lie in line with the crack
    shares: Floats  #: (cracks, 2 * DEEPEST) how much of each of those looks like the first region, less one half
    running: Floats  #: (cracks + 1, 4) running sums
    mixtures: Floats  #: (4, statistics)


def refine(rules: Rules, level: Level, table: Floats, P: Floats) -> None:
    """Move the borders in `level.labels`, in the planes of each pair of axes in turn."""
    indices = [np.empty(LONGEST, np.intp) for _ in range(3)]
    chain = Chain(
        *indices,
        np.empty((LONGEST, 2)),
        np.empty((LONGEST, 2), np.intp),
        np.zeros((LONGEST, 2 * DEEPEST)),
        np.empty((LONGEST + 1, 4)),
        np.empty((4, table.shape[1])),
    )
    curve = new_curve(LONGEST)
    for down, right in itertools.combinations(level.grid.strides, 2):
        steps, before = np.array([down, right, -down, -right]), level.labels.copy()
        starts, seen = np.flatnonzero(on_border(level.grid, before)), np.zeros(len(before), np.uint8)
        _refine(rules, before, level.stats, table, steps, starts, seen, chain, curve, level.labels, P)


@inline
def _direction(side: int) -> tuple[int, int]:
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
def _trace(labels: Ints, steps: Indices, seen: NDArray[np.uint8], cell: int, side: int, chain: Chain) -> tuple[int, bool]:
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
        dy, dx = _direction((side + 1) & 3)
        chain.cells[count], chain.sides[count] = cell, side
        chain.points[count, 0], chain.points[count, 1] = y + dy / 2, x + dx / 2
        count, y, x = count + 1, y + dy, x + dx
        cell, side = _follow(labels, steps, cell, side, 1)
    return count, cell == chain.cells[0] and side == chain.sides[0]




@inline
def _pixel(chain: Chain, steps: Indices, crack: int, region: int, depth: int) -> int:
    """The pixel `depth` places from a crack, in the first region (0) or the second (1)."""
    return chain.cells[crack] + (depth + 1 if region else -depth) * steps[chain.sides[crack]]


@inline
def _slot(region: int, depth: int) -> int:
    return DEEPEST + depth if region else DEEPEST - 1 - depth


@inline
def _unmix(
    rules: Rules, labels: Ints, stats: Floats, table: Floats, steps: Indices, chain: Chain, count: int, reach: int, P
) -> bool:
    """Fill in the depths and shares. Return False if the two sides look alike."""
    sides, blends = chain.mixtures[:2], chain.mixtures[2:]
    for region in range(2):
        label = labels[_pixel(chain, steps, 0, region, 0)]
        clear(sides[region])
        for crack in range(count):
            depth = 1
            while depth < reach and labels[_pixel(chain, steps, crack, region, depth)] == label:
                depth += 1
            chain.depths[crack, region] = depth
            if depth == reach:
                add(sides[region], stats[:, _pixel(chain, steps, crack, region, depth - 1)], 1.0)
        # A region that is not the same throughout is represented by its pixels along this chain.
        if sides[region, 0] < 4 or evidence(rules, sides[region], table[label]) < P[0] + rules.dof:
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
                    pixel = stats[:, _pixel(chain, steps, crack, region, depth)]
                    share = (cost_with(rules, blends[1], pixel, 1.0) - cost_with(rules, blends[0], pixel, 1.0) - middle) * scale
                chain.shares[crack, _slot(region, depth)] = share
    return True


@inline
def _leaning(rules: Rules, blends: Floats, stats: Floats) -> float:
    """How much better the first blend explains an average pixel of `stats` than the second, plus a constant."""
    return cost_with(rules, blends[1], stats, 1 / stats[0]) - cost_with(rules, blends[0], stats, 1 / stats[0])


@inline
def _level_out(rules: Rules, chain: Chain, count: int, reach: int, P) -> float:
    """Take out shading along the chain as far as it exceeds the noise. Return the variance of a share."""
    shares, running = chain.shares, chain.running
    clear(running[0])
    squares = steps = 0.0
    for crack in range(count):
        level = 0.0
        for region in range(2):
            outer, inner = shares[crack, _slot(region, reach - 1)], shares[crack, _slot(region, reach - 2)]
            level += outer / 2
            squares += (outer + region - 0.5) ** 2
            steps += (outer - inner) ** 2
        running[crack + 1, 0] = running[crack, 0] + level
    noise = steps / (4 * count) * math.sqrt(P[19])
    half = int(P[1])
    spread = 0.0
    for crack in range(count):
        low, high = max(0, crack - half), min(count, crack + half + 1)
        running[crack, 1] = (running[high, 0] - running[low, 0]) / (high - low)
        spread += running[crack, 1] ** 2 * (high - low)
    trust = max(0.0, 1 - P[2] * count * noise / 2 * math.sqrt(P[19]) / max(spread, 1e-12))
    removed = 0.0
    for crack in range(count):
        level = trust * running[crack, 1]
        removed += level * level
        for slot in range(DEEPEST - reach, DEEPEST + reach):
            shares[crack, slot] -= level
    return max(squares / (2 * count) - removed / count, 1e-6)


@inline
def _crossing(shares: Floats, guess: float, half_width: float, reach: int) -> float:
    """Where the border crosses one line of pixels: the first region's mass in a window around `guess` says."""
    low, high = DEEPEST + max(guess - half_width, -reach), DEEPEST + min(guess + half_width, reach)
    mass = 0.0
    for slot in range(int(low), int(math.ceil(high))):
        mass += shares[slot] * (min(high, slot + 1.0) - max(low, float(slot)))
    return guess + mass


@inline
def _ahead(chain: Chain, curve: Curve, crack: int) -> tuple[float, float]:
    """How far the curve lies beyond a crack along its normal, and the cosine between that and the crack's line."""
    node = chain.nodes[crack]
    normal_y, normal_x = curve.normals[node, 0], curve.normals[node, 1]
    dy, dx = _direction(chain.sides[crack])
    distance = normal_y * (curve.points[node, 0] - chain.points[crack, 0])
    distance += normal_x * (curve.points[node, 1] - chain.points[crack, 1])
    return distance, normal_y * dy + normal_x * dx


@inline
def _place_nodes(chain: Chain, curve: Curve, count: int, spacing: float) -> int:
    """Start the curve with evenly spaced nodes, each the mean of its cracks."""
    lengths = chain.running[:, 2]
    lengths[0] = 0.5
    for crack in range(1, count):
        lengths[crack] = lengths[crack - 1] + (1.0 if chain.sides[crack] == chain.sides[crack - 1] else 0.707)
    total = lengths[count - 1] + 0.5
    nodes = max(4, int(total / spacing))
    for node in range(nodes):
        curve.targets[node, 0] = curve.targets[node, 1] = curve.weights[node] = 0.0
    for crack in range(count):
        node = chain.nodes[crack] = int(lengths[crack] / total * nodes)
        add(curve.targets[node], chain.points[crack], 1.0)
        curve.weights[node] += 1
    for node in range(nodes):
        for axis in range(2):
            curve.targets[node, axis] /= curve.weights[node]
    return nodes


@inline
def _aim(chain: Chain, curve: Curve, count: int, nodes: int, half_width: float, reach: int, gain: float) -> None:
    """Set each node's target to the mean crossing of its cracks."""
    for node in range(nodes):
        curve.offsets[node], curve.weights[node] = 0.0, 0.05
    for crack in range(count):
        distance, cosine = _ahead(chain, curve, crack)
        if cosine > 0.3:
            width = min(half_width / cosine, reach - 0.5)
            guess = min(max(distance / cosine, width - reach), reach - width)
            curve.offsets[chain.nodes[crack]] += cosine**3 * (cosine * _crossing(chain.shares[crack], guess, width, reach) - distance)
            curve.weights[chain.nodes[crack]] += cosine**3
    for node in range(nodes):
        for axis in range(2):
            shift = gain * curve.normals[node, axis] * curve.offsets[node] / curve.weights[node]
            curve.targets[node, axis] = curve.points[node, axis] + shift


@inline
def _reliability(chain: Chain, count: int, variance: float) -> tuple[float, float]:
    """The log odds that one unit of share is worth next to the border, where blur lowers the contrast."""
    contrast = squares = 0.0
    for crack in range(count):
        first, second = chain.shares[crack, DEEPEST - 1], chain.shares[crack, DEEPEST]
        contrast += (first - second) / count
        squares += (first**2 + second**2) / (2 * count)
    return min(1 / variance, max(contrast, 0.0) / max(squares - contrast**2 / 4, 1e-9)), contrast


@kernel
def _refine(
    rules: Rules,
    labels: Ints,
    stats: Floats,
    table: Floats,
    steps: Indices,
    starts: Indices,
    seen: NDArray[np.uint8],
    chain: Chain,
    curve: Curve,
    out: Ints,
    P: Floats,
) -> None:
    extent = P[19] ** (1 / rules.ndim)
    correlation = (extent - 1) / (extent + 1)  # of neighbours, were the noise autoregressive
    for index in range(4 * len(starts)):
        cell, side = starts[index >> 2], index & 3
        a, b = labels[cell], labels[cell + steps[side]]
        if b <= a or seen[cell] >> side & 1:
            continue
        count, closed = _trace(labels, steps, seen, cell, side, chain)
        if count < SHORTEST:
            continue
        total = evidence(rules, table[a], table[b])
        rate = per_pixel(total, table[a, 0], table[b, 0]) * rules.area
        blur = min(max(1.0, P[3] * max(2 * rate, 1e-9) ** -P[4]), DEEPEST / 3)
        reach = min(DEEPEST, int(P[5] * blur + P[6]))
        if not _unmix(rules, labels, stats, table, steps, chain, count, reach, P):
            continue
        variance = _level_out(rules, chain, count, reach, P)
        spacing = min(P[7] * blur, count / 6 + 0.1)
        nodes = _place_nodes(chain, curve, count, spacing)
        bands = prepare_curve(curve, nodes, closed)
        fit_curve(curve, nodes, closed, bands, P[8] * blur**2 / spacing, 0.0)
        odds, contrast = _reliability(chain, count, variance)
        softness = (1 / min(1.0, max(contrast, 0.2)) - 1) / (1 + P[20] * variance)
        for round_ in range(int(P[9])):
            half_width = blur * (P[10] + (P[11] - P[10]) * round_ / (P[9] - 1)) + P[21] * softness
            _aim(chain, curve, count, nodes, half_width, reach, total / (total + P[23]))
            noise = (variance * 2 * half_width * extent * min(extent, 2 * half_width) + P[12]) / spacing
            fit_curve(curve, nodes, closed, bands, P[13] * noise, P[16])
        level_odds = odds * (1 - correlation) / (1 + correlation) * P[17]
        jump_odds = P[18] * odds * correlation / (1 - correlation**2)
        for crack in range(count):
            distance, cosine = _ahead(chain, curve, crack)
            shares = chain.shares[crack]
            best, best_region, best_depth = jump_odds * (shares[DEEPEST - 1] - shares[DEEPEST]), 0, 0
            for region in range(2):
                sign, gain = 2 * region - 1, 0.0
                for depth in range(min(chain.depths[crack, region], reach - 1) if cosine > 0.3 else 1):
                    prior = P[14] / extent ** P[22] * (distance - cosine * (depth + 0.5) * sign)
                    share, beyond = shares[_slot(region, depth)], shares[_slot(region, depth + 1)]
                    gain += sign * (level_odds * share + min(max(prior, -P[15]), P[15]))
                    if gain + jump_odds * sign * (share - beyond) > best:
                        best, best_region, best_depth = gain + jump_odds * sign * (share - beyond), region, depth + 1
            for depth in range(best_depth):
                out[_pixel(chain, steps, crack, best_region, depth)] = a if best_region else b
