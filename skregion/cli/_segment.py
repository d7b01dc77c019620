"""``skregion segment``: plan a batch from the files' headers, then share the cores and the memory among them."""

from __future__ import annotations

import argparse
import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .._core.image import MOST_PIXELS
from ..io import ImageFile
from ._arguments import SEGMENT_KEYWORDS
from ._inputs import (
    DECODING_COPIES,
    memory_budget,
    memory_needed,
    open_companion,
    open_input,
    threads_within,
    too_large,
)
from ._job import Job
from ._messages import FileError, about, announce_compiling, complain, say
from ._outputs import Claims, label_paths

Result = TypeVar("Result")


def run(options: argparse.Namespace) -> int:
    """Segment every input that can be, and return the exit status."""
    budget, cores = memory_budget(options), options.jobs or joblib.cpu_count()
    claims = Claims([*options.inputs, *filter(None, (options.mask, options.init))], options.overwrite)

    def attempt(path: Path, step: Callable[..., Result], *arguments: Any) -> Result | None:
        try:
            with about(path):
                return step(*arguments)
        except FileError as error:
            if options.traceback:
                raise
            complain(error)
            return None

    def plan(source: Path, labels: Path) -> Job:
        job = _plan(source, labels, options, budget)
        for output in job.outputs:
            claims.claim(output)
        return job

    planned = (attempt(path, plan, path, to) for path, to in zip(options.inputs, label_paths(options), strict=True))
    jobs = [job for job in planned if job]
    whole, tiled = [job for job in jobs if not job.tiled], [job for job in jobs if job.tiled]

    def lines() -> Iterator[str | None]:
        if whole:
            workers, threads = share([job.image for job in whole], cores, budget)
            pool = joblib.Parallel(workers, require="sharedmem", return_as="generator_unordered", batch_size=1)
            yield from pool(joblib.delayed(attempt)(job.source, job.run, threads) for job in whole)
        for job in tiled:
            yield attempt(job.source, _run_tiled, job, options.scheduler, threads_within(budget, cores))

    done = 0
    # The kernels release the GIL, so threads fill the cores; linear algebra must not add threads of its own.
    with threadpool_limits(1), announce_compiling():
        for line in tqdm(lines(), total=len(jobs), unit="image", leave=False, disable=len(jobs) < 2 or None):
            if line:
                say(line)
                done += 1
    return int(done < len(options.inputs))


def share(images: list[ImageFile], cores: int, budget: float) -> tuple[int, int]:
    """Return how many images to segment at once, and on how many threads each."""

    def fits(workers: int, threads: int) -> bool:
        return sum(sorted(memory_needed(image, threads) for image in images)[-workers:]) <= budget

    workers = next((n for n in range(min(cores, len(images)), 1, -1) if fits(n, 1)), 1)
    return workers, next((n for n in range(cores // workers, 1, -1) if fits(workers, n)), 1)


def _plan(source: Path, labels: Path, options: argparse.Namespace, budget: float) -> Job:
    image = open_input(source, options)
    mask, init = (open_companion(path, image) if path else None for path in (options.mask, options.init))
    fits = memory_needed(image) <= budget and math.prod(image.shape) <= MOST_PIXELS
    tiled = image.path.is_dir() or not fits or bool(options.scheduler and image.divisible)
    for file in filter(None, (image, mask, init)) if tiled else ():
        # An image that has to be decoded whole would be decoded again for every tile.
        if DECODING_COPIES * file.piece * file.dtype.itemsize > budget or not (fits or file.divisible):
            remedy = f"save {file.path.name} as tiled TIFF or Zarr, to have it read in pieces"
            raise ValueError(remedy) if fits else too_large(image, budget, remedy)
    keywords = {name: value for name in SEGMENT_KEYWORDS if (value := getattr(options, name)) is not None}
    return Job(
        source=source,
        image=image,
        mask=mask,
        init=init,
        keywords={"spacing": image.spacing, **keywords},
        tiled=tiled,
        labels=labels,
        table=labels.with_suffix(".csv") if options.table else None,
        overlay=labels.with_suffix(".png") if options.overlay else None,
        overwrite=options.overwrite,
    )


def _run_tiled(job: Job, address: str | None, threads: int) -> str:
    import dask

    scheduler: contextlib.AbstractContextManager[Any]
    if address:
        from distributed import Client

        scheduler = Client(address)
    else:
        scheduler = dask.config.set(scheduler="threads", num_workers=threads)
    with scheduler:
        return job.run(None)
