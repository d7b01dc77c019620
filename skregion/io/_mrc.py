"""Read tomograms and density maps in MRC format with mrcfile."""

from __future__ import annotations

import functools
import struct
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import mrcfile
import numpy as np

from ._axes import UNNAMED
from ._calibration import Calibration, from_lengths, from_vectors
from ._image import ImageFile

# IMOD's mark, and where it lies in the header. The flags after it say, in their lowest bit, that bytes are signed.
_IMOD_STAMP, _IMOD_OFFSET = 1146047817, 152
# The kinds of extended header that microscopes add to a tilt series or a film, whose sections are no volume.
_PER_EXPOSURE = (b"FEI1", b"FEI2", b"SERI")


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a volume, or a stack of images."""
    if path.stat().st_size < mrcfile.dtypes.HEADER_DTYPE.itemsize:
        raise ValueError("the file is truncated: it ends before its header does")
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        # Many programs leave out the format's signature, so only a file whose pixels cannot be found is refused.
        with mrcfile.mmap(path, permissive=True) as file:
            header, data = file.header.copy(), file.data
            if data is None or data.size != header.nx * np.int64(header.ny) * header.nz:
                cause = complaints[-1].message if complaints else "it ends before its pixels do"
                raise ValueError(f"the file is truncated or damaged ({cause})")
            shape, dtype, offset = data.shape, data.dtype, header.nbytes + int(header.nsymbt)
    stamp, flags = struct.unpack_from(f"{header.mode.dtype.str[0]}ii", header.tobytes(), _IMOD_OFFSET)
    if dtype == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
        dtype = np.dtype(np.uint8)
    exposures = path.suffix.lower() in (".mrcs", ".st", ".ali") or bytes(header.exttyp) in _PER_EXPOSURE
    # Space group 0 means a stack of images, but older programs write it for tomograms too.
    sections = "Z" if header.ispg else "T" if exposures else UNNAMED
    pixels = functools.partial(_read, path, dtype, offset, shape)
    return ImageFile(path, f"T{sections}YX"[-len(shape) :], shape, dtype, 1, pixels, _calibration(header))


def _calibration(header: Any) -> Calibration:
    counts = np.array([header.mx, header.my, header.mz])
    steps = np.array(header.cella.item()) / np.where(counts > 0, counts, np.inf)
    order = [int(axis) - 1 for axis in (header.mapc, header.mapr, header.maps)]
    order = order if sorted(order) == [0, 1, 2] else [0, 1, 2]
    sizes = from_lengths({axis: (float(steps[k]), "Å") for axis, k in zip("XYZ", order, strict=True)})
    vectors = np.diag(steps)[:, order]
    origin = (
        header.origin.item()
        if any(header.origin.item())
        else vectors @ [header.nxstart, header.nystart, header.nzstart]
    )
    if order != [0, 1, 2]:
        return from_vectors(vectors, origin, "Å")
    return replace(sizes, origin=tuple(map(float, origin)))


def _read(path: Path, dtype: np.dtype[Any], offset: int, shape: tuple[int, ...], index: Any) -> Any:
    return np.memmap(path, dtype, "r", offset, shape)[index]
