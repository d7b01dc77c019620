"""Measure an image's noise before anything is known of its regions."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._engine.jit import kernel
from .._engine.tuning import T
from ._outliers import despike
from ._shading import Shading, fit_shading

Floats = NDArray[np.float64]

#: Beyond this many channels, only the combinations with the most signal over noise are kept.
MOST_CHANNELS = 6
#: The distances at which differences between pixels are measured.
LAGS = (1, 2, 3, 4, 6, 12)
#: A squared difference counts for at most this many times the mean, so that edges weigh little; a Gaussian's
#: mean square then shrinks by the second factor.
CAP, TRIM = (5.0, 0.9554), (8.0, 0.955)
#: Neighbours that are correlated by less than this are taken as independent; edges alone can give as much.
LEAST_CORRELATION = 0.12
#: Pixels in a block whose skewness and kurtosis are measured.
BLOCK = 64


class Sample(NamedTuple):
    """What is read of an image to measure its noise. Excluded pixels are NaN."""

    patches: Floats  #: (channels, patches, *spatial)
    thumbnail: Floats  #: (channels, *cells) means of cells that cover the image
    cell: tuple[int, ...]  #: the shape of those cells
    lowest: Floats  #: of each channel in the whole image
    highest: Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Noise:
    """The noise that was measured on an image.

    Attributes
    ----------
    deviation : ndarray of shape (channels,)
        Its standard deviation, in the image's units.
    correlation_area : float
        The pixels that one independent sample covers: 1 for white noise.
    correlation_lengths : tuple of float
        The same along each axis that is longer than one pixel.
    skewness, kurtosis : float
        Of the typical small block; 0 and about 3 for Gaussian noise.
    clutter : float
        How far the image typically varies beyond its noise over a few pixels, in deviations. It is 0 for flat regions.
    floor : float
        The variance, in units of the noise's, that the Gaussian model adds to each region's.
    shading : callable or None
        A smooth field that is common to all regions and is taken out, if there is one.
    sample : Sample
        The patches that all this was measured on.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> noise = skregion.analyze(np.random.default_rng(0).normal(100, 5, (128, 128))).noise
    >>> noise.deviation.round(), noise.correlation_area
    (array([5.]), 1.0)
    """

    deviation: Floats
    correlation_area: float
    correlation_lengths: tuple[float, ...]
    skewness: float
    kurtosis: float
    clutter: float
    floor: float
    neighbour_correlation: float
    quantum: float
    shading: Shading | None
    sample: Sample = dataclasses.field(repr=False)
    centre: Floats = dataclasses.field(repr=False)
    whitening: Floats = dataclasses.field(repr=False)

    @property
    def channels(self) -> int:
        """The number of independent channels that `whiten` gives."""
        return len(self.whitening)

    @property
    def ndim(self) -> int:
        """The number of spatial axes that are longer than one pixel."""
        return len(self.correlation_lengths)

    def whiten(self, values: Floats) -> Floats:
        """Turn `values`, channels first, into centred channels with independent noise of deviation 1."""
        return _whiten(values, self.centre, self.whitening)

    def standardize(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...] | None) -> Floats:
        """Whiten a tile, mend its hot and dead pixels and, if its `coordinates` are given, take out the shading."""
        white = self.whiten(values)
        despike(white, self.quantum)
        if self.shading is not None and coordinates is not None:
            white -= self.shading(coordinates)
        return white


def measure_noise(sample: Sample) -> Noise:
    patches = _without_flat_blocks(sample.patches)
    ndim = patches.ndim - 2
    centre, whitening, colouring = _channel_basis(patches)
    white = _whiten(patches, centre, whitening)
    rough = math.sqrt(max(_variogram(white, LAGS[:1], True).max(), 1e-12))
    white /= rough
    steps = np.abs(np.diff(white[0].ravel()[:4096]))
    quantum = float(steps.min(where=steps > 1e-9, initial=np.inf)) if (steps == 0).any() else 0.0
    quantum = quantum if quantum < np.inf else 0.0
    despike(white.reshape(-1, *white.shape[2:]), quantum)
    error = 2.5 / math.sqrt(max(1, np.count_nonzero(~np.isnan(white))))
    quiet = _variogram(white, LAGS[:3], True)
    rises = [_ramp(g2 / g1 - 1 - 2 * error, T["ri0"], T["ri1"]) if g2 > g1 > 0 else 0.0 for g1, g2, _ in quiet]
    # Blurred edges make the plain variogram convex, however few they are; sharp ones make it straight.
    plain = np.array([_variogram(white, LAGS[:3], None)]).sum(1)[0]
    rises = np.maximum(rises, _ramp(np.nan_to_num((plain[2] - 2 * plain[1] + plain[0]) / (plain[0] + 1e-12)) - 3 * error, T["cv0"], T["cv1"]))
    whole = _variogram(white, LAGS, False) if any(rises) else [None] * ndim
    levelled = max(_levelled(whole), _levelled(_variogram(white, LAGS[:5], True))) if any(rises) else 1.0
    variances, lengths, clutters = np.array([_fit_variogram(*axis, levelled, error) for axis in zip(quiet, whole, rises, strict=True)]).T
    variance = max(_mean_or(variances, 1.0), 1e-12)
    scale = rough * math.sqrt(variance)
    skewness, kurtosis = _shape(white)
    ties = np.mean(patches[0, ..., 1:] == patches[0, ..., :-1]) if patches.shape[-1] > 1 else 0.0
    clutter = math.sqrt(_mean_or(clutters, 0.0) / variance)
    lengths = np.nan_to_num(lengths, nan=1.0)
    area = float(np.prod(lengths))
    floor = max(0.0, T["kurt"] * (kurtosis - 3)) + 2 * ties + T["fl"] * clutter**2 + T["fa"] * (1 - 1 / area)
    return Noise(
        deviation=scale * np.sqrt((colouring**2).sum(1)),
        correlation_area=area,
        correlation_lengths=tuple(lengths.tolist()),
        skewness=skewness,
        kurtosis=kurtosis,
        clutter=clutter,
        floor=float(floor),
        quantum=quantum / math.sqrt(variance),
        neighbour_correlation=float((lengths[-1] > 1) * min(0.99, max(0, 1 - np.nan_to_num(quiet[-1, 0]) / variance))),
        shading=fit_shading(_whiten(sample.thumbnail, centre, whitening / scale), sample.cell, area),
        sample=sample,
        centre=centre,
        whitening=whitening / scale,
    )


def block_shape(shape: tuple[int, ...], pixels: int) -> tuple[int, ...]:
    """The most nearly cubic block of about this many pixels that fits in `shape`."""
    sides, left = list(shape), float(pixels)
    for rank, axis in enumerate(sorted(range(len(shape)), key=shape.__getitem__)):
        sides[axis] = min(shape[axis], round(left ** (1 / (len(shape) - rank))))
        left /= sides[axis]
    return tuple(sides)


def blocks(patches: Floats, pixels: int = BLOCK) -> Floats:
    """Cut (channels, patches, *spatial) into (channels, blocks, *sides), with about `pixels` in each block."""
    shape = patches.shape[2:]
    side = block_shape(shape, pixels)
    cropped = patches[(..., *(slice(n // s * s) for n, s in zip(shape, side, strict=True)))]
    split = cropped.reshape(*patches.shape[:2], *(k for n, s in zip(shape, side, strict=True) for k in (n // s, s)))
    order = [0, 1, *range(2, split.ndim, 2), *range(3, split.ndim, 2)]
    return split.transpose(order).reshape(len(patches), -1, *side)


def _mean_or(values: Floats, default: float) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else default


def _whiten(values: Floats, centre: Floats, whitening: Floats) -> Floats:
    centred = values - centre.reshape(-1, *[1] * (values.ndim - 1))
    if len(centre) == 1:
        centred *= whitening[0, 0]
        return centred
    return np.tensordot(whitening, centred, 1)


def _without_flat_blocks(patches: Floats) -> Floats:
    """Saturated and padded areas say nothing of the noise elsewhere."""
    cut = blocks(patches)
    pixels = cut.reshape(*cut.shape[:2], -1)
    flat = (np.fmax.reduce(pixels, 2) == np.fmin.reduce(pixels, 2)).all(0)
    if not flat.any() or flat.all() or pixels.shape[2] < BLOCK / 2:
        return patches
    flat = flat.reshape(-1, *(n // side for n, side in zip(patches.shape[2:], cut.shape[2:], strict=True)))
    nearest = (np.minimum(np.arange(n) // side, n // side - 1) for n, side in zip(patches.shape[2:], cut.shape[2:], strict=True))
    return np.where(flat[(slice(None), *np.ix_(*nearest))], np.nan, patches)


def _channel_basis(patches: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the centre, a matrix that whitens the noise up to a factor, and the matrix that undoes it."""
    pixels = patches.reshape(len(patches), -1)
    pixels = pixels[:, ~np.isnan(pixels[0])]
    pixels = pixels[:, :: max(1, pixels.shape[1] // (4096 + 10 * len(pixels)))]
    centre = np.partition(pixels, pixels.shape[1] // 2, axis=1)[:, pixels.shape[1] // 2]
    centred = pixels - centre[:, None]
    spread = np.abs(centred).max(1)
    varying = spread > 0
    if len(patches) == 1 or not varying.any():
        whitening = np.eye(1, len(patches)) / (spread[0] or 1.0)
        return centre, whitening, spread[:, None]
    scaling = varying / np.where(varying, spread, 1)
    scaled = centred * scaling[:, None]
    power, axes = np.linalg.eigh(np.cov(scaled, bias=True))
    kept = power > 1e-13 * power[-1]  # duplicated and constant channels add nothing
    basis = (axes[:, kept] / np.sqrt(power[kept])).T * scaling
    differences = basis @ _differences(patches, int(T["lag"]))
    covariance = np.eye(len(basis))
    if differences.shape[1] > 2 * len(basis):
        weights = np.ones(differences.shape[1])
        for _ in range(4):  # differences across edges count less and less
            covariance = (differences * weights) @ differences.T / len(weights) + 1e-12 * np.eye(len(basis))
            distances = ((np.linalg.inv(covariance) @ differences) * differences).sum(0)
            weights = np.minimum(1, (len(basis) + 2 * math.sqrt(2 * len(basis))) / np.maximum(distances, 1e-12)) ** T["wp"]
    noise, axes = np.linalg.eigh(covariance)  # all directions vary alike in all, so the least noisy has most signal
    whitening = (axes / np.sqrt(noise)).T @ basis
    return centre, whitening[: int(T["most"])], np.linalg.pinv(whitening)


def _differences(patches: Floats, lag: int) -> Floats:
    """A few thousand differences between pixels up to `lag` apart along any axis, as (channels, differences)."""
    found = []
    for axis in range(2, patches.ndim):
        lines = np.moveaxis(patches, axis, 1)
        step = min(lag, max(1, lines.shape[1] // 4))
        skip = max(1, patches[0].size // (2048 + 5 * len(patches)))
        found.append((lines[:, step::skip] - lines[:, :-step:skip]).reshape(len(patches), -1))
    differences = np.concatenate(found, axis=1)
    return differences[:, ~np.isnan(differences[0])]


def _variogram(white: Floats, lags: tuple[int, ...], drop: bool) -> Floats:
    """Half the robust mean square of the differences at each lag along each axis; NaN where there are too few."""
    gamma = np.full((white.ndim - 2, len(lags)), np.nan)
    flat, squares = white.reshape(len(white), -1), np.empty(white[0].size, np.float32)
    for axis, length in enumerate(white.shape[2:]):
        stride = math.prod(white.shape[axis + 3 :])
        for k, lag in enumerate(lags):
            if lag == 1 or 2 * lag <= length:
                count = _squared_differences(flat, length * stride, lag * stride, squares)
                if lag == 1:
                    quantum = float(squares[: min(count, 4096)].min(where=squares[: min(count, 4096)] > 1e-20, initial=np.inf))
                if count >= (1 if lag == 1 else 100):
                    gamma[axis, k] = _robust_mean(squares[:count], len(white), drop, quantum) / 2
    return gamma if not np.isnan(gamma).all() else np.zeros_like(gamma)


def _fit_variogram(quiet: Floats, gamma: Floats | None, rise: float, levelled: float, error: float) -> tuple[float, float, float]:
    """Split one axis's variogram into noise, which levels off, and the scene, which keeps rising.

    Return the noise's variance and correlation length, and the variance that clutter adds over six pixels. `error`
    is the relative sampling error of the variogram.
    """
    g1, g2, g3 = quiet if gamma is None or not rise else gamma[:3]
    if not g1 > 0 or np.isnan(g3):
        return g1, 1.0, 0.0
    # A bend at the start is correlation between neighbours: edges and slopes give none.
    bend = 2 * g2 - g1 - g3
    variance, length = (g1 + bend, 1 + 2 * bend / (g1 + bend)) if bend > max(T["bend"], 3 * error) * g1 else (g1, 1.0)
    if gamma is None or not rise or g2 <= g1:
        return variance, length, 0.0
    g4, g6, g12 = gamma[3:]
    g4 = g3 if np.isnan(g4) else g4
    g6 = g4 if np.isnan(g6) else g6
    slope = 0.0 if np.isnan(g12) else max(0.0, (g12 - g6) / 6)
    sill = max(g1, g6 - 6 * slope)
    correlations = 1 - (np.array([g1, g2, g3, g4]) - slope * np.arange(1, 5)) / sill
    variance, length = g1 * (variance / g1) ** (1 - rise), length ** (1 - rise)
    variance *= max(1, sill / variance) ** levelled
    length *= max(1, (1 + 2 * float(correlations.clip(0, 1) @ [1, 1, 1, 1.5])) / length) ** levelled
    return variance, length, rise * (1 - levelled) * max(0.0, g6 - variance)


def _levelled(gamma: Floats) -> float:
    """From 1 if the variogram has all but stopped rising within its reach, as noise does, to 0 if it goes on."""
    known = gamma[np.isnan(gamma).sum(1) == np.isnan(gamma).sum(1).min()].sum(0)
    slopes = np.diff(known) / np.diff(LAGS[: len(known)])
    if np.isnan(slopes[3]) or not slopes[:2].max() > 0.2 * np.nanmin(gamma[:, 0]):
        return 0.0
    return 1 - _ramp(np.nanmin(slopes[3:]) / slopes[:2].max(), T["lv0"], T["lv1"])


def _ramp(value: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (value - start) / (end - start)))


def _shape(white: Floats) -> tuple[float, float]:
    """The median skewness and kurtosis of small blocks, most of which lie within one region."""
    sizes, _, variances, skewness, kurtosis = block_moments(blocks(white))
    usable = (variances > 1e-12) & (sizes >= max(4, sizes.max() / 2))
    if not usable.any():
        return 0.0, 3.0
    # The kurtosis of n Gaussian values has a median of about 3 - 12 / n.
    return float(np.median(skewness[usable])), float(np.median(kurtosis[usable] + 12 / sizes[usable]))


def block_moments(cut: Floats) -> Floats:
    """The size, mean, variance, skewness and kurtosis of each of (channels, blocks, *sides), leaving out NaN."""
    values = cut.reshape(cut.shape[0] * cut.shape[1], -1)
    moments = np.empty((5, len(values)))
    _block_moments(np.ascontiguousarray(values), moments)
    return moments


@kernel
def _block_moments(values: Floats, out: Floats) -> None:
    for block in range(len(values)):
        line, size, total, second, third, fourth = values[block], 0.0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(line)):
            size, total = (size, total) if np.isnan(line[i]) else (size + 1, total + line[i])
        for i in range(len(line)):
            deviation = 0.0 if np.isnan(line[i]) else line[i] - total / size
            second, third, fourth = second + deviation**2, third + deviation**3, fourth + deviation**4
        variance = second / size
        out[0, block], out[1, block], out[2, block] = size, total / size, variance
        out[3, block], out[4, block] = third / size / (variance * math.sqrt(variance)), fourth / size / variance**2


@kernel
def _squared_differences(values: Floats, period: int, offset: int, out: NDArray[np.float32]) -> int:
    count = 0
    for start in range(0, values.shape[1], period):
        line = out[count : count + period - offset]
        for i in range(len(line)):
            line[i] = 0
        for channel in range(len(values)):
            first, second = values[channel][start:], values[channel][start + offset :]
            for i in range(len(line)):
                line[i] += (first[i] - second[i]) ** 2
        for square in line:
            out[count] = square
            count += not np.isnan(square)
    return count


def _robust_mean(squares: NDArray[np.float32], channels: int, drop: bool | None, quantum: float) -> float:
    """The mean square a channel. Squares over a multiple of the result count as that much, or with `drop` not at all."""
    cap, shortfall = TRIM if drop else CAP
    cap = 1 + (cap - 1) / math.sqrt(channels)
    mean, share = _mean_under(squares, np.inf)
    for _ in range(0 if drop is None else 50):
        limit = max(cap * mean, 9.5 * quantum)  # counts may be mostly zeros
        previous, (mean, share) = mean, _mean_under(squares, limit)
        if not drop:  # solve mean = capped mean for this share, if that has a solution
            left = 1 - cap * (1 - share) / shortfall
            mean = share * mean / shortfall / left if left > 0.1 and limit == cap * previous else share * mean + (1 - share) * limit
        if previous - mean <= 0.03 * mean:
            break
    return mean / channels / (shortfall if drop else 1)


@kernel
def _mean_under(squares: NDArray[np.float32], limit: float) -> tuple[float, float]:
    """The mean and the share of the squares up to `limit`."""
    total, count, bound = np.float32(0), np.float32(0), np.float32(limit)
    for i in range(len(squares)):
        total += squares[i] if squares[i] <= bound else np.float32(0)
        count += np.float32(1) if squares[i] <= bound else np.float32(0)
    return float(total / count), count / len(squares)
