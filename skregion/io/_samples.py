"""From the numbers that a file stores to the values that they stand for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Samples:
    """The meaning of a pixel's samples. Methods take NumPy or Dask arrays with the samples last."""

    alpha: int | None = None  # which sample is opacity
    doubtful_alpha: bool = False  # the file's writer calls any fourth channel opacity
    nodata: tuple[float, ...] = ()
    limits: tuple[float, ...] = ()  # the least and the greatest value that is not missing
    palette: NDArray[Any] | None = None  # for each index a row of red, green and blue, or of one grey
    white_is_zero: bool = False
    cmyk: bool = False
    scale: Any = 1.0  # one number, or one for each sample
    offset: Any = 0.0

    def valid(self, stored: Any) -> Any:
        """Return where pixels are neither transparent nor nodata; None if the file has no way to exclude any."""
        valid = None if self.alpha is None else stored[..., self.alpha] != 0
        if self.limits:
            valid = ((self.limits[0] <= stored) & (stored <= self.limits[1])).all(axis=-1)
        for nodata in self.nodata:
            # A float band holds the nodata value rounded to its own precision.
            with np.errstate(over="ignore"):
                rounded = stored.dtype.type(nodata) if stored.dtype.kind == "f" else nodata
            bands = self._without_alpha(stored)
            present = ~np.isnan(bands) if np.isnan(nodata) else bands != rounded
            # Eight bits have no value to spare: a dark pixel may well be 0 in one band.
            present = present.any(axis=-1) if stored.dtype.itemsize == 1 else present.all(axis=-1)
            valid = present if valid is None else valid & present
        return valid

    def values(self, stored: Any) -> Any:
        """Return measurements or colours, without opacity."""
        if np.any(self.scale != 1) or np.any(self.offset != 0):
            with np.errstate(over="ignore", invalid="ignore"):  # nodata may be the largest float
                stored = stored * np.asarray(self.scale, float) + self.offset
        values = self._without_alpha(stored)
        if values.dtype.kind == "c":
            with np.errstate(over="ignore"):
                return values.real**2 + values.imag**2
        if self.palette is not None:
            index = values[..., :1].astype(np.uint16)
            if isinstance(index, np.ndarray):
                return self.palette[index[..., 0]]
            return index.map_blocks(
                Samples(palette=self.palette).values, chunks=(*index.chunks[:-1], self.palette.shape[1:])
            )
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


def as_palette(colours: Any) -> NDArray[Any]:
    """Return a row for each index: one value if all are grey, and in 8 bits if they were only widened to 16."""
    if colours.itemsize == 2 and colours.max() > 255 and ((colours % 257 == 0).all() or (colours % 256 == 0).all()):
        colours = (colours >> 8).astype(np.uint8)
    return colours[:, :1] if (colours == colours[:, :1]).all() else colours
