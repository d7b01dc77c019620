"""Flat grids with a rim of excluded cells, so that a neighbour is an offset and no kernel knows the number of axes."""

import functools
import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats, Indices, Ints


class Grid:
    """The geometry of one level."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape
        self.padded = tuple(n + 2 for n in shape)
        self.size = math.prod(self.padded)
        self.strides = np.array([math.prod(self.padded[axis + 1 :]) for axis in range(len(shape))], np.intp)

    def inside(self, flat: NDArray[Any]) -> NDArray[Any]:
        """View the last axis of `flat` as this grid without its rim."""
        return flat.reshape(flat.shape[:-1] + self.padded)[
            (slice(None),) * (flat.ndim - 1) + (slice(1, -1),) * len(self.shape)
        ]

    def pad(self, labels: NDArray[Any]) -> Ints:
        flat = np.zeros(self.size, np.int32)
        self.inside(flat)[...] = labels
        return flat

    def row_starts(self, step: int = 1) -> Indices:
        """The first cell of every `step`-th row along each axis."""
        starts = np.ones(1, np.intp)
        for length, stride in zip(self.shape[:-1], self.strides, strict=False):
            starts = np.add.outer(starts, np.arange(1, length + 1, step) * stride).ravel()
        return starts

    @functools.cached_property
    def parent(self) -> Grid:
        return grid_of(tuple((n + 1) // 2 for n in self.shape))

    @functools.cached_property
    def family(self) -> Family:
        corners = np.array(list(itertools.product((0, 1), repeat=len(self.shape)))) @ self.strides
        return Family(self.parent.row_starts(), self.row_starts(2), self.parent.shape[-1], corners.astype(np.intp))


@functools.lru_cache(maxsize=128)
def grid_of(shape: tuple[int, ...]) -> Grid:
    return Grid(shape)


class Family(NamedTuple):
    """Cell ``parents[row] + x`` of the level above has the children ``children[row] + 2 * x + corners``."""

    parents: Indices
    children: Indices
    width: int
    corners: Indices


class Level(NamedTuple):
    grid: Grid
    labels: Ints  #: 0 where there is no pixel
    stats: Floats  #: (statistics, cells); the first is the pixel count
