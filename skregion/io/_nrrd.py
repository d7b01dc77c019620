"""Read and write NRRD with pynrrd."""

import functools
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from ._axes import UNNAMED
from ._calibration import Calibration, from_lengths, from_vectors, lies_in_depth, to_affine
from ._image import CREATOR, ImageFile, Samples

_LPS = "left-posterior-superior"
# For each anatomical space, by its initials, the signs that turn its x, y and z into DICOM's and back.
_SIGNS = {"ras": (-1, -1, 1), "las": (1, -1, 1)}
_SPATIAL_KINDS = ("domain", "space", "???", "none")
_LETTERS = {"time": "T", "domain": "T", "rgba-color": "S"}  # a domain beyond the third is time
# What turns the format's names of types, which are C's, into NumPy's.
_TYPE_WORDS = {"unsigned ": "u", "signed ": "", " int": "", " ": "", "_t": "", "char": "byte", "float": "float32"}


def _signs(space: str) -> Any:
    words = space.lower().removesuffix("-time").split("-")
    return np.array(_SIGNS.get(("".join(word[0] for word in words) if len(words) > 1 else words[0])[:3], (1, 1, 1)))


def read(path: Path, series: int | None) -> ImageFile:
    """Describe a volume. The header lists the fastest axis first, so its axes are reversed here."""
    with path.open("rb") as stream:
        header = nrrd.read_header(stream)
    name = functools.reduce(lambda name, words: name.replace(*words), _TYPE_WORDS.items(), header["type"])
    sizes = tuple(header["sizes"].tolist())
    kinds = [str(kind).lower() for kind in header.get("kinds", ["none"] * len(sizes))]
    vectors = [np.array(row, float) for row in header.get("space directions", [])]
    steps = [vector[:3] for vector in vectors] or list(header.get("spacings", []))
    measured = [k for k, step in enumerate(steps) if np.isfinite(step).all() and np.any(step)]
    spatial = measured if vectors else [k for k, kind in enumerate(kinds) if kind in _SPATIAL_KINDS]
    letters = [_LETTERS.get(kind, UNNAMED if kind in _SPATIAL_KINDS else "C") for kind in kinds]
    if len(measured) > 1 and 0 not in measured and letters[0] == UNNAMED:  # a pixel's values, which have no step
        letters[0], spatial = "C", [k for k in spatial if k]
    for k, label in enumerate(header.get("labels", [])):
        letters[k] = "T" if kinds[k] == "list" and label.lower() in ("time", "frame") else letters[k]
    spatial = spatial[:3]
    for axis, k in zip("XYZ", spatial, strict=False):
        letters[k] = axis if k in measured or kinds[k] in ("domain", "space") else UNNAMED
    data = header.get("data file", header.get("datafile"))
    dtype, axes = np.dtype({"int": "i4", "uint": "u4"}.get(name, name)), "".join(letters[::-1])
    place, samples = _calibration(header, vectors, spatial), Samples(alpha=3 if "S" in axes else None)
    file = ImageFile(path, axes, sizes[::-1], dtype, math.prod(sizes), functools.partial(_read, path), place, samples)
    own, companions = header.get("creator") == CREATOR, (path.parent / data,) if data else ()
    return replace(file, holds_labels=own, companions=companions, _axis_names=tuple(kinds[::-1]))


def _calibration(header: dict[str, Any], vectors: list[Any], spatial: list[int]) -> Calibration:
    space, stated, count = "XYZ"[: len(spatial)], header.get("space origin", [])[:3], header["dimension"]
    unit = next(iter(header.get("space units", [])), "mm" if "space" in header else "")  # a patient's space is in mm
    if not vectors:  # the older way: a step for each axis, and the edge of its first cell or its first node
        steps, starts = (np.array(header.get(key, [np.nan] * count))[spatial] for key in ("spacings", "axis mins"))
        units = [header.get("units", [""] * count)[k] for k in spatial]
        sizes = from_lengths(dict(zip(space, zip(abs(steps).tolist(), units, strict=True), strict=True)))
        if len(spatial) < 2 or len(sizes.pixel_size) < len(spatial) or (np.isnan(starts).any() and steps.min() > 0):
            return sizes
        cells = np.array(header.get("centerings", header.get("centers", ["cell"] * count)))[spatial] != "node"
        factors = np.divide(sizes.steps(space) or (), abs(steps))
        stated, unit = np.nan_to_num(starts + cells * steps / 2) * factors, sizes.unit
        vectors = list(np.eye(count)[:, spatial] * steps * factors)
    matrix, origin, signs = np.eye(3), np.zeros(3), _signs(header.get("space", ""))
    for column, k in enumerate(spatial):
        matrix[: len(vectors[k]), column] = vectors[k][:3]
    if len(spatial) == 2:
        matrix[:, 2] = np.cross(*matrix.T[:2]) / np.linalg.norm(np.cross(*matrix.T[:2]))
        matrix[:, 2] *= -1 if matrix[2, 2] == -1 else 1
    origin[: len(stated)] = stated
    fields = {"space": header["space"]} if "space" in header and len(vectors[spatial[0]]) == 3 else {}
    return from_vectors(signs[:, None] * matrix, signs * origin, unit, space, nrrd=fields)


def _read(path: Path, index: Any) -> Any:
    return nrrd.read(str(path), index_order="C")[0][index]


def write(path: Path, frames: list[Any], dtype: np.dtype[Any], calibration: Calibration) -> None:
    """Write labels. Time is the slowest axis, as a list of volumes: ITK opens no other kind."""
    ndim = 3 if frames[0].ndim == 3 or lies_in_depth(calibration) or len(frames) > 1 else 2
    shape = (1,) * (ndim - frames[0].ndim) + frames[0].shape
    array = np.stack([np.asarray(frame[...], dtype).reshape(shape) for frame in frames])
    space = calibration.header.get("nrrd", {}).get("space", _LPS)
    affine = _signs(space)[:, None] * to_affine(calibration)[:3] + 0.0  # no negative zeros
    timed = len(frames) > 1
    header = {
        **({"space": space} if ndim == 3 else {"space dimension": 2}),
        "kinds": ["domain"] * ndim + ["list"] * timed,
        **({"labels": ["x", "y", "z", "time"]} if timed else {}),
        "space directions": np.vstack([affine[:ndim, :ndim].T, np.full((int(timed), ndim), np.nan)]),
        "space origin": affine[:ndim, 3],
        "creator": CREATOR,
    }
    if calibration.unit:
        header["space units"] = [calibration.unit.replace("Å", "angstrom").encode("ascii", "replace").decode()] * ndim
    nrrd.write(str(path), array if timed else array[0], header, compression_level=1, index_order="C")
