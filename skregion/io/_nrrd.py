"""Read and write NRRD with pynrrd."""

from __future__ import annotations

import functools
import math
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ._axes import UNNAMED
from ._calibration import Calibration, from_lengths, from_vectors, to_affine
from ._image import CREATOR, ImageFile
from ._samples import Samples

_LPS = "left-posterior-superior"
# For each anatomical space, the signs that turn its x, y and z into DICOM's and back.
_SIGNS = {
    "ras": (-1, -1, 1),
    "right-anterior-superior": (-1, -1, 1),
    "las": (1, -1, 1),
    "left-anterior-superior": (1, -1, 1),
}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_DAMAGE = (nrrd.NRRDError, EOFError, zlib.error, StopIteration)


def _signs(space: str) -> Any:
    return np.array(_SIGNS.get(space.lower().removesuffix("-time"), (1, 1, 1)))


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a volume. The header lists the fastest axis first, so its axes are reversed here."""
    try:
        header = nrrd.read_header(str(path))
        dtype = nrrd.reader._determine_datatype(header)
    except (*_DAMAGE, KeyError) as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error
    sizes = [int(n) for n in header["sizes"]]
    kinds = [str(kind).lower() for kind in header.get("kinds", ["none"] * len(sizes))]
    vectors = [np.array(row, float) for row in header.get("space directions", [])]
    if vectors:
        spatial = [k for k, vector in enumerate(vectors) if np.isfinite(vector).all() and vector[:3].any()][:3]
    else:
        spatial = [k for k, kind in enumerate(kinds) if kind in _SPATIAL_KINDS][:3]
    letters = ["T" if kind in ("time", "domain") else UNNAMED if kind in _SPATIAL_KINDS else "C" for kind in kinds]
    for axis, k in zip("XYZ", spatial, strict=False):
        letters[k] = axis if vectors or "kinds" in header or "spacings" in header else UNNAMED
    rgba = "rgba-color" in kinds
    if rgba:
        letters[kinds.index("rgba-color")] = "S"
    data = header.get("data file", header.get("datafile"))
    return ImageFile(
        path,
        "".join(letters[::-1]),
        tuple(sizes[::-1]),
        dtype,
        math.prod(sizes),
        functools.partial(_read, path),
        _calibration(header, vectors, spatial),
        Samples(alpha=3 if rgba else None),
        holds_labels=header.get("creator") == CREATOR,
        companions=(path.parent / data,) if data else (),
        _axis_names=tuple(kinds[::-1]),
    )


def _calibration(header: dict[str, Any], vectors: list[Any], spatial: list[int]) -> Calibration:
    space = "XYZ"[: len(spatial)]
    if not vectors:
        steps, units = header.get("spacings", []), header.get("units", [""] * header["dimension"])
        return from_lengths(
            {a: (abs(float(steps[k])), units[k]) for a, k in zip(space, spatial, strict=True) if len(steps)}
        )
    matrix, origin, signs = np.eye(3), np.zeros(3), _signs(header.get("space", ""))
    for column, k in enumerate(spatial):
        matrix[: len(vectors[k]), column] = vectors[k][:3]
    if len(spatial) == 2:
        matrix[:, 2] = np.cross(*matrix.T[:2]) / np.linalg.norm(np.cross(*matrix.T[:2]))
    stated = header.get("space origin", [])[:3]
    origin[: len(stated)] = stated
    unit = next(iter(header.get("space units", [])), "mm" if "space" in header else "")  # a patient's space is in mm
    fields = {"space": header["space"]} if "space" in header and len(vectors[spatial[0]]) == 3 else {}
    calibration = from_vectors(signs[:, None] * matrix, signs * origin, unit, space)
    return replace(calibration, header={"nrrd": fields})


def _read(path: Path, index: Any) -> Any:
    try:
        return nrrd.read(str(path), index_order="C")[0][index]
    except _DAMAGE as error:
        raise ValueError(f"the file is truncated or damaged ({error})") from error


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels, with time as the slowest axis."""
    placed_in_depth = "Z" in calibration.pixel_size or (calibration.direction and calibration.direction[8] != 1)
    ndim = 3 if frames[0].ndim == 3 or placed_in_depth or len(frames) > 1 else 2
    shape = (1,) * (ndim - frames[0].ndim) + frames[0].shape
    array = np.stack([np.asarray(frame[...], dtype).reshape(shape) for frame in frames])
    space = calibration.header.get("nrrd", {}).get("space", _LPS)
    affine = _signs(space)[:, None] * to_affine(calibration)[:3] + 0.0  # no negative zeros
    timed = len(frames) > 1
    header = {
        **({"space": space} if ndim == 3 else {"space dimension": 2}),
        "kinds": ["domain"] * ndim + ["time"] * timed,
        "space directions": np.vstack([affine[:ndim, :ndim].T, np.full((int(timed), ndim), np.nan)]),
        "space origin": affine[:ndim, 3],
        "creator": CREATOR,
    }
    if calibration.unit:
        header["space units"] = [calibration.unit.replace("Å", "angstrom")] * ndim
    nrrd.write(str(path), array if timed else array[0], header, compression_level=1, index_order="C")
