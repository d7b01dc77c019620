"""Convex hulls as scikit-image defines them: the pixels whose centres lie within the hull of the faces' middles.

scikit-image takes about a millisecond for each, and finds none for an object that is flat in a volume.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices
from .._core.jit import kernel

#: In pixels: a centre this near to a face of the hull lies on it.
TOLERANCE = 1e-9


def convex_hulls(owner: Indices, points: Indices, steps: Floats) -> tuple[Floats, Floats]:
    """Each object's number of pixels in its hull, and the hull's longest diameter in the units of `steps`.

    `points` is (axes, pixels), in order of `owner` (0, 1, ...) and then in raster order.
    """
    first = np.flatnonzero(np.diff(np.vstack([owner, points[:-1]]), prepend=-1).any(0))  # of each row of an object
    last = np.append(first[1:], len(owner)) - 1
    bounds = np.searchsorted(owner[first], np.arange(owner[-1] + 2))
    if len(points) == 3:
        ends = np.stack([points.T[first], points.T[last]], 1)
        sizes, diameters = np.transpose([_solid_hull(rows, steps) for rows in np.split(ends, bounds[1:-1])])
        return sizes, diameters
    rows = points[0, first]
    heights = rows[bounds[1:] - 1] - rows[bounds[:-1]] + 1
    tops = np.append(0, heights.cumsum())
    left, right = np.empty((2, tops[-1]), np.intp)
    stack = np.empty((3 * heights.max(), 2), np.intp)
    _envelopes(rows, points[1, last], bounds, stack, right)
    _envelopes(rows, -points[1, first], bounds, stack, left)
    left, squares = -left, np.zeros(len(heights))
    _diameters(left, right, tops, steps[0], steps[1], squares)
    return np.add.reduceat((right - left + 1).clip(0), tops[:-1]).astype(float), np.sqrt(squares)


@kernel
def _envelopes(rows: Indices, columns: Indices, bounds: Indices, stack: Indices, out: Indices) -> None:
    """The hull's last column in each row of each object, by Andrew's monotone chain. It counts in half pixels."""
    written = 0
    for index in range(len(bounds) - 1):
        depth = 0
        for k in range(bounds[index], bounds[index + 1]):
            for half in range(-1, 2):  # the middles of the pixel's upper, right and lower face
                y, x = 2 * rows[k] + half, 2 * columns[k] + 1 - abs(half)
                if depth and stack[depth - 1, 0] == y:
                    depth -= 1
                    x = max(x, stack[depth, 1])
                while depth > 1:
                    y0, x0 = stack[depth - 2, 0], stack[depth - 2, 1]
                    if (stack[depth - 1, 1] - x0) * (y - y0) > (x - x0) * (stack[depth - 1, 0] - y0):
                        break
                    depth -= 1
                stack[depth, 0], stack[depth, 1] = y, x
                depth += 1
        for k in range(depth - 1):
            y0, x0, y1, x1 = stack[k, 0], stack[k, 1], stack[k + 1, 0], stack[k + 1, 1]
            for y in range(y0 + y0 % 2, y1, 2):
                out[written] = (x0 * (y1 - y0) + (x1 - x0) * (y - y0)) // (2 * (y1 - y0))
                written += 1


@kernel
def _diameters(left: Indices, right: Indices, tops: Indices, height: float, width: float, squares: Floats) -> None:
    """The greatest squared distance between the middles of two faces. They are opposite faces of two rows' ends."""
    for index in range(len(squares)):
        for a in range(tops[index], tops[index + 1]):
            for b in range(a, tops[index + 1]):
                if left[a] <= right[a] and left[b] <= right[b]:
                    y, x = (b - a) * height, max(right[a] - left[b], right[b] - left[a]) * width
                    squares[index] = max(squares[index], (y + height) ** 2 + x**2, y**2 + (x + width) ** 2)


def _solid_hull(ends: Indices, steps: Floats) -> tuple[float, float]:
    """The same for one object in a volume, from the first and last pixel of each of its rows."""
    ends = ends.reshape(-1, 3) - ends.min((0, 1))
    faces = _hull_of_faces(ends).equations
    rows = np.indices((ends.max(0)[:2] + 1).tolist()).reshape(2, -1).T
    room = TOLERANCE - faces[:, 3] - rows @ faces[:, :2].T  # within each face, slope * column <= room
    slope = faces[:, 2]
    rising, falling = slope > TOLERANCE, slope < -TOLERANCE
    left = np.ceil((room[:, falling] / slope[falling]).max(1))
    right = np.floor((room[:, rising] / slope[rising]).min(1))
    filled = (left <= right) & (room[:, ~rising & ~falling] >= 0).all(1)
    hull = _hull_of_faces(np.vstack([np.column_stack([rows, side])[filled] for side in (left, right)]))
    return (right - left + 1)[filled].sum(), scipy.spatial.distance.pdist(hull.points[hull.vertices] * steps).max()


def _hull_of_faces(pixels: NDArray[np.number]) -> scipy.spatial.ConvexHull:
    return scipy.spatial.ConvexHull((pixels[:, None] + np.vstack([np.eye(3), -np.eye(3)]) / 2).reshape(-1, 3))
