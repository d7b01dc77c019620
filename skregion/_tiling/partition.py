"""Labels of a whole image, held compressed tile by tile, with the graph of their regions."""

import dataclasses
import itertools
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices, Ints
from .._core.graph import Graph, Merges, Runs, connect, describe, rename, runs_of, unite
from .._core.grid import Grid, Level
from .._core.image import Window
from .tiling import Runner, Tile, Tiling, overlap, shape_of, within


class Packed(NamedTuple):
    """The labels of a window, as runs over a block that holds it."""

    window: Window
    block: Window
    data: bytes

    @classmethod
    def of(cls, runs: Runs, window: Window, block: Window, compress: bool = True) -> Packed:
        both = np.array([runs.bounds[1:] - runs.bounds[:-1], runs.labels], np.int32)
        return cls(window, block, zlib.compress(both.data, int(compress)))

    @classmethod
    def of_level(cls, runs: Runs, window: Window, held: Window, compress: bool = True) -> Packed:
        """From the runs of a level's grid, which has a rim around the window that it holds."""
        return cls.of(runs, window, tuple(slice(s.start - 1, s.stop + 1) for s in held), compress)

    def holds(self, count: int) -> NDArray[np.bool_]:
        """Which of the labels from 0 to `count` occur."""
        return np.bincount(self._runs()[1], minlength=count + 1) > 0

    def _runs(self) -> Ints:
        return np.frombuffer(zlib.decompress(self.data), np.int32).reshape(2, -1)

    def unpack(self, lookup: NDArray[Any]) -> NDArray[Any]:
        lengths, labels = self._runs()
        return lookup[labels].repeat(lengths).reshape(shape_of(self.block))[within(self.window, self.block)]


class Pieces(NamedTuple):
    """The connected regions of one tile, numbered from 1."""

    labels: Packed
    rims: dict[tuple[int, int], Packed]  #: the halo that it gives to its neighbour, by axis and direction
    firsts: Indices  #: each one's first pixel, as a flat index into the image

    @classmethod
    def of(cls, level: Level, runs: Runs, tile: Tile, shape: tuple[int, ...], window: Window) -> Pieces:
        """From the runs of a level that holds `window`, labelled in raster order within the tile's core alone."""
        has_halo = tile.core != tile.padded
        packed = Packed.of_level(runs, tile.core, window, compress=has_halo)
        rims = _rims(level.grid.inside(runs.paint()), tile, window) if has_halo else {}
        highest = np.maximum.accumulate(runs.labels)
        starts = np.unravel_index(runs.bounds[1:-1][highest[1:] > highest[:-1]], level.grid.padded)
        firsts = np.ravel_multi_index([k - 1 + s.start for k, s in zip(starts, window, strict=True)], shape)
        return cls(packed, rims, firsts)


def _rims(labels: Ints, tile: Tile, window: Window) -> dict[tuple[int, int], Packed]:
    rims = {}
    for axis, (core, padded) in enumerate(zip(tile.core, tile.padded, strict=True)):
        halo = max(core.start - padded.start, padded.stop - core.stop)
        if not halo:
            continue
        for direction, span in (-1, slice(core.start, core.start + halo)), (1, slice(core.stop - halo, core.stop)):
            rim = (*tile.core[:axis], span, *tile.core[axis + 1 :])
            rims[axis, direction] = Packed.of(runs_of(labels[within(rim, window)].ravel()), rim, rim)
    return rims


class View(NamedTuple):
    """What one task needs of a partition: a tile and its halo, with the regions there numbered from 1."""

    window: Window
    parts: list[tuple[Packed, Ints]]
    regions: Ints  #: the partition's label for each of those numbers

    def paint(self, level: Level) -> Level:
        """Put the labels into a level that holds the window, and return it."""
        labels = level.grid.inside(level.labels)
        for packed, lookup in self.parts:
            common = overlap(packed.window, self.window)
            labels[within(common, self.window)] = packed.unpack(lookup)[within(common, packed.window)]
        return level


