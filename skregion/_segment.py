"""The functional interface."""

import copy
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from ._core.image import Crop, check_n_jobs
from ._core.xarray import unwrap
from ._regions.pipeline.hierarchy import Hierarchy
from ._regions.pipeline.options import DEFAULT_ALPHA, check_options
from ._regions.pipeline.solve import solve
from ._regions.request import check_request
from ._result import Segmentation, summarise
from ._tiling.tiling import Threads
from .models import Model


def segment(
    image: ArrayLike,
    *,
    model: str | Model = "auto",
    channel_axis: int | str | None = "auto",
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    init: ArrayLike | None = None,
    markers: ArrayLike | None = None,
    n_segments: int | None = None,
    min_size: int | None = None,
    alpha: float = DEFAULT_ALPHA,
    as_published: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Split a noisy image or volume into regions.

    Parameters
    ----------
    image : array_like
        One to three spatial axes and any number of channels, of any real type and in any units. It is not modified.
        Pixels that are NaN or masked (`numpy.ma`) in any channel are excluded. An `xarray.DataArray` says by the names
        of its dimensions which are channels, and by its attributes which values are missing.
    model : {"auto", "gaussian", "spherical", "poisson", "gamma", "sloping", "texture"} or Model, default "auto"
        The family of distributions that a region's pixels follow. "auto" chooses from the data.
    channel_axis : int, str, None or "auto", default "auto"
        The axis of the channels, or None if there is none. "auto" takes a last axis of at most 4 on an array of three
        or more axes, and raises an error for shapes that could be read either way. A `DataArray` takes the name of a
        dimension too.
    mask : array_like of bool, optional
        Of the image's spatial shape. Pixels where it is False are excluded, and their values have no effect.
    spacing : sequence of float, optional
        The size of a pixel along each spatial axis. It weights the faces of borders.
    init : array_like of int, optional
        Labels to start from, such as SLIC's or the last frame's. 0 is a label like any other.
    markers : array_like of int, optional
        Corrections that hold: an image that is 0 where nothing is said. Pixels with different markers never share a
        region, and neighbouring regions that hold the same marker are joined. A region that holds several is parted
        along its own edges, or midway where it has none.
    n_segments : int, optional
        Return this many regions, or as near as the pixels and the mask allow. Fewer than the default's are unions of
        its regions, and more lie within them. `markers` and `min_size` act afterwards, and may change the number.
    min_size : int, optional
        Regions of fewer pixels join their likeliest neighbour. One stays only if the mask or the markers leave it
        none to join.
    alpha : float, default 0.01
        An upper bound on the chance that an image with nothing in it is split, from 1e-4 to 0.2.
    as_published : bool, default False
        Use only the rules of the paper [1]_. Not with `alpha`, `n_segments` or a model other than the Gaussian.
    n_jobs : int, optional
        Threads; None is one and -1 all cores. Images of over a million pixels (volumes: two million) gain. The labels
        do not depend on it.

    Returns
    -------
    ndarray of intp
        Labels of the image's spatial shape, from 1 in raster order, each one face-connected piece. 0 marks excluded
        pixels and nothing else. For a `DataArray` they are one too, with its coordinates; if it is backed by Dask, so
        are they, as from `skregion.distributed.segment`.

    Raises
    ------
    TypeError
        If the image is complex or not numeric, or an option has the wrong type.
    ValueError
        If the image is empty, has an infinity that is not excluded or an ambiguous shape, or an option is invalid.

    See Also
    --------
    analyze : The labels and everything behind them.

    References
    ----------
    .. [1] Basman, Lasenby and Cipolla, the "creep-and-merge" segmentation system, 1997.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(size=(64, 64))
    >>> image[16:48, 16:48] += 2
    >>> labels = skregion.segment(image)
    >>> int(labels.max()), int(labels[0, 0]), int(labels[32, 32])
    (2, 1, 2)
    """
    options = check_options(model, n_segments, alpha, as_published)
    check_n_jobs(n_jobs)
    given, run = unwrap(image, channel_axis), Threads(n_jobs)
    if given.lazy:
        from .distributed import segment_lazily

        return segment_lazily(given, mask, spacing, init, markers, n_segments, min_size, options, n_jobs)
    checked, request = check_request(given, mask, spacing, init, markers, n_segments, min_size)
    problem, partition, _ = solve(checked, options, run)
    partition = request.partition(Hierarchy(checked, problem, partition, run))
    return given.wrap(partition.paint(run).reshape(checked.spatial_shape))


def analyze(
    image: ArrayLike,
    *,
    model: str | Model = "auto",
    channel_axis: int | str | None = "auto",
    mask: ArrayLike | None = None,
    spacing: Sequence[float] | None = None,
    init: ArrayLike | None = None,
    markers: ArrayLike | None = None,
    n_segments: int | None = None,
    min_size: int | None = None,
    alpha: float = DEFAULT_ALPHA,
    as_published: bool = False,
    n_jobs: int | None = None,
    history: bool = False,
) -> Segmentation:
    """Segment an image, and return the labels with everything behind them.

    Parameters
    ----------
    image : array_like
        As for `segment`. The result keeps a copy, and holds plain arrays whatever the image's kind.
    model, channel_axis, mask, spacing, init, markers, n_segments, min_size, alpha, as_published, n_jobs
        As for `segment`.
    history : bool, default False
        Also keep the labels after each phase.

    Returns
    -------
    Segmentation
        The same labels as `segment` gives, tables of the regions and borders, the model and the noise.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(100, 5, (64, 64))
    >>> image[16:48, 16:48] += 20
    >>> result = skregion.analyze(image)
    >>> result.model.name, result.regions["mean"].round()
    ('gaussian', array([100., 120.]))
    """
    options = check_options(model, n_segments, alpha, as_published)
    check_n_jobs(n_jobs)
    given, run = unwrap(image, channel_axis), Threads(n_jobs)
    checked, request = check_request(given, mask, spacing, init, markers, n_segments, min_size)
    solution = solve(checked, options, run, history=history)
    data, mask, _ = checked.arrays
    checked = checked._replace(arrays=Crop(data.copy(), None if mask is None else mask.copy(), None))
    hierarchy = Hierarchy(checked, solution.problem, solution.partition, run)
    return summarise(hierarchy, solution, copy.deepcopy(request), history)
