"""Outlines, dilation and growth on a flat grid."""

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Indices, Ints
from ..._core.grid import Grid
from ..._core.jit import kernel


def on_border(grid: Grid, labels: Ints) -> NDArray[np.bool_]:
    """Flag the cells that have another region across a face."""
    flags = np.zeros(len(labels), bool)
    _on_border(labels, grid.strides, flags)
    return flags


@kernel
def _on_border(labels: Ints, strides: Indices, flags: NDArray[np.bool_]) -> None:
    for stride in strides:
        here, ahead, out = labels[stride:-stride], labels[2 * stride :], flags[stride:]
        for i in range(len(here)):
            out[i] |= (here[i] != 0) & (
                (here[i] != labels[i]) & (labels[i] != 0) | (here[i] != ahead[i]) & (ahead[i] != 0)
            )


def dilate(grid: Grid, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
    wider = flags.copy()
    for stride in grid.strides:
        wider[stride:] |= flags[:-stride]
        wider[:-stride] |= flags[stride:]
    return wider


def grown(grid: Grid, labels: Ints, bodies: Ints) -> Ints:
    """Spread the `bodies`, which are changed, through the regions of `labels`. The rest keeps its label."""
    starts = np.flatnonzero(dilate(grid, bodies == 0) & (bodies != 0))
    queue = np.empty(grid.size, np.int32)
    queue[: len(starts)] = starts
    _grow(labels, bodies, grid.strides, queue, len(starts))
    return np.where(bodies != 0, bodies, labels)


@kernel
def _grow(labels: Ints, bodies: Ints, strides: Indices, queue: Ints, tail: int) -> None:
    head = 0
    while head < tail:
        cell = queue[head]
        head += 1
        for stride in strides:
            for other in (cell - stride, cell + stride):
                if bodies[other] == 0 and labels[other] == labels[cell]:
                    bodies[other], queue[tail] = bodies[cell], other
                    tail += 1
