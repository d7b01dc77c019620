"""`segment_objects` as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from .._core.pyramid import spaced
from .._objects.find import Typical, check_diameter, find_objects, learn, survey
from .._tiling.local import Source
from .batch import LAYOUT, BatchEstimator, optional_size

#: `fit` looks at this many of a batch's images, spread evenly over it.
MOST_IMAGES = 32


class ObjectSegmenter(BatchEstimator):
    """Find objects alike in all the images of a batch.

    `fit` learns how large the objects are and how far they stand out. `predict` then favours objects of that size, and
    leaves out what is far fainter, such as the dust in an empty well.

    ``X`` is one image, a list of images (which gives a list back), or a Dask or Zarr array (which gives a Dask array).
    ``mask`` and ``markers`` are as for `segment_objects`: for a list, one for each image or one for all.

    Parameters
    ----------
    diameter, min_size, spacing, channel_axis, n_jobs
        As for `segment_objects`.

    Attributes
    ----------
    diameter_ : float or None
        The typical object's diameter, in pixels. None if no object was found.
    contrast_ : float or None
        The contrast that nine objects in ten exceed, in units of their image's noise. So it holds in other units too.
    n_channels_, n_axes_ : int
        What images must have.
    channel_names_ : tuple of str
        The channels' names, if the images had any. A `DataArray`'s channels are matched to them.

    Examples
    --------
    >>> import numpy as np
    >>> y, x = np.ogrid[:96, :96]
    >>> cells, rng = np.hypot(y % 32 - 16, x % 32 - 16) < 8, np.random.default_rng(0)
    >>> wells = [rng.normal(20 * cells), rng.normal(0 * cells)]
    >>> segmenter = ObjectSegmenter().fit(wells)
    >>> round(segmenter.diameter_), [int(labels.max()) for labels in segmenter.predict(wells)]
    (16, [9, 0])
    """

    kind = "objects"
    _learnt = LAYOUT | {"diameter_": optional_size, "contrast_": optional_size}

    def __init__(
        self,
        diameter: float | None = None,
        *,
        min_size: int | None = None,
        spacing: Sequence[float] | None = None,
        channel_axis: Any = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.diameter = diameter
        self.min_size = min_size
        self.spacing = spacing
        self.channel_axis = channel_axis
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, *, mask: Any = None) -> Self:
        """Learn the size and contrast of the objects from a sample of `X`. `y` is ignored."""
        layout, sources = self._alike(X, mask)
        chosen = [(sources[k],) for k in spaced(len(sources), MOST_IMAGES)]
        surveys = sources[0].threads(lambda source: source.now(survey(source, self.diameter)), chosen)
        self.diameter_, self.contrast_ = learn([window for windows in surveys for window in windows])
        self.n_channels_, self.n_axes_, self.channel_names_ = layout
        return self

    def predict(self, X: Any, *, mask: Any = None, markers: Any = None) -> Any:
        """Number the objects of each image from 1, on a background of 0."""
        return self._apply(lambda source: source.given.wrap(self._find(source)), X, mask, markers=markers)

    def fit_predict(self, X: Any, y: Any = None, *, mask: Any = None, markers: Any = None) -> Any:
        """Fit to `X`, and predict it."""
        return self.fit(X, mask=mask).predict(X, mask=mask, markers=markers)

    def score(self, X: Any, y: Any, *, mask: Any = None) -> float:
        """The mean `~skregion.evaluation.object_f1` of `predict`, against the true objects `y`."""
        from ..evaluation import object_f1

        pairs = self._with_truth(X, y, mask)
        return float(np.mean([object_f1(truth, source.now(self._find(source))) for source, truth in pairs]))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_diameter(self.diameter)

    def _find(self, source: Source) -> Any:
        return find_objects(source, self.diameter, self.min_size, Typical(self.diameter_, self.contrast_))
