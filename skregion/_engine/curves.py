"""Fit a plane curve to noisy points: smooth where they allow it, sharp where they insist.

The points are smoothed at scales a factor of two apart, by a penalty on third differences, which shrinks no arc. The
fit is the smoothest version, plus the detail between each two scales wherever that exceeds its noise.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .jit import inline
from .significance import Floats

#: Smoothing scales, in nodes: the finest, and how many there are at most.
FINEST, SCALES = 0.7, 6
#: White noise leaves this variance, over the finer scale, in the detail between two scales.
DETAIL_VARIANCE = 0.1
#: The energy of the detail is averaged this many times its scale each way.
WINDOW = 2.8
#: A closed curve is continued by at most this many nodes at each end.
OVERLAP = 64


class Curve(NamedTuple):
    """Room for one curve; each array has a row for each node."""

    targets: Floats  #: (nodes, 2) what to fit
    points: Floats  #: (nodes, 2) the fit
    normals: Floats  #: (nodes, 2) its unit normals
    offsets: Floats
    weights: Floats
    factors: Floats  #: (scales, nodes, 4) banded LDL' factors: three subdiagonals of L, then 1 / D
    smooth: Floats  #: (scales, nodes, 2)
    energy: Floats


def new_curve(nodes: int) -> Curve:
    room = nodes + 2 * OVERLAP + 6
    shapes = [(room, 2)] * 3 + [(room,)] * 2 + [(SCALES, room, 4), (SCALES, room, 2), (room,)]
    return Curve(*map(np.empty, shapes))


@inline
def _overlap(nodes: int, closed: bool) -> int:
    return min(nodes // 2 + 2, OVERLAP) if closed else 0


@inline
def _penalty(row: int, lag: int, size: int) -> float:
    """Entry (row, row - lag) of D'D, for third differences D."""
    total = 0.0
    for k in range(max(lag, row + 4 - size), min(3, row) + 1):
        total += (-1.0, 3.0, -3.0, 1.0)[k] * (-1.0, 3.0, -3.0, 1.0)[k - lag]
    return total


@inline
def prepare_curve(curve: Curve, nodes: int, closed: bool) -> int:
    """Factor the smoothers for a curve of this length. Return the number of scales that fit in it."""
    size, scales = nodes + 2 * _overlap(nodes, closed), 1
    while scales < SCALES and FINEST * 2**scales < nodes / (14 if closed else 3):
        scales += 1
    for scale in range(scales):
        stiffness, factors = (FINEST * 2**scale) ** 6, curve.factors[scale]
        inverse1 = inverse2 = inverse3 = l11 = l12 = l21 = 0.0  # of the rows one, two and three back
        for row in range(size):
            p0, p1, p2, p3 = 20.0, -15.0, 6.0, -1.0
            if not 3 <= row < size - 3:
                p0, p1 = _penalty(row, 0, size), _penalty(row, 1, size)
                p2, p3 = _penalty(row, 2, size), _penalty(row, 3, size)
            u3 = stiffness * p3
            u2 = stiffness * p2 - u3 * l21
            u1 = stiffness * p1 - u3 * l12 - u2 * l11
            l1, l2, l3 = u1 * inverse1, u2 * inverse2, u3 * inverse3
            inverse = 1 / (1 + stiffness * p0 - u3 * l3 - u2 * l2 - u1 * l1)
            factors[row, 0], factors[row, 1], factors[row, 2], factors[row, 3] = l1, l2, l3, inverse
            inverse1, inverse2, inverse3, l11, l12, l21 = inverse, inverse1, inverse2, l1, l2, l11
    return scales


@inline
def _solve(factors: Floats, targets: Floats, nodes: int, overlap: int, out: Floats) -> None:
    size, node = nodes + 2 * overlap, -overlap % nodes
    y1 = y2 = y3 = x1 = x2 = x3 = 0.0
    for row in range(size):
        l1, l2, l3 = factors[row, 0], factors[row, 1], factors[row, 2]
        y1, y2, y3 = targets[node, 0] - l3 * y3 - l2 * y2 - l1 * y1, y1, y2
        x1, x2, x3 = targets[node, 1] - l3 * x3 - l2 * x2 - l1 * x1, x1, x2
        out[row, 0], out[row, 1] = y1 * factors[row, 3], x1 * factors[row, 3]
        node = node + 1 if node + 1 < nodes else 0
    y1 = y2 = y3 = x1 = x2 = x3 = 0.0  # now what is still to be taken from the three rows before
    for row in range(size - 1, overlap - 1, -1):
        l1, l2, l3 = factors[row, 0], factors[row, 1], factors[row, 2]
        y, x = out[row, 0] - y1, out[row, 1] - x1
        out[row, 0], out[row, 1] = y, x
        y1, y2, y3 = y2 + l1 * y, y3 + l2 * y, l3 * y
        x1, x2, x3 = x2 + l1 * x, x3 + l2 * x, l3 * x


@inline
def _set_normals(points: Floats, nodes: int, closed: bool, normals: Floats) -> None:
    for node in range(nodes):
        before = node - 1 if node else nodes - 1 if closed else 0
        after = node + 1 if node + 1 < nodes else 0 if closed else node
        dy, dx = points[after, 0] - points[before, 0], points[after, 1] - points[before, 1]
        inverse = 1 / math.sqrt(dy * dy + dx * dx + 1e-12)
        normals[node, 0], normals[node, 1] = dx * inverse, -dy * inverse


@inline
def fit_curve(curve: Curve, nodes: int, closed: bool, scales: int, noise: float) -> None:
    """Fit `curve.targets`, dropping the detail that noise of this variance would give."""
    overlap, points, energy = _overlap(nodes, closed), curve.points, curve.energy
    for scale in range(scales):
        _solve(curve.factors[scale], curve.targets, nodes, overlap, curve.smooth[scale])
    _set_normals(curve.smooth[min(1, scales - 1)][overlap:], nodes, closed, curve.normals)
    for node in range(nodes):
        for axis in range(2):
            points[node, axis] = curve.smooth[scales - 1, overlap + node, axis]
    for scale in range(scales - 1):
        fine, coarse = curve.smooth[scale][overlap:], curve.smooth[scale + 1][overlap:]
        energy[0] = 0.0
        for node in range(nodes):
            detail = (fine[node, 0] - coarse[node, 0]) * curve.normals[node, 0]
            detail += (fine[node, 1] - coarse[node, 1]) * curve.normals[node, 1]
            energy[node + 1] = energy[node] + detail * detail
        width = FINEST * 2**scale
        half, expected = int(WINDOW * width + 1), noise * DETAIL_VARIANCE / width
        for node in range(nodes):
            low, high = max(0, node - half), min(nodes, node + half + 1)
            ratio = expected * (high - low) / (energy[high] - energy[low] + 1e-12)
            keep = max(0.0, 1 - ratio * ratio)
            for axis in range(2):
                points[node, axis] += keep * (fine[node, axis] - coarse[node, axis])
    _set_normals(points, nodes, closed, curve.normals)
