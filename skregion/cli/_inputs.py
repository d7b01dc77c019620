"""Apply the options to an image's header, and judge from it what the image will need."""

import argparse
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
import psutil

from ..io import Calibration, ImageFile
from ..io._calibration import MICROMETRES, from_lengths

# What `segment` needs beyond its input: bytes a pixel, and a thread's working space, which a small image never fills.
_PIXEL_BYTES = 20
_THREAD_BYTES = 500e6
_THREAD_BYTES_A_PIXEL = 500
# A thread's bytes for objects in a volume, whose tiles are larger.
_VOLUME_THREAD_BYTES = 1500e6
# Bytes a pixel for `grow`, which works on a whole frame at once.
_GROWING_PIXEL_BYTES = 120
# Decoding holds the file's bytes or a decoder's buffer, the stored array, and the colours made from it.
DECODING_COPIES = 3


def reading(options: argparse.Namespace) -> dict[str, Any]:
    """Return the options that are keywords of `open_image`."""
    return {name: getattr(options, name) for name in ("channel_axis", "axes", "series")}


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


def with_channels(image: Any) -> dict[str, Any]:
    """Return the keywords for an image with its channels last, of which a grey one has no axis."""
    grey = image.shape[-1] == 1
    return {"image": image[..., 0] if grey else image, "channel_axis": None if grey else -1}


def included(image: Any, mask: Any) -> Any:
    """Return where an image with its channels last is neither NaN nor outside `mask`, which may be None."""
    return ~np.isnan(image).any(axis=-1) & (True if mask is None else mask)


def memory_budget(options: argparse.Namespace) -> float:
    """Return the bytes to plan for."""
    return options.memory * 1e9 if options.memory else psutil.virtual_memory().available


def _thread_bytes(file: ImageFile, kind: str) -> float:
    return _VOLUME_THREAD_BYTES if kind in ("object", "cell") and len(file.shape) == 3 else _THREAD_BYTES


def memory_needed(file: ImageFile, threads: int = 1, kind: str = "region") -> float:
    """Estimate the bytes that it takes to give `file` labels of this `kind` in memory, and to keep all its frames."""
    pixels = math.prod(file.shape)
    held = (
        file.n_frames
        * pixels
        * (DECODING_COPIES * file.n_channels * max(file.dtype.itemsize, file._pixel.itemsize) + 4)
    )
    held += pixels * (_GROWING_PIXEL_BYTES if kind == "cell" else _PIXEL_BYTES)
    return held + threads * min(_thread_bytes(file, kind), pixels * _THREAD_BYTES_A_PIXEL)


def threads_within(budget: float, cores: int, file: ImageFile, kind: str) -> int:
    """Return how many tiles of `file` can be worked on at once."""
    return max(1, min(cores, int(budget // (2 * _thread_bytes(file, kind)))))  # half is left for the tiles that wait


def too_large(file: ImageFile, budget: float, remedy: str, kind: str = "region") -> ValueError:
    """Build the refusal of an image that does not fit."""
    return ValueError(
        f"{' x '.join(map(str, file.shape))} pixels need about {memory_needed(file, 1, kind) / 1e9:.3g} GB, "
        f"and {budget / 1e9:.3g} GB is available; {remedy}"
    )
