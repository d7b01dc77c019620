"""Name a run's outputs so that none replaces an input or another output."""

import os
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..io import ImageFile
from ..io._formats import is_zarr
from ..io._polygons import DRIVERS
from ..io._staging import check_replaceable
from ..io._write import WRITERS, default_ending

_ENDINGS = (*WRITERS, *DRIVERS)
#: What follows an input's name in the names of its outputs.
MARK = "-labels"
# The bytes of an input's name that are kept. File systems allow 255, and the endings of outputs need the rest.
_LONGEST = 200


def names_a_file(output: str, n_inputs: int) -> bool:
    """Tell whether ``-o`` is the name of the labels themselves, rather than of a folder for them."""
    path = Path(output)
    if path.name.lower().endswith(_ENDINGS):
        if n_inputs > 1:
            raise ValueError(f"{n_inputs} inputs cannot share {path}; give -o a folder, or join them with --stack")
        return True
    named_as_file = path.suffix and n_inputs == 1 and not output.endswith(("/", os.sep))
    if not path.is_dir() and (path.exists() or named_as_file):
        endings = ", ".join(_ENDINGS)
        raise ValueError(f"cannot write labels to {path}; end the name in {endings}, or in / for a folder")
    return False


def stem(path: Path) -> str:
    """Return a name without its suffix, of which ``.gz`` is only a part."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def distinct_names(inputs: list[Path], taken: Iterable[str] = ()) -> list[str]:
    """Return the shortest name that tells each input from the others, and is none of `taken`.

    Some file systems ignore case, so names that differ only in that are not distinct.
    """
    paths = [Path(os.path.abspath(path)) for path in inputs]
    names = [[stem(path), *("-".join(path.parts[-n:]) for n in range(1, len(path.parts)))] for path in paths]
    uses = Counter(name.casefold() for choices in (*names, taken) for name in set(choices))
    return [
        _shortened(next((name for name in choices if uses[name.casefold()] == 1), None) or _hashed(path.name, path))
        for path, choices in zip(paths, names, strict=True)
    ]


def _hashed(name: str, whole: str | Path) -> str:
    return f"{name}-{zlib.crc32(os.fsencode(whole)):08x}"


def _shortened(name: str) -> str:
    encoded = os.fsencode(name)
    return name if len(encoded) <= _LONGEST else _hashed(encoded[:_LONGEST].decode(errors="ignore"), name)


def usual_format(image: ImageFile) -> str:
    """Return a format that keeps the position of `image`."""
    return default_ending(image.calibration, len(image.shape))


class Claims:
    """The files that a run reads, and those that it has set out to write."""

    def __init__(self, overwrite: bool) -> None:
        self._inputs: set[tuple[int, int]] = set()
        self._holders: set[tuple[int, int]] = set()
        self._outputs: set[str] = set()
        self._overwrite = overwrite

    def protect(self, inputs: Iterable[Path]) -> None:
        """Keep outputs from replacing these, or a folder that holds them, and out of those that are Zarr stores."""
        found = {path.resolve() for path in inputs if path.exists()}
        self._inputs |= {_identity(path) for path in found if path.is_file() or is_zarr(path)}
        self._holders |= set(map(_identity, {folder for path in found for folder in (path, *path.parents)}))

    def claim(self, output: Path, *, ours: bool = False) -> None:
        """Raise if `output` may not be written. One that is `ours`, from the run that is resumed, may exist."""
        resolved = output.resolve()
        folders = [folder for folder in resolved.parents if folder.exists()]
        inside = any(_identity(folder) in self._inputs for folder in folders)
        if inside or (resolved.exists() and _identity(resolved) in self._holders):
            raise ValueError(f"writing {output} would change an input; choose another name for the output")
        if str(resolved).casefold() in self._outputs:
            raise ValueError(f"{output} is another input's output; segment this one into another folder")
        if not (folders[0].is_dir() and os.access(folders[0], os.W_OK)):
            raise ValueError(f"cannot write {output}, because {folders[0]} is no folder that may be written to")
        check_replaceable(output, self._overwrite or ours)
        self._outputs.add(str(resolved).casefold())


def _identity(path: Path) -> tuple[int, int]:
    """What links, and other spellings of one name, have in common."""
    status = path.stat()
    return status.st_dev, status.st_ino
