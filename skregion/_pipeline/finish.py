"""The last pass: creep on the levels that span tiles, refine the borders, and part regions that touch at a point."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.graph import Graph
from .._core.grid import Level, grid_of
from .._core.image import Crop, Image
from .._engine.merge import merge
from .._engine.necks import cut_necks, doubtful_widths, reunion
from .._engine.ramps import dissolve_ramps
from .._engine.significance import border_measures
from .._engine.solve import Configuration
from .._tiling.partition import Partition, Pieces, View, describe_core
from .._tiling.tiling import Runner, Tile, shape_of
from .problem import Problem

#: A border is clear if its magic number is under this.
CLEAR = 8.0


class Changes(NamedTuple):
    """The regions of the coarse cells before and after they crept, and the table after."""

    before: Ints
    after: Ints
    table: Floats


def creep_coarsely(problem: Problem, partition: Partition, parts: list[Level]) -> Changes | None:
    """Seed and creep on the top levels of the whole image, for the regions that are too faint to see in one tile.

    Return None if there are none, and all borders are clear enough for the tiles to have placed them.
    """
    tiling = partition.tiling
    grid = grid_of(shape_of(tiling.cells(tuple(slice(0, n) for n in tiling.shape))))
    level = Level(grid, np.zeros(grid.size, np.int32), np.zeros((partition.graph.table.shape[1], grid.size)))
    for index, (tile, part) in enumerate(zip(tiling.tiles, parts, strict=True)):
        cells = tiling.cells(tile.core)
        grid.inside(level.labels)[cells] = partition.regions_of(index)[part.grid.inside(part.labels)]
        grid.inside(level.stats)[(slice(None), *cells)] = part.grid.inside(part.stats)
    before = grid.inside(level.labels).copy()
    rules, (table, pairs, _) = problem.rules(), partition.graph
    configuration = Configuration(rules, level, problem.face_areas, height=tiling.height)
    configuration.table = table.copy()
    all_clear = bool((border_measures(rules, table, pairs)[1] < CLEAR).all())
    if not configuration.creep(tiling.height + 1, only_seeds=all_clear):
        return None
    return Changes(before, grid.inside(level.labels), configuration.table)


class Orders(NamedTuple):
    """What the last pass is to do in one tile, whose regions are numbered as in its view."""

    table: Floats
    moves: list[Ints] | None  #: the coarse cells' regions before and after they crept
    height: int  #: of those cells
    ramps: bool  #: whether to dissolve the ramps of blurred edges
    radius: int  #: of the necks to cut


def finish(
    image: Image, problem: Problem, partition: Partition, changes: Changes | None, ramps: bool, run: Runner
) -> Partition:
    """Refine the borders, then put the pieces together again."""
    tiling, jobs, names = partition.tiling, [], []
    rules = problem.rules()
    widths = doubtful_widths(rules, partition.graph)
    radius = min(round(np.average(widths, weights=partition.graph.table[:, 0]) ** 0.5), tiling.halo // 2)
    radius *= partition.count > 2 and not problem.cluttered  # it takes three regions to make a junction
    for index, tile in enumerate(tiling.tiles):
        view = partition.view(index)
        regions, table, moves = view.regions, partition.graph.table, None
        if changes is not None:
            cells = [labels[tiling.cells(tile.padded)] for labels in (changes.before, changes.after)]
            regions, table = np.concatenate([regions, np.setdiff1d(cells, regions)]), changes.table
            order = np.argsort(regions)
            moves = [order[np.searchsorted(regions, labels, sorter=order)].astype(np.int32) for labels in cells]
        orders = Orders(table[regions], moves, tiling.height, ramps, radius)
        jobs.append((image.crop(tile.padded), problem, tile, view, orders))
        names.append(regions)
    pieces, graphs, origins = zip(*run(_finish_tile, jobs), strict=True)
    origin = np.concatenate([[0], *(regions[local[1:]] for regions, local in zip(names, origins, strict=True))])
    partition = Partition.stitch(tiling, pieces, graphs, problem.face_areas)
    widths = np.append(widths, 0.0)[np.minimum(origin, len(widths))]
    return partition.merged(merge(partition.graph, reunion(rules, partition.graph, origin, widths), growth=3))


def _finish_tile(crop: Crop, problem: Problem, tile: Tile, view: View, orders: Orders) -> tuple[Pieces, Graph, Ints]:
    base = view.paint(problem.base(crop, tile.padded))
    configuration = Configuration(problem.rules(), base, problem.face_areas)
    configuration.table = orders.table.copy()
    if orders.moves is not None:
        configuration.follow(orders.moves[0], orders.moves[1], orders.height)
    dissolve_ramps(base, configuration.table, problem.model.levels, orders.ramps)
    configuration.refine(problem.cluttered and not orders.ramps, problem.noise_area)
    if orders.ramps and len(problem.shape) != 2:  # creeping, unlike curves, lets a middling region back along a ramp
        dissolve_ramps(base, configuration.table, problem.model.levels, orders.ramps)
    parted = cut_necks(base.grid, base.labels, orders.radius) if orders.radius else None
    return describe_core(base, tile, problem.shape, problem.face_areas, parted)
