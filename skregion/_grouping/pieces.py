"""Cut the foreground into more pieces than it has objects, and sum up the pieces and the borders between them.

A piece is what climbs to one summit of the height times the root of the depth, which is the distance to the background.
So pieces part at necks and at seams, and also at mottling, which `splitting` joins again.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage as ndi

from .._core.arrays import Floats, Indices, Ints, Singles
from .._core.grid import grid_of
from .._core.jit import kernel
from .foreground import Foreground
from .scene import Scene, faces

#: The deviation of the Gaussian that takes the pixels' staircase out of the depth, in pixels.
DEPTH_SMOOTHING = 0.8
#: The height is seen through three Gaussians, whose deviations are these shares of the typical radius: one for seams,
FINE = 0.08
#: one for the summits, where raising it gives fewer pieces,
SOFT = 0.17
#: and one for the level around a seam.
WIDE = 0.35
#: The radius counts as no more than this many pixels there, so that the time for each pixel is bounded.
MOST_RADIUS = 40.0
#: Heights count as at least this share of the typical object's.
LEAST_HEIGHT = 0.02


class Bodies(NamedTuple):
    """Sums over each piece, along the last axis. Lengths are in pixels of the shortest side."""

    size: Floats
    shore: Floats  #: its border with the background
    frame: Floats  #: and with the image's edge
    height: Floats
    squares: Floats  #: of the height
    grain: Floats  #: the squares of the fine height less the soft one
    first: Floats  #: (axes, pieces) moments
    second: Floats  #: (axes * axes, pieces) moments


class Seams(NamedTuple):
    """Sums along each border between pieces."""

    length: Floats
    height: Floats
    wide_valley: Floats  #: the wide height less the fine one
    soft_valley: Floats  #: the soft height less the fine one
    step: Floats  #: the absolute slope across it
    edge: Floats  #: its length that is also a border between regions
    depth: Floats


Sums = TypeVar("Sums", Bodies, Seams)


class Pieces(NamedTuple):
    bodies: Bodies  #: the first is the background's, and empty
    peaks: Floats  #: each piece's greatest depth
    pairs: Indices  #: (2, borders)
    seams: Seams
    saddles: Floats  #: each border's greatest depth
    radius: float  #: of the typical object
    noise: float  #: its deviation, over the typical object's height

    def joined(self, lookup: Ints | Indices) -> Pieces:
        """The unions that `lookup` makes, with one border for each pair that touches."""
        count = int(lookup.max()) + 1
        low, high = np.sort(lookup[self.pairs], axis=0).astype(np.intp)
        kept = low != high
        keys, borders = np.unique((low * count + high)[kept], return_inverse=True)
        seams = _added(Seams(*(column[kept] for column in self.seams)), borders, len(keys))
        peaks, saddles = _greatest(self.peaks, lookup, count), _greatest(self.saddles[kept], borders, len(keys))
        bodies = _added(self.bodies, lookup, count)
        return Pieces(bodies, peaks, np.array(np.divmod(keys, count)), seams, saddles, self.radius, self.noise)


def _added(sums: Sums, groups: Ints | Indices, count: int) -> Sums:
    def add(rows: Floats) -> Floats:
        return np.array([add(row) for row in rows]) if rows.ndim > 1 else np.bincount(groups, rows, count).astype(float)

    return type(sums)(*map(add, sums))


def _greatest(values: Floats, groups: Ints | Indices, count: int) -> Floats:
    greatest = np.zeros(count)
    np.maximum.at(greatest, groups, values)
    return greatest


def cut_pieces(scene: Scene, foreground: Foreground, soft_share: float = SOFT) -> tuple[Ints, Pieces]:
    """Return the pieces' labels and their sums."""
    (inside, height, noise), steps = foreground, scene.steps
    cells, volume = np.flatnonzero(inside), steps.prod()
    depth = scene.blur(ndi.distance_transform_edt(inside, steps), DEPTH_SMOOTHING).ravel()
    radius = _typical_radius(scene, inside, depth[cells])
    scale = min(radius * (1 + min(noise, 1)), MOST_RADIUS)  # up to twice as much smoothing, where noise hides seams
    fine, soft = scene.blur(height, max(0.7, FINE * scale)).ravel(), scene.blur(height, max(1, soft_share * scale))
    wide, soft = scene.blur(soft, max(1.5, WIDE * scale)).ravel(), soft.ravel()
    labels = _summits(inside, np.log(np.maximum(soft[cells], LEAST_HEIGHT)) + np.log(depth[cells]) / 2, steps)

    flat, count = labels.ravel(), labels.max() + 1
    shore, frame, pairs, rows = np.zeros(count), np.zeros(count), [], []
    for axis, step in enumerate(steps):
        ends, area = np.array(faces(labels, axis)), volume / step
        inner = flat[ends].all(0)
        shore += area * np.bincount(flat[ends[:, ~inner]].sum(0), minlength=count)
        frame[1:] += area * np.bincount(labels.take([0, -1], axis).ravel(), minlength=count)[1:]
        ends = ends[:, inner]
        level, around, near, deep = (plane[ends].mean(0, float) for plane in (fine, wide, soft, depth))
        slope = np.abs(fine[ends[0]] - fine[ends[1]]) / step
        edge = np.not_equal(*scene.labels.take(ends))
        pairs.append(flat[ends])
        rows.append(area * np.array([np.ones(len(level)), level, around - level, near - level, slope, edge, deep]))

    owners, level = flat[cells].astype(np.intp), fine[cells].astype(float)
    places = np.array(np.unravel_index(cells, inside.shape)) * steps[:, None]

    def total(values: Floats | None) -> Floats:
        return volume * np.bincount(owners, values, count)

    size, second = total(None), np.array([total(x * y) for x in places for y in places])
    second[:: inside.ndim + 1] += size * steps[:, None] ** 2 / 12  # a pixel's own moments
    heights = total(level), total(level**2), total((level - soft[cells]) ** 2)
    bodies = Bodies(size, shore, frame, *heights, np.array([total(x) for x in places]), second)
    seams, peaks = Seams(*np.hstack(rows)), _greatest(depth[cells].astype(float), owners, count)
    pieces = Pieces(bodies, peaks, np.hstack(pairs), seams, seams.depth / seams.length, radius, noise)
    return labels, pieces.joined(np.arange(count))


