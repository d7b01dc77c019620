"""From the numbers that a file stores to the values that they stand for."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Samples:
    """The meaning of a pixel's samples. Methods take NumPy or Dask arrays with the samples last."""

    alpha: int | None = None  # which sample is opacity
    nodata: float | None = None
    palette: NDArray[Any] | None = None  # a row of red, green and blue for each index
    white_is_zero: bool = False
    cmyk: bool = False

    def valid(self, stored: Any) -> Any:
        """Return where pixels are neither transparent nor nodata; None if the file has no way to exclude any."""
        valid = None if self.alpha is None else stored[..., self.alpha] != 0
        if self.nodata is not None:
            # A float band holds the nodata value rounded to its own precision.
            with np.errstate(over="ignore"):
                nodata = stored.dtype.type(self.nodata) if stored.dtype.kind == "f" else self.nodata
            present = self._without_alpha(stored) != nodata
            # Eight bits have no value to spare: a dark pixel may well be 0 in one band.
            present = present.any(axis=-1) if stored.dtype.itemsize == 1 else present.all(axis=-1)
            valid = present if valid is None else valid & present
        return valid

    def values(self, stored: Any) -> Any:
        """Return grey levels or colours, without opacity."""
        values = self._without_alpha(stored)
        if self.palette is not None:
            index = values[..., :1].astype(np.uint16)
            if isinstance(index, np.ndarray):
                return self.palette[index[..., 0]]
            return index.map_blocks(Samples(palette=self.palette).values, chunks=(*index.chunks[:-1], (3,)))
        if self.white_is_zero:
            return -values if values.dtype.kind == "f" else ~values
        if self.cmyk:
            full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
            light = (full - values[..., :3]).astype(np.float32) * (full - values[..., 3:4]) / full
            return (light + 0.5).astype(values.dtype) if full > 1 else light
        return values

    def _without_alpha(self, stored: Any) -> Any:
        if self.alpha is None:
            return stored
        return stored[..., [sample for sample in range(stored.shape[-1]) if sample != self.alpha]]
