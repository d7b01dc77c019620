"""A border must be a step.

Real regions are not flat: they are shaded, mottled and blurred at the edge, so statistics alone cuts them along
contour lines and into rings and puddles. Such borders are real but gradual. Here each border's step is weighed against
what varies anyway: the slope beside it, the image's clutter, and a share of its whole contrast. An image of flat
regions with sharp borders has none of the first two, and is left alone.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .jit import kernel
from .merge import Criterion, Merges, merge
from .quadtree import Level
from .regions import Graph, perimeters
from .significance import Floats, Indices, Ints, Rules, evidence, per_pixel

#: The signal is averaged over layers this many pixels thick: two on each side of a border.
LAYER = 3
#: Columns of a border's sums, each weighted by its length.
LENGTH, STEP, SLOPE = range(3)

# The figures below have no derivation. One setting of them was fitted to labelled micrographs, CT, MRI, radar and
# satellite images and photographs together.
#: The median slope beside the borders, in deviations, at which an image starts to count as gradual, and does in full.
GRADUAL = (0.35, 0.55)
#: The same for its clutter: the borders within a coarse texture can be sharp.
BUSY = (1.8, 2.6)
#: The weights of what a squared step must exceed: the clutter; and in a gradual image the spread of the regions'
#: means, the noise's variance and the squared slope beside the border.
CLUTTER_WEIGHT, CONTRAST_WEIGHT, NOISE_WEIGHT, SLOPE_WEIGHT = 0.8, 0.8, 1.0, 0.6
#: The weight of evidence that is not of the means, such as a difference in variance.
SPREAD_WEIGHT = 0.3
#: A region of this many pixels needs twice the squared step. Depth behind a border helps up to the second figure.
SMALL, DEEPEST = 30.0, 30.0
#: Area over perimeter, up to which a piece is thin, and from which it is thick.
THIN = (0.8, 2.5)
#: What is asked of flat regions, as a share of the whole; and of others, as a multiple of the variance within them.
FLAT, MOTTLING_WEIGHT = 0.03, 60.0
#: What is left of shading after a field has been taken out, in deviations.
DRIFT = 0.35
#: One early mistake joins two large regions for good, so the bar rises slowly.
GROWTH = 1.4


class Scene(NamedTuple):
    """What a step is measured against, in variances of the noise."""

    channels: int
    gradualness: float  #: from 0 if borders are sharp, to 1 if the signal goes on sloping beside them
    variation: float  #: what the step of a thin region must exceed
    mottling: float  #: the part of that which the step between two thick regions must exceed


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


def steps_of(profiles: Graph, clutter: float) -> Graph:
    """Turn each border's profile into its step and the slope that goes on beside it, which add when borders join."""
    layers = profiles.sums[:, 1:].reshape(len(profiles.pairs), 2, 3, -1)
    (edge_a, near_a, far_a), (edge_b, near_b, far_b) = layers.transpose(1, 2, 0, 3)
    across = near_b - near_a + edge_b - edge_a
    across /= np.linalg.norm(across, axis=1, keepdims=True) + 1e-300
    sharp, wide, before, after = (
        np.array([edge_b - edge_a, near_b - near_a, near_a - far_a, far_b - near_b]) * across
    ).sum(-1)
    # Beside a sharp edge, what looks like a slope is another region close by.
    before, after = (before, after) if clutter or wide.sum() > 1.15 * sharp.sum() else (0 * before, 0 * after)
    columns = profiles.sums[:, LENGTH], np.maximum(sharp, wide), np.maximum(before, after).clip(0)
    return profiles._replace(sums=np.stack(columns, 1))


def merge_gradual(rules: Rules, graph: Graph, scene: Scene, blurred: bool) -> tuple[Merges, bool]:
    """Merge across the borders that are no steps. Also say whether the regions have proved flat.

    If edges are `blurred`, that may be all: thin rings around flat regions, whose steps need be no higher for it. A
    trial merging that is strict with thin pieces only shows whether thick ones vary too.
    """
    interiors = np.maximum(graph.table[:, 0] - perimeters(graph), 0)
    if blurred and interiors.any():
        scene = scene._replace(mottling=FLAT * scene.variation)
        trial = merge(graph, steepness(rules, scene), start=0.05, growth=GROWTH)
        mottling = MOTTLING_WEIGHT * _scatter(graph.table, scene.channels, interiors, trial.lookup)
        if mottling <= scene.mottling:
            return trial, True
        scene = scene._replace(mottling=min(scene.variation, mottling))
    return merge(graph, steepness(rules, scene), start=0.05, growth=GROWTH), scene.mottling < scene.variation / 2


