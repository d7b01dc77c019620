"""The order of the phases on one tile."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Floats, Indices, Ints
from .._core.graph import Graph, Runs, connect, describe
from .._core.grid import Level
from . import published, quadtree, seed
from .creep import creep
from .merge import LENIENT, STRICT, Demands, merge, significance
from .refine import refine
from .significance import Rules

#: The price of a split, in deviations: in noise about one cell in twenty pays the first. The second is for a
#: `coarseness` of 1.
SPLIT, COARSE_SPLIT = 2.0, 9.0
#: Before the first creep a border may not show its strength yet, so merging stops at this share of the threshold.
#: A cluttered image has far more pieces, and the step test to come.
TIMID, TIMID_IN_CLUTTER = 0.45, 0.9
#: Timid merging need not be complete, and ends with a round that takes less than this share of the regions.
LEFTOVER = 0.1
#: The weight of a border's length against the evidence while creeping. Volumes end with a stiffer pass, in place of
#: curves, but for cluttered ones, whose structures may be a voxel or two thick.
TENSION, LAST_TENSION, LAST_TENSION_IN_CLUTTER = 1.3, 3.0, 0.5
#: A cell may move if it is at least one over this of the magic number. In a plane, refinement places the pixels of all
#: but clear borders better and sooner, so they creep once, by the second figure, and in clutter not at all.
BOLDNESS, PIXEL_BOLDNESS = 2.0, 0.7
#: The same for a volume's last pass; across a still fainter border, two regions would only grow into each other.
LAST_BOLDNESS = 40.0
#: The finest level that windows slide over, and the most rounds of that. Pruning finds what is smaller.
FINEST_SCAN, MOST_SCANS = 2, 3
#: A round must multiply the regions by more than this for another to follow.
WORTH_ANOTHER = 1.02

#: A phase's name, and the connected regions after it.
Snapshot = tuple[str, Runs]


class Configuration:
    """The regions of one tile, and the phases that change them.

    The labels are those of `base`, whose cells are ``2**height`` pixels wide, and are changed in place.
    """

    graph: Graph  #: as the last merging left it, and so are the runs
    runs: Runs
    table: Floats

    def __init__(
        self, rules: Rules, base: Level, face_areas: Floats, history: list[Snapshot] | None = None, height: int = 0
    ) -> None:
        self.rules, self.base, self.face_areas, self.history, self.height = rules, base, face_areas, history, height
        self.base_boldness = 0.0 if rules.ndim == 2 and not height else BOLDNESS

    def solve(self, seeded: bool, cluttered: bool, coarseness: float) -> None:
        """Seed, unless the labels are `seeded` already, then creep and merge in turn."""
        if not seeded:
            self.seed(SPLIT + coarseness * (COARSE_SPLIT - SPLIT))
        self._record("seed")
        if self.rules.published:
            self._solve_as_published()
            return
        self.merge(STRICT, TIMID_IN_CLUTTER if cluttered else TIMID)
        self.creep(base_boldness=PIXEL_BOLDNESS if self.rules.ndim == 2 and not cluttered else None)
        self.merge(STRICT)
        # Windows must be significant as they stand, so what grows from them need not pay in full for its creeping.
        for attempt in range(0 if cluttered and not seeded else MOST_SCANS):
            regions = len(self.table)
            if self.creep(0 if seeded else FINEST_SCAN, only_seeds=attempt > 0 or regions <= 2):
                self.merge(LENIENT)
            if len(self.table) <= WORTH_ANOTHER * regions:
                break

    def _solve_as_published(self) -> None:
        """Alternate Phases B and C while that lowers the number of regions, which cannot go on for ever."""
        self._describe()
        regions = np.inf
        while 2 < len(self.table) < regions:
            regions = len(self.table)
            self.creep()
            self.merge(published.DEMANDS)

    def seed(self, split: float = SPLIT) -> None:
        levels = quadtree.build(self.base)
        levels = levels if len(levels) > 1 else quadtree.build(self.base, 1)
        rules = self.rules
        seed.plant(levels, published.peaks(rules, levels) if rules.published else seed.prune(rules, levels, split))

    def creep(self, scan_from: int | None = None, only_seeds: bool = False, base_boldness: float | None = None) -> bool:
        """Creep at each level from the top down, after seeding there from level `scan_from` up.

        With `only_seeds`, do nothing unless there is one. A `base_boldness` overrides the usual one. Return whether
        anything was done.
        """
        if scan_from is None and len(self.table) <= 2:
            return False
        levels = quadtree.build(self.base)
        skipped = len(levels) if scan_from is None else max(0, scan_from - self.height)
        candidates = seed.scan(self.rules, levels[skipped:], self.table)
        if only_seeds and not any(map(len, candidates)):
            return False
        self._descend(levels, dict(enumerate(candidates, skipped)), only_seeds, base_boldness or self.base_boldness)
        self._record("creep")
        return True

    def follow(self, before: Ints, after: Ints, height: int) -> None:
        """Take over the moves of the cells at one height, which the table already holds, and creep on below it."""
        grid = self.base.grid
        for cell in np.argwhere(before != after):
            labels = grid.inside(self.base.labels)[tuple(slice(k << height, (k + 1) << height) for k in cell)]
            labels[labels == before[tuple(cell)]] = after[tuple(cell)]
        self._descend(quadtree.build(self.base, height - 1), {}, True, self.base_boldness)

    def _descend(
        self, levels: list[Level], candidates: dict[int, Indices], cautious: bool, base_boldness: float
    ) -> None:
        rules, regions, before = self.rules, len(self.table), [level.labels.copy() for level in levels[1:]]
        for index, level in reversed(list(enumerate(levels))):
            if index in candidates:
                self.table = seed.sow(rules, level, self.table, candidates[index])
            face_areas = self.face_areas * 2 ** ((self.height + index) * (rules.ndim - 1))
            wary = (cautious or len(self.table) > regions) and not rules.published
            tension, boldness = (0.0, 1.0) if rules.published else (TENSION, BOLDNESS if index else base_boldness)
            if boldness:
                creep(rules, level, self.table, face_areas, tension, boldness, wary)
            if index:
                quadtree.hand_down(levels[index - 1], before[index - 1], level.labels)

    def merge(self, demands: Demands, limit: float = 1.0) -> None:
        """Split the regions that have come apart, then merge."""
        self._describe()
        if self.rules.published:
            criterion = published.both_criteria(self.rules, quadtree.build(self.base), len(self.table))
        else:
            criterion = significance(self.rules, demands)
        merges = merge(self.graph, criterion, limit, leftover=LEFTOVER * (limit < 1))
        self.graph, self.table = merges.graph, merges.graph.table
        self.runs = self.runs._replace(labels=merges.lookup[self.runs.labels])
        self.base.labels[:] = self.runs.paint()
        self._record("merge")

    def refine(self, cluttered: bool, noise_area: float) -> None:
        """Place the borders to the pixel: as curves in a plane, and otherwise by creeping past the magic number."""
        if self.rules.ndim == 2:
            for _ in range(1 if cluttered else 2):
                refine(self.rules, self.base, self.table, noise_area)
        else:
            tension = LAST_TENSION_IN_CLUTTER if cluttered else LAST_TENSION
            creep(self.rules, self.base, self.table, self.face_areas, tension, LAST_BOLDNESS)

    def _describe(self) -> None:
        self.runs = connect(self.base.grid, self.base.labels)
        self.graph = describe(self.base, self.runs, self.face_areas)
        self.table = self.graph.table
        if self.rules.published:  # its second criterion looks at the cells of each region
            self.base.labels[:] = self.runs.paint()

    def _record(self, phase: str) -> None:
        if self.history is not None:
            self.history.append((phase, connect(self.base.grid, self.base.labels)))
