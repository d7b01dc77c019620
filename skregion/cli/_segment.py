"""``skregion segment``: plan a batch, share the cores and the memory among its images, and record each result."""

import argparse
import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ..io import ImageFile
from ._fitting import fit_batch
from ._inputs import memory_budget, memory_needed, threads_within
from ._job import Job
from ._messages import FileError, about, announce_compiling, complain, count, say
from ._plan import plan
from ._sources import expand
from ._stopping import Gate, uninterrupted
from ._workers import WORKER_BYTES, Run, Workers


def run(options: argparse.Namespace) -> int:
    """Segment every input that can be, and return the exit status."""
    budget, cores, listing = memory_budget(options), options.jobs or _cores(), expand(options.inputs)
    gate, recording, failed = Gate(), threading.Lock(), []

    def attempt[Result](path: Path, step: Callable[..., Result], *arguments: Any) -> Result | None:
        try:
            with about(path):
                return step(*arguments)
        except FileError as error:
            if options.traceback:
                raise
            complain(error)
            failed.append(path)
            return None

    def handle(job: Job, run: Run) -> None:
        with contextlib.ExitStack() as held:  # from when its outputs appear until they are recorded
            outcome = attempt(job.source, run, lambda: held.enter_context(gate.writing()))
            with recording:
                if outcome:
                    for name, ledger in ledgers.items():
                        ledger.add(job.source, outcome.rows[name])
                    say(outcome.line)
                bar.update()

    with contextlib.ExitStack() as stack:
        processes = 1 if options.stack else min(cores, len(listing.images), int(budget // (2 * WORKER_BYTES)))
        workers = stack.enter_context(contextlib.closing(Workers(processes - 1, gate, options.kind == "region")))
        stack.enter_context(announce_compiling())
        planned, ledgers = plan(listing, options, budget, attempt)
        for ledger in ledgers.values():
            stack.callback(uninterrupted()(ledger.close))
        jobs = [job for job in planned if job.missing or not all(job.source in each for each in ledgers.values())]
        if len(jobs) < len(planned):
            say(f"Kept {count(len(planned) - len(jobs), 'finished input')}.", error=True)
        stack.enter_context(threadpool_limits(1))  # the cores are full, so linear algebra must not add threads
        kind = planned[0].method.noun if planned else "region"
        at_once = min((threads_within(budget, cores, job.image, kind) for job in planned), default=1)
        in_tiles = functools.partial(_in_tiles, options.scheduler, at_once)
        if options.kind != "region" and planned and not planned[0].method.fit and (jobs or options.save_fit):
            with in_tiles() if any(job.tiled for job in planned) else contextlib.nullcontext():
                fitted = fit_batch(planned, options, budget, at_once)  # to the finished inputs too, as in the first run
            jobs = [fitted[job.source] for job in jobs]
        whole, tiled = [job for job in jobs if not job.tiled], [job for job in jobs if job.tiled]
        processes, threads = share([job.image for job in whole], cores, budget, kind)
        workers.close(keep=processes - 1)
        bar = stack.enter_context(tqdm(total=len(jobs), unit="image", leave=False, disable=len(jobs) < 2 or None))
        workers.work(whole, threads, handle)
        workers.close()
        gate = Gate()  # the workers closed theirs
        for job in tiled:
            handle(job, functools.partial(job.run, None, scheduler=in_tiles))
    return int(bool(failed))


def _cores() -> int:
    import joblib

    return joblib.cpu_count()


def share(images: list[ImageFile], cores: int, budget: float, kind: str = "region") -> tuple[int, int]:
    """Return how many images to segment at once, and on how many threads each."""

    def fits(processes: int, threads: int) -> bool:
        largest = sorted(memory_needed(image, threads, kind) for image in images)[-processes:]
        return sum(largest) + (processes - 1) * WORKER_BYTES <= budget

    processes = next((n for n in range(min(cores, len(images)), 1, -1) if fits(n, 1)), 1)
    return processes, next((n for n in range(cores // processes, 1, -1) if fits(processes, n)), 1)


@contextlib.contextmanager
def _in_tiles(address: str | None, threads: int) -> Iterator[None]:
    """Have Dask run on the cluster at `address`, or else on this machine's threads, with a bar in a terminal."""
    import dask
    from tqdm.dask import TqdmCallback

    if address:
        from distributed import Client

        with Client(address):
            yield
        return
    bar = TqdmCallback(desc="tiles", leave=False) if sys.stderr and sys.stderr.isatty() else contextlib.nullcontext()
    # Dask's own pool would let its tasks write on after an interruption.
    with ThreadPoolExecutor(threads) as pool, dask.config.set(scheduler="threads", pool=pool), bar:
        yield
