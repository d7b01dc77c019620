"""Mend hot and dead pixels."""

import functools
import itertools

import numpy as np
from numpy.typing import NDArray

from .._core.grid import Grid, grid_of
from .._core.jit import kernel

Floats = NDArray[np.float64]

#: A pixel is mended if it lies this many deviations from its neighbours; a Gaussian does so once in 16,000.
FARTHEST = 4.0
#: Only pixels whose second difference along the line reaches this are looked at.
SUSPECT = 7.0


def despike(white: Floats, quantum: float, largest: int) -> int:
    """In each of (images, *spatial), replace far outliers by their neighbours' mean, and count them.

    More than `largest` like pixels that touch are a structure, so lines one pixel wide stay. Values that come in steps
    of `quantum` must lie over two steps out.
    """
    grid, deviation = grid_of(white.shape[1:]), max(1.0, 0.6 * quantum)
    padded = np.full((len(white), grid.size), np.nan)
    grid.inside(padded)[...] = white
    mended = _despike(padded.ravel(), _around(grid), deviation, np.empty(largest + 1, np.intp))
    if mended:
        white[...] = grid.inside(padded)
    return mended


@functools.lru_cache(maxsize=32)
def _around(grid: Grid) -> NDArray[np.intp]:
    return np.array(list(itertools.product((-1, 0, 1), repeat=len(grid.shape))), np.intp) @ grid.strides


@kernel
def _despike(values: Floats, around: NDArray[np.intp], deviation: float, group: NDArray[np.intp]) -> int:
    mended = 0
    for before in range(len(values) - 2):
        left, value, right = values[before], values[before + 1], values[before + 2]
        if abs(2 * value - left - right) < SUSPECT * deviation or np.isnan(value):
            continue
        left, right = right if np.isnan(left) else left, left if np.isnan(right) else right
        if abs(2 * value - left - right) < SUSPECT * deviation:
            continue
        sign = 1.0 if value > left or value > right else -1.0
        low, high = min(sign * left, sign * right), max(sign * left, sign * right)
        # A neighbour that lies about as far out on the other side is an outlier too, and no guide to the level.
        opposed = 0.5 * (sign * value - high) < high - low < 2 * (sign * value - high)
        if opposed:  # and the other neighbour must be in line with the pixel beyond it
            beyond = before - 1 if sign * left > sign * right else before + 3
            opposed = 0 <= beyond < len(values) and abs(sign * values[beyond] - high) < (high - low) / 2
        level = (sign * value + (high if opposed and high - low > FARTHEST * deviation else low)) / 2
        count = total = squares = worst = 0.0
        for offset in around:
            other = values[before + 1 + offset]
            gap = other - value if sign * other <= level else 0.0
            count, total, squares = count + (sign * other <= level), total + gap, squares + gap * gap
            worst = gap if abs(gap) > abs(worst) else worst
        if count > 3:  # it may be an outlier of the other sign
            count, total, squares = count - 1, total - worst, squares - worst * worst
        mean = total / count
        if not mean * mean > FARTHEST**2 * max(deviation * deviation, squares / count - mean * mean):
            continue
        # Gather the pixels beyond the level that are linked to this one, until they prove too many.
        group[0], size, done = before + 1, 1, 0
        while done < size < len(group):
            for offset in around:
                cell = group[done] + offset
                new = size < len(group) and sign * values[cell] > level
                for member in range(size):
                    new &= group[member] != cell
                if new:
                    group[size] = cell
                    size += 1
            done += 1
        if size < len(group):
            values[before + 1] = value + mean
            mended += 1
    return mended
