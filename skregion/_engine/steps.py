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

from .._core.arrays import Floats, Ints
from .._core.graph import Graph, perimeters
from .._core.jit import kernel
from .merge import Criterion, Merges, merge
from .profiles import LENGTH, SLOPE, STEP
from .significance import Rules, evidence, per_pixel

# The figures below have no derivation. One setting of them was fitted to labelled micrographs, CT, MRI, radar and
# satellite images and photographs together.
#: The median slope beside the borders, in deviations, at which an image starts to count as gradual, and does in full.
GRADUAL = (0.26, 0.78)
#: The same for its clutter: the borders within a coarse texture can be sharp.
BUSY = (1.35, 2.2)
#: The weights of what a squared step must exceed: the clutter; and in a gradual image the spread of the regions'
#: means, the noise's variance and the squared slope beside the border.
CLUTTER_WEIGHT, CONTRAST_WEIGHT, NOISE_WEIGHT, SLOPE_WEIGHT = 0.6, 1.3, 0.3, 0.9
#: The drift counts less and less over this span of clutter, in which small regions would pass for it.
BEYOND_DRIFT = (0.3, 0.9)
#: From this much clutter on, the noise's variance counts in full. The contrast is a mean of distances to this power.
UNSURE, CONTRAST_POWER = 0.3, 0.82
#: The weight of evidence that is not of the means, such as a difference in variance.
SPREAD_WEIGHT = 0.2
#: The squared difference of the means counts up to this multiple of the squared step.
MOST_DIFFERENCE = 3.0
#: A region of this many pixels needs twice the squared step.
SMALL = 18.0
#: More than the first depth behind a border helps it, up to the second. In a volume, depth is a multiple of thickness.
USUAL_DEPTH, DEEPEST, DEPTH_IN_VOLUME = 3.0, 90.0, 4.0
#: Area over perimeter, up to which a piece is thin, and from which it is thick.
THIN = (1.1, 3.0)
#: What is asked of flat regions, as a share of the whole; and of others, as a multiple of the variance within them.
FLAT, MOTTLING_WEIGHT = 0.03, 2500.0
#: That is measured deeper than this many pixels from a border, which this share of the image must be.
RIM, LEAST_INTERIOR = 3.0, 0.15
#: One early mistake joins two large regions for good, so the bar starts low and rises slowly.
START, GROWTH = 0.05, 1.4


class Scene(NamedTuple):
    """What a step is measured against, in variances of the noise."""

    channels: int
    gradualness: float  #: from 0 if borders are sharp, to 1 if the signal goes on sloping beside them
    variation: float  #: what the step of a thin region must exceed
    mottling: float  #: the part of that which the step between two thick regions must exceed
    contour: float  #: what any step must exceed, since shading draws contour lines up to that

    @property
    def even(self) -> bool:
        """Whether every border passes."""
        return not (self.variation or self.contour)


def merge_gradual(rules: Rules, graph: Graph, scene: Scene, blurred: bool) -> tuple[Merges, bool]:
    """Merge across the borders that are no steps. Also say whether the regions have proved flat.

    If edges are `blurred`, that may be all: thin rings around flat regions, whose steps need be no higher for it. A
    trial merging that is strict with thin pieces only shows whether thick ones vary too.
    """
    sizes = graph.table[:, 0]
    interiors = np.maximum(sizes - RIM / max(1, rules.ndim - 1) * perimeters(graph), 0)
    if blurred and interiors.sum() > LEAST_INTERIOR * sizes.sum():
        flat = scene._replace(mottling=FLAT * scene.variation)
        trial = merge(graph, steepness(rules, flat), start=START, growth=GROWTH)
        mottling = MOTTLING_WEIGHT * _scatter(graph.table, scene.channels, interiors, trial.lookup)
        if mottling <= flat.mottling:
            return trial, True
        scene = scene._replace(mottling=min(scene.variation, mottling))
    return merge(graph, steepness(rules, scene), start=START, growth=GROWTH), scene.mottling < scene.variation / 2


