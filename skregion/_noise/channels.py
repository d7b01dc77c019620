"""Turn an image's channels into a few whose noise is alike and independent."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats

#: Beyond this many channels, only the combinations that vary most for their noise are kept.
MOST_CHANNELS = 6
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


def channel_basis(patches: Floats, spread: Floats) -> Basis:
    """`patches` is (channels, patches, *spatial), and `spread` is 0 for the channels that are constant in the image."""
    scaling = (spread > 0) / np.where(spread > 0, spread, 1)
    if np.count_nonzero(scaling) <= 1:
        return Basis(scaling[None], spread, np.ones(1))
    covariance = _robust_covariance(scaling[:, None] * _differences(patches))
    deviations = np.sqrt(np.diag(covariance))
    basis, correlation = np.diag(scaling / deviations), covariance / np.outer(deviations, deviations)
    pixels = patches.reshape(len(patches), -1)
    pixels = pixels[:, :: pixels.shape[1] // PIXELS | 1]
    scaled = np.clip(basis @ pixels[:, ~np.isnan(pixels[0])], -1e6, 1e6)
    scatter = np.cov(scaled, bias=True) if scaled.shape[1] > 1 else np.zeros_like(correlation)
    power, axes = np.linalg.eigh(scatter + 1e-3 * correlation * np.outer(spread > 0, spread > 0))
    axes = axes[:, power > 1e-12 * power[-1]][:, -MOST_CHANNELS:]  # duplicated and constant channels add nothing
    variances, turn = np.linalg.eigh(axes.T @ correlation @ axes)
    strengths, axes = np.sqrt(variances[::-1].clip(1e-9)), axes @ turn[:, ::-1]
    axes *= np.where(axes.sum(0) < 0, -1, 1)
    return Basis((axes / strengths).T @ basis, spread * deviations, strengths)


def noise_covariance(patches: Floats) -> Floats:
    """Between the channels of (channels, patches, *spatial), up to a factor."""
    return _robust_covariance(_differences(patches))


def _differences(patches: Floats) -> Floats:
    """Differences between adjacent pixels along each axis, as (channels, differences)."""
    step = patches.size // (MOST_VALUES + 8 * len(patches) ** 2) | 1
    found = [np.diff(patches, axis=axis).reshape(len(patches), -1)[:, ::step] for axis in range(2, patches.ndim)]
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
