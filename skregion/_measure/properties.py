"""The columns of `measure` that are made on request. They need each object whole, so no tile's sums can give them."""

import difflib
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import skimage
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices
from .._core.image import Crop, Window
from .._tiling.tiling import Runner, Tiling
from .hulls import convex_hulls
from .moments import Sums

Table = dict[str, NDArray[Any]]

#: Properties that every table has, where its number of axes allows.
STANDARD = {"area", "axis_major_length", "axis_minor_length", "bbox", "centroid", "eccentricity", "extent", "label"}
STANDARD |= {"equivalent_diameter_area", "orientation", "perimeter_crofton"}
#: Statistics of the values. These and the hulls are computed for all objects at once.
STATISTICS = {"sum", "median", *(f"intensity_{name}" for name in ("max", "mean", "median", "min", "std", "sum"))}
OF_HULL = {"area_convex", "feret_diameter_max", "solidity"}
#: Left to scikit-image, one object at a time.
OF_SHAPE = {"area_bbox", "area_filled", "centroid_local", "euler_number", "inertia_tensor", "inertia_tensor_eigvals"}
OF_SHAPE |= {"moments", "moments_central", "moments_hu", "moments_normalized", "num_pixels", "perimeter"}
WEIGHTED = {"centroid_weighted_local", *(f"moments_weighted{end}" for end in ("", "_central", "_hu", "_normalized"))}
KNOWN = sorted(STANDARD | STATISTICS | OF_HULL | OF_SHAPE | WEIGHTED | {"centroid_weighted"})
IN_A_PLANE_ONLY = {"eccentricity", "orientation", "perimeter", "moments_hu", "moments_weighted_hu"}
IN_A_SIGNAL_TOO = STATISTICS | {"area", "bbox", "centroid", "centroid_weighted", "equivalent_diameter_area", "label"}


def check_properties(names: str | Iterable[str], steps: Floats | None = None) -> list[str]:
    """The names that add columns, each once. With the pixel's `steps`, they must be defined on that grid too."""
    names = [names] if isinstance(names, str) else list(names)
    for name in names:
        if name not in KNOWN:
            guess = "".join(f" (did you mean {near!r}?)" for near in difflib.get_close_matches(str(name), KNOWN, 1))
            raise ValueError(f"unknown property {name!r}{guess}; the known ones are {', '.join(KNOWN)}")
        if steps is None:
            continue
        if (len(steps) == 1 and name not in IN_A_SIGNAL_TOO) or (len(steps) == 3 and name in IN_A_PLANE_ONLY):
            raise ValueError(f"the property {name!r} is not defined for labels with {len(steps)} axes; leave it out")
        if name == "perimeter" and steps[0] != steps[1]:
            raise ValueError("the property 'perimeter' needs square pixels; use the column perimeter_crofton")
        if name.endswith("_hu") and (steps != 1).any():
            raise ValueError(f"the property {name!r} is defined in pixels only; measure it without spacing")
    return [name for name in dict.fromkeys(names) if name not in STANDARD]


def measure_properties(
    names: list[str], labels: Any, data: Any, sums: Sums, steps: Floats, suffixes: list[str], run: Runner
) -> Table:
    """Measure together the objects whose boxes start in one tile. `data` is (channels, *labels.shape)."""
    if not len(sums.label):  # one made-up object gives the columns their names
        ones = np.ones((len(data), *[1] * labels.ndim), np.intp)
        table = _measure_batch(
            Crop(ones, None, ones[0]), np.ones(1, np.intp), np.zeros(len(steps), np.intp), names, steps, suffixes
        )
        return {name: column[:0] for name, column in table.items()}
    edges = Tiling(labels.shape).edges
    position = [np.searchsorted(axis, low, "right") for axis, low in zip(edges, sums.low, strict=True)]
    tile = np.ravel_multi_index(position, [len(axis) for axis in edges])
    order = np.argsort(tile, kind="stable")
    jobs = []
    for rows in np.split(order, np.flatnonzero(np.diff(tile[order])) + 1):
        corner = sums.low[:, rows].min(1)
        window: Window = tuple(map(slice, corner.tolist(), (sums.high[:, rows].max(1) + 1).tolist(), strict=True))
        crop = Crop(data[(slice(None), *window)], None, labels[window])
        jobs.append((crop, sums.label[rows], corner, names, steps, suffixes))
    tables, back = run(_measure_batch, jobs), np.argsort(order)
    return {name: np.concatenate([table[name] for table in tables])[back] for name in tables[0]}


