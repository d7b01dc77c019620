"""The last pass: creep, merge and refine in each tile, and put the tiles side by side."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph, commonest
from ..._core.image import Crop, Image
from ..._tiling.partition import History, Packed, Partition, Pieces, View, history_of
from ..._tiling.tiling import Runner, Tile
from ..engine.configuration import Configuration, Snapshot
from ..engine.creep import TO_THE_PIXEL, WHERE_FAINT, creep
from ..engine.necks import cut_necks, neck_radius
from ..engine.refine import refine
from ..judge.features import roughness
from ..judge.verdict import Stage
from .coarse import Changes
from .faint import creep_and_merge, measure_correlation, most_correlation
from .problem import Problem
from .tiles import for_the_judge, snapshot, stitch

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


class Refined(NamedTuple):
    """The same on the whole image."""

    problem: Problem  #: with the noise's correlation
    partition: Partition
    origins: Indices
    parents: Indices
    history: History


def finish(
    image: Image,
    problem: Problem,
    partition: Partition,
    changes: Changes | None,
    run: Runner,
    history: bool = False,
) -> Refined:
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
    parent = np.concatenate([[0], *(regions[local[1:]] for regions, local in zip(names, parents, strict=True))])
    return Refined(problem, partition, origin, parent, history_of(phases))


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
    return Finished(pieces, graph, origins, commonest(after, before, len(origins)), variogram, phases)
