"""The one tree of merges, above and below the default regions."""

import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Ints
from ..._core.graph import Graph, connect, describe
from ..._core.grid import Level
from ..._core.image import Crop, Image
from ..._tiling.partition import Partition, Pieces, View, describe_core
from ..._tiling.tiling import Runner, Tile
from ..engine.basins import basins
from ..engine.merge import Criterion, among_kin, merge
from ..engine.significance import Rules, border_measures
from ..judge.verdict import Stage, odds_of
from .final_merge import LEAST_FINAL_ODDS
from .problem import Problem
from .tiles import for_the_judge, stitch

#: The probability of a border whose odds just reach the last merge's bar. The network's `sharpness` scales the rest.
DEFAULT_PROBABILITY = 0.5
#: Borders whose strengths are within this factor may merge in either order.
TOLERANCE = 1.2
#: Odds far over this all mean certainty, and the evidence ranks those borders instead.
CERTAIN = 100.0
#: Within a default region, the odds of a piece smaller than this many pixels count less, as the square of its size.
SMALL = 100.0
#: There all odds are also raised by this, so that even a flat region is divided before a crumb is shed.
LEAST_ODDS = 0.02
#: The judge's finest pieces are basins, merged until the `_weighty` strength of their borders reaches this.
LEAF_STRENGTH = 60.0


class Tier(NamedTuple):
    """A partition, and the merges that lead from it to the tier above."""

    partition: Partition
    order: Ints
    heights: Floats  #: the greatest strength that any merge so far has overcome


@dataclasses.dataclass
class Hierarchy:
    """Three tiers, each built when a cut first needs it: the default regions, small pieces of those, and pixels."""

    image: Image
    problem: Problem
    default: Partition
    run: Runner

    def cut(self, count: int) -> Partition:
        """The cut with this many regions, or as near as can be."""
        if count == self.default.count:
            return self.default
        tier = self._regions if count < self.default.count else self._pieces
        if count > tier.partition.count:
            tier = self._pixels
        return tier.partition.joined(tier.order[: max(0, tier.partition.count - count)]).in_raster_order()

    def count_above(self, probability: float) -> int:
        """The number of regions in the cut that keeps the borders above this probability."""
        odds = LEAST_FINAL_ODDS * (_odds(probability) / _odds(DEFAULT_PROBABILITY)) ** (
            1 / self.problem.network.sharpness
        )
        tier, height = (self._regions, odds) if odds >= LEAST_FINAL_ODDS else (self._pieces, odds + LEAST_ODDS)
        return tier.partition.count - int(tier.heights.searchsorted(height))

    def probabilities(self, partition: Partition) -> tuple[Ints, Floats]:
        """The pairs of regions that touch, and the chance that each border is an edge."""
        graph = self._judged(partition).graph
        judged = odds_of(self.problem.judge(Stage.REFINED).probabilities(graph))
        return graph.pairs, 1 - 1 / (
            1 + _odds(DEFAULT_PROBABILITY) * (judged / LEAST_FINAL_ODDS) ** self.problem.network.sharpness
        )

    @functools.cached_property
    def _regions(self) -> Tier:
        judge = self.problem.judge(Stage.REFINED)

        def criterion(graph: Graph, names: Ints) -> Floats:
            evidence = border_measures(judge.rules, graph.table, graph.pairs)[0]
            return 1 / (1 / judge.odds(graph, names) + 1 / (CERTAIN + evidence))

        tier = _tier(self._judged(self.default), None, criterion, LEAST_FINAL_ODDS)
        # Regions that touch at a point stay apart by default, however weak their border.
        return tier._replace(heights=tier.heights.clip(LEAST_FINAL_ODDS))

    @functools.cached_property
    def _pieces(self) -> Tier:
        judge, (partition, parents) = self.problem.judge(Stage.SEEDED), self._divide(self.default, _leaves)

        def criterion(graph: Graph, names: Ints) -> Floats:
            squares = graph.table[graph.pairs, 0].min(1) ** 2
            odds = judge.odds(graph, names)
            odds = 1 / (1 / odds + 1 / LEAST_FINAL_ODDS)  # under the bar, since the default has no border here
            return (odds + LEAST_ODDS) * squares / (squares + SMALL**2)

        return _tier(partition, None, among_kin(parents, criterion), LEAST_ODDS / 100)

    @functools.cached_property
    def _pixels(self) -> Tier:
        parents = self._pieces.partition
        pieces, graphs, owners = zip(*self.run(_pixels_tile, self._jobs(parents)), strict=True)
        partition = Partition.stitch(parents.tiling, pieces, graphs, self.problem.face_areas)
        return _tier(partition, _one_list(owners), _weighty(self.problem.rules()), 1.0)

    def _judged(self, partition: Partition) -> Partition:
        """The same partition with the judge's sums, which drawings and the paper's recipe come without."""
        if partition.graph.sums.shape[1] > 1:
            return partition
        pieces, parents = self._divide(partition, None)
        return pieces.healed(parents).in_raster_order()

    def _divide(self, parents: Partition, divide: Callable[..., None] | None) -> tuple[Partition, Ints]:
        jobs = [(*job, divide) for job in self._jobs(parents)]
        pieces, graphs, owners = zip(*self.run(_divide_tile, jobs), strict=True)
        return stitch(self.image, self.problem, parents.tiling, pieces, graphs, self.run), _one_list(owners)

    def _jobs(self, partition: Partition) -> list[tuple[Crop, Problem, Tile, View]]:
        tiles = enumerate(partition.tiling.tiles)
        return [(self.image.crop(tile.padded), self.problem, tile, partition.view(index)) for index, tile in tiles]


