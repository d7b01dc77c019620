"""Fit plane curves to noisy points: smooth where they allow it, sharp where they insist.

The points are smoothed at scales a factor of two apart, by a penalty on third differences, which shrinks no arc. The
fit is the smoothest version, plus the detail between each two scales wherever that exceeds its noise.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .jit import inline, kernel
from .significance import Floats, Indices

#: Smoothing scales, in nodes: the finest, and how many there are at most.
FINEST, SCALES = 0.7, 6
#: A scale is used on an open curve this many times as long, and on a closed one by the second figure.
LEAST_LENGTH = (3, 14)
#: White noise leaves this variance, over the finer scale, in the detail between two scales.
DETAIL_VARIANCE = 0.1
#: The energy of the detail is averaged this many times its scale each way.
WINDOW = 4.5
#: A closed curve is continued by at most this many nodes at each end.
OVERLAP = 64
#: By this row the smoothers' factors have settled.
SETTLED = 511


class Curves(NamedTuple):
    """Curve i has the nodes from ``bounds[i]`` to ``bounds[i + 1]``: four or more."""

    bounds: Indices
    closed: NDArray[np.bool_]
    points: Floats  #: (nodes, 2)
    normals: Floats  #: (nodes, 2) of unit length


def fit(curves: Curves, noise: Floats) -> None:
    """Smooth the points in place, dropping the detail that each curve's variance of `noise` would give."""
    room = int((curves.bounds[1:] - curves.bounds[:-1]).max()) + 2 * OVERLAP
    _fit(curves, noise, _factors(), np.empty((SCALES, room, 2)), np.empty(room))


@functools.cache
def _factors() -> Floats:
    """The banded LDL' factors of each smoother, as (scale, row, rows after it up to 3, subdiagonals of L and 1 / D).

    A row is the same in curves of all lengths, unless it is among their last three.
    """
    factors = np.zeros((SCALES, SETTLED + 1, 4, 4))
    _factorise(factors, np.array([-1.0, 3.0, -3.0, 1.0]))
    return factors


@kernel
def _factorise(factors: Floats, difference: Floats) -> None:
    for index in range(factors.size // 4):
        scale, row, after = index // (4 * (SETTLED + 1)), index // 4 % (SETTLED + 1), index % 4
        rows, own = factors[scale], factors[scale, row, after]
        # Entry (row, row - lag) of the penalty goes to own[lag - 1], and so the diagonal goes last.
        for k in range(max(0, 3 - after), min(3, row) + 1):
            for lag in range(k + 1):
                own[lag - 1] += (FINEST * 2.0**scale) ** 6 * difference[k] * difference[k - lag]
        one, two, three = rows[row - 1, min(3, after + 1)], rows[row - 2, min(3, after + 2)], rows[row - 3, 3]
        u3 = own[2]
        u2 = own[1] - u3 * two[0]
        u1 = own[0] - u3 * one[1] - u2 * one[0]
        own[0], own[1], own[2] = u1 * one[3], u2 * two[3], u3 * three[3]
        own[3] = 1 / (1 + own[3] - u1 * own[0] - u2 * own[1] - u3 * own[2])


@kernel
def _fit(curves: Curves, noise: Floats, factors: Floats, smooth: Floats, energy: Floats) -> None:
    for curve in range(len(noise)):
        points, normals = curves.points[curves.bounds[curve] :], curves.normals[curves.bounds[curve] :]
        nodes, closed, scales = curves.bounds[curve + 1] - curves.bounds[curve], curves.closed[curve], 1
        overlap = min(nodes // 2 + 2, OVERLAP) * closed
        while scales < SCALES and FINEST * (1 << scales) * LEAST_LENGTH[1 if closed else 0] < nodes:
            scales += 1
        for scale in range(scales):
            _solve(factors[scale], points, nodes, overlap, smooth[scale])
        _set_normals(smooth[min(1, scales - 1)][overlap:], nodes, closed, normals)
        for node in range(nodes):
            points[node, 0], points[node, 1] = (
                smooth[scales - 1, overlap + node, 0],
                smooth[scales - 1, overlap + node, 1],
            )
        for scale in range(scales - 1):
            fine, coarse = smooth[scale][overlap:], smooth[scale + 1][overlap:]
            energy[0] = 0.0
            for node in range(nodes):
                fine[node, 0] -= coarse[node, 0]
                fine[node, 1] -= coarse[node, 1]
                detail = fine[node, 0] * normals[node, 0] + fine[node, 1] * normals[node, 1]
                energy[node + 1] = energy[node] + detail * detail
            width = FINEST * (1 << scale)
            half, expected = int(WINDOW * width + 1), noise[curve] * DETAIL_VARIANCE / width
            for node in range(nodes):
                low, high = max(0, node - half), min(nodes, node + half + 1)
                ratio = expected * (high - low) / (energy[high] - energy[low] + 1e-12)
                keep = max(0.0, 1 - ratio * ratio)
                points[node, 0] += keep * fine[node, 0]
                points[node, 1] += keep * fine[node, 1]
        _set_normals(points, nodes, closed, normals)


@inline
def _solve(factors: Floats, targets: Floats, nodes: int, overlap: int, out: Floats) -> None:
    size, node = nodes + 2 * overlap, -overlap % nodes
    y1 = y2 = y3 = x1 = x2 = x3 = 0.0
    for row in range(size):
        own = factors[min(row, SETTLED), min(size - 1 - row, 3)]
        y1, y2, y3 = targets[node, 0] - own[2] * y3 - own[1] * y2 - own[0] * y1, y1, y2
        x1, x2, x3 = targets[node, 1] - own[2] * x3 - own[1] * x2 - own[0] * x1, x1, x2
        out[row, 0], out[row, 1] = y1 * own[3], x1 * own[3]
        node = node + 1 if node + 1 < nodes else 0
    y1 = y2 = y3 = x1 = x2 = x3 = 0.0  # now what is still to be taken from the three rows before
    for row in range(size - 1, overlap - 1, -1):
        own = factors[min(row, SETTLED), min(size - 1 - row, 3)]
        y, x = out[row, 0] - y1, out[row, 1] - x1
        out[row, 0], out[row, 1] = y, x
        y1, y2, y3 = y2 + own[0] * y, y3 + own[1] * y, own[2] * y
        x1, x2, x3 = x2 + own[0] * x, x3 + own[1] * x, own[2] * x


@inline
def _set_normals(points: Floats, nodes: int, closed: bool, normals: Floats) -> None:
    for node in range(nodes):
        before = node - 1 if node else nodes - 1 if closed else 0
        after = node + 1 if node + 1 < nodes else 0 if closed else node
        dy, dx = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
        inverse = 1 / math.sqrt(dy * dy + dx * dx + 1e-12)
        normals[node, 0], normals[node, 1] = dx * inverse, -dy * inverse
