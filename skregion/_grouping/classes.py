"""Find classes: even out the light, count them, cluster the restored image, and let them claim pixels."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Singles
from .._core.image import is_integer
from ..models import Gaussian, Model, Noise
from .claiming import claim, likeliest, members
from .clustering import count_clusters, k_means, nearest
from .light import Light, find_patches, fit_light
from .restoring import restore, sharpen
from .scene import Scene, sides

#: The most classes that are found without being asked for.
MOST_CLASSES = 8
#: A region of this many independent pixels has a quarter of the say that a large one has in the number of classes.
SMALL_REGION = 40.0
#: A pixel on a border, which may be mixed, counts this much towards its region's mean.
BORDER_WEIGHT = 0.05
#: A region's noise is drawn towards the image's by this many pixels.
PRIOR_PIXELS = 10
#: No region's noise counts as less than this share of the image's, or a saturated one would be unlike everything.
LEAST_NOISE = 0.1
#: The light is taken out only if that leaves at most this share of the variance within classes.
MOST_LEFT = 0.5
#: Regions hold unlike parts if their restored detail has this share of the variance of their means.
LEAST_DETAIL = 0.01
#: About this many pixels are clustered.
POINTS = 4000


class Regions(NamedTuple):
    """The distribution of each region, after a row for the excluded pixels."""

    #: The means, then the log of the noise's deviation, scaled so that half a squared distance is a divergence in nats.
    features: Floats
    errors: Floats  #: of the means
    weights: Floats  #: from 0 to 1


def check_n_classes(n_classes: Any) -> None:
    if n_classes is not None and (not is_integer(n_classes) or n_classes < 1):
        raise ValueError(f"n_classes must be a whole number of at least 1, or None, not {n_classes!r}")


def find_classes(scene: Scene, model: Model, noise: Noise, n_classes: int | None) -> Indices:
    """Classes from 1, darkest first."""
    check_n_classes(n_classes)
    n_regions = len(scene.sizes) - 1
    too_many = f"n_classes={n_classes} is more than the {n_regions} regions can fill; ask for fewer, or pass None"
    if not n_regions or n_classes == 1 or (n_classes is None and n_regions == 1):
        return scene.valid.astype(np.intp)
    if n_classes is not None and n_classes > max(n_regions, MOST_CLASSES):
        raise ValueError(too_many)
    signal, regions, count = _evened(scene, _signal(scene, model, noise), noise.correlation_area, n_classes)
    signal = sharpen(scene, signal)
    restored = restore(scene, signal)
    if count > n_regions and not _has_detail(scene, restored):
        raise ValueError(too_many)
    features = np.concatenate([restored, regions.features[:, -1].astype(np.float32)[scene.labels][None]])
    classes = _cluster(scene, features.reshape(len(features), -1), count)
    classes = claim(scene, signal, classes, classes.max() + 1)
    return _darkest_first(scene, classes)


def _signal(scene: Scene, model: Model, noise: Noise) -> Singles:
    """(channels, *shape) with noise of about the same strength everywhere, and 0 where a pixel is excluded."""
    shape = scene.labels.shape
    if isinstance(model, Gaussian):
        planes = noise.standardize(scene.values, None)  # with its shading, which classes can fit more exactly
    else:
        statistics = model.statistics(scene.values, np.ix_(*map(np.arange, shape)))
        planes = np.array([np.where(scene.valid, plane, 0) for plane in statistics], float)
    if model.levels:
        planes = model.stabilize(planes[: model.levels].reshape(model.levels, -1)).reshape(-1, *shape)
    else:  # statistics of unknown scale
        spread = (scene.sampled(planes) - scene.means(np.nan_to_num(planes))[:, scene.labels.flat[scene.sample]]).std(1)
        planes = planes / np.where(spread > 0, spread, 1).reshape(-1, *[1] * len(shape))
    centre = np.median(scene.sampled(planes), 1).reshape(-1, *[1] * len(shape))
    return np.where(scene.valid, planes - centre, 0).astype(np.float32)


def _evened(scene: Scene, signal: Singles, area: float, n_classes: int | None) -> tuple[Singles, Regions, int]:
    """The signal under even light, its regions, and the number of classes."""

    def under(light: Light | None) -> tuple[Singles, Regions, int]:
        even = light.removed(signal) * scene.valid if light else signal
        regions = _describe(scene, even, area)
        features, errors, weights = (column[1:] for column in regions)
        return even, regions, n_classes or count_clusters(features, errors, weights, MOST_CLASSES)

    def clustered(light: Light | None) -> tuple[float, Indices]:
        """The sum of squares of the patches about their classes, and each one's class."""
        means = light.at(patches) if light else patches.means
        centres = k_means(means, patches.weights, count)
        groups = nearest(means, centres)
        return patches.weights @ ((means - centres[groups]) ** 2).sum(1) + structure, groups

    patches = find_patches(scene, signal)
    first = fit_light(patches, patches.regions)
    outcome = under(first)
    if first is None:
        return outcome
    count = outcome[2]
    # What varies within the patches beyond the noise stays under any light. It is large where a region holds several
    # classes, whose changing mixture must not pass for light.
    structure = max(0, patches.scatters.sum() - (patches.weights - 1).sum() * len(signal))
    # Slopes within regions can also be relief, which is not common to the classes and so does not tighten them.
    (plain, plain_groups), (lit, lit_groups) = clustered(None), clustered(first)
    options = [(MOST_LEFT * plain, None), (lit, first)]
    options += [(clustered(light)[0], light) for g in (lit_groups, plain_groups) if (light := fit_light(patches, g))]
    best = min(options, key=lambda option: option[0])[1]
    return outcome if best is first else under(best)


