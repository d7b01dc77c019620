"""Turn the network's maps into candidate objects: a watershed of the core, and then a joining of its basins.

The core map is near 1 all along an object's middle, whatever its shape, and falls to 0 between two objects. So each
pixel climbs to a peak of it, and two basins are one object if no valley lies between them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices, Ints, Singles
from .._core.graph import unite
from .._core.grid import Grid
from .._core.jit import kernel

BORDER_FEATURES = (
    "saddle", "lower peak", "higher peak", "core on the border", "outline on the border", "least outline",
    "length", "smaller size", "larger size", "share of the smaller's perimeter",
)  # fmt: skip
OBJECT_FEATURES = (
    "size", "thickness", "peak", "core", "inside", "doubt inside", "outline within", "outline on the perimeter",
    "core on the perimeter", "inside beyond", "share touching others", "share on the frame", "strongest border",
    "signal", "volume",
)  # fmt: skip

#: What is summed over the pixels of a basin. The last is a maximum.
_SIZE, _CORE, _INSIDE, _DOUBT, _OUTLINE, _FACES, _FACE_OUTLINE, _FACE_CORE, _BEYOND, _FRAME, _PEAK = range(11)
#: What is summed over the faces between two basins. The last two are maxima.
_LENGTH, _BORDER_CORE, _BORDER_OUTLINE, _SADDLE, _CLEAREST = range(5)


class Candidates(NamedTuple):
    labels: Ints  #: from 1, and 0 outside
    features: Floats  #: (OBJECT_FEATURES, objects)
    sizes: Floats  #: in pixels
    basins: Ints  #: the pieces of which the candidates are made
    peaks: Indices  #: of the basins, as flat indices


def climb(height: Singles, inside: NDArray[np.bool_]) -> tuple[Ints, Indices]:
    """Number the basins of steepest ascent among the pixels `inside`. Also return the peaks, as flat indices."""
    grid = Grid(height.shape)
    heights, labels = np.full(grid.size, -np.inf, np.float32), np.zeros(grid.size, np.int32)
    np.copyto(grid.inside(heights), height, where=inside)
    peaks = np.empty(np.count_nonzero(inside), np.intp)
    count = _climb(heights, grid.strides, np.empty(grid.size, np.int32), labels, peaks)
    places = np.unravel_index(peaks[:count], grid.padded)
    return grid.inside(labels), np.ravel_multi_index([k - 1 for k in places], grid.shape)


@kernel
def _climb(heights: Singles, strides: Indices, uphill: Ints, labels: Ints, peaks: Indices) -> int:
    count = 0
    for cell in range(len(heights)):
        if heights[cell] > -np.inf:
            best = cell
            for stride in strides:
                best = cell - stride if heights[cell - stride] > heights[best] else best
                best = cell + stride if heights[cell + stride] > heights[best] else best
            uphill[cell] = best
            if best == cell:
                peaks[count] = cell
                labels[cell] = count = count + 1
    for cell in range(len(heights)):
        if heights[cell] > -np.inf:
            top = cell
            while not labels[top]:
                top = uphill[top]
            below = cell
            while not labels[below]:
                labels[below], below = labels[top], uphill[below]
    return count


def height_of(maps: Singles) -> Singles:
    """What pixels climb. The outline places the valley between two objects more sharply than the core alone."""
    return maps[1] - 0.5 * np.maximum(maps[2], -3)


def find_candidates(maps: Singles, together: Callable[[Floats, Ints, Ints], Floats]) -> Candidates:
    """Join basins until no border is likelier than not to lie within one object.

    ``together(features, pairs, groups)`` gives the log-odds of that, from (BORDER_FEATURES, borders), each border's two
    groups, and the group of each basin. In each round every group joins its likeliest neighbour.
    """
    basins, peaks = climb(height_of(maps), maps[0] > 0)
    table, pairs, borders = _describe(basins, len(peaks), 1 / (1 + np.exp(-maps.clip(-30, 30))))
    groups = np.arange(len(peaks) + 1, dtype=np.int32)
    while True:
        pairs, borders = _pool_borders(pairs, borders, len(table))
        odds, best = (
            together(_border_features(table, pairs, borders, basins.ndim), pairs, groups),
            np.full(len(table), -9.0),
        )
        np.maximum.at(best, pairs.ravel(), odds.repeat(2))
        # A basin waits for its neighbour to take a larger one, so that it cannot be a bridge between two objects.
        smaller = pairs[np.arange(len(pairs)), table[pairs, _SIZE].argmin(1)]
        chosen = (odds > 0) & (odds == best[smaller])
        if not chosen.any():
            features = _object_features(table, pairs, borders, best, basins.ndim)
            return Candidates(groups[basins], features[:, 1:], table[1:, _SIZE], basins, peaks)
        lookup = unite(len(table), pairs[chosen])
        table, groups, pairs = _pool(table, lookup, _PEAK), lookup[groups], lookup[pairs]


def _describe(basins: Ints, count: int, chances: Singles) -> tuple[Floats, Ints, Floats]:
    """The table of the basins, and the labels and measures of each face between two."""
    grid = Grid(basins.shape)
    labels, maps = np.full(grid.size, -1, np.int32), np.zeros((3, grid.size), np.float32)
    grid.inside(labels)[...], grid.inside(maps)[...] = basins, chances
    most = np.count_nonzero(basins) * basins.ndim
    table, pairs, faces = (
        np.zeros((count + 1, _PEAK + 1)),
        np.empty((most, 2), np.int32),
        np.empty((most, 5), np.float32),
    )
    used = _sum_basins(labels, maps, grid.strides, table, pairs, faces)
    return table, pairs[:used], faces[:used].astype(float)


@kernel
def _sum_basins(labels: Ints, maps: Singles, strides: Indices, table: Floats, pairs: Ints, faces: Singles) -> int:
    used = 0
    for cell in range(len(labels)):
        label = labels[cell]
        if label <= 0:
            continue
        row, inside, core, outline = table[label], maps[0, cell], maps[1, cell], maps[2, cell]
        row[_SIZE] += 1
        row[_CORE] += core
        row[_INSIDE] += inside
        row[_DOUBT] += (1 - inside) * core
        row[_OUTLINE] += outline * core
        row[_PEAK] = max(row[_PEAK], core)
        for k in range(2 * len(strides)):
            other = cell + strides[k // 2] * (1 - 2 * (k % 2))
            if labels[other] < 0:
                row[_FRAME] += 1
            elif labels[other] == 0:
                row[_FACES] += 1
                row[_FACE_OUTLINE] += (outline + maps[2, other]) / 2
                row[_FACE_CORE] += core
                row[_BEYOND] += maps[0, other]
            elif labels[other] > label:
                pairs[used, 0], pairs[used, 1], face = label, labels[other], faces[used]
                face[_LENGTH], face[_BORDER_OUTLINE] = 1, (outline + maps[2, other]) / 2
                face[_BORDER_CORE] = face[_SADDLE] = min(core, maps[1, other])
                face[_CLEAREST] = 1 - face[_BORDER_OUTLINE]
                used += 1
    return used


def _pool(rows: Floats, lookup: NDArray[np.integer], summed: int) -> Floats:
    """Gather rows into groups: the sums of the first columns, and the maxima of the others."""
    pooled = np.zeros((rows.shape[1], lookup.max(initial=-1) + 1))
    for column, values in enumerate(np.ascontiguousarray(rows.T)):
        (np.add if column < summed else np.maximum).at(pooled[column], lookup, values)
    return pooled.T


def _pool_borders(pairs: Ints, borders: Floats, count: int) -> tuple[Ints, Floats]:
    low, high = np.minimum(*pairs.T).astype(np.int64), np.maximum(*pairs.T)
    codes, lookup = np.unique((low * count + high)[low != high], return_inverse=True)
    return np.stack(np.divmod(codes, count), 1).astype(np.int32), _pool(borders[low != high], lookup, _SADDLE)


def _along_borders(pairs: Ints, values: Floats, count: int) -> Floats:
    return np.bincount(pairs.ravel(), values.repeat(2), count).astype(float)


def _border_features(table: Floats, pairs: Ints, borders: Floats, ndim: int) -> Floats:
    """Lengths and sizes enter as the logarithm of a distance, so that they mean the same for any number of axes."""
    length, (peak_a, peak_b), (size_a, size_b) = (
        borders[:, _LENGTH],
        table[pairs.T, _PEAK],
        np.log(table[pairs.T, _SIZE]),
    )
    perimeters = table[:, _FACES] + _along_borders(pairs, length, len(table))
    return np.array([
        borders[:, _SADDLE], np.minimum(peak_a, peak_b), np.maximum(peak_a, peak_b), borders[:, _BORDER_CORE] / length,
        borders[:, _BORDER_OUTLINE] / length, 1 - borders[:, _CLEAREST], np.log(length) / max(1, ndim - 1),
        np.minimum(size_a, size_b) / ndim, np.maximum(size_a, size_b) / ndim, length / np.minimum(*perimeters[pairs.T]),
    ])  # fmt: skip


def _object_features(table: Floats, pairs: Ints, borders: Floats, best: Floats, ndim: int) -> Floats:
    size, core, inside, doubt, outline, faces, face_outline, face_core, beyond, frame, peak = table.T + 1e-9
    touching, border_core, border_outline = (_along_borders(pairs, sums, len(table)) for sums in borders.T[:_SADDLE])
    perimeter = faces + touching + 1
    return np.array([
        np.log(size + 1) / ndim, np.log(size / perimeter * ndim + 0.1), peak, core / size, inside / size,
        np.log(doubt / core + 1e-3), outline / core, (face_outline + border_outline) / perimeter,
        (face_core + border_core) / perimeter,
        beyond / (faces + 1), touching / perimeter, frame / (perimeter + frame), best.clip(-9),
        np.full(len(size), ndim == 1), np.full(len(size), ndim == 3),
    ])  # fmt: skip