def _typical_radius(scene: Scene, inside: NDArray[np.bool_], depths: Singles) -> float:
    """The geometric mean of two estimates, but no more than the first.

    That from the `depths` is too large in clumps, and that from the regions too small where objects are mottled.
    """
    # In a ball, the geometric mean of the depth is the radius over the exponential of a harmonic number.
    by_depth = max(1.5, np.exp(np.log(depths).mean() + sum(1 / k for k in range(1, inside.ndim + 1))) - 2)
    parts, surface = scene.labels * inside, 1.0
    for axis, step in enumerate(scene.steps):
        surface += np.count_nonzero(inside.take(faces(parts, axis))) / step
    return max(1.5, min(by_depth, np.sqrt(by_depth * inside.ndim * len(depths) / surface)))


def _summits(inside: NDArray[np.bool_], elevation: NDArray[np.floating], steps: Floats) -> Ints:
    grid = grid_of(inside.shape)
    heights, labels = np.full(grid.size, -np.inf, np.float32), np.zeros(grid.size, np.int32)
    grid.inside(heights)[inside] = elevation
    moves = np.array([move for move in itertools.product((-1, 0, 1), repeat=inside.ndim) if any(move)])
    nearness = (1 / np.linalg.norm(moves * steps, axis=1)).astype(np.float32)
    _climb(heights, moves @ grid.strides, nearness, np.zeros(grid.size, np.int32), labels)
    return np.ascontiguousarray(grid.inside(labels))


@kernel
def _climb(heights: Singles, offsets: Indices, nearness: Singles, ways: Ints, labels: Ints) -> None:
    """Label each pixel by the summit that the steepest way up leads to."""
    count = 0
    for cell in range(len(heights)):
        if heights[cell] > -np.inf:
            steepest, way = np.float32(0), 0
            for k in range(len(offsets)):
                slope = (heights[cell + offsets[k]] - heights[cell]) * nearness[k]
                if slope > steepest or (slope == 0 and offsets[k] > 0 and not way):  # a plateau drains one way
                    steepest, way = slope, offsets[k]
            ways[cell] = way
            if not way:
                count += 1
                labels[cell] = count
    for cell in range(len(heights)):
        if ways[cell]:
            top = step = cell
            while not labels[top]:
                top += ways[top]
            while not labels[step]:
                labels[step] = labels[top]
                step += ways[step]