def _scatter(table: Floats, channels: int, weights: Floats, groups: Ints) -> float:
    """The weighted variance of the regions' means within their groups, summed over the channels."""
    total, masses = 0.0, np.maximum(np.bincount(groups, weights), 1e-300)
    for means in table[:, 1 : 1 + channels].T / np.maximum(table[:, 0], 1):
        total += weights @ (means - (np.bincount(groups, weights * means) / masses)[groups]) ** 2
    return float(total / weights.sum())


def scene_of(graph: Graph, channels: int, area: float, clutter: float, drift: float) -> Scene:
    """Judge the whole image, given its noise's correlation area, its clutter and its drift."""
    lengths = graph.sums[:, LENGTH]
    slope = _median(graph.sums[:, SLOPE] / lengths, lengths) / math.sqrt(area * channels)
    gradualness = max(float(np.interp(slope, GRADUAL, (0, 1))), float(np.interp(clutter, BUSY, (0, 1))))
    variation = channels * (
        CLUTTER_WEIGHT * clutter**2 + NOISE_WEIGHT * max(gradualness, min(1.0, clutter / UNSURE) ** 2)
    )
    if gradualness:
        variation += gradualness * CONTRAST_WEIGHT * _contrast(graph.table[1:], channels) ** 2 / math.sqrt(channels)
    contour = float(np.interp(clutter, BEYOND_DRIFT, (drift, 0))) ** 2 * math.sqrt(channels)
    return Scene(channels, gradualness, variation, variation, contour)


def _median(values: Floats, weights: Floats) -> float:
    if not len(values):
        return 0.0
    order = values.argsort()
    running = weights[order].cumsum()
    return float(values[order[running.searchsorted(running[-1] / 2)]])


def _contrast(table: Floats, channels: int) -> float:
    """How far a pixel's region typically lies from the median: little if a few objects lie on a plain background."""
    sizes, means = table[:, 0], table[:, 1 : 1 + channels].T / table[:, 0]
    distances = np.sqrt(sum((row - _median(row, sizes)) ** 2 for row in means))
    return float(sizes @ distances**CONTRAST_POWER / sizes.sum()) ** (1 / CONTRAST_POWER)


def steepness(rules: Rules, scene: Scene) -> Criterion:
    """A border's squared step over what varies anyway, with more asked of it where a region is thin or small."""
    thickest: list[Floats] = []

    def criterion(graph: Graph, names: Ints) -> Floats:
        # Taking in a thin sheet does not make a body thin.
        thickness = graph.table[:, 0] / np.maximum(perimeters(graph), 1e-9)
        if thickest:
            thickness = thickest[0][names] = np.maximum(thickness, thickest[0][names])
        else:
            thickest.append(thickness)
        strengths = np.empty(len(graph.pairs))
        _steepness(rules, scene, graph.table, graph.pairs, graph.sums, thickness, strengths)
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
        contrast = step * math.sqrt(min(difference, MOST_DIFFERENCE * step**2))
        beyond = SPREAD_WEIGHT * max(0.0, 2 * per_pixel(evidence(rules, a, b), a[0], b[0]) * rules.area - difference)
        size = a[0] * b[0] / (a[0] + b[0])
        thickness = min(thicknesses[pairs[e, 0]], thicknesses[pairs[e, 1]])
        # In a volume, two folded sheets of one tissue can be huge and yet barely touch.
        depth = size / length if rules.ndim < 3 else DEPTH_IN_VOLUME * thickness
        thin = min(1.0, max(0.0, (THIN[1] - thickness * max(1, rules.ndim - 1)) / (THIN[1] - THIN[0])))
        variation = scene.mottling + thin * (scene.variation - scene.mottling)
        variation += scene.gradualness * SLOPE_WEIGHT * slope**2
        variation *= (1 + SMALL / size) * math.sqrt(USUAL_DEPTH * (1 / depth + 1 / DEEPEST))
        out[e] = min(
            (contrast + beyond) / (variation + 1e-12), (min(contrast, step**2) + beyond) / (scene.contour + 1e-12)
        )
