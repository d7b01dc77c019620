"""Grow a cell round each seed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
import skimage

from .._core.arrays import Floats, Ints, Singles
from .._core.image import check_finite, check_image
from .._core.pyramid import spaced
from .._core.xarray import unwrap
from .._noise.fill import padding
from .background import find_background
from .geodesic import spread
from .labels import as_column, check_shape, read_labels
from .stain import smoothed
from .table import axis_beyond, steps_of

#: What a path pays in a pixel, in pixels of length, for each multiple of the noise's slope.
EDGE_TOLL = 1.0
#: It pays one more for each such multiple of the cells' median deviation by which the pixel is unlike its own cell.
SPREAD = 1.5
#: A cell's outline is sought from this many deviations of the blur inside the stain's edge,
BAND = 5.0
#: to this many outside it.
MARGIN = 1.8
#: The background is looked for midway between each two of this many pixels of the seeds.
SEED_PIXELS = 64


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
    allowed = ~(np.isnan(values[0]) | _padding(seeds, values)) | (seeds > 0)
    barred = np.where(allowed, 0, np.inf).astype(np.float32)
    # The nuclei's own edges are no cell's outline, so the image is not looked at under the seeds or just round them.
    shown = allowed & ~scipy.ndimage.maximum_filter(seeds > 0, np.where(steps < 2, 3, 1))
    nothing = np.zeros((0, *seeds.shape), np.float32)
    nearest = spread(seeds, steps, barred, nothing, nothing)
    shown &= nearest > 0
    if not shown.any():
        return nearest
    stain = smoothed(values, shown, seeds, nearest, steps)
    toll = barred + EDGE_TOLL * np.maximum(stain.slope / stain.flat - 1, 0) * shown

    def compete(markers: Ints, cells: Ints, toll: Singles, steps: Floats = steps) -> Ints:
        """Seeds start from the median of their `cells`, and other markers from their own value."""
        levels = _medians(stain.values, cells * shown, int(seeds.max()))
        inside = shown & (cells > 0)
        deviation = (
            np.median(np.linalg.norm(stain.values[:, inside] - levels[:, cells[inside]], axis=0)) if inside.any() else 0
        )
        unit = np.float32(max(SPREAD * deviation, stain.noise))
        start = np.where(seeds > 0, levels[:, seeds], stain.values)
        seen = np.where(shown, stain.values, levels[:, nearest])
        return spread(markers, steps, toll, (seen / unit).astype(np.float32), (start / unit).astype(np.float32))

    territories = compete(seeds, nearest * stain.near, toll)
    background = find_background(stain, seeds, territories)
    reached = compete(seeds, territories * ~background, np.where(background, np.float32(np.inf), toll))
    if not background.any():
        return _attached(reached, seeds, steps)
    # The insides of the cells and of the background compete for a band round the edge. A narrow gap keeps its middle.
    band = BAND * stain.blur
    unsure = scipy.ndimage.distance_transform_edt((reached > 0) | ~allowed, np.minimum(steps, band / 2)) <= band
    depth = np.minimum(scipy.ndimage.distance_transform_edt(reached == 0, steps), MARGIN * stain.blur)
    window = 1 + 2 * np.ceil(MARGIN * stain.blur / steps).astype(int)
    sure = allowed & (reached == 0) & (depth >= 0.9 * scipy.ndimage.maximum_filter(depth, window))
    outside = seeds.max() + 1
    markers = np.where(sure, outside, np.where(unsure, seeds, reached))
    cells = compete(markers, reached, toll, steps / 4)  # here the image counts for more, and distance for less
    return _attached(np.where(cells == outside, 0, cells), seeds, steps)


def _padding(seeds: Ints, values: Floats) -> Any:
    """Where the image is padded, which would pass for the level of the background.

    A constant that lies between seeds is no padding: it is the background, which someone has set to that value.
    """
    if not (patches := padding(values)).any():
        return False
    places = np.array(np.nonzero(seeds))
    places = places[:, spaced(places.shape[1], SEED_PIXELS)]
    between = patches[*(places[:, None] + places[:, :, None]) // 2]
    return (patches > 0) & ~np.isin(patches, between)


def _medians(values: Singles, labels: Ints, count: int) -> Singles:
    """(channels, 1 + count) the median of each label, or of all for one that has no pixel."""
    inside = np.flatnonzero(labels)
    inside = inside[:: 1 + len(inside) // (200 * count)]  # enough for a median
    owner, samples = labels.ravel()[inside], values.reshape(len(values), -1)[:, inside]
    sizes = np.bincount(owner, minlength=count + 1)
    medians = np.zeros((len(values), count + 1), np.float32)
    for row, sample in zip(medians, samples, strict=True):
        row[:] = np.median(sample) if len(sample) else 0
        row[sizes > 0] = sample[np.lexsort((sample, owner))][(sizes.cumsum() - 1 - sizes // 2)[sizes > 0]]
    return medians


def _attached(cells: Ints, seeds: Ints, steps: Floats) -> Ints:
    """Give a part of a cell that does not touch its seed to the cells that it does touch."""
    parts = skimage.measure.label(cells)
    kept = np.where(np.isin(parts, parts[seeds > 0]), cells, 0)
    nothing = np.zeros((0, *seeds.shape), np.float32)
    return spread(kept, steps, np.where(cells > 0, 0, np.inf).astype(np.float32), nothing, nothing)
