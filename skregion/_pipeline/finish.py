"""The last pass: creep, merge and refine in each tile, then join the tiles and test each border once more."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.graph import Graph
from .._core.image import Crop, Image
from .._engine.configuration import Configuration, Snapshot
from .._engine.creep import TO_THE_PIXEL, WHERE_FAINT, creep
from .._engine.merge import AMONG_BORDERS, LENIENT, merge
from .._engine.necks import cut_necks, neck_radius, reunion
from .._engine.refine import refine
from .._judge.features import roughness
from .._judge.sums import MEMORY
from .._judge.verdict import Stage
from .._tiling.partition import History, Packed, Partition, Pieces, View, history_of
from .._tiling.tiling import Runner, Tile
from .coarse import Changes
from .faint import creep_and_merge, measure_correlation, most_correlation
from .problem import Problem
from .tiles import for_the_judge, snapshot, stitch

#: Refined borders have passed the judge once, and go only at under these odds.
LEAST_FINAL_ODDS = 0.25
#: Pieces of one region that a seam has parted join again unless their odds are over this.
ODDS_ON_A_SEAM = 10.0
#: One pixel in this many shows which region a piece came from.
_SAMPLING = 13


class Orders(NamedTuple):
    """What the last pass is to do in one tile, whose regions are numbered as in its view."""

    table: Floats
    roughness: Floats
    moves: list[Ints] | None  #: the coarse cells' regions before and after they crept
    height: int  #: of those cells
    history: bool


class Finished(NamedTuple):
    """The last pass's result on one tile."""

    pieces: Pieces
    graph: Graph
    origins: Ints  #: the tile's region that each piece is part of
    parents: Ints  #: the region that most of it was in when the pass began, numbered as in the view
    variogram: Floats
    history: list[tuple[str, Packed]]


def finish(
    image: Image,
    problem: Problem,
    partition: Partition,
    changes: Changes | None,
    run: Runner,
    history: bool = False,
) -> tuple[Problem, Partition, History]:
    """Creep, merge and refine in each tile. Then join the tiles, and test each border once more."""
    tiling, judge, jobs, names = partition.tiling, problem.judge(Stage.REFINED), [], []
    problem = dataclasses.replace(problem, most_area=most_correlation(problem, partition.graph))
    table = partition.graph.table if changes is None else changes.table
    rough = np.append(roughness(partition.graph, judge.layout), np.zeros(len(table) - len(partition.graph.table)))
    for index, tile in enumerate(tiling.tiles):
        view = partition.view(index)
        regions, moves = view.regions, None
        if changes is not None:
            cells = [labels[tiling.cells(tile.padded)] for labels in (changes.before, changes.after)]
            regions = np.concatenate([regions, np.setdiff1d(cells, regions)])
            order = np.argsort(regions)
            moves = [order[np.searchsorted(regions, labels, sorter=order)].astype(np.int32) for labels in cells]
        orders = Orders(table[regions, : problem.statistics], rough[regions], moves, tiling.height, history)
        jobs.append((image.crop(tile.padded), problem, tile, view, orders))
        names.append(regions)
    pieces, graphs, origins, parents, variograms, phases = zip(*run(_finish_tile, jobs), strict=True)
    firsts = np.cumsum([0] + [local.max() for local in origins])
    origin = np.concatenate([[0], *(local[1:] + first for local, first in zip(origins, firsts, strict=False))])
    partition = stitch(image, problem, tiling, pieces, graphs, run)
    problem = problem.with_correlation(np.sum(variograms, axis=0))
    significant = problem.significance(LENIENT if origin.max() <= 2 else AMONG_BORDERS)
    parent = np.concatenate([[0], *(regions[local[1:]] for regions, local in zip(names, parents, strict=True))])
    parted = _parted_by_seams(partition, parent)

    def verdict(graph: Graph, names: Ints) -> Floats:
        return judge.odds(graph, names) / np.where(parted(graph), ODDS_ON_A_SEAM, LEAST_FINAL_ODDS)

    criterion = reunion(judge.rules, partition.graph, origin, significant, verdict, parted)
    return problem, partition.merged(merge(partition.graph, criterion, start=0.01, growth=2.5)), history_of(phases)


def _parted_by_seams(partition: Partition, parents: Ints) -> Callable[[Graph], NDArray[np.bool_]]:
    """Note in the borders' memory how much of each is a seam through one of the `parents`.

    Return a function that flags the borders which are mostly that, and which holds as regions merge.
    """
    _, pairs, sums = partition.graph
    (first, second), tiles = parents[pairs.T], partition.offsets.searchsorted(pairs.T)
    memories = [1 + MEMORY, 1 + sums.shape[1] // 2 + MEMORY]
    sums[:, memories] = (sums[:, 0] * ((first == second) & (first != 0) & (tiles[0] != tiles[1])))[:, None]
    return lambda graph: graph.sums[:, 1 + MEMORY] > graph.sums[:, 0] / 2


def _finish_tile(crop: Crop, problem: Problem, tile: Tile, view: View, orders: Orders) -> Finished:
    base, snapshots = view.paint(problem.base(crop, tile.padded)), list[Snapshot]()
    white, relief = problem.rules(), problem.relief(base)
    regions = Configuration(white, base, problem.face_areas, snapshots if orders.history else None)
    regions.table = orders.table.copy()
    regions.record("judge")
    if orders.moves is not None:
        regions.follow(WHERE_FAINT, orders.moves[0], orders.moves[1], orders.height)
    before = base.grid.inside(base.labels)[tile.inner].flat[::_SAMPLING]
    variogram = measure_correlation(
        regions, (relief if problem.model.levels else problem.plain_relief(base, crop)).signal
    )
    local = problem.with_correlation(variogram)
    creep_and_merge(regions, problem, local, orders.roughness, relief, tile)
    if len(regions.table) > 2 and white.ndim == 2:
        refine(regions.rules, base, regions.table, local.noise_area)
    elif len(regions.table) > 2:
        creep(white, base, regions.table, problem.face_areas, TO_THE_PIXEL)
    parted = cut_necks(base.grid, base.labels, min(neck_radius(white, regions.graph), 2**orders.height // 2))
    pieces, graph, origins = for_the_judge(problem, base, relief, tile, parted)
    after = pieces.labels.unpack(np.arange(len(origins), dtype=np.int32)).flat[::_SAMPLING]
    phases = [(name, snapshot(base, runs, tile)) for name, runs in snapshots]
    return Finished(pieces, graph, origins, _commonest(after, before, len(origins)), variogram, phases)


def _commonest(groups: Ints, values: Ints, count: int) -> Ints:
    """The commonest value in each of `count` groups, or 0 in an empty one."""
    keys, counts = np.unique(groups.astype(np.int64) << 32 | values, return_counts=True)
    keys, commonest = keys[counts.argsort(kind="stable")], np.zeros(count, np.int32)
    commonest[keys >> 32] = keys % 2**32
    return commonest
