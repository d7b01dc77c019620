"""Plan a batch from the files' headers, so that whatever can fail early does."""

from __future__ import annotations

import argparse
import importlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._core.image import MOST_PIXELS
from ..io import ImageFile
from ..io._formats import is_zarr
from ..io._polygons import check_polygons
from ..io._write import writer_for
from ._arguments import SEGMENT_KEYWORDS
from ._inputs import (
    DECODING_COPIES,
    channel_numbers,
    memory_needed,
    open_companion,
    open_input,
    too_large,
    with_pixel_size,
)
from ._job import Job
from ._messages import count, say
from ._outputs import Claims, distinct_names, names_a_file, stem, usual_format
from ._sources import expand

_COMPANIONS = ("mask", "init", "markers")
# For each option, the modules that it needs beyond those of the formats.
_NEEDS = {"overlay": ("matplotlib",), "rois": ("roifile", "rasterio")}


def plan(options: argparse.Namespace, budget: float, attempt: Callable[..., Any]) -> list[Job | None]:
    """Return a job for each image, or None where ``attempt(path, step, *arguments)`` reported why there is none."""
    for module in (module for option, modules in _NEEDS.items() if getattr(options, option) for module in modules):
        importlib.import_module(module)
    paths, others = expand(options.inputs, Path(options.output))
    groups = [paths] if options.stack else [[path] for path in paths]
    opened = [(group[0], attempt(group[0], open_input, group, options, options.stack)) for group in groups]
    images = _each_image_once(opened)
    read = [*paths, *(path for _, image in opened if image for path in image.companions)]
    if passed := sorted({path.absolute() for path in others} - {path.absolute() for path in read}):
        kinds = ", ".join(sorted({"folder" if path.is_dir() else path.suffix or path.name for path in passed}))
        say(f"Passed over {count(len(passed), 'item')} that skregion does not read ({kinds}).", error=True)
    single = names_a_file(options.output, len(images))
    claims = Claims(options.overwrite)
    claims.protect([*read, *filter(None, (getattr(options, name) for name in _COMPANIONS))])
    if options.summary:
        if options.summary.suffix.lower() != ".csv":
            raise ValueError(f"cannot write the summary to {options.summary}; end the name in .csv")
        claims.claim(options.summary)

    def job_for(source: Path, image: ImageFile, name: str) -> Job:
        output = Path(options.output)
        labels = output if single else output / f"{name}-labels.{options.format or usual_format(image)}"
        job = _job(source, image, labels, options, budget)
        claims.protect(path for file in job.companions.values() for path in file.companions)
        for path in job.outputs:
            claims.claim(path)
        return job

    names = distinct_names([source for source, _ in images])
    named = zip(images, names, strict=True)
    return [image and attempt(source, job_for, source, image, name) for (source, image), name in named]


def _each_image_once(opened: list[tuple[Path, Any]]) -> list[tuple[Path, Any]]:
    """An image that is spread over several files counts once, however many of them are among the inputs."""
    kept: dict[Any, tuple[Path, Any]] = {}
    for position, (source, image) in enumerate(opened):
        spread = image and image.companions and frozenset(path.resolve() for path in (image.path, *image.companions))
        kept.setdefault(spread or position, (source, image))
    return list(kept.values())


def _job(source: Path, image: ImageFile, labels: Path, options: argparse.Namespace, budget: float) -> Job:
    companions = {name: open_companion(path, image) for name in _COMPANIONS if (path := getattr(options, name))}
    image = with_pixel_size(image, *options.pixel_size) if options.pixel_size else image
    keywords = {name: value for name in SEGMENT_KEYWORDS if (value := getattr(options, name)) is not None}
    job = Job(
        source=source,
        image=image,
        companions=companions,
        keywords={"spacing": image.spacing, **keywords},
        channels=channel_numbers(image, options.channel) if options.channel else None,
        objects=options.objects,
        classes=options.classes,
        tiled=_in_tiles(image, list(companions.values()), options, budget),
        labels=labels,
        table=labels.with_name(f"{stem(labels)}.csv") if options.table else None,
        rois=labels.with_name(f"{stem(labels)}.zip") if options.rois else None,
        overlay=labels.with_name(f"{stem(labels)}.png") if options.overlay else None,
        summarised=bool(options.summary),
        overwrite=options.overwrite,
    )
    if job.as_polygons:
        check_polygons(len(image.shape))
    else:
        writer_for(labels, len(image.shape))
    return job


def _in_tiles(image: ImageFile, companions: list[ImageFile], options: argparse.Namespace, budget: float) -> bool:
    fits = memory_needed(image) <= budget and math.prod(image.shape) <= MOST_PIXELS
    if options.objects or options.classes is not None:
        if not fits:
            raise too_large(image, budget, "--objects and --classes need the whole image in memory")
        return False
    tiled = is_zarr(image.path) or not fits or bool(options.scheduler and image.divisible)
    for file in (image, *companions) if tiled else ():
        # An image that has to be decoded whole would be decoded again for every tile.
        if DECODING_COPIES * file.piece * file.dtype.itemsize > budget or not (fits or file.divisible):
            remedy = f"save {file.path.name} as tiled TIFF or Zarr, to have it read in pieces"
            raise ValueError(remedy) if fits else too_large(image, budget, remedy)
    return tiled
