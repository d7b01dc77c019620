"""What the judge knows of each region and border: sums over their pixels, which add when they merge."""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph, Runs, connect, singly, totals
from ..._core.grid import Grid
from ..._core.image import Window
from ..._core.jit import add_at, kernel
from ..engine.basins import Relief, signal_totals

#: A border's profile is read this many pixels deep into each side. The last lies beyond the ramp of most edges.
DEPTHS = (0, 1, 3, 7)
#: Added to the slope before its reciprocal is taken, in deviations a pixel. It is about the slope of pure noise.
LEAST_SLOPE = 0.3
#: The pixels in a patch. Patches average most noise away, so their means show whether a region is mottled or flat.
PATCH = 100

#: The columns for one side of a border, summed over the pixels that touch it and weighted by the faces' areas.
MEMORY = 0  #: the judge's earlier verdicts
RIM_SLOPE = 1
RIM_SLOPE_SQUARED = 2
RIM_CALM = 3  #: the reciprocal of the slope, which a gap in an edge raises
SLOPE_BEHIND = 4  #: three pixels in
RIDGE = 5  #: whether that is the lesser slope
JUMP = 6  #: the size of the difference across the face
FACING = 7  #: the area of the faces that look forward along each of three axes
PROFILE = 10  #: and from here on the signal at each depth, channel by channel

#: The columns for a region, after its model's statistics.
SQUARE = 0  #: of the signal
SLOPE = 1
CALM = 2  #: the reciprocal of the slope, which flat parts raise
GRAIN = 3  #: the square of what smoothing takes from the signal
PATCHES = 4  #: their number
JUDGED = 5  #: the square of its size when its borders were last judged; a union has the sum of its parts'
POSITION = 6  #: then each coordinate, each squared, and for each channel the signal and its product with each
#: The last columns are the products of the patches' means, weighted by their sizes: a triangle of pairs of channels.


class Layout(NamedTuple):
    """Where things are in a graph that has these sums."""

    first: int  #: the column at which a region's sums start
    ndim: int
    channels: int  #: 0 if the model has no levels


class Faces(NamedTuple):
    """The faces across one axis that part unlike labels."""

    cells: Indices  #: the one before each face
    places: Indices  #: of those cells along the axis, from 1 to `length`
    axis: int
    stride: int
    length: int
    area: float


def with_sums(
    graph: Graph, grid: Grid, runs: Runs, relief: Relief, face_areas: Floats, window: Window, small: bool = False
) -> Graph:
    """Add the sums to a graph that has the model's statistics and the lengths alone. The grid holds `window`.

    Regions that are `small` are their own patches. Others are cut into patches by a chessboard.
    """
    channels, ndim, labels = len(relief.signal), len(grid.shape), runs.paint()
    first, columns = graph.table.shape[1], POSITION + 2 * ndim + channels * (1 + ndim) + channels * (channels + 1) // 2
    table = np.zeros((len(graph.table), first + columns))
    corner = np.array([span.start - 1 for span in window], np.intp)  # of the grid's rim
    table[:, :first] = graph.table
    _sum_regions(runs.bounds, runs.labels, relief, grid.strides, corner, first, np.empty(ndim), table)
    if small:
        owners, sizes = None, table[:, 0]
        levels = table[:, first + POSITION + 2 * ndim :: 1 + ndim][:, :channels].T
    else:
        patches = connect(grid, labels * _chessboard(grid))
        owners = np.zeros(patches.labels.max() + 1, np.int32)
        owners[patches.labels] = labels[patches.bounds[:-1]]
        sizes, levels = (sums := signal_totals(patches, relief).T)[0], sums[1:-1]
    pairs = [(i, j) for i in range(channels) for j in range(i + 1)]
    of_patches = np.array([sizes > 0, *(levels[i] * levels[j] / np.maximum(sizes, 1) for i, j in pairs)], float)
    columns_of_patches = [first + PATCHES, *range(-len(pairs), 0)]
    table[:, columns_of_patches] = of_patches.T if owners is None else totals(singly(owners), of_patches)
    return Graph(table, graph.pairs, border_sums(grid, labels, relief, face_areas, graph.pairs))


def extents(graph: Graph, layout: Layout) -> Floats:
    """Each region's length along each axis, in pixels: that of a box whose pixels are spread as widely."""
    moments = graph.table[:, layout.first + POSITION :][:, : 2 * layout.ndim] / np.maximum(graph.table[:, :1], 1)
    return np.sqrt(12 * np.maximum(moments[:, layout.ndim :] - moments[:, : layout.ndim] ** 2, 0) + 1)


