"""Tell noise from scene by how differences between pixels grow with distance.

Noise levels off within a few pixels, and the scene keeps rising. Sharp edges are outliers among the differences, and
are left out. What rises all the same is clutter: texture, shading and blur that is neither noise nor a region.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.jit import kernel

Floats = NDArray[np.float64]

#: The distances at which differences are measured.
LAGS = np.array([1, 2, 3, 4, 6, 12])
#: The three estimates of the mean square: of all squares, with the large ones capped, and with those left out.
PLAIN, CAPPED, QUIET = range(3)
#: A square is large beyond these multiples of the result; either way a Gaussian's mean square shrinks by the third.
CAP, TRIM, SHORTFALL = 5.0, 8.0, 0.955
#: The least bend at the first lag, as a share of the variance, that is taken for correlation.
LEAST_BEND = 0.05
#: Each pair says where a sign starts to count and where it counts in full: the quiet variogram's rise from lag 1 to
#: 2 (faint sharp edges give up to the first), the plain one's convexity, and the last slope over the steepest.
RISE, CONVEXITY, STILL_RISING = (0.07, 0.17), (0.03, 0.1), (0.12, 0.22)
#: That last ratio is divided by the square of how smoothly the variogram starts, up to this.
MOST_SMOOTHNESS = 3.5
#: Noise is uniform if capping its differences and leaving them out agree within the first factor. Beyond the second
#: the quiet ones speak for only a part of the image, and the capped ones must level off too.
UNIFORM, PATCHY = 1.25, 1.6
#: The plain variogram is less sure as far as large differences make it exceed the quiet one, up to this factor.
HEAVIEST = 4.0
#: With more equal neighbours than this share, the order of values no longer shows whether they are dependent.
MOST_TIES = 0.2
#: The most times that a pixel is taken to have been repeated along an axis.
MOST_ENLARGED = 8.0


class Structure(NamedTuple):
    variance: float
    lengths: Floats  #: the pixels that one independent sample covers along each axis
    neighbour_correlation: float  #: along the last axis
    clutter: float  #: what else varies over six pixels, as a variance
    blur: float  #: from 0 for sharp edges to 1


def measure_structure(white: Floats, ties: float) -> Structure:
    """Measure patches of shape (channels, patches, *spatial) whose channels are alike and independent."""
    error = 2.5 / math.sqrt(max(1, int(np.count_nonzero(~np.isnan(white)))))  # of a variogram's value, relatively
    plain, _, quiet = variogram(white, LAGS[:3], (PLAIN, QUIET))
    first = quiet[:, 0]
    if not np.nanmax(first, initial=0) > 0:
        return Structure(1.0, np.ones(len(first)), 0.0, 0.0, 0.0)
    with np.errstate(invalid="ignore", divide="ignore"):
        # A bend at the start is correlation between neighbours: edges and slopes give none.
        bend = 2 * quiet[:, 1] - first - quiet[:, 2]
        dependent = np.array([ties > MOST_TIES or _turns_seldom(white, axis) for axis in range(2, white.ndim)])
        bend = np.where(dependent & (bend > max(LEAST_BEND, 3 * error) * first), bend, 0)
        variances, lengths = first + bend, np.nan_to_num(1 + 2 * bend / (first + bend), nan=1.0)
        rises = dependent * ramp(quiet[:, 1] / first - 1 - 2 * error, RISE)
        # What blurred edges add to the variogram is convex, however few they are; what sharp ones add is straight.
        growth = np.diff((plain - quiet).sum(0)) / plain[:, 0].sum()
        tails = min(HEAVIEST, plain[:, 0].sum() / first.sum())
        blur = ramp(growth[1] - growth[0] - 3 * error * tails, CONVEXITY) * (growth[0] > 0)  # stripes fall, then rise
    clutter = 0.0
    if rises.any() or blur:
        _, capped, quiet = variogram(white, LAGS, (CAPPED, QUIET))
        unevenness = np.nansum(capped[:, 0]) / np.nansum(first)
        levelled = _levelled(quiet, rises, unevenness < UNIFORM) * (1 - blur)
        if unevenness > PATCHY:  # a calm sky is not the noise of a photograph
            levelled = min(levelled, _levelled(capped, rises, False))
        for axis, rise in enumerate(np.maximum(rises, blur)):
            sill, length = _sill(quiet[axis]) if rises[axis] else (first[axis], 1.0)
            sill, length = max(sill, variances[axis]), max(length, lengths[axis])
            if rise:
                short = (variances[axis] / first[axis]) ** (1 - rise) if first[axis] else 1.0
                variances[axis] = (first[axis] * short) ** (1 - levelled) * sill**levelled
                lengths[axis] = lengths[axis] ** ((1 - rise) * (1 - levelled)) * length**levelled
                clutter += rise * (1 - levelled) * max(0.0, np.nanmax(capped[axis, :5]) - variances[axis]) / len(first)
    # Noise has one variance along all axes. If it is white along one, what another adds to that is stripes.
    white_variance = np.min(variances[~dependent & (variances > 0)], initial=np.inf)
    striped = variances > 2 * white_variance
    variances[striped], lengths[striped] = white_variance, 1.0
    variance, clutter = float(np.nanmean(variances)), clutter * (not striped.any())
    return Structure(
        variance, lengths, min(0.99, 1 - first[-1] / variances[-1]) if lengths[-1] > 1 else 0.0, clutter, float(blur)
    )


def ramp(value: Floats, span: tuple[float, float]) -> Floats:
    """0 up to the span's start and for NaN, and 1 from its end."""
    return np.fmin(1.0, np.fmax(0.0, (value - span[0]) / (span[1] - span[0])))


