"""Open the files that the command is given, and judge from their headers what they will need."""

from __future__ import annotations

import argparse
import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from ..io import Calibration, ImageFile, open_image, open_stack
from ..io._calibration import MICROMETRES, from_lengths
from ..io._read import open_beside
from ._messages import about

# What `segment` needs beyond its input: bytes a pixel, and a thread's working space, which a small image never fills.
_PIXEL_BYTES = 20
_THREAD_BYTES = 500e6
_THREAD_BYTES_A_PIXEL = 500
# Decoding holds the file's bytes or a decoder's buffer, the stored array, and the colours made from it.
DECODING_COPIES = 3


def open_input(paths: list[Path], options: argparse.Namespace, stack: bool = False) -> ImageFile:
    """Open an image, or several as its channels, with the reading options."""
    reading = {"channel_axis": options.channel_axis, "axes": options.axes, "series": options.series}
    return open_stack(paths, **reading) if stack else open_image(paths[0], **reading)


def with_pixel_size(file: ImageFile, steps: tuple[float, ...], unit: str) -> ImageFile:
    """Put one step for all axes, or one for each, in place of the file's pixel size."""
    axes, old = file.spatial_axes, file.calibration
    if len(steps) not in (1, len(axes)):
        raise ValueError(f"--pixel-size needs one number, or one for each of {', '.join(axes)}")
    if old.on_map:
        raise ValueError("its position on the map fixes its pixel size; leave out --pixel-size")
    if old.origin and not unit:  # which has to stay where it is
        unit = old.unit
    new = from_lengths({axis: (step, unit) for axis, step in zip(axes, itertools.cycle(steps))})
    factor = MICROMETRES[old.unit] / MICROMETRES[unit] if {old.unit, unit} <= set(MICROMETRES) else 1
    origin = old.origin and tuple(factor * position for position in old.origin)
    return replace(file, calibration=Calibration(new.pixel_size, new.unit, origin=origin, direction=old.direction))


def channel_numbers(file: ImageFile, words: list[str]) -> list[int]:
    """Return the channels that `words` name or number."""
    known = {
        name: k for names in (map(str, range(file.n_channels)), file.channel_names) for k, name in enumerate(names)
    }
    if unknown := [word for word in words if word not in known]:
        named = f" ({', '.join(file.channel_names)})" * bool(file.channel_names)
        raise ValueError(f"there is no channel {unknown[0]!r}; its channels are 0 to {file.n_channels - 1}{named}")
    return sorted({known[word] for word in words})


def memory_budget(options: argparse.Namespace) -> float:
    """Return the bytes to plan for."""
    return options.memory * 1e9 if options.memory else psutil.virtual_memory().available


def memory_needed(file: ImageFile, threads: int = 1) -> float:
    """Estimate the bytes that it takes to segment `file` in memory, and to keep the labels of all its frames."""
    pixels = math.prod(file.shape)
    held = (
        file.n_frames
        * pixels
        * (DECODING_COPIES * file.n_channels * max(file.dtype.itemsize, file._pixel.itemsize) + 4)
    )
    return held + pixels * _PIXEL_BYTES + threads * min(_THREAD_BYTES, pixels * _THREAD_BYTES_A_PIXEL)


def threads_within(budget: float, cores: int) -> int:
    """Return how many tiles can be worked on at once."""
    return max(1, min(cores, int(budget // (2 * _THREAD_BYTES))))  # half is left for the tiles that wait


def too_large(file: ImageFile, budget: float, remedy: str) -> ValueError:
    """Build the refusal of an image that does not fit."""
    return ValueError(
        f"{' x '.join(map(str, file.shape))} pixels need about {memory_needed(file) / 1e9:.3g} GB, "
        f"and {budget / 1e9:.3g} GB is available; {remedy}"
    )


def open_companion(path: Path, image: ImageFile) -> ImageFile:
    """Open a mask or labels, and check that they lie on the pixels of `image`."""
    with about(path):
        return open_beside(path, image)


def _frames(file: ImageFile, lazy: bool) -> Iterator[tuple[Any, Any]]:
    with about(file.path):
        yield from file.frames(lazy=lazy)


def mask_frames(file: ImageFile, lazy: bool) -> Iterator[Any]:
    """Yield without end where a mask file is not 0, NaN, transparent or nodata."""
    return itertools.cycle(_as_mask(values, valid) for values, valid in _frames(file, lazy))


def _as_mask(values: Any, valid: Any) -> Any:
    mask = ((values > 0) | (values < 0)).any(axis=-1)
    return mask if valid is None else mask & valid


def label_frames(file: ImageFile, lazy: bool) -> Iterator[Any]:
    """Yield without end the labels in a file: its numbers, or one for each colour; 0 where it has no data."""
    return itertools.cycle(_as_labels(file, values, valid) for values, valid in _frames(file, lazy))


def _as_labels(file: ImageFile, values: Any, valid: Any) -> Any:
    bits = 8 * values.dtype.itemsize
    if valid is not None:
        values = np.where(valid[..., None], values, np.zeros((), values.dtype))
    if values.shape[-1] == 1:
        if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.floor(values))).all():
            raise ValueError(f"{file.path} holds fractions or NaN; labels are whole numbers")
        return values[..., 0].astype(np.int64)
    if values.dtype.kind != "u" or bits * values.shape[-1] > 63:
        raise ValueError(f"{file.path} has {values.shape[-1]} channels of {values.dtype}; save labels in one channel")
    return sum(values[..., channel].astype(np.int64) << bits * channel for channel in range(values.shape[-1]))
