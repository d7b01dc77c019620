"""Find the objects on a background."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage as ndi

from .._core.arrays import Indices
from .constraints import check_min_size
from .restoring import restore
from .scene import Scene


def find_objects(scene: Scene, bright: Any, split: Any, min_size: Any) -> Indices:
    """Objects from 1 on a background of 0."""
    from skimage import filters, morphology, segmentation

    check_min_size(min_size)
    if bright is not None and not isinstance(bright, bool | np.bool_):
        raise ValueError(f"bright must be True, False or None, not {bright!r}")
    if len(scene.sizes) < 3:
        return np.zeros_like(scene.labels)
    height = restore(scene, np.nan_to_num(scene.values.mean(0, keepdims=True)).astype(np.float32))[0]
    levels = height.ravel()[scene.sample]
    height = height if (levels.mean() > np.median(levels) if bright is None else bright) else -height
    inside = (height > filters.threshold_li(height.ravel()[scene.sample])) & scene.valid
    objects = ndi.label(inside)[0]
    if split and inside.any():
        depth = scene.blur(ndi.distance_transform_edt(inside, scene.steps), 1)
        seeds = ndi.label(morphology.h_maxima(depth, 1), np.ones((3,) * depth.ndim))[0]
        objects = segmentation.watershed(-depth, seeds, mask=inside)
    sizes = np.bincount(objects.ravel())
    least = np.median(sizes[objects[objects > 0]]) / 10 if min_size is None and objects.any() else min_size or 0
    kept = sizes >= max(least, 1)
    kept[0] = False
    return (kept.cumsum() * kept)[objects]
