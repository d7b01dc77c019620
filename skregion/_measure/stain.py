"""Smooth the stain round some seeds, no more than its noise calls for."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, Singles

Mask = NDArray[np.bool_]

#: The deviations of the Gaussians that are tried in turn, in pixels.
SMOOTHING = (0.6, 0.85, 1.2, 1.7, 2.4, 3.4, 4.8)
#: The first is taken under which the stain is this many times the noise,
CLEAR = 16.0
#: or after which that ratio grows by less than this factor, as it does once a thin line is blurred away.
WORTHWHILE = 1.12
#: The deviation of the blur that an image is taken to have already, in pixels.
OPTICS = 1.0


class Stain(NamedTuple):
    """A smoothed image. Lengths are in pixels of the finest axis."""

    values: Singles  #: (channels, *shape)
    noise: float  #: the deviation of their noise
    slope: Singles  #: the magnitude of their gradient, for each pixel
    flat: float  #: and where there is only noise
    blur: float  #: the deviation of an edge's profile
    shown: Mask  #: the pixels that count, less those of the seeds
    away: Singles  #: the distance to the nearest seed
    near: Mask  #: the shown pixels next to the seeds
    span: float  #: the width of a seed's share of the image
    steps: Floats  #: a pixel's length along each axis

    def window(self, blurs: float) -> NDArray[np.intp]:
        """The shape of a filter that reaches this many deviations of the blur to each side."""
        return 1 + 2 * np.round(blurs * self.blur / self.steps).astype(np.intp)


def smoothed(values: Floats, shown: Mask, seeds: Ints, nearest: Ints, steps: Floats) -> Stain:
    """`values` has channels first, and `nearest` is each pixel's nearest seed."""
    span = float(np.median(np.bincount(nearest.ravel())[1:]) * steps.prod()) ** (1 / seeds.ndim)
    white = np.stack([_in_units_of_noise(channel, shown) for channel in values])
    weights, window = shown.astype(np.float32), np.maximum(span / steps, 3).astype(int)
    light = scipy.ndimage.uniform_filter(white, (1, *window))[:, shown]
    light /= scipy.ndimage.uniform_filter(weights, window)[shown]
    impulse = np.zeros([41] * seeds.ndim, np.float32)
    impulse[(20,) * seeds.ndim] = len(values) ** 0.5
    best = 0.0
    for trial in SMOOTHING:
        support = scipy.ndimage.gaussian_filter(weights, trial / steps)
        candidate = scipy.ndimage.gaussian_filter(white, (0, *(trial / steps))) / np.maximum(support, 1e-6)
        response = scipy.ndimage.gaussian_filter(impulse, trial / steps)  # its norm is what white noise is left with
        height = float(np.quantile(np.linalg.norm(candidate[:, shown] - light, axis=0), 0.99))
        ratio = height / np.linalg.norm(response)
        if ratio >= WORTHWHILE * best:
            smooth, kernel, sigma, contrast, best = candidate, response, trial, height, ratio
        elif best > 4:  # noise alone gives a ratio of up to 3
            break
        if ratio >= CLEAR or 12 * trial > span:
            break
    least = max(contrast / 50, 1e-6)  # for an image without noise
    noise = max(float(np.linalg.norm(kernel)), least)
    flat = max(float(np.linalg.norm(_slope(kernel[None]))), least / 2)
    away = scipy.ndimage.distance_transform_edt(seeds == 0, steps).astype(np.float32)
    blur = float(np.hypot(sigma, OPTICS))
    near = shown & (away <= away[shown].min() + 2 * blur)
    return Stain(smooth, noise, _slope(smooth), flat, blur, shown, away, near, span, steps)


def _slope(values: Singles) -> Singles:
    return np.sqrt(sum((np.gradient(values, axis=axis) ** 2).sum(0) for axis in range(1, values.ndim)))


def _in_units_of_noise(channel: Floats, shown: Mask) -> Singles:
    """The values less their median, over the deviation of their noise, and 0 where they are not shown."""
    values = np.where(shown, channel / max(abs(channel[shown]).max(), 1e-300), np.nan)
    values -= np.median(values[shown])
    # A second difference along each of the last two axes leaves next to nothing of an edge, and 36 times the noise.
    rest = values
    for axis in range(values.ndim)[-2:]:
        rest = np.diff(rest, 2, axis) / 6**0.5
    rest = abs(rest[np.isfinite(rest)])
    noise = max(1.48 * np.median(rest), rest.mean() / 2) if len(rest) else 0
    return np.nan_to_num(values / max(noise, 1e-3 * np.nanmax(abs(values)), 1e-300)).astype(np.float32)
