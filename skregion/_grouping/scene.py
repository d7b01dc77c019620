"""An image with its regions, in the form that classes and objects work on."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices, Singles
from .._core.jit import kernel

#: Parameters are fitted to about this many pixels, so that fitting takes no longer in a large image.
SAMPLE = 12_000
#: A Gaussian filter is cut off at this many of its deviations.
TRUNCATE = 2.5


@dataclasses.dataclass(frozen=True)
class Scene:
    values: Floats  #: (channels, *shape) in the image's units, and NaN where a pixel is excluded
    labels: Indices  #: the regions, and 0 where a pixel is excluded
    steps: Floats  #: a pixel's length along each axis, over the shortest

    @functools.cached_property
    def valid(self) -> NDArray[np.bool_]:
        return self.labels > 0

    @functools.cached_property
    def sizes(self) -> Indices:
        """Of each region, after that of the excluded pixels."""
        return np.bincount(self.labels.ravel())

    @functools.cached_property
    def sample(self) -> Indices:
        """The flat indices of some pixels, one from each stretch of the image, at an irregular place in it."""
        cells = np.flatnonzero(self.valid)
        stride = len(cells) // SAMPLE
        if stride < 2:
            return cells
        starts = np.arange(0, len(cells) - stride + 1, stride)
        return cells[starts + np.random.default_rng(0).integers(stride, size=len(starts))]

    @functools.cached_property
    def interior(self) -> NDArray[np.bool_]:
        """The pixels that touch no other region."""
        return self.valid & ~edges(self.labels)

    @functools.cached_property
    def _coverage(self) -> dict[float, Singles]:
        """For each filter so far, one over its weight on the pixels that are not excluded, and 0 at the others."""
        return {}

    def sampled(self, planes: NDArray[Any]) -> Floats:
        """(planes, pixels) the values of the sample."""
        return planes.reshape(-1, self.labels.size)[:, self.sample].astype(float)

    def flattened(self, planes: Singles) -> Singles:
        """The planes, with each region at its mean."""
        return np.take(self.means(planes), self.labels, axis=1)

    def means(self, planes: NDArray[Any]) -> Singles:
        """(planes, 1 + regions) the mean of each region."""
        return (np.array([self.sums(plane) for plane in planes]) / np.maximum(self.sizes, 1)).astype(np.float32)

    def sums(self, plane: NDArray[Any]) -> Floats:
        """Over each region, after the excluded pixels."""
        totals = np.zeros(len(self.sizes))
        _add_up(self.labels.ravel(), np.ascontiguousarray(plane, np.float32).ravel(), totals)
        return totals

    def blur(self, planes: NDArray[Any], sigma: float) -> Singles:
        """A Gaussian filter of one plane or several, which leaves out the excluded pixels and gives 0 there."""
        sigmas = np.r_[np.zeros(planes.ndim - len(self.steps)), sigma / self.steps]
        if not self.sizes[0]:
            return blur(planes, sigmas)
        if sigma not in self._coverage:
            weights = np.maximum(blur(self.valid, sigma / self.steps), 1e-6)
            self._coverage[sigma] = np.divide(self.valid, weights, dtype=np.float32)
        return blur(planes * self.valid, sigmas) * self._coverage[sigma]


def sides(axis: int) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Index the pixels before and after each face across an axis."""
    lead = (slice(None),) * axis
    return (*lead, slice(None, -1)), (*lead, slice(1, None))


def edges(labels: NDArray[Any]) -> NDArray[np.bool_]:
    """The pixels that share a face with another label."""
    found = np.zeros(labels.shape, bool)
    for before, after in map(sides, range(labels.ndim)):
        differ = labels[before] != labels[after]
        found[before] |= differ
        found[after] |= differ
    return found


def faces(labels: NDArray[Any], axis: int) -> tuple[Indices, Indices]:
    """The flat indices of the pixels before and after each face across an axis at which the label changes."""
    (before, after), differ = sides(axis), np.zeros(labels.shape, bool)
    np.not_equal(labels[before], labels[after], out=differ[before])
    cells = np.flatnonzero(differ)
    return cells, cells + math.prod(labels.shape[axis + 1 :])


def blur(plane: NDArray[Any], sigmas: Floats) -> Singles:
    """As `scipy.ndimage.gaussian_filter` with ``mode="nearest"``, in single precision and several times as fast."""
    result = np.ascontiguousarray(plane, np.float32)
    for axis, sigma in enumerate(sigmas):
        radius = int(TRUNCATE * sigma + 0.5)
        if radius:
            weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
            lines = result.reshape(math.prod(plane.shape[:axis]), -1)
            result = np.zeros(plane.shape, np.float32)
            stride = math.prod(plane.shape[axis + 1 :])
            _convolve(lines, stride, (weights / weights.sum()).astype(np.float32), result.reshape(lines.shape))
    return result


@kernel
def _add_up(labels: Indices, values: Singles, totals: Floats) -> None:
    """As a weighted `np.bincount`, but it writes once for each run of one label, which is several times as fast."""
    label, total = 0, 0.0
    for cell in range(len(labels)):
        if labels[cell] != label:
            totals[label] += total
            label, total = labels[cell], 0.0
        total += values[cell]
    totals[label] += total


@kernel
def _convolve(lines: Singles, stride: int, weights: Singles, out: Singles) -> None:
    """Filter each line among its items that lie `stride` apart."""
    length, radius = lines.shape[1], len(weights) // 2
    for row in range(len(lines)):
        line, total = lines[row], out[row]
        for k in range(len(weights)):
            weight, shift = weights[k], min(abs(k - radius) * stride, length - stride)
            source, target = (line, total[shift:]) if k < radius else (line[shift:], total)
            for i in range(length - shift):
                target[i] += weight * source[i]
            edge, beyond = (line, total) if k < radius else (line[length - stride :], total[length - shift :])
            for start in range(0, shift, stride):
                for i in range(stride):
                    beyond[start + i] += weight * edge[i]
