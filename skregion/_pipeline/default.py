"""The passes over the tiles, and the decisions about the whole image between them.

Each ``_..._tile`` function is one task. It sees a crop and small tables, and returns small tables and packed labels.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.graph import Graph, Runs, runs_of
from .._core.grid import Level
from .._core.image import Crop, Image
from .._engine import profiles, published, quadtree, steps
from .._engine.merge import AMONG_BORDERS, merge, significance
from .._engine.solve import Configuration, Snapshot
from .._noise.measure import measure_noise
from .._tiling.partition import Packed, Partition, Pieces, View, describe_core
from .._tiling.survey import survey
from .._tiling.tiling import Runner, Tile, Tiling, within
from ..models._choice import choose_model
from .finish import creep_coarsely, finish
from .options import Options
from .problem import Problem

#: One tile in this many shows whether the borders of an even image are sharp, if those hold a fair share of them.
PROBE = 7

History = list[tuple[str, list[Packed]]]


class Solution(NamedTuple):
    problem: Problem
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
    keep &= len(tiling.tiles) == 1
    image = image.loaded() if keep else image
    sample, pixels, drawing = survey(image, tiling, run)
    noise = measure_noise(sample)
    model = choose_model(options.model, noise, options.published)
    areas = image.face_areas / math.prod(image.face_areas) ** (1 / len(image.shape))
    problem = Problem(model, noise, options, image.shape, pixels, areas, [] if keep else None)
    phases: History = []
    if not pixels or (drawing and not options.published):
        partition = _plateaus(image, problem, tiling, run)
    else:
        partition, phases = _creep_and_merge(image, problem, tiling, run, history)
    return Solution(dataclasses.replace(problem, kept=None), partition.in_raster_order(), phases)


def measure_steps(
    image: Image, problem: Problem, partition: Partition, run: Runner, every: int = 1
) -> tuple[Graph, steps.Scene]:
    """The partition's graph with the step across each border in `every` tile, and what those are measured against."""
    tiles = partition.tiling.tiles[::every]
    views = [partition.view(index) for index in range(0, len(partition.pieces), every)]
    jobs = [(image.crop(tile.padded), problem, tile, view) for tile, view in zip(tiles, views, strict=True)]
    noise = problem.noise
    graph = profiles.steps_of(partition.with_borders(views, run(_measure_tile, jobs)), noise.clutter)
    return graph, steps.scene_of(graph, problem.model.levels, problem.noise_area, noise.clutter, noise.drift)


def _creep_and_merge(
    image: Image, problem: Problem, tiling: Tiling, run: Runner, history: bool
) -> tuple[Partition, History]:
    # Regions too faint to be seen in one tile are sought on the coarse levels of all; clutter would hide them.
    height = tiling.height if len(tiling.tiles) > 1 and not problem.cluttered else None
    starts = run(_start_tile, [(image.crop(tile.core), problem, tile, height, history) for tile in tiling.tiles])
    partition = Partition.stitch(tiling, [s.pieces for s in starts], [s.graph for s in starts], problem.face_areas)
    if not np.isfinite(partition.graph.table).all():
        raise ValueError(f"the statistics of {problem.model!r} are not finite on this image; mask or rescale it")
    rules = problem.rules()
    longest = max((start.history for start in starts), key=len)
    phases = [(name, [s.history[min(k, len(s.history) - 1)][1] for s in starts]) for k, (name, _) in enumerate(longest)]
    if len(tiling.tiles) > 1:
        demands = published.DEMANDS if problem.published else AMONG_BORDERS
        partition = partition.merged(merge(partition.graph, significance(rules, demands)))
    if problem.published:
        return partition, phases
    partition, ramps = _keep_steps(image, problem, partition, run)
    changes = None if height is None else creep_coarsely(problem, partition, [s.coarse for s in starts if s.coarse])
    del starts
    if partition.count > 1 or (changes is not None and len(changes.table) > 2):
        partition = finish(image, problem, partition, changes, ramps, run)
    return partition, phases


def _keep_steps(image: Image, problem: Problem, partition: Partition, run: Runner) -> tuple[Partition, bool]:
    """Merge across the borders that are no steps. Also say whether what is left is flat regions with blurred edges."""
    if not problem.model.levels or not len(partition.graph.pairs):
        return partition, False
    noise = problem.noise
    if len(partition.pieces) > 1 and not noise.clutter and not noise.drift:
        graph, scene = measure_steps(image, problem, partition, run, PROBE)
        if scene.even and graph.sums[:, profiles.LENGTH].sum() > partition.graph.sums.sum() / (4 * PROBE):
            return partition, False
    graph, scene = measure_steps(image, problem, partition, run)
    if scene.even:
        return partition, False
    # Faint blur escapes the noise's measurement, but shows as slopes beside the borders if there is little clutter.
    blurred = noise.blur > 0.5 or (scene.gradualness > 0 and noise.clutter < steps.BUSY[0])
    merges, ramps = steps.merge_gradual(problem.rules(), graph, scene, blurred)
    return partition.merged(merges), ramps


def _start_tile(crop: Crop, problem: Problem, tile: Tile, height: int | None, history: bool) -> Start:
    base = problem.base(crop, tile.core)
    if crop.init is not None:
        base.labels[:] *= base.grid.pad(_codes(np.ma.getdata(crop.init)))
    snapshots: list[Snapshot] | None = [] if history else None
    configuration = Configuration(problem.rules(), base, problem.face_areas, snapshots)
    configuration.solve(seeded=crop.init is not None, cluttered=problem.cluttered, coarseness=problem.coarseness)
    pieces = Pieces.of(base, configuration.runs, tile, problem.shape, tile.core)
    coarse = None if height is None else quadtree.build(base, height)[-1]
    phases = [(name, Packed.of_level(runs, tile.core, tile.core)) for name, runs in snapshots or []]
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
    level = view.paint(problem.base(crop, tile.padded))
    return profiles.measure_profiles(level, within(tile.core, tile.padded), problem.model.levels, problem.face_areas)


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
    pieces, graph, origins = describe_core(base, tile, problem.shape, problem.face_areas)
    colours = np.zeros((codes.max() + 1, len(values)))
    colours[codes] = np.moveaxis(values, 0, -1)
    return pieces, graph, colours[origins]
