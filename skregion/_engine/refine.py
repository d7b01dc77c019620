"""Place each border where the evidence pooled along it says that it lies.

In a plane a border is a chain of cracks between pixels. The pixels across each crack are unmixed into
the share that belongs to either side, which says where the border crosses that line. A curve is fitted to those
crossings, keeping at each scale only the detail that stands out from their noise, so straight stretches pool over their
whole length and corners survive. Each pixel then weighs its own evidence against its distance from the curve.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from .chains import DEEPEST, LONGEST, SHORTEST, Chain, direction, level_out, pixel, reliability, slot_of, trace, unmix
from .creep import on_border
from .curves import Curve, fit_curve, new_curve, prepare_curve
from .jit import inline, kernel
from .quadtree import Level
from .significance import Floats, Indices, Ints, Rules, add, evidence, per_pixel

# These figures minimise the misplaced pixels over discs, polygons, blobs and mosaics at all noise levels together.
#: The spacing of the curve's nodes, and the half-width of the window around it in each round, over the doubt.
SPACING, WINDOWS = 1.8, (1.0, 0.6, 0.4, 0.25)
#: Detail is dropped up to this multiple of its noise, to which the pixel grid adds the second figure.
SHRINKAGE, ROUNDING = 3.1, 0.05
#: The log odds that the curve gives a pixel for each pixel of distance, and at most: clear evidence overrules it.
CURVE_ODDS, MOST_CURVE_ODDS = 10.0, 6.0
#: The weights of a pixel's own level, which the curve has used once already, and of a jump in correlated noise.
LEVEL_WEIGHT, JUMP_WEIGHT = 0.68, 2.0
#: A line of pixels that crosses the curve at a lower cosine says little of where it lies.
LEAST_COSINE = 0.3


def refine(rules: Rules, level: Level, table: Floats, noise_area: float) -> None:
    """Move the borders in the labels of a plane."""
    chain = Chain(
        np.empty(LONGEST, np.intp),
        np.empty(LONGEST, np.intp),
        np.empty(LONGEST, np.intp),
        np.empty((LONGEST, 2)),
        np.empty((LONGEST, 2), np.intp),
        np.empty((LONGEST, 2 * DEEPEST)),
        np.empty((LONGEST + 1, 3)),
        np.empty((4, table.shape[1])),
    )
    steps, before = np.concatenate([level.grid.strides, -level.grid.strides]), level.labels.copy()
    starts, seen = np.flatnonzero(on_border(level.grid, before)), np.zeros(len(before), np.uint8)
    curve, extent = new_curve(LONGEST), math.sqrt(noise_area)
    _refine(rules, extent, before, level.stats, table, steps, starts, seen, chain, curve, level.labels)


@inline
def _crossing(shares: Floats, guess: float, half_width: float, reach: int) -> float:
    """Where the border crosses one line of pixels: the first region's mass in a window around `guess` says."""
    low, high = DEEPEST + max(guess - half_width, -reach), DEEPEST + min(guess + half_width, reach)
    mass = 0.0
    for slot in range(int(low), math.ceil(high)):
        mass += shares[slot] * (min(high, slot + 1.0) - max(low, float(slot)))
    return guess + mass


@inline
def _ahead(chain: Chain, curve: Curve, crack: int) -> tuple[float, float]:
    """How far the curve lies beyond a crack along its normal, and the cosine between that and the crack's line."""
    node = chain.nodes[crack]
    normal_y, normal_x = curve.normals[node, 0], curve.normals[node, 1]
    dy, dx = direction(chain.sides[crack])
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
def _aim(chain: Chain, curve: Curve, count: int, nodes: int, half_width: float, reach: int) -> None:
    """Set each node's target to the mean crossing of its cracks."""
    for node in range(nodes):
        curve.offsets[node], curve.weights[node] = 0.0, 0.05
    for crack in range(count):
        distance, cosine = _ahead(chain, curve, crack)
        if cosine > LEAST_COSINE:
            width = min(half_width / cosine, reach - 0.5)
            guess = min(max(distance / cosine, width - reach), reach - width)
            curve.offsets[chain.nodes[crack]] += cosine**3 * (
                cosine * _crossing(chain.shares[crack], guess, width, reach) - distance
            )
            curve.weights[chain.nodes[crack]] += cosine**3
    for node in range(nodes):
        for axis in range(2):
            shift = curve.normals[node, axis] * curve.offsets[node] / curve.weights[node]
            curve.targets[node, axis] = curve.points[node, axis] + shift


