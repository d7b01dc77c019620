"""Read NumPy's ``.npy`` arrays."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any

import numpy as np

from ._axes import UNNAMED
from ._image import ImageFile


def read(path: Path, series: int | None) -> ImageFile:
    """Describe an array."""
    array = _read(path, ...)
    return ImageFile(path, UNNAMED * array.ndim, array.shape, array.dtype, 1, functools.partial(_read, path))


def _read(path: Path, index: Any) -> Any:
    try:
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))[index]
    except ValueError as error:
        raise ValueError(f"the file is truncated, or is no .npy array of numbers ({error})") from error
