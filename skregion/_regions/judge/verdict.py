"""Judge the borders of a graph, and merge under those verdicts."""

import enum
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..._core.arrays import Floats, Indices, Ints, Singles
from ..._core.graph import Graph, Merges
from ..._tiling.partition import Partition
from ..engine.merge import Criterion, merge
from ..engine.significance import Rules, border_measures
from .features import features, summarise
from .network import Network
from .sums import JUDGED, MEMORY, Layout

#: One early mistake joins two regions for good, so merging starts at these low odds.
START = 0.03
#: The bar on the odds rises by this factor in each round. Less takes more rounds, and keeps the order more exactly.
GROWTH = 1.5
#: A region's borders are judged again once it has grown by this factor.
GROWN = 1.1
#: A border with these odds need not be significant too. That test takes all of a region's variance for noise, so the
#: wings of bright stars in a sky would hide the dimmer ones.
SURE = 50.0
#: Borders are judged this many at a time, which stay in the processor's cache.
_BLOCK = 1000


class Stage(enum.Enum):
    """How the borders came to lie where they do. Those that were moved to fit the data look sharp even if false."""

    SEEDED = enum.auto()  #: on the ridges of the gradient
    REFINED = enum.auto()  #: after creeping and refinement


#: The share of a border's verdict that comes from its earlier ones. It slows a leak through one weak spot.
REMEMBERED = {Stage.SEEDED: 0.3, Stage.REFINED: 0.0}


class Witness(Protocol):
    """Watches the judge at work on an image of one tile. The fit gets its examples in this way."""

    def hear(self, judge: Judge, graph: Graph, names: Ints) -> None:
        """See the graph in one round of merging, once it has been judged. It is changed afterwards."""

    def conclude(self, before: Partition, merges: Merges) -> None:
        """See where those rounds started, and what they merged."""


class Judge(NamedTuple):
    """The judge of one image's borders, in graphs that have its sums."""

    rules: Rules
    layout: Layout
    network: Network
    flattened: bool  #: whether shading has been taken out, whose remains may pass for faint regions
    stage: Stage
    witness: Witness | None = None

    def shown(self, graph: Graph, rows: Indices) -> Iterator[Singles]:
        """The features of the borders in some `rows`, in blocks of shape (features, borders)."""
        summary = summarise(graph, self.layout)
        evidence = border_measures(self.rules, graph.table, graph.pairs.take(rows, axis=0))[0]
        evidence = np.maximum(evidence - self.rules.dof / 2, 0)  # noise alone gives half a nat for each parameter
        facts = self.flattened, self.stage is Stage.REFINED
        for start in range(0, len(rows), _BLOCK):
            part = slice(start, start + _BLOCK)
            yield features(graph, rows[part], evidence[part], summary, self.layout, self.rules.area, facts)

    def probabilities(self, graph: Graph, rows: Indices | None = None) -> Floats:
        """The chance that each border is an edge, or each in some `rows`."""
        rows = np.arange(len(graph.pairs)) if rows is None else rows
        logits = np.concatenate([np.empty(0), *map(self.network.log_odds, self.shown(graph, rows))])
        return 1 / (1 + np.exp(-np.maximum(logits, -30)))

    def odds(self, graph: Graph, names: Ints) -> Floats:
        """The probabilities as a `Criterion`."""
        return odds_of(self.probabilities(graph))

    def running_odds(self, graph: Graph, names: Ints) -> Floats:
        """The same while regions merge. A border is judged again only once one of its regions has grown.

        The verdicts are kept in the graph, and each new one is blended with those on the border's parts.
        """
        table, pairs, sums = graph
        squares, judged = table[:, 0] ** 2, table[:, self.layout.first + JUDGED]
        grown, chances = squares > GROWN**2 * judged, remembered(graph)
        np.copyto(judged, squares, where=grown)
        rows = np.flatnonzero(np.logical_or(*grown.take(pairs).T) | (chances == 0))
        if len(rows):
            new, earlier = self.probabilities(graph, rows), chances[rows]
            chances[rows] = new = new + REMEMBERED[self.stage] * (earlier - new) * (earlier > 0)
            sums[rows, 1 + MEMORY] = sums[rows, 1 + sums.shape[1] // 2 + MEMORY] = new * sums[rows, 0]
        if self.witness is not None:
            self.witness.hear(self, graph, names)
        return odds_of(chances)

    def merge(
        self, graph: Graph, significant: Criterion | None = None, done: int = 0, most_rounds: float = np.inf
    ) -> Merges:
        """Merge across the borders that are more likely no edge, and then across those that are not `significant`.

        The graph has been through `done` rounds already.
        """
        criterion = if_significant(significant, self.running_odds) if significant else self.running_odds
        return merge(graph, criterion, 1.0, START * GROWTH**done, GROWTH, most_rounds)


def odds_of(chances: Floats) -> Floats:
    return chances / np.maximum(1 - chances, 1e-13)


def if_significant(significant: Criterion, odds: Criterion) -> Criterion:
    """The `odds`, but just under even for a border that is not significant, which is therefore merged last."""

    def criterion(graph: Graph, names: Ints) -> Floats:
        given = odds(graph, names)
        if given.min() < 1 / GROWTH**2:  # its turn has not come
            return given
        return np.where(
            (significant(graph, names) < 1) & (given < SURE), np.minimum(given, 1 - 0.1 / (1 + given)), given
        )

    return criterion


def remembered(graph: Graph) -> Floats:
    """The probability that each border was last given, as a mean along its length; 0 if it was never judged."""
    return graph.sums[:, 1 + MEMORY] / graph.sums[:, 0]
