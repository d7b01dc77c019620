"""The passes over the tiles, and the decisions about the whole image between them.

Each ``_..._tile`` function is one task. It sees a crop and small tables, and returns small tables and packed labels.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from .._engine import published, quadtree, steps
from .._engine.merge import LENIENT, merge, significance
from .._engine.necks import cut_necks, doubtful_widths, reunion
from .._engine.quadtree import Level, grid_of
from .._engine.ramps import dissolve_ramps
from .._engine.regions import Graph, Runs, connect, describe, runs_of
from .._engine.significance import Floats, Ints
from .._engine.solve import Configuration, Snapshot
from .._validation import Crop, Image, Options
from ..models import Noise
from ..models._choice import choose_model
from ..models._noise import measure_noise
from .partition import Packed, Partition, Pieces, View
from .problem import Problem
from .survey import survey
from .tiling import Runner, Tile, Tiling, shape_of, within

History = list[tuple[str, list[Packed]]]


class Solution(NamedTuple):
    problem: Problem
    noise: Noise
    partition: Partition
    history: History


class Start(NamedTuple):
    """The first pass's result on one tile."""

    pieces: Pieces
    graph: Graph
    coarse: Level | None
    history: list[tuple[str, Packed]]


def solve(image: Image, options: Options, run: Runner, *, history: bool = False, keep: bool = True) -> Solution:
    """Segment an image. With `keep`, tasks run in this process and may share what they have computed."""
    tiling = Tiling(image.shape)
    sample, pixels, drawing = survey(image, tiling, run)
    noise = measure_noise(sample)
    model = choose_model(options.model, noise, options.published)
    areas = image.face_areas / math.prod(image.face_areas) ** (1 / len(image.shape))
    problem = Problem(
        model, noise, options, image.shape, pixels, areas, [] if keep and len(tiling.tiles) == 1 else None
    )
    phases: History = []
    if not pixels or (drawing and not options.published):
        partition = _plateaus(image, problem, tiling, run)
    else:
        partition, phases = _creep_and_merge(image, problem, tiling, run, history)
    return Solution(dataclasses.replace(problem, kept=None), noise, partition.in_raster_order(), phases)


def measure_steps(image: Image, problem: Problem, partition: Partition, run: Runner) -> tuple[Graph, steps.Scene]:
    """The partition's graph with the step across each border, and what those are measured against."""
    views = [partition.view(index) for index in range(len(partition.pieces))]
    jobs = [
        (image.crop(tile.padded), problem, tile, view) for tile, view in zip(partition.tiling.tiles, views, strict=True)
    ]
    noise = problem.noise
    graph = steps.steps_of(partition.with_borders(views, run(_measure_tile, jobs)), noise.clutter)
    return graph, steps.scene_of(
        graph, problem.model.levels, problem.noise_area, noise.clutter, noise.shading is not None
    )


def _creep_and_merge(
    image: Image, problem: Problem, tiling: Tiling, run: Runner, history: bool
) -> tuple[Partition, History]:
    height = tiling.height if len(tiling.tiles) > 1 else None
    starts = run(_start_tile, [(image.crop(tile.core), problem, tile, height, history) for tile in tiling.tiles])
    partition = Partition.stitch(tiling, [s.pieces for s in starts], [s.graph for s in starts], problem.face_areas)
    if not np.isfinite(partition.graph.table).all():
        raise ValueError(f"the statistics of {problem.model!r} are not finite on this image; mask or rescale it")
    rules = problem.rules(partition.graph.table.shape[1])
    longest = max((start.history for start in starts), key=len)
    phases = [(name, [s.history[min(k, len(s.history) - 1)][1] for s in starts]) for k, (name, _) in enumerate(longest)]
    if height is not None:
        demands = published.DEMANDS if problem.published else LENIENT
        partition = partition.merged(merge(partition.graph, significance(rules, demands)))
    if problem.published:
        return partition, phases
    ramps = False
    if problem.model.levels and len(partition.graph.pairs):
        graph, scene = measure_steps(image, problem, partition, run)
        if scene.variation:
            merges, ramps = steps.merge_gradual(rules, graph, scene, problem.noise.blur > 0.5)
            partition = partition.merged(merges)
    changes = None if height is None else _creep_coarsely(problem, partition, [s.coarse for s in starts])
    del starts
    if partition.count > 1 or (changes is not None and len(changes.table) > 2):
        partition = _finish(image, problem, partition, changes, ramps, run)
    return partition, phases


