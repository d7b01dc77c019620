"""Array types, and sums over rows for kernels."""

import numpy as np
from numpy.typing import NDArray

from .jit import inline

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int32]
Indices = NDArray[np.intp]


@inline
def add(total: Floats, stats: Floats, sign: float) -> None:
    for k in range(len(total)):
        total[k] += sign * stats[k]


@inline
def clear(values: Floats) -> None:
    for k in range(len(values)):
        values[k] = 0.0
