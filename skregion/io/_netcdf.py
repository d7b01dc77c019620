"""Read NetCDF, by the CF conventions for axes, missing values and position, which xarray's Zarr follows too."""

import base64
import contextlib
import functools
import math
import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.xarray import NODATA
from ._axes import UNNAMED, as_space, letters_of
from ._calibration import MICROMETRES, Calibration, from_lengths, from_transform, parse_crs
from ._formats import plainly_named
from ._image import NETCDF_LOCK, ImageFile, RefusedError, Samples, choose, stack

# Coordinates are evenly spaced if none lies further from an even grid than this share of a step, beyond their rounding.
_EVEN = 0.01
# How the unit or the standard name of a coordinate tells its axis.
_AXES = {"T": r".* since .*|time", "Y": r"degrees?_?n(orth)?|.*latitude|.*_y_coordinate"}
_AXES["X"] = r"degrees?_?e(ast)?|.*longitude|.*_x_coordinate"
# The names of variables that only describe the grid.
_AUXILIARY = re.compile(r"(.*/)?(lat|latitude|lon|longitude|.*_bnds|.*_bounds)", re.IGNORECASE)


class Variable(NamedTuple):
    """An array of a file, as it is stored."""

    array: Any
    dimensions: tuple[str, ...]
    attributes: Mapping[str, Any]


def images_among(variables: Mapping[str, Variable], stated: Mapping[str, Any]) -> list[str]:
    """Return the names, in order, of the variables that are images, in a group with the attributes `stated`."""
    everyone = [stated, *(each.attributes for each in variables.values())]
    auxiliary = " ".join(str(each.get(key, "")) for each in everyone for key in ("coordinates", "bounds")).split()
    arrays = [name for name, v in variables.items() if v.array.ndim > 1 and np.dtype(v.array.dtype).kind in "biufc"]
    names = sorted(name for name in arrays if name.split("/")[-1] not in auxiliary and not _AUXILIARY.fullmatch(name))
    if not names:
        raise RefusedError(f"it holds no image among its variables ({', '.join(sorted(variables))})")
    return names


def describe(path: Path, name: str, variable: Variable, others: Any, piece: int, read: Any) -> ImageFile:
    """Describe a variable, whose coordinates and CRS are among the `others`."""
    array, dimensions, stated = variable
    named = [others[each] if each in others and others[each].array.ndim == 1 else None for each in dimensions]
    axes = letters_of([_axis(c) or each for c, each in zip(named, dimensions, strict=True)]) or UNNAMED * array.ndim
    axes = as_space(axes) if any(named) else axes
    coordinates = {axis: each for axis, each in zip(axes, named, strict=False) if each}
    dtype = np.dtype(array.dtype)
    unsigned = np.dtype(dtype.str.replace("i", "u")) if str(stated.get("_Unsigned")).lower() == "true" else dtype
    scale, offset = float(stated.get("scale_factor", 1)), float(stated.get("add_offset", 0))
    nodata = [number for key in NODATA for number in _numbers(stated.get(key), dtype)]
    limits = stated.get("valid_range", [stated.get("valid_min", -np.inf), stated.get("valid_max", np.inf)])
    limits = _numbers(limits, np.dtype(float))
    if dtype.kind in "iu":  # the limits of packed integers are packed too, unless they are given as floats
        limits = [(each - offset) / scale if isinstance(each, float) and scale > 0 else each for each in limits]
    if unsigned != dtype:
        nodata, limits = ([n % 256**dtype.itemsize if isinstance(n, int) else n for n in ns] for ns in (nodata, limits))
    limits = limits if np.isfinite(limits).any() else []
    samples = Samples(nodata=tuple(nodata), limits=tuple(limits), scale=scale, offset=offset)
    file = ImageFile(path, axes, array.shape, unsigned, piece, read, _calibration(stated, coordinates, others), samples)
    channels = coordinates["C"].array[...].tolist() if "C" in coordinates else [name]
    return replace(file, channel_names=tuple(map(str, channels)), _axis_names=dimensions)


def _axis(coordinate: Variable | None) -> str | None:
    stated = coordinate.attributes if coordinate else {}
    words = [str(stated.get(key, "")).lower() for key in ("units", "standard_name")]
    letter = next((axis for axis, form in _AXES.items() if any(re.fullmatch(form, word) for word in words)), None)
    return {"T": "time", "Z": "z", "Y": "y", "X": "x"}.get(letter or str(stated.get("axis")).upper())


