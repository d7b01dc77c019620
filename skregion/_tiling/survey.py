"""The first pass: check the values, and take the sample on which the noise is measured."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices
from .._core.image import Crop, Image, Window, check_finite
from .._noise.blocks import block_shape
from .._noise.drawing import is_drawing
from .._noise.measure import Sample
from .tiling import Runner, Tiling

#: The sample is this share of the pixels, within these bounds; a smaller image is its own sample. With several
#: channels, which each say something of the noise, it has fewer.
SAMPLE_SHARE, SAMPLE_PIXELS = 1 / 25, (40_000, 200_000)
#: The pixels in each of its patches, by number of axes.
PATCH_PIXELS = {1: 1024, 2: 1024, 3: 24**3}
#: The thumbnail has about this many cells along each axis.
THUMBNAIL_CELLS = {1: 256, 2: 32, 3: 16}


class Findings(NamedTuple):
    patches: Floats
    sums: Floats  #: (1 + channels, *cells) the thumbnail's counts and sums
    lowest: Floats
    highest: Floats
    drawing: bool


def survey(image: Image, tiling: Tiling, run: Runner) -> tuple[Sample, int, bool]:
    """Return the sample, the number of pixels that are not excluded, and whether the image is a drawing."""
    shape = image.shape
    patch = shape
    if math.prod(shape) > SAMPLE_PIXELS[0] or len(tiling.tiles) > 1:
        patch = block_shape(tuple(int(np.diff(edges).min()) for edges in tiling.edges), PATCH_PIXELS[len(shape)])
    size = int(np.clip(SAMPLE_SHARE * math.prod(shape), *SAMPLE_PIXELS) / min(len(image.arrays.data), 3) ** 0.5)
    wanted = max(4, size // math.prod(patch))
    cell = tuple(max(1, n // THUMBNAIL_CELLS[len(shape)]) for n in shape)
    share = min(wanted, -(-2 * wanted // len(tiling.tiles)))
    jobs = [(image.crop(tile.core), tile.core, shape, patch, share, cell) for tile in tiling.tiles]
    found = [findings for findings in run(_survey_tile, jobs) if findings is not None]
    if not found:
        blank = np.zeros((len(image.arrays.data), *[1] * len(shape)))
        return Sample(blank[:, None], blank, cell, blank.ravel(), blank.ravel()), 0, True
    patches = np.concatenate([findings.patches for findings in found], axis=1)
    if patches.shape[1] > wanted:
        patches = patches[:, _spread(_variety(patches[0]), wanted)]
    sums = np.sum([findings.sums for findings in found], axis=0)
    pixels, sums = (
        int(sums[0].sum()),
        sums[(slice(None), *(slice(n // side) for n, side in zip(shape, cell, strict=True)))],
    )
    thumbnail = sums[1:] / np.where(sums[0] > 0.5 * sums[0].max(), sums[0], np.nan)
    lowest, highest = np.min([f.lowest for f in found], axis=0), np.max([f.highest for f in found], axis=0)
    return (
        Sample(np.ascontiguousarray(patches), thumbnail, cell, lowest, highest),
        pixels,
        all(f.drawing for f in found),
    )


def _survey_tile(
    crop: Crop, window: Window, shape: tuple[int, ...], patch: tuple[int, ...], wanted: int, cell: tuple[int, ...]
) -> Findings | None:
    values = crop.read()
    flat = values.reshape(len(values), -1)
    lowest, highest = np.fmin.reduce(flat, axis=1), np.fmax.reduce(flat, axis=1)
    if np.isnan(lowest[0]):
        return None
    check_finite(lowest, highest)
    return Findings(
        _patches(values, patch, wanted), _cell_sums(values, window, shape, cell), lowest, highest, is_drawing(values)
    )


def _variety(patches: Floats) -> Floats:
    """How much each patch can tell of the noise: the neighbours that differ, and a little for any valid pixel."""
    axes = tuple(range(1, patches.ndim))
    differ = (patches[..., 1:] > patches[..., :-1]).sum(axes) + (patches[..., 1:] < patches[..., :-1]).sum(axes)
    return differ + 1e-3 * (~np.isnan(patches)).sum(axes)


def _spread(variety: Floats, wanted: int) -> Indices:
    """Choose among the more telling patches, evenly but on no lattice."""
    good = np.flatnonzero(variety >= 0.2 * variety.max())
    if len(good) <= wanted:
        return good
    return good[((np.arange(wanted) + np.arange(wanted) * 0.618 % 1) * len(good) / wanted).astype(int)]


def _patches(values: Floats, patch: tuple[int, ...], wanted: int) -> Floats:
    if patch == values.shape[1:]:
        return values[:, None]
    starts = [np.linspace(0, n - p, -(-n // p)).astype(int) for n, p in zip(values.shape[1:], patch, strict=True)]
    corners = np.stack(np.meshgrid(*starts, indexing="ij")).reshape(len(patch), -1)
    windows = np.lib.stride_tricks.sliding_window_view(values, patch, axis=tuple(range(1, values.ndim)))
    chosen = corners[:, _spread(np.ones(corners.shape[1]), wanted)]
    variety = _variety(windows[(0, *chosen)])
    if variety.min() < 0.2 * variety.max() or variety.max() < 0.1 * math.prod(
        patch
    ):  # masked or blank: look everywhere
        chosen = corners[:, _spread(_variety(windows[(0, *corners)]), wanted)]
    return windows[(slice(None), *chosen)]


def _cell_sums(values: Floats, window: Window, shape: tuple[int, ...], cell: tuple[int, ...]) -> Floats:
    """This tile's part in the counts and sums of the thumbnail's cells."""
    owners = [np.arange(s.start, s.stop) // side for s, side in zip(window, cell, strict=True)]
    starts = [np.flatnonzero(np.diff(owner, prepend=-1)) for owner in owners]

    def reduce(array: Floats) -> Floats:
        for axis in reversed(range(len(cell))):
            with np.errstate(over="ignore"):  # a no-data value may be the largest float; `Units` clips the sum
                array = np.add.reduceat(array, starts[axis], axis=axis + 1, dtype=float)
        return array

    sums = reduce(values)
    if np.isnan(sums).any():
        valid = ~np.isnan(values[:1])
        sizes, sums = reduce(valid), reduce(np.where(valid, values, 0))
    else:
        sides = (np.diff(s, append=len(o)) for s, o in zip(starts, owners, strict=True))
        sizes = functools.reduce(np.multiply.outer, sides)[None]
    whole = np.zeros((1 + len(values), *(-(-n // side) for n, side in zip(shape, cell, strict=True))))
    whole[(slice(None), *(slice(owner[0], owner[-1] + 1) for owner in owners))] = np.concatenate([sizes, sums])
    return whole
