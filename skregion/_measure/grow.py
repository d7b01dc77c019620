"""Grow a cell round each seed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

from .._core.arrays import Floats, Ints, Singles
from .._core.image import check_finite, check_image
from .._core.xarray import unwrap
from .background import Mask, Stain, find_background
from .geodesic import spread
from .labels import as_column, check_shape, read_labels
from .table import axis_beyond, steps_of

#: The deviations of the Gaussians that are tried in turn, in pixels, until the edges stand out of the noise
SMOOTHING = (0.7, 1.0, 1.4, 2.0, 2.8, 4.0)
#: by this factor.
CLEARNESS = 8.0
#: The deviation of the blur that an image is taken to have already, in pixels.
OPTICS = 1.0
#: A cell's outline is sought up to this many deviations of the blur inside the sure background.
BAND = 4.0


def grow(
    seeds: Any,
    image: Any,
    *,
    mask: Any = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | str | None = "auto",
) -> Any:
    """Grow one cell round each seed, out to where the image shows it to end.

    The stain may be of the cytoplasm or of the membrane, bright or dark. An outline lies halfway up a step and on the
    crest of a line. Where nothing shows between two cells, they meet midway.

    Parameters
    ----------
    seeds : array_like of int
        A label image with one label for each cell, usually its nucleus, and 0 elsewhere.
    image : array_like
        The stain, of the same spatial shape, with any number of channels. It is read into memory.
    mask : array_like of bool, optional
        Cells grow only where it is True, and never into pixels that are NaN or masked (`numpy.ma`).
    spacing : sequence of float, optional
        The size of a pixel along each spatial axis.
    channel_axis : int, str, None or "auto", default "auto"
        The axis of the image's channels. "auto" takes the one that `seeds` lacks.

    Returns
    -------
    ndarray of intp
        Each cell has its seed's number and holds all of that seed. The background is 0. For an `xarray.DataArray` the
        labels are wrapped in one.

    Raises
    ------
    TypeError
        If the seeds are not integers, or the image is complex or not numeric.
    ValueError
        If the shapes do not fit, a seed is negative or lies outside the mask, or a pixel is infinite.

    Examples
    --------
    >>> import skregion
    >>> image, nuclei, truth = skregion.datasets.stained_cells()
    >>> cells = skregion.grow(nuclei, image[..., 1])
    >>> bool((cells == truth).mean() > 0.95)
    True
    """
    given = unwrap(image, channel_axis)
    seeds, axis = read_labels(given.companion(seeds, "seeds"), "seeds"), given.channel_axis
    if isinstance(axis, str) and axis == "auto":
        axis = axis_beyond(seeds.shape, np.shape(given.image))
    image, mask = (x.compute() if hasattr(x, "compute") else x for x in (given.image, given.companion(mask, "mask")))
    checked = check_image(image, axis, mask, spacing, None)
    check_shape(seeds, "seeds", checked.spatial_shape)
    if mask is not None and len(lost := np.unique(seeds[(seeds > 0) & (np.ma.filled(mask, False) == 0)])):
        raise ValueError(
            f"{len(lost)} seed(s), such as {lost[0]}, lie partly or wholly outside the mask; "
            "widen the mask, or pass np.where(mask, seeds, 0)"
        )
    values = checked.arrays.read()
    check_finite(values)
    steps = steps_of(spacing, seeds.ndim)[[k for k, length in enumerate(seeds.shape) if length > 1] or [0]]
    names = np.append(np.zeros(1, seeds.dtype), np.unique(seeds[seeds > 0]))
    numbered = np.searchsorted(names, seeds).astype(np.int32).reshape(checked.shape)
    return given.wrap(as_column(names)[_grow(numbered, values, steps / steps.min())].reshape(seeds.shape))


def _grow(seeds: Ints, values: Floats, steps: Floats) -> Ints:
    allowed = ~np.isnan(values[0]) | (seeds > 0)
    # The nuclei's own edges are no cell's outline, so the image is not looked at under the seeds or just round them.
    shown = allowed & ~scipy.ndimage.maximum_filter(seeds > 0, np.where(steps < 2, 3, 1))
    if not seeds.any() or not shown.any():
        return spread(seeds, np.where(allowed, 0, np.inf).astype(np.float32), steps)
    stain = _smoothed(values, shown, steps)
    toll = np.where(allowed, np.maximum(stain.slope / stain.flat - 1, 0) * 3, np.inf).astype(np.float32)
    territories = spread(seeds, toll, steps)
    background = find_background(stain, seeds, territories)
    if not background.any():
        return territories
    # The sure background stops short of the cells. It and their sure insides meet where each has climbed half the edge.
    reached = spread(seeds, np.where(background, np.float32(np.inf), toll), steps)
    unsure = (
        scipy.ndimage.distance_transform_edt(~background, np.minimum(steps, BAND * stain.blur / 2)) <= BAND * stain.blur
    )
    outside = seeds.max() + 1
    markers = np.where(background | (allowed & (reached == 0)), outside, np.where(unsure, seeds, reached))
    cells = spread(markers, toll, steps)
    return _attached(np.where(cells == outside, 0, cells), seeds)


def _attached(cells: Ints, seeds: Ints) -> Ints:
    """Without the parts of a cell that do not touch its seed."""
    import skimage

    parts = skimage.measure.label(cells)
    return np.where(np.isin(parts, parts[seeds > 0]), cells, 0)


def _smoothed(values: Floats, shown: Mask, steps: Floats) -> Stain:
    """Smooth no more than it takes for the edges to stand out of the noise."""
    white = np.stack([_in_units_of_noise(channel, shown) for channel in values])
    for sigma in SMOOTHING:
        support = scipy.ndimage.gaussian_filter(shown.astype(np.float32), sigma / steps)
        smooth = scipy.ndimage.gaussian_filter(white, (0, *(sigma / steps))) / np.maximum(support, 1e-6)
        squares = np.zeros(shown.shape, np.float32)
        for axis in range(1, smooth.ndim):
            squares += (np.gradient(smooth, axis=axis) ** 2).sum(0)
        slope = np.sqrt(squares) * scipy.ndimage.binary_erosion(support > 1e-3, border_value=1)
        flat = float(np.quantile(slope[shown], 0.25)) * 1.5
        steep = slope[shown & (slope > 3 * flat)]
        edge = float(np.quantile(steep, 0.75)) if len(steep) else 0.0
        if edge >= CLEARNESS * flat:
            break
    return Stain(smooth, slope, max(flat, edge / 30, 1e-6), float(np.hypot(sigma, OPTICS)), shown, steps)


def _in_units_of_noise(channel: Floats, shown: Mask) -> Singles:
    """The values less their median, over the mean difference between neighbours, and 0 where they are not shown."""
    values = np.where(shown, channel / max(abs(channel[shown]).max(), 1e-300), np.nan)
    values -= np.median(values[shown])
    differences = abs(np.diff(values))
    noise = np.nanmean(differences) if (differences > 0).any() else 1.0
    return np.nan_to_num(values / noise).astype(np.float32)
