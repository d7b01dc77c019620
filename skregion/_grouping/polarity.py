"""Whether the objects are the bright part of an image or the dark one."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Singles
from .scene import Scene, edges

#: The image is smoothed by a Gaussian of this many pixels before the curvature of its outlines is taken.
SMOOTHING = 1.5
#: A point of the outline has a whole vote from this curvature, in radians a pixel, so that cusps count no more.
FULL_CURVATURE = 0.03
#: The curvature is taken at about this many points.
POINTS = 5000
#: The log odds that the objects are bright, for each unit of the `signs`. ``examples/benchmarks/fit_splitting.py``
#: prints them.
WEIGHTS = (2.2, 2.61, 2.03)
#: Outlines are drawn this share of the contrast above and below the middle, where seams part packed objects.
OFF_MIDDLE = 0.35
#: Variation under this share of the contrast says nothing.
LEAST_VARIETY = 0.02


def upper_is_objects(scene: Scene, restored: Singles, low: float, high: float) -> bool:
    """Most of an object's outline is convex, however crowded the image is. Other signs settle the close cases."""
    return bool(signs(scene, restored, low, high) @ WEIGHTS >= 0)


def signs(scene: Scene, restored: Singles, low: float, high: float) -> Floats:
    """Three votes for the upper level: its outlines are convex, it takes less of the frame, and it varies more."""
    upper, values = restored > (low + high) / 2, scene.sampled(restored)[0]
    rim = scene.valid & edges(np.pad(scene.valid, 1))[(slice(1, -1),) * upper.ndim]
    above = values > (low + high) / 2
    lower_spread, upper_spread = (
        np.median(np.abs(values[side] - level).tolist() or [0]) + LEAST_VARIETY * (high - low) + 1e-9
        for side, level in ((~above, low), (above, high))
    )
    inner, soft = scene.valid & ~rim, scene.blur(restored, SMOOTHING)
    levels = (low + high) / 2 + OFF_MIDDLE * (high - low) * np.array([-1, 1], np.float32)
    convexity = sum(_convexity(soft, edges(soft > np.float32(level)) & inner) for level in levels)
    variety = np.tanh(np.log(upper_spread / lower_spread))
    return np.array([convexity, 1 - 2 * upper[rim].mean(), variety])


def _convexity(soft: Singles, outline: NDArray[np.bool_]) -> float:
    """From -1 to 1: how much of the outline has a mean curvature towards the high side. It must not touch the frame."""
    cells, flat, strides = np.flatnonzero(outline), soft.ravel(), np.array(soft.strides) // soft.itemsize
    cells = cells[:: len(cells) // POINTS + 1]

    def second(s: int, t: int) -> NDArray[np.floating]:
        if s == t:
            return flat[cells + s] + flat[cells - s] - 2 * flat[cells]
        return (flat[cells + s + t] + flat[cells - s - t] - flat[cells + s - t] - flat[cells - s + t]) / 4

    gradient = np.array([flat[cells + s] - flat[cells - s] for s in strides]) / 2
    hessian, squares = np.array([[second(s, t) for t in strides] for s in strides]), (gradient**2).sum(0) + 1e-9
    curvature = (np.einsum("in,ijn,jn->n", gradient, hessian, gradient) / squares - np.trace(hessian)) / np.sqrt(
        squares
    )
    return float(np.clip(curvature / FULL_CURVATURE, -1, 1).sum() / max(1, len(cells)))
