"""Find the objects of an image, tile by tile, and learn what a batch's objects are like."""

import functools
import math
import numbers
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Ints
from .._core.image import Crop, Window
from .._noise.fill import padding, with_fill_near
from .._tiling.local import Source, read
from .._tiling.seams import Cored, number, unpack
from .._tiling.tiling import Tiling
from .choice import Layer, choose, diameters_of, find_layers, paint, scales_for, typical_diameter
from .contrast import contrasts
from .inputs import components
from .network import network_for

#: By number of axes: the most pixels in a tile's core, and the halo that it sees of its neighbours, in pixels.
TILES = {1: (2**21, 1024), 2: (2**21 + 2**18, 160), 3: (2**23, 32)}
#: By number of axes: the side of the four or so windows in which the objects of a larger image are sampled.
SAMPLE_SIDE = {1: 2**16, 2: 768, 3: 96}
#: By default, a speck is left out if it is under this share of the typical diameter ...
SPECK_SHARE = 0.25
#: ... and under this many pixels wide.
SPECK_WIDTH = 6
#: The faint end of an image's objects is this quantile of their contrast.
FAINT_END = 0.1
#: Dust is what has under this share of the batch's contrast. What is narrower than typical needs that much more.
DUST = 0.1


class Survey(NamedTuple):
    """The objects in one window."""

    diameters: Floats  #: in the finest pixels
    chances: Floats
    contrasts: Floats  #: over the noise


class Typical(NamedTuple):
    """What is known of the objects. None stands for unknown."""

    diameter: float | None = None  #: in the finest pixels
    contrast: float | None = None  #: of the faint end, over the noise


class Finder:
    """The settings for one image."""

    def __init__(self, source: Source, diameter: float | None) -> None:
        self.shape, self.steps, self.stated = source.shape, source.steps, diameter
        self.scales = scales_for(source.shape, source.steps, diameter)
        # Thick slices are interpolated, which multiplies a tile's memory.
        pixels, halo = TILES[len(self.shape)]
        growth = np.prod(np.maximum(1, source.steps / 2).clip(max=8)) / min(1, self.scales[0]) ** len(self.shape)
        self.tiling = Tiling(self.shape, max(int(pixels / growth), (3 * halo) ** len(self.shape)), halo)
        whole = len(self.tiling.tiles) == 1
        self.sample = [self.tiling.tiles[0].core] if whole else source.windows(SAMPLE_SIDE[len(self.shape)], 4)

    def layers(self, values: Floats, window: Window) -> list[Layer]:
        centre = tuple(n // 2 - span.start for n, span in zip(self.shape, window, strict=True))
        return find_layers(values, self.scales, self.steps, centre)

    def survey(self, crop: Crop, index: int) -> Survey:
        values = with_fill_near(read(crop))
        if np.isnan(values[0]).all():
            return Survey(*np.zeros((3, 0)))
        layers = self.layers(values, self.sample[index])
        chances = choose(layers, None)
        diameters = np.concatenate([layer.diameters[chance > 0] for layer, chance in zip(layers, chances, strict=True)])
        kept, labels = np.concatenate(chances), paint(layers, chances, ~np.isnan(values[0]))
        return Survey(diameters, kept[kept > 0], np.resize(self._contrasts(values, labels), len(diameters) + 1)[1:])

    def find(self, crop: Crop, index: int, typical: Typical | None, min_size: int | None) -> Cored:
        """The objects of a tile. Without `typical`, the tile is the whole image and speaks for itself."""
        values, tile = with_fill_near(read(crop)), self.tiling.tiles[index]
        included = ~np.isnan(values[0])
        if not included.any():
            return Cored.of(np.zeros(included.shape, np.int32), tile, self.shape)
        layers = self.layers(values, tile.padded)
        diameter = self.stated or (typical and typical.diameter)
        if typical is None and not diameter:
            chances = np.concatenate(choose(layers, None))
            diameter = typical_diameter(np.concatenate([layer.diameters for layer in layers]), chances)
        specks = min_size is not None and min_size < SPECK_WIDTH**included.ndim / 2
        labels = paint(layers, choose(layers, diameter, specks), included)
        if (padded := padding(values) > 0).any():
            labels *= (2 * np.bincount(labels.ravel(), padded.ravel()) < np.bincount(labels.ravel()))[labels]
        if diameter:
            widths = diameters_of(np.bincount(labels.ravel()) * self.steps.prod(), labels.ndim)
            kept = widths >= (min_size is None) * min(SPECK_WIDTH, SPECK_SHARE * diameter)
            if typical and typical.contrast:
                kept &= self._contrasts(values, labels) * np.minimum(1, widths / diameter) >= DUST * typical.contrast
            labels *= kept[labels]
        if crop.init is not None and (markers := np.ma.filled(crop.init, 0) * included).any():
            from .markers import obey_markers

            view = layers[0].view
            labels = obey_markers(labels, markers, view.to_image(view.maps[2], included.shape))
        return Cored.of(labels, tile, self.shape)

    def _contrasts(self, values: Floats, labels: Ints) -> Floats:
        return contrasts(components(values, network_for(labels.ndim).components)[0], labels)


def survey(source: Source, diameter: float | None) -> list[Any]:
    """A `Survey` of each sampled window, which for Dask is delayed."""
    finder = Finder(source, diameter)
    return source.map(finder.survey, finder.sample)


def learn(surveys: Sequence[Survey]) -> Typical:
    """The typical diameter, and the contrast of the faint objects. Windows count by the signal of their objects."""
    surveys = [each for each in surveys if len(each.diameters)]
    if not surveys:
        return Typical()
    diameters = [typical_diameter(each.diameters, each.chances) for each in surveys]
    faint = [np.quantile(each.contrasts, FAINT_END) for each in surveys]
    signal = [1e-9 + (each.diameters * each.contrasts * each.chances).sum() for each in surveys]
    return Typical(
        *(float(np.quantile(np.array(each), 0.5, weights=signal, method="inverted_cdf")) for each in (diameters, faint))
    )


def find_objects(source: Source, diameter: float | None, min_size: int | None, typical: Typical | None = None) -> Any:
    """The labels, in the user's shape. Without `typical`, the image's own objects say what that is."""
    finder = Finder(source, diameter)
    tiling = finder.tiling
    if typical is None and diameter is None and len(tiling.tiles) > 1:
        typical = source.call(_learn_diameter, survey(source, None))
    tiles = source.map(finder.find, [tile.padded for tile in tiling.tiles], typical, min_size)
    lookups = source.call(functools.partial(number, tiling, min_size or 0), tiles)
    return source.assemble(
        tiling, lambda k: source.call(unpack, tiles[k], source.call(operator.getitem, lookups, k)), np.intp
    )


def _learn_diameter(surveys: Sequence[Survey]) -> Typical:
    return Typical(learn(surveys).diameter)


def check_diameter(diameter: Any) -> None:
    number = isinstance(diameter, numbers.Real) and not isinstance(diameter, bool)
    if diameter is not None and not (number and 1 <= diameter < math.inf):
        raise ValueError(f"diameter must be a number of pixels, 1 or more, or None to find it; got {diameter!r}")
