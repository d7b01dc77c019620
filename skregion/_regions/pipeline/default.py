"""The default recipe, for every image. `segment` and its two passes over the tiles list each phase in order."""

import numpy as np

from ..._core.graph import borders_of, runs_of, totals
from ..._core.image import Crop, Image
from ..._tiling.partition import History, Partition, Pieces, core_of, history_of
from ..._tiling.tiling import Runner, Tile, Tiling
from ..engine.basins import basins, pieces, signal_totals
from ..engine.configuration import Configuration, Snapshot
from ..engine.creep import WHERE_FAINT
from ..engine.merge import TIMIDLY, significance
from ..engine.necks import cut_necks, neck_radius
from ..judge.sums import with_sums
from ..judge.verdict import Stage
from . import faint
from .coarse import creep_coarsely
from .final_merge import final_merge
from .handover import Placed, Start, Task, lineage, parents_of, sampled, tasks
from .problem import Problem
from .tiles import first_base, for_the_judge, snapshot, stitch

#: In an image of several tiles, the judge's first rounds are made in the tiles, which keeps the whole graph small.
ROUNDS_IN_TILES = 3
#: From this many tiles on, each doubling of their number adds a round, which about halves that graph.
MANY_TILES = 16
#: The most rounds that are made in the tiles. Later ones make close calls, which need the whole image.
MOST_ROUNDS_IN_TILES = 7


def segment(
    image: Image, problem: Problem, tiling: Tiling, run: Runner, history: bool
) -> tuple[Problem, Partition, History]:
    """Return the problem too, whose noise now has its correlation."""
    count = len(tiling.tiles)
    rounds = min(ROUNDS_IN_TILES + (count // MANY_TILES).bit_length(), MOST_ROUNDS_IN_TILES) * (count > 1)

    # Seed each tile with small pieces.
    jobs = [(image.crop(tile.padded), problem, tile, rounds, history) for tile in tiling.tiles]
    parts, graphs, seeds = zip(*run(_seed_tile, jobs), strict=True)
    partition = stitch(image, problem, tiling, parts, graphs, run)
    del graphs

    # Merge across the borders that the judge takes for no edge, or that noise could have made.
    merges = problem.judge(Stage.SEEDED).merge(partition.graph, significance(problem.rules(), TIMIDLY), done=rounds)
    partition = problem.merged(partition, merges)
    problem = problem.with_most_area(faint.most_correlation(partition.graph))

    # Seek the regions that are too faint to show in one tile.
    changes = creep_coarsely(image, problem, partition, run) if count > 1 else None

    # In each tile, seek the faint regions and place the borders.
    todo = tasks(problem, partition, changes)
    placed = run(_place_tile, [(image.crop(task.tile.padded), problem, task, history) for task in todo])
    problem = problem.with_correlation(np.sum([each.variogram for each in placed], axis=0))
    partition = stitch(image, problem, tiling, [p.pieces for p in placed], [p.graph for p in placed], run)

    # Test each border once more, where it now lies.
    partition = problem.merged(partition, final_merge(problem, partition, lineage(todo, placed)))
    return problem, partition, [("seed", list(seeds)), *history_of([p.history for p in placed])] if history else []


def _seed_tile(crop: Crop, problem: Problem, tile: Tile, rounds: int, history: bool) -> Start:
    base, areas = first_base(crop, problem, tile.padded), problem.face_areas
    given = runs_of(base.labels) if history and crop.init is not None else None
    relief = problem.relief(base)
    seen = relief if problem.model.levels else problem.plain_relief(base, crop)

    # Find the basins of the gradient, and merge those that are plainly alike.
    runs = runs_of(basins(base.grid, core_of(base.grid, base.labels, tile), seen))
    merges = pieces(borders_of(base.grid, runs, areas, signal_totals(runs, seen)))
    runs = runs.renamed(merges.lookup)
    seeds = snapshot(base, given or runs, tile) if history else None

    # Describe the pieces for the judge, which makes its first rounds here if there are other tiles.
    graph = merges.graph._replace(table=totals(runs, base.stats))
    graph = with_sums(graph, base.grid, runs, relief, areas, tile.padded, small=True)
    if rounds:
        merges = problem.judge(Stage.SEEDED).merge(graph, most_rounds=rounds)
        runs, graph = runs.renamed(merges.lookup), merges.graph
    return Start(Pieces.of(base, runs, tile, problem.shape, tile.padded), graph, seeds)


def _place_tile(crop: Crop, problem: Problem, task: Task, history: bool) -> Placed:
    tile, snapshots = task.tile, list[Snapshot]()
    base = task.view.paint(problem.base(crop, tile.padded))
    regions = Configuration(problem.rules(), base, problem.face_areas, snapshots if history else None)
    regions.table = task.table.copy()
    regions.record("judge")
    if task.moves is not None:
        regions.follow(WHERE_FAINT, *task.moves)
    before = sampled(base, tile)

    # Measure the noise's correlation within the regions, away from clear edges.
    ramps, relief = regions.near_clear_borders(faint.CLEAR, faint.RAMP), problem.relief(base)
    seen = relief if problem.model.levels else problem.plain_relief(base, crop)
    variogram = faint.variogram(base, ramps, seen, sloping=not problem.model.levels)
    local = problem.with_correlation(variogram)
    if local.noise_area > problem.noise_area:  # fewer borders are clear than it seemed
        ramps = regions.near_clear_borders(faint.CLEAR * problem.noise_area / local.noise_area, faint.RAMP)

    # Where regions are flat but for their noise, clear borders need only their last pixel settled, as at a corner.
    calm = faint.are_calm(task.roughness, problem.noise, local.noise).take(base.labels)
    regions.creep_pixels(WHERE_FAINT, calm & ramps)

    # Away from those: seed, creep, merge, and refine the faint borders a first time.
    calm &= ~ramps
    if faint.has_room(calm, len(problem.shape)):
        with regions.only(calm, local.rules()):
            faint.creep_and_merge(regions)
            if len(problem.shape) == 2:
                regions.refine(local.rules(), local.noise_area)

    # Refine all borders, and part the regions that touch at a point.
    graph = regions.graph()
    regions.refine((local if len(problem.shape) == 2 else problem).rules(), local.noise_area)
    parted = cut_necks(base.grid, base.labels, min(neck_radius(problem.rules(), graph), task.halo // 2))

    found, graph, origins = for_the_judge(problem, base, relief, tile, parted)
    phases = [(name, snapshot(base, runs, tile)) for name, runs in snapshots]
    return Placed(found, graph, origins, parents_of(found, before), variogram, phases)
