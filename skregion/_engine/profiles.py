"""The signal across each border: how high its step is, and how it goes on sloping beside that."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices, Ints, clear
from .._core.graph import Graph
from .._core.grid import Level
from .._core.jit import kernel
from .creep import on_border

#: The signal is averaged over layers this many pixels thick: two on each side of a border.
LAYER = 3
#: Columns of a border's sums, each weighted by its length.
LENGTH, STEP, SLOPE = range(3)
#: Edges are sharp unless the step between the near layers is this many times that between the nearest pixels.
SOFT = 1.15


def measure_profiles(level: Level, core: tuple[slice, ...], channels: int, face_areas: Floats) -> tuple[Ints, Floats]:
    """For the faces that `core` owns, give each border's labels, and its length and summed signal at each depth.

    The depths are the nearest pixel, the near layer and the far layer, on the lower label's side and then the other.
    """
    grid, labels = level.grid, level.labels
    owned = np.zeros(grid.size, bool)
    grid.inside(owned)[core] = True
    cells = np.flatnonzero(on_border(grid, labels) & owned)
    room = len(cells) * len(face_areas) + 1
    pairs, sums = np.empty((room, 2), np.int32), np.empty((room, 1 + 6 * channels))
    slots, line = np.full(1 << (2 * room).bit_length(), -1, np.int32), np.empty(2 * LAYER, np.uintp)
    count = _profiles(labels, level.stats, cells, grid.strides, face_areas, slots, line, pairs, sums)
    return pairs[:count].copy(), sums[:count].copy()


def steps_of(profiles: Graph, clutter: float) -> Graph:
    """Turn each border's profile into its step and the slope that goes on beside it, which add when borders join."""
    layers = np.ascontiguousarray(profiles.sums[:, 1:].T).reshape(
        2, 3, profiles.sums.shape[1] // 6, len(profiles.pairs)
    )
    (edge_a, near_a, far_a), (edge_b, near_b, far_b) = layers
    rises = np.array([edge_b - edge_a, near_b - near_a, near_a - far_a, far_b - near_b])
    across = rises[0] + rises[1]
    sharp, wide, before, after = (rises * across).sum(1) / (np.sqrt((across * across).sum(0)) + 1e-300)
    # Beside a sharp edge, what looks like a slope is another region close by.
    before, after = (before, after) if clutter or wide.sum() > SOFT * sharp.sum() else (0 * before, 0 * after)
    columns = profiles.sums[:, LENGTH], np.maximum(sharp, wide), np.maximum(before, after).clip(0)
    return profiles._replace(sums=np.stack(columns, 1))


@kernel
def _profiles(
    labels: Ints,
    stats: Floats,
    cells: Indices,
    strides: Indices,
    areas: Floats,
    slots: Ints,
    line: NDArray[np.uintp],
    pairs: Ints,
    sums: Floats,
) -> int:
    count, channels = 0, sums.shape[1] // 6
    for cell in cells:
        for axis in range(len(strides)):
            own, other = labels[cell], labels[cell + strides[axis]]
            if other == own or other == 0:
                continue
            a, b = min(own, other), max(own, other)
            slot = (a * 40503 + b * 69069) & len(slots) - 1  # a hash table of the borders' rows
            while slots[slot] >= 0 and (pairs[slots[slot], 0] != a or pairs[slots[slot], 1] != b):
                slot = slot + 1 & len(slots) - 1
            if slots[slot] < 0:
                slots[slot], pairs[count, 0], pairs[count, 1] = count, a, b
                clear(sums[count])
                count += 1
            row, area = sums[slots[slot]], areas[axis]
            row[LENGTH] += area
            for side in range(2):
                ahead = (own == a) == side
                pixel, step = cell + ahead * strides[axis], strides[axis] if ahead else -strides[axis]
                for depth in range(2 * LAYER):
                    line[depth] = pixel
                    pixel += step * (labels[pixel + step] != 0)
                for channel in range(channels):
                    plane, column, near, far = stats[1 + channel], 1 + 3 * side * channels + channel, 0.0, 0.0
                    for depth in range(LAYER):
                        near, far = near + plane[line[depth]], far + plane[line[LAYER + depth]]
                    row[column] += area * plane[line[0]]
                    row[column + channels] += area / LAYER * near
                    row[column + 2 * channels] += area / LAYER * far
    return count
