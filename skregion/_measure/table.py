"""One table of sizes, shapes and values for any label image."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.arrays import Floats
from .._core.image import Crop, Image, check_image
from .._core.xarray import unwrap
from .._tiling.tiling import Runner, Threads, Tiling
from .labels import as_column, check_labels, check_shape, find_parents
from .moments import Moments, Sums, directions_of, pairs_of, pool, sum_tile
from .properties import Table, check_properties, measure_properties

#: By number of axes: the volume of a ball of diameter 1.
BALL = {1: 1.0, 2: math.pi / 4, 3: math.pi / 6}
#: By number of axes: the share of a border that is seen from a random direction (the mean absolute cosine).
PROJECTED = {2: 2 / math.pi, 3: 0.5}


def measure(
    labels: Any,
    image: Any,
    *,
    channel_axis: int | str | None = "auto",
    spacing: Sequence[float] | None = None,
    channel_names: Sequence[str] | None = None,
    parents: Any = None,
    properties: Sequence[str] = (),
) -> Table:
    """Measure the size, position, shape and values of each label.

    Parameters
    ----------
    labels : array_like of int
        Any label image with one to three axes. 0 is not measured. Labels need be neither consecutive nor connected.
    image : array_like
        Of the same spatial shape, with any number of channels. Pixels that are NaN or masked (`numpy.ma`) in any
        channel count towards a label's size and shape, but not towards its values. If either array is Dask's or
        Zarr's, both are read a tile at a time on Dask's scheduler.
    channel_axis : int, str, None or "auto", default "auto"
        The axis of the image's channels. "auto" takes the one that `labels` lacks. An `xarray.DataArray` is read as
        by `segment`.
    spacing : sequence of float, optional
        The size of a pixel along each spatial axis: the unit of areas, lengths and centroids.
    channel_names : sequence of str, optional
        One for each channel, to stand in the columns' names in place of its number.
    parents : array_like of int, optional
        Another label image of the same shape, such as the cells in which spots lie. It adds the column ``parent``:
        the value of `parents` that most pixels of the object have, which is 0 for one that lies mostly outside.
    properties : sequence of str, optional
        More columns: any numeric property of `skimage.measure.regionprops`, such as ``"solidity"``,
        ``"feret_diameter_max"`` or ``"intensity_max"``, and the ``"sum"`` and ``"median"`` of the values (also called
        ``"intensity_sum"`` and ``"intensity_median"``). Each object's bounding box must fit in memory.

    Returns
    -------
    dict of ndarray
        One entry for each label that occurs, in rising order. `pandas.DataFrame` takes it. Columns that
        `skimage.measure.regionprops_table` has too mean the same as there.

        - ``label``, ``size`` in pixels, and ``area``, which in a volume is the volume and in a signal the length.
        - ``centroid-i`` for each axis, and ``bbox-i`` in pixels: the first along each axis, then one past the last.
        - ``equivalent_diameter_area``. With two or three axes, ``axis_major_length``, ``axis_minor_length``,
          ``extent`` and ``perimeter_crofton``, which in a volume is the surface. With two, ``eccentricity`` and
          ``orientation``.
        - ``touches_frame``: whether it reaches the end of an axis that is longer than one pixel.
        - ``mean`` and ``deviation``. With channels, ``mean-i`` and ``deviation-i``, and for up to 16 of them
          ``covariance-i-j``. Deviations and covariances divide by the number of pixels.
        - ``parent`` and the `properties`, if asked for. Those of the values end in the channel, as ``mean-i`` does.

    Raises
    ------
    TypeError
        If the labels are not integers, or the image is complex or not numeric.
    ValueError
        If the shapes or the names do not fit, a property is unknown, a label is negative, or a labelled pixel is
        infinite.

    Examples
    --------
    >>> import skregion
    >>> table = skregion.measure([[1, 1, 0], [7, 7, 7]], [[2, 4, 9], [5, 5, 5]], spacing=(0.5, 0.5))
    >>> table["label"], table["area"], table["mean"]
    (array([1, 7]), array([0.5 , 0.75]), array([3., 5.]))
    >>> table = skregion.measure([1, 1, 0, 2], [2, 4, 9, 5], parents=[8, 8, 8, 0], properties=["sum"])
    >>> table["parent"], table["sum"]
    (array([8, 0]), array([6., 5.]))
    """
    given = unwrap(image, channel_axis)
    labels, image, channel_axis = given.companion(labels, "labels"), given.image, given.channel_axis
    parents = given.companion(parents, "parents")
    run: Runner = Threads(None)
    lazy = any(getattr(array, "chunks", None) is not None for array in (labels, image, parents))
    if lazy:
        from .._tiling.dask import as_dask, run_on_dask

        labels, image, parents = map(as_dask, (labels, image, parents))
        run = functools.partial(run_on_dask, None)
    else:
        labels, parents = (x if x is None or np.ma.isMaskedArray(x) else np.asarray(x) for x in (labels, parents))
    check_labels(labels, "labels")
    if isinstance(channel_axis, str) and channel_axis == "auto":
        channel_axis = axis_beyond(labels.shape, np.shape(image))
    checked = check_image(image, channel_axis, None, spacing, None, lazy=lazy)
    check_shape(labels, "labels", checked.spatial_shape)
    if parents is not None:
        check_labels(parents, "parents")
        check_shape(parents, "parents", checked.spatial_shape)
    suffixes, steps = _suffixes(checked, channel_names), steps_of(spacing, labels.ndim)
    names = check_properties(properties, steps)
    sums = sum_labels(labels, checked, run)
    table = tabulate(sums, checked, spacing, suffixes)
    if parents is not None:
        table["parent"] = find_parents(labels, parents, run)
    if names:
        data = checked.arrays.data[(slice(None), *all_axes(checked))]
        table |= measure_properties(names, labels, data, sums, steps, suffixes, run)
    return table


def steps_of(spacing: Any, ndim: int) -> Floats:
    """A pixel's length along each axis, from a `spacing` that has been checked."""
    return np.full(ndim, 1.0 if spacing is None else spacing, float)


