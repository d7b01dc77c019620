"""Turn an image's channels into a few whose noise is alike and independent."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: Beyond this many channels, only the combinations with the most signal over noise are kept.
MOST_CHANNELS = 6
#: The noise's covariance is that of differences this far apart, which demosaicing and JPEG's smooth chroma spare.
LAG = 4


def channel_basis(patches: Floats, spread: Floats) -> tuple[Floats, Floats]:
    """Return a matrix that whitens the noise up to a factor, and each channel's deviation if that is 1.

    `patches` is (channels, patches, *spatial), and `spread` is 0 for the channels that are constant in the whole image.
    """
    pixels = patches.reshape(len(patches), -1)
    valid = np.flatnonzero(~np.isnan(pixels[0]))
    pixels = pixels[:, valid[:: max(1, len(valid) // (4096 + 10 * len(pixels))) | 1]]
    scaling = (spread > 0) / np.where(spread > 0, spread, 1)
    if np.count_nonzero(scaling) <= 1:
        return scaling[None], spread
    scaled = np.clip(pixels * scaling[:, None], -1e3, 1e3)
    scatter = np.atleast_2d(np.cov(scaled, bias=True))
    power, axes = np.linalg.eigh(scatter + np.diag((np.diag(scatter) == 0) * (spread > 0) * 1e-6))
    kept = power > 1e-13 * power[-1]  # duplicated and constant channels add nothing
    basis = (axes[:, kept] / np.sqrt(power[kept])).T * scaling
    # All directions now vary alike in all, so the least noisy has the most signal.
    noise, turn = np.linalg.eigh(_robust_covariance(basis @ _differences(patches)))
    colouring = spread[:, None] * (axes[:, kept] * np.sqrt(power[kept])) @ (turn * np.sqrt(noise))
    return ((turn / np.sqrt(noise)).T @ basis)[:MOST_CHANNELS], np.hypot.reduce(colouring, axis=1, initial=0)


def _differences(patches: Floats) -> Floats:
    """A few thousand differences between pixels up to `LAG` apart along each axis, as (channels, differences)."""
    found, flat = [], patches.reshape(len(patches), -1)
    cells = np.arange(0, flat.shape[1], max(1, flat.shape[1] // (2048 + 5 * len(patches))) | 1)
    for axis, length in enumerate(patches.shape[2:], 2):
        stride, lag = math.prod(patches.shape[axis + 1 :]), min(LAG, max(1, length // 4))
        inner = cells[cells // stride % length + lag < length]
        found.append(flat[:, inner + lag * stride] - flat[:, inner])
    differences = np.concatenate(found, axis=1)
    return differences[:, ~np.isnan(differences[0])]


def _robust_covariance(differences: Floats) -> Floats:
    channels, count = differences.shape
    covariance, weights = np.eye(channels), np.ones(count)
    for _ in range(4 if count > 2 * channels else 0):  # differences across edges count less and less
        covariance = (differences * weights) @ differences.T / count + 1e-12 * np.eye(channels)
        distances = ((np.linalg.inv(covariance) @ differences) * differences).sum(0)
        weights = np.minimum(1, (channels + 2 * math.sqrt(2 * channels)) / np.maximum(distances, 1e-12))
    return covariance
