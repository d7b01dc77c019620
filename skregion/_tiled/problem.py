"""What every tile must know of the whole image, and how a tile becomes the base of a quadtree."""

from __future__ import annotations

import dataclasses
import functools
import math

import numpy as np

from .._engine.jit import compile_cost
from .._engine.quadtree import Level, grid_of
from .._engine.significance import Floats, Rules, threshold_line
from .._engine.tuning import T
from .._validation import Crop, Window
from ..models import Model

_threshold_line = functools.lru_cache(maxsize=64)(threshold_line)


@dataclasses.dataclass
class Problem:
    model: Model
    shape: tuple[int, ...]
    pixels: float  #: those not excluded
    face_areas: Floats  #: relative to their geometric mean
    area: float
    noise_area: float
    clutter: float
    drift: float
    most: float
    alpha: float
    published: bool
    #: The statistics of an image that is a single tile in memory are kept between passes.
    kept: dict[str, Level] | None = None

    def rules(self, statistics: int) -> Rules:
        model = self.model
        return Rules(
            compile_cost(model.cost).address,
            np.array(model.settings, float).ravel(),
            np.empty(statistics),
            float(model.pixel_cost),
            float(model.dof),
            float(self.area),
            len(self.shape),
            float(self.pixels),
            -math.log(self.alpha),
            *_threshold_line(float(model.dof)),
            self.published,
            float(T["cap"]),
            float(T["big"]),
            float(T["sl"]),
            float(T["hold"]),
            self.most,
            float(model.tolerance),
        )

    def base(self, crop: Crop, window: Window) -> Level:
        """The statistics of each pixel in a window, with the label 1 where it is not excluded."""
        if self.kept:
            return self.kept["base"]._replace(labels=self.kept["base"].labels.copy())
        values = crop.read().view()
        values.flags.writeable = False
        grid, valid = grid_of(values.shape[1:]), ~np.isnan(values[0])
        planes = list(self.model.statistics(values, np.ix_(*(np.arange(s.start, s.stop) for s in window))))
        stats, where = np.zeros((1 + len(planes), grid.size)), True if valid.all() else valid
        for target, plane in zip(grid.inside(stats), [valid, *planes], strict=True):
            np.copyto(target, plane, where=where)
        level = Level(grid, grid.pad(valid), stats)
        if self.kept is not None:
            self.kept["base"] = level._replace(labels=level.labels.copy())
        return level