def sum_labels(labels: Any, image: Image, run: Runner) -> Sums:
    """Sum a checked image, a tile at a time, by labels that have its spatial shape as the user gave it."""
    shape, jobs = image.spatial_shape, []
    data = image.arrays.data[(slice(None), *all_axes(image))]
    for tile in Tiling(shape).tiles:
        padded = tuple(slice(max(0, s.start - 1), min(n, s.stop + 1)) for s, n in zip(tile.core, shape, strict=True))
        jobs.append((Crop(data[(slice(None), *tile.core)], None, labels[padded]), tile.core, padded))
    return pool(run(sum_tile, jobs))


def all_axes(image: Image) -> tuple[slice | None, ...]:
    """The index that gives back the spatial axes of length one, which a checked image has lost."""
    restore = [slice(None) if length > 1 else None for length in image.spatial_shape]
    return (slice(None), *restore[1:]) if image.shape == (1,) else tuple(restore)


def tabulate(sums: Sums, image: Image, spacing: Any, suffixes: list[str] | None = None) -> Table:
    """The columns of `measure`. The `suffixes` end the names of each channel's columns."""
    shape = np.array(image.spatial_shape)[:, None]
    steps = steps_of(spacing, len(shape))
    size = sums.position.size
    table: Table = {"label": as_column(sums.label), "size": size.astype(np.intp), "area": size * steps.prod()}
    table |= {f"centroid-{axis}": row for axis, row in enumerate(sums.position.mean * steps[:, None])}
    table |= {f"bbox-{k}": row for k, row in enumerate([*sums.low, *(sums.high + 1)])}
    table["equivalent_diameter_area"] = (table["area"] / BALL[len(shape)]) ** (1 / len(shape))
    if len(shape) > 1:
        table |= _shapes(sums, steps)
    table["touches_frame"] = (((sums.low == 0) | (sums.high == shape - 1)) & (shape > 1)).any(0)
    return table | _values(sums.value, suffixes or _suffixes(image, None))


def means_of(moments: Moments) -> Floats:
    """(variables, groups), and NaN for a group with no pixel."""
    return np.where(moments.size > 0, moments.mean * moments.unit, np.nan)


