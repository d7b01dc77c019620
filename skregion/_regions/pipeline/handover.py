"""What the passes of the default recipe hand to each tile, and what they get back. Nothing is decided here."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph, commonest
from ..._core.grid import Level
from ..._tiling.partition import Packed, Partition, Pieces, View
from ..._tiling.tiling import Tile
from ..judge.features import roughness
from .coarse import Changes
from .problem import Problem

#: One pixel in this many is looked at, to learn which region a piece came from.
_SAMPLING = 13


class Start(NamedTuple):
    """The first pass's result on one tile."""

    pieces: Pieces
    graph: Graph
    seeds: Packed | None  #: for the history


class Task(NamedTuple):
    """What the second pass needs in one tile. Its regions are numbered as in the view."""

    tile: Tile
    halo: int  #: how far the view reaches beyond the tile, in pixels
    view: View
    regions: Ints  #: the whole image's label for each of those numbers
    table: Floats  #: the model's statistics of each whole region
    roughness: Floats
    #: The coarse cells' regions before and after they crept, and the cells' level in the quadtree.
    moves: tuple[Ints, Ints, int] | None


class Placed(NamedTuple):
    """The second pass's result on one tile."""

    pieces: Pieces
    graph: Graph
    origins: Ints  #: the region that each piece was part of before the necks were cut
    parents: Ints  #: the region that held most of it when the pass began
    variogram: Floats
    history: list[tuple[str, Packed]]


class Lineage(NamedTuple):
    """Where each piece of the whole image comes from."""

    origins: Indices  #: the region within its tile that it was part of before the necks were cut
    parents: Indices  #: the region of the whole image that held most of it before the second pass


def tasks(problem: Problem, partition: Partition, changes: Changes | None) -> list[Task]:
    tiling, graph, found = partition.tiling, partition.graph, []
    table = graph.table if changes is None else changes.table
    rough = np.append(roughness(graph, problem.layout), np.zeros(len(table) - len(graph.table)))
    for index, tile in enumerate(tiling.tiles):
        view = partition.view(index)
        regions, moves = view.regions, None
        if changes is not None:
            cells = [labels[tiling.cells(tile.padded)] for labels in (changes.before, changes.after)]
            regions = np.concatenate([regions, np.setdiff1d(cells, regions)])
            order = np.argsort(regions)
            before, after = (order[regions.searchsorted(labels, sorter=order)].astype(np.int32) for labels in cells)
            moves = before, after, tiling.height
        found.append(
            Task(tile, tiling.halo, view, regions, table[regions, : problem.statistics], rough[regions], moves)
        )
    return found


def sampled(base: Level, tile: Tile) -> Ints:
    """Some of the labels in a tile's core."""
    return base.grid.inside(base.labels)[tile.inner].flat[::_SAMPLING]


def parents_of(pieces: Pieces, before: Ints) -> Ints:
    """The commonest of the labels that were `sampled` before, in each piece."""
    count = len(pieces.firsts) + 1
    return commonest(pieces.labels.unpack(np.arange(count, dtype=np.int32)).flat[::_SAMPLING], before, count)


def lineage(done: Sequence[Task], placed: Sequence[Placed]) -> Lineage:
    firsts = np.cumsum([0] + [tile.origins.max() for tile in placed])
    origins = [tile.origins[1:] + first for tile, first in zip(placed, firsts, strict=False)]
    parents = [task.regions[tile.parents[1:]] for task, tile in zip(done, placed, strict=True)]
    return Lineage(np.concatenate([[0], *origins]), np.concatenate([[0], *parents]))
