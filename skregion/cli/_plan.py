"""Plan a batch from the files' headers, so that whatever can fail early does."""

import argparse
import importlib
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._core.image import MOST_PIXELS
from .._measure.properties import check_properties
from ..io import ImageFile, open_image
from ..io._formats import is_zarr
from ..io._polygons import DRIVERS, check_polygons
from ..io._write import writer_for
from ._arguments import REGION_KEYWORDS, given
from ._companions import OPTIONS, Choice, Companion
from ._examples import owners
from ._fitting import saved_fit, with_fit
from ._inputs import DECODING_COPIES, memory_needed, too_large, with_pixel_size
from ._job import Job
from ._ledger import Ledger
from ._messages import count, say
from ._method import Method
from ._outputs import MARK, Claims, distinct_names, names_a_file, stem, usual_format
from ._sources import Listing, Source, sources

# For each option, the modules that it needs beyond those of the formats.
_NEEDS = {"overlay": ("matplotlib",), "rois": ("roifile", "rasterio")}
# For each kind of label, the options that have no effect on it.
_UNUSED = {"region": (), "object": (*REGION_KEYWORDS, "init"), "class": (*REGION_KEYWORDS, "init", "markers")}
# For each output beside the labels: its option, and what follows the labels' stem in its name.
_BESIDE = {
    "lineage": ("track", "-lineage.csv"),
    "table": ("table", ".csv"),
    "rois": ("rois", ".zip"),
    "overlay": ("overlay", ".png"),
}


def plan(
    listing: Listing, options: argparse.Namespace, budget: float, attempt: Callable[..., Any]
) -> tuple[list[Job], dict[str, Ledger]]:
    """Return the jobs and the batch's tables. ``attempt(path, step, *arguments)`` reports an input that has no job."""
    for module in (module for option, modules in _NEEDS.items() if getattr(options, option) for module in modules):
        importlib.import_module(module)
    check_properties(options.properties or ())
    fit = saved_fit(options)
    unused = _UNUSED[options.kind]
    if idle := given(options, *unused):
        say(f"Ignoring {', '.join(idle)}: {count(2, options.kind)[2:]} are not made from regions.", error=True)
    choices = {name: Choice(path) for name in OPTIONS if (path := getattr(options, name))}
    found, paths = sources(listing, options)
    images = _each_image_once([(source, attempt(source.path, source.open)) for source in found])
    single, output = names_a_file(options.output, len(images)), Path(options.output)
    read = [*paths, *(path for _, image in images if image for path in image.companions)]
    read += [path for choice in choices.values() for path in choice.files]
    claims = Claims(options.overwrite)
    claims.protect([*read, *filter(None, [options.fit])])
    if options.save_fit:
        if options.save_fit.suffix.lower() != ".json":
            raise ValueError(f"cannot write the fit to {options.save_fit}; end the name in .json")
        claims.claim(options.save_fit, ours=options.resume)
    drawn_on = {source.path: image for source, image in images if image}
    if options.examples and not choices["examples"].is_folder:
        drawn_on = owners(options.examples, drawn_on)
    ledgers = _ledgers([source.path for source, _ in images], options, claims)

    def job_for(source: Source, image: ImageFile, name: str) -> Job:
        labels = output if single else output / f"{name}{MARK}.{options.format or usual_format(image)}"
        left_out = (*unused, *["examples"] * (source.path not in drawn_on))
        files = {option: each.find(name, source.path) for option, each in choices.items() if option not in left_out}
        if lacking := [option for option, path in files.items() if not path and option != "examples"]:
            raise ValueError(f"{choices[lacking[0]].path} has no file named after it, for --{lacking[0]}")
        companions = {option: Companion(path, image) for option, path in files.items() if path}
        job = _job(source.path, image, companions, labels, options, budget)
        job = with_fit(job, fit, options) if fit else job
        claims.protect(path for each in companions.values() if each.file for path in each.file.companions)
        for kind, path in job.outputs.items():
            claims.claim(path, ours=kind not in job.missing)
        return job

    # A specimen may be named as another's labels would be.
    marked = [path for path in read if stem(path).endswith(MARK) and path.parent.resolve() == output.resolve()]
    names = distinct_names([source.name for source, _ in images], [stem(path).removesuffix(MARK) for path in marked])
    named = zip(images, names, strict=True)
    planned = [attempt(source.path, job_for, source, image, name) for (source, image), name in named if image]
    jobs = [job for job in planned if job]
    written = [*(path for job in jobs for path in job.outputs.values()), *(each.path for each in ledgers.values())]
    _mention(listing.others, [*read, *written, output, *filter(None, [options.fit, options.save_fit])])
    return jobs, ledgers