def _describe(scene: Scene, signal: Singles, area: float) -> Regions:
    weights = np.maximum(scene.interior, BORDER_WEIGHT, dtype=np.float32)
    sizes = np.maximum(scene.sums(weights), BORDER_WEIGHT)
    means = [scene.sums(weights * plane) / sizes for plane in signal]
    (before, after), jumps = sides(scene.labels.ndim - 1), np.zeros_like(weights)
    jumps[before] = np.abs(signal[:, *before] - signal[:, *after]).mean(0)  # an interior pixel's next is in its region
    totals, counts = scene.sums(jumps * scene.interior), scene.sums(scene.interior)
    usual = max(totals.sum() / max(counts.sum(), 1), 1e-3)
    relative = np.maximum((totals / usual + PRIOR_PIXELS) / (counts + PRIOR_PIXELS), LEAST_NOISE)
    deviations = relative * usual * math.sqrt(math.pi) / 2  # from the mean absolute difference of two Gaussian values
    features = np.column_stack([*means, math.sqrt(2) * np.log(relative)])
    return Regions(features, deviations * np.sqrt(area / sizes), (sizes / (sizes + SMALL_REGION * area)) ** 2)


def _has_detail(scene: Scene, restored: Singles) -> bool:
    """Whether the regions' interiors hold parts that could be further classes."""
    flat = scene.sampled(scene.flattened(restored))
    detail = ((scene.sampled(restored) - flat) ** 2).sum(0) * scene.interior.ravel()[scene.sample]
    return bool(detail.mean() > LEAST_DETAIL * max(flat.var(1).sum(), 1))


def _cluster(scene: Scene, features: Singles, count: int) -> Indices:
    """K-means on a sample, which is given a pixel of each region that it missed, so that no rare class is."""
    labels, cells = scene.labels.ravel(), scene.sample[:: len(scene.sample) // POINTS + 1]
    drawn = np.bincount(labels[cells], minlength=len(scene.sizes))
    missed = np.flatnonzero(drawn[1:] == 0) + 1
    points, weights = features[:, cells].T, (scene.sizes / np.maximum(drawn, 1))[labels[cells]]
    if len(missed):
        points, weights = np.vstack([points, scene.means(features).T[missed]]), np.r_[weights, scene.sizes[missed]]
    centres = k_means(points.astype(float), weights, count).astype(np.float32)
    distances = np.zeros((len(centres), len(labels)), np.float32)
    for plane, levels in zip(features, centres.T, strict=True):
        distances -= np.square(plane - levels[:, None])
    return likeliest(distances).reshape(scene.labels.shape)


def _darkest_first(scene: Scene, classes: Indices) -> Indices:
    groups = [members(scene, scene.values, classes, k) for k in range(classes.max() + 1)]
    brightness = np.array([pixels.mean() if pixels.size else np.inf for pixels in groups])
    return (brightness.argsort(kind="stable").argsort() + 1)[classes] * scene.valid
