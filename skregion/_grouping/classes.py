"""Sort the pixels into classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.arrays import Floats, Indices, Singles
from .._core.image import is_integer
from .restoring import restore
from .scene import Scene

#: The most classes that are found without being asked for.
MOST_CLASSES = 8


def find_classes(scene: Scene, signal: Singles, n_classes: Any) -> Indices:
    """Classes from 1, darkest first."""
    if n_classes is not None and (not is_integer(n_classes) or n_classes < 1):
        raise ValueError(f"n_classes must be a whole number of at least 1, or None, not {n_classes!r}")
    regions = len(scene.sizes) - 1
    if n_classes is not None and n_classes > regions:
        raise ValueError(f"n_classes={n_classes} is more than the {regions} regions; ask for fewer, or pass None")
    if regions < 2:
        return scene.labels.copy()
    restored = restore(scene, signal).reshape(len(signal), -1)
    points = restored[:, scene.sample].T.astype(float)
    fits = [_centres(points, k) for k in ([n_classes] if n_classes else range(2, min(regions, MOST_CLASSES) + 1))]
    centres = min(fits, key=lambda fit: (fit[1] + 0.01 * points.var(0).sum()) * len(fit[0]) ** 2)[0]
    classes = (centres @ restored - (centres**2).sum(1)[:, None] / 2).argmax(0)
    found = classes[scene.sample]
    brightness = np.bincount(found, scene.values.reshape(len(scene.values), -1)[:, scene.sample].sum(0), len(centres))
    ranks = (brightness / np.maximum(np.bincount(found, minlength=len(centres)), 1)).argsort().argsort() + 1
    return ranks[classes].reshape(scene.labels.shape) * scene.valid


def _centres(points: Floats, count: int) -> tuple[Floats, float]:
    from sklearn.cluster import KMeans

    fit = KMeans(min(count, len(np.unique(points, axis=0))), n_init=3, random_state=0).fit(points)
    return fit.cluster_centers_, fit.inertia_ / len(points)
