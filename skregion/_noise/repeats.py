"""Channels that were recorded with larger pixels than the others, and repeated to fit, as in a Sentinel-2 stack."""

import numpy as np
import scipy
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices


def find_repeats(patches: Floats, varies: NDArray[np.bool_]) -> Indices:
    """How many times each channel's pixels are repeated along each axis, as (channels, axes).

    `patches` is (channels, patches, *spatial). What all channels that vary have in common counts as 1: that is an
    enlarged image, whose noise is simply correlated.
    """
    if len(patches) == 1:
        return np.ones((1, patches.ndim - 2), np.intp)
    repeats = np.array([[_period(channel, axis) for axis in range(1, channel.ndim)] for channel in patches[:, :8]])
    return np.where(repeats > repeats[varies].min(0, initial=repeats.max()), repeats, 1)


def _period(patches: Floats, axis: int) -> int:
    """The spacing of the lattice on which the values change, if they change at most of its sites as noise does."""
    changes = np.abs(np.diff(np.moveaxis(patches, axis, -1))) > 0
    if not 0 < 2 * np.count_nonzero(changes) <= 1.1 * changes.size:
        return 1
    lines, places = np.divmod(np.flatnonzero(changes), changes.shape[-1])
    gaps = np.diff(places)[np.diff(lines) == 0]
    period = int(np.gcd.reduce(gaps))
    return period if 2 * np.count_nonzero(gaps == period) > max(len(gaps), changes.shape[-1]) else 1


def interpolated(values: Floats, repeats: Indices) -> Floats:
    """Turn the blocks of repeated pixels into linear ramps, by a running mean as wide as a block. NaN stays NaN.

    `values` has the channels first and the spatial axes last.
    """
    if repeats.max() == 1:
        return values
    values, valid = values.copy(), ~np.isnan(values[0])
    for channel, axis in np.argwhere(repeats > 1):
        width = repeats[channel, axis]
        weights = np.ones(width) if width % 2 else np.convolve(np.ones(width), [0.5, 0.5])  # centred on a pixel
        sums, counts = (
            scipy.ndimage.correlate1d(plane, weights / width, axis - repeats.shape[1], mode="constant")
            for plane in (np.where(valid, values[channel], 0), valid.astype(float))
        )
        np.divide(sums, counts, out=values[channel], where=valid)
    return values
