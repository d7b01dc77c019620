"""How far the noise is correlated, measured within regions, where their edges cannot pass for it.

The variogram is half the mean square difference between pixels, as a function of their distance. That of noise
levels off within a few pixels; what goes on rising in a straight line belongs to the scene.
"""

import dataclasses
import math

import numpy as np

from .._core.arrays import Floats, Indices, Ints, Singles
from .._core.grid import Grid
from .differences import quiet_mean, without_stripes
from .measure import Noise

#: The distances at which differences are taken, in pixels, by number of axes. Along a signal, events that overlap
#: correlate the noise over hundreds of samples.
LAGS = {1: np.unique(np.outer([2, 3], 2 ** np.arange(9)) // 2), 2: np.array([1, 2, 3, 4, 6, 9, 14, 22, 32])}
LAGS[3] = LAGS[2]
#: About this many pixels of a tile are compared with others.
PROBES = 6000
#: The variogram is known at a distance if at least this many pairs of pixels were compared.
LEAST_PAIRS = 50
#: Stripes are measured at the first so many of the `LAGS`, before the scene's own shading shows.
NEAR_LAGS = 5
#: A correlation between adjacent pixels is believed beyond this many standard errors.
SURE = 4.0
#: Noise levels off within this many times the distance over which it rises steeply. A rough scene takes longer.
LEVELS_OFF = 3.0
#: The variogram's rise is all noise if its last slope is under this share of its steepest.
LEVEL = 0.04
#: It all belongs to the scene if the last slope is over this share. Between the two it is divided.
STILL_RISING = 0.14
#: Noise is alike everywhere, so outliers multiply the variogram's start by less than this.
EVEN = 1.4
#: If they multiply it by this, its rise comes from the ramps of edges.
UNEVEN = 2.0
#: A signal's variogram is taken across its borders, which add about this much to that last slope.
ACROSS_BORDERS = 0.08


def variogram_sums(grid: Grid, labels: Ints, signal: Singles, sloping: bool) -> Floats:
    """The pairs of pixels that share a region, and their half squared differences without and with the outliers.

    The shape is (3, axes, lags). If regions may be `sloping`, second differences stand in, which no slope adds to.
    """
    cells = np.arange(0, grid.size, grid.size // PROBES | 1)
    lags = LAGS[len(grid.shape)]
    cells, sums = cells[labels[cells] != 0], np.zeros((3, len(grid.shape), len(lags)))
    # Such noise has been cut into regions shorter than its reach, and a signal's few true borders are outliers anyway.
    labels = labels if len(grid.shape) > 1 else np.sign(labels)
    own, values = labels[cells], signal[:, cells]
    for axis, stride in enumerate(grid.strides):
        places = cells // stride % grid.padded[axis]
        after = cells + stride * np.minimum(lags[:, None], grid.padded[axis] - 1 - places)  # the rim, if it comes first
        differences, within = signal.take(after, axis=1) - values[:, None], labels[after] == own
        if sloping:
            before = cells - stride * np.minimum(lags[:, None], places)
            differences = (differences + signal.take(before, axis=1) - values[:, None]) / math.sqrt(3)
            within &= labels[before] == own
        squares = np.einsum("ijk,ijk->jk", differences, differences)
        for lag, (row, shared) in enumerate(zip(squares, within, strict=True)):
            if count := np.count_nonzero(shared):
                sums[:, axis, lag] = (
                    count,
                    count * quiet_mean(row[shared], len(signal)) / 2,
                    row[shared].sum() / (2 * len(signal)),
                )
    return sums


def with_correlation(noise: Noise, sums: Floats, most_area: float) -> Noise:
    """Complete the `noise` with the correlation that `variogram_sums` show, and the variance that goes with it.

    What reaches over more than `most_area` pixels is left to the scene.
    """
    lags, allowance = LAGS[noise.ndim], ACROSS_BORDERS * (noise.ndim == 1)
    sills, lengths = np.transpose([_level_and_length(lags, axis, allowance) for axis in sums.swapaxes(0, 1)])
    if lengths.prod() > most_area:
        sills, lengths = np.power([sills, lengths], math.log(most_area, lengths.prod()))
    # The first measurement saw only the variance between adjacent pixels, along the axes without stripes.
    starts = sums[1, :, 0] / np.maximum(sums[0, :, 0], 1)
    scale = (
        math.sqrt((sills * starts).mean() / without_stripes(starts.tolist()))
        if starts.all() and sills.max() > 1
        else 1.0
    )
    return dataclasses.replace(
        noise,
        deviation=noise.deviation * scale,
        correlation_area=float(lengths.prod()),
        correlation_lengths=tuple(lengths.tolist()),
        stripes=_stripes(sums),
        quantum=noise.quantum / scale,
        shading=noise.shading and noise.shading._replace(coefficients=noise.shading.coefficients / scale),
        whitening=noise.whitening / scale,
    )


def _stripes(sums: Floats) -> tuple[float, ...]:
    """For each axis, the share of the variance that comes from an offset of each line or slice across it.

    Such offsets raise the variogram along that axis, at every distance, above the highest that it has along the others.
    A periodic pattern or noise that is smoothed along one axis does not.
    """
    counts, totals = sums[:2, :, :NEAR_LAGS]
    if len(counts) == 1 or counts[:, :2].min() < LEAST_PAIRS or not totals[:, 0].all():
        return (0.0,) * len(counts)
    gamma = np.where(counts < LEAST_PAIRS, np.nan, totals / np.maximum(counts, 1))
    lowest, highest = np.nanmin(gamma, 1), np.nanmax(gamma, 1)
    others = np.array([np.delete(highest, axis).max() for axis in range(len(counts))])
    return tuple((1 - others / np.maximum(lowest, others)).tolist())


def _level_and_length(lags: Indices, sums: Floats, allowance: float) -> tuple[float, float]:
    """The level at which one axis's variogram ends, over its start, and the pixels that one sample covers."""
    counts, totals, with_outliers = sums
    known = np.logical_and.accumulate((counts >= LEAST_PAIRS) & (totals > 0))
    if known.sum() < 5:
        return 1.0, 1.0
    lags, gamma = lags[known], totals[known] / counts[known]
    slopes = np.diff(gamma) / np.diff(lags)
    if slopes[:2].max() < SURE * math.sqrt(2 / counts[0]) * gamma[0]:
        return 1.0, 1.0
    # It ends where it first all but stops rising, or else where it rises least.
    rising = np.maximum(slopes / np.maximum.accumulate(slopes.clip(1e-300)) - allowance, LEVEL)
    steep = lags[np.flatnonzero(slopes > slopes.max() / 2)[-1] + 1]
    end = 3 + int(rising[3 : max(5, int(lags.searchsorted(LEVELS_OFF * steep)))].argmin())
    levelled = float(np.interp(rising[end], (LEVEL, STILL_RISING), (1, 0)))
    levelled *= float(np.interp(with_outliers[0] / totals[0], (EVEN, UNEVEN), (1, 0)))
    level = max(gamma[end : end + 2].mean(), gamma[0])
    correlations = np.append(1, (1 - gamma[: end + 1] / level).clip(0, 1))
    length = 2 * float(np.trapezoid(correlations, np.append(0, lags[: end + 1])))
    return (level / gamma[0]) ** levelled, length**levelled
