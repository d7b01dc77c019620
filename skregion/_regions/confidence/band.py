"""The pixels that are near enough to a border for their side of it to be in doubt."""

from typing import NamedTuple

import numpy as np

from ..._core.arrays import Floats, Indices, Ints
from ..._core.grid import Level
from ..engine.significance import Rules, border_measures

#: By number of axes: the nats of evidence in a cube whose side is a patch's, times that side in pixels. A longer patch
#: is placed more exactly, but strays further from a curved border; the two errors balance at a fixed value of this
#: product, which grows with the borders' radius of curvature. Raising it makes the errors of sizes smaller.
PATCH = {1: 1.0, 2: 200.0, 3: 30.0}
#: The band ends where moving a patch that far would be expected to cost this many nats.
REACH = 8.0
#: Any border is taken to have this much evidence a pixel, in nats: a step of a fourteenth of the noise's deviation.
LEAST_EVIDENCE = 0.0025
#: How often the depths are averaged with their neighbours' along each axis. More rounds follow a smoother curve.
SMOOTHINGS = 2


class Band(NamedTuple):
    """Pixels, each with the face of a border that is nearest to it. Lengths are in pixels of the mean size."""

    cells: Indices  #: in the flat grid
    rivals: Ints  #: the region beyond that face
    faces: Floats  #: (axes, pixels) its position in the grid
    sides: Floats  #: the side of that border's patches
    reaches: Floats  #: the depth of its band
    depths: Floats  #: behind the smooth curve that the border's staircase of faces stands for


def find_band(base: Level, rules: Rules, table: Floats, steps: Floats) -> Band:
    """Spread from the borders into the regions, a layer at a time. `steps` are a pixel's lengths along the axes."""
    labels, strides = base.labels, base.grid.strides

    def position(cells: Indices) -> Floats:
        return np.array(np.unravel_index(cells, base.grid.padded)) * steps[:, None]

    before = [np.flatnonzero((labels[:-s] != labels[s:]) & (labels[:-s] > 0) & (labels[s:] > 0)) for s in strides]
    after = [cells + stride for cells, stride in zip(before, strides, strict=True)]
    cells, across = np.concatenate(before + after), np.concatenate(after + before)
    faces, rivals = (position(cells) + position(across)) / 2, labels[across]
    sides, reaches = _scales(rules, table, labels[cells], rivals)
    sources, free = np.arange(len(cells)), labels > 0
    layers: list[tuple[Indices, Indices, Floats]] = []
    while len(cells) or not layers:
        depths = np.linalg.norm(position(cells) - faces[:, sources], axis=0)
        nearest = np.lexsort((depths, cells))
        nearest = nearest[np.diff(cells[nearest], prepend=-1) > 0]
        cells, sources, depths = cells[nearest], sources[nearest], depths[nearest]
        layers.append((cells, sources, depths))
        free[cells], onward = False, depths < reaches[sources]
        cells = (cells[onward, None] + np.concatenate([strides, -strides])).ravel()
        sources = sources[onward].repeat(2 * len(strides))
        cells, sources = cells[free[cells]], sources[free[cells]]  # the first layer took all that touch another region
    cells, sources, depths = map(np.concatenate, zip(*layers, strict=True))
    rivals = rivals[sources]
    return Band(
        cells, rivals, faces[:, sources], sides[sources], reaches[sources], _smoothed(base, cells, rivals, depths)
    )


def _scales(rules: Rules, table: Floats, own: Ints, rivals: Ints) -> tuple[Floats, Floats]:
    """For each face, the side of its border's patches and the depth of its band."""
    keys, borders, faces = np.unique(own.astype(np.int64) << 32 | rivals, return_inverse=True, return_counts=True)
    pairs = np.column_stack(np.divmod(keys, 2**32)).astype(np.int32)
    per_pixel = np.maximum(border_measures(rules, table, pairs)[0] * (1 / table[pairs, 0]).sum(1), LEAST_EVIDENCE)
    sides = np.maximum(1, (PATCH[rules.ndim] / per_pixel) ** (1 / (rules.ndim + 1)))
    reaches = REACH / (per_pixel * sides ** (rules.ndim - 1))
    if rules.ndim > 1:  # a short border, as across a neck, is held by its ends
        reaches = np.minimum(reaches, faces ** (1 / (rules.ndim - 1)) / 2)
    return sides[borders], 1 + reaches[borders]


def _smoothed(base: Level, cells: Indices, rivals: Ints, depths: Floats) -> Floats:
    """Average the depths with those of the neighbours, which count as negative beyond the border."""
    own, field = base.labels[cells], np.full(base.grid.size, np.nan)
    for stride in np.tile(base.grid.strides, SMOOTHINGS):
        field[cells], total = depths, depths
        for others in cells - stride, cells + stride:
            there, label = field[others], base.labels[others]
            signed = np.where(label == own, there, np.where(label == rivals, -there, np.nan))
            total = total + np.where(np.isnan(signed), depths, signed)
        depths = total / 3
    return depths
