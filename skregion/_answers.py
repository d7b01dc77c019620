"""The functions that find objects and classes."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._classes.find import classify
from ._core.image import check_min_size, check_n_jobs
from ._objects.find import check_diameter, find_objects
from ._tiling.local import Source


def segment_objects(
    image: ArrayLike,
    *,
    diameter: float | None = None,
    min_size: int | None = None,
    markers: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | str | None = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Find the objects in an image: cells, nuclei, grains, particles, colonies, spots and the like.

    They may be of any shape, bright or dark, apart or touching, and from a few pixels to 300 wide. A small network
    that was fitted to simulated specimens looks at the image at several scales.

    Parameters
    ----------
    image : array_like
        As for `segment`. Its units and sign change nothing. A Dask or Zarr array is not read until the result is.
    diameter : float, optional
        The usual width of an object, in pixels (the finest, if `spacing` is uneven). By default it is found. Give it
        to choose between things of unlike size, such as cells and their granules. Under 10, the image is enlarged.
    min_size : int, optional
        Objects of fewer pixels are left out. By default, only specks far smaller than the typical object are.
    markers : array_like of int, optional
        Corrections: an image that is 0 where nothing is said. An object that holds unlike markers is parted between
        them. Objects that hold the same marker are joined, if they touch or one stroke runs through both.
    mask, spacing, channel_axis
        As for `segment`.
    n_jobs : int, optional
        Threads; None is one and -1 all cores. Images of several tiles gain. The labels do not depend on it.

    Returns
    -------
    ndarray of intp
        Objects from 1 in raster order, and 0 for the background and the excluded pixels. For a Dask or Zarr array it is
        a Dask array, and for a `DataArray` it is wrapped in one.

    See Also
    --------
    ObjectSegmenter : Treat all the images of a batch alike.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> y, x = np.ogrid[:60, :90]
    >>> cells = (np.hypot(y - 30, x - 32) < 15) | (np.hypot(y - 30, x - 58) < 15)
    >>> labels = skregion.segment_objects(np.random.default_rng(0).normal(10 * cells, 1))
    >>> int(labels.max())
    2
    """
    check_diameter(diameter)
    check_min_size(min_size)
    check_n_jobs(n_jobs)
    source = Source.of(image, channel_axis, mask, spacing, n_jobs, markers=markers)
    return source.given.wrap(find_objects(source, diameter, min_size))


def segment_classes(
    image: ArrayLike,
    n_classes: int | None = None,
    *,
    min_size: int | None = None,
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    channel_axis: int | str | None = "auto",
    n_jobs: int | None = None,
) -> Any:
    """Sort the pixels into classes, such as the phases of a material, tissues, or kinds of land cover.

    The model has a distribution for each class, a smooth field of light, pixels that mix two classes, and a prior
    that neighbours are alike.

    Parameters
    ----------
    image : array_like
        As for `segment`. Of a Dask or Zarr array only a sample is read at once, to fit the classes.
    n_classes : int, optional
        How many there are. By default, as many as the histogram of the pure pixels has peaks, up to 16.
    min_size : int, optional
        Connected patches of fewer pixels take the class that surrounds them.
    mask, spacing, channel_axis
        As for `segment`.
    n_jobs : int, optional
        Threads; None is one and -1 all cores. Images of several tiles gain. The labels do not depend on it.

    Returns
    -------
    ndarray of intp
        Classes from 1, darkest first, and 0 where a pixel is excluded. For a Dask or Zarr array it is a Dask array,
        and for a `DataArray` it is wrapped in one.

    Raises
    ------
    ValueError
        If the image has fewer distinct values than `n_classes`.

    See Also
    --------
    ClassSegmenter : Keep the classes, learn them from strokes, and get probabilities and fractions.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(np.repeat([9, 0, 9, 20], 20), 1, (40, 80))
    >>> skregion.segment_classes(image)[0, 10::20]
    array([2, 1, 2, 3])
    """
    check_min_size(min_size)
    check_n_jobs(n_jobs)
    source = Source.of(image, channel_axis, mask, spacing, n_jobs)
    return source.given.wrap(classify(source, n_classes, min_size).labels())
