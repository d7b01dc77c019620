"""What the command says when something fails or takes long."""

import contextlib
import logging
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from tqdm import tqdm

from .._extras import remedy

_KEYWORD = re.compile(
    r"\b(channel_axis|axes|series|overwrite|n_segments|min_size|as_published|alpha|model|diameter)=(True\b|None\b)?"
)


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
    if isinstance(error, ImportError) and (line := remedy(error)):
        return line
    if isinstance(error, MemoryError):
        return "out of memory; lower --memory or --jobs"
    if isinstance(error, OSError) and error.strerror:
        other = error.filename and (path is None or Path(error.filename).absolute() != path.absolute())
        return f"{error.filename}: {error.strerror}" if other else error.strerror
    if isinstance(error, FileError):
        return str(error)
    text = " ".join(str(error).split()).replace(", or None to find it", "")
    text = re.sub(r"^(?:n_)?(classes|diameter)(?= must)", r"--\1", text)
    return _KEYWORD.sub(_as_option, text) or type(error).__name__


def say(line: str, *, error: bool = False) -> None:
    """Print one line above any progress bar. What the console would obey or cannot encode is shown as an escape."""
    stream = sys.stderr if error else sys.stdout
    if stream is None:  # closed before the command began
        return
    encoding = stream.encoding or "utf-8"
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    try:
        tqdm.write(shown.encode(encoding, "backslashreplace").decode(encoding), file=stream)
        stream.flush()
    except OSError:  # nobody reads any more, as after `| head`; the work goes on, and so does the flush at exit
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())


def complain(error: BaseException) -> None:
    """Report `error` in one line, in the command's own terms."""
    say(f"skregion: {_cause(error)}", error=True)


def count(n: int, noun: str) -> str:
    """Return "1 region" or "2 regions"."""
    return f"{n} {noun}{('es' if noun.endswith('s') else 's') * (n != 1)}"


@contextlib.contextmanager
def quiet_readers() -> Iterator[None]:
    """The command checks sizes against the memory at hand, and reports a damaged file in one line of its own."""
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None
    for reader in ("tifffile", "imagecodecs", "nibabel.global", "rasterio"):
        logging.getLogger(reader).setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"(PIL|astropy|ngff_zarr|nibabel|pydicom|pyogrio|zarr)\b")
        yield


@contextlib.contextmanager
def before_compiling(action: Callable[[], object]) -> Iterator[None]:
    """Call `action` once if Numba has to compile the engine, rather than load it from its cache."""
    from numba.core import event

    class Listener(event.Listener):
        called = False

        def on_start(self, started: event.Event) -> None:
            if not self.called and started.data["dispatcher"].py_func.__module__.startswith("skregion."):
                self.called = True
                action()

        def on_end(self, ended: event.Event) -> None:
            """There is nothing to add."""

    with event.install_listener("numba:compile", Listener()):
        yield


def announce_compiling() -> contextlib.AbstractContextManager[None]:
    """Explain the wait, if there is one."""
    notice = "Compiling for this machine, which takes a while. Later runs reuse the result."
    return before_compiling(lambda: say(notice, error=True))
