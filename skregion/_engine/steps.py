"""A border must be a step."""

from __future__ import annotations

import numpy as np

from .jit import kernel
from .merge import Merges, merge, significance
from .quadtree import Level
from .regions import Graph, contract
from .significance import Floats, Indices, Ints, Rules
from .tuning import T

#: Pixels read on each side of a face.
DEPTH = 6


def measure(level: Level, regions: int, core: tuple[slice, ...], channels: int, face_areas: Floats) -> Graph:
    """Sum, along each border, its length and the signal at each distance from it, for the faces that `core` owns."""
    grid, labels = level.grid, level.labels
    owned = np.zeros(grid.size, bool)
    grid.inside(owned)[core] = True
    owned &= labels != 0
    faces = [np.flatnonzero((labels[:-s] != labels[s:]) & owned[:-s] & (labels[s:] != 0)) for s in grid.strides]
    cells, axes = np.concatenate(faces), np.repeat(np.arange(len(faces)), [len(f) for f in faces])
    strides = grid.strides[axes]
    first, second = labels[cells], labels[cells + strides]
    keys, borders = np.unique(np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second), return_inverse=True)
    sums = np.zeros((len(keys), 1 + 2 * DEPTH * channels))
    _profiles(labels, level.stats, cells, strides, face_areas[axes], borders, channels, sums)
    return Graph(np.empty((regions, 0)), np.stack(np.divmod(keys, 2**32), 1).astype(np.int32), sums)


@kernel
def _profiles(labels: Ints, stats: Floats, cells: Indices, strides: Indices, areas: Floats, borders: Indices, channels: int, sums: Floats) -> None:
    for face in range(len(cells)):
        row, cell, stride = sums[borders[face]], cells[face], strides[face]
        if labels[cell] > labels[cell + stride]:
            cell, stride = cell + stride, -stride
        row[0] += areas[face]
        for side in range(2):
            pixel, step = (cell + stride, stride) if side else (cell, -stride)
            for depth in range(DEPTH):
                slot = 1 + (DEPTH + depth if side else DEPTH - 1 - depth) * channels
                for channel in range(channels):
                    row[slot + channel] += areas[face] * stats[1 + channel, pixel]
                if labels[pixel + step] != 0:
                    pixel += step


def summarise(rules: Rules, graph: Graph, channels: int) -> Graph:
    return graph


def merge_gradual(rules: Rules, graph: Graph, clutter: float, channels: int) -> Merges:
    return merge(graph, significance(rules, 0.0))


def criterion(rules: Rules, clutter: float, channels: int):
    return significance(rules, T["lenient"], T["extra"])