def _measure_batch(
    crop: Crop, wanted: NDArray[Any], corner: Indices, names: list[str], steps: Floats, suffixes: list[str]
) -> Table:
    objects, table = _Objects(crop, wanted, steps), {}
    with np.errstate(invalid="ignore", divide="ignore"):  # an object without values has NaN for their statistics
        for name in names:
            if name in STATISTICS:
                result = np.transpose([objects.statistic(name.removeprefix("intensity_"), x) for x in objects.values])
            elif name == "centroid_weighted":
                result = (objects.weighted_centroids() + corner[:, None]) * steps[:, None]
            elif name in OF_HULL:
                size, diameter = objects.hulls
                of_hull = {"area_convex": size * steps.prod(), "solidity": objects.sizes / size}
                result = of_hull.get(name, diameter)
            else:
                result = np.array([region[name] for region in objects.regions])
            by_channel = name not in OF_SHAPE | OF_HULL
            if name in WEIGHTED and len(suffixes) == 1:  # scikit-image was given no axis of channels
                result = result[..., None]
            for index in np.ndindex(result.shape[1:]):
                ends = [f"-{k}" for k in index]
                ends[len(ends) - by_channel :] = [suffixes[index[-1]]] if by_channel else []
                table[name + "".join(ends)] = result[(slice(None), *index)]
    return table


class _Objects:
    """The pixels of the `wanted` labels, object after object."""

    def __init__(self, crop: Crop, wanted: NDArray[Any], steps: Floats) -> None:
        labels = np.ma.filled(crop.init, 0)
        pixels = np.flatnonzero(labels)
        found = labels.ravel()[pixels]
        owner = np.searchsorted(wanted, found).clip(max=len(wanted) - 1)
        kept = np.flatnonzero(wanted[owner] == found)
        kept = kept[np.argsort(owner[kept], kind="stable")]
        self.crop, self.steps, self.owner, self.pixels = crop, steps, owner[kept], pixels[kept]
        self.sizes = np.bincount(self.owner)
        self.starts = self.sizes.cumsum() - self.sizes

    @functools.cached_property
    def points(self) -> Indices:
        return np.array(np.unravel_index(self.pixels, self.crop.init.shape))

    @functools.cached_property
    def values(self) -> Floats:
        """(channels, pixels), and NaN where they are missing."""
        return self.crop.read().reshape(len(self.crop.data), -1)[:, self.pixels]

    @functools.cached_property
    def hulls(self) -> tuple[Floats, Floats]:
        return convex_hulls(self.owner, self.points, self.steps)

    @functools.cached_property
    def regions(self) -> list[Any]:
        shape, channels = self.crop.init.shape, len(self.values)
        labels, weights = np.zeros(shape, np.intp), np.zeros((*shape, channels))
        labels[tuple(self.points)], weights[tuple(self.points)] = self.owner + 1, np.nan_to_num(self.values.T)
        return skimage.measure.regionprops(labels, weights if channels > 1 else weights[..., 0], spacing=self.steps)

    def total(self, values: Floats) -> Floats:
        return np.add.reduceat(np.where(np.isnan(values), 0.0, values), self.starts, axis=-1)

    def weighted_centroids(self) -> Floats:
        """(objects, axes, channels), in pixels."""
        return np.transpose([self.total(self.points * row) / self.total(row) for row in self.values])

    def statistic(self, name: str, values: Floats) -> Floats:
        if name in ("min", "max"):
            return (np.fmin if name == "min" else np.fmax).reduceat(values, self.starts)
        count = np.add.reduceat(~np.isnan(values), self.starts, dtype=np.intp)
        if name == "median":
            ranked = values[np.lexsort((values, self.owner))]  # NaN comes last
            return ranked[self.starts + (count - 1).clip(0) // 2] / 2 + ranked[self.starts + count // 2] / 2
        total = np.where(count > 0, self.total(values), np.nan)
        if name == "std":
            return np.sqrt(self.total((values - (total / count)[self.owner]) ** 2) / count)
        return total if name == "sum" else total / count
