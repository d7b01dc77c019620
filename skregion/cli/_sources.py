"""Turn the folders and patterns among the inputs into images."""

from __future__ import annotations

import glob
from pathlib import Path

from ..io._formats import is_dicom, is_image, is_zarr


def expand(inputs: list[Path], output: Path) -> tuple[list[Path], list[Path]]:
    """Return the images that `inputs` stand for, and the other entries of their folders."""
    images: list[Path] = []
    others: list[Path] = []
    for path in (match for given in inputs for match in _matches(given)):
        if not path.is_dir() or is_zarr(path):
            images.append(path)
            continue
        entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
        if output.is_dir() and output.samefile(path):  # what an earlier run wrote is no input
            entries = [entry for entry in entries if "-labels." not in entry.name]
        entries = [entry for entry in entries if not (output.exists() and entry.exists() and output.samefile(entry))]
        slices = set(filter(is_dicom, entries))
        found = [entry for entry in entries if entry not in slices and is_image(entry)]
        images += [path] * (bool(slices) or not found) + found  # opening a folder without images says so
        others += sorted(set(entries) - slices - set(found))
    return images, others


def _matches(path: Path) -> list[Path]:
    """The shells of Windows leave it to a program to expand ``*.png``."""
    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path)))) or [path]
