"""What the line of pixels across each crack says: how much of each pixel looks like either region."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints
from ..._core.grid import Level
from ..._core.jit import kernel
from .chains import Chains
from .significance import Rules, cost_with, evidence

#: The size given to the two blends, so that one more pixel changes their fit by next to nothing.
BLEND_SIZE = 1e4
#: The share of a pixel by which they are nudged, to find the slope of their costs.
NUDGE = 0.1
#: A region is represented by its pixels along a chain if they differ from the rest by this many nats.
UNLIKE = 4.0
#: Shading along a chain is averaged this many cracks each way.
STRETCH = 10
#: It is believed as far as its variance exceeds this multiple of the noise's.
SHADING_MARGIN = 4.5


class Lines(NamedTuple):
    """Place j of a line is pixel ``cell + (j + 1) * step``, so the crack lies between places -1 and 0."""

    reaches: Indices  #: each chain's lines have the places from -reach to reach - 1
    middles: Indices  #: where each crack's place 0 is in `shares`
    depths: Indices  #: (cracks, 2) how many places each of the two regions holds
    shares: Floats  #: how much of each pixel looks like the first region, less one half
    variances: Floats  #: of a share in each chain
    contrasts: Floats  #: between the places -1 and 0, which blur lowers
    odds: Floats  #: the log odds that one unit of share is worth there; NaN if the two sides look alike


def unmix(rules: Rules, level: Level, table: Floats, chains: Chains, reaches: Indices, extent: float) -> Lines:
    """Read the lines across all cracks, in noise that is correlated over `extent` pixels."""
    halves = np.repeat(reaches, chains.bounds[1:] - chains.bounds[:-1])
    ends = np.cumsum(2 * halves)
    depths, shares = np.empty((len(ends), 2), np.intp), np.empty(ends[-1])
    lines = Lines(reaches, ends - halves, depths, shares, *np.empty((3, len(reaches))))
    samples = np.zeros((len(reaches), 2, table.shape[1]))
    _sample(rules, level.labels, level.stats, table, chains, reaches, depths, samples)
    # Two even-handed blends have the same spread, so the side with more variance cannot take a blurred edge.
    samples /= samples[:, :, :1]
    _unmix(
        rules,
        level.stats,
        chains,
        lines,
        samples,
        BLEND_SIZE * (0.6 * samples + 0.4 * samples[:, ::-1]),
        np.zeros((2, table.shape[1])),
    )
    _level_out(chains.bounds, lines, extent, np.zeros((2, len(ends) + 1)))
    return lines


@kernel
def _sample(
    rules: Rules,
    labels: Ints,
    stats: Floats,
    table: Floats,
    chains: Chains,
    reaches: Indices,
    depths: Indices,
    samples: Floats,
) -> None:
    """Fill in the depths, and the statistics that stand for each side of each chain."""
    for index in range(2 * len(reaches)):
        chain, region = index >> 1, index & 1
        label, reach, sample = chains.pairs[chain, region], reaches[chain], samples[chain, region]
        for crack in range(chains.bounds[chain], chains.bounds[chain + 1]):
            step = chains.steps[chains.sides[crack]]
            pixel, inward, depth = chains.cells[crack] + region * step, (2 * region - 1) * step, 1
            while depth < reach and labels[np.uintp(pixel + inward)] == label:
                pixel, depth = pixel + inward, depth + 1
            depths[crack, region] = depth
            if depth == reach:
                for k in range(len(sample)):
                    sample[k] += stats[k, np.uintp(pixel)]
        if sample[0] < 4 or evidence(rules, sample, table[label]) < UNLIKE + rules.dof:
            for k in range(len(sample)):
                sample[k] = table[label, k]


@kernel
def _unmix(
    rules: Rules, stats: Floats, chains: Chains, lines: Lines, samples: Floats, blends: Floats, work: Floats
) -> None:
    weights, nudge = work[0], work[1]
    for chain in range(len(samples)):
        # The blends are so large that what a pixel adds to their costs is linear in its statistics.
        high = low = 0.0
        for k in range(1, len(weights)):
            nudge[k], weights[k] = NUDGE * (abs(samples[chain, 0, k] - samples[chain, 1, k]) + NUDGE), 0.0
            for term in range(4):
                sign = 1.0 - 2 * (term >> 1)
                weights[k] += (2 * (term & 1) - 1) * sign * cost_with(rules, blends[chain, term & 1], nudge, sign)
            weights[k], nudge[k] = weights[k] / (2 * nudge[k]), 0.0
            high, low = high + weights[k] * samples[chain, 0, k], low + weights[k] * samples[chain, 1, k]
        middle, scale = (high + low) / 2, 1 / (high - low) if high - low > 1e-9 else np.nan
        for crack in range(chains.bounds[chain], chains.bounds[chain + 1]):
            step = chains.steps[chains.sides[crack]]
            for place in range(-lines.reaches[chain], lines.reaches[chain]):
                share = 0.5 if place < 0 else -0.5
                if -lines.depths[crack, 0] <= place < lines.depths[crack, 1]:
                    pixel, share = np.uintp(chains.cells[crack] + (place + 1) * step), -middle
                    for k in range(np.uintp(1), np.uintp(len(weights))):
                        share += weights[k] * stats[k, pixel]
                    share *= scale
                lines.shares[np.uintp(lines.middles[crack] + place)] = share


@kernel
def _level_out(bounds: Indices, lines: Lines, extent: float, work: Floats) -> None:
    """Take out shading along each chain as far as it exceeds the noise, and measure what is left."""
    shares, running, levels = lines.shares, work[0], work[1]
    for chain in range(len(lines.reaches)):
        start, end, reach = bounds[chain], bounds[chain + 1], lines.reaches[chain]
        count, running[start] = end - start, 0.0
        squares = rough = spread = removed = contrast = nearest = 0.0
        for crack in range(start, end):
            low, high = lines.middles[crack] - reach, lines.middles[crack] + reach - 1
            running[crack + 1] = running[crack] + (shares[low] + shares[high]) / 2
            squares += (shares[low] - 0.5) ** 2 + (shares[high] + 0.5) ** 2
            rough += (shares[low] - shares[low + 1]) ** 2 + (shares[high] - shares[high - 1]) ** 2
        for crack in range(start, end):
            low, high = max(start, crack - STRETCH), min(end, crack + STRETCH + 1)
            levels[crack] = (running[high] - running[low]) / (high - low)
            spread += levels[crack] ** 2 * (high - low)
        trust = max(0.0, 1 - SHADING_MARGIN * rough / 8 * extent**2 / max(spread, 1e-12))
        for crack in range(start, end):
            middle, level = lines.middles[crack], trust * levels[crack]
            removed += level * level
            for slot in range(middle - reach, middle + reach):
                shares[slot] -= level
            contrast += (shares[middle - 1] - shares[middle]) / count
            nearest += (shares[middle - 1] ** 2 + shares[middle] ** 2) / (2 * count)
        variance = max((squares / 2 - removed) / count, 1e-6)
        odds = min(1 / variance, max(contrast, 0.0) / max(nearest - contrast**2 / 4, 1e-9))
        lines.variances[chain], lines.contrasts[chain] = variance, contrast
        lines.odds[chain] = np.nan if np.isnan(contrast) else odds
