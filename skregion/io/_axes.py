"""Settle what each stored axis of a file is.

A reader gives each axis a letter from ``TZYXCS``, or one of the marks below where that is not enough.
"""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from .._core.image import resolve_channel_axis
from .._core.xarray import CHANNELS, TIME
from ._image import ImageFile, Samples, Sliced, choose

#: The file does not say what the axis is, so it may be taken as a spatial one.
UNNAMED = "?"
#: The file calls the axis something that is neither space, time nor channels, such as an angle.
FOREIGN = "!"
#: The axis runs over separate images, such as the positions of a microscope's stage.
SEPARATE = "#"
#: The name of such an axis where planes were written one by one, and may be the slices of a volume.
APPENDED = "appended"

_NAMES = {"Z": "z depth slice plane pln", "Y": "y row lat latitude northing", "X": "x col column lon longitude easting"}
_LETTERS = {name: letter for letter, names in _NAMES.items() for name in names.split()}
_LETTERS |= dict.fromkeys(TIME, "T") | dict.fromkeys(CHANNELS, "C")
# The side of the window, in pixels, in which a doubtful opacity is looked at.
_PEEK = 1024


def letters_of(names: Sequence[str | None]) -> str:
    """Return a letter or mark for each named dimension of a Zarr or NetCDF array."""
    known = [_LETTERS.get(str(name).lower().removesuffix("s")) for name in names]
    others = [k for k, letter in enumerate(known) if letter is None]
    plane = others[::-1][: len({"Y", "X"} - set(known))]  # whatever they are called, an image has rows and columns
    made_up = [not name or name.startswith(("dim_", "phony_dim")) for name in names]
    return "".join(letter or (UNNAMED if k in plane or made_up[k] else FOREIGN) for k, letter in enumerate(known))


def as_space(letters: Sequence[str]) -> str:
    """Take unnamed axes, from the last on, for those of X, Y and Z that are not among the `letters`."""
    free = [axis for axis in "ZYX" if axis not in letters]
    return "".join(reversed([free.pop() if axis == UNNAMED and free else axis for axis in reversed(letters)]))


def take_series(file: ImageFile, series: int | None) -> ImageFile:
    """Drop the axes that run over separate images, keeping one image."""
    lengths = [n for axis, n in zip(file.axes, file.stored_shape, strict=True) if axis == SEPARATE]
    if not lengths:
        return file
    joined = f", or join them, as in axes={file.axes.replace(SEPARATE, 'Z')}" * (APPENDED in file._axis_names)
    index = choose(math.prod(lengths), series, "separate images" + " (stage positions or tiles)" * (not joined), joined)
    chosen = iter(np.unravel_index(index, lengths))
    fixed = tuple(int(next(chosen)) if axis == SEPARATE else None for axis in file.axes)
    kept = [k for k, at in enumerate(fixed) if at is None]
    shape, read = tuple(file.stored_shape[k] for k in kept), functools.partial(_read_one, file._read, fixed)
    names = tuple(name for k, name in enumerate(file._axis_names) if k in kept)
    return replace(file, axes=file.axes.replace(SEPARATE, ""), stored_shape=shape, _read=read, _axis_names=names)


def _read_one(read: Callable[[Any], Any], fixed: tuple[int | None, ...], index: Any) -> Any:
    rest = iter([slice(None)] * len(fixed) if index is ... else index)
    return read(tuple(next(rest) if at is None else at for at in fixed))


