"""The fitted network, and merging under its verdicts."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints, Singles
from ..._core.graph import Graph
from ..engine.merge import Criterion, Merges, merge
from ..engine.significance import Rules, border_measures
from .features import features, summarise
from .sums import MEMORY, Layout

WEIGHTS = Path(__file__).with_name("weights.npz")
#: One early mistake joins two regions for good, so merging starts at these low odds,
START = 0.03
#: and they rise by this factor in each round.
GROWTH = 1.5
#: A region's borders are judged again once it has grown by this factor.
GROWN = 1.1
#: Borders are judged this many at a time, which stay in the processor's cache.
_BLOCK = 1000

#: Gives the log odds that each border is an edge, from the (features, borders).
Network = Callable[[Singles], Singles]


def network_of(layers: Sequence[Singles]) -> Network:
    """Build a network of rectified linear units from its hidden and last layers, each (outputs, inputs and a bias).

    Before them come the least and greatest value of each feature in the fit. Beyond those it knows nothing, so a
    region of any size or contrast is judged as the most extreme that it has met.
    """
    (lowest, highest), hidden, (last,) = layers[0][..., None], layers[1], layers[2]
    # Since max(x + bias, 0) = max(x, -bias) + bias, the hidden biases can be added once, to the last.
    weights, floors, bias = hidden[:, :-1].copy(), -hidden[:, -1:], last[-1] + last[:-1] @ hidden[:, -1]

    def network(values: Singles) -> Singles:
        values = np.maximum(values, lowest)
        units = weights @ np.minimum(values, highest, out=values)
        return last[:-1] @ np.maximum(units, floors, out=units) + bias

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
REMEMBERED = {Stage.SEEDED: 0.3, Stage.CREPT: 0.8, Stage.REFINED: 0.0}


class Judge(NamedTuple):
    """The judge of one image's borders, in graphs that have its sums."""

    rules: Rules
    layout: Layout
    network: Network
    flattened: bool  #: whether shading has been taken out, whose remains may pass for faint regions
    stage: Stage

    def probabilities(self, graph: Graph, rows: Indices | None = None) -> Floats:
        """The chance that each border is an edge, or each in some `rows`."""
        rows = np.arange(len(graph.pairs)) if rows is None else rows
        summary, logits = summarise(graph, self.layout), np.empty(len(rows))
        evidence = border_measures(self.rules, graph.table, graph.pairs.take(rows, axis=0))[0]
        evidence = np.maximum(evidence - self.rules.dof / 2, 0)
        facts = self.flattened, self.stage is Stage.CREPT, self.stage is Stage.REFINED
        for start in range(0, len(logits), _BLOCK):
            part = slice(start, start + _BLOCK)
            shown = features(graph, rows[part], evidence[part], summary, self.layout, self.rules.area, facts)
            logits[part] = self.network(shown)
        return 1 / (1 + np.exp(-np.maximum(logits, -30)))

    def odds(self, graph: Graph, names: Ints) -> Floats:
        """The probabilities as a `Criterion`."""
        return odds_of(self.probabilities(graph))

    def merge(
        self, graph: Graph, significant: Criterion | None = None, done: int = 0, most_rounds: float = np.inf
    ) -> Merges:
        """Merge across the borders that are more likely no edge, and then across those that are not `significant`.

        The graph has been through `done` rounds already.
        """
        odds = remembering(self.probabilities, graph, self.stage)
        criterion = if_significant(significant, odds) if significant else odds
        return merge(graph, criterion, 1.0, START * GROWTH**done, GROWTH, most_rounds)


def odds_of(chances: Floats) -> Floats:
    return chances / np.maximum(1 - chances, 1e-13)


def if_significant(significant: Criterion, odds: Criterion) -> Criterion:
    """The `odds`, but just under even for a border that is not significant, which is therefore merged last."""

    def criterion(graph: Graph, names: Ints) -> Floats:
        given = odds(graph, names)
        if given.min() < 1 / GROWTH**2:  # its turn has not come
            return given
        return np.where(significant(graph, names) < 1, np.minimum(given, 1 - 0.1 / (1 + given)), given)

    return criterion


def remembering(probabilities: Callable[[Graph, Indices], Floats], start: Graph, stage: Stage) -> Criterion:
    """Give the odds of each border as regions merge from the `start`, blending each verdict with its parts' last ones.

    A border is judged again only once one of its regions has grown.
    """
    sizes = np.zeros(len(start.table))  # when each was last judged

    def criterion(graph: Graph, names: Ints) -> Floats:
        grown = graph.table[:, 0] > GROWN * sizes[names]
        sizes[names[grown]] = graph.table[grown, 0]
        rows, lengths = np.flatnonzero(grown[graph.pairs[:, 0]] | grown[graph.pairs[:, 1]]), graph.sums[:, 0]
        chances = graph.sums[:, 1 + MEMORY] / lengths
        if len(rows):
            new, earlier = probabilities(graph, rows), chances[rows]
            chances[rows] = new = new + REMEMBERED[stage] * (earlier - new) * (earlier > 0)
            graph.sums[rows, 1 + MEMORY] = graph.sums[rows, 1 + graph.sums.shape[1] // 2 + MEMORY] = new * lengths[rows]
        return odds_of(chances)

    return criterion
