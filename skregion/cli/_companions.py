"""Files that lie on an image's pixels: a mask, markers, examples or other labels, as a raster or as polygons."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..io import ImageFile, burn_polygons
from ..io._burn import POLYGON_ENDINGS
from ..io._formats import is_image, is_zarr
from ..io._read import open_beside
from ._messages import about
from ._outputs import MARK, stem

#: The options that name such a file, or a folder with one for each input.
OPTIONS = ("mask", "init", "markers", "parents", "examples")


def is_polygons(path: Path) -> bool:
    """Tell whether a file is named as polygons are."""
    return path.suffix.lower() in POLYGON_ENDINGS


class Companion:
    """A file whose header has been checked against that of `image`."""

    def __init__(self, path: Path, image: ImageFile) -> None:
        self.path, self._image = path, image
        with about(path):
            self.file = None if is_polygons(path) else open_beside(path, image)

    def _frames(self, lazy: bool) -> Iterator[tuple[Any, Any]]:
        with about(self.path):
            if self.file:
                yield from self.file.frames(lazy=lazy)
            else:
                yield self.burn(None, lazy)[0][..., None], None

    def burn(self, column: str | None, lazy: bool) -> tuple[Any, tuple[Any, ...]]:
        """Return what `burn_polygons` gives on the image's grid."""
        with about(self.path):
            return burn_polygons(self.path, self._image.shape, self._image.calibration, column=column, lazy=lazy)

    def masks(self, lazy: bool) -> Iterator[Any]:
        """Yield without end where the polygons lie, or where the raster is not 0, NaN, transparent or nodata."""
        return itertools.cycle(_as_mask(values, valid) for values, valid in self._frames(lazy))

    def labels(self, lazy: bool) -> Iterator[Any]:
        """Yield without end the raster's numbers, or one for each colour; 0 where it has no data."""
        if not self.file:
            raise ValueError(f"{self.path} holds polygons, which serve only as --mask or --examples")
        return itertools.cycle(_as_labels(self.path, values, valid) for values, valid in self._frames(lazy))


def _as_mask(values: Any, valid: Any) -> Any:
    mask = ((values > 0) | (values < 0)).any(axis=-1)
    return mask if valid is None else mask & valid


def _as_labels(path: Path, values: Any, valid: Any) -> Any:
    bits = 8 * values.dtype.itemsize
    if valid is not None:
        values = np.where(valid[..., None], values, np.zeros((), values.dtype))
    if values.shape[-1] == 1:
        if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.floor(values))).all():
            raise ValueError(f"{path} holds fractions or NaN; labels are whole numbers")
        return values[..., 0].astype(np.int64)
    if values.dtype.kind != "u" or bits * values.shape[-1] > 63:
        raise ValueError(f"{path} has {values.shape[-1]} channels of {values.dtype}; save labels in one channel")
    return sum(values[..., channel].astype(np.int64) << bits * channel for channel in range(values.shape[-1]))


class Choice:
    """What one of the `OPTIONS` names: a file for every input, or a folder with a file for each."""

    def __init__(self, path: Path) -> None:
        path.stat()
        self.path, self.is_folder = path, path.is_dir() and not (is_zarr(path) or is_image(path))
        entries = sorted(path.iterdir()) if self.is_folder else [path]
        self.files = [entry for entry in entries if not self.is_folder or is_polygons(entry) or is_image(entry)]
        self._by_name: dict[str, list[Path]] = {}
        for file in self.files:
            if not file.name.endswith(f"{MARK}.png"):  # an overlay
                self._by_name.setdefault(_bare(stem(file)), []).append(file)

    def find(self, name: str, source: Path) -> Path | None:
        """Return the file for the input at `source`, whose outputs are called `name`."""
        if not self.is_folder:
            return self.path
        files = [file for file in self._by_name.get(_bare(name), []) if not file.samefile(source)]
        if len(files) > 1:
            raise ValueError(f"both {files[0]} and {files[1].name} are named after it; move one away")
        return files[0] if files else None


def _bare(name: str) -> str:
    return name.removesuffix(".ome").removesuffix(MARK).removesuffix(".ome")
