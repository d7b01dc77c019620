"""What is computed, frame by frame and off the main thread. Nothing here touches napari or Qt."""

import copy
import dataclasses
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
#: The most frames of a series that objects or classes are fitted to.
FITTED_FRAMES = 16


class Settings(NamedTuple):
    """What is made of an image."""

    kind: str  #: "regions", "objects" or "classes"
    detail: int
    min_size: int | None
    diameter: int | None
    n_classes: int | None


def probability_at(detail: int) -> float | None:
    """The probability at which the tree is cut. Each step of the slider multiplies the odds."""
    factor = (FINEST if detail > 0 else COARSEST) ** (abs(detail) / DETAIL_STEPS)
    odds = factor * DEFAULT_PROBABILITY / (1 - DEFAULT_PROBABILITY)
    return odds / (1 + odds) if detail else None


class Analysis:
    """An image with its markers. The regions and the fits are made when first needed, and kept."""

    def __init__(self, source: Source, markers: Any) -> None:
        self.source, self._markers = source, markers
        self._regions: list[skregion.Segmentation] = []
        self._fits: dict[tuple[str, int | None], Any] = {}

    def labels(self, settings: Settings, progress: Progress) -> tuple[NDArray[Any], Analysis | Classes | None]:
        """The data of a Labels layer, and what knows their confidence."""
        if settings.kind == "classes":
            unfitted = skregion.ClassSegmenter(settings.n_classes)
            classes = Classes(self.source, self._fitted(unfitted, ("classes", settings.n_classes)))
            return classes.labels(settings, progress), classes
        if settings.kind == "objects":
            return self._numbered_on(self._objects(settings, progress)), None
        results, probability = self._analyzed(progress), probability_at(settings.detail)
        cuts = (
            result.cut(probability=probability, min_size=settings.min_size) if result.n_regions else result.labels
            for result in (results[time] for time in progress(len(results)))
        )
        return self._numbered_on(cuts), self

    def prepare(self, progress: Progress) -> None:
        """Build the tree on both sides of the default, so that the slider's first move is as quick as the rest."""
        for time in progress(len(self._regions)):
            for detail in (-1, 1):
                self._regions[time].cut(probability=probability_at(detail), min_size=2)

    def confidence(self, progress: Progress) -> NDArray[np.float32]:
        """The chance that each pixel lies on the right side of the default regions' borders."""
        return self.source.join([self._regions[time].confidence for time in progress(len(self._regions))], np.float32)

    def _given(self, time: int) -> dict[str, Any]:
        markers = None if self._markers is None else self.source.frame(self._markers, time)
        return {"mask": self.source.mask(time), "markers": markers}

    def _analyzed(self, progress: Progress) -> list[skregion.Segmentation]:
        source = self.source
        self._regions = self._regions or [
            skregion.analyze(source.image(time), **self._given(time), **_layout(source))
            for time in progress(source.n_frames)
        ]
        return self._regions

    def _objects(self, settings: Settings, progress: Progress) -> Iterator[NDArray[Any]]:
        source = self.source
        if not source.timed:
            options = {"diameter": settings.diameter, "min_size": settings.min_size, **_layout(source)}
            yield skregion.segment_objects(source.image(0), **self._given(0), **options)
            return
        fit = self._fitted(skregion.ObjectSegmenter(diameter=settings.diameter), ("objects", settings.diameter))
        for time in progress(source.n_frames):  # one fit treats all frames alike
            yield fit.set_params(min_size=settings.min_size).predict(source.image(time), **self._given(time))

    def _fitted(self, estimator: Any, key: tuple[str, int | None]) -> Any:
        if key not in self._fits:
            times = np.unique(np.linspace(0, self.source.n_frames - 1, FITTED_FRAMES).round().astype(int))
            self._fits[key] = _fit(estimator, self.source, times.tolist())
        return self._fits[key]

    def _numbered_on(self, each: Iterator[NDArray[Any]]) -> NDArray[Any]:
        """No number recurs in a later frame, since nothing has been tracked."""
        frames, highest = [], 0
        for labels in each:
            frames.append(np.where(labels > 0, labels + highest, 0) if highest else labels)
            highest = max(highest, int(frames[-1].max()))
        return _joined(self.source, frames)


def _layout(source: Source) -> dict[str, Any]:
    return {"channel_axis": -1, "spacing": source.spacing, "n_jobs": -1}


