"""What the judge is shown of a border: its profile, its two regions, and their other borders.

The smaller region comes first. Heights are given over that of the border itself, so that one feature alone depends on
how strong the noise is.
"""

import math

import numpy as np

from ..._core.arrays import Floats, Indices, Ints, Singles, clear
from ..._core.graph import Graph
from ..._core.jit import inline, kernel
from .sums import (
    CALM,
    DEPTHS,
    FACING,
    GRAIN,
    JUMP,
    PATCHES,
    POSITION,
    PROFILE,
    RIDGE,
    RIM_CALM,
    RIM_SLOPE,
    RIM_SLOPE_SQUARED,
    SLOPE,
    SLOPE_BEHIND,
    SQUARE,
    Layout,
)  # fmt: skip

#: Added to each height before its logarithm is taken, in deviations of the noise.
LEAST_HEIGHT = 0.03
#: Borders higher than this many deviations all look about alike.
GREAT_HEIGHT = 100.0

#: Columns of the summary of a region. The first `_HEIGHTS` are heights and the next are shapes; both go to the judge.
_DEVIATION, _RESIDUAL, _SLOPE, _FLATTEST, _GRAIN, _MOTTLING = range(6)
_HEIGHTS = 6
_SIZE, _THICKNESS, _NEIGHBOURS, _SPRAWL, _PATCHES = range(6, 11)
_SHOWN = 11
#: Sums along its borders: their length, their slope, their steps, and the differences from the neighbours' means.
_PERIMETER, _RIM, _STEPS, _CONTRAST = range(11, 15)
#: The mean squared distance of its pixels from its centre.
_SPREAD = 15
#: Then its centre, and for each channel its mean, its tilt along each axis, and by how much its neighbours exceed it.
#: Last comes its mottling: the covariance of its patches' means, as a triangle of pairs of channels.
_CENTRE = 16

#: What is shown of the border itself, as logarithms.
_BORDER = (
    "step",  # between the two pixels on each side
    "difference of means",
    "difference of means without their common tilt",
    "step at depth 0",
    "step at depth 3",
    "step at depth 7",
    "jump across a face",
    "slope",
    "deviation of the slope",
    "harmonic mean of the slope",  # low if the edge has a gap
    "1 / height",  # the mean of the step and the difference of means
    "length",
    "1 / evidence",
    "1 / evidence a pixel",
    "sprawl of the union",
    "dispersion",
    "pooled mottling along the step",
)
#: What is shown of each of its two regions, as logarithms. It starts with the columns of the summary.
_SIDE = (
    *("deviation", "deviation about a plane", "slope", "harmonic mean of the slope", "grain", "mottling"),
    *("size", "thickness", "neighbours", "sprawl", "patches"),
    *("slope at depth 3", "slope of other borders", "step of other borders", "length over other borders"),
    "mottling along the step",
)
#: What is shown as it is. Levels are measured from the middle of the edge, in the direction in which it rises.
_SIGNED = (
    *(f"smaller: level at depth {depth}" for depth in DEPTHS[1:]),
    *(f"larger: level at depth {depth}" for depth in DEPTHS),
    *(f"{side}: {name}" for name in ("mean level", "peak", "peak along the step") for side in ("smaller", "larger")),
    *("ridge of the slope", "is a signal", "is a volume", "1 / channels", "straightness"),
    *("shading was taken out", "was refined"),
)
#: The features in their order. The weights are stored with these names, and load only if they agree.
NAMES = (*_BORDER, *(f"{side}: {name}" for side in ("smaller", "larger") for name in _SIDE), *_SIGNED)
_OF_BORDER, _OF_SIDE, _POSITIVE = len(_BORDER), len(_SIDE), len(NAMES) - len(_SIGNED)


