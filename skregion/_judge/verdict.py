"""The fitted network, and merging under its verdicts."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints, Singles
from .._core.graph import Graph
from .._engine.merge import Criterion, Merges, merge
from .._engine.significance import Rules, border_measures
from .features import features, summarise
from .sums import MEMORY, Layout

WEIGHTS = Path(__file__).with_name("weights.npz")
#: One early mistake joins two regions for good, so merging starts at these low odds,
START = 0.03
#: and they rise by this factor in each round.
GROWTH = 1.5
#: Borders are judged this many at a time, which stay in the processor's cache.
_BLOCK = 1000

#: Gives the log odds that each border is an edge, from the (features, borders).
Network = Callable[[Singles], Singles]


def network_of(layers: Sequence[Singles]) -> Network:
    """Build a network of rectified linear units from its layers, each (outputs, inputs and a bias).

    Before them come the least and greatest value of each feature in the fit. Beyond those it knows nothing, so a
    region of any size or contrast is judged as the most extreme that it has met.
    """
    lowest, highest = layers[0][..., None]
    parts = [(layer[:, :-1].copy(), layer[:, -1:].copy()) for layer in layers[1:]]

    def network(values: Singles) -> Singles:
        values = np.maximum(values, lowest)
        np.minimum(values, highest, out=values)
        for index, (weights, bias) in enumerate(parts):
            values = weights @ (np.maximum(values, np.float32(0), out=values) if index else values)
            values += bias
        return values[0]

    return network


@functools.cache
def fitted() -> Network:
    with np.load(WEIGHTS) as file:
        return network_of(list(file.values()))


class Stage(enum.Enum):
    """How the borders came to lie where they do. Those that were moved to fit the data look sharp even if false."""

    SEEDED = enum.auto()
    CREPT = enum.auto()
    REFINED = enum.auto()


#: The share of a border's verdict that comes from its earlier ones. It slows a leak through one weak spot. Crept
#: regions are whole already, and one wrong merge must not make their union look mottled to all its neighbours.
REMEMBERED = {Stage.SEEDED: 0.55, Stage.CREPT: 0.85}


class Judge(NamedTuple):
    """The judge of one image's borders, in graphs that have its sums."""

    rules: Rules
    layout: Layout
    network: Network
    flattened: bool  #: whether shading has been taken out, whose remains may pass for faint regions
    stage: Stage

    def probabilities(self, graph: Graph) -> Floats:
        """The chance that each border is an edge."""
        summary, logits = summarise(graph, self.layout), np.empty(len(graph.pairs))
        evidence = np.maximum(border_measures(self.rules, graph.table, graph.pairs)[0] - self.rules.dof / 2, 0)
        facts = self.flattened, self.stage is Stage.CREPT, self.stage is Stage.REFINED
        for start in range(0, len(logits), _BLOCK):
            part = slice(start, start + _BLOCK)
            shown = features(
                graph.pairs[part], graph.sums[part], evidence[part], summary, self.layout, self.rules.area, facts
            )
            logits[part] = self.network(shown)
        return 1 / (1 + np.exp(-logits.clip(-30, 30)))

    def odds(self, graph: Graph, names: Ints) -> Floats:
        """The probabilities as a `Criterion`."""
        chances = self.probabilities(graph)
        return chances / (1 - chances)

    def merge(
        self,
        graph: Graph,
        wrap: Callable[[Criterion], Criterion] | None = None,
        done: int = 0,
        most_rounds: float = np.inf,
    ) -> Merges:
        """Merge across the borders that are more likely no edge. The graph has been through `done` rounds already."""
        odds = remembering(lambda graph, names: self.probabilities(graph), self.stage)
        return merge(graph, wrap(odds) if wrap else odds, 1.0, START * GROWTH**done, GROWTH, most_rounds)


def if_significant(significant: Criterion, odds: Criterion) -> Criterion:
    """The `odds`, but just under even for a border that is not significant, which is therefore merged last."""

    def criterion(graph: Graph, names: Ints) -> Floats:
        given = odds(graph, names)
        if given.min() < 1 / GROWTH**2:  # its turn has not come
            return given
        return np.where(significant(graph, names) < 1, np.minimum(given, 1 - 0.1 / (1 + given)), given)

    return criterion


def remembering(probabilities: Criterion, stage: Stage) -> Criterion:
    """Give the odds of each border, from its present probability and those that its parts had in earlier rounds."""

    def criterion(graph: Graph, names: Ints) -> Floats:
        chances, lengths, half = probabilities(graph, names), graph.sums[:, 0], graph.sums.shape[1] // 2
        earlier = graph.sums[:, 1 + MEMORY] / lengths
        chances = chances + REMEMBERED[stage] * (earlier - chances) * (earlier > 0)
        graph.sums[:, 1 + MEMORY] = graph.sums[:, 1 + half + MEMORY] = chances * lengths
        return chances / np.maximum(1 - chances, 1e-15)

    return criterion
