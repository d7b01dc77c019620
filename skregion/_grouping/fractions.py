"""Each class's share of the image, and how far off the doubt about its borders may put that."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Indices, Ints
from .._core.graph import Graph
from .._core.image import Crop
from .._measure.table import Table
from .._regions.confidence.posterior import weigh_borders
from .._regions.pipeline.hierarchy import Hierarchy
from .._regions.pipeline.problem import Problem
from .._tiling.partition import Partition, Pieces, describe_core
from .._tiling.tiling import Tile


def tabulate_fractions(hierarchy: Hierarchy, classes: Indices) -> Table:
    """One row for each class of a map in the checked image's shape."""
    image, problem, tiling = hierarchy.image, hierarchy.problem, hierarchy.default.tiling
    jobs = [(image.crop(tile.padded), problem, tile, classes[tile.padded]) for tile in tiling.tiles]
    pieces, graphs, kinds = zip(*hierarchy.run(_describe_tile, jobs), strict=True)
    lookup = np.concatenate([kinds[0][:1], *(each[1:] for each in kinds)])
    partition = Partition.stitch(tiling, pieces, graphs, problem.face_areas).renamed(lookup)
    no_means = np.zeros((partition.count + 1, 0))  # they serve only the errors of the means
    doubt = weigh_borders(image, problem, partition, no_means, hierarchy.run)
    wrong = np.bincount(classes.ravel(), 1 - doubt.confidence.ravel())
    sizes = np.bincount(classes.ravel())[1:]
    total = max(1, sizes.sum())
    # Corners are rounded and specks are lost, which favours the commoner side and does not average out in a large
    # image. The wrong pixels of a rare class all go one way, and those of a class with half of the image cancel.
    errors = np.hypot(doubt.size_errors[1:], wrong[1:] * (1 - 2 * sizes / total))
    return {
        "label": np.arange(1, len(sizes) + 1),
        "size": sizes,
        "fraction": sizes / total,
        "fraction_error": errors / total,
    }


def _describe_tile(crop: Crop, problem: Problem, tile: Tile, classes: Indices) -> tuple[Pieces, Graph, Ints]:
    """The connected pieces of the classes in a tile's core, their graph, and the class of each."""
    base = problem.base(crop, tile.padded)
    base.grid.inside(base.labels)[...] = classes
    return describe_core(base, tile, problem.shape, problem.face_areas)[:3]
