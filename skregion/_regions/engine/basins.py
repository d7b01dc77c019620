"""Phase A: seeds from the basins of the gradient.

Each pixel joins the neighbour that lies furthest down the slope of the gradient's magnitude. So borders start where the
signal is steepest, the ramp of a blurred edge holds no seed, and nothing depends on the image's orientation or origin.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints, Singles
from ..._core.graph import Graph, Merges, Runs, link
from ..._core.grid import Grid
from ..._core.jit import kernel
from .merge import merge

#: A neighbour counts as higher by this share of the difference between the two pixels, so that a pixel on a sharp
#: edge joins the side that it resembles.
LIKENESS = 0.5
#: Pixels do not join across a jump that the slope cannot explain, and that exceeds the noise's usual one by this many
#: deviations. That keeps thin stripes and the corners of a chessboard, which the gradient cannot see.
JUMP = 2.2
#: The lowest pixel of a basin joins the neighbours that differ by less than this share of the noise's usual jump.
#: Much more would link basins right across a volume.
FLOOR = 0.45
#: Two basins merge if the square of Student's t between them is under ``channels + min(MOST_T, LEAST_T + T_PER_PIXEL *
#: size)``. This is the allowance for large ones: a t of about 4, which noise seldom reaches.
MOST_T = 18.0
#: The allowance for the smallest, which must stay apart if their step is high, however few their pixels.
LEAST_T = 5.0
#: How fast the allowance grows from the one to the other.
T_PER_PIXEL = 1.5
#: They merge in this many rounds. Each about doubles the pieces' size, and halves the judge's work.
ROUNDS = 4


class Relief(NamedTuple):
    """A tile's signal on its flat grid, in deviations of the noise."""

    signal: Singles  #: (channels, cells)
    smooth: Singles  #: the same, averaged with weights 1, 2, 1 along each axis
    slope: Singles  #: (cells,) the magnitude of the smooth signal's gradient


def relief_of(grid: Grid, labels: Ints, signal: Singles) -> Relief:
    """Where a neighbour is excluded, a pixel stands in for it."""
    smooth, slope = signal, np.zeros(grid.size, np.float32)
    for stride in grid.strides:
        source, smooth = smooth, np.zeros_like(signal)
        for plane, out in zip(source, smooth, strict=True):
            _filter(labels, plane, stride, False, out)
    for stride in grid.strides:
        for plane in smooth:
            _filter(labels, plane, stride, True, slope)
    return Relief(signal, smooth, np.sqrt(slope, out=slope))


def basins(grid: Grid, labels: Ints, relief: Relief) -> Ints:
    """Divide the regions of `labels` into basins, numbered from 1 in raster order."""
    ways, lowest = np.zeros(grid.size, np.int32), np.full(grid.size, np.inf, np.float32)
    alike = np.zeros(grid.size, np.uint8)
    for axis, stride in enumerate(grid.strides):
        steps = relief.signal[:, stride:] - relief.signal[:, :-stride]
        jumps = np.sqrt(np.einsum("ij,ij->j", steps, steps))
        for direction, (here, there) in enumerate(
            [(np.s_[:-stride], np.s_[stride:]), (np.s_[stride:], np.s_[:-stride])]
        ):
            _look(
                labels[here], labels[there], relief.slope[here], relief.slope[there], jumps,
                np.float32(math.sqrt(2 * len(relief.signal))), np.int32(stride * (1 - 2 * direction)),
                np.uint8(1 << 2 * axis + direction), lowest[here], ways[here], alike[here],
            )  # fmt: skip
    roots = np.arange(grid.size, dtype=np.int32)
    _descend(labels, ways, alike, np.outer(grid.strides, [1, -1]).ravel(), roots)
    return roots


def signal_totals(runs: Runs, relief: Relief) -> Floats:
    """Each region's size, the sums of its signal, and the sum of their squares."""
    table = np.zeros((runs.labels.max() + 1, len(relief.signal) + 2))
    _signal_totals(runs.bounds, runs.labels, relief.signal, table)
    return table


