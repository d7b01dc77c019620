"""The last pass: creep on the levels that span tiles, refine the borders, and test each once more."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.graph import Graph
from .._core.grid import Level, grid_of
from .._core.image import Crop, Image
from .._engine.basins import Relief
from .._engine.configuration import Configuration, Snapshot
from .._engine.creep import TO_THE_PIXEL, WHERE_FAINT, creep
from .._engine.merge import AMONG_BORDERS, LENIENT, Criterion, merge, significance
from .._engine.morphology import dilate
from .._engine.necks import cut_necks, neck_radius, reunion
from .._engine.refine import refine
from .._engine.significance import Rules, border_measures
from .._judge.features import roughness
from .._judge.sums import with_sums
from .._judge.verdict import Stage
from .._noise.correlation import variogram_sums
from .._tiling.partition import History, Packed, Partition, Pieces, View, history_of
from .._tiling.tiling import Runner, Tile, shape_of
from .problem import Problem
from .tiles import for_the_judge, snapshot, stitch

#: The tiles have placed a border well enough if its magic number is under this many pixels.
PLACED = 8.0
#: Faint regions are sought within a region whose coarse cells vary less than this many times what its noise explains.
CALM = 1.5
#: Refined borders have passed the judge once, and go only at under these odds: so do the seams between tiles.
LEAST_FINAL_ODDS = 0.25
#: Faint borders are sought in regions whose variance is at most this many times the noise's. In a rougher one the
#: judge would not let them stand.
ROUGHEST = 1.8
#: Correlated noise has less grain for its variance, by about this power of what its finest scale leaves out.
SMOOTHER = 1.5
#: The finest level of the quadtree that windows slide over. Basins find what is smaller.
FINEST_SCAN = 2
#: Seeding, creeping and merging alternate this many times.
ROUNDS_OF_CREEPING = 2
#: A border is clear if its magic number is under this many pixels: a step of about 2.6 deviations.
CLEAR = 0.3
#: The ramp of a clear edge is taken to reach this many pixels into each side.
RAMP = 4


class Changes(NamedTuple):
    """The regions of the coarse cells before and after they crept, and the table after."""

    before: Ints
    after: Ints
    table: Floats


def creep_coarsely(problem: Problem, partition: Partition, parts: Sequence[Level]) -> Changes | None:
    """Seed and creep on the top levels of the whole image, for the regions that are too faint to see in one tile.

    Return None if there are none, and all borders are clear enough for the tiles to have placed them.
    """
    tiling, rules, table = partition.tiling, problem.rules(), partition.graph.table[:, : problem.statistics].copy()
    grid = grid_of(shape_of(tiling.cells(tuple(slice(0, n) for n in tiling.shape))))
    level = Level(grid, np.zeros(grid.size, np.int32), np.zeros((problem.statistics, grid.size)))
    for index, (tile, part) in enumerate(zip(tiling.tiles, parts, strict=True)):
        cells, inner = tiling.cells(tile.core), tiling.cells(tile.inner)
        grid.inside(level.labels)[cells] = partition.regions_of(index)[part.grid.inside(part.labels)[inner]]
        grid.inside(level.stats)[:, *cells] = part.grid.inside(part.stats)[:, *inner]
    calm = _are_calm(rules, level, table)
    level.labels[:] *= calm[level.labels]
    before, pairs = grid.inside(level.labels).copy(), partition.graph.pairs[calm[partition.graph.pairs].all(1)]
    regions = Configuration(rules, level, problem.face_areas, height=tiling.height)
    regions.table, placed = table, bool((border_measures(rules, table, pairs)[1] < PLACED).all())
    if not regions.creep(WHERE_FAINT, tiling.height + 1, only_seeds=placed):
        return None
    return Changes(before, grid.inside(level.labels), regions.table)


def _are_calm(rules: Rules, level: Level, table: Floats) -> np.ndarray:
    """Flag the regions whose cells differ by little more than noise. The judge has dealt with what others hold."""
    cells = np.flatnonzero(level.labels)
    owners, rows = level.labels[cells], len(table) + np.arange(len(cells), dtype=np.int32)
    evidence = border_measures(rules, np.vstack([table, level.stats[:, cells].T]), np.stack([owners, rows], 1))[0]
    return np.bincount(owners, evidence - CALM * rules.dof / 2, len(table)) < 0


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
    tiling, judge, jobs = partition.tiling, problem.judge(Stage.REFINED), []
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
    pieces, graphs, origins, variograms, phases = zip(*run(_finish_tile, jobs), strict=True)
    firsts = np.cumsum([0] + [local.max() for local in origins])
    origin = np.concatenate([[0], *(local[1:] + first for local, first in zip(origins, firsts, strict=False))])
    partition = stitch(image, problem, tiling, pieces, graphs, run)
    problem = problem.with_correlation(np.sum(variograms, axis=0))
    significant = problem.significance(LENIENT if origin.max() <= 2 else AMONG_BORDERS)
    criterion = reunion(
        judge.rules, partition.graph, origin, significant, lambda *given: judge.odds(*given) / LEAST_FINAL_ODDS
    )
    return problem, partition.merged(merge(partition.graph, criterion, start=0.03, growth=2)), history_of(phases)


def _finish_tile(crop: Crop, problem: Problem, tile: Tile, view: View, orders: Orders) -> Finished:
    base, snapshots = view.paint(problem.base(crop, tile.padded)), list[Snapshot]()
    relief = problem.relief(base)
    seen = relief if problem.model.levels else problem.plain_relief(base, crop)
    white = problem.rules()
    regions = Configuration(white, base, problem.face_areas, snapshots if orders.history else None)
    regions.table = orders.table.copy()
    regions.record("judge")
    if orders.moves is not None:
        regions.follow(WHERE_FAINT, orders.moves[0], orders.moves[1], orders.height)
    inner = ~near_clear_borders(regions)
    variogram = variogram_sums(base.grid, base.labels * (inner | (white.ndim == 1)), seen.signal)
    local = problem.with_correlation(variogram)
    regions.rules = local.rules()
    if local.noise_area > 1:  # fewer borders are clear than it seemed
        inner = ~near_clear_borders(regions)
    correlated = float(np.mean((local.noise.deviation + 1e-300) / (problem.noise.deviation + 1e-300))) ** 2
    calm = np.append(False, orders.roughness[1:] < ROUGHEST * correlated**SMOOTHER)[base.labels]
    edges = base._replace(labels=base.labels * (calm & ~inner))
    if creep(white, edges, regions.table, problem.face_areas, WHERE_FAINT):
        np.copyto(base.labels, edges.labels, where=edges.labels != 0)
    calm &= inner
    if np.count_nonzero(calm) >= 2 ** (white.ndim * (FINEST_SCAN + 1)):
        with regions.only(calm):
            creep_and_merge(regions)
        if len(regions.table) > 2:
            if white.ndim == 2:
                refine(regions.rules, base, regions.table, local.noise_area, CLEAR)
                regions.describe(again=True)
            judge_again(regions, problem, relief, tile, calm)
    else:
        regions.describe()
    if len(regions.table) > 2 and white.ndim == 2:
        refine(regions.rules, base, regions.table, local.noise_area)
    elif len(regions.table) > 2:
        creep(white, base, regions.table, problem.face_areas, TO_THE_PIXEL)
    parted = cut_necks(base.grid, base.labels, min(neck_radius(white, regions.graph), 2**orders.height // 2))
    phases = [(name, snapshot(base, runs, tile)) for name, runs in snapshots]
    return Finished(*for_the_judge(problem, base, relief, tile, parted), variogram, phases)


def near_clear_borders(regions: Configuration) -> NDArray[np.bool_]:
    """Flag the pixels that may lie on the ramp of a clear edge, where a window would find a false region."""
    grid, labels = regions.base.grid, regions.base.labels
    flags = np.zeros(grid.size, bool)
    for stride in grid.strides:
        cells = np.flatnonzero(labels[stride:] != labels[:-stride])
        pairs = np.stack([labels[cells], labels[cells + stride]], 1)
        clear = cells[pairs.all(1) & (border_measures(regions.rules, regions.table, pairs)[1] < CLEAR)]
        flags[clear] = flags[clear + stride] = True
    for _ in range(RAMP - 1):
        flags = dilate(grid, flags)
    return flags


def creep_and_merge(regions: Configuration) -> None:
    """Seek and place the faint borders, which basins cannot."""
    for _ in range(ROUNDS_OF_CREEPING):
        if not regions.creep(WHERE_FAINT, FINEST_SCAN, only_seeds=len(regions.table) <= 2):
            break
        # Windows are significant as they stand, so what grows from them need not pay in full for its creeping.
        regions.merge(significance(regions.rules, LENIENT))
        if len(regions.table) <= 3:  # a lone faint region would only shrink
            break


def judge_again(regions: Configuration, problem: Problem, relief: Relief, tile: Tile, calm: NDArray[np.bool_]) -> None:
    """Put the borders before the judge, but for those between regions that have no `calm` pixel."""
    base, runs = regions.base, regions.runs
    graph = with_sums(regions.graph, base.grid, runs, base.labels, relief, problem.face_areas, tile.padded)
    settled = np.bincount(base.labels[calm], minlength=len(graph.table)) == 0

    def unless_settled(odds: Criterion) -> Criterion:
        return lambda graph, names: np.where(settled[names[graph.pairs]].all(1), np.inf, odds(graph, names))

    regions.accept(problem.judge(Stage.CREPT).merge(graph, unless_settled), "judge")
    regions.table = regions.table[:, : problem.statistics].copy()
