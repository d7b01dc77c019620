"""What the command says when something fails or takes long."""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

_EXTRAS = {
    "imagecodecs": "io",
    "psutil": "io",
    "matplotlib": "plot",
    "dask": "distributed",
    "distributed": "distributed",
    "zarr": "distributed",
}
_KEYWORD = re.compile(r"\b(channel_axis|axes|series|overwrite|n_segments|as_published|alpha|model)=(True\b|None\b)?")


class FileError(Exception):
    """A failure whose message already names its file."""


@contextlib.contextmanager
def about(path: Path) -> Iterator[None]:
    """Blame whatever goes wrong on `path`. Decoders raise all manner of exceptions for damaged data."""
    try:
        yield
    except FileError:
        raise
    except Exception as error:
        raise FileError(f"{path}: {_cause(error, path)}") from error


def _as_option(match: re.Match[str]) -> str:
    return "--" + match[1].replace("_", "-") + {"True": "", "None": " none"}.get(match[2], " ")


def _cause(error: BaseException, path: Path | None = None) -> str:
    if isinstance(error, ImportError):
        # skregion's own modules explain a missing package by an error whose cause is the original.
        package = (error.name or getattr(error.__cause__, "name", None) or "").partition(".")[0]
        if package in _EXTRAS:
            return f"{package} is not installed; install skregion with its '{_EXTRAS[package]}' extra"
    if isinstance(error, MemoryError):
        return "out of memory; lower --memory or --jobs"
    if isinstance(error, OSError) and error.strerror:
        other = error.filename and (path is None or Path(error.filename).absolute() != path.absolute())
        return f"{error.filename}: {error.strerror}" if other else error.strerror
    if isinstance(error, FileError):
        return str(error)
    return _KEYWORD.sub(_as_option, " ".join(str(error).split())) or type(error).__name__


def say(line: str, *, error: bool = False) -> None:
    """Print one line above any progress bar. Control characters in a file's name are shown, not obeyed."""
    stream = sys.stderr if error else sys.stdout
    tqdm.write("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line), file=stream)
    stream.flush()


def complain(error: BaseException) -> None:
    """Report `error` in one line, in the command's own terms."""
    say(f"skregion: {_cause(error)}", error=True)


def count(n: int, noun: str) -> str:
    """Return "1 region" or "2 regions"."""
    return f"{n} {noun}{'s' * (n != 1)}"


@contextlib.contextmanager
def announce_compiling() -> Iterator[None]:
    """Say so once if Numba has to compile the engine, rather than load it from its cache."""
    from numba.core import event

    class Notice(event.Listener):
        given = False

        def on_start(self, started: event.Event) -> None:
            if not self.given and started.data["dispatcher"].py_func.__module__.startswith("skregion."):
                self.given = True
                say("Compiling for this machine, which takes a while. Later runs reuse the result.", error=True)

        def on_end(self, ended: event.Event) -> None:
            """There is nothing to add."""

    with event.install_listener("numba:compile", Notice()):
        yield
