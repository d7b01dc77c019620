"""Uneven light: a smooth offset for each channel, and a smooth gain that they share.

The light is fitted within groups of pixels that should be alike. Regions give a first estimate, which no step between
them can bias; classes give a more exact one.
"""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices, Singles
from .scene import Scene

#: The degrees of the polynomials that are tried: a tilt or a bowl, and a vignette that levels off.
DEGREES = (2, 4)
#: The sampled pixels of each region are pooled in about this many blocks of the image.
BLOCKS = 144
#: A fit must explain this share of the variation between the blocks of each region that a simpler one leaves.
EXPLAINED = 0.15
#: And each of its terms must explain this many times as much as one does by chance.
OVER_CHANCE = 4.0
#: Regions that vary by less than this many times the noise's share are flat already. Pure noise gives 1.7 to 2.
AT_NOISE = 2.0
#: The gain is kept within this factor of its mean.
MOST_GAIN = 3.0


class Light(NamedTuple):
    centre: Floats  #: (channels,) the level that the gain leaves as it is
    terms: Floats  #: (channels + 1, degree + 1, ...) the Legendre coefficients of each offset, then of the gain

    def removed(self, signal: Singles) -> Singles:
        fields = self.terms.astype(np.float32)
        for length in signal.shape[1:]:
            basis = legvander(np.linspace(-1, 1, length), self.terms.shape[1] - 1).astype(np.float32)
            fields = np.tensordot(fields, basis, (1, 1))
        return self._without(fields, signal)

    def at(self, patches: Patches) -> Floats:
        """The patches' means under even light."""
        fields = self.terms[..., None]
        for places in patches.places:
            fields = np.einsum("ck...n,nk->c...n", fields, legvander(places, self.terms.shape[1] - 1))
        return self._without(fields, patches.means.T).T

    def _without(self, fields: NDArray[Any], values: NDArray[Any]) -> NDArray[Any]:
        centre = self.centre.astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
        return centre + (values - centre - fields[:-1]) / (1 + fields[-1]).clip(1 / MOST_GAIN, MOST_GAIN)


class Patches(NamedTuple):
    """The parts of the regions' interiors that lie in each block."""

    regions: Indices
    weights: Floats  #: how many sampled pixels each has
    places: Floats  #: (axes, patches) from -1 to 1
    means: Floats  #: (patches, channels)
    scatters: Floats  #: the sum of the squares about those

    def among(self, kept: NDArray[np.bool_]) -> Patches:
        return Patches(
            self.regions[kept], self.weights[kept], self.places[:, kept], self.means[kept], self.scatters[kept]
        )


def find_patches(scene: Scene, signal: Singles) -> Patches:
    cells, shape = scene.sample[scene.interior.ravel()[scene.sample]], np.array(scene.labels.shape)[:, None]
    places, across = np.array(np.unravel_index(cells, scene.labels.shape)), round(BLOCKS ** (1 / len(shape)))
    blocks = np.ravel_multi_index(tuple(places * across // shape), (across,) * len(shape))
    keys, patches, counts = np.unique(
        scene.labels.ravel()[cells] * across ** len(shape) + blocks, return_inverse=True, return_counts=True
    )
    rows = [*(2 * places / np.maximum(shape - 1, 1) - 1), *signal.reshape(len(signal), -1)[:, cells]]
    means = np.array([np.bincount(patches, row) / counts for row in rows])
    centres, levels = means[: len(shape)], means[len(shape) :]
    scatters = np.bincount(patches, ((rows[len(shape) :] - levels[:, patches]) ** 2).sum(0))
    return Patches(keys // across ** len(shape), counts.astype(float), centres, levels.T, scatters.astype(float))


def fit_light(patches: Patches, groups: Indices) -> Light | None:
    """Fit the light within the `groups` of the patches. Return None unless it makes the regions clearly flatter."""
    regions, weights, places, means, _ = patches
    freedom = (len(regions) - len(np.unique(regions))) * means.shape[1]
    if freedom <= 0:
        return None

    def typical(residuals: Floats) -> float:
        """A geometric mean, so that light must show in most of the image and not only within one object."""
        squares = (residuals**2).sum(1) + means.shape[1] / weights
        return float(np.exp(np.average(np.log(squares), weights=weights)))

    best, least, used = None, typical(_within(means, regions, weights)), 0
    centre, noise = np.average(means, 0, weights), typical(0 * means)
    for degree in DEGREES:
        if least < AT_NOISE * noise:
            break
        powers = np.array([p for p in itertools.product(range(degree + 1), repeat=len(places)) if 0 < sum(p) <= degree])
        basis = np.prod([legvander(x, degree)[:, p] for x, p in zip(places, powers.T, strict=True)], 0)
        offsets, gain = _regress(basis, means - centre, groups, weights)
        even = (means - centre - basis @ offsets) / (1 + basis @ gain).clip(1 / MOST_GAIN, MOST_GAIN)[:, None]
        # What is left is measured in the image's own units, or a large gain would seem to take the noise away.
        left = typical(_within(even, regions, weights) * (1 + basis @ gain)[:, None])
        count = offsets.size + gain.size
        if left < least * (1 - max(EXPLAINED, OVER_CHANCE * (count - used) / freedom)):
            terms = np.zeros((len(centre) + 1, *[degree + 1] * len(places)))
            terms[:, *powers.T] = np.vstack([offsets.T, gain])
            best, least, used = Light(centre, terms), left, count
    return best


def _regress(basis: Floats, means: Floats, groups: Indices, weights: Floats) -> tuple[Floats, Floats]:
    """Solve ``means = level * (1 + basis @ gain) + basis @ offsets``, where each group has its own level."""
    root, terms = np.sqrt(weights)[:, None], basis.shape[1]
    design, target = _within(basis, groups, weights) * root, _within(means, groups, weights) * root
    inverse = np.linalg.pinv(design.T @ design, 1e-9, hermitian=True) @ design.T
    offsets, gain = inverse @ target, np.zeros(terms)
    for _ in range(3):  # the levels and the gain depend on each other
        even = (means - basis @ offsets) / (1 + basis @ gain).clip(1 / MOST_GAIN, MOST_GAIN)[:, None]
        scaled = (even - _within(even, groups, weights)).T[:, :, None] * design
        own = (scaled - design @ (inverse @ scaled)).reshape(-1, terms)  # what no offset could stand in for
        normal = own.T @ own
        ridge = (target**2).sum() / len(target) * MOST_GAIN**2 + 1e-12
        gain = np.linalg.solve(normal + ridge * np.eye(terms), own.T @ target.T.ravel())
        offsets = inverse @ (target - (scaled @ gain).T)
    return offsets, gain


def _within(rows: Floats, groups: Indices, weights: Floats) -> Floats:
    """The rows, less the weighted mean of their group."""
    totals = np.maximum(np.bincount(groups, weights), 1e-300)
    return rows - np.array([np.bincount(groups, weights * column) / totals for column in rows.T]).T[groups]
