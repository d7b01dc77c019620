"""Find the pixels that surely lie outside the cells round some seeds.

The background is what looks like the places farthest from any seed. In a stain of the membrane the cells' insides look
like that too, and only the walls round them tell them apart.
"""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np
import scipy
import skimage
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints, Singles

Mask = NDArray[np.bool_]

#: The share of the pixels, the farthest from any seed, from which the search for the background's level starts.
FARTHEST = 0.1
#: A pixel is stained if it is this many deviations from the background's level, and this share of a typical stain.
DEVIATIONS = 3.0
FAINTEST = 0.12
#: A wall's slope is at least this share of that of the edges near it.
WALL = 0.4
#: Two rooms are separate if each is this many times wider than the opening between them.
NECK = 1.4
#: A room is no cell if most of it lies this many times further from the seeds than a typical cell reaches.
OVERSIZE = 2.0
#: The background's level is fitted on a grid of about this many points.
SAMPLES = 2**15


class Stain(NamedTuple):
    """A smoothed image. Lengths are in pixels of the finest axis."""

    values: Singles  #: (channels, *shape) in units of each channel's noise
    slope: Singles  #: the gradient's magnitude, for each pixel
    flat: float  #: the slope where there is only noise
    blur: float  #: the deviation of an edge's profile
    shown: Mask  #: the pixels that count, less those of the seeds
    steps: Floats  #: a pixel's length along each axis


def find_background(stain: Stain, seeds: Ints, territories: Ints) -> Mask:
    """`territories` give each pixel to some seed, as if there were no background."""
    away = scipy.ndimage.distance_transform_edt(seeds == 0, stain.steps).astype(np.float32)
    # In a sparse culture a cell is far smaller than its territory.
    span = np.median(np.bincount(territories.ravel())[1:] * stain.steps.prod()) ** (1 / seeds.ndim)
    far = stain.shown & (away >= np.quantile(away[stain.shown], 1 - FARTHEST))
    near = stain.shown & (away <= away[stain.shown].min() + 2 * stain.blur)
    unstained = _like(stain, far, near, span) & stain.shown
    if unstained[near].mean() > unstained[far].mean() / 4:
        unstained &= ~_walled_in(stain, seeds, away, span)
    return _without_holes(unstained, territories, stain)


def _like(stain: Stain, far: Mask, near: Mask, span: float) -> Mask:
    """The pixels that lie on the smooth surface on which most of the `far` ones lie."""
    stride = max(1.0, (far.size * stain.steps.prod() / SAMPLES) ** (1 / far.ndim))
    strides = np.maximum(1, np.minimum(stride / stain.steps, np.array(far.shape) / 4)).astype(int)
    grid = tuple(slice(None, None, k) for k in strides)
    if not far[grid].any():
        return np.zeros(far.shape, bool)
    values, shown, start = stain.values[(slice(None), *grid)].astype(float), stain.shown[grid], far[grid]
    axes = [np.ones(shown.shape), *np.meshgrid(*(np.linspace(-1, 1, n) for n in shown.shape), indexing="ij")]
    terms = np.stack([a * b for a, b in itertools.combinations_with_replacement(axes, 2)], -1)
    level = np.zeros_like(values) + np.median(values[:, start], 1).reshape(-1, *[1] * far.ndim)
    width, inliers = span / 2 / stain.steps / strides, start
    for round_ in range(12):
        distance = np.linalg.norm(values - level, axis=0)
        deviation = 1.48 * np.median(distance[inliers if round_ > 3 else start])
        tolerance = max(DEVIATIONS * deviation, 1e-3)
        inliers = (shown if round_ > 2 else start) & (distance <= (tolerance if round_ > 2 else tolerance / 2))
        # A quadratic carries the light's trend across the cells, and a local mean adds what it misses.
        design, centre = terms[inliers], values[:, inliers].mean(1)
        ridge = 1e-3 * len(design) * np.eye(terms.shape[-1])
        weights = np.linalg.solve(design.T @ design + ridge, design.T @ (values[:, inliers].T - centre))
        level = np.moveaxis(terms @ weights + centre, -1, 0)
        if round_ > 2:
            support = scipy.ndimage.gaussian_filter(inliers * 1.0, width, truncate=2.5) + 0.01
            level += scipy.ndimage.gaussian_filter((values - level) * inliers, (0, *width), truncate=2.5) / support
    squares = np.zeros(far.shape, np.float32)
    for channel, coarse in zip(stain.values, level, strict=True):
        fine = scipy.ndimage.affine_transform(coarse, 1 / strides, output_shape=far.shape, order=1, mode="nearest")
        squares += (channel - fine) ** 2
    distance = np.sqrt(squares)
    stained = stain.shown & (distance > tolerance)
    typical = np.quantile(distance[stained], 0.75) if stained.any() else 0
    return distance <= max(tolerance, FAINTEST * typical)


def _walled_in(stain: Stain, seeds: Ints, away: Singles, span: float) -> Mask:
    """The rooms that hold a seed. A wall with a gap in it still parts two rooms."""
    window = np.maximum(3, span / 2 / stain.steps).astype(int)
    edges = np.maximum(stain.slope - 2 * stain.flat, 0)
    local = scipy.ndimage.uniform_filter(edges**3, window) / (scipy.ndimage.uniform_filter(edges**2, window) + 1e-9)
    walls = stain.slope > np.maximum(2.5 * stain.flat, WALL * local)
    pieces, _ = scipy.ndimage.label(walls, np.ones((3,) * walls.ndim))
    walls &= (np.bincount(pieces.ravel()) * stain.steps.prod() > (6 * stain.blur) ** walls.ndim)[pieces]  # no specks
    if not walls.any():
        return np.ones(walls.shape, bool)
    width = scipy.ndimage.distance_transform_edt(~walls, stain.steps)
    height = np.log(width + stain.blur)
    peaks = skimage.morphology.local_maxima(skimage.morphology.reconstruction(height - np.log(NECK), height))
    rooms = skimage.segmentation.watershed(-width, skimage.measure.label(peaks), mask=~walls)
    inside = (seeds > 0) & (rooms > 0)
    if not inside.any():
        return np.ones(walls.shape, bool)
    overlap = scipy.sparse.coo_array((np.ones(inside.sum()), (seeds[inside], rooms[inside]))).tocsr().tocoo()
    held = overlap.col[overlap.data >= overlap.max(1).toarray().ravel()[overlap.row] / 4]
    reach = np.array(scipy.ndimage.mean(away, rooms, held))
    return np.isin(rooms, held[reach <= 2 * OVERSIZE * np.median(reach)]) | walls & (away <= 2 * stain.blur)


def _without_holes(unstained: Mask, territories: Ints, stain: Stain) -> Mask:
    """Less the specks, and the patches that one cell surrounds, such as vacuoles."""
    patches, count = scipy.ndimage.label(unstained)
    owners = territories[unstained]
    lowest, highest = np.full(count + 1, owners.max(initial=0)), np.zeros(count + 1, owners.dtype)
    np.minimum.at(lowest, patches[unstained], owners)
    np.maximum.at(highest, patches[unstained], owners)
    outside = lowest < highest
    outside[patches[~scipy.ndimage.binary_erosion(territories > 0)]] = True  # it reaches the frame or the mask's edge
    outside &= np.bincount(patches.ravel()) * stain.steps.prod() > (2 * stain.blur) ** patches.ndim
    return outside[patches] & unstained
