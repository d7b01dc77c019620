"""Tell the objects from the background: each reaches down to half of its own height."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage as ndi

from .._core.arrays import Floats, Indices, Singles
from ..models import Noise
from .light import find_patches, fit_light
from .polarity import upper_is_objects
from .restoring import restore
from .scene import Scene, edges, faces

Mask = NDArray[np.bool_]

#: Regions with over this share of the image show its light, and are not dim objects.
WIDE = 0.05
#: How much the channels' main axis counts beside their sum in saying which side of the background a colour lies on.
MAIN_AXIS = 0.3
#: Beyond this many deviations of the noise, a contrast counts in proportion and not as its square.
CLEAR_CONTRAST = 3.0
#: The threshold is moved this many times.
ROUNDS = 20
#: Objects of the kind that was asked for must have this share of the contrast of those of the other kind.
OTHER_KIND = 0.1
#: The outline is smoothed by a Gaussian of this many pixels,
LEAST_SMOOTHING = 0.5
#: and of this many more if the noise is as strong as the typical height.
NOISE_SMOOTHING = 2.0
#: Nothing under this share of the typical height is an object, unless it is a region of its own.
FLOOR = 0.4
#: An object's height is the greatest within this many typical radii,
REACH = 0.5
#: after smoothing by a Gaussian of this many.
TOP_SMOOTHING = 0.25
#: The background's clutter is seen through a Gaussian of this many pixels.
CLUTTER_SMOOTHING = 2.0
#: A dim object stands this many deviations of the background's clutter above it,
OVER_CLUTTER = 4.0
#: has this share of the typical height,
DIMMEST = 0.01
#: and falls to under half of its height along this share of its border, which the halo of a bright object does not.
OPEN_BORDER = 0.6
#: A hole is filled if it is not deeper than this share of the typical height.
DEEPEST_HOLE = 0.65
#: Its pixels count as at least this share of their region's height, so a dark mark that is no region is no hole.
WITHIN_A_REGION = 0.7
#: The deviation of a Gaussian over its median absolute deviation.
MAD = 1.4826


class Foreground(NamedTuple):
    inside: Mask
    height: Singles  #: above the background, over that of the typical object
    noise: float  #: its deviation, in the same unit


def find_foreground(scene: Scene, noise: Noise, bright: bool | None) -> Foreground:
    grey = _grey(scene, noise.deviation)[None]
    patches = find_patches(scene, grey)
    patches = patches.among(scene.sizes[patches.regions] > WIDE * scene.sizes[1:].sum())
    if light := fit_light(patches, patches.regions):
        grey = light.removed(grey) * scene.valid
    grey, restored = grey[0], restore(scene, grey, noise.correlation_area)[0]
    ground, top = _levels(scene, grey, restored, bright)
    unit = top - ground
    if not unit:
        return Foreground(np.zeros(grey.shape, bool), grey, 1)
    height, restored = ((plane - np.float32(ground)) / np.float32(unit) for plane in (grey, restored))
    rough = (restored > 0.5) & scene.valid
    radius = max(2, 2 * rough.ndim * np.count_nonzero(rough) / max(1, np.count_nonzero(edges(rough))))
    scatter = MAD * np.median(np.abs(scene.sampled(height - restored))[0, rough.ravel()[scene.sample]].tolist() or [0])
    smooth = scene.blur(restored, min(radius / 3, LEAST_SMOOTHING + NOISE_SMOOTHING * scatter))
    window = 2 * np.round(REACH * radius / scene.steps).astype(int) + 1
    tops = ndi.maximum_filter(scene.blur(smooth, TOP_SMOOTHING * min(radius, 20)), window)
    inside = (smooth > np.maximum(FLOOR, tops / 2)) | _dim_objects(scene, height, smooth, rough)
    return Foreground((inside | _shallow_holes(scene, inside, height)) & scene.valid, height, 1 / abs(unit))


def _grey(scene: Scene, deviation: Floats) -> Singles:
    """The channels along the mean direction in which regions differ from the median colour, over their noise."""
    pixels = scene.sampled(scene.values)
    middle, way = np.median(pixels, axis=1), np.ones(1)
    if len(pixels) > 1:
        labels = scene.labels.ravel()[scene.sample]
        offsets = np.array([np.bincount(labels, row) for row in pixels - middle[:, None]])
        offsets = offsets / (np.abs(offsets).max() or 1)
        main = np.linalg.svd(offsets / np.sqrt(np.maximum(np.bincount(labels), 1)), full_matrices=False)[0][:, 0]
        brighter = len(pixels) ** -0.5 + MAIN_AXIS * main * np.copysign(1, main.sum())
        way = offsets @ np.sign(brighter @ offsets)
    way = way / (np.hypot.reduce(way * deviation, initial=0) or 1)
    grey = (np.dot(way, scene.values.reshape(len(way), -1)) - way @ middle).reshape(scene.labels.shape)
    return np.where(scene.valid, grey, 0).clip(-1e12, 1e12).astype(np.float32)


def _levels(scene: Scene, grey: Singles, restored: Singles, bright: bool | None) -> tuple[float, float]:
    """The levels of the background and of the typical object."""
    means, sizes, values = scene.means(grey[None])[0, 1:], scene.sizes[1:], scene.sampled(restored)[0]
    low, high = _two_levels(means, sizes, values)
    upper = upper_is_objects(scene, restored, low, high)
    if bright is not None and bright != upper:  # there may be objects of both kinds, with the background between them
        bounds = (high, None) if bright else (None, low)
        others = _two_levels(means.clip(*bounds), sizes, values.clip(*bounds))
        if np.ptp(others) > OTHER_KIND * (high - low) and upper_is_objects(scene, restored, *others) == bright:
            low, high = others
    return (low, high) if (upper if bright is None else bright) else (high, low)


def _two_levels(means: Singles, sizes: Indices, values: Floats) -> tuple[float, float]:
    """Cut the regions' `means` in two, then move the cut to midway between the medians of the `values` on its sides."""
    order = means.argsort()
    means, sizes = means[order].astype(float), sizes[order]
    below, sums = sizes.cumsum()[:-1], (sizes * means).cumsum()[:-1]
    above = sizes.sum() - below
    gaps = (sizes @ means - sums) / above - sums / below
    cut = np.argmax(gaps**2 / (gaps + CLEAR_CONTRAST) * below * above)  # Otsu's criterion, less swayed by glare
    low, high = sums[cut] / below[cut], sums[cut] / below[cut] + gaps[cut]
    values = np.sort(values)
    for _ in range(ROUNDS):
        cut = values.searchsorted((low + high) / 2)
        if not 0 < cut < len(values):  # the sample missed a lone object
            break
        low, high = values[cut // 2], values[(cut + len(values)) // 2]
    return float(low), float(high)


def _dim_objects(scene: Scene, height: Singles, smooth: Singles, rough: Mask) -> Mask:
    """The regions that are too low for the threshold, but stand clear of the background."""
    means, labels = scene.means(height[None])[0], scene.labels.ravel()
    pairs = labels[np.hstack([faces(scene.labels, axis) for axis in range(height.ndim)])]
    own, other = np.hstack([pairs, pairs[::-1]])[:, np.tile(pairs.all(0), 2)]
    falling, border = (np.bincount(own, each, len(means)) for each in (means[other] < means[own] / 2, None))
    dim = (
        (falling > OPEN_BORDER * border)
        & (means > DIMMEST)
        & (means < 1)
        & (scene.sizes < WIDE * scene.sizes[1:].sum())
    )
    ground = scene.sample[~rough.ravel()[scene.sample]]
    if dim.any() and len(ground):
        clutter = scene.blur(height, CLUTTER_SMOOTHING).ravel()[ground]
        level = np.median(clutter)
        dim &= means - level > OVER_CLUTTER * MAD * np.median(np.abs(clutter - level))
    return smooth > np.where(dim, means / 2, np.float32(np.inf))[scene.labels]


def _shallow_holes(scene: Scene, inside: Mask, height: Singles) -> Mask:
    """The dark spots of mottled objects. A gap between objects reaches down to the background."""
    height = np.maximum(height, WITHIN_A_REGION * scene.means(height[None])[0][scene.labels])
    holes = ndi.label(~inside, output=np.intp)[0]
    sizes = np.bincount(holes.ravel())
    shallow = np.bincount(holes.ravel(), height.ravel()) > (1 - DEEPEST_HOLE) * sizes
    return (shallow & (sizes < sizes[1:].max(initial=0)))[holes]
