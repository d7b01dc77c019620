"""The default recipe, for every image: seed, judge, creep and merge, refine, and test once more."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.graph import Graph, Runs, borders_of, runs_of, totals
from ..._core.grid import Level
from ..._core.image import Crop, Image
from ..._tiling.partition import History, Packed, Partition, Pieces, core_of
from ..._tiling.tiling import Runner, Tile, Tiling
from ..engine.basins import Relief, basins, pieces, signal_totals
from ..engine.merge import TIMIDLY, significance
from ..judge.sums import with_sums
from ..judge.verdict import Stage
from .coarse import creep_coarsely
from .finish import finish
from .last_test import last_test
from .problem import Problem
from .tiles import first_base, snapshot, stitch

#: The judge's first rounds are made in the tiles, which keeps the graph of the whole image small.
ROUNDS_IN_TILES = 3
#: From this many tiles on, each doubling of their number adds a round, which about halves that graph,
MANY_TILES = 16
#: up to this many rounds in all. Later ones make close calls, which need the whole image.
MOST_ROUNDS_IN_TILES = 7


class Start(NamedTuple):
    """The first pass's result on one tile."""

    pieces: Pieces
    graph: Graph
    seeds: Packed | None


def segment(
    image: Image, problem: Problem, tiling: Tiling, run: Runner, history: bool
) -> tuple[Problem, Partition, History]:
    """Return the problem too, whose noise now has its correlation."""
    rounds = min(ROUNDS_IN_TILES + (len(tiling.tiles) // MANY_TILES).bit_length(), MOST_ROUNDS_IN_TILES)
    jobs = [(image.crop(tile.padded), problem, tile, rounds, history) for tile in tiling.tiles]
    parts, graphs, seeds = zip(*run(_start_tile, jobs), strict=True)
    partition = stitch(image, problem, tiling, parts, graphs, run)
    del graphs
    judge, significant = problem.judge(Stage.SEEDED), significance(problem.rules(), TIMIDLY)
    partition = partition.merged(judge.merge(partition.graph, significant, done=rounds))
    changes = creep_coarsely(image, problem, partition, run) if len(tiling.tiles) > 1 else None
    finished = finish(image, problem, partition, changes, run, history)
    return finished.problem, last_test(finished), [("seed", list(seeds)), *finished.history] if history else []


def _start_tile(crop: Crop, problem: Problem, tile: Tile, rounds: int, history: bool) -> Start:
    base = first_base(crop, problem, tile.padded)
    given = runs_of(base.labels) if history and crop.init is not None else None
    relief = problem.relief(base)
    base = base._replace(labels=core_of(base.grid, base.labels, tile))
    runs, graph = seed(problem, base, relief, crop, tile)
    seeds = snapshot(base, given or runs, tile) if history else None
    merges = problem.judge(Stage.SEEDED).merge(graph, most_rounds=rounds)
    return Start(Pieces.of(base, runs.renamed(merges.lookup), tile, problem.shape, tile.padded), merges.graph, seeds)


def seed(problem: Problem, base: Level, relief: Relief, crop: Crop, tile: Tile) -> tuple[Runs, Graph]:
    """Divide the regions of a tile into small pieces, and describe those for the judge."""
    grid, areas = base.grid, problem.face_areas
    seen = relief if problem.model.levels else problem.plain_relief(base, crop)
    runs = runs_of(basins(grid, base.labels, seen))
    merges = pieces(borders_of(grid, runs, areas, signal_totals(runs, seen)))
    runs = runs.renamed(merges.lookup)
    graph = merges.graph._replace(table=totals(runs, base.stats))
    return runs, with_sums(graph, grid, runs, relief, areas, tile.padded, small=True)
