"""``skregion segment``: share the cores and the memory among the images of a batch."""

from __future__ import annotations

import argparse
import contextlib
import functools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..io import ImageFile, write_table
from ..io._table import join_tables
from ._inputs import memory_budget, memory_needed, threads_within
from ._job import Job, Outcome
from ._messages import FileError, about, announce_compiling, complain, say
from ._plan import plan
from ._stopping import Gate

Result = TypeVar("Result")


def run(options: argparse.Namespace) -> int:
    """Segment every input that can be, and return the exit status."""
    budget, cores, gate = memory_budget(options), options.jobs or joblib.cpu_count(), Gate()

    def attempt(path: Path, step: Callable[..., Result], *arguments: Any) -> Result | None:
        try:
            with about(path):
                return step(*arguments)
        except FileError as error:
            if options.traceback:
                raise
            complain(error)
            return None

    planned = plan(options, budget, attempt)
    jobs = [job for job in planned if job]
    whole, tiled = [job for job in jobs if not job.tiled], [job for job in jobs if job.tiled]

    def work(job: Job, threads: int | None, *scheduler: Any) -> tuple[Job, Outcome | None]:
        return job, attempt(job.source, job.run, threads, gate, *scheduler)

    def outcomes() -> Iterator[tuple[Job, Outcome | None]]:
        if whole:
            workers, threads = share([job.image for job in whole], cores, budget)
            pool = joblib.Parallel(workers, require="sharedmem", return_as="generator_unordered", batch_size=1)
            yield from pool(joblib.delayed(work)(job, threads) for job in whole)
        for job in tiled:
            yield work(job, None, functools.partial(_scheduler, options.scheduler, threads_within(budget, cores)))

    tables: dict[Path, dict[str, Any]] = {}
    # The kernels release the GIL, so threads fill the cores; linear algebra must not add threads of its own.
    with threadpool_limits(1), announce_compiling(), contextlib.closing(gate):
        for job, outcome in tqdm(outcomes(), total=len(jobs), unit="image", leave=False, disable=len(jobs) < 2 or None):
            if outcome:
                say(outcome.line)
                tables[job.labels] = outcome.table
    done = [job for job in jobs if job.labels in tables]
    if options.summary and done:
        write_table(options.summary, _summary(done, tables), overwrite=options.overwrite)
    return int(len(done) < len(planned))


def share(images: list[ImageFile], cores: int, budget: float) -> tuple[int, int]:
    """Return how many images to segment at once, and on how many threads each."""

    def fits(workers: int, threads: int) -> bool:
        return sum(sorted(memory_needed(image, threads) for image in images)[-workers:]) <= budget

    workers = next((n for n in range(min(cores, len(images)), 1, -1) if fits(n, 1)), 1)
    return workers, next((n for n in range(cores // workers, 1, -1) if fits(workers, n)), 1)


def _summary(jobs: list[Job], tables: dict[Path, dict[str, Any]]) -> dict[str, Any]:
    """One table for the batch, in the order of the inputs. Each row says what its lengths are measured in."""
    parts = [tables[job.labels] for job in jobs]
    joined = join_tables(parts, file=[str(job.source) for job in jobs])
    units = np.array([job.scale[1] for job in jobs], object)
    return joined | {"unit": np.repeat(units, [len(part["label"]) for part in parts])}


@contextlib.contextmanager
def _scheduler(address: str | None, threads: int) -> Iterator[None]:
    import dask

    if address:
        from distributed import Client

        with Client(address):
            yield
    else:  # Dask's own pool would let its tasks write on after an interruption
        with ThreadPoolExecutor(threads) as pool, dask.config.set(scheduler="threads", pool=pool):
            yield
