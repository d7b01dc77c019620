"""Phase A: seeds from the quadtree's own cells, and from round windows that slide over every level."""

from __future__ import annotations

import functools
import itertools
import math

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


def scan(rules: Rules, level: Level, table: Floats, extra: float) -> Floats:
    """Seed a region in each window that differs from the rest of its region by the threshold and `extra` nats.

    The strongest go first. Return the table with the new regions appended.
    """
    windows = [_window(level.grid, radius) for radius in WINDOWS]
    margins, total = np.zeros((len(windows), level.grid.size)), np.empty(table.shape[1])
    cells = np.ascontiguousarray(level.stats.T)
    for window, margin in zip(windows, margins, strict=True):
        _scan(rules, level.labels, cells, table, window, extra, total, margin)
    found = np.flatnonzero(margins > 0)
    if not len(found):
        return table
    found = found[np.argsort(-margins.ravel()[found], kind="stable")]
    grown = np.concatenate([table, np.zeros((len(found), len(total)))])
    return grown[: _sow(rules, level.labels, cells, grown, len(table), *windows, found, extra)]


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
    rules: Rules, labels: Ints, cells: Floats, table: Floats, centre: int, window: Indices, total: Floats
) -> float:
    """By how much a window's evidence exceeds the threshold; `total` receives its statistics."""
    clear(total)
    region = table[labels[centre]]
    for offset in window:
        if 0 <= centre + offset < len(labels) and labels[centre + offset] == labels[centre]:
            add(total, cells[centre + offset], 1.0)
    if total[0] > 0.6 * region[0]:  # what is left would be the seed, and has windows of its own
        return 0.0
    gain = (cost(rules, region) - cost_with(rules, region, total, -1.0) - cost(rules, total)) / rules.area
    return gain - confidence_threshold(rules, total[0]) if gain > rules.surprise else 0.0


@kernel
def _scan(
    rules: Rules, labels: Ints, cells: Floats, table: Floats, window: Indices, extra: float, total: Floats, out: Floats
) -> None:
    for centre in range(len(labels)):
        if labels[centre]:
            out[centre] = _margin(rules, labels, cells, table, centre, window, total) - extra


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
        if old < first_new and _margin(rules, labels, cells, table, centre, window, table[count]) > extra:
            for offset in window:
                if 0 <= centre + offset < len(labels) and labels[centre + offset] == old:
                    labels[centre + offset] = count
            add(table[old], table[count], -1.0)
            count += 1
    return count
