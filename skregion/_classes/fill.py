"""A constant that fills the image round a specimen, as in a stripped brain or a padded scan.

It is a class of its own, and the others are found as if it were masked.
"""

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats

#: The least share of the image that a fill takes.
LEAST_SHARE = 0.03
#: The most pixels that may lie within a usual step of a fill's value, for each pixel of it. Clipped values have more.
NEARBY = 0.02


def find_fill(sample: Floats) -> Floats:
    """From pixels with their neighbours, as (1 + neighbours, channels, pixels): the fill's value, or an empty array."""
    constant = (sample == sample[0]).all((0, 1))
    if constant.mean() < LEAST_SHARE:
        return np.zeros(0)
    values, counts = np.unique(sample[0][:, constant], axis=1, return_counts=True)
    fill = values[:, counts.argmax()]
    others = sample[..., ~is_filled(sample[0], fill)]
    # In a drawing, all classes are constant.
    if (
        counts.max() < LEAST_SHARE * len(constant)
        or not others.size
        or constant.sum() - counts.max() > others.shape[-1] / 4
    ):
        return np.zeros(0)
    steps = np.median(abs(others[1:] - others[0]), axis=(0, 2))
    near = (abs(np.median(others, 0) - fill[:, None]) <= steps[:, None]).all(0)
    return fill if steps.any() and near.sum() < NEARBY * counts.max() else np.zeros(0)


def is_filled(values: Floats, fill: Floats) -> NDArray[np.bool_]:
    return (values == fill.reshape(-1, *[1] * (values.ndim - 1))).all(0)


def without(values: Floats, fill: Floats) -> Floats:
    """(channels, *spatial), with the fill excluded."""
    return np.where(is_filled(values, fill), np.nan, values) if len(fill) else values
