"""The scikit-learn interface."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from skregion import evaluation

from .._core.collection import as_list, is_collection, one_each, paired
from .._segment import analyze

if TYPE_CHECKING:
    from .._result import Segmentation
    from ..models import Model


class StatisticalRegionSegmenter(TransformerMixin, BaseEstimator):
    """`analyze` as a scikit-learn estimator, whose samples are whole images.

    ``X`` is one image (an array, or nested lists of numbers) or a collection (a list of arrays, of any shapes), which
    gives lists back. Every method takes `segment`'s ``mask``, ``init`` and ``markers`` as keywords: for a collection,
    a list with one for each image, or one array for all.

    Parameters
    ----------
    model, channel_axis, spacing, n_segments, min_size, alpha, as_published, n_jobs
        As for `segment`.

    Attributes
    ----------
    labels_ : ndarray of intp, or a list of them
        The regions of the fitted image.
    regions_, borders_ : dict of arrays, or a list of them
        The tables of its `Segmentation`.
    n_regions_ : int or list of int
        The number of its regions.
    model_ : str or Model
        The name of the family that "auto" chose, or else `model`. For a collection it is the one family that was
        chosen for the most pixels, and every image is segmented with it.

    Notes
    -----
    Only the family is learnt. Noise levels are measured on each image, so new images may be in other units.

    Give cross-validation a list: it would split a bare image by rows. Preprocess image by image too, since scalers
    such as ``StandardScaler`` treat each column as a feature.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> from skregion import datasets
    >>> image, truth = datasets.disc()
    >>> StatisticalRegionSegmenter().fit(image).n_regions_
    2
    >>> logarithm = FunctionTransformer(lambda images: [np.log(image) for image in images])
    >>> pipeline = make_pipeline(logarithm, StatisticalRegionSegmenter()).fit([image])
    >>> pipeline.score([image], [truth]) > 0.98
    True
    """

    def __init__(
        self,
        *,
        model: str | Model = "auto",
        channel_axis: Any = "auto",
        spacing: Sequence[float] | None = None,
        n_segments: int | None = None,
        min_size: int | None = None,
        alpha: float = 0.01,
        as_published: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.model = model
        self.channel_axis = channel_axis
        self.spacing = spacing
        self.n_segments = n_segments
        self.min_size = min_size
        self.alpha = alpha
        self.as_published = as_published
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, mask: Any = None, init: Any = None, markers: Any = None) -> Self:
        """Segment `X`, and keep the regions and the family of models. `y` is ignored."""
        self._fit(X, mask, init, markers)
        return self

    def fit_predict(self, X: Any, y: Any = None, *, mask: Any = None, init: Any = None, markers: Any = None) -> Any:
        """Fit, and return `labels_`."""
        return self.fit(X, mask=mask, init=init, markers=markers).labels_

    def fit_transform(self, X: Any, y: Any = None, *, mask: Any = None, init: Any = None, markers: Any = None) -> Any:
        """Fit, and return the mean image without segmenting again."""
        return _like(X, [result.mean_image for result in self._fit(X, mask, init, markers)])

    def predict(self, X: Any, *, mask: Any = None, init: Any = None, markers: Any = None) -> Any:
        """Segment `X`, which may have any size, with `model_`, and return the labels."""
        return self._apply(lambda result: result.labels, X, mask, init, markers)

    def transform(self, X: Any, *, mask: Any = None, init: Any = None, markers: Any = None) -> Any:
        """Segment `X` with `model_`, and give each pixel its region's mean, or NaN if it is excluded."""
        return self._apply(lambda result: result.mean_image, X, mask, init, markers)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, mask: Any = None, init: Any = None, markers: Any = None
    ) -> float:
        """One minus the `~skregion.evaluation.misclassification` of `predict`, averaged over images.

        `y` holds the true labels, among which 0 is a label like any other, and `sample_weight` one weight for each
        image. Excluded pixels are not scored.
        """
        images, truths = paired(X, y, "X and y")
        if sample_weight is not None and np.shape(sample_weight) != (len(images),):
            raise ValueError(f"sample_weight has shape {np.shape(sample_weight)}. Give one weight for each image.")
        pairs = zip(truths, as_list(self.predict(X, mask=mask, init=init, markers=markers)), strict=True)
        errors = [evaluation.misclassification(truth, labels, mask=labels > 0) for truth, labels in pairs]
        return 1 - float(np.average(errors, weights=sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _analyze(self, model: str | Model, image: Any, mask: Any, init: Any, markers: Any) -> Segmentation:
        # Named one by one, since a subclass may have parameters of its own.
        return analyze(
            image,
            model=model,
            channel_axis=self.channel_axis,
            mask=mask,
            spacing=self.spacing,
            init=init,
            markers=markers,
            n_segments=self.n_segments,
            min_size=self.min_size,
            alpha=self.alpha,
            as_published=self.as_published,
            n_jobs=self.n_jobs,
        )

    def _fit(self, X: Any, mask: Any, init: Any, markers: Any) -> list[Segmentation]:
        samples, model = _samples(X, mask, init, markers), self.model
        results = [self._analyze(model, *sample) for sample in samples]
        if isinstance(model, str):
            votes: Counter[str] = Counter()
            for result in results:
                votes[result.model.name] += int(np.count_nonzero(result.labels))
            model = max(sorted(votes), key=votes.__getitem__)  # sorted, so that the images' order settles no tie
            results = [
                result if result.model.name == model else self._analyze(model, *sample)
                for result, sample in zip(results, samples, strict=True)
            ]
        self.model_ = model
        self.labels_ = _like(X, [result.labels for result in results])
        self.regions_ = _like(X, [result.regions for result in results])
        self.borders_ = _like(X, [result.borders for result in results])
        self.n_regions_ = _like(X, [result.n_regions for result in results])
        return results

    def _apply(self, part: Callable[[Segmentation], np.ndarray], X: Any, mask: Any, init: Any, markers: Any) -> Any:
        check_is_fitted(self)
        return _like(X, [part(self._analyze(self.model_, *sample)) for sample in _samples(X, mask, init, markers)])


def _samples(X: Any, mask: Any, init: Any, markers: Any) -> list[tuple[Any, ...]]:
    images = as_list(X)
    if any(issparse(image) for image in images):
        raise TypeError("An image cannot be a sparse matrix. Convert it with .toarray().")
    companions = {"mask": mask, "init": init, "markers": markers}
    return list(zip(images, *(one_each(value, len(images), name) for name, value in companions.items()), strict=True))


def _like(X: Any, values: list[Any]) -> Any:
    return values if is_collection(X) else values[0]
