"""Place each border where the evidence pooled along it says that it lies.

In a plane a border is a chain of cracks between pixels. The pixels across each crack are unmixed into
the share that belongs to either side, which says where the border crosses that line. A curve is fitted to those
crossings, keeping at each scale only the detail that stands out from their noise, so straight stretches pool over their
whole length and corners survive. Each pixel then weighs its own evidence against its distance from the curve.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints
from ..._core.grid import Level
from ..._core.jit import inline, kernel
from .chains import Chains, trace
from .curves import Curves, Points, fit
from .significance import Rules, border_measures
from .unmixing import Lines, unmix

# These figures were chosen to misplace the fewest pixels over simulated discs, polygons, blobs and mosaics.
#: A border's doubt is how far off it may lie, in pixels, and sets every other length. This is the doubt at a magic
#: number of 1.
DOUBT = 0.82
#: It grows as this power of the magic number, about as the width of a border element does.
DOUBT_POWER = 0.55
#: The greatest doubt, in pixels.
MOST_DOUBT = 10.7
#: Pixels are read this many times one more than the doubt to each side of a crack.
REACH = 2.0
#: The curve's nodes lie ``SPACING * doubt - CLOSER`` pixels apart. Wider spacing gives smoother curves.
SPACING = 2.6
#: In pixels. It brings the nodes of a clear border closer, so that it keeps its corners.
CLOSER = 0.78
#: The half-width of the window around the curve in each round, in doubts.
WINDOWS = (1.0, 0.6, 0.4, 0.25)
#: The variance of a crack's place before refinement, in squared doubts. More makes the first curve smoother.
ROUGHNESS = 0.5
#: The share of a clear edge's blur by which the windows widen.
SOFTNESS = 0.85
#: The curve drops detail up to this multiple of its noise. More gives straighter borders and rounder corners.
SHRINKAGE = 2.8
#: What the pixel grid adds to the variance of a crossing, in square pixels.
ROUNDING = 0.05
#: The log odds that the curve gives a pixel's side, for each pixel of distance from it.
CURVE_ODDS = 11.0
#: The most log odds that it gives, so that a pixel's own clear evidence overrules it.
MOST_CURVE_ODDS = 6.0
#: The weight of a pixel's own level. It is under 1 because the curve has used that level already.
LEVEL_WEIGHT = 0.65
#: The weight of a jump between adjacent pixels, which marks a sharp border in correlated noise.
JUMP_WEIGHT = 2.0
#: A line of pixels that crosses the curve at a lower cosine says little of where it lies.
LEAST_COSINE = 0.3
#: The way that a crack runs for each side on which its second region may lie.
_ALONG = np.array([1j, -1, -1j, 1])


class Cracks(NamedTuple):
    """Where each crack lies, in its chain's own coordinates."""

    nodes: Indices  #: the nearest node of the curve
    points: Points  #: its middle
    directions: Points  #: of the line across it


def refine(rules: Rules, level: Level, table: Floats, noise_area: float) -> None:
    """Move the borders in the labels of a plane."""
    chains, extent = trace(level.grid, level.labels), math.sqrt(noise_area)
    magic_numbers = border_measures(rules, table, chains.pairs)[1]
    if not len(chains.cells):
        return
    magic_numbers /= rules.area
    doubts = np.minimum(np.maximum(DOUBT * magic_numbers**DOUBT_POWER, 1), MOST_DOUBT)
    lines = unmix(rules, level, table, chains, (REACH * doubts + REACH).astype(np.intp), extent)
    curves, cracks, spacings = _start_curves(chains, SPACING * doubts - CLOSER)
    fit(curves, ROUGHNESS * doubts**2 / spacings)
    softness = SOFTNESS * (1 / np.fmin(1, np.fmax(lines.contrasts, 0.2)) - 1) / (1 + 20 * lines.variances)
    half_widths = np.multiply.outer(WINDOWS, doubts) + softness
    noises = lines.variances * 2 * half_widths * noise_area + ROUNDING
    for half_width, noise in zip(half_widths, SHRINKAGE * noises / spacings, strict=True):
        _aim(chains.bounds, cracks, lines, half_width, curves)
        fit(curves, noise)
    _decide(chains, cracks, lines, curves, extent, level.labels)


