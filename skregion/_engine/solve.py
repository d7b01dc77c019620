"""The order of the phases on one tile."""

from __future__ import annotations

import numpy as np

from . import published, quadtree, seed
from .creep import creep
from .merge import Criterion, merge, significance
from .necks import perimeters
from .quadtree import Level
from .refine import refine
from .regions import Graph, Runs, connect, describe
from .significance import Floats, Indices, Ints, Rules
from .tuning import T

#: A phase's name, and the connected regions after it.
Snapshot = tuple[str, Runs]


class Configuration:
    """The regions of one tile, and the phases that change them.

    The labels are those of `base`, whose cells are ``2**height`` pixels wide, and are changed in place.
    """

    graph: Graph  #: as the last merging left it
    table: Floats

    def __init__(
        self, rules: Rules, base: Level, face_areas: Floats, history: list[Snapshot] | None = None, height: int = 0
    ) -> None:
        self.rules, self.base, self.face_areas, self.history, self.height = rules, base, face_areas, history, height

    def solve(self, seeded: bool = False, rough: bool = False) -> None:
        """Seed, unless the labels are `seeded` already, then creep and merge in turn."""
        if not seeded:
            self.seed()
        self._record("seed")
        if self.rules.published:
            self._describe()
            self._alternate(0.0, 1.0)
            return
        self.merge(T["price"], T["t1r" if rough else "t1"])
        if T["t2"] < 1 and not rough:
            self.creep()
            self.merge(T["price"], T["t2"])
        self.creep()
        self.merge(T["price"])
        if rough and not seeded:
            return
        for _ in range(3):
            regions = len(self.table)
            if self.creep(scan_from=0 if seeded else 2) or regions > 2:
                self.merge(T["lenient"])
            if len(self.table) <= regions:
                break

    def _alternate(self, price: float, shrinkage: float) -> None:
        """Creep and merge while that lowers the number of regions, which cannot go on for ever."""
        regions = np.inf
        while len(self.table) < shrinkage * regions and len(self.table) > 2:
            regions = len(self.table)
            self.creep()
            self.merge(price)

    def seed(self) -> None:
        levels = quadtree.build(self.base)
        levels = levels if len(levels) > 1 else quadtree.build(self.base, 1)
        seed.plant(levels, (published.peaks if self.rules.published else seed.prune)(self.rules, levels))

    def creep(self, scan_from: int | None = None) -> int:
        """Creep at each level from the top down, after seeding there from level `scan_from` up. Count the seeds."""
        regions = len(self.table)
        if regions > 2 or scan_from is not None:
            self._descend(quadtree.build(self.base), scan_from)
        self._record("creep")
        return len(self.table) - regions

    def follow(self, before: Ints, after: Ints, height: int) -> None:
        """Take over what happened to the cells of one level, whose moves the table already holds, and creep on down."""
        levels = quadtree.build(self.base, height)
        top = levels[-1].grid
        # A cell's majority may have changed when its regions merged, so each level looks to the one above.
        for below in reversed(levels[:-1]):
            old = below.labels.copy()
            quadtree.hand_down(below, top.pad(before), top.pad(after))
            top, before, after = below.grid, below.grid.inside(old), below.grid.inside(below.labels)
        self._descend(quadtree.build(self.base, height - 1), None)

    def _descend(self, levels: list[Level], scan_from: int | None) -> None:
        rules, before = self.rules, [level.labels.copy() for level in levels[1:]]
        extra = T["scan"] + T["scan2"] * (len(self.table) > 2) + T["scand"] * abs(rules.ndim - 2)
        skipped = len(levels) if scan_from is None else max(0, scan_from - self.height)
        candidates = seed.scan(rules, levels[skipped:], self.table, extra)
        for index, level in reversed(list(enumerate(levels))):
            height = self.height + index
            if index >= skipped:
                self.table = seed.sow(rules, level, self.table, candidates[index - skipped], extra)
            face_areas = self.face_areas * 2 ** (height * (rules.ndim - 1))
            creep(rules, level, self.table, face_areas, 0.0 if rules.published else T["tension" if rules.ndim < 3 else "tension3"], 1.0 if rules.published else T["bold"], 0.0 if scan_from is None else T["caution"])
            if index:
                quadtree.hand_down(levels[index - 1], before[index - 1], level.labels)

    def merge(self, price: float, limit: float = 1.0) -> int:
        """Split the regions that have come apart, then merge. Count the regions lost since the last merging."""
        regions = len(getattr(self, "table", ()))
        runs = self._describe()
        if self.rules.published:
            criterion = published.both_criteria(self.rules, quadtree.build(self.base), len(self.table))
        else:
            criterion = significance(self.rules, price, (T["extra"] if price > T["lenient"] else T["extra2"]) + T["ex1"] * (self.rules.ndim == 1))
        merges = merge(self.graph, criterion, limit)
        self.graph, self.table = merges.graph, merges.graph.table
        self.base.labels[:] = runs.paint(merges.lookup)
        self._record("merge")
        return regions - len(self.table)

    def refine(self, rough: bool, area: float) -> None:
        P = np.array([T[f"r{i}"] for i in range(19)] + [area, T["r20"], T["r21"], T["r22"], T["r23"]])
        if rough: P[9] = T["r9r"]
        if self.rules.ndim == 2 or T["planes"]:
            for _ in range(int(T["rpasses" if rough else "passes"]) if self.rules.ndim == 2 else int(T["planes"])):
                refine(self.rules, self.base, self.table, P)
        if self.rules.ndim != 2:
            creep(self.rules, self.base, self.table, self.face_areas, T["ten3"], np.inf)

    def _describe(self) -> Runs:
        runs = connect(self.base.grid, self.base.labels)
        self.graph = describe(self.base, runs, self.face_areas)
        self.table = self.graph.table
        if self.rules.published:
            self.base.labels[:] = runs.paint()
        return runs

    def _record(self, phase: str) -> None:
        if self.history is not None:
            self.history.append((phase, connect(self.base.grid, self.base.labels)))


