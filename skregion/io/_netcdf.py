"""Read a variable of a NetCDF file with netCDF4."""

import contextlib
import functools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import netCDF4

from ._cf import Variable, describe, images_among
from ._formats import plainly_named
from ._image import NETCDF_LOCK, ImageFile, choose, stack


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with NETCDF_LOCK, plainly_named(path) as name, netCDF4.Dataset(name) as file:
        file.set_auto_maskandscale(False)
        yield file


def _variables(group: Any) -> Iterator[tuple[str, Variable]]:
    for name, array in group.variables.items():
        # Values that were never written hold the library's default. Bytes have none to spare.
        default = netCDF4.default_fillvals.get(str(getattr(array.dtype, "str", ""))[1:].replace("1", ""))
        yield (
            f"{group.path}/{name}".lstrip("/"),
            Variable(array, array.dimensions, {"_FillValue": default} | vars(array)),
        )
    for child in group.groups.values():
        yield from _variables(child)


def read(path: Path, series: int | None) -> ImageFile:
    """Describe one variable, counted in the order of their names."""
    with _opened(path) as file:
        variables = dict(_variables(file))
        # The classic format is not compressed, and its library reads zeros beyond the end of a file.
        classic = [each.array for each in variables.values() if file.data_model.startswith("NETCDF3")]
        if path.stat().st_size < sum(array.size * array.dtype.itemsize for array in classic):
            raise EOFError("it ends before its pixels do")
        names = images_among(variables, vars(file))
        bands = [f"Band{number}" for number in range(1, len(names) + 1)]
        if series is None and len(names) > 1 and set(names) == set(bands):  # how GDAL stores a raster's bands
            return stack([_describe(path, name, variables) for name in bands])
        return _describe(path, names[choose(len(names), series, f"variables ({', '.join(names)})")], variables)


def _describe(path: Path, name: str, variables: dict[str, Variable]) -> ImageFile:
    # A group sees the variables of those that hold it, unless it has its own of the same name.
    visible = sorted((key for key in variables if name.startswith(key[: key.rfind("/") + 1])), key=len)
    others, chunks = {key.split("/")[-1]: variables[key] for key in visible}, variables[name].array.chunking()
    piece = math.prod(chunks) if isinstance(chunks, list) else 1
    file = describe(path, name, variables[name], others, piece, functools.partial(_read, path, name))
    a, b, c, d, e, f = file.calibration.transform or (0,) * 6
    if e <= 0 or b or d:
        return file
    north_up = replace(file.calibration, transform=(a, b, c, d, -e, f + e * file.stored_shape[file.axes.index("Y")]))
    return replace(file, calibration=north_up, _orientation=4)


def _read(path: Path, name: str, index: Any) -> Any:
    with _opened(path) as file:
        return file[name][index]
