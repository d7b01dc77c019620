"""Where each border may lie, given the distributions of the regions on its two sides.

A border is cut into patches that are short enough to move as one. Within a patch, the pixels on both sides are put in
order of their depth, which leaves a change point in a sequence. With a flat prior, each position's posterior is the
product of the pixels' likelihood ratios up to it. That gives each pixel's chance of lying on its side, and the mean and
variance of the pixels that each region would gain. In a signal it is exact. It asks nothing of how the border was
found, and takes time in proportion to the pixels near borders.
"""

import functools
import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints, Singles
from ..._core.grid import Level
from ..._core.image import Crop, Image
from ..._core.jit import kernel
from ..._noise.drawing import is_drawing
from ..._tiling.partition import Partition, View
from ..._tiling.tiling import Runner, Tile, within
from ..engine.significance import Rules, cost, cost_with
from ..pipeline.problem import Problem
from .band import Band, find_band

#: Written by ``python -m training.confidence``: for each number of axes, a weight for each of the `terms`.
CALIBRATION = Path(__file__).with_name("calibration.json")
#: Added to each depth, in pixels, so that it has a logarithm.
LEAST_DEPTH = 0.1
#: A chance under this counts as this where it is multiplied by another term, which could otherwise turn it round.
LEAST_DOUBT = 1e-4
#: The grid of patches is laid this many times, shifted along its diagonal, so that its lines do not show.
SHIFTS = 2
#: No pixel says more than this about its side, in nats, so that running sums keep their precision.
MOST_ODDS = 50.0


class Doubt(NamedTuple):
    confidence: Singles  #: in the checked image's shape, and NaN where a pixel is excluded
    size_errors: Floats  #: the root mean square error of each region's size, in pixels, after a 0 for label 0
    mean_shifts: Floats  #: (regions + 1, channels) how far its neighbours' stray pixels are expected to move each mean
    noisy: bool  #: False for a drawing


def weigh_borders(image: Image, problem: Problem, partition: Partition, means: Floats, run: Runner) -> Doubt:
    """`means` has a row for each region, in the image's units. The regions need not be connected."""
    tiles = partition.tiling.tiles
    views = [partition.view(index) for index in range(len(tiles))]
    confidence, gains = np.empty(image.shape, np.float32), np.zeros((partition.count + 1, 2 + means.shape[1]))
    jobs = [
        (image.crop(tile.padded), problem, tile, view, partition.graph.table[view.regions], means[view.regions])
        for tile, view in zip(tiles, views, strict=True)
    ]
    parts, all_gains, noisy = zip(*run(_weigh_tile, jobs), strict=True)
    for tile, view, part, own_gains in zip(tiles, views, parts, all_gains, strict=True):
        confidence[tile.core] = part
        gains[view.regions] += own_gains
    return Doubt(confidence, np.sqrt(gains[:, 0] ** 2 + gains[:, 1]), gains[:, 2:], any(noisy))


def _weigh_tile(
    crop: Crop, problem: Problem, tile: Tile, view: View, table: Floats, means: Floats
) -> tuple[Singles, Floats, bool]:
    """The confidence in a tile's core, what each region gains there, and whether the tile has noise.

    The gains are the mean and the variance of a number of pixels, then the shift of each channel's mean.
    """
    base, rules = view.paint(problem.base(crop, tile.padded)), problem.rules()
    confidence = np.where(base.labels > 0, np.float32(1), np.float32(np.nan))
    core, gains = within(tile.core, tile.padded), np.zeros((len(table), 2 + means.shape[1]))
    noisy = bool(base.labels.any()) and not is_drawing(crop.read())
    if noisy and len((band := find_band(base, rules, table, 1 / problem.face_areas)).cells):
        places = tuple(k - 1 for k in np.unravel_index(band.cells, base.grid.padded))
        counted = np.all([(s.start <= k) & (k < s.stop) for k, s in zip(places, core, strict=True)], axis=0)
        known, gains[:, :2] = terms(base, rules, table, band, counted)
        log_odds = sum(weight * known[name] for name, weight in _calibration()[str(rules.ndim)].items())
        wrong, own = 1 / (1 + np.exp(-np.clip(log_odds, -700, 700))), base.labels[band.cells]
        confidence[band.cells], weights = 1 - wrong, wrong * counted / table[own, 0]
        for channel, level in enumerate(means.T, 2):
            gains[:, channel] = np.bincount(own, weights * level[band.rivals] - weights * level[own], len(table))
    return base.grid.inside(confidence)[core], gains, noisy


@functools.cache
def _calibration() -> dict[str, dict[str, float]]:
    return json.loads(CALIBRATION.read_text())