def summarise(graph: Graph, layout: Layout) -> Floats:
    """One row for each region, from which `features` draws."""
    channels = layout.channels
    summary = np.zeros(
        (len(graph.table), _CENTRE + layout.ndim + channels * (2 + layout.ndim) + channels * (channels + 1) // 2)
    )
    _summarise(graph.table, graph.pairs, graph.sums, layout, summary)
    return summary


def features(
    graph: Graph, rows: Indices, evidence: Floats, summary: Floats, layout: Layout, area: float, facts: tuple[bool, ...]
) -> Singles:
    """Describe the borders in some `rows` as (features, borders), given the model's `evidence` and `area`."""
    shown = np.empty((len(NAMES), len(rows)), np.float32)
    positive, signed = shown[:_POSITIVE], shown[_POSITIVE:]
    _features(graph.pairs, graph.sums, rows, evidence, summary, layout, area, np.empty(12), positive, signed)
    np.log(positive, out=positive)
    signed.T[:, -len(facts) :] = facts
    return shown


def roughness(graph: Graph, layout: Layout) -> Floats:
    """Each region's variance over that of the white noise which would give its grain."""
    summary = summarise(graph._replace(pairs=graph.pairs[:0]), layout)
    grain_of_noise = 1 - 2 * (1 / 2) ** layout.ndim + (3 / 8) ** layout.ndim  # what smoothing takes from its variance
    return grain_of_noise * (summary[:, _DEVIATION] / (summary[:, _GRAIN] + 1e-6)) ** 2


@inline
def _step(near: Floats, far: Floats, channel: int) -> float:
    """The summed difference between the two pixels on each side of a border."""
    column = PROFILE + 4 * channel
    return (far[column] + far[column + 1] - near[column] - near[column + 1]) / 2


@kernel
def _summarise(table: Floats, pairs: Ints, sums: Floats, layout: Layout, summary: Floats) -> None:
    ndim, channels, half = layout.ndim, layout.channels, sums.shape[1] // 2
    for region in range(1, len(table)):
        own, out, share = table[region, layout.first :], summary[region], 1 / max(table[region, 0], 1.0)
        variance, explained = own[SQUARE] * share, 0.0
        for channel in range(channels):
            mean = out[_CENTRE + ndim + channel * (2 + ndim)] = own[POSITION + 2 * ndim + channel * (1 + ndim)] * share
            variance -= mean * mean
        for axis in range(ndim):
            centre = out[_CENTRE + axis] = own[POSITION + axis] * share
            spread = max(own[POSITION + ndim + axis] * share - centre * centre, 0.0) + 1 / 12
            out[_SPREAD] += spread
            for channel in range(channels):
                column = _CENTRE + ndim + channel * (2 + ndim)
                covariance = own[POSITION + 2 * ndim + channel * (1 + ndim) + 1 + axis] * share - out[column] * centre
                out[column + 1 + axis] = covariance / spread
                explained += covariance * covariance / spread
        out[_DEVIATION], out[_RESIDUAL] = math.sqrt(max(variance, 0.0)), math.sqrt(max(variance - explained, 0.0))
        out[_SLOPE], out[_FLATTEST], out[_GRAIN] = (
            own[SLOPE] * share,
            1 / (own[CALM] * share),
            math.sqrt(own[GRAIN] * share),
        )
        column, mottling = -channels * (channels + 1) // 2, 0.0
        for i in range(channels):
            for j in range(i + 1):
                out[column] = (
                    own[column] * share - out[_CENTRE + ndim + i * (2 + ndim)] * out[_CENTRE + ndim + j * (2 + ndim)]
                )
                column += 1
            mottling += out[column - 1]
        out[_MOTTLING], out[_PATCHES] = math.sqrt(max(mottling, 0.0)), max(own[PATCHES], 1.0)
        out[_SIZE], out[_SPRAWL] = 1 / share, out[_SPREAD] ** ndim * share * share
    for e in range(len(pairs)):
        a, b, length = summary[pairs[e, 0]], summary[pairs[e, 1]], sums[e, 0]
        near, far, step, contrast = sums[e, 1:], sums[e, 1 + half :], 0.0, 0.0
        for channel in range(channels):
            column = _CENTRE + ndim + channel * (2 + ndim)
            difference = length * (b[column] - a[column])
            a[column + 1 + ndim] += difference
            b[column + 1 + ndim] -= difference
            step, contrast = step + _step(near, far, channel) ** 2, contrast + difference * difference
        for out in (a, b):
            out[_NEIGHBOURS] += 1
            out[_PERIMETER] += length
            out[_RIM] += (near[RIM_SLOPE] + far[RIM_SLOPE]) / 2
            out[_STEPS] += math.sqrt(step)
            out[_CONTRAST] += math.sqrt(contrast)
    for region in range(1, len(table)):
        summary[region, _THICKNESS] = summary[region, _SIZE] / summary[region, _PERIMETER]


@kernel
def _features(
    pairs: Ints,
    sums: Floats,
    rows: Indices,
    evidence: Floats,
    summary: Floats,
    layout: Layout,
    area: float,
    along: Floats,
    positive: Singles,
    signed: Singles,
) -> None:
    ndim, channels, half = layout.ndim, layout.channels, sums.shape[1] // 2
    for e in range(len(rows)):
        pair, border = pairs[rows[e]], sums[rows[e]]
        first, second = summary[pair[0]], summary[pair[1]]
        turned = np.intp((first[_SIZE] > second[_SIZE]) | (first[_SIZE] == second[_SIZE]) & (first[0] > second[0]))
        a, b, out = summary[pair[turned]], summary[pair[1 - turned]], positive[:, e]
        near, far, length = border[1 + half * turned :], border[1 + half - half * turned :], border[0]
        share, both, apart = 1 / length, a[_SIZE] + b[_SIZE], 0.0
        for axis in range(ndim):
            apart += (b[_CENTRE + axis] - a[_CENTRE + axis]) ** 2
        # Squared lengths over the channels, and products with the direction in which the border rises.
        clear(along)
        steps = means = rises = untilted = nearest = third = fourth = peak_a = peak_b = mottling_a = mottling_b = 0.0
        product = -channels * (channels + 1) // 2
        for channel in range(channels):
            column, depth = _CENTRE + ndim + channel * (2 + ndim), PROFILE + 4 * channel
            step, difference, tilt = _step(near, far, channel) * share, b[column] - a[column], 0.0
            rise, middle = step + difference / 2, (near[depth] + far[depth]) * share / 2
            for axis in range(ndim):
                slope = (a[column + 1 + axis] * a[_SIZE] + b[column + 1 + axis] * b[_SIZE]) / both
                tilt += slope * (b[_CENTRE + axis] - a[_CENTRE + axis])
            steps, means, rises = steps + step**2, means + difference**2, rises + rise**2
            for other in range(channel + 1):
                earlier = _CENTRE + ndim + other * (2 + ndim)
                weight = difference * (b[earlier] - a[earlier]) * (1 + (other < channel))
                mottling_a, mottling_b = mottling_a + weight * a[product], mottling_b + weight * b[product]
                product += 1
            untilted += (difference - tilt) ** 2
            nearest += (far[depth] - near[depth]) ** 2
            third += (far[depth + 2] - near[depth + 2]) ** 2
            fourth += (far[depth + 3] - near[depth + 3]) ** 2
            peak_a, peak_b = peak_a + a[column + 1 + ndim] ** 2, peak_b + b[column + 1 + ndim] ** 2
            for k in range(4):
                along[k] += rise * (near[depth + k] * share - middle)
                along[4 + k] += rise * (far[depth + k] * share - middle)
            along[8] += rise * (a[column] - middle)
            along[9] += rise * (b[column] - middle)
            along[10] += rise * a[column + 1 + ndim]
            along[11] -= rise * b[column + 1 + ndim]
        step, difference, rise = math.sqrt(steps), math.sqrt(means), math.sqrt(rises) + 1e-9
        scale = 1 / ((step + difference) / 2 + 3 * LEAST_HEIGHT)
        slope = (near[RIM_SLOPE] + far[RIM_SLOPE]) * share / 2
        unevenness = (near[RIM_SLOPE_SQUARED] + far[RIM_SLOPE_SQUARED]) * share / 2 - slope * slope
        out[0], out[1], out[2], out[3] = step, difference, math.sqrt(untilted), math.sqrt(nearest) * share
        out[4], out[5], out[6] = math.sqrt(third) * share, math.sqrt(fourth) * share, near[JUMP] * share
        out[7], out[8], out[9] = slope, math.sqrt(max(unevenness, 0.0)), 2 * length / (near[RIM_CALM] + far[RIM_CALM])
        for k in range(10):
            out[k] = (out[k] + LEAST_HEIGHT) * scale
        out[10], out[11] = scale + 1 / GREAT_HEIGHT, length
        out[12] = 1 / (evidence[e] + 1) + GREAT_HEIGHT**-2
        out[13] = 1 / (evidence[e] * both / (a[_SIZE] * b[_SIZE]) + 1e-3) + 1 / GREAT_HEIGHT
        union = a[_SIZE] * a[_SPREAD] + b[_SIZE] * b[_SPREAD] + apart * a[_SIZE] * b[_SIZE] / both
        out[14], out[15] = (union / both) ** ndim / (both * both), area
        # How mottled each region is in the colour by which the two differ.
        mottling_a, mottling_b = max(mottling_a, 0.0) / (means + 1e-12), max(mottling_b, 0.0) / (means + 1e-12)
        pooled = (a[_SIZE] * mottling_a + b[_SIZE] * mottling_b + 2) / both
        out[16] = math.sqrt(pooled) / (difference + LEAST_HEIGHT) + 1 / GREAT_HEIGHT
        for side in range(2):
            own, rim, row = b if side else a, far if side else near, out[_OF_BORDER + side * _OF_SIDE :]
            for k in range(_SHOWN):
                row[k] = (own[k] + LEAST_HEIGHT) * scale if k < _HEIGHTS else own[k]
            others = 1 / (own[_PERIMETER] - length + 1)  # and one face of this border, in case there are none
            row[_SHOWN] = (rim[SLOPE_BEHIND] * share + LEAST_HEIGHT) * scale
            row[_SHOWN + 1] = (max(own[_RIM] - slope * (length - 1), 0.0) * others + LEAST_HEIGHT) * scale
            row[_SHOWN + 2] = (max(own[_STEPS] - step * (length - 1), 0.0) * others + LEAST_HEIGHT) * scale
            row[_SHOWN + 3] = length * others
            row[_SHOWN + 4] = (math.sqrt(mottling_b if side else mottling_a) + LEAST_HEIGHT) * scale
            # Whether it is a peak or a pit among its neighbours, rather than a ramp between them.
            contrast = own[_CONTRAST] + 1e-9
            signed[9 + side, e] = math.sqrt(peak_b if side else peak_a) / contrast
            signed[11 + side, e] = along[10 + side] / (rise * contrast)
        for k in range(9):  # the profile and the two means, bent so that none is far over 4
            height = along[k + 1] * scale / rise
            signed[k, e] = height / (1 + abs(height) / 4)
        signed[13, e] = (near[RIDGE] + far[RIDGE]) * share
        signed[14, e], signed[15, e] = ndim == 1, ndim == 3
        facing = 0.0  # 1 for a straight border, and 0 for one that is closed or ragged
        for axis in range(ndim):
            facing += abs(near[FACING + axis] - far[FACING + axis]) * share
        signed[17, e] = facing
        signed[16, e] = 1 / channels if channels else 2.0
