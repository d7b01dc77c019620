"""What the estimators of objects and of classes share: images as samples, and fits that are kept as JSON."""

import json
import math
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._core.collection import as_list, is_collection, one_each
from .._core.image import check_min_size, check_n_jobs, is_integer
from .._tiling.local import Source

#: What a file of a fit says that it is, and the version of its layout.
FORMAT, VERSION = "skregion fit", 1


class Layout(NamedTuple):
    """The channels and axes that an estimator was fitted to, and that later images must have."""

    n_channels: int
    n_axes: int  #: of more than one pixel
    channel_names: tuple[str, ...]

    @classmethod
    def of(cls, sources: list[Source]) -> Layout:
        """That of the first image, with the first names that any has."""
        names = next(filter(None, (source.given.channel_names() for source in sources)), ())
        return cls(sources[0].channels, len(sources[0].shape), names)

    def check(self, source: Source, thin: bool = True) -> list[int] | None:
        """Refuse another layout, and return where the named channels lie if they are in another order.

        With `thin`, axes of length one may count, so that an image of one row is still an image.
        """
        order, axes = source.given.channel_order(self.channel_names), len(source.shape)
        most = len(source.image.spatial_shape) if thin else axes
        if source.channels != self.n_channels or not axes <= self.n_axes <= most:
            raise ValueError(
                f"an image has {source.channels} channel(s) and {axes} spatial axes, but the first that was learnt had "
                f"{self.n_channels} and {self.n_axes}; check channel_axis, or fit again on images like this one"
            )
        return order

    def conform(self, source: Source, thin: bool = True) -> Source:
        """`check` an image, and put its channels in order."""
        if (order := self.check(source, thin)) is not None:
            arrays = source.image.arrays
            source.image = source.image._replace(arrays=arrays._replace(data=arrays.data[order]))
        return source


