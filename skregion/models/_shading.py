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
#: A difference of more deviations than this lies across a border.
BORDER = 2.5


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
    """Fit the differences between nearby cells, ignoring those across borders.

    Return the field only if it explains most of what the typical difference has beyond noise. Flat regions leave
    most differences at zero, so they are not mistaken for it.
    """
    first, second, design = _design(thumbnail.shape[1:])
    cells = thumbnail.reshape(len(thumbnail), -1)
    deviation = math.sqrt(2 * min(1, area / math.prod(cell)))
    differences = (cells[:, second] - cells[:, first]).T / deviation
    known = ~np.isnan(differences[:, 0])
    differences, design = differences[known], design[known]
    if len(design) < 10 * design.shape[1]:
        return None

    def typical(residuals: Floats) -> float:
        squares = (residuals * residuals).mean(1)
        return float(np.partition(squares, len(squares) // 2)[len(squares) // 2]) / (1 - 2 / 9 / len(cells)) ** 3

    before = typical(differences)
    if before < T["sh0"]:
        return None
    residuals, scale = differences, before
    for _ in range(12):
        weights = 1 / (1 + (residuals * residuals).mean(1) / max(1, scale / 2)) ** 2
        weighted = design.T * weights
        coefficients = np.linalg.solve(weighted @ design + 1e-3 * np.eye(design.shape[1]), weighted @ differences)
        residuals = differences - design @ coefficients
        scale = typical(residuals)
    if scale - 1 > T["sh1"] * (before - 1):
        return None
    extent = tuple(count * side for count, side in zip(thumbnail.shape[1:], cell, strict=True))
    return Shading(deviation * coefficients.T, extent)
