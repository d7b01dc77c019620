"""What is computed, frame by frame and off the main thread. Nothing here touches napari or Qt."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import skregion

from .source import Source

#: Counts through this many frames, like `range`, and shows how far it has come.
Progress = Callable[[int], Iterator[int]]

#: The detail slider runs from minus this (coarse) to this (fine). At 0 are the default regions.
DETAIL_STEPS = 50
#: The default regions keep the borders whose probability is above this.
DEFAULT_PROBABILITY = 0.5
#: At the slider's coarse end, a border needs this many times the default's odds.
COARSEST = 1e4
#: At its fine end, a border needs this share of them.
FINEST = 1e-2
#: Labels below this are held in 16 bits, which napari draws fastest. It leaves as many again for the user to paint.
FEW_LABELS = 2**15


class Settings(NamedTuple):
    """What is made of a finished analysis."""

    kind: str  #: "regions", "objects" or "classes"
    detail: int
    min_size: int | None
    bright: bool | None
    split: bool
    n_classes: int | None


def probability_at(detail: int) -> float | None:
    """The probability at which the tree is cut. Each step of the slider multiplies the odds."""
    factor = (FINEST if detail > 0 else COARSEST) ** (abs(detail) / DETAIL_STEPS)
    odds = factor * DEFAULT_PROBABILITY / (1 - DEFAULT_PROBABILITY)
    return odds / (1 + odds) if detail else None


class Analysis:
    """The segmentation of each frame, kept so that it can be cut again."""

    def __init__(self, source: Source, markers: Any, progress: Progress) -> None:
        self.source = source
        self._results = [
            skregion.analyze(
                source.image(time),
                channel_axis=-1,
                mask=source.mask(time),
                spacing=source.spacing,
                markers=None if markers is None else source.frame(markers, time),
                n_jobs=-1,
            )
            for time in progress(source.n_frames)
        ]

    def labels(self, settings: Settings, progress: Progress) -> NDArray[Any]:
        """The data of a Labels layer. Regions and objects are numbered on through the frames, as none is tracked."""
        frames: list[NDArray[Any]] = []
        highest = 0
        for time in progress(len(self._results)):
            labels = _labels(self._results[time], settings)
            if highest and settings.kind != "classes":
                labels = np.where(labels > 0, labels + highest, 0)
            frames.append(labels)
            highest = max(highest, int(labels.max()))
        return self.source.join(frames, np.uint16 if highest < FEW_LABELS else np.int32)

    def prepare(self, progress: Progress) -> None:
        """Build the tree on both sides of the default, so that the slider's first move is as quick as the rest."""
        for time in progress(len(self._results)):
            for detail in (-1, 1):
                self._results[time].cut(probability=probability_at(detail), min_size=2)

    def confidence(self, progress: Progress) -> NDArray[np.float32]:
        """The chance that each pixel lies on the right side of the default regions' borders."""
        return self.source.join([self._results[time].confidence for time in progress(len(self._results))], np.float32)


def _labels(result: skregion.Segmentation, settings: Settings) -> NDArray[Any]:
    if not result.n_regions:  # a frame that is masked whole
        return result.labels
    if settings.kind == "objects":
        return result.objects(settings.bright, settings.split, settings.min_size)
    if settings.kind == "classes":
        return result.classes(settings.n_classes)
    return result.cut(probability=probability_at(settings.detail), min_size=settings.min_size)


def train(source: Source, strokes: Any, progress: Progress) -> skregion.RegionClassifier:
    """Learn classes from the frames that have strokes."""
    if len(np.unique(strokes[strokes != 0])) < 2:
        raise ValueError("paint strokes with at least two labels, one for each class")
    times = [time for time in progress(source.n_frames) if source.frame(strokes, time).any()]
    segmenter = skregion.StatisticalRegionSegmenter(channel_axis=-1, spacing=source.spacing, n_jobs=-1)
    return skregion.RegionClassifier(segmenter=segmenter).fit(
        [source.image(time) for time in times],
        [source.frame(strokes, time) for time in times],
        mask=[source.mask(time) for time in times] if source.masks else None,
    )


class Prediction:
    """A trained classifier, turned on an image that may have another pixel size than the one it learnt from."""

    def __init__(self, source: Source, classifier: skregion.RegionClassifier) -> None:
        self.source, self._classifier = source, copy.copy(classifier)
        self._classifier.segmenter_ = copy.copy(classifier.segmenter_).set_params(spacing=source.spacing)

    def labels(self, progress: Progress) -> NDArray[Any]:
        """Each pixel's class, with the label of its strokes."""
        return self.source.join(list(self._each(self._classifier.predict, progress)), np.int32)

    def confidence(self, progress: Progress) -> NDArray[np.float32]:
        """The chance of each pixel's likeliest class."""
        chances = self._each(self._classifier.predict_proba, progress)
        return self.source.join([frame.max(axis=-1) for frame in chances], np.float32)

    def _each(self, method: Callable[..., Any], progress: Progress) -> Iterator[NDArray[Any]]:
        return (method(self.source.image(t), mask=self.source.mask(t)) for t in progress(self.source.n_frames))


def measure(source: Source, labels: Any, progress: Progress) -> dict[str, NDArray[Any]]:
    """`skregion.measure`'s table, with a column ``frame`` for a series, and ``unit`` if the image has one."""
    grey, tables = len(source.channels) == 1, []
    for time in progress(source.n_frames):
        image = source.image(time)
        table = skregion.measure(
            source.frame(labels, time),
            image[..., 0] if grey else image,
            channel_axis=None if grey else -1,
            spacing=source.steps,
            channel_names=None if grey else source.channel_names,
        )
        rows = len(table["label"])
        before = {"frame": np.full(rows, time)} if source.timed else {}
        tables.append(before | table | ({"unit": np.full(rows, source.unit)} if source.unit else {}))
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