def pieces(graph: Graph) -> Merges:
    """Merge basins into pieces of some dozens of pixels, which is all that the judge has time for.

    The table holds each one's size, the sums of its signal, and the sum of their squares.
    """

    def criterion(graph: Graph, names: Ints) -> Floats:
        strengths = np.empty(len(graph.pairs))
        _unlikeness(graph.table, graph.pairs, strengths)
        return strengths

    return merge(graph, criterion, start=0.5, growth=2.0, most_rounds=ROUNDS)


@kernel
def _filter(labels: Ints, values: Singles, stride: int, square_slope: bool, out: Singles) -> None:
    """Add the smoothed values along one axis to `out`, or the square of their slope."""
    here, after, later, target = values[stride:-stride], values[2 * stride :], labels[2 * stride :], out[stride:]
    for i in range(len(here)):
        own, low, high = here[i], values[i], after[i]
        low, high = low if labels[i] else own, high if later[i] else own
        target[i] += np.float32(0.25) * ((high - low) * (high - low) if square_slope else (low + high) + (own + own))


@kernel
def _look(
    labels: Ints,
    others: Ints,
    slopes: Singles,
    other_slopes: Singles,
    jumps: Singles,
    usual: np.float32,
    offset: np.int32,
    bit: np.uint8,
    lowest: Singles,
    ways: Ints,
    alike: NDArray[np.uint8],
) -> None:
    """Note where the neighbours in one direction are the best way down so far, and where they are `alike`."""
    for i in range(len(labels)):
        slope, jump, shared = slopes[i], jumps[i], (labels[i] == others[i]) & (labels[i] != 0)
        height, low, way = other_slopes[i] + np.float32(LIKENESS) * jump, lowest[i], ways[i]
        gradual = jump * jump < (usual + np.float32(JUMP)) ** 2 + np.float32(4) * slope * slope
        better = shared & (other_slopes[i] < slope) & gradual & (height < low)
        lowest[i], ways[i] = height if better else low, offset if better else way
        alike[i] |= bit if shared & (jump <= np.float32(FLOOR) * usual) else np.uint8(0)


@kernel
def _descend(labels: Ints, ways: Ints, alike: NDArray[np.uint8], offsets: Indices, roots: Ints) -> None:
    for cell in range(len(labels)):
        if ways[cell]:
            link(roots, cell, cell + ways[cell])
        else:  # the floor of a basin takes in those that it barely differs from, so a plateau is one basin
            for k in range(len(offsets)):
                if alike[cell] >> k & 1:
                    link(roots, cell, cell + offsets[k])
    count = 0
    for cell in range(len(labels)):
        first = (roots[cell] == cell) & (labels[cell] != 0)
        count += first
        roots[cell] = count if first else roots[np.uintp(roots[cell])] * (labels[cell] != 0)


@kernel
def _signal_totals(bounds: Indices, labels: Ints, signal: Singles, table: Floats) -> None:
    for run in range(len(labels)):
        row, start, end = table[np.uintp(labels[run])], np.uintp(bounds[run]), np.uintp(bounds[run + 1])
        row[0] += end - start
        for channel in range(len(signal)):
            total = squares = 0.0
            for cell in range(start, end):
                value = np.float64(signal[channel, cell])
                total, squares = total + value, squares + value * value
            row[1 + channel] += total
            row[-1] += squares


@kernel
def _unlikeness(table: Floats, pairs: Ints, out: Floats) -> None:
    channels = table.shape[1] - 2
    for e in range(len(pairs)):
        a, b = table[np.uintp(pairs[e, 0])], table[np.uintp(pairs[e, 1])]
        both, product, step, squares = a[0] + b[0], a[0] * b[0], 0.0, 0.0
        for k in range(np.uintp(1), np.uintp(1 + channels)):
            difference, total = a[k] * b[0] - b[k] * a[0], a[k] + b[k]
            step, squares = step + difference * difference, squares + total * total
        share = 1 / (both * product)
        size, between = product * product * share, step * share  # half the harmonic mean size; the scatter of the means
        within = a[-1] + b[-1] - squares * product * share - between
        # Whatever varies beyond the noise is taken to vary along the step.
        variance = max(within * product * share - (channels - 1), 1.0)
        out[e] = between / (variance * (channels + min(MOST_T, LEAST_T + T_PER_PIXEL * size)))
