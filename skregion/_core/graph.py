"""Connected regions, their statistics and their borders, found from runs of equal labels."""

from typing import NamedTuple

import numpy as np

from .arrays import Floats, Indices, Ints
from .grid import Grid, Level
from .jit import inline, kernel


class Graph(NamedTuple):
    """Regions and borders. Row 0 of the table stands for the excluded pixels and has no borders."""

    table: Floats  #: (regions + 1, sums over their pixels); the first is the size
    pairs: Ints  #: (borders, 2), the lower label first
    #: (borders, sums along them): the length, then any number for the lower label's side and as many for the other's
    sums: Floats


class Merges(NamedTuple):
    graph: Graph  #: what is left, renumbered in the order of each union's lowest label
    lookup: Ints  #: new label for each old one
    order: Ints  #: (merges, 2) old labels, in the order in which they were joined
    strengths: Floats  #: of the border that each of those merges removed


class Runs(NamedTuple):
    """Cells ``bounds[i]`` to ``bounds[i + 1]`` of a flat grid have the label ``labels[i]``."""

    bounds: Indices
    labels: Ints

    def paint(self, lookup: Ints | None = None) -> Ints:
        return (self.labels if lookup is None else lookup[self.labels]).repeat(self.bounds[1:] - self.bounds[:-1])

    def renamed(self, lookup: Ints) -> Runs:
        """With new labels, and the runs that then continue each other joined."""
        joined = runs_of(lookup[self.labels])
        return Runs(self.bounds[joined.bounds], joined.labels)


def runs_of(labels: Ints) -> Runs:
    changes = np.ones(len(labels) + 1, bool)
    np.not_equal(labels[1:], labels[:-1], out=changes[1:-1])
    bounds = np.flatnonzero(changes)
    return Runs(bounds, labels[bounds[:-1]])


def singly(labels: Ints) -> Runs:
    """With a run for each cell."""
    return Runs(np.arange(len(labels) + 1), labels)


def connect(grid: Grid, labels: Ints) -> Runs:
    """Number the face-connected pieces of `labels` in raster order."""
    runs = runs_of(labels)
    pieces = np.arange(len(runs.labels), dtype=np.int32)
    _connect(runs.bounds, runs.labels, grid.strides, pieces)
    return Runs(runs.bounds, pieces)


def totals(runs: Runs, stats: Floats) -> Floats:
    table = np.zeros((int(runs.labels.max()) + 1, len(stats)))
    _total(runs.bounds, runs.labels, stats, table)
    return table


def describe(level: Level, runs: Runs, face_areas: Floats) -> Graph:
    """Sum the statistics of each region and the length of each border."""
    return borders_of(level.grid, runs, face_areas, totals(runs, level.stats))


def borders_of(grid: Grid, runs: Runs, face_areas: Floats, table: Floats) -> Graph:
    """The graph of the regions in `runs`, with this table."""
    room = 2 * len(runs.labels) * len(face_areas)
    pairs, lengths = np.empty((room, 2), np.int32), np.empty((room, 1))
    count = _touch(runs.bounds, runs.labels, grid.strides, face_areas, pairs, lengths)
    return contract(Graph(table, pairs[:count], lengths[:count]))


def commonest(groups: Ints, values: Ints, count: int) -> Ints:
    """The commonest value in each of `count` groups, or 0 in an empty one."""
    keys, counts = np.unique(groups.astype(np.int64) << 32 | values, return_counts=True)
    keys, found = keys[counts.argsort(kind="stable")], np.zeros(count, np.int32)
    found[keys >> 32] = keys % 2**32
    return found


def along_borders(graph: Graph, values: Floats) -> Floats:
    """Sum a value of each border for each region."""
    return np.bincount(graph.pairs.ravel(), np.repeat(values, 2), len(graph.table)).astype(float)


def least_of(graph: Graph, values: Floats) -> Floats:
    """For each border, the lesser of its two regions' values."""
    return np.minimum(*values[graph.pairs.T])


def perimeters(graph: Graph) -> Floats:
    return along_borders(graph, graph.sums[:, 0])


def contract(graph: Graph, lookup: Ints | None = None) -> Graph:
    """Rename the borders' regions to rows of the table, drop the borders that vanish and add up those that coincide.

    This overwrites the graph's pairs and sums, so that the sums of a border that does not change are not even read.
    """
    table, pairs, sums = graph
    lookup = np.arange(len(table), dtype=np.int32) if lookup is None else lookup
    count = _contract(pairs, sums, lookup, np.zeros((2, len(table)), np.int32), np.empty((2, len(pairs)), np.int32))
    return Graph(table, pairs[:count], sums[:count])


def rename(graph: Graph, lookup: Ints) -> Graph:
    """The graph of the unions that `lookup` makes."""
    table = totals(singly(lookup), np.ascontiguousarray(graph.table.T))
    return contract(Graph(table, graph.pairs.copy(), graph.sums.copy()), lookup)


def unite(count: int, pairs: Ints) -> Ints:
    """Number the groups that `pairs` link among labels 0 to ``count - 1``, in the order of their lowest members."""
    roots = np.arange(count, dtype=np.int32)
    _unite(pairs, roots)
    return roots


@inline
def link(roots: Ints, a: int, b: int) -> None:
    while roots[a] != roots[b]:  # Rem's union-find: both climb, and the higher root is spliced onto the lower
        if roots[a] < roots[b]:
            a, b = b, a
        above = roots[a]
        roots[a] = roots[b]
        if above == a:
            break
        a = above


