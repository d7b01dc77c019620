"""Find classes: even out the light, count them, cluster the restored image, and let them claim pixels."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.arrays import Floats, Indices, Singles
from .._core.image import is_integer
from ..models import Gaussian, Model, Noise
from .claiming import claim
from .clustering import k_means, lloyd, nearest
from .counting import MOST_CLASSES, count_classes
from .distributions import BORDER_WEIGHT, PRIOR_PIXELS, Regions, describe_regions
from .light import Light, find_patches, fit_light
from .restoring import restore_sample
from .scene import Scene
from .views import Views, look

#: The light is taken out only if that leaves at most this share of the variance within classes.
MOST_LEFT = 0.5
#: Regions hold unlike parts if their restored detail has this share of the variance of their means.
LEAST_DETAIL = 0.01
#: This share of the pixels at each extreme are specks, which get a class only if the rest have no use for it:
RARE = 0.002
#: what lies beyond the rest counts this much.
OUTLYING = 0.2
#: About this many pixels are clustered.
POINTS = 4000


def check_n_classes(n_classes: Any) -> None:
    if n_classes is not None and (not is_integer(n_classes) or n_classes < 1):
        raise ValueError(f"n_classes must be a whole number of at least 1, or None, not {n_classes!r}")


def find_classes(scene: Scene, model: Model, noise: Noise, n_classes: int | None) -> Indices:
    """Classes from 1, darkest first."""
    check_n_classes(n_classes)
    n_regions = len(scene.sizes) - 1
    if not n_regions or n_classes == 1 or (n_classes is None and n_regions == 1):
        return scene.valid.astype(np.intp)
    return _darkest_first(scene, claim(scene, *sort_regions(scene, model, noise, n_classes)))


def sort_regions(scene: Scene, model: Model, noise: Noise, n_classes: int | None) -> tuple[Views, Floats, Indices]:
    """The signal under even light, the (classes, channels) centres in it, and the class of each region."""
    n_regions = len(scene.sizes) - 1
    too_many = f"n_classes={n_classes} is more than the {n_regions} regions can fill; ask for fewer, or pass None"
    if n_classes is not None and n_classes > max(n_regions, MOST_CLASSES):
        raise ValueError(too_many)
    signal, area = _signal(scene, model, noise), noise.correlation_area
    signal = _evened(scene, signal, area, n_classes)
    regions = describe_regions(scene, signal, area)
    count = n_classes or count_classes(regions)
    views = look(scene, signal)
    sample = views.at(scene.sample)
    restored = restore_sample(scene, sample, regions.noises)
    if count > n_regions and not _has_detail(scene, restored, sample.flat):
        raise ValueError(too_many)
    centres = _cluster(scene, restored, regions, count)
    # Restoring shrinks detail, and with it the gaps between the classes that share a region. Give that back.
    members = nearest(np.c_[restored.T, regions.features[scene.labels.take(scene.sample), -1]], centres)
    weights = np.maximum(scene.interior.take(scene.sample), BORDER_WEIGHT)
    lost = np.array([np.bincount(members, weights * row, len(centres)) for row in sample.raw - restored])
    centres[:, :-1] += (lost / (np.bincount(members, weights, len(centres)) + PRIOR_PIXELS)).T
    return views, centres[:, :-1], nearest(regions.features, centres)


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


def _evened(scene: Scene, signal: Singles, area: float, n_classes: int | None) -> Singles:
    """The signal under even light."""

    def clustered(light: Light | None) -> tuple[float, Indices]:
        """The sum of squares of the patches about their classes, and each one's class."""
        means = light.at(patches) if light else patches.means
        centres = k_means(means, patches.weights, count)
        groups = nearest(means, centres)
        return patches.weights @ ((means - centres[groups]) ** 2).sum(1) + structure, groups

    patches = find_patches(scene, signal)
    first = fit_light(patches, patches.regions)
    if first is None:
        return signal
    count = n_classes or count_classes(describe_regions(scene, first.removed(signal), area))
    # What varies within the patches beyond the noise stays under any light. It is large where a region holds several
    # classes, whose changing mixture must not pass for light.
    structure = max(0, patches.scatters.sum() - (patches.weights - 1).sum() * len(signal))
    # Slopes within regions can also be relief, which is not common to the classes and so does not tighten them.
    (plain, plain_groups), (lit, lit_groups) = clustered(None), clustered(first)
    options = [(MOST_LEFT * plain, None), (lit, first)]
    options += [(clustered(light)[0], light) for g in (lit_groups, plain_groups) if (light := fit_light(patches, g))]
    best = min(options, key=lambda option: option[0])[1]
    return best.removed(signal) * scene.valid if best else signal


def _has_detail(scene: Scene, restored: Floats, flat: Singles) -> bool:
    """Whether the regions' interiors hold parts that could be further classes, by the sampled pixels."""
    detail = ((restored - flat) ** 2).sum(0) * scene.interior.take(scene.sample)
    return bool(detail.mean() > LEAST_DETAIL * max(flat.var(1).sum(), 1))


def _cluster(scene: Scene, restored: Floats, regions: Regions, count: int) -> Floats:
    """The centres of the restored sample, which is given a pixel of each region that it missed, so that no class is.

    While the classes are chosen, a region counts by its outline and not by its area, or the slight unevenness of one
    vast region would outweigh a class of small ones. Then every pixel counts alike in placing them.
    """
    stride = len(scene.sample) // POINTS + 1
    labels = scene.labels.take(scene.sample[::stride])
    missed = np.flatnonzero(np.bincount(labels, minlength=len(scene.sizes))[1:] == 0) + 1
    points = np.vstack([np.c_[restored.T[::stride], regions.features[labels, -1]], regions.features[missed]])
    labels = np.r_[labels, missed]
    drawn, outlines = np.bincount(labels)[labels], scene.sizes - scene.sums(scene.interior) + 1
    areas = scene.sizes[labels] / drawn
    usual = points.clip(*np.quantile(points, [RARE, 1 - RARE], axis=0, weights=areas, method="inverted_cdf"))
    tamed = usual + OUTLYING * (points - usual)
    centres, members = lloyd(tamed, areas, k_means(tamed, outlines[labels] / drawn, count))
    shares = (members == np.arange(len(centres))[:, None]) * areas
    return centres + shares @ (points - tamed) / np.maximum(shares.sum(1, keepdims=True), 1e-9)


def _darkest_first(scene: Scene, classes: Indices) -> Indices:
    owners = classes[scene.valid]
    sizes = np.bincount(owners)
    brightness = np.where(sizes, np.bincount(owners, scene.values.sum(0)[scene.valid]) / np.maximum(sizes, 1), np.inf)
    return (brightness.argsort(kind="stable").argsort() + 1).take(classes, mode="clip") * scene.valid
