"""Part regions that touch at a point.

Where four regions nearly meet and two opposite ones are alike, noise decides whether those two seem to join. A contact
that is too narrow to be told from none, between bodies that are far wider, is taken as none.
"""

from __future__ import annotations

import numpy as np

from .creep import on_border
from .jit import kernel
from .quadtree import Grid
from .regions import Graph, connect
from .significance import Floats, Indices, Ints, Rules, border_measures
from .tuning import T


def doubtful_widths(rules: Rules, graph: Graph) -> Floats:
    """For each region, the widest neck that noise could make in it; 0 if it has no border."""
    _, magic_numbers = border_measures(rules, graph.table, graph.pairs)
    rates = _per_region(graph, graph.sums[:, 0] * np.minimum(magic_numbers, 1e3) ** (T["ne"] / rules.ndim)) / np.maximum(perimeters(graph), 1e-9)
    return T["neck"] * rates * (rules.ndim > 1)


def perimeters(graph: Graph) -> Floats:
    return _per_region(graph, graph.sums[:, 0])


def _per_region(graph: Graph, values: Floats) -> Floats:
    return np.bincount(graph.pairs.ravel(), np.repeat(values, 2), len(graph.table))


def cut_necks(grid: Grid, labels: Ints, radius: int) -> Ints:
    """Erode the regions by `radius`, and return labels in which the bodies that this parts have grown back apart."""
    eroded = np.ones(grid.size, bool)  # the image's edge can be one side of a neck
    grid.inside(eroded)[...] = grid.inside(on_border(grid, labels))
    for _ in range(radius):
        before = eroded.copy()
        for stride in grid.strides:
            eroded[stride:] |= before[:-stride]
            eroded[:-stride] |= before[stride:]
    cores = connect(grid, labels * ~eroded)
    owners = np.zeros(cores.labels.max() + 1, np.int32)
    owners[cores.labels] = labels[cores.bounds[:-1]]
    large = np.bincount(cores.labels, np.diff(cores.bounds)) >= (T["body"] * radius) ** len(grid.shape)
    large[0] = False
    parted = large & (np.bincount(owners, large)[owners] > 1)
    if not parted.any():
        return labels
    bodies = cores.paint(np.where(parted, np.arange(len(parted)) + labels.max(), 0).astype(np.int32))
    queue = np.empty(grid.size, np.intp)
    _grow(labels, bodies, grid.strides, queue)
    return np.where(bodies != 0, bodies, labels)


@kernel
def _grow(labels: Ints, bodies: Ints, strides: Indices, queue: Indices) -> None:
    head = tail = 0
    for cell in range(len(bodies)):
        queue[tail] = cell
        tail += bodies[cell] != 0
    while head < tail:
        cell = queue[head]
        head += 1
        for stride in strides:
            for other in (cell - stride, cell + stride):
                if bodies[other] == 0 and labels[other] == labels[cell]:
                    bodies[other], queue[tail] = bodies[cell], other
                    tail += 1