class Seam(NamedTuple):
    """The borders on the face between two tiles."""

    view: View  #: of the rims on both sides, with the partition's own labels
    axis: int
    pairs: Ints
    faces: Indices  #: how many each pair shares


#: Each phase's name, and each tile's labels after it.
History = list[tuple[str, list[Packed]]]


def history_of(tiles: Sequence[list[tuple[str, Packed]]]) -> History:
    """Line up the phases of all tiles by the one that had most. A tile that had fewer waits before its last."""
    longest, last = max(tiles, key=len), max(map(len, tiles)) - 1
    return [
        (name, [phases[-1 if k == last else min(k, max(0, len(phases) - 2))][1] for phases in tiles])
        for k, (name, _) in enumerate(longest)
    ]


@dataclasses.dataclass(frozen=True)
class Partition:
    tiling: Tiling
    pieces: Sequence[Pieces]
    offsets: Indices  #: piece k of tile t is piece ``offsets[t] + k`` of the image
    lookup: Ints  #: each piece's region
    graph: Graph

    @classmethod
    def apart(cls, tiling: Tiling, pieces: Sequence[Pieces], graphs: Sequence[Graph]) -> Partition:
        """Put tiles side by side. Each piece is a region, as yet without borders across the seams."""
        offsets, graph = np.cumsum([0] + [len(p.firsts) for p in pieces]), graphs[0]
        if len(graphs) > 1:
            graph = Graph(
                np.concatenate([graph.table[:1], *(graph.table[1:] for graph in graphs)]),
                np.concatenate([graph.pairs + np.int32(first) for graph, first in zip(graphs, offsets, strict=False)]),
                np.concatenate([graph.sums for graph in graphs]),
            )
        return cls(tiling, pieces, offsets, np.arange(offsets[-1] + 1, dtype=np.int32), graph)

    @classmethod
    def stitch(cls, tiling: Tiling, pieces: Sequence[Pieces], graphs: Sequence[Graph], face_areas: Floats) -> Partition:
        """The same with those borders, for graphs whose only sum is the length."""
        self = cls.apart(tiling, pieces, graphs)
        seams = self.seams()
        pairs = np.concatenate([self.graph.pairs, *(seam.pairs for seam in seams)])
        sums = np.concatenate([self.graph.sums, *(face_areas[seam.axis] * seam.faces[:, None] for seam in seams)])
        return dataclasses.replace(self, graph=Graph(self.graph.table, pairs, sums))

    def seams(self) -> list[Seam]:
        """What lies between each tile and the next along each axis, in a partition that is still `apart`."""
        found = []
        for (index, tile), axis in itertools.product(enumerate(self.tiling.tiles), range(len(self.tiling.shape))):
            other = self.tiling.index.get(tuple(k + (a == axis) for a, k in enumerate(tile.position)))
            if other is not None:
                low, high = self.pieces[index].rims[axis, 1], self.pieces[other].rims[axis, -1]
                parts = [(low, self.regions_of(index)), (high, self.regions_of(other))]
                before, after = low.unpack(parts[0][1]).take(-1, axis), high.unpack(parts[1][1]).take(0, axis)
                keys = (before.astype(np.int64) << 32 | after).ravel()[np.ravel((before != 0) & (after != 0))]
                keys, faces = np.unique(keys, return_counts=True)
                window = tuple(slice(a.start, b.stop) for a, b in zip(low.window, high.window, strict=True))
                pairs = np.stack(np.divmod(keys, 2**32), 1).astype(np.int32)
                found.append(Seam(View(window, parts, pairs[:0, 0]), axis, pairs, faces))
        return found

    @property
    def count(self) -> int:
        return len(self.graph.table) - 1

    def regions_of(self, index: int) -> Ints:
        """The region of each piece of one tile, after a 0 for the excluded pixels."""
        regions = self.lookup[self.offsets[index] : self.offsets[index + 1] + 1].copy()
        regions[0] = 0
        return regions

    def merged(self, merges: Merges) -> Partition:
        return dataclasses.replace(self, lookup=merges.lookup[self.lookup], graph=merges.graph)

    def renamed(self, lookup: Ints) -> Partition:
        return dataclasses.replace(self, lookup=lookup[self.lookup], graph=rename(self.graph, lookup))

    def joined(self, pairs: Ints) -> Partition:
        return self.renamed(unite(self.count + 1, np.ascontiguousarray(pairs)))

    def healed(self, keys: NDArray[Any]) -> Partition:
        """Join the neighbours whose keys, one row for each region, are equal."""
        same = keys[self.graph.pairs[:, 0]] == keys[self.graph.pairs[:, 1]]
        return self.joined(self.graph.pairs[same.all(axis=tuple(range(1, same.ndim)))]) if same.any() else self

    def in_raster_order(self) -> Partition:
        if len(self.pieces) == 1:  # unions are numbered by their first members
            return self
        firsts = np.full(self.count + 1, np.iinfo(np.intp).max)
        np.minimum.at(firsts, self.lookup, np.concatenate([[-1], *(p.firsts for p in self.pieces)]))
        ranks = np.empty(len(firsts), np.int32)
        ranks[firsts.argsort(kind="stable")] = np.arange(len(firsts))
        return self.renamed(ranks)

    def view(self, index: int) -> View:
        tile = self.tiling.tiles[index]
        parts = []
        for step in itertools.product(*[(-1, 0, 1) if len(edges) > 2 else (0,) for edges in self.tiling.edges]):
            other = self.tiling.index.get(tuple(k + s for k, s in zip(tile.position, step, strict=True)))
            if other is not None:
                axis = max(range(len(step)), key=lambda axis: abs(step[axis]))
                packed = self.pieces[other].rims[axis, -step[axis]] if any(step) else self.pieces[other].labels
                regions = self.regions_of(other)
                parts.append((packed, regions * packed.holds(len(regions) - 1) if any(step) else regions))
        if len(self.pieces) == 1:
            return View(tile.padded, parts, np.arange(self.count + 1, dtype=np.int32))
        regions = np.unique(np.concatenate([[0], *(lookup[lookup != 0] for _, lookup in parts)])).astype(np.int32)
        return View(tile.padded, [(p, regions.searchsorted(lookup).astype(np.int32)) for p, lookup in parts], regions)

    def paint(self, run: Runner) -> Indices:
        """The label image."""
        labels = np.empty(self.tiling.shape, np.intp)

        def paint_tile(index: int) -> None:
            packed = self.pieces[index].labels
            labels[packed.window] = packed.unpack(self.regions_of(index))

        run(paint_tile, [(index,) for index in range(len(self.pieces))])
        return labels


def core_of(grid: Grid, labels: Ints, tile: Tile) -> Ints:
    """The labels of a grid that holds a padded tile, with its halo excluded."""
    if tile.core == tile.padded:
        return labels
    core = np.zeros_like(labels)
    grid.inside(core)[tile.inner] = grid.inside(labels)[tile.inner]
    return core


def describe_core(
    level: Level, tile: Tile, shape: tuple[int, ...], face_areas: Floats, finer: Ints | None = None
) -> tuple[Pieces, Graph, Ints, Runs]:
    """The connected pieces in the core of a level that holds a padded tile, or of a `finer` division of its labels.

    Also return their graph, the label that each had in the level, and their runs.
    """
    runs = connect(level.grid, core_of(level.grid, level.labels if finer is None else finer, tile))
    graph = describe(level, runs, face_areas)
    origins = np.zeros(len(graph.table), np.int32)
    origins[runs.labels] = level.labels[runs.bounds[:-1]]
    origins[0] = 0
    return Pieces.of(level, runs, tile, shape, tile.padded), graph, origins, runs
