"""What the recipes share: start a tile, describe it for the judge, and put tiles together.

Each ``_..._tile`` function in this package is one task. It sees a crop and small tables, and returns small tables and
packed labels.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.graph import Graph, Runs, connect, runs_of
from ..._core.grid import Level
from ..._core.image import Crop, Image, Window
from ..._tiling.partition import Packed, Partition, Pieces, View, core_of, describe_core
from ..._tiling.tiling import Runner, Tile, Tiling
from ..engine.basins import Relief
from ..judge.sums import border_sums, with_sums
from .problem import Problem


def codes_of(values: np.ndarray) -> Ints:
    """Number the distinct values from 1."""
    runs = runs_of(values.ravel())
    codes = np.unique(runs.labels, return_inverse=True)[1].astype(np.int32) + 1
    return Runs(runs.bounds, codes).paint().reshape(values.shape)


def first_base(crop: Crop, problem: Problem, window: Window) -> Level:
    """The base of a window, with the user's `init` as its labels if there is one."""
    base = problem.base(crop, window)
    if not np.isfinite(base.stats.sum()):
        raise ValueError(f"the statistics of {problem.model!r} are not finite on this image; mask or rescale it")
    if crop.init is not None:
        base.labels[:] *= base.grid.pad(codes_of(np.ma.getdata(crop.init)))
    return base


def snapshot(base: Level, runs: Runs, tile: Tile) -> Packed:
    """The connected regions in a tile's core, for the history."""
    return Packed.of_level(connect(base.grid, core_of(base.grid, runs.paint(), tile)), tile.core, tile.padded)


def for_the_judge(
    problem: Problem, base: Level, relief: Relief, tile: Tile, finer: Ints | None = None
) -> tuple[Pieces, Graph, Ints]:
    """As `describe_core`, with the judge's sums in the graph."""
    pieces, graph, origins, runs = describe_core(base, tile, problem.shape, problem.face_areas, finer)
    return pieces, with_sums(graph, base.grid, runs, relief, problem.face_areas, tile.padded), origins


def stitch(
    image: Image, problem: Problem, tiling: Tiling, pieces: Sequence[Pieces], graphs: Sequence[Graph], run: Runner
) -> Partition:
    """Put tiles side by side, and measure the judge's sums for the borders on their seams."""
    partition = Partition.apart(tiling, pieces, graphs)
    seams = partition.seams()
    if not seams:
        return partition
    sums = run(_seam_tile, [(image.crop(seam.view.window), problem, seam.view, seam.pairs) for seam in seams])
    table, inner_pairs, inner_sums = partition.graph
    graph = Graph(table, np.concatenate([inner_pairs, *(s.pairs for s in seams)]), np.concatenate([inner_sums, *sums]))
    return dataclasses.replace(partition, graph=graph)


def _seam_tile(crop: Crop, problem: Problem, view: View, pairs: Ints) -> Floats:
    base = view.paint(problem.base(crop, view.window))
    return border_sums(base.grid, base.labels, problem.relief(base), problem.face_areas, pairs)