def axis_beyond(labels: tuple[int, ...], image: tuple[int, ...]) -> Any:
    """The axis that the image has and the labels lack, or "auto" if the shapes do not single one out."""
    axes = [axis for axis in range(len(image)) if image[:axis] + image[axis + 1 :] == labels]
    return None if image == labels else axes[0] if len(axes) == 1 else "auto"


def _suffixes(image: Image, names: Sequence[str] | None) -> list[str]:
    channels = len(image.arrays.data)
    if names is None:
        return [""] if image.channel_axis is None else [f"-{k}" for k in range(channels)]
    suffixes = [] if isinstance(names, str) else [f"-{name}" for name in names]
    pairs = {a + b for a in suffixes for b in suffixes}  # "a" and "b-c" would clash with "a-b" and "c"
    if len(suffixes) != channels or len(pairs) != channels**2:
        raise ValueError(f"channel_names must be a list of {channels} distinct name(s), not {names!r}")
    return suffixes


def _shapes(sums: Sums, steps: Floats) -> Table:
    """The ellipse with the same second moments, the share of the bounding box that is filled, and the perimeter."""
    size, ndim = sums.position.size, len(steps)
    spread = np.empty((len(size), ndim, ndim))
    for (i, j), scatter in zip(pairs_of(ndim), sums.position.scatter, strict=True):
        spread[:, i, j] = spread[:, j, i] = scatter / size * (steps[i] * steps[j])
    # A solid ellipsoid's variance along an axis is the square of the half-axis over ndim + 2.
    minor, *_, major = 2 * np.sqrt((ndim + 2) * np.linalg.eigvalsh(spread).clip(0)).T
    table = {"axis_major_length": major, "axis_minor_length": minor}
    if ndim == 2:
        table["eccentricity"] = np.sqrt(1 - np.divide(minor, major, out=np.ones(len(size)), where=major > 0) ** 2)
        table["orientation"] = np.arctan2(2 * spread[:, 0, 1], spread[:, 0, 0] - spread[:, 1, 1]) / 2
    table["extent"] = size / (sums.high + 1 - sums.low).prod(0)
    table["perimeter_crofton"] = _crossing_weights(steps) @ (2 * (size - sums.links))
    return table


def _crossing_weights(steps: Floats) -> Floats:
    """Crofton's formula: the border that one crossing stands for, on a line of pixels in each direction."""
    vectors = np.array(directions_of(len(steps))) * steps
    lengths = np.linalg.norm(vectors, axis=1)
    # Each direction answers for those that are nearer to it than to any other.
    if len(steps) == 2:
        angles = np.arctan2(vectors[:, 1], vectors[:, 0])
        order = np.argsort(angles)
        gaps = np.diff(angles[order], append=angles.min() + math.pi)
        shares = ((gaps + np.roll(gaps, 1)) / (2 * math.pi))[np.argsort(order)]
    else:
        from scipy.spatial import SphericalVoronoi

        points = vectors / lengths[:, None]
        shares = SphericalVoronoi(np.vstack([points, -points])).calculate_areas()[: len(points)] / (2 * math.pi)
    return shares * steps.prod() / lengths / PROJECTED[len(steps)]


def _values(moments: Moments, suffixes: list[str]) -> Table:
    channels, unit = len(suffixes), moments.unit
    spread = moments.scatter / np.where(moments.size > 0, moments.size, np.nan)
    table = {f"mean{suffix}": row for suffix, row in zip(suffixes, means_of(moments), strict=True)}
    table |= {f"deviation{suffix}": np.sqrt(spread[k]) * unit[k] for k, suffix in enumerate(suffixes)}
    rows = {pair: k for k, (i, j) in enumerate(pairs_of(channels)) for pair in ((i, j), (j, i))}
    if suffixes != [""] and len(rows) == channels**2:
        with np.errstate(over="ignore"):  # a covariance beyond the range of floats is infinite
            for (i, j), k in sorted(rows.items()):
                table[f"covariance{suffixes[i]}{suffixes[j]}"] = spread[k] * unit[i] * unit[j]
    return table
