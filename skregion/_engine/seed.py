"""Phase A: seeds from the quadtree's own cells, and from round windows that slide over every level."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import inline, kernel
from .quadtree import Family, Grid, Level
from .significance import Floats, Indices, Ints, Rules, add, clear, confidence_threshold, cost, cost_with, evidence
from .tuning import T

#: Squared radii of the sliding windows, in cells. With the levels' factor of two they cover all sizes evenly.
WINDOWS = (2, 5)


def prune(rules: Rules, levels: list[Level]) -> list[NDArray[np.bool_]]:
    """For each level above the base, flag the cells that are better split: the best tree for a price on each split."""
    freedom = rules.dof * (2**rules.ndim - 1) / 2
    price = rules.area * (freedom + T["split"] * math.sqrt(freedom))
    splits, best = [], np.empty(0)
    for below, level in itertools.pairwise(levels):
        split, below_best, best = np.zeros(level.grid.size, bool), best, np.zeros(level.grid.size)
        family = below.grid.family
        _prune(rules, family, below.labels, below.stats, below_best, level.labels, level.stats, price, best, split)
        splits.append(split)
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


@functools.lru_cache(maxsize=256)
def _window(grid: Grid, squared_radius: int) -> Indices:
    steps = np.array(list(itertools.product(range(-2, 3), repeat=len(grid.shape))))
    return (steps[(steps**2).sum(1) <= squared_radius] @ grid.strides).astype(np.intp)


class Candidates(NamedTuple):
    """Windows of one level that differ from the rest of their region, the strongest first."""

    places: Indices  #: the centre, plus the level's size for a large window
    margins: Floats  #: by how much the evidence exceeds the threshold


def scan(rules: Rules, levels: list[Level], table: Floats, extra: float) -> list[Candidates]:
    """Slide the windows over `levels`, finest first, and keep those that exceed the threshold by `extra` nats.

    Windows are dropped where a finer level holds a stronger one in the same region, since they may owe all to that.
    """
    found, strongest, total = [], np.zeros(len(table)), np.empty(table.shape[1])
    for index, level in enumerate(levels):
        margins = np.zeros((len(WINDOWS), level.grid.size))
        for radius, margin in zip(WINDOWS if index else WINDOWS[:1], margins, strict=False):
            _scan(rules, level.labels, level.stats, table, _window(level.grid, radius), extra, total, margin)
        places = np.flatnonzero(margins > 0)
        margin, regions = margins.ravel()[places], level.labels[places % level.grid.size]
        order = np.argsort(-margin, kind="stable")
        order = order[margin[order] > strongest[regions[order]]]
        np.maximum.at(strongest, regions, margin)
        found.append(Candidates(places[order], margin[order]))
    return found


def sow(rules: Rules, level: Level, table: Floats, candidates: Candidates, extra: float) -> Floats:
    """Make a region of each candidate that still differs when its turn comes. Return the table with them appended."""
    if not len(candidates.places):
        return table
    grown = np.concatenate([table, np.zeros((len(candidates.places), table.shape[1]))])
    windows = [_window(level.grid, radius) for radius in WINDOWS]
    return grown[: _sow(rules, level.labels, level.stats, grown, len(table), *windows, candidates.places, extra)]


@kernel
def _prune(
    rules: Rules,
    family: Family,
    child_labels: Ints,
    child_stats: Floats,
    child_best: Floats,
    labels: Ints,
    stats: Floats,
    price: float,
    best: Floats,
    split: NDArray[np.bool_],
) -> None:
    from_pixels = len(child_best) == 0
    for row in range(len(family.parents)):
        for x in range(family.width):
            cell = family.parents[row] + x
            if labels[cell] == 0:
                continue
            parts = price
            if from_pixels and not np.isnan(rules.pixel_cost):
                parts += rules.pixel_cost * stats[0, cell]
            else:
                for corner in family.corners:
                    child = family.children[row] + 2 * x + corner
                    if child_labels[child] == labels[cell]:
                        parts += cost(rules, child_stats[:, child]) if from_pixels else child_best[child]
            whole = cost(rules, stats[:, cell])
            best[cell], split[cell] = min(whole, parts), parts < whole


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


@inline
def _margin(
    rules: Rules, labels: Ints, cells: Floats, table: Floats, whole: float, centre: int, window: Indices, total: Floats
) -> float:
    """By how much a window's evidence exceeds the threshold. `whole` is its region's cost; `total` gets its sums."""
    label = labels[centre]
    inside = centre + window[0] >= 0 and centre + window[-1] < len(labels)
    pure = inside
    for offset in window if inside else window[:0]:
        pure &= labels[np.uintp(centre + offset)] == label
    for k in range(len(total)):
        plane, value = cells[k], 0.0
        for offset in window:
            if pure or (0 <= centre + offset < len(labels) and labels[centre + offset] == label):
                value += plane[np.uintp(centre + offset)]
        total[k] = value
    if total[0] > 0.6 * table[label, 0]:  # what is left would be the seed, and has windows of its own
        return 0.0
    gain = (whole - cost_with(rules, table[label], total, -1.0) - cost(rules, total)) / rules.area
    if gain < rules.surprise:
        return 0.0
    return gain - confidence_threshold(rules, total[0]) - rules.scan * math.log(rules.pixels / total[0])


@kernel
def _scan(
    rules: Rules, labels: Ints, cells: Floats, table: Floats, window: Indices, extra: float, total: Floats, out: Floats
) -> None:
    label, whole = 0, 0.0
    for centre in range(len(labels)):
        if labels[centre] != 0:
            if labels[centre] != label:
                label, whole = labels[centre], cost(rules, table[labels[centre]])
            out[centre] = _margin(rules, labels, cells, table, whole, centre, window, total) - extra


@kernel
def _sow(
    rules: Rules,
    labels: Ints,
    cells: Floats,
    table: Floats,
    count: int,
    small: Indices,
    large: Indices,
    found: Indices,
    extra: float,
) -> int:
    first_new = count
    for index in found:
        window, centre = small if index < len(labels) else large, index % len(labels)
        old = labels[centre]
        if old >= first_new:
            continue
        if _margin(rules, labels, cells, table, cost(rules, table[old]), centre, window, table[count]) > extra:
            for offset in window:
                if 0 <= centre + offset < len(labels) and labels[centre + offset] == old:
                    labels[centre + offset] = count
            add(table[old], table[count], -1.0)
            count += 1
    return count