def _scatter(table: Floats, channels: int, weights: Floats, groups: Ints) -> float:
    """The weighted variance of the regions' means within their groups, summed over the channels."""
    total, masses = 0.0, np.maximum(np.bincount(groups, weights), 1e-300)
    for means in table[:, 1 : 1 + channels].T / np.maximum(table[:, 0], 1):
        total += weights @ (means - (np.bincount(groups, weights * means) / masses)[groups]) ** 2
    return float(total / weights.sum())


def scene_of(graph: Graph, channels: int, area: float, clutter: float, shaded: bool) -> Scene:
    """Judge the whole image, given its noise's correlation area and clutter, and whether shading was taken out."""
    lengths = graph.sums[:, LENGTH]
    slope = np.quantile(graph.sums[:, SLOPE] / lengths, 0.5, weights=lengths, method="inverted_cdf") / area**0.5
    gradualness = max(float(np.interp(slope, GRADUAL, (0, 1))), float(np.interp(clutter, BUSY, (0, 1))))
    sizes, means = graph.table[1:, 0], graph.table[1:, 1 : 1 + channels] / graph.table[1:, :1]
    # From the mean distance rather than the variance, so that a few bright objects do not hide the dim ones.
    contrast = np.average(np.linalg.norm(means - np.average(means, 0, sizes), axis=1), weights=sizes) ** 2
    variation = gradualness * (CONTRAST_WEIGHT * contrast / channels**0.3 + NOISE_WEIGHT * channels)
    variation += CLUTTER_WEIGHT * channels * clutter**2 + shaded * DRIFT**2
    return Scene(channels, gradualness, variation, variation)


def steepness(rules: Rules, scene: Scene) -> Criterion:
    """A border's squared step over what varies anyway, with more asked of it where a region is thin or small."""
    thickest: list[Floats] = []

    def criterion(graph: Graph) -> Floats:
        # Taking in a thin sheet does not make a body thin.
        thickness = graph.table[:, 0] / np.maximum(perimeters(graph), 1e-9)
        thickest[:] = [np.maximum(thickness, *thickest) if thickest else thickness]
        strengths = np.empty(len(graph.pairs))
        _steepness(rules, scene, graph.table, graph.pairs, graph.sums, thickest[0], strengths)
        return strengths

    return criterion


@kernel
def _steepness(
    rules: Rules, scene: Scene, table: Floats, pairs: Ints, sums: Floats, thicknesses: Floats, out: Floats
) -> None:
    for e in range(len(pairs)):
        a, b, length = table[pairs[e, 0]], table[pairs[e, 1]], sums[e, LENGTH]
        difference = 0.0
        for k in range(1, 1 + scene.channels):
            difference += (a[k] / a[0] - b[k] / b[0]) ** 2
        # The step must show both at the border and between the means. Evidence beyond the means' counts too.
        step, slope = sums[e, STEP] / length, sums[e, SLOPE] / length
        contrast = step * math.sqrt(min(difference, 3 * step**2))
        beyond = 2 * per_pixel(evidence(rules, a, b), a[0], b[0]) * rules.area - difference
        contrast += SPREAD_WEIGHT * max(0.0, beyond)
        size = a[0] * b[0] / (a[0] + b[0])
        thickness = min(thicknesses[pairs[e, 0]], thicknesses[pairs[e, 1]])
        # In a volume, two folded sheets of one tissue can be huge and yet barely touch.
        depth = size / length if rules.ndim < 3 else 1.5 * thickness
        thin = min(1.0, max(0.0, (THIN[1] - thickness * max(1, rules.ndim - 1)) / (THIN[1] - THIN[0])))
        variation = scene.mottling + thin * (scene.variation - scene.mottling)
        variation += scene.gradualness * SLOPE_WEIGHT * slope**2
        out[e] = contrast * size / (size + SMALL) / math.sqrt(3 / depth + 3 / DEEPEST) / variation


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
