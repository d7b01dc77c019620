"""What the network is shown: values and gradients that do not depend on the image's units, offset or sign."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Singles
from .._core.pyramid import block_means, sample_with_steps

#: The pixels from which the noise and the spread are measured.
SAMPLE = 4000
#: The noise counts as at least this share of the spread, so that all clean images look alike.
LEAST_NOISE = 1 / 300
#: The spread counts as at least this many times the noise, so that noise alone never looks like contrast.
LEAST_SPREAD = 4.0
#: The coarser copies of the image, each half as large, whose gradients enter deeper layers.
COARSER = 3
#: Pixels are projected this many at a time, so that the work stays in the processor's cache.
_BLOCK = 2**13


def components(values: NDArray[Any], most: int) -> tuple[Singles, float]:
    """Reduce (channels, *spatial) to at most so many principal components, in units of the noise.

    Each has a median near 0, and its longer tail points up. Also return the spread of the first in those units.
    """
    sample, steps = sample_with_steps(values, SAMPLE)
    centre = np.median(sample, axis=1, keepdims=True)
    sample = sample - centre
    units = np.array([_noise(*each)[0] for each in zip(sample, steps, strict=True)])[:, None]
    # A few very bright pixels must not decide the axes.
    capped = sample / units
    lengths = np.linalg.norm(capped, axis=0)
    capped /= np.maximum(1, lengths / max(1.0, np.sort(lengths)[int(0.998 * len(lengths))]))
    axes = np.linalg.eigh(capped @ capped.T)[1].T[::-1][:most]
    along = axes @ capped
    axes = axes * np.where((along * along * along).sum(1, keepdims=True) < 0, -1, 1) / units.T
    noise, spread = _noise(axes[0] @ sample, axes[0] @ steps)
    flat, projected = values.reshape(len(values), -1), np.empty((len(axes), values[0].size), np.float32)
    for start in range(0, flat.shape[1], _BLOCK):
        block = slice(start, start + _BLOCK)
        projected[:, block] = np.dot(axes / noise, flat[:, block] - centre).clip(-1e20, 1e20)
    return projected.reshape(-1, *values.shape[1:]), max(spread / noise, LEAST_SPREAD)


def _noise(sample: NDArray[Any], steps: NDArray[Any]) -> tuple[float, float]:
    """The usual step between neighbours, and the range of the middle 96% of the values."""
    sample, steps, tail = np.sort(sample), np.sort(abs(steps)), int(0.02 * len(sample))
    spread, zeros = float(sample[-1 - tail] - sample[tail]), np.searchsorted(steps, 0, "right")
    if zeros == len(steps):
        return float(np.ptp(sample)) * LEAST_NOISE or 1.0, spread
    # Most steps are 0 in counts of few photons and in drawings, where the median of the rest overstates the noise.
    usual = min(steps[(zeros + len(steps)) // 2], 4 * steps.mean())
    return max(float(usual), spread * LEAST_NOISE), spread


def input_names(ndim: int, count: int) -> list[str]:
    """The channels of the first array from `network_inputs`, for so many components."""
    each = ["value", *(f"gradient {axis}" for axis in range(ndim))]
    return ["included", *(f"{name} of component {k}" for k in range(count) for name in each)]


def network_inputs(image: Singles, spread: float) -> list[Singles]:
    """From `components`, make arrays of (features, *spatial) for the image and its coarser copies.

    Excluded pixels are 0 in all of them, as is whatever lies beyond the frame.
    """
    ndim, levels = image.ndim - 1, []
    for level in range(COARSER + 1):
        included, first = image[0] == image[0], int(level == 0)
        planes = np.zeros((first + len(image) * (ndim + first), *included.shape), np.float32)
        planes[:first] = included
        for component, features in zip(image, planes[first:].reshape(len(image), -1, *included.shape), strict=True):
            features[:first] = component * (4 / spread)
            for axis, gradient in enumerate(features[first:]):
                lines = component.swapaxes(0, axis)
                np.subtract(lines[2:], lines[:-2], out=gradient.swapaxes(0, axis)[1:-1])
                gradient *= 0.5 * 2 ** (level * ndim / 2)  # each halving cuts white noise by about this much
        for plane in planes[first:]:
            sizes = np.fmax(abs(plane), 0)  # which makes NaN 0
            sizes *= included
            sizes += 1
            np.copysign(np.log(sizes, out=sizes), plane, out=plane)
        levels.append(planes)
        image = block_means(image, [2] * ndim) if level < COARSER else image
    return levels
