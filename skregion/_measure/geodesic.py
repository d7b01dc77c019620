"""Give each pixel to the marker that reaches it most cheaply."""

from __future__ import annotations

import numpy as np

from .._core.arrays import Floats, Indices, Ints, Singles
from .._core.grid import Grid
from .._core.jit import kernel
from .moments import directions_of


def spread(markers: Ints, toll: Singles, steps: Floats) -> Ints:
    """A step costs its length in the units of `steps`, plus the mean `toll` of its pixels for each pixel of its length.

    A pixel whose toll is infinite is never entered. Those that no marker reaches stay 0.
    """
    grid, directions = Grid(markers.shape), np.array(directions_of(markers.ndim))
    labels, tolls = grid.pad(markers), np.full(grid.size, np.inf, np.float32)
    grid.inside(tolls)[...] = toll
    free = np.flatnonzero((labels == 0) & np.isfinite(tolls))
    costs = np.where(labels == 0, np.inf, 0.0)
    offsets = directions @ grid.strides
    lengths, pixels = np.linalg.norm(directions * steps, axis=1), np.linalg.norm(directions, axis=1)
    sweeps = (free, -offsets), (free[::-1].copy(), offsets)  # forward and back
    while sum(_sweep(order, behind, lengths, pixels, tolls, costs, labels) for order, behind in sweeps):
        pass
    return grid.inside(labels)


@kernel
def _sweep(
    order: Indices, behind: Indices, lengths: Floats, pixels: Floats, tolls: Singles, costs: Floats, labels: Ints
) -> bool:
    """One pass of a chamfer distance transform. It says whether any cost fell."""
    changed = False
    for here in order:
        for k in range(len(behind)):
            there = here + behind[k]
            cost = costs[there] + lengths[k] + pixels[k] * (tolls[here] + tolls[there]) / 2
            if cost < costs[here]:
                changed = changed or cost < costs[here] - 0.01 or labels[here] != labels[there]
                costs[here], labels[here] = cost, labels[there]
    return changed
