"""The regions of one tile, and the phases that change them."""

import contextlib
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph, Runs, borders_of, commonest, connect, totals
from ..._core.grid import Level
from . import quadtree, windows
from .creep import TO_THE_PIXEL, Manner, creep
from .merge import LENIENT, Criterion, among_kin, merge, significance
from .morphology import dilate, grown
from .refine import refine
from .significance import Rules, border_measures

#: A phase's name, and the connected regions after it.
Snapshot = tuple[str, Runs]


class Configuration:
    """The labels of `base`, which are changed in place, with their regions' statistics.

    The cells of `base` are ``2**height`` pixels wide.
    """

    runs: Runs  #: as the last `describe` or `merge` left them
    table: Floats

    def __init__(
        self, rules: Rules, base: Level, face_areas: Floats, history: list[Snapshot] | None = None, height: int = 0
    ) -> None:
        self.rules, self.base, self.face_areas, self.history, self.height = rules, base, face_areas, history, height
        self._described = False
        self._graph: Graph | None = None
        self._whole: Ints | None = None  # the labels before some cells were set aside

    def describe(self) -> None:
        """Split the regions that have come apart, and bring the table up to date."""
        if not self._described:
            self.runs, self._graph = connect(self.base.grid, self.base.labels), None
            self.table, self.base.labels[:], self._described = (
                totals(self.runs, self.base.stats),
                self.runs.paint(),
                True,
            )

    def graph(self) -> Graph:
        self.describe()
        self._graph = self._graph or borders_of(self.base.grid, self.runs, self.face_areas, self.table)
        return self._graph

    def merge(self, criterion: Criterion) -> None:
        """Remove the borders whose strength is under 1."""
        merges = merge(self.graph(), criterion)
        self._graph, self.table = merges.graph, merges.graph.table
        if len(merges.order):
            self.runs = self.runs.renamed(merges.lookup)
            self.base.labels[:] = self.runs.paint()
        self.record("merge")

    def creep(self, manner: Manner, scan_from: int | None = None, only_seeds: bool = False) -> bool:
        """Creep at each level from the top down, after seeding there from level `scan_from` up.

        With `only_seeds`, do nothing unless there is one. Return whether anything was done.
        """
        if scan_from is None and len(self.table) <= 2:
            return False
        levels = quadtree.build(self.base)
        skipped = len(levels) if scan_from is None else max(0, scan_from - self.height)
        candidates = windows.scan(self.rules, levels[skipped:], self.table)
        if only_seeds and not any(map(len, candidates)):
            return False
        self._descend(manner, levels, dict(enumerate(candidates, skipped)))
        self.record("creep")
        return True

    def creep_pixels(self, manner: Manner, chosen: NDArray[np.bool_]) -> None:
        """Creep at single pixels, among the `chosen` ones."""
        some = self.base._replace(labels=self.base.labels * chosen)
        if creep(self.rules, some, self.table, self.face_areas, manner):
            np.copyto(self.base.labels, some.labels, where=chosen)
            self._described = False

    def refine(self, rules: Rules, noise_area: float) -> None:
        """Place the borders to the pixel: by curves in a plane, and otherwise by a last, stiff creep."""
        if len(self.table) > 2 and self.rules.ndim == 2:
            refine(rules, self.base, self.table, noise_area)
        elif len(self.table) > 2:
            creep(rules, self.base, self.table, self.face_areas, TO_THE_PIXEL)
        self._described = False

    def follow(self, manner: Manner, before: Ints, after: Ints, height: int) -> None:
        """Take over the moves of the cells at one height, which the table already holds, and creep on below it."""
        grid = self.base.grid
        for cell in np.argwhere(before != after):
            labels = grid.inside(self.base.labels)[tuple(slice(k << height, (k + 1) << height) for k in cell)]
            labels[labels == before[tuple(cell)]] = after[tuple(cell)]
        self._descend(manner, quadtree.build(self.base, height - 1), {})

    @contextlib.contextmanager
    def only(self, chosen: NDArray[np.bool_], rules: Rules) -> Iterator[None]:
        """For a while, work under other `rules` on the `chosen` cells alone.

        Afterwards each of the rest joins the nearest chosen cell of the region that it was in. Parts of one region that
        only the rest had kept apart are one again, unless they now differ significantly.
        """
        self._whole, usual, self.rules = self.base.labels.copy(), self.rules, rules
        self.base.labels[:] *= chosen
        self._described = False
        self.describe()
        yield
        self.rules = usual
        self.base.labels[:], before, self._whole, self._described = self._completed(), self._whole, None, False
        self.describe()
        bounds, labels = self.runs
        parents = commonest(labels, before[(bounds[:-1] + bounds[1:]) // 2], len(self.table))
        self.merge(among_kin(parents, significance(usual, LENIENT)))

    def _completed(self) -> Ints:
        labels = self.base.labels
        return labels if self._whole is None else grown(self.base.grid, self._whole, -labels)

    def near_clear_borders(self, clear: float, depth: int) -> NDArray[np.bool_]:
        """Flag the cells within `depth` of a border whose magic number is under `clear`."""
        grid, labels = self.base.grid, self.base.labels
        flags = np.zeros(grid.size, bool)
        for stride in grid.strides:
            cells = np.flatnonzero(labels[stride:] != labels[:-stride])
            pairs = np.stack([labels[cells], labels[stride:][cells]], 1)
            cells = cells[np.logical_and(*pairs.T) & (border_measures(self.rules, self.table, pairs)[1] < clear)]
            flags[cells] = flags[cells + stride] = True
        for _ in range(depth - 1):
            flags = dilate(grid, flags)
        return flags

    def record(self, phase: str) -> None:
        if self.history is not None:
            self.history.append((phase, connect(self.base.grid, self._completed())))

    def _descend(self, manner: Manner, levels: list[Level], candidates: dict[int, Indices]) -> None:
        rules, before = self.rules, [level.labels.copy() for level in levels[1:]]
        self._described = False
        for index, level in reversed(list(enumerate(levels))):
            if index in candidates:
                self.table = windows.sow(rules, level, self.table, candidates[index])
            face_areas = self.face_areas * 2 ** ((self.height + index) * (rules.ndim - 1))
            if self.height + index >= manner.finest:
                creep(rules, level, self.table, face_areas, manner)
            if index:
                quadtree.hand_down(levels[index - 1], before[index - 1], level.labels)
