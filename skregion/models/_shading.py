"""Find uneven illumination: a smooth field that is added to all regions alike."""

from __future__ import annotations

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._engine.tuning import T

Floats = NDArray[np.float64]

#: The degree of the polynomial; a cubic follows a ramp, a vignette, or one that is off centre.
DEGREE = 3
#: Cells are compared at these distances.
LAGS = (1, 2, 4)
#: A coarser thumbnail cannot tell a polynomial from regions.
FEWEST_CELLS = 60


class Shading(NamedTuple):
    """A polynomial for each whitened channel, over coordinates that run from -1 to 1."""

    coefficients: Floats  #: (channels, terms)
    extent: tuple[int, ...]

    def __call__(self, coordinates: tuple[NDArray[np.intp], ...]) -> Floats:
        ndim = len(coordinates)
        field = np.zeros((len(self.coefficients), *[DEGREE + 1] * ndim))
        field[(slice(None), *np.transpose(_powers(ndim)))] = self.coefficients
        for axis, length in zip(coordinates, self.extent, strict=True):
            field = np.einsum("cp...,np->c...n", field, np.vander((2 * axis.ravel() + 1) / length - 1, DEGREE + 1, True))
        return field


@functools.cache
def _powers(ndim: int) -> list[tuple[int, ...]]:
    return [powers for powers in itertools.product(range(DEGREE + 1), repeat=ndim) if 0 < sum(powers) <= DEGREE]


@functools.lru_cache(maxsize=32)
def _design(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The pairs of cells to compare, and the difference of each term between them."""
    index = np.arange(math.prod(shape)).reshape(shape)
    lines = [np.moveaxis(index, axis, 0) for axis in range(len(shape))]
    first = np.concatenate([line[:-lag].ravel() for line in lines for lag in LAGS])
    second = np.concatenate([line[lag:].ravel() for line in lines for lag in LAGS])
    positions = (2 * np.indices(shape).reshape(len(shape), -1).T + 1) / shape - 1
    terms = np.prod(positions[:, None, :] ** np.array(_powers(len(shape))), axis=-1)
    return first, second, terms[second] - terms[first]


def fit_shading(thumbnail: Floats, cell: tuple[int, ...], area: float) -> Shading | None:
    """Fit the differences between nearby cells, ignoring those across borders; if in vain, try larger cells.

    Return the field only if it shrinks the small differences by much. Flat regions leave those at the level of the
    noise, so they are not mistaken for it.
    """
    tolerance = T["sh3"]
    while thumbnail[0].size >= FEWEST_CELLS:
        before, after, coefficients = _fit(thumbnail, math.sqrt(2 * min(1, area / math.prod(cell))))
        if after < min(T["sh1"] * before, tolerance):
            return Shading(coefficients, tuple(n * side for n, side in zip(thumbnail.shape[1:], cell, strict=True)))
        if before > T["sh4"]:
            break
        tolerance = T["sh5"]
        for axis, length in enumerate(thumbnail.shape[1:], 1):
            if length > 1:
                thumbnail = (thumbnail.take(range(0, length - 1, 2), axis) + thumbnail.take(range(1, length, 2), axis)) / 2
                cell = (*cell[: axis - 1], 2 * cell[axis - 1], *cell[axis:])
    return None


def _fit(thumbnail: Floats, deviation: float) -> tuple[float, float, Floats]:
    first, second, design = _design(thumbnail.shape[1:])
    cells = thumbnail.reshape(len(thumbnail), -1) / deviation
    differences = (cells[:, second] - cells[:, first]).T
    known = ~np.isnan(differences[:, 0])
    if not known.all():
        differences, design = differences[known], design[known]
    if len(design) < 10 * design.shape[1]:
        return np.inf, np.inf, np.empty(0)
    squares = (differences * differences).mean(1)
    before = scale = _small(squares, len(cells))
    if before < T["sh0"]:
        return before, before, np.empty(0)
    for attempt in range(15):
        weighted = design.T / (1 + squares / max(2, scale)) ** 2
        coefficients = np.linalg.solve(weighted @ design + 1e-3 * np.eye(design.shape[1]), weighted @ differences)
        squares = ((differences - design @ coefficients) ** 2).mean(1)
        scale = _small(squares, len(cells))
        if scale > (T["sh2"] if attempt < 5 else T["sh1"]) * before and attempt:
            break
    return before, scale, deviation * coefficients.T


def _small(squares: Floats, channels: int) -> float:
    """The lower third's bound, over its value for unit noise (by the Wilson-Hilferty approximation)."""
    spread = 2 / 9 / channels
    return float(np.partition(squares, len(squares) // 3)[len(squares) // 3]) / (1 - spread - 0.43 * spread**0.5) ** 3
