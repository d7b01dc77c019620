"""The tree of merges above and below the default regions."""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from .._core.arrays import Ints
from .._core.graph import Graph
from .._core.image import Crop, Image
from .._engine import steps
from .._engine.merge import LENIENT, STRICT, Criterion, merge, significance
from .._engine.solve import BOLDNESS, TIMID, Configuration
from .._tiling.partition import Partition, Pieces, View, describe_core
from .._tiling.tiling import Runner, Tile
from .default import measure_steps
from .problem import Problem

#: Borders whose strengths are within this factor may merge in either order.
TOLERANCE = 1.1


class Tier(NamedTuple):
    """A partition, and the merges that lead from it to the tier above."""

    partition: Partition
    order: Ints


@dataclasses.dataclass
class Hierarchy:
    """Three tiers, each built when a cut first needs it: the regions, the pieces that they were merged from, pixels."""

    image: Image
    problem: Problem
    default: Partition
    run: Runner

    def cut(self, count: int) -> Partition:
        if count == self.default.count:
            return self.default
        tier = self._regions if count < self.default.count else self._pieces
        if count > tier.partition.count:
            tier = self._pixels
        return tier.partition.joined(tier.order[: max(0, tier.partition.count - count)]).in_raster_order()

    @functools.cached_property
    def _regions(self) -> Tier:
        return self._tier(self.default, np.zeros(self.default.count + 1, np.int32), bool(self.problem.model.levels))

    @functools.cached_property
    def _pieces(self) -> Tier:
        return self._tier(*self._divide(self.default, pixels=False), use_steps=False)

    @functools.cached_property
    def _pixels(self) -> Tier:
        return self._tier(*self._divide(self._pieces.partition, pixels=True), use_steps=False)

    def _divide(self, parents: Partition, pixels: bool) -> tuple[Partition, Ints]:
        tiles = parents.tiling.tiles
        jobs = [(self.image.crop(t.padded), self.problem, t, parents.view(k), pixels) for k, t in enumerate(tiles)]
        pieces, graphs, owners = zip(*self.run(_divide_tile, jobs), strict=True)
        partition = Partition.stitch(parents.tiling, pieces, graphs, self.problem.face_areas)
        return partition, np.concatenate([[0], *(owner[1:] for owner in owners)])

    def _tier(self, partition: Partition, parents: Ints, use_steps: bool) -> Tier:
        graph, rules = partition.graph, self.problem.rules()
        criterion = significance(rules, LENIENT)
        if use_steps and len(graph.pairs):
            measured, scene = measure_steps(self.image, self.problem, partition, self.run)
            if scene.gradualness or self.problem.cluttered:
                graph, criterion = measured, _by_size(steps.steepness(rules, scene))
        inner = parents[graph.pairs[:, 0]] == parents[graph.pairs[:, 1]]
        graph = Graph(graph.table, graph.pairs[inner], graph.sums[inner])
        return Tier(partition, merge(graph, criterion, np.inf, 0.01, TOLERANCE).order)


def _by_size(criterion: Criterion) -> Criterion:
    """A few regions should be the large ones, so a small one goes first even if its step is high."""
    return lambda graph, names: criterion(graph, names) * np.sqrt(graph.table[graph.pairs, 0].min(1))


def _divide_tile(crop: Crop, problem: Problem, tile: Tile, view: View, pixels: bool) -> tuple[Pieces, Graph, Ints]:
    """Cut a tile's regions into pixels, or along the borders that stood before the last merging."""
    base = problem.base(crop, tile.padded)
    parents = view.paint(base._replace(labels=base.labels.copy())).labels
    if pixels:
        base.labels[:] *= np.arange(base.grid.size, dtype=np.int32)
    else:
        configuration = Configuration(problem.rules(), base, problem.face_areas)
        configuration.seed()
        configuration.merge(STRICT, TIMID)
        configuration.creep(base_boldness=BOLDNESS)
    keys, codes = np.unique(base.labels.astype(np.int64) << 32 | parents, return_inverse=True)
    base.labels[:] = codes
    pieces, graph, origins = describe_core(base, tile, problem.shape, problem.face_areas)
    return pieces, graph, view.regions[keys[origins] % 2**32]
