"""Regions that differ in texture."""

import copy
import functools
import itertools
import math
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from .._noise.blocks import block_shape, blocks
from .._noise.measure import Noise
from ._base import Floats, Model

#: Each band is the second difference along one direction at one of these distances.
DISTANCES = (1, 2, 4)
#: Pixels in the blocks on which the bands' dependence is measured.
BLOCK = 256
#: Added to the mean of each band, in deviations of the noise, so that flat patches have a finite cost.
LEAST_ENERGY = 0.05
#: The bands are so alike that this many act as one.
ALIKE = 4.0
#: Real textures vary about this much more between distant blocks than adjacent ones let on.
DEPENDENCE = 8.0


class Texture(Model):
    """Stationary textures, told apart by their mean and by their energy in bands of several directions and scales.

    Each band's response is taken as Laplacian, so n pixels whose mean absolute response is e cost ``n * log(e)``;
    the mean is taken as Gaussian. Neither the bands nor nearby pixels are independent, so the evidence is divided by
    the factor by which it exceeds its nominal value between neighbouring blocks of the image.

    Examples
    --------
    Horizontal beside vertical streaks, of equal mean and variance:

    >>> import numpy as np, scipy.ndimage, skregion
    >>> streaks = scipy.ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(128, 128)), (0, 2))
    >>> result = skregion.analyze(np.hstack([streaks, streaks.T]))
    >>> result.model.name, result.n_regions
    ('texture', 2)
    """

    noise: Noise
    #: How much more blocks differ when far apart than when adjacent, in their bands, those bands' ratios, and means.
    band_contrast: float = 1.0
    ratio_contrast: float = 1.0
    mean_contrast: float = 1.0
    #: The deviation, between blocks, of the logarithms of those ratios.
    ratio_spread: float = 0.0

    def fit(self, noise: Noise) -> Self:
        fitted = copy.copy(self)
        fitted.noise = noise
        white = noise.whiten(noise.sample.patches)
        fitted._calibrate(np.array([*white, *_bands(white, noise.ndim)]), noise.channels)
        return fitted

    def _calibrate(self, planes: Floats, channels: int) -> None:
        """Weigh the means against the bands, and measure the area, on pairs of blocks that lie side by side."""
        bands = len(planes) - channels
        self.dof, self.settings, self.correlation_area = (
            len(planes),
            (channels, 1 / bands),
            bands * self.noise.correlation_area,
        )
        shape = planes.shape[2:]
        side = block_shape(tuple(max(1, n // 2) for n in shape), BLOCK)
        means = blocks(planes, side).mean(tuple(range(-len(side), 0)))
        means[channels:] = np.log(means[channels:] + LEAST_ENERGY)
        near = np.concatenate([np.diff(means, axis=k).reshape(len(means), -1) for k in range(2, means.ndim)], axis=1)
        near, far = (x[:, ~np.isnan(x[0])] for x in (near, means.reshape(len(means), -1)))
        if near.shape[1] < 4:
            return
        far = far.clip(*np.quantile(far, [0.03, 0.97], axis=1, keepdims=True))  # one bright object counts for little
        far = math.sqrt(2) * (far - far.mean(1, keepdims=True))
        mean_near = max(float(np.median((near[:channels] ** 2).mean(0))) / (1 - 2 / 9 / channels) ** 3, 1e-12)
        band_near = max(float(np.median((near[channels:] ** 2).mean(0))), 1e-12)
        self.mean_contrast = (far[:channels] ** 2).mean() / mean_near
        self.band_contrast = (far[channels:] ** 2).mean() / band_near
        self.ratio_contrast = far[channels:].var(0).mean() / max(float(np.median(near[channels:].var(0))), 1e-12)
        self.ratio_spread = math.sqrt(far[channels:].var(0).mean() / 2)
        self.settings = (channels, band_near / mean_near)
        self.dof = channels + bands / ALIKE
        self.correlation_area = max(1.0, DEPENDENCE * ALIKE * band_near * math.prod(side) / 2)

    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> list[Floats]:
        white = self.noise.standardize(values, coordinates)
        return [*white, *_bands(white, len(coordinates))]

    @staticmethod
    def cost(stats: Floats, settings: Floats) -> float:
        n, channels = stats[0], int(settings[0])
        squares, energies = 0.0, 1.0
        for k in range(1, 1 + channels):
            squares += stats[k] * stats[k]
        for k in range(1 + channels, len(stats)):
            energies *= max(stats[k], 0.0) / n + LEAST_ENERGY
        return n * math.log(energies) - settings[1] * squares / (2 * n)


def _bands(white: Floats, ndim: int) -> list[Floats]:
    """The absolute second differences over the last `ndim` axes, averaged over the channels."""
    steps = [
        s for s in itertools.product((-1, 0, 1), repeat=ndim) if s > (0,) * ndim and np.count_nonzero(s) <= 4 - ndim
    ]
    reach = max(DISTANCES)
    padded = np.pad(white.astype(np.float32), [(0, 0)] * (white.ndim - ndim) + [(reach, reach)] * ndim, mode="reflect")

    def shifted(step: tuple[int, ...], by: int) -> NDArray[np.float32]:
        spans = (slice(reach + by * s, reach + by * s + n) for s, n in zip(step, white.shape[-ndim:], strict=True))
        return padded[(slice(None),) * (white.ndim - ndim) + tuple(spans)]

    bands, twice = [], 2 * shifted(steps[0], 0)
    masked = np.isnan(twice[0]).any()
    for step, distance in itertools.product(steps, DISTANCES):
        response = shifted(step, distance) + shifted(step, -distance)
        response -= twice
        np.abs(response, out=response)
        if masked:  # beside a mask one side stands in for both
            one_side = np.fmax(*(abs(shifted(step, by) - twice / 2) for by in (distance, -distance)))
            response = np.where(np.isnan(response), np.nan_to_num(1.5 * one_side, nan=1.0), response)
        bands.append(response.mean(0) if len(response) > 1 else response[0])
    # Padding and saturated areas have no texture right up to their edge, whatever lies beyond it.
    flat = functools.reduce(np.maximum, bands[:: len(DISTANCES)]) == 0
    if flat.any():
        textured = ~scipy.ndimage.maximum_filter(flat, 3, axes=range(-ndim, 0))
        return [band * textured for band in bands]
    return bands