def terms(
    base: Level, rules: Rules, table: Floats, band: Band, counted: NDArray[np.bool_]
) -> tuple[dict[str, Floats], Floats]:
    """What is known of each pixel in the band, by name, and the mean and variance of each region's `counted` gain.

    The log odds that a pixel lies on the wrong side are a weighted sum of these terms. Its own patch puts that chance
    at q, which in a signal is exact. The other terms allow for the rest of the border, which also put it there, for
    corners that no patch can follow, and for pixels that say more or less than the model has it: in correlated noise,
    on a blurred edge, or between regions that differ only in their variance.
    """
    own, odds = base.labels[band.cells], np.empty(len(band.cells))
    _log_odds(rules, table, base.stats, band.cells, own, band.rivals, odds)
    doubts, gains = _weigh_band(own, odds, len(table), band, counted)
    doubts, favour = doubts.clip(1e-30, 1 - 1e-6), np.arcsinh(odds * rules.area)
    # How clearly the outermost pixels on each side of a border favour that side, against all in its band.
    sides = np.unique(own.astype(np.int64) << 32 | band.rivals, return_inverse=True)[1]
    outermost = band.depths < 1
    usual = np.bincount(sides, favour) / np.bincount(sides)
    at_border = (np.bincount(sides, favour * outermost) + usual) / (np.bincount(sides, outermost) + 1)
    plain = {
        "1": np.ones(len(own)),
        "log q": np.log(doubts.clip(LEAST_DOUBT)),
        "log depth": np.log(band.depths.clip(0) + LEAST_DEPTH),
        "favour": favour,
    }
    conditions = {"log area": math.log(rules.area), "clarity": usual[sides], "softness": (usual - at_border)[sides]}
    crossed = {f"{a} * {b}": x * y for a, x in plain.items() for b, y in conditions.items()}
    exact = {"log q": np.log(doubts), "log (1 - q)": np.log1p(-doubts), "log reach": np.log(band.reaches)}
    return plain | crossed | exact, gains


def _weigh_band(own: Ints, odds: Floats, regions: int, band: Band, counted: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """Each pixel's chance of lying on the wrong side, and the mean and variance of each region's `counted` gain."""
    # Each sequence runs from deep in the region with the lower label to deep in the other.
    low, high, signs = np.minimum(own, band.rivals), np.maximum(own, band.rivals), np.sign(band.rivals - own)
    borders = np.unique(low.astype(np.int64) << 32 | high, return_inverse=True)[1]
    by_depth, doubts, gains = np.lexsort((-signs * band.depths, -signs)), np.zeros(len(own)), np.zeros((2, regions))
    for shift in np.arange(SHIFTS) / SHIFTS:
        places = np.vstack([borders, (band.faces / band.sides + shift).astype(np.intp)])
        patches = np.ravel_multi_index(tuple(places), places.max(1) + 1)
        order = by_depth[patches[by_depth].argsort(kind="stable")]
        starts = np.flatnonzero(np.diff(patches[order], prepend=-1))
        before, mean, variance = change_points((signs * odds.clip(-MOST_ODDS, MOST_ODDS))[order], starts)
        doubts[order] += np.where(signs[order] > 0, 1 - before, before)
        mean -= np.add.reduceat(signs[order] > 0, starts, dtype=float)
        shares = np.add.reduceat(counted[order], starts, dtype=float) / np.diff(starts, append=len(own))
        for labels, sign in (low[order[starts]], 1), (high[order[starts]], -1):
            gains += [np.bincount(labels, shares * each, regions) for each in (sign * mean, variance)]
    return (doubts / SHIFTS).clip(0, 1), gains.T / SHIFTS


def change_points(odds: Floats, starts: Indices) -> tuple[Floats, Floats, Floats]:
    """The posterior of one change in each of the sequences that begin at `starts`.

    `odds` are the logs of how much likelier each item is before the change than after it. Return each item's chance of
    lying before it, and for each sequence the mean and the variance of the number that do.
    """
    lengths = np.diff(starts, append=len(odds))

    def running(values: Floats) -> Floats:
        sums = np.cumsum(values)
        return sums - (sums - values)[starts].repeat(lengths)

    scores = running(odds)  # of a change just after each item; one before them all scores 0
    best = np.maximum(np.maximum.reduceat(scores, starts), 0)
    weights = np.exp(scores - best.repeat(lengths))
    weights /= (np.add.reduceat(weights, starts) + np.exp(-best)).repeat(lengths)
    counts = np.arange(1, len(odds) + 1) - starts.repeat(lengths)
    mean = np.add.reduceat(weights * counts, starts)
    variance = np.add.reduceat(weights * counts**2, starts) - mean**2
    return np.add.reduceat(weights, starts).repeat(lengths) - running(weights) + weights, mean, variance.clip(0)


@kernel
def _log_odds(rules: Rules, table: Floats, stats: Floats, cells: Indices, own: Ints, rivals: Ints, out: Floats) -> None:
    """How much likelier each pixel is among the rest of its own region than in its rival, in nats."""
    for k in range(len(cells)):
        pixel, here, there = stats[:, cells[k]], table[own[k]], table[rivals[k]]
        staying = cost(rules, here) - cost_with(rules, here, pixel, -1.0)
        out[k] = (cost_with(rules, there, pixel, 1.0) - cost(rules, there) - staying) / rules.area