def _turns_seldom(white: Floats, axis: int) -> bool:
    """Independent values of any distribution turn at two pixels in three. Do these turn clearly less often?"""
    lines = white.swapaxes(0, axis)
    up, down = lines[1:] > lines[:-1], lines[1:] < lines[:-1]
    turns = np.count_nonzero(up[1:] & down[:-1] | down[1:] & up[:-1])
    runs = np.count_nonzero(up[1:] & up[:-1] | down[1:] & down[:-1])
    return bool(turns < 2 / 3 * (turns + runs) - 2.5 * math.sqrt(8 / 45 * (turns + runs)))


def _levelled(gamma: Floats, rises: Floats, uniform: bool) -> float:
    """From 1 if the variogram has all but stopped rising within its reach, as noise does, to 0 if it goes on."""
    slopes = np.diff(gamma[rises > 0]) / np.diff(LAGS)
    last = np.fmin.reduce(slopes[:, 3:], axis=1)
    steepest = np.fmax.reduce(slopes[:, :2], axis=1)[~np.isnan(last)].sum()
    if not steepest > 0.25 * np.nanmin(gamma[:, 0]):
        return 0.0
    # A scene seldom starts as smoothly as filtered noise does, so the smoother the start, the more may follow it.
    start = max(gamma[rises > 0, 0][~np.isnan(last)].sum(), steepest / math.sqrt(MOST_SMOOTHNESS))
    smoothness = max(1.0, steepest / start) ** (2 * uniform)
    return float(1 - ramp(np.nansum(last) / steepest / smoothness, STILL_RISING))


def _sill(gamma: Floats) -> tuple[float, float]:
    """The level that one axis's variogram reaches, less what the scene adds in a line, and the correlation length."""
    lags = LAGS[~np.isnan(gamma)]
    gamma = gamma[~np.isnan(gamma)]
    slopes = np.diff(gamma) / np.diff(lags)
    slope = max(0.0, slopes[3:].min()) if len(slopes) > 3 else 0.0
    noise = (gamma - slope * lags)[:5]
    correlations = (1 - noise / max(noise.max(), 1e-300)).clip(0, 1)[:4]
    return float(noise.max()), 1 + 2 * float(correlations @ [1, 1, 1, 1.5][: len(correlations)])


def variogram(white: Floats, lags: NDArray[np.intp], kinds: tuple[int, ...]) -> Floats:
    """Half the mean square difference a channel, as (kind, axis, lag); NaN if not asked for or too few."""
    gamma = np.full((3, white.ndim - 2, len(lags)), np.nan)
    flat, squares = white.reshape(len(white), -1), np.empty(white[0].size, np.float32)
    for axis, length in enumerate(white.shape[2:]):
        stride = math.prod(white.shape[axis + 3 :])
        for k, lag in enumerate(lags.tolist()):
            count = _squared_differences(flat, length * stride, lag * stride, squares) if 2 * lag <= length else 0
            if count >= (100 if k else 1):
                for kind in kinds:
                    gamma[kind, axis, k] = _mean_square(squares[:count], len(white), kind) / 2
    return gamma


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
        missing = 0
        for i in range(len(line)):
            missing += np.isnan(line[i])
        if missing:
            for square in line:
                out[count] = square
                count += not np.isnan(square)
        else:
            count += len(line)
    return count


@kernel
def _mean_square(squares: NDArray[np.float32], channels: int, kind: int) -> float:
    """Find the mean that is consistent with capping or leaving out the squares over a multiple of itself."""
    multiple = 1 + ((CAP if kind == CAPPED else TRIM) - 1) / math.sqrt(channels)
    # Counts and enlarged images differ by nothing at most pixels. Neither three of their steps, nor a difference
    # that is usual among the others, is an edge.
    step, zeros = np.inf, 0.0
    for square in squares[:1024]:
        step = min(step, square if square > 1e-20 else np.inf)
    for i in range(len(squares)):
        zeros += squares[i] == 0
    sparsity = min(MOST_ENLARGED, len(squares) / max(1.0, len(squares) - zeros))
    limit, mean = np.float32(np.inf), np.float32(np.inf)
    for attempt in range(50):
        total, count = np.float32(0), np.float32(0)
        for i in range(len(squares)):
            total += squares[i] if squares[i] <= limit else np.float32(0)
            count += np.float32(1) if squares[i] <= limit else np.float32(0)
        previous, over = mean, len(squares) - count
        mean = total / count if kind != CAPPED or not over else (total + over * limit) / len(squares)
        if kind == PLAIN or abs(mean - previous) <= 0.015 * mean:
            break
        # Starting low finds the noise even where edges are so many that they would pass for it.
        factor = 2.5 if kind == QUIET and not attempt else multiple / SHORTFALL
        limit = np.float32(max(factor * float(mean) * sparsity, 9.5 * step))
    return float(mean) / channels / (1.0 if kind == PLAIN else SHORTFALL)
