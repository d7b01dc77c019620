"""Share a batch between this process and others.

On a small image most of the time is spent in Python, where threads would only take turns. So each further core gets a
process. They are started before the batch is planned, and each takes jobs only once it has loaded the engine, so that
a short batch never waits for one. A worker asks before it writes, which lets the command stop without leaving an
output half written, or written but missing from the summary.
"""

import collections
import contextlib
import functools
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

import numpy as np
from threadpoolctl import threadpool_limits

import skregion

from ._job import Job, Outcome
from ._messages import FileError, about, before_compiling, quiet_readers
from ._stopping import Gate, Stopped, ending_signals, uninterrupted

#: The memory that a worker takes before it has any image, in bytes.
WORKER_BYTES = 300e6
# What a worker says, apart from a job's outcome or failure. It waits for an answer to each.
_READY, _COMPILING, _WRITING = "ready", "compiling", "writing"

#: ``run(finishing)`` does a job, and calls `finishing` before its outputs appear.
Run = Callable[[Callable[[], object]], Outcome]


class Workers:
    """The other processes. Closing ends them."""

    def __init__(self, count: int, gate: Gate, for_regions: bool) -> None:
        self._gate, self._compiled = gate, threading.Event()
        self._workers = [_Worker(self._compiled, for_regions) for _ in range(count)]

    def __len__(self) -> int:
        return len(self._workers)

    def close(self, keep: int = 0) -> None:
        """End all the processes but `keep`."""
        while len(self._workers) > keep:
            self._workers.pop().close()

    def work(self, jobs: Sequence[Job], threads: int, handle: Callable[[Job, Run], None]) -> None:
        """Call `handle` for each job, from a thread for each process. Each job may use `threads` cores."""
        waiting = collections.deque(jobs)

        def drain(run: Callable[..., Outcome], able: Callable[[], bool]) -> None:
            while able():
                try:
                    job = waiting.popleft()
                except IndexError:
                    return
                try:
                    handle(job, functools.partial(run, job, threads))
                except BaseException:
                    waiting.clear()
                    raise
                self._compiled.set()

        with ThreadPoolExecutor(max(1, len(self))) as pool:
            try:
                served = [pool.submit(drain, worker.run, worker.ready) for worker in self._workers]
                drain(Job.run, lambda: True)
                self._compiled.set()
                for worker in self._workers:
                    if not worker.started:
                        worker.kill()
                for each in served:
                    each.result()
            finally:
                with uninterrupted():
                    self._gate.close()
                    for worker in self._workers:
                        worker.kill()
                    self._compiled.set()


class _Worker:
    """This end of the pipes to a process that runs `serve`."""

    def __init__(self, compiled: threading.Event, for_regions: bool) -> None:
        self.started, self._killed, self._compiled = False, False, compiled
        # Not through multiprocessing, which would run again the script that called `main`.
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve({for_regions})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is for the command, which then ends its workers
        )

    def ready(self) -> bool:
        """Wait for the process to start, and tell whether it is there."""
        if not self.started:
            with contextlib.suppress(ChildProcessError, Stopped):
                self.started = self._receive() == _READY
        return self.started and not self._killed

    def run(self, job: Job, threads: int, finishing: Callable[[], object]) -> Outcome:
        """Do `job.run` in the process."""
        self._send((job, threads))
        if (answer := self._receive()) == _WRITING:
            finishing()
            self._send(None)
            answer = self._receive()
        if isinstance(answer, FileError):
            raise answer
        return answer

    def _send(self, message: Any) -> None:
        with contextlib.suppress(OSError):  # if the process has gone, there will be no answer either
            _send(self._process.stdin, message)

    def _receive(self) -> Any:
        try:
            while (message := pickle.load(self._process.stdout)) == _COMPILING:
                self._compiled.wait()  # the command compiles, and the workers load most of that from the cache
                self._send(None)
        except EOFError, pickle.UnpicklingError:
            if self._killed:
                raise Stopped from None
            self.kill()
            raise ChildProcessError("its process died, perhaps for lack of memory; lower --memory or --jobs") from None
        return message

    def kill(self) -> None:
        self._killed = True
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with contextlib.suppress(OSError), self._process:
            pass  # which closes the pipes, and waits


def _send(stream: IO[bytes], message: Any) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


def serve(for_regions: bool) -> None:
    """Do the jobs that arrive on standard input, until it is closed."""
    for number in ending_signals():  # which a queue sends to every process of a job
        signal.signal(number, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # so that nothing a library prints is taken for an answer

    def ask(message: Any) -> Any:
        try:
            _send(answers, message)
            return pickle.load(sys.stdin.buffer)
        except EOFError, OSError:  # the command was killed
            os._exit(1)

    with quiet_readers(), before_compiling(lambda: ask(_COMPILING)):
        _load_engine(for_regions)
        answer: Any = _READY
        with threadpool_limits(1):
            while True:
                job, threads = ask(answer)
                try:
                    with about(job.source):
                        answer = job.run(threads, lambda: ask(_WRITING))
                except FileError as error:
                    answer = error
                    error.add_note(traceback.format_exc())


def _load_engine(for_regions: bool) -> None:
    if for_regions:
        skregion.segment(np.random.default_rng(0).normal(np.repeat([0, 3], 16), 1, (32, 32)))
    else:
        skregion.ObjectSegmenter()  # which imports scikit-learn