class BatchEstimator(BaseEstimator):
    #: What a saved fit calls this estimator.
    kind: ClassVar[str]
    #: The fitted attributes, each with the function that reads it from JSON or else raises.
    _learnt: ClassVar[dict[str, Callable[[Any], Any]]]
    n_channels_: int
    n_axes_: int
    channel_names_: tuple[str, ...]
    min_size: int | None
    spacing: Any
    channel_axis: Any
    n_jobs: int | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and what was learnt as plain JSON, which `load_fit` reads.

        Parameters
        ----------
        path : str or path-like
            The file, which is replaced if it exists. If saving fails, it is left as it was.
        """
        check_is_fitted(self)
        self._check_parameters()
        record = {
            "format": FORMAT,
            "version": VERSION,
            "kind": self.kind,
            "parameters": self.get_params(),
            "learnt": {name: getattr(self, name) for name in self._learnt},
        }
        text = json.dumps(record, indent=1, default=_plain, allow_nan=False)
        path = Path(path).resolve()
        draft = path.parent / f".skregion-{secrets.token_hex(6)}"
        try:
            draft.write_text(text + "\n", encoding="utf-8")
            draft.replace(path)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        finally:
            if os.path.exists(draft):
                draft.unlink()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _check_parameters(self) -> None:
        check_min_size(self.min_size)
        check_n_jobs(self.n_jobs)

    def _check_learnt(self) -> None:
        """Raise ValueError unless the attributes that were read from a file agree with each other."""
        if self.n_axes_ > 3 or len(self.channel_names_) not in (0, self.n_channels_):
            raise ValueError("its axes or channels are impossible")

    def _sources(self, images: Any, mask: Any, **labels: Any) -> list[Source]:
        self._check_parameters()
        images = as_list(images)
        companions = [one_each(value, len(images), name) for name, value in {"mask": mask, **labels}.items()]
        return [
            Source.of(
                image, self.channel_axis, valid, self.spacing, self.n_jobs, **dict(zip(labels, rest, strict=True))
            )
            for image, valid, *rest in zip(images, *companions, strict=True)
        ]

    def _alike(self, images: Any, mask: Any, **labels: Any) -> tuple[Layout, list[Source]]:
        """The images to fit to, and the layout that they must share."""
        layout = Layout.of(sources := self._sources(images, mask, **labels))
        return layout, [layout.conform(source, thin=False) for source in sources]

    def _as_fitted(self, images: Any, mask: Any, **labels: Any) -> list[Source]:
        """The images to apply the fit to. All are checked before any is worked on."""
        check_is_fitted(self)
        layout = Layout(self.n_channels_, self.n_axes_, self.channel_names_)
        return [layout.conform(source) for source in self._sources(images, mask, **labels)]

    def _apply(self, answer: Callable[[Source], Any], images: Any, mask: Any, **labels: Any) -> Any:
        answers = [answer(source) for source in self._as_fitted(images, mask, **labels)]
        return answers if is_collection(images) else answers[0]

    def _with_truth(self, images: Any, y: Any, mask: Any) -> Iterator[tuple[Source, NDArray[Any]]]:
        """Each image for which `y` is not None, with that as an array of the shape of its labels."""
        sources = [source for source in self._as_fitted(images, mask, y=y) if source.image.arrays.init is not None]
        if not sources:
            raise ValueError("score needs y, the true labels of at least one image")
        for source in sources:
            arrays = source.image.arrays
            source.image = source.image._replace(arrays=arrays._replace(init=None))
            yield source, np.ma.filled(source.now(arrays.init), 0).reshape(source.image.spatial_shape)


def load_fit(path: str | os.PathLike[str]) -> Any:
    """Read a fit that an estimator's ``save`` wrote, or the command's ``--save-fit``.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    ObjectSegmenter or ClassSegmenter
        Fitted, and with the parameters that it had.

    Raises
    ------
    ValueError
        If the file holds no fit, or one from a later version of skregion.

    Examples
    --------
    >>> import pathlib, tempfile, numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(np.repeat([0, 9], 20), 1, (40, 40))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     skregion.ClassSegmenter().fit(image).save(pathlib.Path(folder, "fit.json"))
    ...     fitted = skregion.load_fit(pathlib.Path(folder, "fit.json"))
    >>> fitted.predict(image)[0, ::20]
    array([1, 2])
    """
    from .classes import ClassSegmenter
    from .objects import ObjectSegmenter

    try:
        record = json.loads(Path(path).read_bytes(), parse_float=_finite, parse_constant=_finite)
        if record["format"] != FORMAT:
            raise KeyError("format")
        if _count(record["version"]) <= VERSION:
            kind = {each.kind: each for each in (ObjectSegmenter, ClassSegmenter)}[record["kind"]]
            estimator, learnt = kind(**record["parameters"]), record["learnt"]
            if isinstance(estimator.spacing, list):
                estimator.spacing = tuple(estimator.spacing)
            for name, read in estimator._learnt.items():
                setattr(estimator, name, read(learnt[name]))
            estimator._check_parameters()
            estimator._check_learnt()
            return estimator
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        problem = f"{type(error).__name__}: {error}"
        raise ValueError(f"{os.fspath(path)} is not a fit that skregion saved, or it is damaged ({problem})") from error
    raise ValueError(f"{os.fspath(path)} has version {record['version']} of the format; upgrade skregion to read it")


def _plain(value: Any) -> Any:
    """What JSON does not know: NumPy's arrays and numbers, and other sequences or numbers given as parameters."""
    array = np.asarray(value)
    return (array.astype(float) if array.dtype == object else array).tolist()


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def _count(value: Any) -> int:
    if not (is_integer(value) and value > 0):
        raise ValueError(f"{value!r} is not a count")
    return int(value)


def optional_size(value: Any) -> float | None:
    if value is not None and value < 0:
        raise ValueError(f"{value} is negative")
    return None if value is None else float(value)


def numbers(value: Any) -> NDArray[Any]:
    if (array := np.array(value)).dtype.kind not in "biuf":
        raise TypeError("something else stands in place of a number")
    return array


def names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
        raise TypeError(f"{value!r} is not a list of names")
    return tuple(value)


#: How `load_fit` reads the attributes that both estimators have.
LAYOUT: dict[str, Callable[[Any], Any]] = {"n_channels_": _count, "n_axes_": _count, "channel_names_": names}
