"""`segment_classes` as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._classes.find import Classifier
from .._classes.fit import check_n_classes, fit_classes
from .._classes.model import Model
from .._tiling.local import Source
from .batch import LAYOUT, BatchEstimator, names, numbers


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
    _learnt = LAYOUT | dict.fromkeys(["classes_", "means_", "deviations_", "fractions_"], numbers)
    _learnt |= {"class_names_": names, "model_": lambda plain: Model.from_plain(plain).plain()}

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
        layout, sources = self._alike(X, mask, strokes=y)
        fit = fit_classes(sources, self.n_classes)
        self.n_channels_, self.n_axes_, self.channel_names_ = layout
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
        right = total = 0
        for source, said in self._with_truth(X, y, mask):
            found = source.now(self._classifier(source).labels())
            counted = (said != 0) & (found != 0)
            right, total = right + int((counted & (said == found)).sum()), total + int(counted.sum())
        if not total:
            raise ValueError("y labels no pixel that is not excluded; mark some with a class other than 0")
        return float(right / total)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_n_classes(self.n_classes)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        for value in (self.model_ | self.model_["units"] | {"units": 0}).values():
            numbers(value)
        model, count, channels = Model.from_plain(self.model_), len(self.classes_), self.n_channels_
        parts, components = len(model.owners), len(model.units.centre)
        agree = (
            self.classes_.dtype.kind == "i",
            len(model.noise) == 2,
            np.array_equal(self.classes_, model.classes),
            # Each class has a part, but for that of a fill.
            np.isin(model.owners, np.arange(count)).all(),
            len(np.unique(model.owners)) == count - bool(len(model.units.fill)),
            model.units.fill.shape in ((0,), (channels,)),
            len(self.class_names_) in (0, count),
            self.means_.shape == self.deviations_.shape == (count, channels),
            self.fractions_.shape == (count,),
            model.units.floors.shape == model.units.ranges.shape == (channels,),
            model.units.axes.shape == (components, channels),
            model.shares.shape == (parts,),
            model.means.shape == (2, parts, components),
            model.covariances.shape == (2, parts, components, components),
            min(model.width, *model.units.ranges, *np.linalg.eigvalsh(model.covariances).ravel()) > 0,
        )
        if not all(agree):
            raise ValueError("the numbers of its model do not agree")

    def _classifier(self, source: Source) -> Classifier:
        return Classifier(source, Model.from_plain(self.model_), self.min_size)
