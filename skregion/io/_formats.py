"""Tell a file's format from its name and its neighbours, without loading any format's library."""

import contextlib
import importlib
import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tifffile

from .._extras import naming_extras

#: For each reader (a module, or "module:kind"), the endings of the names that it takes.
ENDINGS = {
    "tiff": tuple(f".{ending}" for ending in tifffile.TIFF.FILE_EXTENSIONS),
    "picture:npy": (".npy",),
    "raster": (".jp2", ".j2k", ".j2c", ".jpx", ".jpf", ".vrt", ".img", ".bil", ".bip", ".bsq"),
    "netcdf": (".nc", ".nc4", ".cdf"),
    "nifti": (".nii", ".nii.gz"),
    "nrrd": (".nrrd", ".nhdr"),
    "mrc": tuple(f".{a}{b}" for a in ("mrc", "mrcs", "rec", "st", "ali", "map", "ccp4") for b in ("", ".gz", ".bz2")),
    **{f"microscopy:{kind}": (f".{kind}",) for kind in ("nd2", "czi", "lif")},
    "dicom": (".dcm", ".ima"),
    "fits": (".fz", *(f".{a}{b}" for a in ("fits", "fit", "fts") for b in ("", ".gz", ".bz2"))),
    "picture": (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".avif", ".tga", ".pbm", ".pgm", ".ppm", ".pnm"),
}
# How the formats begin that have a reader of their own, should they come under a picture's name or an unknown one.
_SIGNATURES = {"tiff": (b"II*", b"MM\0*", b"II+", b"MM\0+"), "raster": (b"\0\0\0\x0cjP", b"\xffO")}
_SIGNATURES |= {"fits": (b"SIMPLE",), "netcdf": (b"CDF",)}
# A backslash, or a byte that is not UTF-8, in the name of a file.
_ODD = re.compile(r"[\\\udc80-\udcff]")


def function_of(name: str, verb: str) -> Any:
    """Return the function that reads or writes a format. Only now is the format's library loaded."""
    module, _, kind = name.partition(":")
    with naming_extras():
        return getattr(importlib.import_module(f"._{module}", __package__), f"{verb}_{kind}" if kind else verb)


def reader_for(path: Path) -> str:
    """Return the name of the reader for a file or folder."""
    if path.is_dir():
        if not is_image(path):
            raise ValueError("a folder that is no image: no Zarr array, and no DICOM series")
        return "zarr" if is_zarr(path) else "dicom"
    signed = (name for name, signature in _SIGNATURES.items() if _starts(path, signature))
    return name if (name := _by_name(path)) and name != "picture" else next(signed, "picture")


def is_image(path: Path) -> bool:
    """Tell whether a folder's entry is an image, or a part of one."""
    return is_zarr(path) or any(map(is_dicom, path.iterdir())) if path.is_dir() else _by_name(path) is not None


def _by_name(path: Path) -> str | None:
    name = path.name.lower()
    paired, raw = name.endswith((".hdr", ".img")), path.suffix.lower() in ("", ".dat", ".raw", ".bin")
    headers = [path.with_name(f"{stem}.{ending}") for stem in (path.stem, path.name) for ending in ("hdr", "HDR")]
    if (paired or (raw and not is_dicom(path))) and any(_starts(header, b"ENVI") for header in headers):
        return "raster"
    if paired and all(path.with_suffix(part).is_file() for part in (".hdr", ".img")):
        return "nifti"  # the two-file form, which it shares with Analyze
    found = next((found for found, endings in ENDINGS.items() if name.endswith(endings)), None)
    return found or ("dicom" if is_dicom(path) else None)


def _starts(path: Path, signature: bytes | tuple[bytes, ...], offset: int = 0) -> bool:
    if not os.path.isfile(path):
        return False
    with path.open("rb") as stream:
        return stream.read(offset + 8).startswith(signature, offset)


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
    return any(os.path.isfile(path.with_name(path.stem + ending)) for ending in spellings)


@contextlib.contextmanager
def plainly_named(path: Path) -> Iterator[Path]:
    """Yield `path`, or a link to it among links to its neighbours, if its name would defeat GDAL or NetCDF."""
    if os.name == "nt" or not _ODD.search(str(path.absolute())):
        yield path.absolute()
        return
    with tempfile.TemporaryDirectory() as folder:
        for name in {*os.listdir(path.parent), f"{path.name}.aux.xml"}:  # which GDAL may want to write
            Path(folder, _ODD.sub(lambda odd: hex(ord(odd[0])), name)).symlink_to(path.absolute().with_name(name))
        yield Path(folder, _ODD.sub(lambda odd: hex(ord(odd[0])), path.name))
