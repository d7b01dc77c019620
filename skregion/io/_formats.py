"""Tell a file's format from its name and its neighbours, without loading any format's library."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from pathlib import Path

import tifffile

from ._image import ImageFile

#: For each reader, the endings of the names that it takes. A name with another ending goes to ``picture``.
ENDINGS = {
    "tiff": tuple(f".{ending}" for ending in tifffile.TIFF.FILE_EXTENSIONS),
    "npy": (".npy",),
    "raster": (".jp2", ".j2k", ".j2c", ".jpx", ".jpf", ".vrt", ".img", ".bil", ".bip", ".bsq"),
    "netcdf": (".nc", ".nc4"),
    "nifti": (".nii", ".nii.gz"),
    "nrrd": (".nrrd", ".nhdr"),
    "mrc": (".mrc", ".mrcs", ".rec", ".st", ".ali", ".map", ".ccp4"),
    "dicom": (".dcm", ".ima"),
    "fits": (".fits", ".fit", ".fts", ".fz", ".fits.gz"),
    "picture": (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".avif", ".tga", ".pbm", ".pgm", ".ppm", ".pnm"),
}


def reader(name: str) -> Callable[[Path, int | None], ImageFile]:
    """Return the function that describes a file and one of its series. Only now is the format's library loaded."""
    return importlib.import_module(f"._{name}", __package__).read


def reader_for(path: Path) -> str:
    """Return the name of the reader for a file or folder."""
    if path.is_dir():
        if is_zarr(path):
            return "zarr"
        if any(map(is_dicom, path.iterdir())):
            return "dicom"
        raise ValueError("a folder that is no image: no Zarr array, and no DICOM series")
    return _by_name(path) or "picture"


def is_image(path: Path) -> bool:
    """Tell whether a folder's entry is an image, or a part of one."""
    return is_zarr(path) or any(map(is_dicom, path.iterdir())) if path.is_dir() else _by_name(path) is not None


def _by_name(path: Path) -> str | None:
    name = path.name.lower()
    if name.endswith((".hdr", ".img")) and any(_starts(header, b"ENVI") for header in _headers(path)):
        return "raster"
    if name.endswith((".hdr", ".img")) and all(path.with_suffix(part).is_file() for part in (".hdr", ".img")):
        return "nifti"  # the two-file form, which it shares with Analyze
    found = next((found for found, endings in ENDINGS.items() if name.endswith(endings)), None)
    if found is None and is_dicom(path):
        return "dicom"
    raw = path.suffix.lower() in ("", ".dat", ".raw", ".bin")
    return found or ("raster" if raw and any(_starts(header, b"ENVI") for header in _headers(path)) else None)


def _headers(path: Path) -> list[Path]:
    return [path.with_name(f"{name}.{ending}") for name in (path.stem, path.name) for ending in ("hdr", "HDR")]


def _starts(path: Path, signature: bytes, offset: int = 0) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(offset + len(signature))[offset:] == signature


def is_zarr(path: Path) -> bool:
    """Tell whether `path` is the folder of a Zarr array or group."""
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def is_dicom(path: Path) -> bool:
    """Tell whether `path` is a DICOM file, which often has no suffix. An index or a hidden file is none."""
    if path.name == "DICOMDIR" or path.name.startswith("."):
        return False
    return (path.suffix.lower() in ENDINGS["dicom"] and path.is_file()) or _starts(path, b"DICM", 128)


def has_sidecar(path: Path) -> bool:
    """Tell whether a file beside a picture or TIFF holds its position or mask, under a name that GDAL looks for."""
    suffix = path.suffix[1:]
    endings = [f".{suffix[:1]}{suffix[-1:]}w", f".{suffix}w", ".wld", ".rpb", "_rpc.txt"]
    endings += [f"{path.suffix}.aux.xml", f"{path.suffix}.msk"]
    spellings = {spelling for ending in endings for spelling in (ending, ending.lower(), ending.upper())}
    return any(path.with_name(path.stem + ending).is_file() for ending in spellings)
