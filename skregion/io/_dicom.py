"""Read a DICOM file, or a folder of slices, with SimpleITK, which applies each slice's rescaling."""

from __future__ import annotations

import contextlib
import functools
import math
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
import SimpleITK

from ._calibration import Calibration, from_vectors
from ._formats import is_dicom
from ._image import ImageFile, choose
from ._samples import Samples

# Slices are evenly spaced if none lies further from an even grid than this share of a step. Headers round positions.
_EVEN = 0.05
# Slices that are nearer than this, in millimetres, lie at one position.
_SAME_PLACE = 1e-3
_TAGS = {
    "photometric": "0028|0004",
    "description": "0008|103e",
    "frame time": "0018|1063",
    "pixel size": "0028|0030",
    "detector size": "0018|1164",
    "series": "0020|000e",
    "number": "0020|0011",
    "position": "0020|0032",
    "bits": "0028|0100",
    "padding": "0028|0120",
    "intercept": "0028|1052",
    "slope": "0028|1053",
}


class _Header(NamedTuple):
    path: Path
    shape: tuple[int, ...]  # slices, rows, columns and, in colour, samples
    dtype: np.dtype[Any]
    origin: Any
    vectors: Any  # columns: the steps along X, Y and Z
    tags: dict[str, str]


@contextlib.contextmanager
def _reader(path: Path) -> Iterator[Any]:
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(path))
    try:
        yield reader
    except RuntimeError as error:
        raise ValueError(f"{path.name} is truncated or damaged, or its pixels cannot be decoded") from error


def _stated(path: Path, keyword: str) -> Any:
    """An entry in the preamble of a file, which SimpleITK does not report."""
    with contextlib.suppress(pydicom.errors.InvalidDicomError, EOFError, struct.error):
        return pydicom.filereader.read_file_meta_info(path).get(keyword)


def _header(path: Path) -> _Header | None:
    """None for what is no image and never was, such as the contours or the report that lie beside a scan."""
    try:
        with _reader(path) as reader:
            reader.ReadImageInformation()
    except ValueError:
        kind = _stated(path, "MediaStorageSOPClassUID")
        uncut = _stated(path, "TransferSyntaxUID")  # which comes after it
        if kind and uncut and "Image" not in kind.name:
            return None
        raise
    samples = reader.GetNumberOfComponents()
    return _Header(
        path,
        (*reader.GetSize()[::-1], *[samples] * (samples > 1)),
        SimpleITK.GetArrayFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype,
        np.array(reader.GetOrigin()),
        np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing(),
        {name: reader.GetMetaData(tag).strip(" \0") for name, tag in _TAGS.items() if reader.HasMetaDataKey(tag)},
    )


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one series, counted in the order of their numbers."""
    found: dict[str, list[_Header]] = {}
    for header in filter(None, map(_header, sorted(filter(is_dicom, path.iterdir())) if path.is_dir() else [path])):
        found.setdefault(header.tags.get("series", ""), []).append(header)
    if not found:
        raise ValueError("it is DICOM, but holds no image")
    ordered = sorted(found.values(), key=lambda slices: int(slices[0].tags.get("number") or 0))
    listed = ", ".join(f"{each[0].tags.get('description') or 'unnamed'}: {len(each)} files" for each in ordered)
    slices, vectors = _in_order(ordered[choose(len(ordered), series, f"DICOM series ({listed})")])
    first = slices[0]
    syntax = _stated(first.path, "TransferSyntaxUID")
    deep_colour = syntax == pydicom.uid.RLELossless and first.tags.get("photometric") == "RGB" and first.dtype != "u1"
    if deep_colour or (syntax == pydicom.uid.ExplicitVRBigEndian and first.tags.get("bits") == "32"):
        raise ValueError(f"its decoder would scramble pixels of this depth in {syntax.name}; save it in another syntax")
    film = first.shape[0] > 1 and "frame time" in first.tags
    shape = (first.shape[0] * len(slices), *first.shape[1:])
    measured = (first.shape[0] > 1 and not film) or {"pixel size", "detector size", "position"} & set(first.tags)
    paddings = {_padding(each.tags) for each in slices}
    return ImageFile(
        path,
        ("TYXS" if film else "ZYXS")[: len(shape)],
        shape,
        np.result_type(*(each.dtype for each in slices)),
        math.prod(first.shape),
        functools.partial(_read, tuple(each.path for each in slices)),
        from_vectors(vectors, first.origin, "mm") if measured else Calibration(),
        Samples(nodata=paddings.pop() if len(paddings) == 1 else ()),
        companions=tuple(each.path for each in slices),
        _in_strips=True,
    )


def _padding(tags: dict[str, str]) -> tuple[float, ...]:
    """The value that marks what lies outside a scanner's field of view."""
    if not tags.get("padding") or tags.get("photometric") == "MONOCHROME1":  # whose values are inverted
        return ()
    return (float(tags["padding"]) * float(tags.get("slope") or 1) + float(tags.get("intercept") or 0),)


def _in_order(slices: list[_Header]) -> tuple[list[_Header], Any]:
    """Sort slices by their position, and return them with the steps along X, Y and Z."""
    first = slices[0]
    if len(slices) == 1:
        return slices, first.vectors
    in_plane = first.vectors[:, :2]
    alike = (each.shape == first.shape and np.allclose(each.vectors[:, :2], in_plane, atol=1e-3) for each in slices)
    if first.shape[0] > 1 or not all(alike):
        raise ValueError(
            "its DICOM files are not parallel slices of one size; name the files, or sort them into folders"
        )
    slices = sorted(slices, key=lambda each: float(each.origin @ np.cross(*in_plane.T)))
    origins = np.array([each.origin for each in slices])
    even, step = np.linspace(origins[0], origins[-1], len(slices), retstep=True)
    gaps = np.linalg.norm(np.diff(origins, axis=0), axis=1)
    if gaps.min() < _SAME_PLACE:
        raise ValueError("several DICOM slices share a position, as echoes or times do; sort them into folders")
    if np.linalg.norm(origins - even, axis=1).max() > _EVEN * np.linalg.norm(step):
        raise ValueError(
            f"its DICOM slices are unevenly spaced, {gaps.min():.3g} to {gaps.max():.3g} mm; is one missing?"
        )
    return slices, np.column_stack([in_plane, step])  # under a tilted gantry, the step is not square to the slices


def _read(paths: tuple[Path, ...], index: Any) -> Any:
    if index is not ... and len(paths) > 1:
        paths, index = paths[index[0]], (slice(None), *index[1:])
    parts = []
    for path in paths:
        with _reader(path) as reader:
            parts.append(SimpleITK.GetArrayFromImage(reader.Execute())[index].copy())
    return np.concatenate(parts)
