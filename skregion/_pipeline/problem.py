"""What every tile must know of the whole image, and how a tile becomes the base of a quadtree."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np

from .._core.arrays import Floats
from .._core.grid import Level, grid_of
from .._core.image import Crop, Window
from .._core.jit import compile_cost
from .._engine.significance import Rules, threshold_line
from ..models import Model, Noise
from .options import Options

_threshold_line = functools.lru_cache(maxsize=64)(threshold_line)

#: In clutter, evidence is divided by one plus a multiple of the clutter's variance, so that pieces are not too many.
#: The multiple runs over this span with the `coarseness`, which runs from 0 to 1 over the second span of clutter.
CLUTTER_WEIGHTS, COARSE = (0.45, 1.2), (0.9, 1.5)
#: The clutter, in deviations, beyond which pieces are found quickly rather than faintly: the step test will decide.
CLUTTERED = 0.2
#: What one pixel can prove in noise with heavy tails, in nats; regions then have about six pixels at least.
MOST_PER_PIXEL = 3.5


@dataclasses.dataclass
class Problem:
    model: Model
    noise: Noise
    options: Options
    shape: tuple[int, ...]
    pixels: int  #: those not excluded
    face_areas: Floats  #: relative to their geometric mean
    #: The statistics of an image that is a single tile in memory are kept between passes.
    kept: list[Level] | None = None

    @property
    def published(self) -> bool:
        return self.options.published

    @property
    def cluttered(self) -> bool:
        return self.noise.clutter > CLUTTERED and not self.published

    @property
    def coarseness(self) -> float:
        """How far larger pieces will do. Slight clutter may be only small regions, and a volume's are often thin."""
        return float(np.interp(self.noise.clutter, COARSE, (0, 1))) * (len(self.shape) == 2)

    @property
    def noise_area(self) -> float:
        """The pixels that one independent sample covers."""
        return self.noise.correlation_area if self.model.correlation_area is None else self.model.correlation_area

    @functools.cached_property
    def statistics(self) -> int:
        """How many the model has, with the count."""
        window = tuple(slice(0, min(4, length)) for length in self.noise.sample.patches.shape[2:])
        return 1 + sum(1 for _ in self._planes(self.noise.sample.patches[:, 0][:, *window], window))

    def rules(self) -> Rules:
        model, noise, area = self.model, self.noise, self.noise_area * self.model.dispersion
        if model.correlation_area is None:
            area *= 1 + np.interp(self.coarseness, (0, 1), CLUTTER_WEIGHTS) * noise.clutter**2
        settings = np.array(model.settings, float).ravel()
        return Rules(
            compile_cost(model.cost, self.statistics, len(settings)).address,
            settings,
            float(model.pixel_cost),
            float(model.dof),
            float(area),
            len(self.shape),
            float(self.pixels),
            -math.log(self.options.alpha),
            *_threshold_line(float(model.dof)),
            self.published,
            MOST_PER_PIXEL if noise.heavy_tails and model.levels else np.inf,
        )

    def base(self, crop: Crop, window: Window) -> Level:
        """The statistics of each pixel in a window, with the label 1 where it is not excluded."""
        if self.kept:
            return self.kept[0]._replace(labels=self.kept[0].labels.copy())
        values = crop.read()
        grid, valid = grid_of(values.shape[1:]), ~np.isnan(values[0])
        stats, where = np.zeros((self.statistics, grid.size)), True if valid.all() else valid
        for target, plane in zip(
            grid.inside(stats), itertools.chain([valid], self._planes(values, window)), strict=True
        ):
            np.copyto(target, plane, where=where)
        level = Level(grid, grid.pad(valid), stats)
        if self.kept is not None:
            self.kept.append(level._replace(labels=level.labels.copy()))
        return level

    def _planes(self, values: Floats, window: Window) -> Iterable[Floats]:
        values = values.view()
        values.flags.writeable = False
        return self.model.statistics(values, np.ix_(*(np.arange(s.start, s.stop) for s in window)))
