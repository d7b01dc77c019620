"""`segment_classes` as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._classes.find import Classifier
from .._classes.fit import check_n_classes, fit_classes
from .._classes.model import Model
from .._core.collection import as_list, paired
from .._tiling.local import Source
from .batch import LAYOUT, BatchEstimator, floats


class ClassSegmenter(BatchEstimator):
    """Learn classes once, and apply them to a batch, to the tiles of a large image, or to a later scene.

    A class keeps its number in every image, and may be absent from one. Images must be in the units of those that
    were fitted. Uneven light is found anew in each.

    ``X`` is one image, a list of images (which gives a list back), or a Dask or Zarr array (which gives a Dask array).
    ``mask`` is as for `segment_classes`: for a list, one for each image or one for all.

    Parameters
    ----------
    n_classes, min_size, spacing, channel_axis, n_jobs
        As for `segment_classes`.

    Attributes
    ----------
    classes_ : ndarray of int
        The classes' numbers: from 1 and darkest first, or the values of the strokes in rising order.
    means_, deviations_ : ndarray of shape (classes, channels)
        The mean and the standard deviation of each class's pure pixels, in the image's units.
    fractions_ : ndarray
        About what share of the fitted images each class takes.
    model_ : dict
        All the numbers of the model, as plain lists.
    n_channels_, n_axes_ : int
        What images must have.
    channel_names_, class_names_ : tuple of str
        Their names, if any are known. A `DataArray`'s channels are matched to the first.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> slices = [rng.normal(np.repeat(levels, 30), 1, (60, 60)) for levels in ([10, 20], [20, 30])]
    >>> segmenter = ClassSegmenter().fit(slices)
    >>> segmenter.means_.round().ravel()
    array([10., 20., 30.])
    >>> segmenter.predict(slices[1])[0, ::30]
    array([2, 3])
    >>> segmenter.fractions(slices[1])["fraction"]
    array([0. , 0.5, 0.5])
    """

    kind = "classes"
    _learnt = LAYOUT | dict.fromkeys(["means_", "deviations_", "fractions_"], floats)
    _learnt |= {"classes_": np.array, "class_names_": tuple, "model_": lambda plain: Model.from_plain(plain).plain()}

    def __init__(
        self,
        n_classes: int | None = None,
        *,
        min_size: int | None = None,
        spacing: Sequence[float] | None = None,
        channel_axis: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.n_classes = n_classes
        self.min_size = min_size
        self.spacing = spacing
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, mask: Any = None) -> Self:
        """Learn the classes from a sample of `X`, or from its strokes `y`.

        Strokes are integer images that are 0 where nothing is said. In a list, None stands for an image without any.
        """
        check_n_classes(self.n_classes)
        fit = fit_classes(self._learn_layout(self._sources(X, mask, strokes=y)), self.n_classes)
        self.classes_, self.model_ = fit.model.classes, fit.model.plain()
        self.class_names_: tuple[str, ...] = ()
        self.means_, self.deviations_, self.fractions_ = fit.means, fit.deviations, fit.shares
        return self

    def predict(self, X: Any, *, mask: Any = None) -> Any:
        """Give each pixel its likeliest class, or 0 if it is excluded."""
        return self._apply(lambda source: source.given.wrap(self._classifier(source).labels()), X, mask)

    def fit_predict(self, X: Any, y: Any = None, *, mask: Any = None) -> Any:
        """Fit to `X`, and predict it."""
        return self.fit(X, y, mask=mask).predict(X, mask=mask)

    def predict_proba(self, X: Any, *, mask: Any = None) -> Any:
        """Give each pixel the probability of each of `classes_`, along a last axis, or NaN if it is excluded."""
        return self._apply(lambda source: self._classifier(source).probabilities(), X, mask)

    def fractions(self, X: Any, *, mask: Any = None) -> Any:
        """Measure the share of an image that each of `classes_` takes, in the table of `Segmentation.fractions`."""
        return self._apply(lambda source: self._classifier(source).fractions(), X, mask)

    def score(self, X: Any, y: Any, *, mask: Any = None) -> float:
        """The share of the labelled pixels in `y`, over all images, that `predict` gets right."""
        pairs = zip(
            map(np.asarray, paired(X, y, "X and y")[1]),
            map(np.asarray, as_list(self.predict(X, mask=mask))),
            strict=True,
        )
        return float(np.concatenate([(said == found)[(said != 0) & (found != 0)] for said, found in pairs]).mean())

    def _classifier(self, source: Source) -> Classifier:
        return Classifier(source, Model.from_plain(self.model_), self.min_size)
