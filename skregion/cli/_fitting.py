"""Fit objects or classes once for a whole batch, or take a saved fit, and hand it to every job."""

import argparse
import contextlib
import importlib.util
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import skregion

from ..io._staging import staged
from ._arguments import FOR_CLASSES, FOR_OBJECTS, given
from ._examples import number_classes, read_examples
from ._inputs import included, with_channels
from ._job import Frame, Job
from ._messages import about, count, say

#: By kind of label, the most frames that a batch is fitted to. More are slower, and miss a rare class less often.
SAMPLE = {"object": 16, "class": 32}
# The share of the memory that the sample may take. Beyond it, the estimators read what they need from the files.
_HELD = 0.25
# Objects share a fit if their pixels' sizes agree to this many digits.
_DIGITS = 2


def saved_fit(options: argparse.Namespace) -> Any:
    """Load the fit that ``--fit`` names or the resumed run saved, if any, and set ``options.kind`` by it."""
    path = options.fit or (options.resume and options.save_fit and options.save_fit.exists() and options.save_fit)
    if not path:
        return None
    with about(path):
        fit = skregion.load_fit(path)
        of_classes = isinstance(fit, skregion.ClassSegmenter)
        if wrong := given(options, *((*FOR_OBJECTS, "track") if of_classes else FOR_CLASSES)):
            raise ValueError(f"it is a fit of {'classes' if of_classes else 'objects'}; leave out {wrong[0]}")
        if options.classes and options.classes != len(fit.classes_):
            raise ValueError(f"it has {count(len(fit.classes_), 'class')}; leave out --classes")
    options.kind = "class" if of_classes else "object"
    return fit


def with_fit(job: Job, fit: Any, options: argparse.Namespace) -> Job:
    """Give a job the fit, with its channels in the fit's order; raise if they are others than those fitted."""
    channels, ours, theirs = job.method.channels, _names(job, options), fit.channel_names_
    if len(job.image.shape) != fit.n_axes_:
        raise ValueError(f"it has {len(job.image.shape)} spatial axes, but the fit is for {fit.n_axes_}")
    if ours and set(ours) == set(theirs):
        channels = [channels[ours.index(name)] for name in theirs]
    # The channels of --stack are named after their files, which may all be called otherwise next time.
    elif len(channels) != fit.n_channels_ or (ours and theirs and not (options.stack and set(ours).isdisjoint(theirs))):
        raise ValueError(
            f"it has {_described(len(channels), ours)}, but the fit is for {_described(fit.n_channels_, theirs)}; "
            "fit it anew, or choose the channels by number with --channel"
        )
    return replace(job, method=replace(job.method, channels=channels, fit=fit))


def _names(job: Job, options: argparse.Namespace) -> tuple[str, ...]:
    """The names of the channels that are segmented, unless they have none or were chosen by number."""
    names = job.image.channel_names
    numbered = options.channel and set(options.channel).isdisjoint(names)
    return () if numbered or not names else tuple(names[channel] for channel in job.method.channels)


def _described(n: int, names: tuple[str, ...]) -> str:
    return count(n, "channel") + f" ({', '.join(names)})" * bool(names)


def fit_batch(jobs: list[Job], options: argparse.Namespace, budget: float, cores: int) -> dict[Path, Job]:
    """Return the jobs by their inputs, with one fit for each kind of image among them. Save it if asked to."""
    kinds: dict[Any, list[Job]] = {}
    for job in sorted(jobs, key=lambda job: str(job.source)):
        kinds.setdefault(_kind(job, options), []).append(job)
    if len(kinds) > 1:
        first, second = [alike[0].source for alike in kinds.values()][:2]
        unlike = f"{first} and {second} differ in their channels or axes"
        unlike += ", or in the size of their pixels" * (options.kind == "object")
        if one_fit := given(options, "save_fit", "examples"):
            raise ValueError(f"{one_fit[0]} needs images that can share one fit, but {unlike}")
        say(f"{unlike}, so {len(kinds)} kinds of image are fitted separately.", error=True)
    fitted = {job.source: job for job in jobs}
    for alike in kinds.values():
        fit = _fit(alike, options, budget, cores)
        fitted |= {job.source: with_fit(job, fit, options) for job in alike if fit}
        if options.save_fit:
            if not fit:
                raise ValueError("no input has pixels to fit, so there is nothing for --save-fit")
            with staged(options.save_fit, options.overwrite) as draft:
                fit.save(draft)
    return fitted


