"""What `Segmentation.objects` offers beyond `segment_objects`."""

from typing import Any

import numpy as np
from scipy import ndimage as ndi

from .._core.arrays import Indices
from .._tiling.local import Source
from .contrast import differences
from .find import find_objects


def select_objects(source: Source, bright: Any, split: Any, min_size: int | None) -> Indices:
    """Keep only the `bright` objects or the dark ones, and unless `split`, join those that touch."""
    if bright is not None and not isinstance(bright, bool | np.bool_):
        raise ValueError(f"bright must be True, False or None, not {bright!r}")
    if not isinstance(split, bool | np.bool_):
        raise ValueError(f"split must be True or False, not {split!r}")
    labels = find_objects(source, None, min_size if split or min_size is None else 0)
    if bright is not None:
        values = source.image.arrays.read()
        values = values / (np.fmax.reduce(abs(values), None, initial=0) or 1)  # so that no sum overflows
        steps = differences(values, labels.reshape(source.shape))[0].sum(0)
        labels = _only(labels, (steps > 0) == bright)
    if not split:
        labels = ndi.label(labels > 0, output=np.intp)[0]
        labels = _only(labels, np.bincount(labels.ravel()) >= (min_size or 0))
    return labels


def _only(labels: Indices, kept: np.ndarray) -> Indices:
    kept[0] = False
    return (kept.cumsum() * kept)[labels]
