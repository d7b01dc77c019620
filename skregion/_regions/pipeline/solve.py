"""Pose an image's problem, and hand it to a recipe."""

import dataclasses
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats
from ..._core.graph import Graph
from ..._core.image import Crop, Image
from ..._tiling.partition import History, Partition, Pieces, describe_core
from ..._tiling.tiling import Runner, Tile, Tiling
from . import default, published
from .options import Options
from .problem import Problem, pose
from .tiles import codes_of


class Solution(NamedTuple):
    problem: Problem
    partition: Partition
    history: History


def solve(image: Image, options: Options, run: Runner, *, history: bool = False, keep: bool = True) -> Solution:
    """Segment an image. With `keep`, tasks run in this process and may share what they have computed."""
    tiling = Tiling(image.shape)
    keep &= len(tiling.tiles) == 1
    image = image.loaded() if keep else image
    problem, drawing = pose(image, options, tiling, run, keep)
    phases: History = []
    if not problem.pixels or (drawing and not options.published):
        partition = _plateaus(image, problem, tiling, run)
    elif options.published:
        partition, phases = published.segment(image, problem, tiling, run, history)
    else:
        problem, partition, phases = default.segment(image, problem, tiling, run, history)
    return Solution(dataclasses.replace(problem, kept=None), partition.in_raster_order(), phases)


def _plateaus(image: Image, problem: Problem, tiling: Tiling, run: Runner) -> Partition:
    """The connected pieces of equal value."""
    jobs = [(image.crop(tile.padded), problem, tile) for tile in tiling.tiles]
    pieces, graphs, values = zip(*run(_plateaus_tile, jobs), strict=True)
    keys = np.concatenate([values[0][:1], *(v[1:] for v in values)])
    return Partition.stitch(tiling, pieces, graphs, problem.face_areas).healed(keys)


def _plateaus_tile(crop: Crop, problem: Problem, tile: Tile) -> tuple[Pieces, Graph, Floats]:
    base, values = problem.base(crop, tile.padded), np.nan_to_num(crop.read())
    codes = codes_of(values[0])
    for channel in values[1:]:
        codes = codes_of(codes.astype(np.int64) << 32 | codes_of(channel))
    base.labels[:] *= base.grid.pad(codes)
    pieces, graph, origins, _ = describe_core(base, tile, problem.shape, problem.face_areas)
    colours = np.zeros((codes.max() + 1, len(values)))
    colours[codes] = np.moveaxis(values, 0, -1)
    return pieces, graph, colours[origins]
