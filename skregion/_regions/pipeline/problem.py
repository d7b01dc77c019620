"""What every tile must know of the whole image, and how a tile's pixels become statistics and a signal."""

import copy
import dataclasses
import functools
import itertools
import math
from collections.abc import Iterable

import numpy as np

from ..._core.arrays import Floats
from ..._core.graph import Merges
from ..._core.grid import Level, grid_of
from ..._core.image import Crop, Image, Window
from ..._core.jit import compile_cost
from ..._noise.correlation import with_correlation
from ..._noise.measure import measure_noise
from ..._tiling.partition import Partition
from ..._tiling.survey import survey
from ..._tiling.tiling import Runner, Tiling
from ...models import Model, Noise
from ...models._choice import choose_model
from ..engine.basins import Relief, relief_of
from ..engine.merge import Criterion, Demands, despite_correlation
from ..engine.significance import Rules, threshold_line
from ..judge.network import Network, shipped
from ..judge.sums import Layout
from ..judge.verdict import Judge, Stage, Witness
from .options import Options

_threshold_line = functools.lru_cache(maxsize=64)(threshold_line)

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
    #: The base and the relief of an image that is a single tile in memory are kept between passes.
    kept: dict[str, Level | Relief] | None = None
    #: The greatest correlation area that the regions found so far leave room for.
    most_area: float = math.inf
    network: Network = dataclasses.field(default_factory=shipped)
    witness: Witness | None = None

    @property
    def published(self) -> bool:
        return self.options.published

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
        model, settings = self.model, np.array(self.model.settings, float).ravel()
        return Rules(
            compile_cost(model.cost, self.statistics, len(settings)).address,
            settings,
            float(model.dof),
            float(self.noise_area * model.dispersion),
            len(self.shape),
            float(self.pixels),
            -math.log(self.options.alpha),
            *_threshold_line(float(model.dof)),
            self.published,
            (MOST_PER_PIXEL if self.noise.heavy_tails else 2 * MOST_PER_PIXEL) if model.levels else np.inf,
        )

    @property
    def layout(self) -> Layout:
        return Layout(self.statistics, len(self.shape), self.model.levels)

    def with_most_area(self, area: float) -> Problem:
        other = copy.copy(self)
        other.most_area = area
        return other

    def merged(self, partition: Partition, merges: Merges) -> Partition:
        """Apply merges that the judge has had a say in."""
        if self.witness is not None:
            self.witness.conclude(partition, merges)
        return partition.merged(merges)

    def with_correlation(self, variogram: Floats) -> Problem:
        """The problem once the noise's correlation has been measured."""
        other = copy.copy(self)
        other.noise = with_correlation(self.noise, variogram, self.most_area)
        return other

    def white_rules(self) -> Rules:
        """The rules as if the noise were not correlated."""
        return self.rules()._replace(area=float((self.model.correlation_area or 1) * self.model.dispersion))

    def significance(self, demands: Demands) -> Criterion:
        return despite_correlation(self.white_rules(), self.rules(), demands)

    def judge(self, stage: Stage) -> Judge:
        """The judge is not told the noise's correlation: it reads that from each border's own regions."""
        return Judge(self.white_rules(), self.layout, self.network, self.noise.shading is not None, stage, self.witness)

    def base(self, crop: Crop, window: Window) -> Level:
        """The statistics of each pixel in a window, with the label 1 where it is not excluded."""
        if self.kept and isinstance(level := self.kept.get("base"), Level):
            return level._replace(labels=level.labels.copy())
        values = crop.read()
        grid, valid = grid_of(values.shape[1:]), ~np.isnan(values[0])
        stats, where = np.zeros((self.statistics, grid.size)), True if valid.all() else valid
        planes = itertools.chain([valid], self._planes(values, window))
        for target, plane in zip(grid.inside(stats), planes, strict=True):
            np.copyto(target, plane, where=where)
        level = Level(grid, grid.pad(valid), stats)
        if self.kept is not None:
            self.kept["base"] = level._replace(labels=level.labels.copy())
        return level

    def relief(self, base: Level) -> Relief:
        """The relief of the model's levels, which has no channels if there are none."""
        if self.kept and isinstance(relief := self.kept.get("relief"), Relief):
            return relief
        levels = base.stats[1 : 1 + self.model.levels]
        signal = self.model.stabilize(levels) if len(levels) else levels
        relief = relief_of(base.grid, base.labels, signal.astype(np.float32))
        if self.kept is not None:
            self.kept["relief"] = relief
        return relief

    def plain_relief(self, base: Level, crop: Crop) -> Relief:
        """The relief of the whitened image, which stands in for the levels of a model that has none."""
        signal = np.zeros((self.noise.channels, base.grid.size), np.float32)
        base.grid.inside(signal)[...] = np.nan_to_num(self.noise.standardize(crop.read(), None))
        return relief_of(base.grid, base.labels, signal)

    def _planes(self, values: Floats, window: Window) -> Iterable[Floats]:
        values = values.view()
        values.flags.writeable = False
        return self.model.statistics(values, np.ix_(*(np.arange(s.start, s.stop) for s in window)))


def pose(image: Image, options: Options, tiling: Tiling, run: Runner, keep: bool) -> tuple[Problem, bool]:
    """Measure the noise and fit the model. Also say whether the image is a drawing, which has no noise."""
    sample, pixels, drawing = survey(image, tiling, run)
    noise = measure_noise(sample)
    model = choose_model(options.model, noise, options.published)
    areas = image.face_areas / math.prod(image.face_areas) ** (1 / len(image.shape))
    return Problem(model, noise, options, image.shape, pixels, areas, {} if keep else None), drawing
