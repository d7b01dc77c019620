"""What is measured round each pixel, and the sample of pixels and of pairs of them to which the classes are fitted."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Singles
from .._core.image import Window
from .._core.pyramid import pick
from .smoothing import Averager

#: The widths of smoothing that are compared, in pixels.
WIDTHS = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 5.6)
#: By number of axes, the least width that is used. Each averages four to twelve pixels.
LEAST_WIDTH = {1: 1.5, 2: 1.0, 3: 0.5}
#: The two pixels of a pair lie this many widths apart, so that their smoothed noise is independent.
LAG = 3.5
#: The most extreme pixels of a window, which join the sample so that a rare bright or dark class is not missed.
EXTREMES = 48
#: Below this local variance, in units of the noise's, a place is constant.
CONSTANT = 1e-3


class Look(NamedTuple):
    """A window of an image, in the classes' units."""

    values: Singles  #: (components, *spatial), and 0 where excluded
    smooth: Singles  #: their local means
    variance: Singles  #: (*spatial): their local variance, summed over the components
    gradient: Singles  #: (*spatial): the square of the local means' change over one width
    included: NDArray[np.bool_]


def look_at(values: Singles, included: NDArray[np.bool_], sigmas: Floats) -> Look:
    average = Averager(included, sigmas)
    smooth, gradient = average(values), np.zeros(included.shape, np.float32)
    for axis, sigma in enumerate(sigmas):
        lines, valid = np.moveaxis(smooth, axis + 1, 1), np.moveaxis(included, axis, 0)
        change = _squares(lines[:, 2:] - lines[:, :-2]) * (valid[2:] & valid[:-2])
        np.moveaxis(gradient, axis, 0)[1:-1] += change * np.float32(max(sigma, sigmas.max() / 2) ** 2 / 4)
    return Look(values, smooth, np.maximum(average(_squares(values)) - _squares(smooth), 0), gradient, included)


def _squares(planes: Singles) -> Singles:
    return np.einsum("i...,i...->...", planes, planes)


def best_width(values: Singles, included: NDArray[np.bool_], steps: Floats) -> float:
    """A width of smoothing that suits the noise: it grows with the one at which neighbours best predict a pixel."""
    places, least, best = pick(included, 20_000), np.inf, WIDTHS[0]
    for width in WIDTHS:
        average = Averager(included, width / steps)
        others = np.maximum(1 - average.own * average.gain.ravel()[places], 0.01)
        error = np.mean(((values[0] - average(values[0])).ravel()[places] / others) ** 2)
        if error >= least:
            break
        least, best = error, width
    return max(LEAST_WIDTH[included.ndim], 1.5 * (best - 0.5))


class Points(NamedTuple):
    """Pixels, along the last axis of each array."""

    raw: Floats  #: (channels, points), in the image's units
    values: Floats
    smooth: Floats
    variance: Floats
    gradient: Floats
    positions: Floats  #: (axes, points), from -1 to 1 across the image
    weights: Floats  #: the pixels that each stands for

    def take(self, index: NDArray[np.integer] | NDArray[np.bool_] | slice) -> Points:
        return Points(*(array[..., index] for array in self))

    def paired(self) -> tuple[Points, Points]:
        """In a sample of pairs, the two of a pair follow each other."""
        return self.take(slice(0, None, 2)), self.take(slice(1, None, 2))

    def extreme(self) -> NDArray[np.bool_]:
        """Which points are extremes, and so paired with themselves. They are pure, since a mixture lies between two."""
        alike = (self.positions[:, :-1:2] == self.positions[:, 1::2]).all(0).repeat(2)
        return np.pad(alike, (0, len(self.weights) % 2))

    def along_first_axis(self) -> NDArray[np.bool_]:
        """Which points belong to the pairs along the first axis. Those alone cover the image evenly."""
        return (self.positions[0, :-1:2] != self.positions[0, 1::2]).repeat(2)

    def noise(self) -> tuple[float, float]:
        """The usual local variance and squared gradient, leaving out constant places."""
        varying = self.variance > CONSTANT
        if not varying.any():
            return CONSTANT, CONSTANT
        variance, gradient = (max(float(np.median(x[varying])), CONSTANT) for x in (self.variance, self.gradient))
        return variance, gradient

    def purity(self) -> Floats:
        """Near 1 within a class, and small on edges, thin lines and specks, where smoothing mixes classes."""
        variance, gradient = self.noise()
        return variance / np.maximum(self.variance, variance) / np.sqrt(1 + self.gradient / gradient)


def joined(parts: Sequence[Points]) -> Points:
    return Points(*(np.concatenate(arrays, -1) for arrays in zip(*parts, strict=True)))


def points_at(
    raw: Floats, look: Look, places: NDArray[np.intp], window: Window, shape: tuple[int, ...], weights: Floats
) -> Points:
    at = np.unravel_index(places, look.included.shape)
    positions = np.array([(2 * (k + span.start) + 1) / n - 1 for k, span, n in zip(at, window, shape, strict=True)])
    planes = (
        array.reshape(*array.shape[: -len(shape)], -1).take(places, -1).astype(float) for array in (raw, *look[:4])
    )
    return Points(*planes, positions, weights)  # type: ignore[call-arg]


def pick_pairs(look: Look, sigmas: Floats, count: int) -> tuple[NDArray[np.intp], Floats]:
    """About `count` pairs of pixels along the axes, as flat indices in turn, and the pixels that each stands for."""
    included, shape = look.included, look.included.shape
    # A constant background is sampled apart, so that it does not thin the sample of the rest.
    varying = included & (look.variance > CONSTANT)
    parts = [
        (part, pick(part, number // len(shape)))
        for part, number in ((varying, count), (included & ~varying, count // 8))
    ]
    distances = np.where(varying, _squares(look.smooth), 0).ravel()
    extremes = np.flatnonzero(distances > np.quantile(np.r_[0, distances[parts[0][1]]], 0.998))
    extremes = extremes[np.argsort(distances[extremes], kind="stable")[-EXTREMES:]]
    centres = np.concatenate([places for _, places in parts])
    weights = np.concatenate(
        [np.full(len(places), np.count_nonzero(part) / max(1, len(places))) for part, places in parts]
    )
    at, pairs = np.array(np.unravel_index(centres, shape)), [np.stack([extremes, extremes], 1)]
    for axis, sigma in enumerate(sigmas):
        offset = np.eye(len(shape), dtype=int)[axis, :, None] * int(np.ceil(LAG * sigma / 2))
        ends = np.stack([np.ravel_multi_index(tuple(at + way * offset), shape, "clip") for way in (-1, 1)], 1)
        pairs.append(np.where(included.ravel()[ends], ends, centres[:, None]))
    weights = np.r_[np.ones(len(extremes)), np.tile(weights / len(shape), len(shape))]
    return np.concatenate(pairs).ravel(), weights.repeat(2) / 2
