"""Find uneven illumination: a smooth field that is added to all regions alike."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: The degree of the polynomial; a cubic follows a ramp, a vignette, or one that is off centre.
DEGREE = 3
#: Cells are compared at these distances.
LAGS = (1, 2, 4)
#: A field that is all there is must explain this many nats; a faint disc can pass for a weaker one.
LEAST_EVIDENCE = 300.0
#: Among regions, a field is sought if the small differences between cells have this many times the noise's variance.
LEAST_EXCESS = 2.2
#: It is taken out if it halves that variance, and leaves under this many times the noise's.
MOST_LEFT = 6.0


class Shading(NamedTuple):
    """A polynomial for each whitened channel, over coordinates that run from -1 to 1."""

    coefficients: Floats  #: (channels, terms)
    extent: tuple[int, ...]

    def __call__(self, coordinates: tuple[NDArray[np.intp], ...]) -> Floats:
        ndim = len(coordinates)
        field = np.zeros((len(self.coefficients), *[DEGREE + 1] * ndim))
        field[(slice(None), *np.transpose(_powers(ndim)))] = self.coefficients
        for axis, length in zip(coordinates, self.extent, strict=True):
            powers = np.vander((2 * axis.ravel() + 1) / length - 1, DEGREE + 1, increasing=True)
            field = np.tensordot(field, powers, (1, 1))
        return field


def fit_shading(thumbnail: Floats, cell: tuple[int, ...]) -> Shading | None:
    """Fit a field to the whitened means of cells, unless flat regions explain them as well or no field does."""
    shape, deviation = thumbnail.shape[1:], math.prod(cell) ** -0.5
    cells = thumbnail.reshape(len(thumbnail), -1).T / deviation
    if np.count_nonzero(~np.isnan(cells[:, 0])) < 8 * len(_powers(len(shape))):
        return None
    coefficients = _fit_alone(cells, shape)
    if coefficients is None:
        coefficients = _fit_among_regions(cells, shape)
    if coefficients is None:
        return None
    extent = tuple(count * side for count, side in zip(shape, cell, strict=True))
    return Shading(deviation * coefficients.T, extent)


@functools.cache
def _powers(ndim: int) -> list[tuple[int, ...]]:
    return [powers for powers in itertools.product(range(DEGREE + 1), repeat=ndim) if 0 < sum(powers) <= DEGREE]


@functools.lru_cache(maxsize=32)
def _terms(shape: tuple[int, ...]) -> Floats:
    positions = (2 * np.indices(shape).reshape(len(shape), -1).T + 1) / shape - 1
    return np.prod(positions[:, None, :] ** np.array(_powers(len(shape))), axis=-1)


@functools.lru_cache(maxsize=32)
def _pairs(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
    """The cells to compare, and the difference of each term between them."""
    index = np.arange(math.prod(shape)).reshape(shape)
    lines = [np.moveaxis(index, axis, 0) for axis in range(len(shape))]
    first = np.concatenate([line[:-lag].ravel() for line in lines for lag in LAGS])
    second = np.concatenate([line[lag:].ravel() for line in lines for lag in LAGS])
    return first, second, np.ascontiguousarray((_terms(shape)[second] - _terms(shape)[first]).T)


def _solve(weighted: Floats, design: Floats, targets: Floats) -> Floats:
    """Least squares, from (terms, rows) arrays; the ridge allows for axes that are too short for a cubic."""
    return np.asarray(np.linalg.solve(weighted @ design.T + 1e-3 * np.eye(len(design)), weighted @ targets), float)


def _fit_alone(cells: Floats, shape: tuple[int, ...]) -> Floats | None:
    """Accept a field, however gentle, that leaves nothing but noise."""
    known = ~np.isnan(cells[:, 0])
    values, terms = cells[known], _terms(shape)[known]
    values, design = values - values.mean(0), (terms - terms.mean(0)).T
    total = float((values * values).sum())
    if total < 2 * LEAST_EVIDENCE:
        return None
    coefficients = _solve(design, design, values)
    residuals = values - design.T @ coefficients
    unexplained = (residuals * residuals).sum()
    if total - unexplained < 2 * LEAST_EVIDENCE or unexplained > MOST_LEFT * values.size:
        return None
    # A cubic follows a step too. What it leaves of one stands out once the cells are pooled.
    pools = np.ravel_multi_index(tuple(np.indices(shape).reshape(len(shape), -1)[:, known] // 3), shape)
    sizes = np.bincount(pools)
    left = np.array([np.bincount(pools, column)[sizes > 0] / np.sqrt(sizes[sizes > 0]) for column in residuals.T])
    signal = np.linalg.svd(coefficients.T @ design, full_matrices=False)[0][:, 0]  # the field's own mix of channels
    return coefficients if np.mean((signal @ left) ** 2) < 1 + 2.5 * math.sqrt(2 / left.shape[1]) else None


def _fit_among_regions(cells: Floats, shape: tuple[int, ...]) -> Floats | None:
    """Fit the differences between nearby cells, ignoring those across borders.

    Flat regions leave the small differences at the level of the noise, so they are not mistaken for a field.
    """
    first, second, design = _pairs(shape)
    differences = (cells.take(second, axis=0) - cells.take(first, axis=0)) / math.sqrt(2)
    known = ~np.isnan(differences[:, 0])
    if not known.all():
        differences, design = differences[known], design[:, known]
    if len(differences) < 10 * len(design):
        return None
    squares = _mean_squares(differences)
    before = scale = _small(squares, cells.shape[1])
    if before < LEAST_EXCESS:
        return None
    for attempt in range(15):
        coefficients = _solve(design / (1 + squares / max(2, scale)) ** 2, design, differences)
        squares = _mean_squares(differences - design.T @ coefficients)
        previous, scale = scale, _small(squares, cells.shape[1])
        if attempt and scale > (0.85 if attempt < 5 else 0.5) * before:
            return None
        if attempt > 1 and scale * min(1, scale / previous) ** (15 - attempt) > MOST_LEFT:  # even at this pace
            return None
    return math.sqrt(2) * coefficients if scale < MOST_LEFT else None


def _mean_squares(rows: Floats) -> Floats:
    return np.square(rows) @ np.full(rows.shape[1], 1 / rows.shape[1])


def _small(squares: Floats, channels: int) -> float:
    """The bound of the lowest quarter, over its value for unit noise (by the Wilson-Hilferty approximation)."""
    spread, quarter = 2 / 9 / channels, len(squares) // 4
    return float(np.partition(squares, quarter)[quarter]) / (1 - spread - 0.674 * spread**0.5) ** 3
