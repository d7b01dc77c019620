"""The paper's own recipe: seed at the peaks of discriminability, then creep and merge until nothing changes."""

import math

from ..._core.graph import Graph
from ..._core.image import Crop, Image
from ..._tiling.partition import History, Packed, Partition, Pieces, history_of
from ..._tiling.tiling import Runner, Tile, Tiling
from ..engine import published, quadtree
from ..engine.configuration import Configuration, Snapshot
from ..engine.creep import Manner
from ..engine.merge import merge, significance
from .problem import Problem
from .tiles import first_base

#: Any border element that improves the fit moves, at no price for the border's length.
FREELY = Manner(tension=0.0, boldness=1.0, finest=1)


def segment(image: Image, problem: Problem, tiling: Tiling, run: Runner, history: bool) -> tuple[Partition, History]:
    jobs = [(image.crop(tile.core), problem, tile, history) for tile in tiling.tiles]
    pieces, graphs, phases = zip(*run(_published_tile, jobs), strict=True)
    partition = Partition.stitch(tiling, pieces, graphs, problem.face_areas)
    across_seams = merge(partition.graph, significance(problem.rules(), published.DEMANDS))
    return partition.merged(across_seams), history_of(phases)


def _published_tile(
    crop: Crop, problem: Problem, tile: Tile, history: bool
) -> tuple[Pieces, Graph, list[tuple[str, Packed]]]:
    base, rules = first_base(crop, problem, tile.core), problem.rules()
    snapshots: list[Snapshot] = []
    regions = Configuration(rules, base, problem.face_areas, snapshots if history else None)
    if crop.init is None:
        published.seed(rules, base)
    regions.record("seed")
    regions.describe()
    count = math.inf
    while 2 < len(regions.table) < count:  # while a round lowers the number of regions, which cannot go on for ever
        count = len(regions.table)
        regions.creep(FREELY)
        regions.describe()
        regions.merge(published.both_criteria(rules, quadtree.build(base), len(regions.table)))
    phases = [(name, Packed.of_level(runs, tile.core, tile.core)) for name, runs in snapshots]
    return Pieces.of(base, regions.runs, tile, problem.shape, tile.core), regions.graph(), phases
