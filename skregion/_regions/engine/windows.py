"""Seeds for large, faint regions, from round windows that slide over the levels of the quadtree."""

import functools
import itertools
import math

import numpy as np

from ..._core.arrays import Floats, Indices, Ints, add, clear
from ..._core.grid import Grid, Level
from ..._core.jit import inline, kernel
from .significance import Rules, confidence_threshold, cost, cost_with

#: Squared radii of the sliding windows, in cells. The finest level, whose cells are many, takes only the first;
#: from the third on, the last of the level below stands in for the first.
WINDOWS = (2, 5, 13)
#: A window must exceed the threshold by this many nats. examples/benchmarks/false_alarms.py shows the effect.
MARGIN = 2.8
#: It needs this many more nats if there are borders already, whose misplaced pixels can make it differ.
MARGIN_AMONG_BORDERS = 4.2
#: That extra margin falls by this times the log of the number of regions, among which one false one matters less.
DISCOVERY = 1.3
#: Small windows are many and overlap, so they also need this times the log of the places where they could lie.
SMALL_WINDOWS = 1.1
#: The margin grows by this many nats in a signal or a volume, where noise has more ways to look like a region.
MARGIN_PER_AXIS = 0.5
#: It grows by this many nats for each degree of freedom more or less than two, at which thresholds are exact.
MARGIN_PER_DOF = 0.15
#: Windows are summed this many at a time, which stay in the processor's cache.
_BLOCK = 512


@functools.lru_cache(maxsize=256)
def _windows(grid: Grid) -> tuple[Indices, Indices]:
    """The offsets of the largest window's cells, nearest first, and how many of them each window has."""
    steps = np.array(list(itertools.product(range(-3, 4), repeat=len(grid.shape))))
    steps = steps[np.argsort((steps**2).sum(1), kind="stable")]
    sizes = np.searchsorted((steps**2).sum(1), WINDOWS, side="right")
    return (steps[: sizes[-1]] @ grid.strides).astype(np.intp), sizes


def scan(rules: Rules, levels: list[Level], table: Floats) -> list[Indices]:
    """Slide the windows over `levels`, finest first, and keep those that are significant.

    A window is dropped where a finer level has one nearly as strong in the same region: it may owe all to that.
    Each is given by its centre, plus the level's size times its place in `WINDOWS`; the strongest come first.
    """
    extra = _extra(rules, len(table))
    found, strongest = [], np.zeros(len(table))
    for index, level in enumerate(levels):
        margins, sums, done = np.zeros((len(WINDOWS), level.grid.size)), np.zeros(level.stats.shape), 0
        offsets, sizes = _windows(level.grid)
        for k in ((0,), (0, 1, 2), (1, 2))[min(index, 2)]:
            _widen(level.labels, level.stats, offsets[done : sizes[k]], sums)
            _scan(rules, level.labels, sums, table, extra, margins[k])
            done = sizes[k]
        places = np.flatnonzero(margins > 0)
        margin, regions = margins.ravel()[places], level.labels[places % level.grid.size]
        order = np.argsort(-margin, kind="stable")
        order = order[margin[order] > 1.25 * strongest[regions[order]]]
        np.maximum.at(strongest, regions, margin)
        found.append(places[order])
    return found


def sow(rules: Rules, level: Level, table: Floats, candidates: Indices) -> Floats:
    """Make a region of each candidate that still differs when its turn comes. Return the table with them appended."""
    if not len(candidates):
        return table
    grown = np.concatenate([table, np.zeros((len(candidates), table.shape[1]))])
    offsets, sizes = _windows(level.grid)
    return grown[: _sow(rules, level.labels, level.stats, grown, len(table), offsets, sizes, candidates)]


@inline
def _extra(rules: Rules, table_rows: int) -> float:
    among_borders = (MARGIN_AMONG_BORDERS - DISCOVERY * math.log(table_rows)) * (table_rows > 2)
    return (
        MARGIN + max(0.0, among_borders) + MARGIN_PER_AXIS * abs(rules.ndim - 2) + MARGIN_PER_DOF * abs(rules.dof - 2)
    )


@inline
def _margin(rules: Rules, window: Floats, region: Floats, whole: float) -> float:
    """By how much a window's evidence exceeds the threshold. `whole` is its region's cost."""
    if window[0] > 0.6 * region[0]:  # what is left would be the seed, and has windows of its own
        return 0.0
    gain = (whole - cost_with(rules, region, window, -1.0) - cost(rules, window)) / rules.area
    if gain < rules.surprise:
        return 0.0
    return gain - confidence_threshold(rules, window[0]) - SMALL_WINDOWS * math.log(rules.pixels / window[0])


@kernel
def _widen(labels: Ints, cells: Floats, offsets: Indices, sums: Floats) -> None:
    """Add to each window's sums the cells at these offsets that are of its centre's region."""
    for block in range(0, len(labels), _BLOCK):
        for offset in offsets:
            start, end = max(block, -offset), min(block + _BLOCK, len(labels), len(labels) - offset)
            for k in range(len(cells) if start < end else 0):
                centres, others = labels[start:end], labels[start + offset :]
                source, target = cells[k][start + offset :], sums[k][start:]
                for i in range(len(centres)):
                    target[i] += source[i] * (centres[i] == others[i])


@kernel
def _scan(rules: Rules, labels: Ints, sums: Floats, table: Floats, extra: float, out: Floats) -> None:
    label, whole = 0, 0.0
    for centre in range(len(labels)):
        if labels[centre] != 0:
            if labels[centre] != label:
                label, whole = labels[centre], cost(rules, table[labels[centre]])
            out[centre] = _margin(rules, sums[:, centre], table[label], whole) - extra


@kernel
def _sow(
    rules: Rules,
    labels: Ints,
    cells: Floats,
    table: Floats,
    count: int,
    offsets: Indices,
    sizes: Indices,
    found: Indices,
) -> int:
    first_new = count
    for index in found:
        window, centre = offsets[: sizes[index // len(labels)]], index % len(labels)
        old = labels[centre]
        if old >= first_new:
            continue
        clear(table[count])
        for cell in window:
            if 0 <= centre + cell < len(labels) and labels[centre + cell] == old:
                add(table[count], cells[:, centre + cell], 1.0)
        if _margin(rules, table[count], table[old], cost(rules, table[old])) > _extra(rules, count):
            for cell in window:
                if 0 <= centre + cell < len(labels) and labels[centre + cell] == old:
                    labels[centre + cell] = count
            add(table[old], table[count], -1.0)
            count += 1
    return count
