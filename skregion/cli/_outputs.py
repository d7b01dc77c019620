"""Name a run's outputs so that none replaces an input or another output."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..io._write import LABEL_SUFFIXES, check_replaceable


def label_paths(options: argparse.Namespace) -> list[Path]:
    """Return where the labels of each input go."""
    output, inputs = Path(options.output), options.inputs
    if output.suffix.lower() in LABEL_SUFFIXES:
        if len(inputs) > 1:
            raise ValueError(f"{len(inputs)} inputs cannot share {output}; give -o a folder")
        return [output]
    named_as_file = output.suffix and len(inputs) == 1 and not options.output.endswith(("/", os.sep))
    if not output.is_dir() and (output.exists() or named_as_file):
        raise ValueError(f"cannot write labels to {output}; end the name in .tif or .zarr, or in / for a folder")
    # The shortest of these that tells an input from the others. Some file systems ignore case.
    names = [(path.stem, path.name, f"{path.parent.name}-{path.name}") for path in map(Path.absolute, inputs)]
    uses = Counter(name.casefold() for choices in names for name in set(choices))
    unique = [next((name for name in choices if uses[name.casefold()] == 1), choices[0]) for choices in names]
    return [output / f"{name}-labels.{options.format}" for name in unique]


class Claims:
    """The files that a run reads, and those that it has set out to write."""

    def __init__(self, inputs: Iterable[Path], overwrite: bool) -> None:
        found = [path.resolve() for path in inputs if path.exists()]
        self._inputs = {_identity(path) for path in found if path.is_file() or path.suffix.lower() == ".zarr"}
        self._holders = {_identity(folder) for path in found for folder in (path, *path.parents)}
        self._outputs: set[str] = set()
        self._overwrite = overwrite

    def claim(self, output: Path) -> None:
        """Raise if `output` may not be written."""
        resolved = output.resolve()
        inside = any(_identity(folder) in self._inputs for folder in resolved.parents if folder.exists())
        if inside or (resolved.exists() and _identity(resolved) in self._holders):
            raise ValueError(f"writing {output} would change an input; choose another name for the output")
        if str(resolved).casefold() in self._outputs:
            raise ValueError(f"{output} is another input's output; segment this one into another folder")
        check_replaceable(output, self._overwrite)
        self._outputs.add(str(resolved).casefold())


def _identity(path: Path) -> tuple[int, int]:
    """What links, and other spellings of one name, have in common."""
    status = path.stat()
    return status.st_dev, status.st_ino
