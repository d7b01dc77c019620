"""Apply fitted classes to an image, tile by tile: labels, probabilities, and fractions with their errors."""

from typing import Any

import numpy as np

from .._core.arrays import Floats, Indices, Singles
from .._core.image import Crop, check_image
from .._noise.fill import is_filled
from .._regions.pipeline.options import DEFAULT_ALPHA, check_options
from .._regions.pipeline.solve import solve
from .._tiling.local import Source, read
from .._tiling.tiling import Threads, Tile, Tiling
from .fit import TILE, NothingToFit, Sampler, check_n_classes, fit_classes
from .light import Light, evenly_lit
from .looks import Look
from .model import STEPS, Constants, Model, Posterior, fitted_constants, need_of_regions, posterior, softmax

#: Between mottled classes with no valley, the dividing level is arbitrary to about half a deviation. Moving it that far
#: moves about this many pixels for each pure pixel's worth of doubt.
LEVEL_DOUBT = 3.0


class Classifier:
    """A model, and the means to apply it to one image. `look` is what the fit measured, if that was the whole image."""

    def __init__(self, source: Source, model: Model, min_size: int | None = None, look: Look | None = None) -> None:
        self.source, self.model = source, model
        reach = int(model.width * (4 + 2 * STEPS)) + 2 * int((min_size or 0) ** (1 / len(source.shape)))
        self.tiling = Tiling(source.shape, TILE, min(reach, int(TILE ** (1 / len(source.shape)) / 4)))
        self.work = _Work(
            Sampler(source, model.units, model.width), self.tiling.tiles, model, source.steps, min_size, look
        )
        self.light = None
        if len(self.tiling.tiles) > 1:
            self.light = source.call(
                self.work.sampler.light, source.map(self.work.sampler.pairs, self.work.sampler.windows)
            )

    def labels(self) -> Any:
        return self.source.assemble(self.tiling, self._task(self.work.labels), np.intp)

    def probabilities(self) -> Any:
        return self.source.assemble(
            self.tiling, self._task(self.work.probabilities), np.float32, (len(self.model.classes),)
        )

    def fractions(self) -> dict[str, Any]:
        tiles = self.source.map(self.work.tally, [tile.padded for tile in self.tiling.tiles], self.light)
        tally = np.sum(self.source.now(tiles), axis=0)
        sizes = tally[0].astype(np.intp)
        total = sizes.sum() or np.nan
        errors = size_errors(tally, self.model, fitted_constants())
        return {
            "label": self.model.classes.copy(),
            "size": sizes,
            "fraction": sizes / total,
            "fraction_error": errors / total,
        }

    def _task(self, function: Any) -> Any:
        return lambda index: self.source.task(function, self.tiling.tiles[index].padded, index, self.light)


class _Work:
    """What is done to each tile. It holds no part of a Dask array, and so can travel to a worker."""

    def __init__(
        self, sampler: Sampler, tiles: list[Tile], model: Model, steps: Floats, min_size: int | None, look: Look | None
    ) -> None:
        self.sampler, self.tiles, self.model, self.steps, self.min_size, self.look = (
            sampler,
            tiles,
            model,
            steps,
            min_size,
            look,
        )

    def infer(self, crop: Crop, index: int, light: Light | None) -> tuple[Look, Posterior]:
        look, window, sampler = self.look, self.tiles[index].padded, self.sampler
        if look is None and len(self.tiles) == 1:
            pairs, look = sampler.pairs(crop, 0, keep=True)
            look = look and evenly_lit(look, sampler.light([(pairs, None)]), window, sampler.shape)
        look = look or evenly_lit(sampler.look(read(crop)), light, window, sampler.shape)
        found = posterior(self.model, look, self.steps, fitted_constants(), regions_for(self.model, look, self.steps))
        if len(fill := self.model.units.fill):
            filled = is_filled(read(crop), fill)
            found.chances[np.setdiff1d(np.arange(len(found.chances)), self.model.owners)] = filled
            look = look._replace(included=look.included | filled)
        return look, found

    def labels(self, crop: Crop, index: int, light: Light | None) -> Indices:
        look, found = self.infer(crop, index, light)
        return np.r_[0, self.model.classes][self._likeliest(found.chances, look, index)]

    def probabilities(self, crop: Crop, index: int, light: Light | None) -> Singles:
        look, found = self.infer(crop, index, light)
        return np.moveaxis(np.where(look.included, found.chances, np.float32(np.nan)), 0, -1)[self.tiles[index].inner]

    def tally(self, crop: Crop, index: int, light: Light | None) -> Floats:
        look, found = self.infer(crop, index, light)
        return tally(self.model, look, found, self._likeliest(found.chances, look, index), self.tiles[index].inner)

    def _likeliest(self, chances: Singles, look: Look, index: int) -> np.ndarray:
        """The core's classes as indices from 1, and 0 where it is excluded."""
        labels, highest, tile = look.included.astype(np.uint8), chances[0], self.tiles[index]
        for k, plane in enumerate(chances[1:], 2):
            np.copyto(labels, k, where=plane > highest)
            highest = np.maximum(highest, plane)
        if (self.min_size or 0) > 1:
            labels = _without_small_patches(labels, self.min_size or 0, tile, self.sampler.shape)
        return labels[tile.inner]