def reunion(rules: Rules, graph: Graph, origins: Indices, widths: Floats) -> Criterion:
    """Put the pieces of each region together again, given each piece's region and that region's doubtful width.

    Pieces of one region join unless they touch at a point. A crumb that refinement cut off joins its likest neighbour.
    """
    sizes, largest = graph.table[:, 0], np.zeros(origins.max() + 1)
    np.maximum.at(largest, origins, sizes)
    crumbs = (sizes < largest[origins]) & (sizes < T["frag"] + (T["frag2"] * widths**0.5) ** rules.ndim) & (not rules.published)
    significant = significance(rules, T["final"] * (not rules.published))

    def criterion(graph: Graph) -> Floats:
        a, b = graph.pairs.T
        sizes, strengths = graph.table[:, 0], significant(graph)
        kin = origins[a] == origins[b]
        contacts = perimeters(graph._replace(sums=graph.sums * kin[:, None]))
        contact = np.minimum(contacts[a], contacts[b]) ** (1 / max(1, rules.ndim - 1))
        thickness = sizes / np.maximum(perimeters(graph), 1e-9)
        point = (contact < widths[a]) & (contact < T["thick"] * np.minimum(thickness[a], thickness[b]))
        crumb = crumbs[np.where(sizes[a] < sizes[b], a, b)] & (np.minimum(sizes[a], sizes[b]) < 2 * T["frag"] + (T["frag2"] * widths[a]**0.5) ** rules.ndim)
        point = point & kin | (graph.sums[:, 0] < widths[a]) & (graph.sums[:, 0] < T["thick"] * np.minimum(thickness[a], thickness[b])) & ~kin
        strengths = np.where(crumb, 1 - 0.5 / (1 + strengths), strengths)
        return np.where(point, np.inf, np.where(kin, 0.0, strengths))

    return criterion
