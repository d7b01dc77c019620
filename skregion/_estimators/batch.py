"""What the estimators of objects and of classes share: images as samples, and fits that are kept as JSON."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._core.collection import as_list, is_collection, one_each
from .._core.image import check_min_size, check_n_jobs
from .._tiling.local import Source

#: What a file of a fit says that it is, and the version of its layout.
FORMAT, VERSION = "skregion fit", 1


class BatchEstimator(BaseEstimator):
    #: What a saved fit calls this estimator.
    kind: ClassVar[str]
    min_size: int | None
    spacing: Any
    channel_axis: Any
    n_jobs: int | None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the parameters and what was learnt as plain JSON, which `load_fit` reads.

        Parameters
        ----------
        path : str or path-like
            The file, which is replaced if it exists.
        """
        check_is_fitted(self)
        learnt = {name: value for name, value in vars(self).items() if name.endswith("_") and name[0] != "_"}
        record = {
            "format": FORMAT,
            "version": VERSION,
            "kind": self.kind,
            "parameters": self.get_params(),
            "learnt": learnt,
        }
        text = json.dumps(record, indent=1, default=lambda value: value.tolist(), allow_nan=False)
        Path(path).write_text(text + "\n", encoding="utf-8")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _sources(self, images: Any, mask: Any, **labels: Any) -> list[Source]:
        check_min_size(self.min_size)
        check_n_jobs(self.n_jobs)
        images = as_list(images)
        companions = [one_each(value, len(images), name) for name, value in {"mask": mask, **labels}.items()]
        return [
            Source.of(
                image, self.channel_axis, valid, self.spacing, self.n_jobs, **dict(zip(labels, rest, strict=True))
            )
            for image, valid, *rest in zip(images, *companions, strict=True)
        ]

    def _learn_layout(self, sources: list[Source]) -> list[Source]:
        """Note the first image's channels and axes, and return all the images as `_conform` does."""
        self.n_channels_, self.n_axes_ = sources[0].channels, len(sources[0].shape)
        self.channel_names_ = sources[0].given.channel_names()
        return [self._conform(source) for source in sources]

    def _conform(self, source: Source) -> Source:
        """Refuse an image with other channels or axes than were fitted, and put named channels in the fitted order."""
        order = source.given.channel_order(self.channel_names_)
        if (source.channels, len(source.shape)) != (self.n_channels_, self.n_axes_):
            raise ValueError(
                f"an image has {source.channels} channel(s) and {len(source.shape)} spatial axes, but the fit is for "
                f"{self.n_channels_} and {self.n_axes_}; check channel_axis, or fit again on images like this one"
            )
        if order is not None:
            source.image = source.image._replace(
                arrays=source.image.arrays._replace(data=source.image.arrays.data[order])
            )
        return source

    def _apply(self, answer: Callable[[Source], Any], images: Any, mask: Any, **labels: Any) -> Any:
        check_is_fitted(self)
        answers = [answer(self._conform(source)) for source in self._sources(images, mask, **labels)]
        return answers if is_collection(images) else answers[0]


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
        record = json.loads(Path(path).read_bytes())
        if record["format"] != FORMAT:
            raise KeyError("format")
        if record["version"] <= VERSION:
            kind = {each.kind: each for each in (ObjectSegmenter, ClassSegmenter)}[record["kind"]]
            estimator, learnt = kind(**record["parameters"]), record["learnt"]
            for name, read in estimator._learnt.items():
                setattr(estimator, name, read(learnt[name]))
            return estimator
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{os.fspath(path)} is not a fit that skregion saved, or it is damaged ({error!r})") from error
    raise ValueError(f"{os.fspath(path)} has version {record['version']} of the format; upgrade skregion to read it")


def optional_float(value: Any) -> float | None:
    return None if value is None else float(value)


def floats(value: Any) -> np.ndarray:
    return np.array(value, float)


#: How `load_fit` reads the attributes that both estimators have.
LAYOUT: dict[str, Callable[[Any], Any]] = {"n_channels_": int, "n_axes_": int, "channel_names_": tuple}