def _start_curves(chains: Chains, spacings: Floats) -> tuple[Curves, Cracks, Floats]:
    """Give each chain evenly spaced nodes, each the mean of its cracks. Also return their spacings."""
    sides, starts, counts = chains.sides, chains.bounds[:-1], chains.bounds[1:] - chains.bounds[:-1]
    lengths = np.ones(len(sides))
    lengths[1:][sides[1:] != sides[:-1]] = math.sqrt(0.5)  # a corner is cut
    lengths[starts] = 1
    totals, spacings = np.add.reduceat(lengths, starts), np.minimum(spacings, counts / 6 + 0.1)
    sizes = np.maximum(4, (totals / spacings).astype(np.intp))
    bounds, along = np.append(0, sizes.cumsum()), lengths.cumsum()
    along -= (along[starts] - 0.5).repeat(counts)
    nodes = (along * (sizes / totals).repeat(counts)).astype(np.intp) + bounds[:-1].repeat(counts)
    steps = _ALONG[sides]
    points = steps.cumsum() - steps / 2
    points -= points[starts].repeat(counts)
    members = np.bincount(nodes)
    means = np.divide(np.add.reduceat(points, members.cumsum() - members), members)
    return Curves(bounds, chains.closed, means, np.empty_like(means)), Cracks(nodes, points, steps * -1j), spacings


@inline
def _ahead(cracks: Cracks, crack: int, points: Points, normals: Points) -> tuple[float, float]:
    """How far the curve lies beyond a crack along its normal, and the cosine between that and the crack's line."""
    node = np.uintp(cracks.nodes[crack])
    turn = normals[node].conjugate()
    return ((points[node] - cracks.points[crack]) * turn).real, (cracks.directions[crack] * turn).real


@kernel
def _aim(bounds: Indices, cracks: Cracks, lines: Lines, half_widths: Floats, curves: Curves) -> None:
    """Move each node to where the border crosses its cracks' lines, as the first region's mass in a window says."""
    for chain in range(len(half_widths)):
        reach, offset, weight = lines.reaches[chain], 0.0, 0.05
        for crack in range(bounds[chain], bounds[chain + 1] if lines.odds[chain] >= 0 else 0):
            distance, cosine = _ahead(cracks, crack, curves.points, curves.normals)
            if cosine > LEAST_COSINE:
                width = min(half_widths[chain] / cosine, reach - 0.5)
                crossing = min(max(distance / cosine, width - reach), reach - width)
                low, high = reach + crossing - width, reach + crossing + width
                first = lines.middles[crack] - reach
                for slot in range(int(low), min(int(high) + 1, 2 * reach)):
                    crossing += lines.shares[np.uintp(first + slot)] * (min(high, slot + 1.0) - max(low, float(slot)))
                offset += cosine**3 * (cosine * crossing - distance)
                weight += cosine**3
            node = cracks.nodes[crack]
            if crack + 1 == len(cracks.nodes) or cracks.nodes[crack + 1] != node:
                curves.points[node] += curves.normals[node] * (offset / weight)
                offset, weight = 0.0, 0.05


@kernel
def _decide(chains: Chains, cracks: Cracks, lines: Lines, curves: Curves, extent: float, labels: Ints) -> None:
    """Move each crack to its best place on its line.

    Correlated noise blurs the evidence of each pixel's level, but a sharp border still shows as a jump.
    """
    correlation = (extent - 1) / (extent + 1)  # of neighbours, were the noise autoregressive
    for chain in range(len(lines.odds)):
        odds = lines.odds[chain]
        level_odds, jump_odds = LEVEL_WEIGHT * odds / extent, JUMP_WEIGHT * odds * correlation / (1 - correlation**2)
        for crack in range(chains.bounds[chain], chains.bounds[chain + 1] if odds >= 0 else 0):
            distance, cosine = _ahead(cracks, crack, curves.points, curves.normals)
            shares, middle = lines.shares, lines.middles[crack]
            best, shift = jump_odds * (shares[middle - 1] - shares[middle]), 0
            for region in range(2):  # the one that gives up pixels
                sign, gain = 2 * region - 1, 0.0
                deepest = min(lines.depths[crack, region], lines.reaches[chain] - 1) if cosine > LEAST_COSINE else 1
                for depth in range(deepest):
                    place = region - 1 + sign * depth
                    prior = CURVE_ODDS / extent * (distance - cosine * (place + 0.5))
                    gain += sign * (
                        level_odds * shares[middle + place] + min(max(prior, -MOST_CURVE_ODDS), MOST_CURVE_ODDS)
                    )
                    total = gain + jump_odds * sign * (shares[middle + place] - shares[middle + place + sign])
                    if total > best:
                        best, shift = total, sign * (depth + 1)
            for place in range(min(shift, 0), max(shift, 0)):
                pixel = chains.cells[crack] + (place + 1) * chains.steps[chains.sides[crack]]
                labels[pixel] = chains.pairs[chain, 1 if shift < 0 else 0]