def _chessboard(grid: Grid) -> NDArray[np.int8]:
    """Squares of 1 and -1. One is centred on the grid, so that a flip leaves them as they are."""
    side = round(PATCH ** (1 / len(grid.shape)))
    stripes = [np.int8(1 - (abs(2 * np.arange(n) + 1 - n) + side) // (2 * side) % 2 * 2) for n in grid.padded]
    return functools.reduce(np.multiply.outer, stripes).ravel()


def border_sums(grid: Grid, labels: Ints, relief: Relief, face_areas: Floats, pairs: Ints) -> Floats:
    """The sums of the borders between these pairs of labels, the lower first."""
    sums = np.zeros((len(pairs), 1 + 2 * (PROFILE + len(DEPTHS) * len(relief.signal))))
    slots = np.full(1 << (3 * len(sums)).bit_length(), -1, np.int32)
    for axis, stride in enumerate(grid.strides):
        cells = np.flatnonzero(labels[stride:] != labels[:-stride])
        places = cells // stride
        places -= places // grid.padded[axis] * grid.padded[axis]  # much quicker than the remainder
        faces = Faces(cells, places, axis, stride, grid.shape[axis], face_areas[axis])
        _sum_borders(faces, labels, relief, pairs, slots, sums)
    return sums


@kernel
def _sum_regions(
    bounds: Indices,
    labels: Ints,
    relief: Relief,
    strides: Indices,
    corner: Indices,
    first: int,
    at: Floats,
    table: Floats,
) -> None:
    ndim = len(strides)
    for run in range(len(labels)):
        if labels[run] == 0:
            continue
        row, start, size = table[labels[run], first:], bounds[run], bounds[run + 1] - bounds[run]
        rest, slopes, calm = start, 0.0, 0.0
        for axis in range(ndim):  # the middle of the run, which lies along the last axis
            index = int(rest / strides[axis] + 1e-7)
            at[axis], rest = corner[axis] + index + (size - 1) / 2 * (axis == ndim - 1), rest - index * strides[axis]
            row[POSITION + axis] += size * at[axis]
            row[POSITION + ndim + axis] += size * at[axis] ** 2
        row[POSITION + 2 * ndim - 1] += size * (size * size - 1) / 12
        for cell in range(np.uintp(start), np.uintp(start + size)):
            slopes, calm = slopes + relief.slope[cell], calm + 1 / (relief.slope[cell] + LEAST_SLOPE)
        row[SLOPE] += slopes
        row[CALM] += calm
        for channel in range(len(relief.signal)):
            total = moment = squares = grain = 0.0
            offset, column = (1 - size) / 2, POSITION + 2 * ndim + channel * (1 + ndim)
            for cell in range(np.uintp(start), np.uintp(start + size)):
                value = np.float64(relief.signal[channel, cell])
                total, moment, squares, offset = total + value, moment + value * offset, squares + value**2, offset + 1
                grain += (value - relief.smooth[channel, cell]) ** 2
            row[SQUARE] += squares
            row[GRAIN] += grain
            row[column] += total
            for axis in range(ndim):
                row[column + 1 + axis] += total * at[axis]
            row[column + ndim] += moment


@kernel
def _sum_borders(faces: Faces, labels: Ints, relief: Relief, pairs: Ints, slots: Ints, sums: Floats) -> None:
    (signal, smooth, slopes), last, half, unsigned = relief, len(slots) - 1, sums.shape[1] // 2, np.uintp
    for e in range(len(pairs) if faces.axis == 0 else 0):  # a hash table of the borders' rows
        slot = (pairs[e, 0] * 40503 + pairs[e, 1] * 69069) & last
        while slots[slot] >= 0:
            slot = slot + 1 & last
        slots[slot] = e
    for face in range(len(faces.cells)):
        cell, place, jump = faces.cells[face], faces.places[face], np.float32(0)
        own, other = labels[unsigned(cell)], labels[unsigned(cell + faces.stride)]
        a, b = min(own, other), max(own, other)
        slot = (a * 40503 + b * 69069) & last
        e = slots[unsigned(slot)]
        while e >= 0 and (pairs[unsigned(e), 0] != a) | (pairs[unsigned(e), 1] != b):
            slot = slot + 1 & last
            e = slots[unsigned(slot)]
        if e < 0:
            continue
        for channel in range(len(signal)):
            difference = signal[channel, unsigned(cell)] - signal[channel, unsigned(cell + faces.stride)]
            jump += difference * difference
        row, area = sums[unsigned(e)], faces.area
        row[0] += area
        for forward in range(2):
            step, start = (2 * forward - 1) * faces.stride, cell + forward * faces.stride
            room = faces.length - 1 - place if forward else place - 1
            # Where the image ends or a pixel is excluded, the depth before stands in.
            rim = unsigned(start)
            second = unsigned(start + step * min(DEPTHS[1], room))
            second = second if labels[second] else rim
            third = unsigned(start + step * min(DEPTHS[2], room))
            third = third if labels[third] else second
            fourth = unsigned(start + step * min(DEPTHS[3], room))
            fourth = fourth if labels[fourth] else third
            side, slope, behind = 1 + (labels[rim] == b) * half, slopes[rim], slopes[third]
            for c in range(len(signal)):
                profile = signal[c, rim], signal[c, second], smooth[c, third], smooth[c, fourth]
                add_at(row, side + PROFILE + 4 * c, area, profile)
            calm = np.float32(1) / (slope + np.float32(LEAST_SLOPE))
            add_at(row, side + RIM_SLOPE, area, (slope, slope * slope, calm, behind))
            add_at(row, side + RIDGE, area, (np.float32(slope > behind), np.sqrt(jump)))
            row[unsigned(side + FACING + faces.axis)] += area * forward
