"""The first pass: check the values, and take the sample on which the noise is measured."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices
from .._core.image import Crop, Image, Window, check_finite
from .._noise.blocks import block_shape
from .._noise.drawing import is_drawing
from .._noise.measure import Sample
from .tiling import Runner, Tiling

#: The sample is this share of the pixels. With several channels, which each say something of the noise, it has fewer.
SAMPLE_SHARE = 1 / 25
#: It has at least this many pixels, and a smaller image is its own sample.
LEAST_SAMPLE = 40_000
#: It has at most this many.
MOST_SAMPLE = 200_000
#: The pixels in each of its patches, by number of axes.
PATCH_PIXELS = {1: 1024, 2: 1024, 3: 24**3}
#: A patch tells of the noise if this share of its neighbours differ.
TELLING = 0.1
#: Steps along each axis whose multiples spread evenly over the unit interval, on no lattice.
_IRRATIONALS = np.array([0.7548776662, 0.5698402910, 0.4142135624])
#: The thumbnail has about this many cells along each axis.
THUMBNAIL_CELLS = {1: 256, 2: 32, 3: 16}


class Findings(NamedTuple):
    patches: Floats
    ranks: Floats  #: the sample takes the patches of lowest rank
    sums: Floats  #: (1 + channels, *cells) the thumbnail's counts and sums
    lowest: Floats
    highest: Floats
    drawing: bool


def survey(image: Image, tiling: Tiling, run: Runner) -> tuple[Sample, int, bool]:
    """Return the sample, the number of pixels that are not excluded, and whether the image is a drawing."""
    shape = image.shape
    patch = shape
    if math.prod(shape) > LEAST_SAMPLE or len(tiling.tiles) > 1:
        patch = block_shape(tuple(int(np.diff(edges).min()) for edges in tiling.edges), PATCH_PIXELS[len(shape)])
    size = int(
        np.clip(SAMPLE_SHARE * math.prod(shape), LEAST_SAMPLE, MOST_SAMPLE) / min(len(image.arrays.data), 3) ** 0.5
    )
    wanted = max(4, size // math.prod(patch))
    cell = tuple(max(1, n // THUMBNAIL_CELLS[len(shape)]) for n in shape)
    jobs = [(image.crop(tile.core), tile.core, shape, patch, wanted, cell) for tile in tiling.tiles]
    found = [findings for findings in run(_survey_tile, jobs) if findings is not None]
    if not found:
        blank = np.zeros((len(image.arrays.data), *[1] * len(shape)))
        return Sample(blank[:, None], blank, cell, blank.ravel(), blank.ravel()), 0, True
    ranks = np.concatenate([findings.ranks for findings in found])
    patches = np.concatenate([findings.patches for findings in found], axis=1)[:, _lowest(ranks, wanted)]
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
    share = -(-2 * wanted * values[0].size // math.prod(shape))
    return Findings(
        *_patches(values, window, shape, patch, min(wanted, share)),
        _cell_sums(values, window, shape, cell),
        lowest,
        highest,
        is_drawing(values),
    )


def _is_telling(patches: Floats) -> NDArray[np.bool_]:
    """Whether enough neighbours differ in each patch for it to tell of the noise."""
    differ = (patches[..., 1:] > patches[..., :-1]) | (patches[..., 1:] < patches[..., :-1])
    return differ.reshape(len(patches), -1).sum(1) > TELLING * patches[0].size


def _lowest(ranks: Floats, wanted: int) -> Indices:
    """The `wanted` lowest ranks, with those that tie with the last, up to as many again."""
    order = ranks.argsort(kind="stable")[: 2 * wanted]
    return order[ranks[order] <= ranks[order[:wanted][-1]]]


def _patches(
    values: Floats, window: Window, shape: tuple[int, ...], patch: tuple[int, ...], wanted: int
) -> tuple[Floats, Floats]:
    """The patches of lowest rank in a tile, and their ranks.

    A patch's rank follows from its distances to the image's centre. So an image that is flipped, transposed, a little
    larger or tiled otherwise has nearly the same sample. Those that tell little of the noise come last.
    """
    if patch == values.shape[1:]:
        return values[:, None], np.zeros(1)
    centres, firsts, sides = np.array([shape, [s.start for s in window], patch])[:, :, None]
    centres //= 2
    # A patch belongs to the tile that holds its middle, and is moved inside if it juts out.
    middles = [
        np.arange((n // 2 + p // 2 - s.start) % p, s.stop - s.start, p)
        for s, n, p in zip(window, shape, patch, strict=True)
    ]
    starts = np.stack(np.meshgrid(*middles, indexing="ij")).reshape(len(patch), -1) - sides // 2
    places = (starts + firsts - centres) // sides
    ranks = _IRRATIONALS[: len(patch)] @ np.sort(np.maximum(places, -1 - places), axis=0) % 1
    corners = starts.clip(0, np.array(values.shape[1:])[:, None] - sides)
    windows = np.lib.stride_tricks.sliding_window_view(values, patch, axis=tuple(range(1, values.ndim)))
    chosen = _lowest(ranks, wanted)
    if not _is_telling(windows[0, *corners[:, chosen]]).all():  # masked or blank: look everywhere
        every = windows[0, *corners]
        flat = every.reshape(len(every), -1)
        varied = np.fmax.reduce(flat, axis=1) > np.fmin.reduce(flat, axis=1)
        ranks = np.where(_is_telling(every), ranks, 1 + ~varied + np.isnan(flat).mean(1) + ranks * 1e-6)
        chosen = _lowest(ranks, wanted)
    return windows[:, *corners[:, chosen]], ranks[chosen]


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