def name_axes(file: ImageFile, channel_axis: int | Literal["auto"] | None) -> ImageFile:
    """Name the axes that the file does not, as `skregion.segment` would, or raise if that would be a guess."""
    shape = file.stored_shape
    letters = ["C" if axis == FOREIGN and n == 1 else axis for axis, n in zip(file.axes, shape, strict=True)]
    if UNNAMED in letters and set(letters) <= {UNNAMED, "Y", "X"}:  # TIFF calls any last two axes Y and X
        channel = resolve_channel_axis(shape, channel_axis)
        if channel is not None and (letters[channel] == UNNAMED or not file.calibration.on_map):
            letters = ["C" if axis == channel else UNNAMED for axis in range(len(letters))]
    elif FOREIGN in letters and isinstance(channel_axis, int):
        channel = resolve_channel_axis(shape, channel_axis)
        letters = ["C" if k == channel and axis == FOREIGN else axis for k, axis in enumerate(letters)]
    axes = "".join(
        "C" if axis == UNNAMED and n == 1 else axis for axis, n in zip(as_space(letters), shape, strict=True)
    )
    if not _well_formed(axes):
        named = file._axis_names or file.axes
        spare = iter([*(axis for axis in "CTZ" if axis not in axes), *"C" * len(axes)])
        example = "".join(axis if axis in "TZYXCS" else next(spare) for axis in axes)
        example = example if _well_formed(example) else "TZCYX"[-len(axes) :]
        advice = f"name each with T, Z, Y, X or C, as in axes={example}"
        raise ValueError(f"cannot tell what the axes ({', '.join(named)}) of shape {shape} are; {advice}")
    depth = axes.find("Z")
    if depth >= 0 and file.axes[depth] == UNNAMED and shape[depth] > 1:
        file = replace(file, notes=(*file.notes, f"unnamed axis {depth} taken as depth"))
    file = replace(file, axes=axes)
    if file._samples.doubtful_alpha and not _is_opacity(file):
        if isinstance(channel_axis, int) and axes[resolve_channel_axis(shape, channel_axis) or 0] == "S":
            return rename_axes(file, axes.replace("S", "C"))
        advice = f"give axes={axes.replace('S', 'C')} if it is data, or axes={axes} if it is opacity"
        raise ValueError(f"its last channel is tagged as opacity, but does not look like it; {advice}")
    return file


def _is_opacity(file: ImageFile) -> bool:
    """Opacity is full in most of the pixels that can be seen. A measurement is not."""
    window = tuple(
        slice(max(0, (n - _PEEK) // 2), (n + _PEEK) // 2) if axis in "YX" else slice(None if axis == "S" else 1)
        for axis, n in zip(file.axes, file.stored_shape, strict=True)
    )
    alpha = np.take(
        Sliced(file.stored_shape, file.dtype, file._read)[window], file._samples.alpha or 0, file.axes.index("S")
    )
    full = np.isin(alpha, (255, np.iinfo(alpha.dtype).max) if alpha.dtype.kind in "iu" else (1, 255))
    return bool(2 * np.count_nonzero(full) > np.count_nonzero(alpha))


def rename_axes(file: ImageFile, axes: str) -> ImageFile:
    """Give the axes the user's letters in place of the file's."""
    if not (len(axes) == len(file.axes) and _well_formed(axes) and axes.find("S") in (-1, file.axes.find("S"))):
        advice = "give each axis one of T, Z, Y, X and C, with an X among them and none but C twice"
        raise ValueError(f"axes={axes} does not fit the stored shape {file.stored_shape}; {advice}")
    placed = file.calibration.on_map or file.calibration.direction
    if placed and any(old in "YX" and old != new for old, new in zip(file.axes, axes, strict=True)):
        raise ValueError(f"axes={axes} would lose the file's position; leave Y and X where they are in {file.axes}")
    if "S" not in file.axes or "S" in axes:
        return replace(file, axes=axes)
    position, samples = file.axes.index("S"), file._samples
    if axes[position] == "C":  # every sample is data
        axes = f"{axes[:position]}S{axes[position + 1 :]}"
        return replace(file, axes=axes, _samples=replace(samples, alpha=None, doubtful_alpha=False))
    if np.ptp(samples.scale) or np.ptp(samples.offset):
        raise ValueError(f"axes={axes} does not fit bands that each have a scale of their own")
    scale, offset = np.max(samples.scale), np.max(samples.offset)
    return replace(file, axes=axes, _samples=Samples(nodata=samples.nodata, scale=scale, offset=offset))


def _well_formed(axes: str) -> bool:
    single = axes.replace("C", "")
    letters = set(single)
    return len(letters) == len(single) and {"X"} <= letters <= set("TZYXS") and ("Y" in axes or "Z" not in axes)
