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

from ..io import ImageFile, open_image
from ._messages import about

# What `segment` needs beyond its input: bytes a pixel, and a thread's working space, which a small image never fills.
_PIXEL_BYTES = 20
_THREAD_BYTES = 500e6
_THREAD_BYTES_A_PIXEL = 500
# Decoding holds the file's bytes or a decoder's buffer, the stored array, and the colours made from it.
DECODING_COPIES = 3


def open_input(path: Path, options: argparse.Namespace) -> ImageFile:
    """Open an image with the reading options."""
    return open_image(path, channel_axis=options.channel_axis, axes=options.axes, series=options.series)


def memory_budget(options: argparse.Namespace) -> float:
    """Return the bytes to plan for."""
    return options.memory * 1e9 if options.memory else psutil.virtual_memory().available


def memory_needed(file: ImageFile, threads: int = 1) -> float:
    """Estimate the bytes that it takes to segment `file` in memory, and to keep the labels of all its frames."""
    pixels = math.prod(file.shape)
    held = file.n_frames * pixels * (DECODING_COPIES * file.n_channels * file.dtype.itemsize + 4)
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
        # The image's own shape settles what would be in doubt for a bare array.
        for axes in (None, image.spatial_axes, "T" + image.spatial_axes):
            try:
                file = open_image(path, axes=axes)
            except ValueError:
                continue
            if file.shape == image.shape and file.n_frames in (1, image.n_frames):
                # Masks are often stored with white as zero (tifffile's default for bool), and mean their numbers.
                return replace(file, _samples=replace(file._samples, white_is_zero=False))
        file = open_image(path, channel_axis=None)
    theirs, ours = ((f.n_frames,) * (f.n_frames > 1) + f.shape for f in (file, image))
    raise ValueError(f"{path} has the shape {theirs}, but the image has {ours}")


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
    """Yield without end the labels in a file: its numbers, or one number for each colour."""
    return itertools.cycle(_as_labels(file, values) for values, _ in _frames(file, lazy))


def _as_labels(file: ImageFile, values: Any) -> Any:
    bits = 8 * values.dtype.itemsize
    if values.shape[-1] == 1:
        if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.floor(values))).all():
            raise ValueError(f"{file.path} holds fractions or NaN; labels are whole numbers")
        return values[..., 0].astype(np.int64)
    if values.dtype.kind != "u" or bits * values.shape[-1] > 63:
        raise ValueError(f"{file.path} has {values.shape[-1]} channels of {values.dtype}; save labels in one channel")
    return sum(values[..., channel].astype(np.int64) << bits * channel for channel in range(values.shape[-1]))
