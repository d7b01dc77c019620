"""The size of a pixel, and its place on a map or in a scanner."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

# The spellings of each unit of length, by the micrometres in it. The first spelling is the one that is reported.
_SPELLINGS = {1e-6: "pm picometer", 1e-4: "Å \u212b \\u00C5 angstrom", 1e-3: "nm nanometer", 1e3: "mm millimeter"}
_SPELLINGS |= {1.0: "um \u00b5m \u03bcm \\u00B5m micron microns micrometer", 1e4: "cm centimeter", 25400.0: "inch in"}
_SPELLINGS |= {304800.0: "ft foot", 1e6: "m meter meters metre metres", 1e9: "km kilometer"}
#: Micrometres in each unit of length, as the formats spell it.
MICROMETRES = {spelling: size for size, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# Sides that differ by less than this share come from rounding in a header, and must not change the labels.
_SQUARE = 0.01
# Dots per inch that programs write when they know no pixel size.
_SCREEN_DPI = (72, 96)
# Two grids are one if no corner of the image lies further apart on them than this, in pixels.
_SAME_GRID = 0.1


@dataclass(frozen=True)
class Calibration:
    """What places an image in the world.

    Attributes
    ----------
    pixel_size : dict
        The step along each of ``"Z"``, ``"Y"`` and ``"X"`` that is known.
    unit : str
        The unit of `pixel_size` and `origin`; empty if unknown.
    crs : str
        A map's coordinate reference system, as WKT or a code such as ``"EPSG:32633"``.
    transform : tuple of 6 floats, optional
        A map's ``(a, b, c, d, e, f)``, as in rasterio: the top left corner of a pixel lies at
        ``x = a * column + b * row + c`` and ``y = d * column + e * row + f``.
    gcps : tuple
        Ground control points in place of a `transform`, each ``(row, column, x, y, z)``.
    rpcs : dict
        A satellite image's rational polynomial coefficients, under GDAL's names.
    origin : tuple of 3 floats, optional
        The ``(x, y, z)`` of the centre of a volume's first voxel.
    direction : tuple of 9 floats, optional
        A matrix, row by row, whose columns are the directions of the axes X, Y and Z. As in DICOM and ITK, x points to
        the patient's left, y to the back and z to the head.
    header : dict
        For ``"nifti"``, ``"nrrd"`` or ``"ome_zarr"``, how the file stated its position. Labels in it repeat that.

    Examples
    --------
    >>> Calibration({"Z": 2.0, "Y": 0.5, "X": 0.5}, "um").spacing("ZYX")
    (4.0, 1.0, 1.0)
    """

    pixel_size: Mapping[str, float] = field(default_factory=dict)
    unit: str = ""
    _: KW_ONLY
    crs: str = ""
    transform: tuple[float, ...] | None = None
    gcps: tuple[tuple[float, ...], ...] = ()
    rpcs: Mapping[str, str] = field(default_factory=dict)
    origin: tuple[float, ...] | None = None
    direction: tuple[float, ...] | None = None
    header: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False, compare=False)

    @property
    def on_map(self) -> bool:
        """Whether the image has a position on a map."""
        return bool(self.transform or self.gcps or self.rpcs)

    def steps(self, axes: str) -> tuple[float, ...] | None:
        """Return the steps along `axes` in `unit`, as `skregion.measure` takes them, or None if one is unknown."""
        return tuple(self.pixel_size[axis] for axis in axes) if set(axes) <= set(self.pixel_size) else None

    def spacing(self, axes: str) -> tuple[float, ...] | None:
        """Return the steps along `axes` over the least of them, or None if they are equal or one is unknown."""
        steps = self.steps(axes) or (1,)
        return tuple(step / min(steps) for step in steps) if max(steps) >= (1 + _SQUARE) * min(steps) else None

    @property
    def geographic(self) -> bool:
        """Whether `transform` leads to longitude and latitude."""
        return bool(self.transform and self.crs and parse_crs(self.crs).is_geographic)

    def to_map(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        """Return the map's x and y of points, whose whole indices are pixels' centres; with no map, those in pixels."""
        y, x = np.add(rows, 0.5), np.add(columns, 0.5)
        if self.gcps and not self.transform:
            with self._warp() as warp:
                return warp.xy(y, x, offset="ul")
        a, b, c, d, e, f = self.transform or (1, 0, 0, 0, 1, 0)
        return a * x + b * y + c, d * x + e * y + f

    def _warp(self) -> Any:
        from rasterio import control, transform

        return transform.GCPTransformer([control.GroundControlPoint(*point) for point in self.gcps], tps=True)

    def pixel_area(self, axes: str = "YX", rows: Any = 0, columns: Any = 0) -> Any:
        """Return a pixel's area, or with ``axes="ZYX"`` its volume, true on a sheared grid too; None if unknown.

        It is in the square or cube of `unit`. In longitude and latitude it is in square metres on the ellipsoid, and
        depends on the pixel's indices `rows` and `columns`, which broadcast.
        """
        if self.steps(axes) is None:
            return None
        vectors = to_affine(self)[:3, :3]
        if self.transform:
            vectors[:2, :2] = np.reshape(self.transform, (2, 3))[:, :2]
        vectors = vectors[:, ["XYZ".index(axis) for axis in axes]]
        area = math.sqrt(np.linalg.det(vectors.T @ vectors))
        return area * math.prod(self._metres_per_unit(rows, columns)) if self.geographic else area

    def on_ground(self, shape: Sequence[int]) -> Calibration:
        """Return steps in metres, at the middle of an image of `shape` in longitude and latitude; else `self`."""
        if not (self.transform and self.geographic):
            return self
        a, b, _, d, e, _ = self.transform
        east, north = self._metres_per_unit((shape[-2] - 1) / 2, (shape[-1] - 1) / 2)
        return Calibration({"Y": math.hypot(b * east, e * north), "X": math.hypot(a * east, d * north)}, "m")

    def _metres_per_unit(self, rows: Any, columns: Any) -> tuple[Any, Any]:
        """Eastward and northward, from the ellipsoid's two radii of curvature."""
        crs = parse_crs(self.crs)
        radians = crs.units_factor[1]
        radius, inverse = map(float, re.findall(r'(?:SPHER|ELLIPS)OID\["[^"]*",([^,]+),([^,\]]+)', crs.to_wkt())[0])
        roundness = (1 - 1 / inverse) ** 2 if inverse else 1  # one less the squared eccentricity
        latitude = radians * self.to_map(rows, columns)[1]
        w = np.sqrt(1 - (1 - roundness) * np.sin(latitude) ** 2)
        return radians * radius * abs(np.cos(latitude)) / w, radians * radius * roundness / w**3


