"""A border must be a step.

Real regions are not flat: they are shaded, mottled and blurred at the edge, so statistics alone cuts them along
contour lines and into rings and puddles. Such borders are real but gradual. Here each border's step is weighed against
what varies anyway: the slope beside it, the image's clutter, and a share of its whole contrast. An image of flat regions
with sharp borders has none of the first two, and is left alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .jit import kernel
from .merge import Criterion
from .quadtree import Level
from .regions import Graph
from .significance import Floats, Indices, Ints, Rules, evidence, per_pixel
from .tuning import T

#: The signal is averaged over layers this many pixels thick: two on each side of a border.
LAYER = 3
#: Columns of a border's sums, each weighted by its length.
LENGTH, STEP, SLOPE = range(3)


class Scene(NamedTuple):
    """What a step is measured against, in variances of the noise."""

    channels: int
    unevenness: float  #: from 0 for flat regions with sharp borders, to 1
    variation: float


def measure_profiles(level: Level, core: tuple[slice, ...], channels: int, face_areas: Floats) -> tuple[Ints, Floats]:
    """For the faces that `core` owns, give each border's labels, and its length and summed signal at each depth.

    The depths are the nearest pixel, the near layer and the far layer, on the lower label's side and then the other.
    """
    grid, labels = level.grid, level.labels
    owned = np.zeros(grid.size, bool)
    grid.inside(owned)[core] = True
    valid = labels != 0
    owned &= valid
    faces = [np.flatnonzero((labels[:-s] != labels[s:]) & owned[:-s] & valid[s:]) for s in grid.strides]
    cells, axes = np.concatenate(faces), np.repeat(np.arange(len(faces)), [len(f) for f in faces])
    strides = grid.strides[axes]
    first, second = labels[cells], labels[cells + strides]
    keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second)
    keys, borders = np.unique(keys, return_inverse=True)
    sums = np.zeros((len(keys), 1 + 6 * channels))
    _profiles(labels, level.stats, cells, strides, face_areas[axes], borders, sums)
    return np.stack(np.divmod(keys, 2**32), 1).astype(np.int32), sums


def steps_of(profiles: Graph) -> Graph:
    """Turn each border's profile into its step and the slope that goes on beside it, which add when borders join."""
    layers = profiles.sums[:, 1:].reshape(len(profiles.pairs), 2, 3, -1)
    (edge_a, near_a, far_a), (edge_b, near_b, far_b) = layers.transpose(1, 2, 0, 3)
    across = near_b - near_a + edge_b - edge_a
    across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-300
    sharp, wide, before, after = (np.array([edge_b - edge_a, near_b - near_a, near_a - far_a, far_b - near_b]) * across).sum(-1)
    columns = profiles.sums[:, LENGTH], np.maximum(sharp * T["sharp"], wide), np.maximum(before, after).clip(0)
    return profiles._replace(sums=np.stack(columns, 1))


def scene_of(graph: Graph, channels: int, area: float, clutter: float, drift: float) -> Scene:
    """Judge the whole image, given its correlation area, its clutter, and what is left of any shading."""
    lengths = graph.sums[:, LENGTH]
    slope = np.quantile(graph.sums[:, SLOPE] / lengths, 0.5, weights=lengths, method="inverted_cdf") / area**0.5
    unevenness = min(1, max(0, clutter / T["g0"], (slope - T["g1"]) / T["g2"]))
    sizes = graph.table[1:, :1]
    means = graph.table[1:, 1 : 1 + channels] / sizes
    contrast = float((sizes * (means - np.average(means, 0, sizes[:, 0])) ** 2).sum() / sizes.sum())
    variation = T["kc"] * channels * clutter**2 + unevenness * (T["kv"] * contrast * channels ** T["kC"] + T["k1"] * channels)
    return Scene(channels, float(unevenness), variation + drift**2)


def steepness(rules: Rules, scene: Scene) -> Criterion:
    """A border's squared step over what varies anyway, with more asked of it where a region is thin."""

    def criterion(graph: Graph) -> Floats:
        strengths = np.empty(len(graph.pairs))
        P = np.array([T[k] for k in ("es", "en", "et", "ks", "kk", "k3", "s0", "kd", "th")])
        _steepness(rules, scene, graph.table, graph.pairs, graph.sums, strengths, P)
        return strengths

    return criterion


@kernel
def _steepness(rules: Rules, scene: Scene, table: Floats, pairs: Ints, sums: Floats, out: Floats, P) -> None:
    for e in range(len(pairs)):
        a, b, length = table[pairs[e, 0]], table[pairs[e, 1]], sums[e, LENGTH]
        difference = 0.0
        for k in range(1, 1 + scene.channels):
            difference += (a[k] / a[0] - b[k] / b[0]) ** 2
        step = (sums[e, STEP] / length) ** (2 * P[0]) * min(difference, P[7] * (sums[e, STEP] / length) ** 2) ** (1 - P[0])
        if P[4] > 0:
            step += P[4] * max(0.0, 2 * per_pixel(evidence(rules, a, b), a[0], b[0]) * rules.area - difference)
        size = a[0] * b[0] / (a[0] + b[0])
        step *= size / (size + P[6]) * (size / 100) ** P[1] * (1 / (3 * length / size + P[8])) ** P[2] * P[5] ** (rules.ndim - 2)
        out[e] = step / (scene.variation + scene.unevenness * P[3] * (sums[e, SLOPE] / length) ** 2)


@kernel
def _profiles(
    labels: Ints, stats: Floats, cells: Indices, strides: Indices, areas: Floats, borders: Indices, sums: Floats
) -> None:
    channels = sums.shape[1] // 6
    for face in range(len(cells)):
        row, cell, stride = sums[borders[face]], cells[face], strides[face]
        if labels[cell] > labels[cell + stride]:
            cell, stride = cell + stride, -stride
        row[LENGTH] += areas[face]
        for index in range(2 * channels):
            side, channel = divmod(index, channels)
            pixel, step = (cell + stride, stride) if side else (cell, -stride)
            column = 1 + 3 * side * channels + channel
            row[column] += areas[face] * stats[1 + channel, pixel]
            for layer in range(1, 3):
                total = 0.0
                for _ in range(LAYER):
                    total += stats[1 + channel, pixel]
                    pixel += step * (labels[pixel + step] != 0)
                row[column + layer * channels] += areas[face] * total / LAYER