def _each_image_once(opened: list[tuple[Source, Any]]) -> list[tuple[Source, Any]]:
    """An image that is spread over several files counts once, however many of them are among the inputs."""
    kept: dict[Any, tuple[Source, Any]] = {}
    for position, (source, image) in enumerate(opened):
        spread = image and image.companions and frozenset(path.resolve() for path in (image.path, *image.companions))
        kept.setdefault(spread or position, (source, image))
    return list(kept.values())


def _mention(others: list[Path], used: list[Path]) -> None:
    if others and (passed := {path.absolute() for path in others} - {path.absolute() for path in used}):
        kinds = {"folder" if p.is_dir() else "hidden" if p.name[0] == "." else p.suffix or p.name for p in passed}
        listed = ", ".join(sorted(kinds))
        say(f"Passed over {count(len(passed), 'item')} that skregion does not read ({listed}).", error=True)


def _ledgers(inputs: list[Path], options: argparse.Namespace, claims: Claims) -> dict[str, Ledger]:
    ledgers = {}
    for name, column, order in ("summary", "label", inputs), ("counts", "count", sorted(inputs, key=str)):
        if path := getattr(options, name):
            if path.suffix.lower() != ".csv":
                raise ValueError(f"cannot write the {name} to {path}; end the name in .csv")
            claims.claim(path, ours=options.resume)
            ledgers[name] = Ledger(path, order, column, resume=options.resume, overwrite=options.overwrite)
    return ledgers


def _job(
    source: Path,
    image: ImageFile,
    companions: dict[str, Companion],
    labels: Path,
    options: argparse.Namespace,
    budget: float,
) -> Job:
    image = with_pixel_size(image, *options.pixel_size) if options.pixel_size else image
    as_polygons = labels.suffix.lower() in DRIVERS
    if as_polygons:
        check_polygons(len(image.shape))
    else:
        writer_for(labels, len(image.shape))
    if options.track and image.n_frames == 1:
        raise ValueError("--track needs a series in time; if one of its axes is time, say so, as in --axes TYX")
    wanted = {name for name, (option, _) in _BESIDE.items() if getattr(options, option)}
    if given(options, "properties", "parents") and not (options.summary or as_polygons):
        wanted.add("table")  # or their columns would go nowhere
    beside = {name: labels.with_name(stem(labels) + end) for name, (_, end) in _BESIDE.items() if name in wanted}
    outputs = {"labels": labels, **beside}
    finished = options.resume and labels.exists() and (as_polygons or _holds_labels(labels))
    if finished and options.track and not outputs["lineage"].exists():
        raise ValueError(f"{labels} was written without --track; delete it, or leave out --resume")
    method = Method.of(options, image)
    return Job(
        source=source,
        image=image,
        companions=companions,
        method=method,
        properties=tuple(options.properties or ()),
        tiled=_in_tiles(image, [each.file for each in companions.values() if each.file], method.noun, options, budget),
        outputs=outputs,
        missing=tuple(name for name, path in outputs.items() if not (finished and path.exists())),
        ledgers=tuple(name for name in ("summary", "counts") if getattr(options, name)),
        overwrite=options.overwrite,
    )


def _holds_labels(path: Path) -> bool:
    try:
        return open_image(path).holds_labels
    except Exception:  # then skregion did not write it
        return False


def _in_tiles(
    image: ImageFile, companions: list[ImageFile], kind: str, options: argparse.Namespace, budget: float
) -> bool:
    fits = memory_needed(image, 1, kind) <= budget and math.prod(image.shape) <= MOST_PIXELS
    if whole := given(options, "grow", "track", "probability"):
        if not fits:
            raise too_large(image, budget, f"{whole[0]} needs the whole image in memory", kind)
        return False
    tiled = (is_zarr(image.path) and kind == "region") or not fits or bool(options.scheduler and image.divisible)
    for file in (image, *companions) if tiled else ():
        # An image that has to be decoded whole would be decoded again for every tile.
        if DECODING_COPIES * file.piece * file.dtype.itemsize > budget or not (fits or file.divisible):
            remedy = f"save {file.path.name} as tiled TIFF or Zarr, to have it read in pieces"
            raise ValueError(remedy) if fits else too_large(image, budget, remedy, kind)
    return tiled