@inline
def _decide(chain: Chain, curve: Curve, crack: int, reach: int, odds: float, extent: float) -> tuple[int, int]:
    """The best place for one crack, as a region and the number of pixels that it gives up.

    Correlated noise blurs the evidence of each pixel's level, but a sharp border still shows as a jump.
    """
    correlation = (extent - 1) / (extent + 1)  # of neighbours, were the noise autoregressive
    level_odds, jump_odds = LEVEL_WEIGHT * odds / extent, JUMP_WEIGHT * odds * correlation / (1 - correlation**2)
    distance, cosine = _ahead(chain, curve, crack)
    shares = chain.shares[crack]
    best, best_region, best_depth = jump_odds * (shares[DEEPEST - 1] - shares[DEEPEST]), 0, 0
    for region in range(2):
        sign, gain = 2 * region - 1, 0.0
        for depth in range(min(chain.depths[crack, region], reach - 1) if cosine > LEAST_COSINE else 1):
            prior = CURVE_ODDS / extent * (distance - cosine * (depth + 0.5) * sign)
            share, beyond = shares[slot_of(region, depth)], shares[slot_of(region, depth + 1)]
            gain += sign * (level_odds * share + min(max(prior, -MOST_CURVE_ODDS), MOST_CURVE_ODDS))
            if gain + jump_odds * sign * (share - beyond) > best:
                best, best_region, best_depth = gain + jump_odds * sign * (share - beyond), region, depth + 1
    return best_region, best_depth


@kernel
def _refine(
    rules: Rules,
    extent: float,
    labels: Ints,
    stats: Floats,
    table: Floats,
    steps: Indices,
    starts: Indices,
    seen: NDArray[np.uint8],
    chain: Chain,
    curve: Curve,
    out: Ints,
) -> None:
    for index in range(4 * len(starts)):
        cell, side = starts[index >> 2], index & 3
        a, b = labels[cell], labels[cell + steps[side]]
        if b <= a or seen[cell] >> side & 1:
            continue
        count, closed = trace(labels, steps, seen, cell, side, chain)
        if count < SHORTEST:
            continue
        # How far off the border may be sets every other length. It is about the width of a border element.
        total = evidence(rules, table[a], table[b])
        rate = per_pixel(total, table[a, 0], table[b, 0]) * rules.area
        doubt = min(max(1.0, 1.2 * max(2 * rate, 1e-9) ** -0.55), DEEPEST / 3)
        reach = int(2 * doubt + 2)
        if not unmix(rules, labels, stats, table, steps, chain, count, reach):
            continue
        variance = level_out(chain, count, reach, extent)
        odds, contrast = reliability(chain, count, variance)
        softness = 0.7 * (1 / min(1.0, max(contrast, 0.2)) - 1) / (1 + 20 * variance)  # half a clear edge's blur
        spacing = min(SPACING * doubt, count / 6 + 0.1)
        nodes = _place_nodes(chain, curve, count, spacing)
        scales, noise = prepare_curve(curve, nodes, closed), 0.5 * doubt**2
        for attempt in range(len(WINDOWS) + 1):
            if attempt:
                half_width = doubt * WINDOWS[attempt - 1] + softness
                _aim(chain, curve, count, nodes, half_width, reach)
                noise = SHRINKAGE * (variance * 2 * half_width * extent * min(extent, 2 * half_width) + ROUNDING)
            fit_curve(curve, nodes, closed, scales, noise / spacing)
        for crack in range(count):
            region, depths = _decide(chain, curve, crack, reach, odds, extent)
            for depth in range(depths):
                out[pixel(chain, steps, crack, region, depth)] = a if region else b
