"""How far each object stands out from what lies round it."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats

#: An object's surroundings are the pixels this far outside it, along an axis.
REACH = 2


def differences(values: NDArray[Any], labels: NDArray[Any]) -> tuple[Floats, Floats]:
    """For each channel and label: its mean less that of its surroundings, and its variance.

    Other objects count as surroundings only for one that has no background near it.
    """
    count, flat = labels.max() + 1, np.nan_to_num(values.reshape(len(values), -1))
    sums, weights = np.zeros((len(values), count)), np.full(count, 1e-12)
    for axis, way in itertools.product(range(labels.ndim), (1, -1)):
        lines, planes = np.moveaxis(labels, axis, 0)[::way], np.moveaxis(values, axis + 1, 1)[:, ::way]
        near, far = lines[:-REACH], lines[REACH:]
        rim = np.nonzero((near > 0) & (near != far) & ~np.isnan(planes[0, REACH:]))
        weight = np.where(far[rim] == 0, 1, 1e-4)
        weights += np.bincount(near[rim], weight, count)
        sums += [np.bincount(near[rim], weight * plane[REACH:][rim], count) for plane in planes]
    sizes = np.bincount(labels.ravel()).clip(1)
    means, squares = (
        np.array([np.bincount(labels.ravel(), plane**power) for plane in flat]) / sizes for power in (1, 2)
    )
    return means - sums / weights, (squares - means**2).clip(0)


def contrasts(image: NDArray[Any], labels: NDArray[Any]) -> Floats:
    """The root mean square of each label's pixels about its surroundings, which also sees objects that are outlines."""
    steps, variances = differences(image.astype(float), labels)
    return np.sqrt((steps**2 + variances).sum(0))
