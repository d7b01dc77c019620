"""A smooth field of light, or of a coil's bias, which is found as the one whose removal sharpens the histogram most.

With b a polynomial of the position, a value z is corrected to ``(z - b * u) / (1 + gain * b)``, where u is the first
principal axis. So the light may add to the image (a gain of 0) or multiply it.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from .._core.arrays import Floats
from .._core.image import Window
from .looks import CONSTANT, Look, Points

DEGREE = 3
#: What a field of each degree must lower the histogram's entropy by, in nats: about that share of the classes'
#: deviation. A higher degree costs more, since it can also mimic how the classes lie.
EVIDENCE = (0.06, 0.15, 0.24)
#: The nats by which a less usual kind of light must do better than a more usual one.
TIE = 0.01
#: The steps in which the histogram is sharpened, for each kind and degree of light.
STEPS = 2
#: The most bins in a histogram.
_BINS = 2000
#: Each step of sharpening is lengthened by the best of these factors, since by itself it falls short.
_STRIDES = (1.5, 4, 10)
#: The light falls nowhere below this share of its mean.
_DIMMEST = 0.1


class Light(NamedTuple):
    coefficients: Floats  #: of the products of powers of the position, with one axis for each of the image's
    gain: float

    def removed(self, seen: Any, field: NDArray[Any]) -> Any:
        """A `Look` or `Points` without the light, whose `field` there is given."""
        scale = 1 / (1 + self.gain * field).clip(_DIMMEST)
        values, smooth = seen.values * scale, seen.smooth * scale
        values[0] -= field * scale
        smooth[0] -= field * scale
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


def find_light(pairs: Points, zero: float) -> Light | None:
    """From a sample of pairs. The start is the field that explains their differences, which steps do not mislead.

    `zero` is the first component of a pixel whose channels are all 0.
    """
    first, second = pairs.paired()
    pairs = pairs.take((np.minimum(first.variance, second.variance) > CONSTANT).repeat(2))
    powers = _powers(len(pairs.positions))
    if np.count_nonzero(pairs.along_first_axis()) < 15 * len(powers):
        return None
    basis, x, weights = _basis(pairs.positions, powers[1:]), pairs.smooth[0], pairs.weights * pairs.purity()
    slopes, width = _explain_differences(x, basis), np.sqrt(pairs.noise()[1]) / 2
    some = pairs.along_first_axis()
    basis, x, weights = basis[:, some], x[some], weights[some] / weights[some].sum()
    means = basis @ weights
    basis = basis - means[:, None]
    histogram = _Histogram(x, basis, weights, width)
    even = least = histogram.entropy(0 * slopes, 0)
    coefficients = histogram.sharpen(slopes * (histogram.entropy(slopes, 0) < even), 0)
    if even - histogram.entropy(coefficients, 0) < EVIDENCE[0] / 2:
        return None
    # The light multiplies the values about their true zero, or about the darkest level, or it adds to them.
    darkest = min(np.quantile(x, 0.02), 0) - 4 * width
    gains = [-1 / zero] * bool(zero < darkest) + [-1 / darkest, 0.0]
    tries = [(histogram.sharpen(coefficients, gain), gain) for gain in gains]
    found, (coefficients, gain) = (
        None,
        tries[np.argmin([histogram.entropy(*each) + TIE * k for k, each in enumerate(tries)])],
    )
    most = even - histogram.entropy(coefficients, gain) + TIE
    for degree in (degree for degree in range(DEGREE, 0, -1) if EVIDENCE[degree - 1] < most):
        terms = basis[: np.count_nonzero(powers[1:].sum(1) <= degree)]
        field = coefficients @ basis[: len(coefficients)]
        coefficients = histogram.sharpen(np.linalg.lstsq(terms * weights @ terms.T, terms * weights @ field)[0], gain)
        if (cost := histogram.entropy(coefficients, gain) + EVIDENCE[degree - 1]) < least:
            least, found = cost, Light(np.zeros((DEGREE + 1,) * powers.shape[1]), float(gain))
            found.coefficients[tuple(powers[: len(terms) + 1].T)] = np.r_[
                -coefficients @ means[: len(terms)], coefficients
            ]
    return found


def _powers(ndim: int) -> NDArray[np.intp]:
    return np.array(
        sorted((each for each in itertools.product(range(DEGREE + 1), repeat=ndim) if sum(each) <= DEGREE), key=sum)
    )


def _basis(positions: Floats, powers: NDArray[np.intp]) -> Floats:
    table = list(itertools.accumulate([positions] * DEGREE, np.multiply, initial=np.ones_like(positions)))
    return np.array([math.prod(table[power][axis] for axis, power in enumerate(term)) for term in powers])


def _explain_differences(x: Floats, basis: Floats) -> Floats:
    """Regress the pairs' differences on the basis's, with weights that vanish for a pair across an edge."""
    differences, design, coefficients = x[1::2] - x[::2], basis[:, 1::2] - basis[:, ::2], np.zeros(len(basis))
    for _ in range(3):
        residuals = abs(differences - coefficients @ design)
        weighted = design / (1 + (residuals / (4 * np.quantile(residuals, 0.4) + 1e-6)) ** 2) ** 2
        coefficients[:] = np.linalg.solve(weighted @ design.T + 1e-4 * np.eye(len(basis)), weighted @ differences)
    return coefficients


class _Histogram(NamedTuple):
    """Of the values `x` without the light, whose coefficients multiply the first rows of the `basis`."""

    x: Floats
    basis: Floats
    weights: Floats
    width: float  #: of a bin

    def corrected(self, coefficients: Floats, gain: float) -> tuple[Floats, Floats, NDArray[np.intp]]:
        """The values, what they were divided by, and their bins."""
        field = coefficients @ self.basis[: len(coefficients)]
        scale = (1 + gain * field).clip(_DIMMEST)
        x = (self.x - field) / scale
        return x, scale, ((x - x.min()) / self.width).clip(0, _BINS).astype(np.intp)

    def entropy(self, coefficients: Floats, gain: float) -> float:
        """In the units of the uncorrected values, so that shrinking them gains nothing."""
        _, scale, bins = self.corrected(coefficients, gain)
        shares = np.convolve(np.bincount(bins, self.weights), [1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16])
        return float((self.weights @ np.log(scale) if gain else 0) - shares @ np.log(shares + 1e-300))

    def sharpen(self, coefficients: Floats, gain: float) -> Floats:
        """Bring together the corrected values of all pairs of pixels that are already close.

        Each step is least squares over those pairs, weighted by a Gaussian of their difference. Sums over the bins
        stand for the pairs, so that the cost is linear in the pixels.
        """
        for _ in range(STEPS):
            x, scale, bins = self.corrected(coefficients, gain)
            design = self.basis[: len(coefficients)] * ((1 + gain * x) / scale)
            weighted = design * self.weights
            sums = np.array([np.bincount(bins, each) for each in (self.weights, self.weights * x, *weighted)])
            root = np.sqrt(gaussian_filter1d(sums[0], 2, mode="constant") + 1e-12)  # so that a rare class counts too
            sums = sums / root
            near = gaussian_filter1d(sums, 2, mode="constant")
            own = weighted * (near[0] / root)[bins]
            matrix = own @ design.T - sums[2:] @ near[2:].T + 1e-4 * np.eye(len(design))
            step = np.linalg.solve(matrix, own @ x - sums[2:] @ near[1])
            coefficients = min(
                (coefficients + stride * step for stride in _STRIDES), key=lambda each: self.entropy(each, gain)
            )
        return coefficients
