"""Classify an image's regions from a few labelled strokes."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from .._core.arrays import Floats, Indices
from .._core.collection import as_list, is_collection, one_each, paired
from .._core.xarray import unwrap
from .._measure.table import axis_beyond, means_of, sum_labels
from .._result import Segmentation
from .regions import StatisticalRegionSegmenter

#: The cuts that describe a pixel, as the mean number of pixels in their regions. The last is the pixels themselves.
SIZES = (1024, 256, 64, 16, 4, 1)
#: This many of those cuts are always used, and the others only while unlike strokes share regions.
ALWAYS = 3
#: The share of a class's labelled pixels that may lie in regions where another class has more, as where a hand slips.
SLIPS = 0.02
#: The estimator is trained on about this many rows at most, and predicts this many at a time.
MOST_ROWS = 20_000


class Cut(NamedTuple):
    labels: Indices  #: flat
    features: Floats  #: (1 + regions, features)


class RegionClassifier(BaseEstimator):
    """Learn classes from a few labelled strokes, and give one to every region.

    Each pixel is described by the mean and the deviation of the regions that hold it: the segmenter's own, and ever
    finer ones within those. The cuts go on until unlike strokes lie in different regions. As for
    `StatisticalRegionSegmenter`, an array is one image and a list of arrays is a collection, which gives lists back.
    Every method takes `segment`'s ``mask`` as a keyword.

    Parameters
    ----------
    estimator : scikit-learn classifier, optional
        By default a random forest with a fixed seed. The features are in the image's units, so put a scaler before a
        classifier that needs one.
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
    n_channels_ : int
        The number of channels that images must have.

    Notes
    -----
    New images must be in the units of those that were learnt from. Give cross-validation lists: it would split a bare
    image by rows.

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
        images, strokes = _with_strokes(X, y)
        segmenter = StatisticalRegionSegmenter() if self.segmenter is None else self.segmenter
        if not isinstance(segmenter, StatisticalRegionSegmenter):
            raise TypeError(f"segmenter must be a StatisticalRegionSegmenter, not {segmenter!r}")
        segmenter = clone(segmenter)
        if segmenter.channel_axis == "auto" and unwrap(images[0], None).source is None:
            segmenter.channel_axis = axis_beyond(strokes[0].shape, np.shape(images[0]))

        results, places, classes = [], [], []
        for image, said, valid in zip(images, strokes, one_each(mask, len(images), "mask"), strict=True):
            if said.any():
                results.append(segmenter._analyze(segmenter.model, image, valid, None, None))
                _check_shape(said, results[-1].labels)
                _check_channels(results[-1], _channels(results[0]))
                places.append(np.flatnonzero((said != 0) & (results[-1].labels > 0)))
                classes.append(said.ravel()[places[-1]])
        if not any(map(len, classes)):
            raise ValueError("y labels no pixel that is not excluded; mark some with a class other than 0")

        def at_strokes(size: int | None) -> tuple[Indices, Floats]:
            """Each labelled pixel's region, numbered across all images, and that region's features."""
            cuts = (_cut(result, size) for result in results)
            picked = [(cut.labels[at], cut.features[cut.labels[at]]) for cut, at in zip(cuts, places, strict=True)]
            regions = np.concatenate([labels * len(picked) + k for k, (labels, _) in enumerate(picked)])
            return regions, np.vstack([features for _, features in picked])

        target, columns = np.concatenate(classes), [at_strokes(None)[1]]
        for depth, size in enumerate(SIZES, 1):
            regions, features = at_strokes(size)
            columns.append(features)
            (owners, kinds), firsts, counts = np.unique([regions, target], True, return_counts=True, axis=1)
            if depth >= ALWAYS and _apart(owners, kinds, counts):
                break
        rows = firsts.repeat(np.ceil(counts * min(1, MOST_ROWS / len(target))).astype(int))
        self.estimator_ = clone(self._estimator()).fit(np.hstack([part[rows] for part in columns]), target[rows])
        self.classes_, self.sizes_ = np.unique(target), SIZES[:depth]
        self.segmenter_, self.n_channels_ = segmenter, _channels(results[0])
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
        images, strokes = _with_strokes(X, y)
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
        images, answers = as_list(X), []
        for image, valid in zip(images, one_each(mask, len(images), "mask"), strict=True):
            result = self.segmenter_._analyze(self.segmenter_.model, image, valid, None, None)
            _check_channels(result, self.n_channels_)
            cuts = [_cut(result, size) for size in (None, *self.sizes_)]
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


def _cut(result: Segmentation, size: int | None) -> Cut:
    """The regions of this mean size, or the result's own if they are smaller already."""
    count = 0 if size is None else int(np.count_nonzero(result.labels)) // size
    labels = result.cut(count) if count > result.n_regions else result.labels
    values = sum_labels(labels, result._hierarchy.image, result._hierarchy.run).value
    deviations = np.sqrt(values.scatter[: len(values.mean)] / values.size) * values.unit
    return Cut(labels.ravel(), np.pad(np.vstack([means_of(values), deviations]).T, ((1, 0), (0, 0))))


def _apart(regions: Indices, classes: Indices, counts: Indices) -> bool:
    """Whether every class leads in the regions where it is marked. Each pair of a region and a class has a count."""
    order = np.lexsort((-counts, regions))
    outvoted = np.diff(regions[order], prepend=-1) == 0
    kinds = np.unique(classes, return_inverse=True)[1][order]
    return bool((np.bincount(kinds, counts[order] * outvoted) <= SLIPS * np.bincount(kinds, counts[order])).all())


def _with_strokes(X: Any, y: Any) -> tuple[list[Any], list[NDArray[np.intp]]]:
    if y is None:
        raise ValueError("RegionClassifier requires y to be passed, but the target y is None")
    images, strokes = paired(X, y, "X and y")
    strokes = [np.ma.filled(unwrap(a, None).companion(b, "y"), 0) for a, b in zip(images, strokes, strict=True)]
    for said in strokes:
        if said.dtype.kind not in "iu":
            raise TypeError(f"y has dtype {said.dtype}; pass integer classes, with 0 where nothing is said")
    return images, [said.astype(np.intp, copy=False) for said in strokes]


def _check_shape(strokes: NDArray[Any], labels: NDArray[Any]) -> None:
    if strokes.shape != labels.shape:
        raise ValueError(f"y has shape {strokes.shape}; it must have the image's spatial shape, {labels.shape}")


def _channels(result: Segmentation) -> int:
    return len(result._hierarchy.image.arrays.data)


def _check_channels(result: Segmentation, expected: int) -> None:
    if _channels(result) != expected:
        raise ValueError(f"an image has {_channels(result)} channel(s), but the first that was learnt had {expected}")
