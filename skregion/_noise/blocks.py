"""Cut sample patches into small blocks, most of which lie within one region."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

#: Pixels in a block whose skewness and kurtosis are measured.
BLOCK = 64


class Moments(NamedTuple):
    """One entry for each block of each channel."""

    size: Floats
    mean: Floats
    variance: Floats
    skewness: Floats
    kurtosis: Floats

    @property
    def usable(self) -> NDArray[np.bool_]:
        """The blocks that vary and are not mostly excluded."""
        return (self.variance > 1e-24) & (self.size >= max(4, self.size.max() / 2))


def block_shape(shape: tuple[int, ...], pixels: int) -> tuple[int, ...]:
    """The most nearly cubic block of about this many pixels that fits in `shape`."""
    sides, left = list(shape), float(pixels)
    for rank, axis in enumerate(sorted(range(len(shape)), key=shape.__getitem__)):
        sides[axis] = min(shape[axis], round(left ** (1 / (len(shape) - rank))))
        left /= sides[axis]
    return tuple(sides)


def blocks(patches: Floats, side: tuple[int, ...]) -> Floats:
    """Cut (channels, patches, *spatial) into (channels, patches, *blocks, *side)."""
    counts = [n // s for n, s in zip(patches.shape[2:], side, strict=True)]
    cropped = patches[tuple(map(slice, (*patches.shape[:2], *(c * s for c, s in zip(counts, side, strict=True)))))]
    split = cropped.reshape(*patches.shape[:2], *(k for pair in zip(counts, side, strict=True) for k in pair))
    return split.transpose(0, 1, *range(2, split.ndim, 2), *range(3, split.ndim, 2))


def block_moments(patches: Floats, side: tuple[int, ...]) -> Moments:
    """The moments of the pixels that are not NaN in each block."""
    values = blocks(patches, side).reshape(-1, math.prod(side))
    missing = np.isnan(values)
    size, centred = values.shape[1] - missing.sum(1, dtype=float), np.where(missing, 0, values)
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = centred.sum(1) / size
        centred -= mean[:, None]
        centred[missing] = 0
        squares = centred * centred
        variance, third, fourth = (
            np.einsum("ij,ij->i", *pair) / size for pair in ((centred, centred), (squares, centred), (squares, squares))
        )
        return Moments(size, mean, variance, third / variance**1.5, fourth / variance**2)


def adjacent_variances(patches: Floats, side: tuple[int, ...]) -> Floats:
    """Half the mean square difference between adjacent pixels in each block, in the order of `block_moments`."""
    differences = np.diff(blocks(patches, side))
    squares = differences.reshape(math.prod(differences.shape[: patches.ndim]), -1) ** 2
    return np.nansum(squares, 1) / np.maximum(2 * (~np.isnan(squares)).sum(1), 1)


def without_flat_blocks(patches: Floats) -> Floats:
    """Exclude saturated and padded areas, which say nothing of the noise elsewhere."""
    shape, side = patches.shape[2:], block_shape(patches.shape[2:], BLOCK)
    cut = blocks(patches, side)
    pixels = cut.reshape(*cut.shape[: patches.ndim], -1)
    flat = (np.fmax.reduce(pixels, -1) == np.fmin.reduce(pixels, -1)).all(0) & (
        (~np.isnan(pixels[0])).sum(-1) > BLOCK / 4
    )
    if not flat.any():
        return patches
    nearest = (np.minimum(np.arange(n) // s, n // s - 1) for n, s in zip(shape, side, strict=True))
    left = np.where(flat[(slice(None), *np.ix_(*nearest))], np.nan, patches)
    return patches if np.isnan(left).all() else left
