"""Seed and creep on the levels of the quadtree that span tiles."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.grid import Level, grid_of
from ..._core.image import Crop, Image
from ..._tiling.partition import Packed, Partition
from ..._tiling.tiling import Runner, shape_of
from ..engine import quadtree
from ..engine.configuration import Configuration
from ..engine.creep import WHERE_FAINT
from ..engine.significance import Rules, border_measures
from .problem import Problem

#: The tiles have placed a border well enough if its magic number is under this many pixels.
PLACED = 8.0
#: Faint regions are sought within a region whose coarse cells vary less than this many times what its noise explains.
CALM = 1.5


class Changes(NamedTuple):
    """The regions of the coarse cells before and after they crept, and the table after."""

    before: Ints
    after: Ints
    table: Floats


def creep_coarsely(image: Image, problem: Problem, partition: Partition, run: Runner) -> Changes | None:
    """Seed and creep on the top levels of the whole image, for the regions that are too faint to see in one tile.

    Return None if there are none, and all borders are clear enough for the tiles to have placed them.
    """
    tiling, rules, table = partition.tiling, problem.rules(), partition.graph.table[:, : problem.statistics].copy()
    grid = grid_of(shape_of(tiling.cells(tuple(slice(0, n) for n in tiling.shape))))
    level = Level(grid, np.zeros(grid.size, np.int32), np.zeros((problem.statistics, grid.size)))
    jobs = [
        (image.crop(tile.core), problem, partition.pieces[index].labels, partition.regions_of(index), tiling.height)
        for index, tile in enumerate(tiling.tiles)
    ]
    for tile, part in zip(tiling.tiles, run(_coarse_tile, jobs), strict=True):
        grid.inside(level.labels)[tiling.cells(tile.core)] = part.grid.inside(part.labels)
        grid.inside(level.stats)[:, *tiling.cells(tile.core)] = part.grid.inside(part.stats)
    calm = _are_calm(rules, level, table)
    level.labels[:] *= calm[level.labels]
    before, pairs = grid.inside(level.labels).copy(), partition.graph.pairs[calm[partition.graph.pairs].all(1)]
    regions = Configuration(rules, level, problem.face_areas, height=tiling.height)
    regions.table, placed = table, bool((border_measures(rules, table, pairs)[1] < PLACED).all())
    if not regions.creep(WHERE_FAINT, tiling.height + 1, only_seeds=placed):
        return None
    return Changes(before, grid.inside(level.labels), regions.table)


def _coarse_tile(crop: Crop, problem: Problem, pieces: Packed, regions: Ints, height: int) -> Level:
    base = problem.base(crop, pieces.window)
    base.grid.inside(base.labels)[...] = pieces.unpack(regions)
    return quadtree.build(base, height)[-1]


def _are_calm(rules: Rules, level: Level, table: Floats) -> np.ndarray:
    """Flag the regions whose cells differ by little more than noise. The judge has dealt with what others hold."""
    cells = np.flatnonzero(level.labels)
    owners, rows = level.labels[cells], len(table) + np.arange(len(cells), dtype=np.int32)
    evidence = border_measures(rules, np.vstack([table, level.stats[:, cells].T]), np.stack([owners, rows], 1))[0]
    return np.bincount(owners, evidence - CALM * rules.dof / 2, len(table)) < 0
