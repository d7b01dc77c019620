"""The segmenters that `compare` has built in, with the settings that it tries."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import skimage.measure
import skimage.segmentation
from scipy import ndimage

from ._input import channels_last
from ._split_and_merge import merge_regions, split_and_merge


@dataclass(frozen=True)
class Tuned:
    """A segmenter, and the settings that `compare` chooses from.

    Parameters
    ----------
    function : callable
        ``function(image, **settings)`` returns labels. If it has parameters named ``channel_axis`` or ``mask``, it is
        given the image's.
    grid : dict of lists, optional
        Values for each setting. Every combination is tried.
    ndims : tuple of int, default (1, 2, 3)
        The numbers of spatial axes that it handles. Other images are skipped.

    Examples
    --------
    >>> from skimage.segmentation import felzenszwalb
    >>> peer = Tuned(felzenszwalb, {"scale": [100, 1000], "min_size": [20, 200]}, ndims=(2,))
    """

    function: Callable[..., Any]
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    ndims: tuple[int, ...] = (1, 2, 3)


def _standardised(image: Any, channel_axis: Any, mask: Any) -> tuple[np.ndarray, np.ndarray]:
    """The image at unit deviation, so that one grid suits any units, with excluded pixels copied from the nearest."""
    values, included = channels_last(image, channel_axis, mask)
    if not included.all():
        values = values[tuple(ndimage.distance_transform_edt(~included, return_distances=False, return_indices=True))]
    values = values - values[included].mean(axis=0)
    return values / (values[included].std() or 1), included


def _felzenszwalb(image: Any, *, channel_axis: Any = "auto", mask: Any = None, **settings: Any) -> np.ndarray:
    values, included = _standardised(image, channel_axis, mask)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Got image with third dimension", RuntimeWarning)  # they are channels
        return (skimage.segmentation.felzenszwalb(values, channel_axis=-1, **settings) + 1) * included


def _slic(
    image: Any, *, channel_axis: Any = "auto", mask: Any = None, threshold: float | None = None, **settings: Any
) -> np.ndarray:
    values, included = _standardised(image, channel_axis, mask)
    if "size" in settings:
        settings["n_segments"] = max(included.size // settings.pop("size"), 1)
    labels = skimage.segmentation.slic(values, convert2lab=False, channel_axis=-1, **settings) * included
    if threshold is None:
        return labels
    return merge_regions(values, skimage.measure.label(labels, connectivity=1), threshold)


def _split_and_merge(image: Any, *, channel_axis: Any = "auto", mask: Any = None, threshold: float) -> np.ndarray:
    values, included = _standardised(image, channel_axis, mask)
    return split_and_merge(values, threshold, channel_axis=-1, mask=included)


#: The built-in baselines by name. Each scales the image to unit deviation first, and its settings refer to that.
BASELINES: dict[str, Tuned] = {
    "felzenszwalb": Tuned(
        _felzenszwalb,
        {"scale": [30, 100, 300, 1000, 3000, 10000], "sigma": [0, 0.7, 1.5, 3], "min_size": [10, 60, 250, 1000]},
        ndims=(2,),
    ),
    "slic": Tuned(
        _slic,
        {"n_segments": [4, 9, 16, 36, 100, 400], "compactness": [0.005, 0.02, 0.08, 0.3], "sigma": [0, 1, 2.5]},
        ndims=(2, 3),
    ),
    "slic+merge": Tuned(
        _slic,
        {"size": [25, 150], "compactness": [0.03, 0.1, 0.3], "sigma": [0, 1], "threshold": [1, 3, 6, 9, 14, 28, 70]},
        ndims=(2, 3),
    ),
    "split_and_merge": Tuned(_split_and_merge, {"threshold": [float(f"{2 ** (k / 4):.3g}") for k in range(-12, 29)]}),
}