def _numbers(value: Any, dtype: np.dtype[Any]) -> list[Any]:
    """JSON has no NaN, so xarray writes a float's bytes in base 64, and a complex number as two of those."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list):
        parts = [number for each in value for number in _numbers(each, np.dtype(float))]
        return [complex(*parts)] if dtype.kind == "c" else parts
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return list(struct.unpack("<d", base64.b64decode(value))) if value.endswith("=") else [float(value)]
    return [] if value is None or isinstance(value, str) else [value]


def _calibration(stated: Any, coordinates: dict[str, Variable], others: Mapping[str, Variable]) -> Calibration:
    mapping = others.get(str(stated.get("grid_mapping", "spatial_ref")).partition(":")[0])
    stated = {**(mapping.attributes if mapping else {}), **stated}
    crs = next((str(stated[k]) for k in ("proj:wkt2", "proj:code", "crs_wkt", "spatial_ref", "crs") if k in stated), "")
    if not crs and "grid_mapping_name" in stated:
        import pyproj

        crs = pyproj.CRS.from_cf(stated).to_wkt()
    grids = {axis: grid for axis, each in coordinates.items() if axis in "ZYX" and (grid := _even_grid(each))}
    units = {axis: str(coordinates[axis].attributes.get("units", "")) for axis in grids}
    sizes = from_lengths({axis: (abs(step), units[axis]) for axis, (_, step) in grids.items()})
    if isinstance(stated.get("pixel_size"), dict) and "unit" in stated:  # as in our own labels
        sizes = Calibration({axis: float(step) for axis, step in stated["pixel_size"].items()}, stated["unit"])
    if {"X", "Y"} <= set(grids):  # which stay true when the array is cropped, as a stated transform does not
        (x, dx), (y, dy), unit = grids["X"], grids["Y"], units["X"]
        named = f"{coordinates['X'].dimensions[0]} {unit}".lower()  # longitudes, by their unit or else their name
        crs = crs or "EPSG:4326" * bool(re.fullmatch(r".* degrees?_?e(ast)?|lon(gitude)? (degrees?)?", named))
        if not crs and not sizes.unit and grids["X"] == grids["Y"] == (0, 1):  # they only count the pixels
            return Calibration()
        if not crs and MICROMETRES.get(unit, math.inf) < MICROMETRES["m"]:  # a microscope's, not a map's
            rising = len(set(units.values())) == 1 and all(step > 0 for _, step in grids.values())
            return replace(sizes, origin=(x, y, grids.get("Z", (0.0,))[0]) if rising else None)
        transform = np.array([dx, 0, x - dx / 2, 0, dy, y - dy / 2])
        if crs and parse_crs(crs).is_projected:  # coordinates may be kilometres, or a satellite's angles of scan
            metres = stated.get("perspective_point_height") if "rad" in unit else MICROMETRES.get(unit, 0) / 1e6
            ratio = (metres or 0) / parse_crs(crs).units_factor[1]
            transform *= ratio if ratio and abs(ratio - 1) > 1e-5 else 1  # "ft" may be the surveyor's foot
    elif "spatial:transform" in stated:
        transform = stated["spatial:transform"]
    elif "GeoTransform" in stated and not {"X", "Y"} & set(coordinates):
        transform = np.array(stated["GeoTransform"].split(), float)[[1, 2, 0, 4, 5, 3]]
    else:
        return sizes if "pixel_size" in stated or sizes.unit in MICROMETRES else Calibration()
    return from_transform(transform, crs, units.get("X", sizes.unit), sizes)


def _even_grid(coordinate: Variable) -> tuple[float, float] | None:
    """The first of evenly spaced coordinates, and their step."""
    values, stated = np.asarray(coordinate.array[...]), coordinate.attributes
    if len(values) < 2 or values.dtype.kind not in "iuf":
        return None
    even, step = np.linspace(float(values[0]), float(values[-1]), len(values), retstep=True)
    if not step or not abs(values - even).max() <= _EVEN * abs(step) + np.spacing(abs(values).max()):
        return None
    scale = float(stated.get("scale_factor", 1))
    return float(even[0] * scale + stated.get("add_offset", 0)), float(step * scale)


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import netCDF4

    with NETCDF_LOCK, plainly_named(path) as name, netCDF4.Dataset(name) as file:
        file.set_auto_maskandscale(False)
        yield file


def _variables(group: Any) -> Iterator[tuple[str, Variable]]:
    for name, array in group.variables.items():
        # Values that were never written hold the library's default, but bytes have none to spare.
        default = {"_FillValue": array.get_fill_value()} if np.dtype(array.dtype).itemsize > 1 else {}
        yield f"{group.path}/{name}".lstrip("/"), Variable(array, array.dimensions, default | vars(array))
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
            return stack([_north_up(path, name, variables) for name in bands])
        return _north_up(path, names[choose(len(names), series, f"variables ({', '.join(names)})")], variables)


def _north_up(path: Path, name: str, variables: dict[str, Variable]) -> ImageFile:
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
