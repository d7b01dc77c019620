"""A constant that fills the image round a specimen, as in a stripped brain or a padded scan.

Among classes it is one of its own, and the others are found as if it were masked. It is no object, and cells do
not grow into it.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.pyramid import pick, with_neighbours

#: The least share of the image that a fill takes.
LEAST_SHARE = 0.03
#: The most pixels that may lie within a usual step of a fill's value, for each pixel of it. Clipped values have more.
NEARBY = 0.02
#: The pixels among which padding and far fills are looked for.
SAMPLE = 2000
#: A far fill takes at least this share of the image. Less has no effect on the measured spread of the values.
FAR_SHARE = 0.01
#: It is brought to this many times the other values' range beyond them.
FAR_GAP = 3.0


def find_fill(sample: Floats, nearby: float = NEARBY) -> Floats:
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
    return fill if steps.any() and near.sum() < nearby * counts.max() else np.zeros(0)


def is_filled(values: Floats, fill: Floats) -> NDArray[np.bool_]:
    return (values == fill.reshape(-1, *[1] * (values.ndim - 1))).all(0)


def without(values: Floats, fill: Floats) -> Floats:
    """(channels, *spatial), with the fill excluded."""
    return np.where(is_filled(values, fill), np.nan, values) if len(fill) else values


def padding(values: Floats) -> Ints:
    """Number the patches of a fill that hold a corner of (channels, *spatial). The rest is 0."""
    sample = with_neighbours(values, SAMPLE)
    if not sample.size or not len(fill := find_fill(sample, nearby=np.inf)):
        return np.zeros(values.shape[1:], np.int32)
    patches = scipy.ndimage.label(is_filled(values, fill))[0]
    return patches * np.isin(patches, patches[np.ix_(*[[0, -1]] * patches.ndim)])


def with_fill_near(values: Floats) -> Floats:
    """Bring a far fill nearer in (channels, *spatial), so that it does not dwarf all other contrasts."""
    samples = values.reshape(len(values), -1).take(pick(values[0] == values[0], SAMPLE), 1)
    for channel, sample in enumerate(samples):
        for fill in (sample.min(), sample.max()) if len(sample) else ():
            others = sample[sample != fill]
            if 0 < len(others) <= (1 - FAR_SHARE) * len(sample) and (gap := FAR_GAP * np.ptp(others)):
                near = np.clip(fill, others.min() - gap, others.max() + gap)
                if near != fill:
                    values = values.copy()
                    values[channel][values[channel] == fill] = near
    return values