def _joined(source: Source, frames: Any) -> NDArray[Any]:
    return source.join(frames, np.uint16 if max(frame.max() for frame in frames) < FEW_LABELS else np.int32)


def _fit(estimator: Any, source: Source, times: list[int], *strokes: Any) -> Any:
    mask = [source.mask(time) for time in times] if source.masks else None
    return estimator.set_params(**_layout(source)).fit([source.image(time) for time in times], *strokes, mask=mask)


def train(source: Source, strokes: Any, progress: Progress) -> skregion.ClassSegmenter:
    """Learn classes from the frames that have strokes."""
    if len(np.unique(strokes[strokes != 0])) < 2:
        raise ValueError("paint strokes with at least two labels, one for each class")
    times = [time for time in progress(source.n_frames) if source.frame(strokes, time).any()]
    return _fit(skregion.ClassSegmenter(), source, times, [source.frame(strokes, time) for time in times])


class Classes:
    """Fitted classes, turned on an image that may have another pixel size than the one they were learnt from."""

    def __init__(self, source: Source, fit: skregion.ClassSegmenter) -> None:
        self.source, self.fit = source, copy.copy(fit).set_params(**_layout(source))

    def labels(self, settings: Settings, progress: Progress) -> NDArray[Any]:
        self.fit.set_params(min_size=settings.min_size)
        return _joined(self.source, list(self._each(self.fit.predict, progress)))

    def probabilities(self, progress: Progress) -> dict[int, NDArray[np.float32]]:
        """The chance of each class, by its label."""
        frames = [chances.astype(np.float32) for chances in self._each(self.fit.predict_proba, progress)]
        labels = enumerate(self.fit.classes_.tolist())
        return {label: self.source.join([frame[..., k] for frame in frames], np.float32) for k, label in labels}

    def confidence(self, progress: Progress) -> NDArray[np.float32]:
        """The chance of each pixel's likeliest class."""
        chances = self._each(self.fit.predict_proba, progress)
        return self.source.join([frame.max(axis=-1) for frame in chances], np.float32)

    def _each(self, method: Callable[..., Any], progress: Progress) -> Iterator[NDArray[Any]]:
        return (method(self.source.image(t), mask=self.source.mask(t)) for t in progress(self.source.n_frames))


class Tracks(NamedTuple):
    source: Source  #: with the lineage
    labels: NDArray[Any]  #: the data of a Labels layer
    points: NDArray[np.float64]  #: and of a Tracks layer: each object's track, its frame and its centre, in pixels


def track(source: Source, labels: Any, progress: Progress) -> Tracks:
    frames = (source.frame(labels, time) for time in progress(source.n_frames))
    tracks, lineage = skregion.track(frames, spacing=source.steps)
    points = []
    for time in progress(source.n_frames):
        table = skregion.measure(tracks[time], tracks[time])
        rows = np.zeros((len(table["label"]), 1 + len(source.shape)))
        rows[:, 0], rows[:, 1] = table["label"], time
        for k, axis in enumerate(source.axes[1:]):
            rows[:, 1 + axis] = table[f"centroid-{k}"]
        points.append(rows)
    if not len(lineage["label"]):
        raise ValueError("these labels hold no object to track")
    parents = dict(zip(lineage["label"].tolist(), lineage["parent"].tolist(), strict=True))
    return Tracks(dataclasses.replace(source, lineage=parents), _joined(source, tracks), np.vstack(points))


def measure(source: Source, labels: Any, progress: Progress) -> dict[str, NDArray[Any]]:
    """`skregion.measure`'s table, and the other layers' values. It may have a ``frame``, ``parent`` and ``unit``."""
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
        for name, (channel, valid) in source.measured.items():
            values = source.frame(channel, time)
            known = np.isfinite(values) if valid is None else np.isfinite(values) & source.frame(valid, time)
            other = skregion.measure(source.frame(labels, time), np.ma.masked_array(values, ~known))
            table = table | {f"{column}-{name}": other[column] for column in ("mean", "deviation")} | table
        if source.lineage is not None:
            table["parent"] = np.array([source.lineage.get(label, 0) for label in table["label"].tolist()], np.intp)
        rows = len(table["label"])
        before = {"frame": np.full(rows, time)} if source.timed else {}
        tables.append(before | table | ({"unit": np.full(rows, source.unit)} if source.unit else {}))
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
