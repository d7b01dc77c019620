"""Give each pixel to the marker that reaches it most cheaply."""

import math

import numpy as np

from .._core.arrays import Floats, Indices, Ints, Singles
from .._core.grid import Grid
from .._core.jit import kernel
from .moments import directions_of

#: The sweeps end when they reach no new pixel, and give no more than this share to another marker.
SETTLED = 1e-3


def spread(markers: Ints, steps: Floats, toll: Singles, values: Singles, levels: Singles) -> Ints:
    """Label each pixel as the marker from which a path to it costs least, or 0 if there is no path.

    A step costs its length in the units of `steps`. Each pixel on the way adds its `toll`, which may be infinite, and
    the amount by which its `values` lie more than 1 from the `levels` at the path's start. Both have channels first.
    """
    grid, directions = Grid(markers.shape), np.array(directions_of(markers.ndim))
    labels, tolls = grid.pad(markers), np.full(grid.size, np.inf, np.float32)
    padded = np.zeros((2, len(values), grid.size), np.float32)
    grid.inside(tolls)[...], grid.inside(padded[0])[...], grid.inside(padded[1])[...] = toll, values, levels
    free = np.flatnonzero((labels == 0) & np.isfinite(tolls))
    costs, offsets = np.where(labels == 0, np.inf, 0.0), directions @ grid.strides
    lengths, pixels = np.linalg.norm(directions * steps, axis=1), np.linalg.norm(directions, axis=1)
    sweeps = (free, -offsets), (free[::-1].copy(), offsets)  # forward and back
    changed, reached = len(free), 0
    while changed > SETTLED * len(free) or np.count_nonzero(labels) > reached:
        reached = int(np.count_nonzero(labels))
        changed = sum(_sweep(*sweep, lengths, pixels, tolls, padded[0], padded[1], costs, labels) for sweep in sweeps)
    return grid.inside(labels)


@kernel
def _sweep(
    order: Indices,
    behind: Indices,
    lengths: Floats,
    pixels: Floats,
    tolls: Singles,
    values: Singles,
    levels: Singles,
    costs: Floats,
    labels: Ints,
) -> int:
    """One pass of a chamfer distance transform. It returns the number of pixels that changed hands."""
    changed = 0
    for here in order:
        best = here
        for k in range(len(behind)):
            there = here + behind[k]
            cost = costs[there] + lengths[k] + pixels[k] * tolls[here]
            if cost < costs[here]:
                square = 0.0
                for channel in range(len(values)):
                    square += (values[channel, here] - levels[channel, there]) ** 2
                cost += pixels[k] * max(math.sqrt(square) - 1, 0.0)
                if cost < costs[here] - 1e-6:
                    costs[here], best = cost, there
        changed += labels[here] != labels[best]
        labels[here] = labels[best]
        for channel in range(len(values)):
            levels[channel, here] = levels[channel, best]
    return changed
