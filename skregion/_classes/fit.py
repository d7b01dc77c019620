"""Learn the classes of one image or of a batch, from a sample of its pixels or from strokes."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices
from .._core.image import Crop, Window, is_integer
from .._core.pyramid import spaced, with_neighbours
from .._noise.fill import find_fill, is_filled, without
from .._tiling.local import Source, read
from .._tiling.tiling import Tile, Tiling
from .light import Light, evenly_lit, evenly_lit_points, find_light
from .looks import CONSTANT, Look, Points, best_width, joined, look_at, pick_pairs, points_at
from .mixture import Mixture, fit_mixture, log_densities, moments
from .model import Model, fit_mixing
from .peaks import find_peaks
from .smoothing import Averager
from .units import WILD, Units, fit_units

#: The most classes that are found unasked, and the most that can be asked for.
MOST_FOUND = 16
MOST_CLASSES = 64
#: The most parts, each with a distribution of its own, into which a class from strokes is divided.
MOST_PARTS = 4
#: The principal components that are kept. Strokes can make use of more than a search for clusters can.
COMPONENTS = 4
COMPONENTS_WITH_STROKES = 12
#: The pairs of pixels that are sampled from an image.
PAIRS = 6000
#: The most images of a batch that are sampled, spread evenly over it.
MOST_IMAGES = 64
#: The most pixels in a tile. An image of several is sampled in 16 or so windows, which together hold as many.
TILE = 2**21
#: The share of each class's covariance of single pixels that is common to all.
POOLED = 0.5
#: The steps in which single pixels' own values correct the classes that their local means gave them.
REFINEMENTS = 2
#: A pixel has no part in the distribution of a class that is this much less likely than its own.
UNLIKELY = 1e-3
#: If classes of levels gain under this many nats for a pixel, classes that differ in their noise are looked for.
LEAST_GAIN = 0.03


class NothingToFit(ValueError):
    """Every pixel is excluded."""


class Fit(NamedTuple):
    model: Model
    means: Floats  #: (classes, channels), in the image's units
    deviations: Floats
    shares: Floats
    #: For the one image that was fitted, if it is one tile: what was measured on it, which need not be done again.
    look: Look | None = None


def check_n_classes(n_classes: Any) -> None:
    if n_classes is not None and not (is_integer(n_classes) and 1 <= n_classes <= MOST_CLASSES):
        raise ValueError(
            f"n_classes must be a whole number from 1 to {MOST_CLASSES}, or None to find it; got {n_classes!r}"
        )


def sampled_windows(source: Source) -> list[Window]:
    if np.prod(source.shape) <= TILE:
        return [tuple(slice(0, n) for n in source.shape)]
    return source.windows(int((TILE / 16) ** (1 / len(source.shape))), 16)


class Sampler:
    """Measures the windows of one image."""

    def __init__(self, source: Source, units: Units, width: float) -> None:
        self.shape, self.units, self.sigmas = source.shape, units, width / source.steps
        self.windows = sampled_windows(source)

    def look(self, values: Floats) -> Look:
        values = without(values, self.units.fill)
        return look_at(self.units(values), values[0] == values[0], self.sigmas)

    def pairs(self, crop: Crop, index: int, keep: bool = False) -> tuple[Points, Look | None]:
        look = self.look(values := read(crop))
        places, weights = pick_pairs(look, self.sigmas, PAIRS // len(self.windows))
        return points_at(values, look, places, self.windows[index], self.shape, weights), look if keep else None

    def light(self, samples: Sequence[tuple[Points, Any]]) -> Light | None:
        """From what `pairs` gave for each window."""
        if self.units.spread:
            return None
        zero = self.units(np.zeros((len(self.units.floors), 1)))[0, 0]
        points = joined([points for points, _ in samples])
        wild = points.raw[:, (abs(self.units.scaled(points.raw)) > WILD).any(0)]
        if wild.shape[1] > 0.9 * len(points.weights) and (wild != np.median(wild, axis=1, keepdims=True)).mean() > 0.1:
            raise ValueError(
                "nearly all of an image's values lie far beyond those that the classes were fitted to; "
                "bring the images to the same units, or fit again"
            )
        return find_light(points, float(zero))

    def marked(self, tiles: list[Tile], crop: Crop, index: int) -> tuple[Points, Indices]:
        """The pixels under the strokes in a tile's core, and their classes."""
        look, strokes = self.look(values := read(crop)), np.zeros(crop.init.shape, np.intp)
        strokes[tiles[index].inner] = np.ma.filled(crop.init, 0)[tiles[index].inner]
        strokes = (strokes * look.included).ravel()
        each = [np.flatnonzero(strokes == k) for k in np.unique(strokes[strokes != 0])]
        places = np.concatenate([np.zeros(0, np.intp), *(found[spaced(len(found), PAIRS // 2)] for found in each)])
        return points_at(values, look, places, tiles[index].padded, self.shape, np.ones(len(places))), strokes[places]


def fit_classes(sources: list[Source], count: int | None) -> Fit:
    """If any of the images has strokes as its ``init``, those give the classes."""
    marked = [source for source in sources if source.image.arrays.init is not None]
    sources = [sources[k] for k in spaced(len(sources), MOST_IMAGES)]
    for source in dict.fromkeys(sources + marked):
        source.focus(sampled_windows(source))
    samples = [each for source in sources for each in _over_windows(source, _neighbours, np.zeros(0))]
    if not any(sample.size for sample in samples):
        raise NothingToFit("every pixel is excluded, so there is nothing to learn classes from; check the mask")
    if marked:
        return _fit_strokes(marked, fit_units(samples, COMPONENTS_WITH_STROKES), count)
    if count == 1 or not len(fill := find_fill(sample := np.concatenate(samples, -1))):
        return _fit_unmarked(sources, fit_units(samples, COMPONENTS), count)
    samples = [each for source in sources for each in _over_windows(source, _neighbours, fill)]
    fit = _fit_unmarked(sources, fit_units(samples, COMPONENTS)._replace(fill=fill), count and count - 1)
    at, share = np.count_nonzero(fit.means.sum(1) < fill.sum()), is_filled(sample[0], fill).mean()
    model = fit.model._replace(
        classes=np.arange(1, len(fit.means) + 2), owners=np.delete(np.arange(len(fit.means) + 1), at)
    )
    shares = np.insert(fit.shares * (1 - share), at, share)
    return Fit(model, np.insert(fit.means, at, fill, 0), np.insert(fit.deviations, at, 0, 0), shares, fit.look)


def _fit_unmarked(sources: list[Source], units: Units, count: int | None) -> Fit:
    sample = _sample(sources, units, _width(sources, units), count)
    fit, gain = _fit_sample(sample, count)
    if not sample.peaks.any() and gain < LEAST_GAIN and count != 1:
        units = units._replace(spread=True)
        by_noise = _sample(sources, units, _width(sources, units), count)
        if by_noise.peaks.any():
            return _fit_sample(by_noise, count)[0]
    return fit


def _over_windows(source: Source, function: Any, *arguments: Any) -> list[Any]:
    return source.now(source.map(function, sampled_windows(source), *arguments))


def _neighbours(crop: Crop, _: int, fill: Floats) -> Floats:
    return with_neighbours(without(read(crop), fill), PAIRS)


def _width(sources: list[Source], units: Units) -> float:
    def measure(steps: Floats, crop: Crop, _: int) -> float:
        included = ~np.isnan((values := without(read(crop), units.fill))[0])
        return best_width(units(values), included, steps) if included.any() else np.nan

    some = [sources[k] for k in spaced(len(sources), 4)]
    widths = np.concatenate([_over_windows(source, functools.partial(measure, source.steps)) for source in some])
    return 1.0 if np.isnan(widths).all() else float(np.nanmedian(widths))


class _Sample(NamedTuple):
    units: Units
    width: float
    points: Points  #: pairs, evenly lit
    weighed: Points  #: the same, with less weight on what is constant
    peaks: Indices
    look: Look | None


def _sample(sources: list[Source], units: Units, width: float, count: int | None) -> _Sample:
    parts, look = [], None
    for source in sources:
        sampler = Sampler(source, units, width)
        samples = _over_windows(source, sampler.pairs, len(sources) == len(sampler.windows) == 1)
        light, look = sampler.light(samples), samples[0][1]
        look = look and evenly_lit(look, light, sampler.windows[0], source.shape)
        points = evenly_lit_points(joined([points for points, _ in samples]), light)
        parts.append(points._replace(weights=points.weights * max(1, math.prod(source.shape) / TILE)))
    points = joined(parts)
    # A constant background counts for no more than a fair class, however large it is.
    constant = points.variance <= CONSTANT
    lessened = np.minimum(1, (points.weights @ ~constant + 1) / (3 * points.weights @ constant + 1))
    weighed = points._replace(weights=points.weights * np.where(constant, lessened, 1))
    if count and (distinct := _distinct(points.raw, count)) < count:
        raise ValueError(f"n_classes={count} is more than the {distinct} distinct values that the image has")
    peaks = find_peaks(weighed, _area(sources[0], width), max(MOST_FOUND, count or 0))
    return _Sample(units, width, points, weighed, peaks, look)


def _fit_sample(sample: _Sample, count: int | None) -> tuple[Fit, float]:
    """Also return what the classes gain on one."""
    units, width, points, weighed, peaks, look = sample
    mixture, gain = fit_mixture(weighed, peaks, count or int(peaks.max()) + 1)
    logs = (
        log_densities(points.smooth, mixture.means, mixture.covariances)[0] + np.log(mixture.together.sum(1))[:, None]
    )
    chances = np.exp((logs - logs.max(0)).clip(-60))
    chances[chances < UNLIKELY] = 0  # or the tails of a large class would outweigh a rare one
    chances /= chances.sum(0)
    brightness = points.smooth[0] if units.spread else units.brightness(points.raw, points.values)
    order = np.argsort(_weighted_means(brightness, chances * points.purity()))
    mixture = Mixture(mixture.means[order], mixture.covariances[order], mixture.together[order][:, order])
    names = np.arange(len(order))
    fit = _describe(weighed, chances[order], units, width, names + 1, names, mixture)
    # Local means would give the borders between a dark and a bright class to a middle one.
    weights = points.weights * np.sqrt(points.purity())
    shares = chances[order] @ weights
    return fit._replace(shares=shares / shares.sum(), look=look), gain


def _distinct(values: Floats, enough: int) -> int:
    """The number of distinct pixels, or at least `enough`."""
    found = len(np.unique(values[0]))
    return found if found >= enough else np.unique(values, axis=1).shape[1]


def _area(source: Source, width: float) -> float:
    return Averager(np.ones((1,) * len(source.shape), bool), width / source.steps).area


def _weighted_means(x: Floats, weights: Floats) -> Floats:
    return weights @ x.T / (weights.sum(1).reshape(-1, *[1] * (x.ndim - 1)) + 1e-300)


def _describe(
    points: Points, chances: Floats, units: Units, width: float, classes: Indices, owners: Indices, local: Mixture
) -> Fit:
    """Add the distributions of single pixels, and the figures in the image's units, to those of the local means."""
    weights = chances * points.weights * np.maximum(points.purity(), points.extreme())
    trusted = weights * log_densities(points.smooth, local.means, local.covariances)[1]
    means, covariances = moments(points.values, trusted, 1.0, POOLED, CONSTANT)
    for _ in range(REFINEMENTS):
        logs = log_densities(points.values, means, covariances)[0] + np.log(chances + 1e-300) / 2
        refined = np.exp((logs - logs.max(0)).clip(-60)) * (chances > 0)
        means, covariances = moments(points.values, refined / refined.sum(0) * trusted.sum(0), 1.0, POOLED, CONSTANT)
    shares = local.together.sum(1) / local.together.sum()
    by_accident = shares @ shares
    patches = (np.trace(local.together) / local.together.sum() - by_accident) / max(1 - by_accident, 1e-9)
    offsets, both = points.smooth - local.means[..., None], np.sqrt(trusted[:, :-1:2] * trusted[:, 1::2])
    first, second = offsets[..., :-1:2], offsets[..., 1::2]
    mottling = ((first * second).sum(1) * both).sum() / (
        ((first**2 + second**2).sum(1) * both).sum() / 2 + CONSTANT * both.sum() + 1e-300
    )
    mixing = fit_mixing(points.take(slice(0, None, 3)), means, covariances, shares)
    means, covariances = np.array([means, local.means]), np.array([covariances, local.covariances])
    model = Model(
        units,
        width,
        classes,
        owners,
        shares,
        means,
        covariances,
        mixing,
        float(patches),
        max(0.0, float(mottling)),
        points.noise(),
    )
    owned = (owners == np.arange(len(classes))[:, None]) @ trusted
    centres = _weighted_means(points.raw, owned)
    # In units of each channel's range, so that the squares neither overflow nor vanish.
    scaled = (points.raw - centres[..., None]) / units.ranges[:, None]
    deviations = np.sqrt((scaled**2 * owned[:, None]).sum(2) / (owned.sum(1, keepdims=True) + 1e-300)) * units.ranges
    return Fit(model, centres, deviations, np.bincount(owners, shares).astype(float))


def _fit_strokes(sources: list[Source], units: Units, count: int | None) -> Fit:
    width, parts, said, sampled = _width(sources, units), [], [], []
    for source in sources:
        sampler, tiles = Sampler(source, units, width), Tiling(source.shape, TILE, 32).tiles
        drawn = source.now([source.call(np.any, source.image.arrays.init[tile.core]) for tile in tiles])
        tiles = [tile for tile, some in zip(tiles, drawn, strict=True) if some]
        light = sampler.light(samples := _over_windows(source, sampler.pairs))
        sampled += [evenly_lit_points(points, light) for points, _ in samples]
        for points, classes in source.now(
            source.map(functools.partial(sampler.marked, tiles), [t.padded for t in tiles])
        ):
            parts.append(evenly_lit_points(points, light))
            said.append(classes)
    if not any(map(len, said)):
        raise ValueError("the strokes mark no pixel that is not excluded; mark some with a class other than 0")
    points, (classes, kinds) = joined(parts), np.unique(np.concatenate(said), return_inverse=True)
    if count not in (None, len(classes)) or len(classes) > MOST_CLASSES:
        limit = f"n_classes={count}" if count else f"at most {MOST_CLASSES} are possible"
        raise ValueError(f"the strokes have {len(classes)} classes, but {limit}; give one number to each class")
    # A class that is drawn over unlike things gets a distribution for each. All classes count alike.
    groups = np.zeros(len(kinds), np.intp)
    owners: list[int] = []
    for kind in range(len(classes)):
        peaks = find_peaks(points.take(kinds == kind), _area(sources[0], width), MOST_PARTS)
        groups[kinds == kind] = len(owners) + peaks
        owners += [kind] * (peaks.max() + 1)
    points = points._replace(weights=1 / np.bincount(kinds)[kinds])
    members, trust = 1.0 * (groups == np.arange(len(owners))[:, None]), np.ones(1)
    pairs = joined(sampled)
    for _ in range(3):  # so that a stroke which slips over a border does no harm
        means, covariances = moments(
            points.smooth, members * points.weights, trust, POOLED / 2, pairs.noise()[1] / len(points.smooth)
        )
        trust = log_densities(points.smooth, means, covariances)[1]
    # How the classes lie together is seen in the whole images, but no class is favoured for being common there.
    nearest = log_densities(pairs.smooth, means, covariances)[0].argmax(0)
    patches = np.average(nearest[::2] == nearest[1::2], weights=pairs.weights[::2])
    shares = members @ points.weights / len(classes)
    together = patches * np.diag(shares) + (1 - patches) * np.outer(shares, shares)
    fit = _describe(points, members, units, width, classes, np.array(owners), Mixture(means, covariances, together))
    whole = _describe(
        pairs,
        1.0 * (nearest == np.arange(len(owners))[:, None]),
        units,
        width,
        classes,
        np.array(owners),
        Mixture(means, covariances, together),
    ).model
    found = np.bincount(np.array(owners)[nearest], pairs.weights, len(classes))
    return fit._replace(
        model=fit.model._replace(mixing=whole.mixing, mottling=whole.mottling, noise=whole.noise),
        shares=found / found.sum(),
    )