def parse_crs(crs: str) -> Any:
    """Return rasterio's form of a coordinate reference system."""
    from rasterio.crs import CRS

    return CRS.from_user_input(crs)


def _spelled(unit: str) -> str:
    return next((spelling for spelling, size in MICROMETRES.items() if size == MICROMETRES.get(unit)), unit)


def from_lengths(lengths: Mapping[str, tuple[float, str]]) -> Calibration:
    """Bring a (step, unit) for each axis to one unit: theirs if they agree, or else micrometres."""
    lengths = {axis: (step, unit) for axis, (step, unit) in lengths.items() if 0 < step < float("inf")}
    units = {_spelled(unit) for _, unit in lengths.values()}
    if len(units) == 1:
        return Calibration({axis: step for axis, (step, _) in lengths.items()}, units.pop())
    steps = {axis: step * MICROMETRES[unit] for axis, (step, unit) in lengths.items() if unit in MICROMETRES}
    return Calibration(steps, "um" if steps else "")


def from_resolution(counts: Sequence[float], unit: str) -> Calibration:
    """Calibrate by the pixels in one `unit` along X and Y, unless those are only a program's default."""
    calibration = from_lengths({axis: (1 / float(n), unit) for axis, n in zip("XY", counts, strict=False) if n})
    per_inch = MICROMETRES["inch"] / MICROMETRES.get(unit, math.inf)
    on_screen = any(all(abs(n * per_inch - dpi) < 0.5 for n in counts) for dpi in _SCREEN_DPI)
    return Calibration() if on_screen or set(counts) == {1} else calibration