def _start_tile(crop: Crop, problem: Problem, tile: Tile, height: int | None, history: bool) -> Start:
    base = problem.base(crop, tile.core)
    if crop.init is not None:
        base.labels[:] *= base.grid.pad(_codes(np.ma.getdata(crop.init)))
    snapshots: list[Snapshot] | None = [] if history else None
    configuration = Configuration(problem.rules(len(base.stats)), base, problem.face_areas, snapshots)
    configuration.solve(seeded=crop.init is not None, cluttered=problem.cluttered)
    pieces = Pieces.of(base, runs_of(base.labels), tile, problem.shape, tile.core)
    coarse = None if height is None else quadtree.build(base, height)[-1]
    phases = [(name, Packed.of(base.grid.inside(runs.paint()), tile.core)) for name, runs in snapshots or []]
    return Start(pieces, configuration.graph, coarse, phases)


def _codes(values: np.ndarray) -> Ints:
    """Number the distinct values from 1."""
    runs = runs_of(values.ravel())
    return (
        Runs(runs.bounds, np.unique(runs.labels, return_inverse=True)[1].astype(np.int32) + 1)
        .paint()
        .reshape(values.shape)
    )


def _measure_tile(crop: Crop, problem: Problem, tile: Tile, view: View) -> tuple[Ints, Floats]:
    base = problem.base(crop, tile.padded)
    level = base._replace(labels=base.grid.pad(view.labels()))
    return steps.measure_profiles(level, within(tile.core, tile.padded), problem.model.levels, problem.face_areas)


class Changes(NamedTuple):
    """The regions of the coarse cells before and after they crept, and the table after."""

    before: Ints
    after: Ints
    table: Floats


def _creep_coarsely(problem: Problem, partition: Partition, parts: list[Level | None]) -> Changes:
    """Seed and creep on the top levels of the whole image, for the regions that are too faint to see in one tile."""
    tiling = partition.tiling
    grid = grid_of(shape_of(tiling.cells(tuple(slice(0, n) for n in tiling.shape))))
    level = Level(grid, np.zeros(grid.size, np.int32), np.zeros((partition.graph.table.shape[1], grid.size)))
    for index, (tile, part) in enumerate(zip(tiling.tiles, parts, strict=True)):
        assert part is not None
        cells = tiling.cells(tile.core)
        grid.inside(level.labels)[cells] = partition.regions_of(index)[part.grid.inside(part.labels)]
        grid.inside(level.stats)[(slice(None), *cells)] = part.grid.inside(part.stats)
    before = grid.inside(level.labels).copy()
    configuration = Configuration(problem.rules(len(level.stats)), level, problem.face_areas, height=tiling.height)
    configuration.table = partition.graph.table.copy()
    if not problem.cluttered:
        configuration.creep(scan_from=tiling.height + 1)
    return Changes(before, grid.inside(level.labels), configuration.table)


class Finish(NamedTuple):
    """What the last pass is to do in one tile, whose regions are numbered as in its view."""

    table: Floats
    moves: list[Ints] | None  #: the coarse cells' regions before and after they crept
    height: int  #: of those cells
    ramps: bool  #: whether to dissolve the ramps of blurred edges
    radius: int  #: of the necks to cut


