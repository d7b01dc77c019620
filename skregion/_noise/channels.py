"""Turn an image's channels into a few whose noise is alike and independent."""

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices
from .units import Units

#: Beyond this many channels, only the combinations that vary most for their noise are kept.
MOST_CHANNELS = 16
#: In rounded values, no mix of channels is taken to have less noise than this many steps of the rounding. JPEG leaves
#: next to no noise in the colour, but blocks that differ by a step or two, which whitening would turn into edges.
LEAST_STEPS = 2.0
#: The channels' spread is measured on about this many pixels.
PIXELS = 6000
#: Their noise is measured on all differences in the sample, unless those hold over this many values along an axis.
MOST_VALUES = 400_000
#: Differences across edges count less in each of this many rounds.
ROUNDS = 3


class Basis(NamedTuple):
    whitening: Floats  #: (new channels, channels); it makes the noise alike and independent, up to a factor
    deviation: Floats  #: of each channel's noise, if that factor is 1
    strengths: Floats  #: for each new channel, the noise's deviation if channels were only scaled and not mixed
    #: The share of the new channels' noise that shows between adjacent pixels. It is under 1 if some were smoothed.
    visible: float = 1.0


def channel_basis(patches: Floats, units: Units, repeats: Indices) -> Basis:
    """`patches` is (channels, patches, *spatial) in these `units`, and `repeats` is from `find_repeats`."""
    spread = units.spread
    scaling = (spread > 0) / np.where(spread > 0, spread, 1)
    if np.count_nonzero(scaling) <= 1:
        return Basis(scaling[None], spread, np.ones(1))
    measured, areas = np.zeros((len(patches), len(patches))), repeats.prod(1)
    for lags in np.unique(repeats, axis=0) if areas.max() > 1 else repeats[:1]:
        group = np.flatnonzero((repeats == lags).all(1))
        measured[np.ix_(group, group)] = _robust_covariance(scaling[group, None] * _differences(patches[group], lags))
    # A value that is repeated in n pixels is worth no more than n values with n times its variance.
    covariance = _above_rounding(measured * areas, scaling * units.stepped)
    deviations = np.sqrt(np.diag(covariance))
    basis, outer = np.diag(scaling / deviations), np.outer(deviations, deviations)
    pixels = patches.reshape(len(patches), -1)
    pixels = pixels[:, :: pixels.shape[1] // PIXELS | 1]
    scaled = np.clip(basis @ pixels[:, ~np.isnan(pixels[0])], -1e6, 1e6)
    scatter = np.cov(scaled, bias=True) if scaled.shape[1] > 1 else np.zeros_like(outer)
    power, axes = np.linalg.eigh(scatter + 1e-3 * measured / outer * np.outer(spread > 0, spread > 0))
    axes = axes[:, power > 1e-12 * power[-1]][:, -MOST_CHANNELS:]  # duplicated and constant channels add nothing
    variances, turn = np.linalg.eigh(axes.T @ (covariance / outer) @ axes)
    strengths, axes = np.sqrt(variances[::-1].clip(1e-9)), axes @ turn[:, ::-1]
    axes *= np.where(axes.sum(0) < 0, -1, 1)
    axes /= strengths
    visible = np.trace(axes.T @ (measured * (areas == 1) / outer) @ axes) / len(strengths)
    return Basis(
        axes.T @ basis, spread * np.sqrt(np.diag(measured)), strengths, float(np.clip(visible, 1 / len(axes), 1))
    )


def _above_rounding(covariance: Floats, steps: Floats) -> Floats:
    """Raise the quietest mixes of the channels to `LEAST_STEPS`, or to the noisiest. `steps` is 0 where not rounded."""
    rounded = np.ix_(steps > 0, steps > 0)
    squares = np.outer(steps, steps)[rounded]
    variances, axes = np.linalg.eigh(covariance[rounded] / squares)
    least = min(2 * LEAST_STEPS**2, variances.max(initial=0))  # a difference has twice a pixel's variance
    covariance[rounded] = axes * np.maximum(variances, least) @ axes.T * squares
    return covariance


def noise_covariance(patches: Floats) -> Floats:
    """Between the channels of (channels, patches, *spatial), up to a factor."""
    return _robust_covariance(_differences(patches, np.ones(patches.ndim - 2, np.intp)))


def _differences(patches: Floats, lags: Indices) -> Floats:
    """Differences between pixels that lie so far apart along each axis, as (channels, differences)."""
    step, found = patches.size // (MOST_VALUES + 8 * len(patches) ** 2) | 1, []
    for axis, lag in enumerate(lags, 2):
        before = (slice(None),) * axis
        found.append((patches[*before, lag:] - patches[*before, :-lag]).reshape(len(patches), -1)[:, ::step])
    differences = np.concatenate(found, axis=1)
    missing = np.isnan(differences[0])
    return differences[:, ~missing] if missing.any() else differences


def _robust_covariance(differences: Floats) -> Floats:
    channels, count = differences.shape
    if count <= 2 * channels:
        return np.eye(channels)
    # The early rounds only weigh the differences for the last, so some of them will do.
    some = np.ascontiguousarray(differences[:, :: count // (PIXELS + 20 * channels) | 1])
    covariance, usual = some @ some.T / some.shape[1], channels + 3 * math.sqrt(2 * channels)
    for values in [some] * (ROUNDS - 1) + [differences]:
        distances = np.einsum("ij,ij->j", np.linalg.inv(_with_ridge(covariance)) @ values, values)
        roots = usual / np.maximum(distances, usual)
        values = values * roots
        covariance = values @ values.T / (roots @ roots)
    return _with_ridge(covariance)


def _with_ridge(covariance: Floats) -> Floats:
    return covariance + np.diag(1e-9 * np.diag(covariance) + 1e-14)
