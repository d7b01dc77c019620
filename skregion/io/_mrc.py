"""Read tomograms and density maps in MRC format with mrcfile."""

import bz2
import functools
import gzip
import math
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
_UNPACK: dict[str, Any] = {".gz": gzip.decompress, ".bz2": bz2.decompress}


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a volume, or a stack of images. Many programs leave out the format's signature, so none is asked for."""
    with warnings.catch_warnings(action="ignore"), mrcfile.open(path, permissive=True, header_only=True) as file:
        header = file.header.copy()
    shape, dtype = mrcfile.utils.data_shape_from_header(header), mrcfile.utils.data_dtype_from_header(header)
    stamp, flags = struct.unpack_from(f"{header.mode.dtype.str[0]}ii", header.tobytes(), _IMOD_OFFSET)
    if dtype == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
        dtype = np.dtype(np.uint8)
    exposures = {".mrcs", ".st", ".ali"} & set(map(str.lower, path.suffixes)) or bytes(header.exttyp) in _PER_EXPOSURE
    # Space group 0 means a stack of images, but older programs write it for tomograms too.
    sections = "Z" if header.ispg else "T" if exposures else UNNAMED
    pixels = functools.partial(_read, path, dtype, header.nbytes + int(header.nsymbt), shape)
    piece = math.prod(shape) if path.suffix.lower() in _UNPACK else 1
    return ImageFile(path, f"T{sections}YX"[-len(shape) :], shape, dtype, piece, pixels, _calibration(header))


def _calibration(header: Any) -> Calibration:
    counts = np.array([header.mx, header.my, header.mz])
    steps = np.array(header.cella.item()) / np.where(counts > 0, counts, np.inf)
    order = [int(axis) - 1 for axis in (header.mapc, header.mapr, header.maps)]
    order = order if sorted(order) == [0, 1, 2] else [0, 1, 2]
    # A crystal's cell may be oblique: its first edge lies along x, and its second in the plane of x and y.
    alpha, beta, gamma = (math.cos(math.radians(a)) if 0 < a < 180 and a != 90 else 0 for a in header.cellb.item())
    edges = np.linalg.cholesky([[1, gamma, beta], [gamma, 1, alpha], [beta, alpha, 1]]).T
    vectors, origin = (edges * steps)[:, order], header.origin.item()
    origin = origin if any(origin) else vectors @ [header.nxstart, header.nystart, header.nzstart]
    if order != [0, 1, 2] or alpha or beta or gamma:
        return from_vectors(vectors, origin, "Å")
    sizes = from_lengths({axis: (float(step), "Å") for axis, step in zip("XYZ", steps, strict=True)})
    return replace(sizes, origin=tuple(map(float, origin)))


def _read(path: Path, dtype: np.dtype[Any], offset: int, shape: tuple[int, ...], index: Any) -> Any:
    if unpack := _UNPACK.get(path.suffix.lower()):
        return np.ndarray(shape, dtype, unpack(path.read_bytes()), offset)[index].copy()
    return np.memmap(path, dtype, "r", offset, shape)[index]
