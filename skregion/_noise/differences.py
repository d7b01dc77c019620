"""The noise at the finest scale, from the differences between adjacent pixels. Edges are outliers among those."""

import math
from collections.abc import Sequence

import numpy as np

from .._core.arrays import Floats, Singles
from .._core.jit import kernel

#: A squared difference over this many times the mean of the rest is an edge.
EDGE = 8.0
#: Leaving those out shrinks a Gaussian's mean square to this share.
SHORTFALL = 0.955
#: The most times that a pixel is taken to have been repeated along an axis.
MOST_ENLARGED = 8.0


def finest_variance(white: Floats) -> float:
    """The variance that white noise would have, in patches (channels, patches, *spatial) whose channels are alike."""
    return without_stripes(axis_variances(white))


def axis_variances(white: Floats) -> list[float]:
    """The same along each axis that has adjacent pixels."""
    variances = []
    for axis in range(2, white.ndim):
        steps = np.diff(white, axis=axis).reshape(len(white), -1)
        squares = np.einsum("ij,ij->j", steps, steps).astype(np.float32)
        if len(squares := squares[~np.isnan(squares)]):
            variances.append(quiet_mean(squares, len(white)) / 2)
    return variances


def without_stripes(variances: Sequence[float]) -> float:
    """The mean of the variances along each axis. Stripes add to the one across them, which is then left out."""
    return float(np.mean([v for v in variances if v <= 2 * min(filter(None, variances), default=0)] or [0]))


@kernel
def quiet_mean(squares: Singles, channels: int) -> float:
    """Find the mean that is consistent with leaving out the squares over a multiple of itself."""
    multiple = 1 + (EDGE - 1) / math.sqrt(channels)
    # Counts and enlarged images differ by nothing at most pixels. Neither three of their steps, nor a difference
    # that is usual among the others, is an edge.
    step, zeros = np.inf, 0.0
    for square in squares[:1024]:
        step = min(step, square if square > 1e-20 else np.inf)
    for i in range(len(squares)):
        zeros += squares[i] == 0
    sparsity = min(MOST_ENLARGED, len(squares) / max(1.0, len(squares) - zeros))
    limit, mean = np.float32(np.inf), np.float32(np.inf)
    for attempt in range(50):
        total, count = np.float32(0), np.float32(0)
        for i in range(len(squares)):
            total += squares[i] if squares[i] <= limit else np.float32(0)
            count += np.float32(1) if squares[i] <= limit else np.float32(0)
        previous, mean = mean, total / count
        if abs(mean - previous) <= 0.003 * mean:
            break
        # Starting low finds the noise even where edges are so many that they would pass for it.
        factor = 2.5 if not attempt else multiple / SHORTFALL
        limit = np.float32(max(factor * float(mean) * sparsity, 9.5 * step))
    return float(mean) / channels / SHORTFALL
