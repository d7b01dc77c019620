"""Run segmenters side by side, as in the paper's section 4.1."""

import inspect
import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm import tqdm

import skregion
from skregion._core.collection import one_each, paired

from . import _metrics
from ._baselines import BASELINES, Tuned
from ._input import channels_last

_SCORES = (
    _metrics.size_boundary_error,
    _metrics.misclassification,
    _metrics.covering,
    _metrics.boundary_f,
    _metrics.rand_error,
    _metrics.variation_of_information,
)


class _Case(NamedTuple):
    image: np.ndarray
    channel_axis: int | None
    mask: np.ndarray | None  # what the segmenters may see
    truth: np.ndarray  # 1..K, and 0 for pixels that are not scored


def compare(
    images: Any,
    truths: Any,
    *,
    methods: Iterable[Any] | Mapping[str, Any] | None = None,
    channel_axis: int | str | None = "auto",
    masks: Any = None,
    ignore_label: int | None = None,
    criterion: Callable[..., float] = _metrics.size_boundary_error,
    per_image: bool = True,
    progress: bool = True,
    n_jobs: int | None = None,
) -> list[dict[str, Any]]:
    """Score segmenters on images with known regions, after tuning each one that has settings.

    Parameters
    ----------
    images, truths : array, or lists of arrays
        Images with 1 to 3 spatial axes, and their true labels.
    methods : list or dict, optional
        Each is ``"skregion"``, a key of `BASELINES`, a `Tuned`, or a callable (which is ``Tuned(callable)``). A dict
        gives them names. The default is ``"skregion"``, untuned, and every baseline.
    channel_axis : int, None or "auto"
        With "auto", an image that has one axis more than its truth has channels last.
    masks : array of bool, or list of arrays, optional
        Pixels where it is False, like NaN and masked ones, are neither segmented nor scored.
    ignore_label : int, optional
        Pixels with this true label are segmented but not scored.
    criterion : callable, default `size_boundary_error`
        Tuning minimises ``criterion(truth, labels, mask=mask)``.
    per_image : bool, default True
        Tune on each image separately, which flatters the baselines most. Otherwise each method gets the one setting
        with the best mean.
    progress : bool, default True
        Show progress bars on standard error.
    n_jobs : int, optional
        Worker processes, as in joblib. Workers that compete for cores distort the times.

    Returns
    -------
    list of dict
        Rows for `pandas.DataFrame`, one for each image and each method that handles its number of axes: ``image``
        (its index), ``method``, the six scores under their functions' names, ``n_regions``, ``settings`` (a dict),
        and ``seconds`` for one warm run with those settings.

    Examples
    --------
    >>> from skregion import datasets
    >>> image, truth = datasets.disc((64, 64), noise=1)
    >>> (row,) = compare(image, truth, methods=["split_and_merge"], progress=False)
    >>> row["method"], row["size_boundary_error"], list(row["settings"])
    ('split_and_merge', 0.0, ['threshold'])
    """
    named = _named(["skregion", *BASELINES] if methods is None else methods)
    images, truths = paired(images, truths, "images and truths")
    inputs = zip(images, truths, one_each(masks, len(images), "masks"), strict=True)
    cases = [_case(image, truth, mask, channel_axis, ignore_label) for image, truth, mask in inputs]
    runs = [(index, name) for index, case in enumerate(cases) for name in named if case.truth.ndim in named[name].ndims]
    if not runs:
        raise ValueError(f"None of the methods {list(named)} handles these images' axes. Add one, such as 'skregion'.")
    grids = {name: _combinations(name, method) for name, method in named.items()}

    def gather(title: str, jobs: list[Any]) -> list[Any]:
        results = Parallel(n_jobs, return_as="generator")(jobs)
        return list(tqdm(results, title, len(jobs), leave=False, disable=not (progress and jobs)))

    trials = [(index, name, k) for index, name in runs if len(grids[name]) > 1 for k in range(len(grids[name]))]
    jobs = [delayed(_trial)(named[name], grids[name][k], cases[index], criterion) for index, name, k in trials]
    totals = {(index if per_image else None, name): np.zeros(len(grids[name])) for index, name in runs}
    for (index, name, k), error in zip(trials, gather("tuning", jobs), strict=True):
        totals[index if per_image else None, name][k] += error
    best = {key: grids[key[1]][np.nanargmin(total)] for key, total in totals.items()}

    jobs = [
        delayed(_report)(named[name], best[index if per_image else None, name], cases[index]) for index, name in runs
    ]
    reports = zip(runs, gather("scoring", jobs), strict=True)
    return [{"image": index, "method": name, **report} for (index, name), report in reports]


