"""Sizes that are given with a unit, such as ``0.5ha``, and what they come to in an image's pixels."""

import argparse
import math
import re
from typing import NamedTuple

# Units with names of their own: the power of length that each is, and its size in that power of a micrometre.
_NAMED = {"ha": (2, 1e16), "acre": (2, 4046.8564224e12), "cc": (3, 1e12)} | {
    prefix + litre: (3, 1e15 * size)
    for prefix, size in {"": 1, "m": 1e-3, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "n": 1e-9, "p": 1e-12}.items()
    for litre in "Ll"
}
_POWERS = {"": 1, "2": 2, "^2": 2, "\u00b2": 2, "3": 3, "^3": 3, "\u00b3": 3}
_KINDS = {1: "a length", 2: "an area", 3: "a volume"}
# Unit conversions are rounded to this many decimals of a pixel, so that 0.5 ha is 50 pixels of 10 m, and not 51.
_DECIMALS = 4


class Size(NamedTuple):
    """A length, an area or a volume."""

    text: str  #: as it was typed
    value: float  #: in pixels, or in micrometres to the `power`
    power: int  #: 1, 2 or 3; 0 for pixels

    def in_pixels(self, option: str, power: int, pixel: float | None, unit: str) -> float:
        """Divide by the size of a `pixel`, which is in `unit` to the `power`, or None if it is unknown."""
        from ..io._calibration import MICROMETRES

        if not self.power:
            return self.value
        if self.power != power:
            raise ValueError(f"{option} {self.text} is {_KINDS[self.power]}, but this image needs {_KINDS[power]}")
        if pixel is None or unit not in MICROMETRES:
            raise ValueError(f"{option} {self.text} needs the size of a pixel; give --pixel-size, as in 0.5um")
        return round(self.value / (pixel * MICROMETRES[unit] ** power), _DECIMALS)


def positive(word: str) -> float:
    """Parse a number above 0."""
    try:
        number = float(word)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{word!r} is not a positive number")
    return number


def size(word: str) -> Size:
    """Parse a number of pixels, or a number and its unit."""
    from ..io._calibration import MICROMETRES

    number = re.match(r"[\d.,+-]*(e[+-]?\d+)?", word, re.IGNORECASE)[0]  # type: ignore[index]
    unit = word.removeprefix(number).strip()
    units = {"": (0, 1.0), "px": (0, 1.0), **_NAMED} | {
        name + mark: (power, length**power) for name, length in MICROMETRES.items() for mark, power in _POWERS.items()
    }
    if not number or unit not in units:
        raise argparse.ArgumentTypeError(
            f"{word!r} is no number of pixels, nor a size such as 8um, 20um2, 0.5ha or 1mL"
        )
    power, factor = units[unit]
    return Size(word, positive(number) * factor, power)