def _odds(probability: float) -> float:
    return probability / max(1 - probability, 1e-100)


def _tier(partition: Partition, parents: Ints | None, criterion: Criterion, start: float) -> Tier:
    graph = partition.graph if parents is None else _within(partition.graph, parents)
    merges = merge(graph, criterion, np.inf, start, TOLERANCE)
    return Tier(partition, merges.order, np.maximum.accumulate(merges.strengths))


def _within(graph: Graph, parents: Ints) -> Graph:
    inner = parents[graph.pairs[:, 0]] == parents[graph.pairs[:, 1]]
    return Graph(graph.table, graph.pairs[inner], graph.sums[inner])


def _weighty(rules: Rules) -> Criterion:
    """The evidence for a border times the smaller region's size, which merges the small first."""
    return lambda graph, names: (
        (1 + border_measures(rules, graph.table, graph.pairs)[0] / rules.dof) * graph.table[graph.pairs, 0].min(1)
    )


def _one_list(owners: tuple[Ints, ...]) -> Ints:
    return np.concatenate([[0], *(owner[1:] for owner in owners)])


def _leaves(problem: Problem, base: Level, crop: Crop, parents: Ints) -> None:
    """Divide the regions into basins, and merge those into pieces of a few dozen pixels."""
    relief = problem.relief(base) if problem.model.levels else problem.plain_relief(base, crop)
    runs = connect(base.grid, basins(base.grid, parents, relief))
    graph = describe(base, runs, problem.face_areas)
    owners = np.zeros(len(graph.table), np.int32)
    owners[runs.labels] = parents[runs.bounds[:-1]]
    merges = merge(_within(graph, owners), _weighty(problem.rules()), LEAF_STRENGTH, 4.0, 1.6)
    base.labels[:] = runs.paint(merges.lookup)


def _divide_tile(
    crop: Crop, problem: Problem, tile: Tile, view: View, divide: Callable[..., None] | None
) -> tuple[Pieces, Graph, Ints]:
    base = view.paint(problem.base(crop, tile.padded))
    finer = base._replace(labels=base.labels.copy())
    if divide is not None:
        divide(problem, finer, crop, base.labels)
    pieces, graph, origins = for_the_judge(problem, base, problem.relief(base), tile, finer.labels)
    return pieces, graph, view.regions[origins]


def _pixels_tile(crop: Crop, problem: Problem, tile: Tile, view: View) -> tuple[Pieces, Graph, Ints]:
    base = view.paint(problem.base(crop, tile.padded))
    pixels = np.arange(base.grid.size, dtype=np.int32) * (base.labels != 0)
    pieces, graph, origins, _ = describe_core(base, tile, problem.shape, problem.face_areas, pixels)
    return pieces, graph, view.regions[origins]
