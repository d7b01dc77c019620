"""Find the objects on a background: the foreground, its pieces, their unions, and those that are large enough."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import ndimage as ndi

from .._core.arrays import Indices
from .._regions.constraints import check_min_size
from ..models import Noise
from .foreground import find_foreground
from .pieces import cut_pieces
from .scene import Scene
from .splitting import join_pieces

#: By default, an object is a speck if its diameter is under this share of the typical object's.
SPECK = 0.28


def find_objects(scene: Scene, noise: Noise, bright: Any, split: Any, min_size: Any) -> Indices:
    """Objects from 1 on a background of 0."""
    check_min_size(min_size)
    if bright is not None and not isinstance(bright, bool | np.bool_):
        raise ValueError(f"bright must be True, False or None, not {bright!r}")
    if not isinstance(split, bool | np.bool_):
        raise ValueError(f"split must be True or False, not {split!r}")
    bright = None if bright is None else bool(bright)
    if len(scene.sizes) <= 2 or not (foreground := find_foreground(scene, noise, bright)).inside.any():
        return np.zeros_like(scene.labels)
    if split:
        labels, pieces = cut_pieces(scene, foreground)
        lookup = join_pieces(pieces)
    else:
        labels, count = ndi.label(foreground.inside)
        lookup = np.arange(count + 1)
    sizes = np.bincount(lookup, np.bincount(labels.ravel()))[1:]
    if min_size is None:
        # Weighted by their diameters, neither many specks nor one large object decide what is typical.
        typical = np.quantile(sizes, 0.5, weights=sizes ** (1 / labels.ndim), method="inverted_cdf")
        min_size = typical * SPECK**labels.ndim
    kept = np.r_[False, sizes >= min_size]
    return (kept.cumsum() * kept)[lookup][labels]
