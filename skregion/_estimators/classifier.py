"""Classify an image's regions from a few labelled strokes."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Floats, Indices
from .._core.collection import as_list, is_collection, one_each, paired
from .._core.pyramid import pick, spaced
from .._core.xarray import unwrap
from .._measure.table import axis_beyond
from .._result import Segmentation
from .._tiling.local import Source
from .batch import Layout
from .regions import StatisticalRegionSegmenter

#: The cuts that describe a pixel, as the mean number of pixels in their regions. The last is the pixels themselves.
SIZES = (1024, 256, 64, 16, 4, 1)
#: This many of those cuts are always used, and the others only while unlike strokes share regions.
ALWAYS = 4
#: Each labelled pixel is also learnt as if no region that holds it were larger than in the cut of each of these sizes.
SHRUNK = (64, 16, 4, 1)
#: The share of a class's labelled pixels that may lie in regions where another class has more, as where a hand slips.
SLIPS = 0.02
#: The estimator is trained on about this many rows at most, and predicts this many at a time.
MOST_ROWS = 20_000
#: Features are clipped to this many deviations of their channel, so that they fit scikit-learn's 32-bit floats.
FARTHEST = 1e15

_NOTHING_SAID = "y labels no pixel that is not excluded; mark some with a class other than 0"


class Cut(NamedTuple):
    labels: Indices  #: flat
    features: Floats  #: (1 + regions, features)


class RegionClassifier(BaseEstimator):
    """Learn classes from a few labelled strokes, and give one to every region.

    Each pixel is described by the mean and the deviation of the regions that hold it: the segmenter's own, and ever
    finer ones within those. The cuts go on until unlike strokes lie in different regions.

    Strokes cross few regions, and any feature tells a few regions apart, if only by a chance difference in its third
    digit. So each pixel is also learnt as if its regions were smaller, down to the pixel itself. That shows the
    classifier how far each feature varies within a class, and leaves it those that hold in another image.

    As for `StatisticalRegionSegmenter`, an array is one image and a list of arrays is a collection, which gives lists
    back. Every method takes `segment`'s ``mask`` as a keyword.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        By default a random forest with a fixed seed. It sees each channel less `centres_`, over `scales_`.
    segmenter : StatisticalRegionSegmenter, optional
        By default one with no options. If its ``channel_axis`` is "auto", the channels are the axis that the strokes
        lack.

    Attributes
    ----------
    classes_ : ndarray of int
        The values of the strokes, in rising order.
    estimator_ : scikit-learn classifier
        The trained copy of `estimator`.
    segmenter_ : StatisticalRegionSegmenter
        The copy of `segmenter` that is applied to each image.
    sizes_ : tuple of int
        The mean size of a region, in pixels, in each of the finer cuts.
    centres_, scales_ : ndarray
        For each channel of the first image with strokes, its median, and its median distance from that.
    n_channels_, n_axes_ : int
        The numbers of channels and of spatial axes that images must have.
    channel_names_ : tuple of str
        The channels' names, if the images had any. A `DataArray`'s channels are matched to them.

    Notes
    -----
    Any units will do, but new images must be in those that were learnt from. Give cross-validation lists: it would
    split a bare image by rows.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(np.repeat([0, 3, 0, 3], 32), 1, (64, 128))
    >>> strokes = np.zeros(image.shape, int)
    >>> strokes[:, 10], strokes[:, 50] = 1, 2
    >>> RegionClassifier().fit(image, strokes).predict(image)[32, 16::32]
    array([1, 2, 1, 2])
    """

    def __init__(self, estimator: Any = None, segmenter: StatisticalRegionSegmenter | None = None) -> None:
        self.estimator = estimator
        self.segmenter = segmenter

    def fit(self, X: Any, y: Any, *, mask: Any = None) -> Self:
        """Learn from the images `X` and their strokes `y`: integer images that are 0 where nothing is said."""
        segmenter = StatisticalRegionSegmenter() if self.segmenter is None else self.segmenter
        if not isinstance(segmenter, StatisticalRegionSegmenter):
            raise TypeError(f"segmenter must be a StatisticalRegionSegmenter, not {segmenter!r}")
        segmenter = clone(segmenter)
        images, strokes = _with_strokes(X, y, segmenter.channel_axis)
        if segmenter.channel_axis == "auto" and unwrap(images[0], None).source is None:
            segmenter.channel_axis = axis_beyond(strokes[0].shape, np.shape(images[0]))

        masks = one_each(mask, len(images), "mask")
        drawn = [each for each in zip(images, masks, strokes, strict=True) if each[2].any()]
        if not drawn:
            raise ValueError(_NOTHING_SAID)
        sources = [Source.of(image, segmenter.channel_axis, None, None, None) for image, _, _ in drawn]
        layout, features, regions = Layout.of(sources), [], []
        classes: list[Indices] = []
        for image, valid, said in drawn:
            result = _analyze(segmenter, layout, image, valid)
            _check_shape(said, result.labels)
            if len(places := np.flatnonzero((said != 0) & (result.labels > 0))):
                if not classes:
                    units = _units(result)
                at = [(cut.labels[places], cut.features[cut.labels[places]]) for cut in _cuts(result, SIZES, *units)]
                regions.append([labels * len(drawn) + len(classes) for labels, _ in at])  # distinct across images
                features.append([described for _, described in at])
                classes.append(said.ravel()[places])
        if not classes:
            raise ValueError(_NOTHING_SAID)

        target, by_cut = np.concatenate(classes), np.concatenate(features, 1)
        for depth, numbers in enumerate(np.concatenate(regions, 1)[1:], 1):
            (owners, kinds), firsts, counts = np.unique([numbers, target], True, return_counts=True, axis=1)
            if depth >= ALWAYS and _apart(owners, kinds, counts):
                break
        coarsest = [0, *(1 + SIZES.index(size) for size in SHRUNK)]
        rows = np.union1d(firsts, spaced(len(target), MOST_ROWS // len(coarsest)))
        table = np.vstack([np.hstack([by_cut[max(k, first), rows] for k in range(1 + depth)]) for first in coarsest])
        self.estimator_ = clone(self._estimator()).fit(table, np.tile(target[rows], len(coarsest)))
        self.classes_, self.sizes_, self.segmenter_ = np.unique(target), SIZES[:depth], segmenter
        self.centres_, self.scales_ = units
        self.n_channels_, self.n_axes_, self.channel_names_ = layout
        return self

    def predict(self, X: Any, *, mask: Any = None) -> Any:
        """Give each pixel its class, or 0 if it is excluded."""
        return self._apply("predict", 0, X, mask)

    @available_if(lambda self: hasattr(getattr(self, "estimator_", self._estimator()), "predict_proba"))
    def predict_proba(self, X: Any, *, mask: Any = None) -> Any:
        """Give each pixel the chance of each of `classes_`, along a last axis, or NaN if it is excluded."""
        return self._apply("predict_proba", np.nan, X, mask)

    def score(self, X: Any, y: Any, *, mask: Any = None) -> float:
        """The share of the labelled pixels in `y`, over all images, that `predict` gets right."""
        check_is_fitted(self)
        images, strokes = _with_strokes(X, y, self.segmenter_.channel_axis)
        right = []
        for said, found in zip(strokes, as_list(self.predict(X, mask=mask)), strict=True):
            _check_shape(said, found)
            right.append((said == found)[(said != 0) & (found != 0)])
        if not any(map(len, right)):
            raise ValueError(f"y labels no pixel of the {len(images)} image(s) that is not excluded")
        return float(np.concatenate(right).mean())

    def __sklearn_tags__(self) -> Any:
        # Not tagged as a classifier, for which cross-validation would take the strokes for one class an image.
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = tags.target_tags.required = True
        return tags

    def _estimator(self) -> Any:
        return RandomForestClassifier(random_state=0) if self.estimator is None else self.estimator

    def _apply(self, method: str, excluded: float, X: Any, mask: Any) -> Any:
        check_is_fitted(self)
        images, answers, layout = as_list(X), [], Layout(self.n_channels_, self.n_axes_, self.channel_names_)
        for image, valid in zip(images, one_each(mask, len(images), "mask"), strict=True):
            result = _analyze(self.segmenter_, layout, image, valid)
            cuts = list(_cuts(result, self.sizes_, self.centres_, self.scales_))
            finest = cuts[-1].labels
            pixels = np.zeros(len(cuts[-1].features), np.intp)  # one in each of the finest regions
            pixels[finest] = np.arange(len(finest))
            table = np.full((len(pixels), *self.classes_.shape * (method == "predict_proba")), excluded)
            for start in range(1, len(pixels), MOST_ROWS):
                batch = slice(start, start + MOST_ROWS)
                features = np.hstack([cut.features[cut.labels[pixels[batch]]] for cut in cuts])
                table[batch] = getattr(self.estimator_, method)(features)
            answers.append(table[finest.reshape(result.labels.shape)])
        return answers if is_collection(X) else answers[0]


def _analyze(segmenter: StatisticalRegionSegmenter, layout: Layout, image: Any, mask: Any) -> Segmentation:
    """Segment an image that has this layout, with its channels in the layout's order."""
    source = Source.of(image, segmenter.channel_axis, None, None, None)
    if (order := layout.check(source)) is not None:
        image = image.isel({image.dims[source.image.channel_axis]: order})
    return segmenter._analyze(segmenter.model, image, mask, None, None)


