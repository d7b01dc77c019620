"""The ramp of a blurred edge is no region.

Between a dark region and a bright one it has the level of a middling one, and would join any such region that it
touches, and through it others.
"""

from __future__ import annotations

import numpy as np

from .._core.arrays import Floats, Indices, Ints
from .._core.grid import Level
from .._core.jit import kernel
from .creep import on_border

#: The widest strip that is taken for a ramp, in pixels along an axis.
WIDEST = 4
#: The most pixels in a region that is only a mixture of two sides of a sharp edge.
FEW = 4


def dissolve_ramps(level: Level, table: Floats, channels: int, blurred: bool) -> None:
    """Share out each narrow strip whose level lies between those of the regions on its two sides.

    If edges are not `blurred`, only a region of a few pixels can be such a mixture.
    """
    suspects = (table[:, 0] > 0) & (blurred | (table[:, 0] <= FEW))
    if channels and suspects.any():
        means = table[:, 1 : 1 + channels] / np.maximum(table[:, :1], 1)
        starts = np.flatnonzero(on_border(level.grid, level.labels))
        _dissolve(level.labels, level.stats, means, level.grid.strides, starts[suspects[level.labels[starts]]])


@kernel
def _dissolve(labels: Ints, stats: Floats, means: Floats, strides: Indices, starts: Indices) -> None:
    for stride in strides:
        for start in starts:
            before, strip, width = labels[start - stride], labels[start], 1
            if before == strip or before == 0:
                continue
            while width <= WIDEST and labels[start + width * stride] == strip:
                width += 1
            after = labels[start + width * stride]
            if width > WIDEST or after == 0:
                continue
            # Along the line from the level before to the level after: where the strip and its pixels lie.
            span = place = share = 0.0
            for k in range(means.shape[1]):
                rise = means[after, k] - means[before, k]
                span += rise * rise
                place += rise * (means[strip, k] - means[before, k])
                for step in range(width):
                    share += rise * (stats[1 + k, start + step * stride] - means[before, k])
            if 0.1 * span < place < 0.9 * span:
                for step in range(width):
                    labels[start + step * stride] = before if step + 0.5 < width - share / span else after