@kernel
def _unite(pairs: Ints, roots: Ints) -> None:
    for e in range(len(pairs)):
        link(roots, np.intp(pairs[e, 0]), np.intp(pairs[e, 1]))  # type: ignore[arg-type]
    count = 0
    for i in range(len(roots)):
        is_root = roots[i] == i
        roots[i] = count if is_root else roots[roots[i]]
        count += is_root


@kernel
def _connect(bounds: Indices, labels: Ints, strides: Indices, roots: Ints) -> None:
    for stride in strides[:-1]:
        i = j = 0  # run j overlaps run i moved by one stride
        while bounds[j + 1] <= stride:
            j += 1
        while j < len(labels):
            if labels[i] == labels[j] != 0:
                link(roots, i, j)
            end_i, end_j = bounds[i + 1] + stride, bounds[j + 1]
            i += end_i <= end_j
            j += end_j <= end_i
    count = 0
    for i in range(len(labels)):
        if labels[i] == 0:
            roots[i] = 0
        elif roots[i] == i:
            count += 1
            roots[i] = count
        else:
            roots[i] = roots[roots[i]]


@kernel
def _touch(bounds: Indices, labels: Ints, strides: Indices, face_areas: Floats, pairs: Ints, lengths: Floats) -> int:
    count = 0
    for axis in range(len(strides)):
        stride = strides[axis]
        i = j = 0
        while bounds[j + 1] <= stride:
            j += 1
        position = stride
        while j < len(labels):
            end_i, end_j = bounds[i + 1] + stride, bounds[j + 1]
            end = min(end_i, end_j)
            pairs[count, 0], pairs[count, 1] = labels[i], labels[j]
            lengths[count, 0] = (end - position) * face_areas[axis]
            count += (labels[i] != labels[j]) & (labels[i] != 0) & (labels[j] != 0)
            position = end
            i += end_i <= end_j
            j += end_j <= end_i
    return count


@kernel
def _total(bounds: Indices, labels: Ints, stats: Floats, table: Floats) -> None:
    for i in range(len(labels)):
        row, start, end = table[np.uintp(labels[i])], np.uintp(bounds[i]), np.uintp(bounds[i + 1])
        if labels[i] and end - start < len(stats):  # whichever loop is longer goes inside
            for cell in range(start, end):
                for k in range(len(stats)):
                    row[k] += stats[k, cell]
        elif labels[i]:
            for k in range(len(stats)):
                plane, total = stats[k], 0.0
                for cell in range(start, end):
                    total += plane[cell]
                row[k] += total


@kernel
def _contract(pairs: Ints, sums: Floats, lookup: Ints, by_region: Ints, by_border: Ints) -> int:
    # Lists are made by writing each item and counting only those that belong, since a branch would be mispredicted.
    starts, keepers, listed, targets, unsigned = by_region[0], by_region[1], by_border[0], by_border[1], np.uintp
    half, total = unsigned(sums.shape[1] // 2), 0
    for e in range(len(pairs)):
        a, b = lookup[unsigned(pairs[e, 0])], lookup[unsigned(pairs[e, 1])]
        lower = min(a, b) * (a != b)  # 0 marks a border that has gone
        pairs[e, 0], pairs[e, 1] = lower, max(a, b)
        starts[unsigned(lower)] += 1
        if half and a > b:
            for k in range(unsigned(1), half + unsigned(1)):
                sums[e, k], sums[e, half + k] = sums[e, half + k], sums[e, k]
    for lower in range(len(starts)):  # sort by the lower label
        starts[lower], total = total, total + starts[lower]
    for e in range(len(pairs)):
        listed[unsigned(starts[unsigned(pairs[e, 0])])] = e
        starts[unsigned(pairs[e, 0])] += 1
    gone = np.intp(starts[0])
    for i in range(gone, len(pairs)):  # the first border between two regions takes in the others
        e = listed[unsigned(i)]
        earlier = keepers[unsigned(pairs[unsigned(e), 1])] - 1
        again = (earlier >= 0) & (pairs[earlier, 0] == pairs[unsigned(e), 0])
        keepers[unsigned(pairs[unsigned(e), 1])] = 1 + e + (earlier - e) * again
        listed[unsigned(gone)], targets[unsigned(gone)] = e, earlier
        gone += again
    for i in range(unsigned(starts[0]), unsigned(gone)):
        pairs[unsigned(listed[i]), 0] = 0
        for k in range(sums.shape[1]):
            sums[unsigned(targets[i]), k] += sums[unsigned(listed[i]), k]
    left, gaps, moved = len(pairs) - gone, 0, 0
    for e in range(left):  # fill the gaps from the end
        targets[unsigned(gaps)] = e
        gaps += pairs[e, 0] == 0
    for e in range(unsigned(left), unsigned(len(pairs))):
        listed[unsigned(moved)] = e
        moved += pairs[e, 0] != 0
    for i in range(gaps):
        gap, source = unsigned(targets[i]), unsigned(listed[i])
        pairs[gap, 0], pairs[gap, 1] = pairs[source, 0], pairs[source, 1]
        for k in range(sums.shape[1]):
            sums[gap, k] = sums[source, k]
    return left  # type: ignore[return-value]