def _kind(job: Job, options: argparse.Namespace) -> tuple[Any, ...]:
    """What images must have in common to share a fit."""
    ground = job.image.calibration.on_ground(job.image.shape)
    step = ground.pixel_size.get("X") if options.kind == "object" else None
    pixel = step and (f"{step:.{_DIGITS}g}", ground.unit)
    return len(job.image.shape), len(job.method.channels), frozenset(_names(job, options)), pixel


def _fit(jobs: list[Job], options: argparse.Namespace, budget: float, cores: int) -> Any:
    """Return the fitted estimator, or None if no frame can be read and has a pixel that counts."""
    room, names = _Room(_HELD * budget), _names(jobs[0], options)
    strokes: list[Any] | None = None
    class_names: dict[int, str] = {}
    if options.examples:
        examples = []
        for job in (job for job in jobs if "examples" in job.companions):
            with about(job.source):
                drawn = read_examples(job, options.class_column, room.is_lazy(job))
            room.take(example.frame for example in drawn)
            examples += drawn
        strokes, class_names = number_classes(examples)
        sample = [(example.job, example.frame) for example in examples]
        say(f"Learning the classes from {', '.join(dict.fromkeys(str(job.source) for job, _ in sample))}.", error=True)
    elif not (sample := list(_sample(jobs, room))):
        return None

    def pixels(job: Job, frame: Frame) -> dict[str, Any]:
        order = [job.image.channel_names.index(name) for name in names]
        return with_channels(job.method.select(frame.image, order))

    images = [pixels(job, frame) for job, frame in sample]
    fit = sample[0][0].method.estimator(images[0]["channel_axis"], cores)
    fit.fit([each["image"] for each in images], strokes, mask=[frame.mask for _, frame in sample])
    if options.classes and options.examples and options.classes != len(fit.classes_):
        raise ValueError(f"the examples show {count(len(fit.classes_), 'class')}; leave out --classes")
    fit.channel_names_ = names
    if class_names:
        fit.class_names_ = tuple(class_names[number] for number in fit.classes_)
    return fit


def _sample(jobs: list[Job], room: _Room) -> Iterator[tuple[Job, Frame]]:
    """Draw frames at random, since a regular stride could fall on one column of a plate."""
    random, taken, most = np.random.default_rng(0), 0, SAMPLE[jobs[0].method.kind]
    for position in random.permutation(len(jobs)):
        job = jobs[position]
        times = random.permutation(job.image.n_frames)[: math.ceil(most / len(jobs))]
        frames: list[Frame] = []
        with contextlib.suppress(Exception):  # a damaged file is reported when its turn comes
            read = enumerate(job.frames(room.is_lazy(job)))
            frames = [_detached(frame) for time, frame in read if time in times and _usable(job, frame)]
        room.take(frames)
        yield from ((job, frame) for frame in frames)
        taken += len(frames)
        if taken >= most or (room.left < 0 and not room.can_be_lazy(job)):
            return


def _detached(frame: Frame) -> Frame:
    """A frame that does not keep the rest of its film in memory."""
    return frame._replace(image=frame.image.copy())


def _usable(job: Job, frame: Frame) -> bool:
    """One image that is empty or has an infinity must not stop the others. A lazy one is not read to find out."""
    if not isinstance(frame.image, np.ndarray):
        return True
    values = job.method.select(frame.image)
    counted = included(values, frame.mask)
    return bool(counted.any() and not (np.isinf(values).any(axis=-1) & counted).any())


class _Room:
    """The memory that is left for the sample."""

    def __init__(self, left: float) -> None:
        self.left = left

    def can_be_lazy(self, job: Job) -> bool:
        return job.image.divisible and importlib.util.find_spec("dask") is not None

    def is_lazy(self, job: Job) -> bool:
        return job.tiled or (self.left < 0 and self.can_be_lazy(job))

    def take(self, frames: Any) -> None:
        self.left -= sum(frame.image.nbytes for frame in frames if isinstance(frame.image, np.ndarray))
