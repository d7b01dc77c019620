"""Mend hot and dead pixels."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from .._engine.jit import inline, kernel

Floats = NDArray[np.float64]

#: A pixel is mended if it lies this many deviations from its neighbours; a Gaussian does so once in 16,000.
FARTHEST = 4.0
#: Only pixels whose second difference along the line reaches this are looked at.
SUSPECT = 7.0


def despike(white: Floats, quantum: float, largest: int, clutter: float = 0.0) -> int:
    """In each of (images, *spatial), replace far outliers by their neighbours' mean, and count them.

    More than `largest` like pixels that touch are a structure, so lines one pixel wide stay. Values that come in steps
    of `quantum` must lie over two steps out, and in `clutter` the deviation counts that too.
    """
    images = white.reshape(len(white), *[1] * (4 - white.ndim), *white.shape[1:])
    return _despike(images, max(math.hypot(1.0, clutter), 0.6 * quantum), np.empty((largest, 3), np.intp))


@inline
def _is_small(volume: Floats, level: float, sign: float, group: NDArray[np.intp]) -> bool:
    """Whether the pixels beyond `level` that are linked to ``group[0]`` all fit in `group`."""
    size, done = 1, 0
    while done < size:
        z, y, x = group[done, 0], group[done, 1], group[done, 2]
        done += 1
        for k in range(max(z - 1, 0), min(z + 2, volume.shape[0])):
            for j in range(max(y - 1, 0), min(y + 2, volume.shape[1])):
                for i in range(max(x - 1, 0), min(x + 2, volume.shape[2])):
                    new = sign * (volume[k, j, i] - level) > 0
                    for member in range(size):
                        new &= group[member, 0] != k or group[member, 1] != j or group[member, 2] != i
                    if new:
                        if size == len(group):
                            return False
                        group[size, 0], group[size, 1], group[size, 2] = k, j, i
                        size += 1
    return True


@inline
def _next_suspect(line: Floats, x: int, least: float) -> int:
    """Skip the pixels that lie near the mean of their two neighbours in the line."""
    if x:
        rest = line[x - 1 :]
        for k in range(len(rest) - 2):
            if not abs(2 * rest[k + 1] - rest[k] - rest[k + 2]) < least:
                return x + k
        return len(line) - 1
    return 0


@kernel
def _despike(images: Floats, deviation: float, group: NDArray[np.intp]) -> int:
    mended = 0
    _, depth, height, width = images.shape
    for index in range(len(images) * depth * height):
        volume, z, y = images[index // (depth * height)], index // height % depth, index % height
        line = volume[z, y]
        x = -1
        while x + 1 < width:
            x = _next_suspect(line, x + 1, SUSPECT * deviation)
            value = line[x]
            left, right = line[abs(x - 1) if width > 1 else 0], line[x + 1 if x + 1 < width else x - 1]
            if abs(2 * value - left - right) < SUSPECT * deviation or np.isnan(value):
                continue
            sign = 1.0 if 2 * value > left + right or value > left or value > right else -1.0
            level = (value + sign * np.fmin(sign * left, sign * right)) / 2
            count = total = squares = worst = beyond = 0.0
            for k in range(max(z - 1, 0), min(z + 2, depth)):
                for j in range(max(y - 1, 0), min(y + 2, height)):
                    for i in range(max(x - 1, 0), min(x + 2, width)):
                        other = volume[k, j, i]
                        near = sign * (other - level) <= 0
                        gap = other - value if near else 0.0
                        count, total, squares = count + near, total + gap, squares + gap * gap
                        worst, beyond = gap if abs(gap) > abs(worst) else worst, beyond + (sign * (other - level) > 0)
            if count > 3:  # it may be an outlier of the other sign
                count, total, squares = count - 1, total - worst, squares - worst * worst
            mean = total / count
            if beyond <= len(group) and mean * mean > FARTHEST**2 * max(deviation**2, squares / count - mean * mean):
                group[0, 0], group[0, 1], group[0, 2] = z, y, x
                if _is_small(volume, level, sign, group):
                    line[x] = value + mean
                    mended += 1
    return mended
