"""Make an output appear whole or not at all."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from ._formats import is_zarr


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Raise unless `path` is free or may be replaced. No folder but a Zarr store ever may."""
    if path.is_dir() and not (path.suffix.lower() == ".zarr" and is_zarr(path)):
        raise IsADirectoryError(f"{path} is a folder; choose another name for the output")
    if os.path.lexists(path) and not overwrite:
        raise FileExistsError(f"{path} exists; choose another name, or replace it with overwrite=True")


@contextlib.contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path in a scratch folder beside `path`, and move what was written there into place if all went well."""
    check_replaceable(path, overwrite)
    # Not from `tempfile`, whose folders are private: on Windows, files keep that when they are moved out.
    folder = path.parent.absolute() / f".skregion-{secrets.token_hex(6)}"
    try:
        folder.mkdir(parents=True)
        draft = folder / path.name
        yield draft
        check_replaceable(path, overwrite)
        if draft.is_dir() and os.path.lexists(path):  # a folder cannot be renamed over anything
            path.rename(folder / "replaced")
        # GDAL keeps here what a file cannot hold, such as an unusual CRS, and trusts it above the file.
        old, new = (each.with_name(f"{each.name}.aux.xml") for each in (path, draft))
        if os.path.exists(new):
            new.replace(old)
        elif path.exists() and os.path.exists(old):
            old.unlink()
        draft.replace(path)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
