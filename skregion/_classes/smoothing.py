"""Gaussian smoothing that ignores excluded pixels and whatever lies beyond the frame."""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Singles
from .._core.jit import kernel

#: The Gaussian is cut off at this many deviations.
REACH = 2.5


@functools.lru_cache(maxsize=64)
def taps(sigma: float) -> Singles:
    """The weights of a Gaussian from its centre outward. With those on the other side they add up to 1."""
    weights = np.exp(-0.5 * (np.arange(int(REACH * sigma + 0.5) + 1) / max(sigma, 1e-9)) ** 2)
    return (weights / (2 * weights.sum() - weights[0])).astype(np.float32)


def blur(planes: Singles, sigmas: Floats) -> Singles:
    """Convolve the last axes with a Gaussian, as if 0 lay beyond the frame."""
    planes = np.ascontiguousarray(planes, np.float32)
    for axis, sigma in enumerate(sigmas, planes.ndim - len(sigmas)):
        lines = planes.reshape(math.prod(planes.shape[:axis]), -1)
        out = np.empty_like(lines)
        _convolve(lines, taps(sigma), math.prod(planes.shape[axis + 1 :]), out)
        planes = out.reshape(planes.shape)
    return planes


@kernel
def _convolve(lines: Singles, weights: Singles, stride: int, out: Singles) -> None:
    for row in range(len(lines)):
        line, total = lines[row], out[row]
        for place in range(len(line)):
            total[place] = weights[0] * line[place]
        for distance in range(1, len(weights)):
            for shift in (distance * stride, -distance * stride):
                source, target, weight = line[max(shift, 0) :], total[max(-shift, 0) :], weights[distance]
                for place in range(len(line) - abs(shift)):
                    target[place] += weight * source[place]


class Averager:
    """Local means with a weight for each pixel, of planes that have been multiplied by it. They are 0 where it is."""

    def __init__(self, weights: NDArray[np.bool_] | Singles, sigmas: Floats) -> None:
        self.sigmas = sigmas
        if weights.dtype == bool and weights.all():  # the blur of a box is the product of its sides' blurs
            sides = (1 / blur(np.ones(n, np.float32), sigmas[k : k + 1]) for k, n in enumerate(weights.shape))
            self.gain = functools.reduce(np.multiply.outer, sides)
        else:
            self.gain = (weights > 0) / blur(weights.astype(np.float32), sigmas).clip(1e-20, np.inf)
        #: The share of the mean that is the pixel's own value, and how many pixels the mean is worth.
        self.own = math.prod(float(taps(sigma)[0]) for sigma in sigmas)
        self.area = 1 / math.prod(float(2 * (taps(sigma) ** 2).sum() - taps(sigma)[0] ** 2) for sigma in sigmas)

    def __call__(self, planes: Singles) -> Singles:
        smooth = blur(planes, self.sigmas)
        smooth *= self.gain
        return smooth