def regions_for(model: Model, look: Look, steps: Floats) -> Indices | None:
    """The regions of creep-and-merge, if the noise is heavy enough for them to have any weight."""
    if not need_of_regions(model) or not look.included.any():
        return None
    image, run = check_image(look.values, 0, look.included, steps.tolist(), None), Threads(1)
    solution = solve(image, check_options("gaussian", None, DEFAULT_ALPHA, False), run)
    return solution.partition.paint(run).reshape(image.spatial_shape)


def _without_small_patches(labels: np.ndarray, least: int, tile: Tile, shape: tuple[int, ...]) -> np.ndarray:
    """Let the other patches grow over those of fewer than `least` pixels. One that leaves the tile counts as large."""
    from skimage.measure import label
    from skimage.segmentation import watershed

    patches = label(labels, connectivity=1)
    large = np.bincount(patches.ravel()) >= least
    for axis, (span, length) in enumerate(zip(tile.padded, shape, strict=True)):
        large[patches.take([0] * (span.start > 0) + [-1] * (span.stop < length), axis)] = True
    grown = watershed(np.zeros(labels.shape, np.uint8), labels * large[patches], mask=labels > 0)
    return np.where(grown > 0, grown, labels).astype(np.uint8)


def tally(model: Model, look: Look, found: Posterior, labels: np.ndarray, core: tuple[slice, ...]) -> Floats:
    """For each class: its size, its size without the spatial prior, and the doubt at borders and among pure pixels."""
    chances, by_level, own = (
        each.reshape(len(each), *look.included.shape)[(slice(None), *core)].reshape(len(each), -1) for each in found
    )
    purity = (model.noise[0] / np.maximum(look.variance[core], model.noise[0])).ravel() ** 2
    sizes = np.bincount(labels.ravel(), minlength=len(chances) + 1)[1:]
    shares = sizes[model.owners] * model.shares / np.bincount(model.owners, model.shares)[model.owners]
    alone = softmax(own + np.log(shares + 1e-3).astype(np.float32)[:, None]) * by_level.any(0)
    doubts = (each.sum(1, dtype=float) for each in (chances * (1 - chances), by_level * (1 - by_level) * purity))
    unaided = sizes.astype(float)
    unaided[model.owners] = np.bincount(model.owners, alone.sum(1, dtype=float))[model.owners]
    return np.array([sizes, unaided, *doubts])


def size_errors(tally: Floats, model: Model, constants: Constants) -> Floats:
    """The standard error of each class's size, in pixels.

    Chance at the borders averages out. Three things do not: a shift of all borders, what the spatial prior adds or
    takes away, and a shift of the level at which one mottled class ends and the next begins.
    """
    sizes, alone, borders, levels = tally.round(3)
    shifts = [
        constants.border_error * borders,
        constants.prior_error * (alone - sizes),
        LEVEL_DOUBT * model.mottling * levels,
    ]
    return np.sqrt(2 * model.width * borders + np.square(shifts).sum(0))


def classify(source: Source, count: int | None, min_size: int | None = None) -> Classifier:
    """Fit one image's own classes, ready to apply to it."""
    check_n_classes(count)
    try:
        fit = fit_classes([source], count)
    except NothingToFit:  # any model labels nothing but excluded pixels alike
        blank = Crop(np.zeros((source.channels, *[2] * len(source.shape))), None, None)
        fit = fit_classes([Source(source.image._replace(arrays=blank))], 1)._replace(look=None)
    return Classifier(source, fit.model, min_size, fit.look)
