"""Fit plane curves to noisy points: smooth where they allow it, sharp where they insist.

The points are smoothed at scales a factor of two apart, by a penalty on third differences, which shrinks no arc. The
fit is the smoothest version, plus the detail between each two scales wherever that exceeds its noise.
"""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices
from ..._core.jit import inline, kernel

#: Places and directions in the plane, as row + 1j * column.
Points = NDArray[np.complex128]

#: The finest smoothing scale, in nodes.
FINEST = 0.7
#: The most scales, each twice the last.
SCALES = 6
#: A scale is used on an open curve that is this many times as long.
LEAST_OPEN = 3
#: A closed curve must be this many times as long, or it would shrink.
LEAST_CLOSED = 14
#: White noise leaves this variance, over the finer scale, in the detail between two scales.
DETAIL_VARIANCE = 0.1
#: The energy of the detail is averaged this many times its scale each way.
WINDOW = 4.5
#: A closed curve is continued by at most this many nodes at each end.
OVERLAP = 64
#: By this row the smoothers' factors have settled.
SETTLED = 400
#: The weights of a third difference.
THIRD = (-1.0, 3.0, -3.0, 1.0)


class Curves(NamedTuple):
    """Curve i has the nodes from ``bounds[i]`` to ``bounds[i + 1]``: four or more."""

    bounds: Indices
    closed: NDArray[np.bool_]
    points: Points
    normals: Points  #: of unit length


def fit(curves: Curves, noise: Floats) -> None:
    """Smooth the points in place, dropping the detail that each curve's variance of `noise` would give."""
    room = int((curves.bounds[1:] - curves.bounds[:-1]).max()) + 2 * OVERLAP
    _fit(curves, noise, _factors(), np.empty((SCALES, room), complex), np.empty(room))


@functools.cache
def _factors() -> Floats:
    """The banded LDL' factors of each smoother, as (scale, row, rows after it up to 3, subdiagonals of L and 1 / D).

    A row is the same in curves of all lengths, unless it is among their last three.
    """
    rows, afters = np.ogrid[: SETTLED + 1, :4]
    penalty = np.zeros((4, SETTLED + 1, 4))  # entry (row, row - lag) of D'D, for third differences D
    for k, lag in itertools.combinations_with_replacement((3, 2, 1, 0), 2):
        penalty[lag] += THIRD[k] * THIRD[k - lag] * ((3 - afters <= k) & (k <= rows))
    bands = np.multiply.outer(penalty, (FINEST * 2.0 ** np.arange(SCALES)) ** 6).swapaxes(0, 1)
    factors = np.zeros(bands.shape)
    for row, (diagonal, first, second, third) in enumerate(bands):
        one, two, three = factors[row - 1][:, [1, 2, 3, 3]], factors[row - 2][:, [2, 3, 3, 3]], factors[row - 3, 3, 3]
        second = second - third * two[0]
        first = first - third * one[1] - second * one[0]
        own = first * one[3], second * two[3], third * three
        factors[row] = *own, 1 / (1 + diagonal - first * own[0] - second * own[1] - third * own[2])
    return np.ascontiguousarray(factors.transpose(3, 0, 2, 1))


@kernel
def _fit(curves: Curves, noise: Floats, factors: Floats, smooth: Points, energy: Floats) -> None:
    for curve in range(len(noise)):
        start, closed, scales = curves.bounds[curve], curves.closed[curve], 0
        points, normals, nodes = curves.points[start:], curves.normals[start:], curves.bounds[curve + 1] - start
        overlap, least = (min(nodes // 2 + 2, OVERLAP), LEAST_CLOSED) if closed else (0, LEAST_OPEN)
        while scales == 0 or (scales < SCALES and FINEST * (1 << scales) * least < nodes):
            size, node = nodes + 2 * overlap, -overlap % nodes  # the rows before node 0 go to the end of `smooth`
            z1 = z2 = z3 = 0j
            for row in range(size):
                own = factors[scales, min(row, SETTLED), min(size - 1 - row, 3)]
                z1, z2, z3 = points[node] - _times(z3, own[2]) - _times(z2, own[1]) - _times(z1, own[0]), z1, z2
                smooth[scales, row - overlap] = _times(z1, own[3])
                node = node + 1 if node + 1 < nodes else 0
            z1 = z2 = z3 = 0j  # now what is still to be taken from the three rows before
            for row in range(size - 1, overlap - 1, -1):
                own = factors[scales, min(row, SETTLED), min(size - 1 - row, 3)]
                z = smooth[scales, row - overlap] = smooth[scales, row - overlap] - z1
                z1, z2, z3 = z2 + _times(z, own[0]), z3 + _times(z, own[1]), _times(z, own[2])
            scales += 1
        _set_normals(smooth[min(1, scales - 1)], nodes, closed, normals)
        for node in range(nodes):
            points[node] = smooth[scales - 1, node]
        for scale in range(scales - 1):
            details, energy[0], width = smooth[scale], 0.0, FINEST * (1 << scale)
            for node in range(nodes):
                details[node] -= smooth[scale + 1, node]
                energy[node + 1] = energy[node] + (details[node] * normals[node].conjugate()).real ** 2
            half, expected = int(WINDOW * width + 1), noise[curve] * DETAIL_VARIANCE / width
            for node in range(nodes):
                low, high = max(0, node - half), min(nodes, node + half + 1)
                ratio = expected * (high - low) / (energy[high] - energy[low] + 1e-12)
                points[node] += _times(details[node], max(0.0, 1 - ratio * ratio))
        _set_normals(points, nodes, closed, normals)


@inline
def _times(point: complex, factor: float) -> complex:
    """Half the work of Numba's product, which first makes the factor complex."""
    return complex(point.real * factor, point.imag * factor)


@inline
def _set_normals(points: Points, nodes: int, closed: bool, normals: Points) -> None:
    for node in range(nodes):
        before = node - 1 if node else nodes - 1 if closed else 0
        after = node + 1 if node + 1 < nodes else 0 if closed else node
        along = points[after] - points[before]
        normals[node] = _times(complex(along.imag, -along.real), 1 / math.sqrt(along.real**2 + along.imag**2 + 1e-12))