def _units(result: Segmentation) -> tuple[Floats, Floats]:
    """Each channel's median, and the median distance from it of the pixels that differ from it."""
    values = result._hierarchy.image.arrays.read()
    sample = values.reshape(len(values), -1)[:, pick(~np.isnan(values[0]), MOST_ROWS)]
    centres = np.median(sample, axis=1)
    distances = abs(sample - centres[:, None])
    scales = [
        np.median(row[row > 0]) if row.any() else abs(c) or 1.0 for row, c in zip(distances, centres, strict=True)
    ]
    return centres, np.array(scales)


def _cuts(result: Segmentation, sizes: tuple[int, ...], centres: Floats, scales: Floats) -> Iterator[Cut]:
    """The result's own regions, and then those of each of these mean sizes, unless its own are smaller already."""
    values, included = result._hierarchy.image.arrays.read(), int(np.count_nonzero(result.labels))
    with np.errstate(over="ignore"):
        planes = (values.reshape(len(values), -1) - centres[:, None]) / scales[:, None]
    np.nan_to_num(planes.clip(-FARTHEST, FARTHEST, out=planes), copy=False)
    for count in (0, *(included // size for size in sizes)):
        labels = (result.cut(count) if count > result.n_regions else result.labels).ravel()
        areas = np.bincount(labels).clip(1)
        features = np.empty((len(areas), 2, len(planes)))
        for channel, plane in enumerate(planes):
            means = np.bincount(labels, plane) / areas
            features[..., channel] = np.c_[means, np.sqrt(np.bincount(labels, (plane - means[labels]) ** 2) / areas)]
        yield Cut(labels, features.reshape(len(areas), -1))


def _apart(regions: Indices, classes: Indices, counts: Indices) -> bool:
    """Whether every class leads in the regions where it is marked. Each pair of a region and a class has a count."""
    order = np.lexsort((-counts, regions))
    outvoted = np.diff(regions[order], prepend=-1) == 0
    kinds = np.unique(classes, return_inverse=True)[1][order]
    return bool((np.bincount(kinds, counts[order] * outvoted) <= SLIPS * np.bincount(kinds, counts[order])).all())


def _with_strokes(X: Any, y: Any, channel_axis: Any) -> tuple[list[Any], list[NDArray[np.intp]]]:
    if y is None:
        raise ValueError("RegionClassifier requires y to be passed, but the target y is None")
    images, strokes = paired(X, y, "X and y")
    strokes = [np.ma.filled(unwrap(a, channel_axis).companion(b, "y"), 0) for a, b in zip(images, strokes, strict=True)]
    for said in strokes:
        if said.dtype.kind not in "iu":
            raise TypeError(f"y has dtype {said.dtype}; pass integer classes, with 0 where nothing is said")
    return images, [said.astype(np.intp, copy=False) for said in strokes]


def _check_shape(strokes: NDArray[Any], labels: NDArray[Any]) -> None:
    if strokes.shape != labels.shape:
        raise ValueError(f"y has shape {strokes.shape}; it must have the image's spatial shape, {labels.shape}")