def from_transform(transform: Any, crs: str, unit: str = "", depth: Calibration | None = None) -> Calibration:
    """Calibrate a map, in the unit of its CRS if it has one, with the step along Z that `depth` knows."""
    a, b, c, d, e, f = map(float, transform[:6])
    unit = _spelled(parse_crs(crs).units_factor[0] if crs else unit)
    steps = {"Y": math.hypot(b, e), "X": math.hypot(a, d)}
    if depth and "Z" in depth.pixel_size and (depth.unit == unit or {depth.unit, unit} <= set(MICROMETRES)):
        steps["Z"] = depth.pixel_size["Z"] * (MICROMETRES.get(depth.unit, 1) / MICROMETRES.get(unit, 1))
    return Calibration(steps, unit, crs=crs, transform=(a, b, c, d, e, f))


def from_vectors(vectors: Any, origin: Any, unit: str, axes: str = "XYZ", **header: Mapping[str, Any]) -> Calibration:
    """Calibrate a volume by a 3 x 3 matrix whose columns are the steps along X, Y and Z, of which it has `axes`."""
    lengths = np.linalg.norm(vectors, axis=0)
    sizes = from_lengths({axis: (float(step), unit) for axis, step in zip(axes, lengths, strict=False)})
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        return replace(sizes, header=header)
    direction = tuple((vectors / lengths).ravel().tolist())
    return replace(sizes, origin=tuple(map(float, origin)), direction=direction, header=header)


def to_affine(calibration: Calibration) -> np.ndarray:
    """Return the 4 x 4 matrix from the indices along X, Y and Z to the position of a voxel's centre."""
    affine = np.diag([*(calibration.pixel_size.get(axis, 1.0) for axis in "XYZ"), 1.0])
    if calibration.direction:
        affine[:3, :3] = np.reshape(calibration.direction, (3, 3)) @ affine[:3, :3]
    affine[:3, 3] = calibration.origin or 0
    return affine


def is_sheared(calibration: Calibration) -> bool:
    """Tell whether the axes of a volume are not square to each other, as under a tilted gantry."""
    axes = np.reshape(calibration.direction or np.eye(3), (3, 3))
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-4)


def lies_in_depth(calibration: Calibration) -> bool:
    """Tell whether a plane needs a third axis to state where it lies."""
    return "Z" in calibration.pixel_size or not np.allclose(to_affine(calibration)[2], [0, 0, 1, 0])


def same_grid(first: Calibration, second: Calibration, shape: tuple[int, ...]) -> bool:
    """Tell whether two images of one `shape` lie on each other, as far as both say where they lie."""
    extent = np.array([*shape[::-1], 0, 0][:3])
    if first.transform and second.transform:
        systems = [parse_crs(crs) for crs in {first.crs, second.crs} - {""}]  # formats word one system differently
        if len(systems) == 2 and systems[0] != systems[1] and systems[0].to_proj4() != systems[1].to_proj4():
            return False
        difference, extent = np.subtract(first.transform, second.transform).reshape(2, 3), extent[:2]
    elif first.origin and second.origin and bool(first.direction) == bool(second.direction):
        known = first.unit in MICROMETRES and second.unit in MICROMETRES
        factor = MICROMETRES[second.unit] / MICROMETRES[first.unit] if known else 1
        difference = (to_affine(first) - factor * to_affine(second))[: 3 if first.direction else len(shape)]
    else:
        return True
    return bool((abs(difference) @ [*extent, 1]).max() <= _SAME_GRID * min(first.pixel_size.values(), default=1))
