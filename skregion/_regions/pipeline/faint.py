"""Creep and merge on one tile: seek and place the faint borders, which basins cannot.

That works where a region is flat but for its noise. Elsewhere, and on the ramps of clear edges, the likelihood would
only draw contour lines, so those pixels are set aside.
"""

from __future__ import annotations

import numpy as np

from ..._core.arrays import Floats, Ints, Singles
from ..._core.graph import Graph, commonest
from ..._noise.correlation import variogram_sums
from ..._tiling.tiling import Tile
from ..engine.basins import Relief
from ..engine.configuration import Configuration
from ..engine.creep import WHERE_FAINT, creep
from ..engine.merge import LENIENT, among_kin, merge, significance
from ..engine.refine import refine
from ..judge.sums import with_sums
from ..judge.verdict import START, Stage, remembering
from .problem import Problem

#: Faint borders are sought in regions whose variance is at most this many times the noise's. In a rougher one the
#: judge would not let them stand.
ROUGHEST = 1.5
#: Correlated noise has less grain for its variance, by about this power of what its finest scale leaves out.
SMOOTHER = 1.5
#: The finest level of the quadtree that windows slide over. Basins find what is smaller.
FINEST_SCAN = 2
#: Seeding, creeping and merging alternate this many times.
ROUNDS = 2
#: A border is clear if its magic number is under this many pixels: a step of about 2.6 deviations.
CLEAR = 0.3
#: The ramp of a clear edge is taken to reach this many pixels into each side.
RAMP = 4
#: A region is plain to see if each of its borders has this probability.
PLAIN = 0.8
#: Noise seldom gives this many such regions.
SEVERAL = 6
#: Nor are they this share of all that it gives.
PLAIN_SHARE = 0.25
#: Their median size is taken to hold at least this many independent samples of the noise.
SAMPLES = 25.0


def most_correlation(problem: Problem, graph: Graph) -> float:
    """The greatest correlation area that suits the regions which are plain to see.

    Crowded, mottled cells have the variogram of smooth noise, in which they would not be significant.
    """
    weakest = np.ones(len(graph.table))
    np.minimum.at(weakest, graph.pairs, problem.judge(Stage.SEEDED).probabilities(graph)[:, None])
    sizes = np.sort(graph.table[1:, 0][weakest[1:] > PLAIN])
    if len(sizes) <= max(SEVERAL, PLAIN_SHARE * len(weakest)):
        return np.inf
    return max(1.0, sizes[max(SEVERAL, len(sizes) // 2)] / SAMPLES)


def measure_correlation(regions: Configuration, signal: Singles) -> Floats:
    """The sums of the variogram, away from clear edges."""
    base = regions.base
    labels = base.labels if regions.rules.ndim == 1 else base.labels * ~regions.near_clear_borders(CLEAR, RAMP)
    return variogram_sums(base.grid, labels, signal)


def creep_and_merge(
    regions: Configuration, problem: Problem, local: Problem, roughness: Floats, relief: Relief, tile: Tile
) -> None:
    """`local` is the `problem` with this tile's correlation. The regions are left described."""
    base, regions.rules = regions.base, local.rules()
    excess = float(np.mean((local.noise.deviation + 1e-300) / (problem.noise.deviation + 1e-300))) ** 2
    calm = np.append(False, roughness[1:] < ROUGHEST * excess**SMOOTHER)[base.labels]
    ramps = regions.near_clear_borders(CLEAR, RAMP)
    # Clear borders need only their last pixel settled, as at the corners of a chessboard.
    edges = base._replace(labels=base.labels * (calm & ramps))
    if creep(problem.rules(), edges, regions.table, problem.face_areas, WHERE_FAINT):
        np.copyto(base.labels, edges.labels, where=edges.labels != 0)
    calm &= ~ramps
    if np.count_nonzero(calm) < 2 ** (regions.rules.ndim * (FINEST_SCAN + 1)):
        regions.describe()
        return
    before = base.labels.copy()
    with regions.only(calm):
        for _ in range(ROUNDS):
            if not regions.creep(WHERE_FAINT, FINEST_SCAN, only_seeds=len(regions.table) <= 2):
                break
            # Windows are significant as they stand, so what grows from them need not pay in full for its creeping.
            regions.merge(significance(regions.rules, LENIENT))
            if len(regions.table) <= 3:  # a lone faint region would only shrink
                break
    if len(regions.table) > 2:
        if regions.rules.ndim == 2:
            refine(regions.rules, base, regions.table, local.noise_area, CLEAR)
            regions.describe(again=True)
        bounds, labels = regions.runs
        parents = commonest(labels, before[(bounds[:-1] + bounds[1:]) // 2], len(regions.table))
        if np.equal(*parents[regions.graph.pairs.T]).any():
            judge_again(regions, problem, relief, tile, parents)


def judge_again(regions: Configuration, problem: Problem, relief: Relief, tile: Tile, parents: Ints) -> None:
    """Judge the new borders: those within one of the `parents`. The others have passed already, and stand."""
    graph = with_sums(regions.graph, regions.base.grid, regions.runs, relief, problem.face_areas, tile.padded)
    odds = remembering(problem.judge(Stage.CREPT).probabilities, graph, Stage.CREPT)
    regions.accept(merge(graph, among_kin(parents, odds), start=START), "judge")
    regions.table = regions.table[:, : problem.statistics].copy()
