"""Creep and merge on one tile: seek and place the faint borders, which basins cannot.

That works where a region is flat but for its noise. Elsewhere, and on the ramps of clear edges, the likelihood would
only draw contour lines, so those pixels are set aside.
"""

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats
from ..._core.graph import Graph
from ..._core.grid import Level
from ..._noise.correlation import variogram_sums
from ..._noise.measure import Noise
from ..engine.basins import Relief
from ..engine.configuration import Configuration
from ..engine.creep import WHERE_FAINT
from ..engine.merge import LENIENT, significance
from ..judge.verdict import remembered

#: Faint borders are sought in regions whose variance is at most this many times the noise's. In a rougher one the
#: judge would not let them stand.
ROUGHEST = 1.5
#: Correlated noise looks rough itself, since smoothing takes little from it. If its variance is r times what shows
#: between adjacent pixels, its roughness is about r to this power.
CORRELATED_ROUGHNESS = 1.5
#: The finest level of the quadtree that windows slide over: cells 4 pixels wide. Basins find what is smaller.
FINEST_SCAN = 2
#: Seeding, creeping and merging alternate, and each round creeps down to this level of the quadtree. The second need
#: not reach single pixels, which refinement settles.
ROUNDS = (0, 1)
#: A border is clear if its magic number is under this many pixels: a step of about 3 to 5 deviations.
CLEAR = 0.3
#: The ramp of a clear edge is taken to reach this many pixels into each side.
RAMP = 4
#: A region is plain to see if the judge gives each of its borders this probability.
PLAIN = 0.8
#: Noise alone seldom gives more than this many such regions.
SEVERAL = 6
#: Nor does it give more than this share of plain ones among all its regions.
PLAIN_SHARE = 0.25
#: The median plain region is taken to hold at least this many independent samples of the noise.
SAMPLES = 25.0


def most_correlation(graph: Graph) -> float:
    """The greatest correlation area that suits the regions which are plain to see, in a graph that has been judged.

    Crowded, mottled cells have the variogram of smooth noise, in which they would not be significant.
    """
    weakest = np.ones(len(graph.table))
    np.minimum.at(weakest, graph.pairs, remembered(graph)[:, None])
    sizes = np.sort(graph.table[1:, 0][weakest[1:] > PLAIN])
    if len(sizes) <= max(SEVERAL, PLAIN_SHARE * len(weakest)):
        return np.inf
    return max(1.0, sizes[max(SEVERAL, len(sizes) // 2)] / SAMPLES)


def variogram(base: Level, on_ramps: NDArray[np.bool_], relief: Relief, sloping: bool) -> Floats:
    """The sums of the variogram within regions. A signal's is taken across its borders, and so on the ramps too."""
    labels = base.labels if len(base.grid.shape) == 1 else base.labels * ~on_ramps
    return variogram_sums(base.grid, labels, relief.signal, sloping)


def are_calm(roughness: Floats, white: Noise, correlated: Noise) -> NDArray[np.bool_]:
    """Flag the regions that vary by little more than noise, given that before and after its correlation was known."""
    ratio = float(np.mean((correlated.deviation + 1e-300) / (white.deviation + 1e-300))) ** 2
    return np.append(False, roughness[1:] < ROUGHEST * ratio**CORRELATED_ROUGHNESS)


def has_room(calm: NDArray[np.bool_], ndim: int) -> bool:
    """Whether there are enough calm pixels for a window."""
    return np.count_nonzero(calm) >= 2 ** (ndim * (FINEST_SCAN + 1))


def creep_and_merge(regions: Configuration) -> None:
    for finest in ROUNDS:
        if not regions.creep(WHERE_FAINT._replace(finest=finest), FINEST_SCAN, only_seeds=len(regions.table) <= 2):
            break
        # Windows are significant as they stand, so what grows from them need not pay in full for its creeping.
        regions.merge(significance(regions.rules, LENIENT))
        if len(regions.table) <= 3:  # a lone faint region would only shrink
            break
