"""``--examples``: strokes or polygons that show what the classes are."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..io import ImageFile
from ..io._burn import _read
from ._companions import Companion, is_polygons
from ._job import Frame, Job
from ._messages import FileError
from ._outputs import stem

# The largest number that a class keeps. Larger ones are codes, which are numbered in order as names are.
_LARGEST = 2**16 - 1


class Example(NamedTuple):
    """A frame, and the strokes on it."""

    job: Job
    frame: Frame
    strokes: Any  #: 0 where nothing is said
    classes: dict[int, Any]  #: what each of its other values stands for: a number, a name or a colour


def owners(path: Path, images: dict[Path, ImageFile]) -> dict[Path, ImageFile]:
    """Return those of the inputs that a single file of examples is drawn on."""
    on_map = {source: image for source, image in images.items() if image.calibration.on_map}
    if is_polygons(path) and on_map:
        return on_map
    namesakes = [source for source in images if re.match(rf"{re.escape(stem(source))}[\W_]", path.name)]
    misfits = []
    for source in sorted(namesakes, key=lambda source: -len(stem(source)))[:1] or images:
        try:
            Companion(path, images[source])
            return {source: images[source]}
        except FileError as error:
            misfits.append(error)
    if misfits:
        raise misfits[0]
    return {}


def class_column(path: Path) -> str:
    """Return the column of a file of polygons that plainly holds the classes."""
    table = _read(path)
    columns = [name for name in table.columns if name != table.geometry.name]
    named = [name for name in columns if name.lower() == "class"]
    # A GIS adds a column that numbers the shapes.
    choices = named or [name for name in columns if name.lower() not in ("id", "fid")] or columns
    if len(choices) != 1:
        listed = f"name one of {', '.join(choices)} with --class-column" if choices else "add one"
        raise ValueError(f"it is not plain which column of {path} holds the classes; {listed}")
    return choices[0]


def read_examples(job: Job, column: str | None, lazy: bool) -> list[Example]:
    """Return the frames of a job that have strokes. Polygons and a single frame of strokes lie on the first."""
    companion, frames = job.companions["examples"], job.frames(lazy)
    if not companion.file:
        strokes, classes = companion.burn(column or class_column(companion.path), lazy)
        present = _values(strokes)
        return [Example(job, next(frames), strokes, {k: classes[k - 1] for k in present})] if present else []
    drawn = zip(range(companion.file.n_frames), frames, companion.labels(lazy), strict=False)
    examples = [
        Example(job, frame, strokes, {k: _meaning(k, companion) for k in _values(strokes)})
        for _, frame, strokes in drawn
    ]
    return [example for example in examples if example.classes]


def _values(strokes: Any) -> list[int]:
    return [value for value in np.asarray(np.unique(strokes)).tolist() if value]


def _meaning(value: int, companion: Companion) -> Any:
    """A stroke's number, or its colour in the hexadecimal form of a paint program."""
    file: Any = companion.file
    width = file._pixel.itemsize
    colour = value.to_bytes(file.n_channels * width, "little") if file.n_channels > 1 else None
    return value if colour is None else "#" + colour[width - 1 :: width].hex()


def number_classes(examples: list[Example]) -> tuple[list[Any], dict[int, str]]:
    """Return each example's strokes under numbers that all share, and the classes' names if they are not those."""
    meanings = {meaning for example in examples for meaning in example.classes.values()}
    classes = sorted(meanings, key=lambda meaning: (isinstance(meaning, str), meaning))
    if len(classes) < 2:
        raise ValueError(f"the examples must show two classes or more on the images, but show {len(classes)}")
    kept = all(not isinstance(each, str) and 1 <= each <= _LARGEST and each == int(each) for each in classes)
    numbers = {each: int(each) if kept else position for position, each in enumerate(classes, 1)}
    strokes = [
        sum((example.strokes == value) * np.uint16(numbers[meaning]) for value, meaning in example.classes.items())
        for example in examples
    ]
    return strokes, {} if kept else {number: str(each) for each, number in numbers.items()}