def _finish(
    image: Image, problem: Problem, partition: Partition, changes: Changes | None, ramps: bool, run: Runner
) -> Partition:
    """Refine the borders, then put the pieces together again."""
    tiling, jobs, names = partition.tiling, [], []
    rules = problem.rules(partition.graph.table.shape[1])
    widths = doubtful_widths(rules, partition.graph)
    radius = min(round(np.average(widths, weights=partition.graph.table[:, 0]) ** 0.5), tiling.halo // 2)
    for index, tile in enumerate(tiling.tiles):
        view = partition.view(index)
        regions, table, moves = view.regions, partition.graph.table, None
        if changes is not None:
            cells = [labels[tiling.cells(tile.padded)] for labels in (changes.before, changes.after)]
            regions, table = np.concatenate([regions, np.setdiff1d(cells, regions)]), changes.table
            order = np.argsort(regions)
            moves = [order[np.searchsorted(regions, labels, sorter=order)].astype(np.int32) for labels in cells]
        finish = Finish(table[regions], moves, tiling.height, ramps, 0 if problem.cluttered else radius)
        jobs.append((image.crop(tile.padded), problem, tile, view, finish))
        names.append(regions)
    pieces, graphs, origins = zip(*run(_finish_tile, jobs), strict=True)
    origin = np.concatenate([[0], *(regions[local[1:]] for regions, local in zip(names, origins, strict=True))])
    partition = Partition.stitch(tiling, pieces, graphs, problem.face_areas)
    widths = np.append(widths, 0.0)[np.minimum(origin, len(widths))]
    return partition.merged(merge(partition.graph, reunion(rules, partition.graph, origin, widths), growth=3))


def _finish_tile(crop: Crop, problem: Problem, tile: Tile, view: View, finish: Finish) -> tuple[Pieces, Graph, Ints]:
    base = problem.base(crop, tile.padded)
    base.grid.inside(base.labels)[...] = view.labels()
    configuration = Configuration(problem.rules(len(base.stats)), base, problem.face_areas)
    configuration.table = finish.table.copy()
    if finish.moves is not None and not problem.cluttered:
        configuration.follow(finish.moves[0], finish.moves[1], finish.height)
    if finish.ramps:
        dissolve_ramps(base, configuration.table, problem.model.levels)
    configuration.refine(problem.cluttered and not finish.ramps, problem.noise_area)
    return describe_core(
        base, tile, problem, cut_necks(base.grid, base.labels, finish.radius) if finish.radius else None
    )


def describe_core(level: Level, tile: Tile, problem: Problem, finer: Ints | None = None) -> tuple[Pieces, Graph, Ints]:
    """The connected pieces in the core of a level that holds a padded tile, their graph, and the label each had."""
    labels = level.labels if finer is None else finer
    if tile.core != tile.padded:
        core, whole, labels = within(tile.core, tile.padded), labels, np.zeros_like(labels)
        level.grid.inside(labels)[core] = level.grid.inside(whole)[core]
    runs = connect(level.grid, labels)
    graph = describe(level, runs, problem.face_areas)
    origins = np.zeros(len(graph.table), np.int32)
    origins[runs.labels] = level.labels[runs.bounds[:-1]]
    origins[0] = 0
    return Pieces.of(level, runs, tile, problem.shape, tile.padded), graph, origins


def _plateaus(image: Image, problem: Problem, tiling: Tiling, run: Runner) -> Partition:
    """The connected pieces of equal value."""
    jobs = [(image.crop(tile.padded), problem, tile) for tile in tiling.tiles]
    pieces, graphs, values = zip(*run(_plateaus_tile, jobs), strict=True)
    keys = np.concatenate([values[0][:1], *(v[1:] for v in values)])
    return Partition.stitch(tiling, pieces, graphs, problem.face_areas).healed(keys)


def _plateaus_tile(crop: Crop, problem: Problem, tile: Tile) -> tuple[Pieces, Graph, Floats]:
    base, values = problem.base(crop, tile.padded), np.nan_to_num(crop.read())
    codes = _codes(values[0])
    for channel in values[1:]:
        codes = _codes(codes.astype(np.int64) << 32 | _codes(channel))
    base.labels[:] *= base.grid.pad(codes)
    pieces, graph, origins = describe_core(base, tile, problem)
    colours = np.zeros((codes.max() + 1, len(values)))
    colours[codes] = np.moveaxis(values, 0, -1)
    return pieces, graph, colours[origins]
