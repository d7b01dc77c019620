"""The size of a pixel and its place on the map."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

#: Micrometres in each unit of length, as TIFF, ImageJ, OME-XML and OME-Zarr spell it.
MICROMETRES = {
    spelling: size
    for size, spellings in {
        1e-6: "pm picometer",
        1e-4: "Å \\u00C5 angstrom",
        1e-3: "nm nanometer",
        1.0: "um \u00b5m \u03bcm \\u00B5m micron microns micrometer",
        1e3: "mm millimeter",
        1e4: "cm centimeter",
        25400.0: "in inch",
        1e6: "m meter",
    }.items()
    for spelling in spellings.split()
}
# Sides that differ by less than this share come from rounding in a header, and must not change the labels.
_SQUARE = 0.01


@dataclass(frozen=True)
class Calibration:
    """What places an image in the world.

    Attributes
    ----------
    pixel_size : dict
        The step along each of ``"Z"``, ``"Y"`` and ``"X"`` that is known.
    unit : str
        The unit of `pixel_size`; empty if unknown.
    geotags : tuple
        The GeoTIFF tags, in the form of tifffile's ``extratags``.

    Examples
    --------
    >>> Calibration({"Z": 2.0, "Y": 0.5, "X": 0.5}, "um").spacing("ZYX")
    (4.0, 1.0, 1.0)
    """

    pixel_size: Mapping[str, float] = field(default_factory=dict)
    unit: str = ""
    geotags: tuple[tuple[Any, ...], ...] = ()

    def spacing(self, axes: str) -> tuple[float, ...] | None:
        """Return the steps along `axes` over the least of them, or None if they are equal or one is unknown."""
        if not set(axes) <= set(self.pixel_size):
            return None
        steps = [self.pixel_size[axis] for axis in axes]
        return None if max(steps) < (1 + _SQUARE) * min(steps) else tuple(step / min(steps) for step in steps)


def from_lengths(lengths: Mapping[str, tuple[float, str]]) -> Calibration:
    """Bring a (step, unit) for each axis to one unit: theirs if they agree, or else micrometres."""
    lengths = {axis: (step, unit) for axis, (step, unit) in lengths.items() if 0 < step < float("inf")}
    units = {"um" if MICROMETRES.get(unit) == 1 else unit for _, unit in lengths.values()}
    if len(units) == 1:
        return Calibration({axis: step for axis, (step, _) in lengths.items()}, units.pop())
    steps = {axis: step * MICROMETRES[unit] for axis, (step, unit) in lengths.items() if unit in MICROMETRES}
    return Calibration(steps, "um" if steps else "")
