"""A smooth field of light, or of a coil's bias, which is found as the one whose removal sharpens the histogram most.

With b a cubic polynomial of the position, a value z is corrected to ``z - b * (u + gain * z)``, where u is the first
principal axis. So the light may add to the image (a gain of 0), multiply it, or do anything between.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from .._core.arrays import Floats
from .._core.image import Window
from .looks import CONSTANT, Look, Points

DEGREE = 3
#: The light is kept if it lowers the histogram's entropy by this many nats: about 14% of the classes' deviation.
EVIDENCE = 0.15
#: The gains that are tried, as shares of that which leaves the darkest level unchanged.
GAINS = (0.15, 0.3, 0.5, 0.75, 1.0)
#: The steps in which the histogram is sharpened, before the gain is chosen and after.
STEPS = 5
#: The most bins in a histogram.
_BINS = 2000


class Light(NamedTuple):
    coefficients: Floats  #: of the products of powers of the position, with one axis for each of the image's
    gain: float

    def removed(self, seen: Any, field: NDArray[Any]) -> Any:
        """A `Look` or `Points` without the light, whose `field` there is given."""
        scale = (1 - self.gain * field).clip(0.1)
        values, smooth = seen.values * scale, seen.smooth * scale
        values[0] -= field
        smooth[0] -= field
        return seen._replace(
            values=values, smooth=smooth, variance=seen.variance * scale**2, gradient=seen.gradient * scale**2
        )


def evenly_lit(look: Look, light: Light | None, window: Window, shape: tuple[int, ...]) -> Look:
    if light is None:
        return look
    field = light.coefficients
    for span, length in zip(window, shape, strict=True):
        field = np.tensordot(
            field, np.vander((2 * np.arange(span.start, span.stop) + 1) / length - 1, DEGREE + 1, True), (0, 1)
        )
    return light.removed(look, field.astype(np.float32) * look.included)


def evenly_lit_points(points: Points, light: Light | None) -> Points:
    if light is None:
        return points
    powers = _powers(len(points.positions))
    return light.removed(points, light.coefficients[tuple(powers.T)] @ _basis(points.positions, powers))


def find_light(pairs: Points) -> Light | None:
    """From a sample of pairs. The start is the field that explains their differences, which steps do not mislead."""
    first, second = pairs.paired()
    pairs = pairs.take((np.minimum(first.variance, second.variance) > CONSTANT).repeat(2))
    powers = _powers(len(pairs.positions))
    if len(pairs.weights) < 30 * len(powers):
        return None
    basis, x, weights = _basis(pairs.positions, powers[1:]), pairs.smooth[0], pairs.weights * pairs.purity()
    weights, width = weights / weights.sum(), np.sqrt(pairs.noise()[1])
    means = basis @ weights
    basis -= means[:, None]

    def entropy(coefficients: Floats, gain: float) -> float:
        field = coefficients @ basis
        return _entropy(x - field * (1 + gain * x), weights, width) - weights @ np.log((1 - gain * field).clip(1e-3))

    slopes, none = _explain_differences(x, basis), np.zeros(len(basis))
    even = entropy(none, 0)
    coefficients = _sharpen(x, basis, weights, width, slopes if entropy(slopes, 0) < even else none)
    if even - entropy(coefficients, 0) < EVIDENCE / 3:
        return None
    darkest = min(np.quantile(x, 0.02), 0) - 2 * width
    gain = min((0, *np.divide(GAINS, -darkest)), key=lambda gain: entropy(coefficients, gain))
    coefficients = _sharpen(x, basis * (1 + gain * x), weights, width, coefficients)
    if even - entropy(coefficients, gain) < EVIDENCE:
        return None
    table = np.zeros((DEGREE + 1,) * powers.shape[1])
    table[tuple(powers.T)] = np.r_[-coefficients @ means, coefficients]
    return Light(table, float(gain))


def _powers(ndim: int) -> NDArray[np.intp]:
    return np.array([each for each in itertools.product(range(DEGREE + 1), repeat=ndim) if sum(each) <= DEGREE])


def _basis(positions: Floats, powers: NDArray[np.intp]) -> Floats:
    table = np.cumprod([np.ones_like(positions), *[positions] * DEGREE], axis=0)
    return np.prod([table[powers[:, axis], axis] for axis in range(len(positions))], axis=0)


def _explain_differences(x: Floats, basis: Floats) -> Floats:
    """Regress the pairs' differences on the basis's, with weights that vanish for a pair across an edge."""
    differences, design, coefficients = x[1::2] - x[::2], basis[:, 1::2] - basis[:, ::2], np.zeros(len(basis))
    for _ in range(3):
        residuals = abs(differences - coefficients @ design)
        weighted = design / (1 + (residuals / (4 * np.quantile(residuals, 0.4) + 1e-6)) ** 2) ** 2
        coefficients = np.linalg.solve(weighted @ design.T + 1e-4 * np.eye(len(basis)), weighted @ differences)
    return coefficients


def _bins(x: Floats, width: float) -> NDArray[np.intp]:
    return ((x - x.min()) / width).clip(0, _BINS).astype(np.intp)


def _entropy(x: Floats, weights: Floats, width: float) -> float:
    shares = np.convolve(np.bincount(_bins(x, width / 2), weights), [1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16])
    return float(-shares @ np.log(shares + 1e-300))


def _sharpen(x: Floats, design: Floats, weights: Floats, width: float, coefficients: Floats) -> Floats:
    """Bring together the corrected values of all pairs of pixels that are already close.

    Each step is least squares over those pairs, weighted by a Gaussian of their difference. Sums over the bins of a
    histogram stand for the pairs, so that the cost is linear in the pixels.
    """
    weighted = design * weights
    for _ in range(STEPS):
        corrected = x - coefficients @ design
        bins = _bins(corrected, width)
        sums = np.array([np.bincount(bins, each) for each in (weights, weights * corrected, *weighted)])
        scale = np.sqrt(gaussian_filter1d(sums[0], 2, mode="constant") + 1e-12)  # so that a rare class counts too
        sums /= scale
        near = gaussian_filter1d(sums, 2, mode="constant")
        own = weighted * (near[0] / scale)[bins]
        matrix = own @ design.T - sums[2:] @ near[2:].T + 1e-4 * np.eye(len(design))
        coefficients = coefficients + 1.5 * np.linalg.solve(matrix, own @ corrected - sums[2:] @ near[1])
    return coefficients