def _named(methods: Iterable[Any] | Mapping[str, Any]) -> dict[str, Tuned]:
    if isinstance(methods, str | Tuned) or callable(methods):
        methods = [methods]
    named: dict[str, Tuned] = {}
    for name, method in methods.items() if isinstance(methods, Mapping) else ((None, each) for each in methods):
        if isinstance(method, str) and method in ("skregion", *BASELINES):
            name, method = name or method, BASELINES.get(method) or skregion.segment
        if callable(method):
            method = Tuned(method)
        if not isinstance(method, Tuned):
            raise ValueError(
                f"Unknown method {method!r}. Use a callable, a Tuned, or one of {['skregion', *BASELINES]}."
            )
        name = name or getattr(method.function, "__name__", type(method.function).__name__)
        if name in named:
            raise ValueError(f"Two methods are called {name!r}. Pass a dict that gives each its own name.")
        named[name] = method
    return named


def _combinations(name: str, method: Tuned) -> list[dict[str, Any]]:
    for key, values in method.grid.items():
        if isinstance(values, str) or not hasattr(values, "__len__") or len(values) == 0:
            raise ValueError(f"The grid of {name!r} needs a list of one or more values for {key!r}; got {values!r}.")
    return [dict(zip(method.grid, values, strict=True)) for values in itertools.product(*method.grid.values())]


def _case(image: Any, truth: Any, mask: Any, channel_axis: Any, ignore_label: int | None) -> _Case:
    if channel_axis == "auto":
        channel_axis = -1 if np.ndim(image) == np.ndim(truth) + 1 else None
    _, included = channels_last(image, channel_axis, mask)
    if included.shape != np.shape(truth):
        raise ValueError(
            f"An image of shape {np.shape(image)} has a truth of shape {np.shape(truth)}. The truth needs the image's "
            "shape without its channels; if they are not last, give channel_axis."
        )
    truth, _ = _metrics.checked_pair(truth, truth, included, ignore_label)
    return _Case(np.asarray(image), channel_axis, None if included.all() else included, truth)


def _run(method: Tuned, settings: dict[str, Any], case: _Case) -> tuple[np.ndarray, float]:
    accepted = inspect.signature(method.function).parameters
    options = {name: getattr(case, name) for name in ("channel_axis", "mask") if name in accepted}
    image = case.image.copy()  # a method that works in place must not spoil the next one's input
    start = time.perf_counter()
    labels = method.function(image, **(options | settings))
    return np.asarray(labels), time.perf_counter() - start


def _trial(method: Tuned, settings: dict[str, Any], case: _Case, criterion: Callable[..., float]) -> float:
    return criterion(case.truth, _run(method, settings, case)[0], mask=case.truth > 0)


def _report(method: Tuned, settings: dict[str, Any], case: _Case) -> dict[str, Any]:
    _run(method, settings, case)  # so that importing and compiling are not timed
    labels, seconds = _run(method, settings, case)
    scores = {score.__name__: score(case.truth, labels, mask=case.truth > 0) for score in _SCORES}
    return {
        **scores,
        "n_regions": len(np.unique(labels[case.truth > 0])),
        "settings": dict(settings),
        "seconds": seconds,
    }
