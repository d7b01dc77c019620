"""Run jobs off the main thread, one at a time."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from numba.core import event
from qtpy.QtCore import QObject, Signal

from .work import Progress


class Job(NamedTuple):
    title: str  #: what the user is told is going on
    work: Callable[[Progress], Any]  #: runs in another thread
    then: Callable[[Any], None]  #: takes the result, on the main thread


class _Stopped(Exception):
    """Nobody wants the job's result any more."""


class _CompileListener(event.Listener):
    """Calls back when Numba has to compile a part of skregion, and not when it loads one from its cache."""

    def __init__(self, call: Callable[[], None]) -> None:
        self._call = call

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("skregion."):
            self._call()

    def on_end(self, ended: event.Event) -> None:
        """There is nothing to add."""


class Runner(QObject):
    """A queue of jobs. A waiting job gives way to a newer one of the same title, so a dragged slider never lags."""

    started = Signal(str)
    progressed = Signal(int, int)  #: frames done, and frames in all
    compiling = Signal()
    failed = Signal(object)
    idle = Signal()
    _ended = Signal(object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._waiting: dict[str, Job] = {}
        self._running: Job | None = None
        self._stop = threading.Event()
        self._ended.connect(self._finish)

    @property
    def busy(self) -> bool:
        return self._running is not None

    def submit(self, title: str, work: Callable[[Progress], Any], then: Callable[[Any], None]) -> None:
        self._waiting.pop(title, None)  # the newest request must be the last to finish
        self._waiting[title] = Job(title, work, then)
        if not self.busy:
            self._start_next()

    def stop(self) -> None:
        """Drop the waiting jobs. The running one ends after its current frame, and its result is not used."""
        self._waiting.clear()
        self._stop.set()

    def _start_next(self) -> None:
        self._running = self._waiting.pop(next(iter(self._waiting))) if self._waiting else None
        if self._running is None:
            self.idle.emit()
            return
        self._stop.clear()
        self.started.emit(self._running.title)
        # A daemon, so that closing napari does not wait for the job.
        threading.Thread(target=self._run, args=(self._running,), daemon=True).start()

    def _run(self, job: Job) -> None:
        result = error = None
        try:
            with event.install_listener("numba:compile", _CompileListener(lambda: self.compiling.emit())):
                result = job.work(self._count)
        except Exception as raised:
            error = raised
        with contextlib.suppress(RuntimeError):  # Qt has deleted the widget meanwhile
            self._ended.emit(result, error)

    def _count(self, total: int) -> Iterator[int]:
        for done in range(total):
            if self._stop.is_set():
                raise _Stopped
            self.progressed.emit(done, total)
            yield done

    def _finish(self, result: Any, error: Exception | None) -> None:
        try:
            if error is None and self._running and not self._stop.is_set():
                self._running.then(result)
        except Exception as raised:
            error = raised
        if error is not None and not self._stop.is_set():
            self.failed.emit(error)
        self._start_next()
