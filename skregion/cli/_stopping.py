"""Stop on a signal without leaving half-written outputs behind."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any

# For this many seconds after a signal, another is ignored, so that it does not cut the tidying short.
_GRACE = 5


class Stopped(BaseException):
    """The command was told to end, as by a queue's time limit or a closed terminal."""

    def __init__(self, number: int = signal.SIGTERM) -> None:
        self.status = 128 + number  # as a shell reports it


def ending_signals() -> list[int]:
    """Return the signals that ask a program to end, if this thread can handle them."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    return [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n) and on_main_thread]


@contextlib.contextmanager
def signals_as_exceptions() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind the stack, as Ctrl-C does, unless they are ignored or handled already."""
    numbers = [number for number in ending_signals() if signal.getsignal(number) == signal.SIG_DFL]
    last = -math.inf

    def handle(handler: Any) -> None:
        for number in numbers:
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() - last > _GRACE:
            last = time.monotonic()
            raise Stopped(number)

    handle(stop)
    try:
        yield
    finally:
        handle(signal.SIG_DFL)


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off the handling of those signals until the end of the block."""
    caught: list[int] = []
    numbers = [number for number in ending_signals() if callable(signal.getsignal(number))]
    handlers = {number: signal.signal(number, lambda number, _: caught.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


class Gate:
    """Counts the threads that are writing, so that the command can let them finish and keep others from starting."""

    def __init__(self) -> None:
        self._changed, self._writers, self.closed = threading.Condition(), 0, False

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the gate open and signals off, or raise if it is closed."""
        with uninterrupted():
            with self._changed:
                if self.closed:
                    raise Stopped
                self._writers += 1
            try:
                yield
            finally:
                with self._changed:
                    self._writers -= 1
                    self._changed.notify_all()

    def close(self) -> None:
        """Return once nothing is being written, and nothing more will be."""
        with self._changed:
            self.closed = True
            self._changed.wait_for(lambda: not self._writers)
