"""Coarser copies and small samples of an image whose channels come first, and which is NaN where it is excluded."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


def block_sums(values: NDArray[Any], factors: Sequence[int]) -> NDArray[Any]:
    """Add up blocks of pixels along the last axes, whose lengths the `factors` must divide."""
    for axis, factor in enumerate(factors, -len(factors)):
        if factor > 1:
            parts = [values.swapaxes(0, axis)[start::factor].swapaxes(0, axis) for start in range(factor)]
            values = sum(parts[1:], parts[0])
    return values


def block_means(values: NDArray[Any], factors: Sequence[int]) -> NDArray[Any]:
    """The mean of each block's included pixels, or NaN if it has none."""
    included = values[0] == values[0]
    with np.errstate(invalid="ignore"):
        return block_sums(np.where(included, values, 0), factors) / block_sums(included.astype(values.dtype), factors)


def spaced(length: int, count: int) -> NDArray[np.intp]:
    """About `count` evenly spread places along an axis, which are the same places when the axis is reversed."""
    if length <= count:
        return np.arange(length)
    half = (np.arange(0.5, count / 2) * (length / count)).astype(np.intp)
    return np.union1d(half, length - 1 - half)


def lattice(shape: Sequence[int], pixels: float) -> list[NDArray[np.intp]]:
    """Places along each axis that together make a grid of about so many pixels."""
    places, left = {}, pixels
    for done, axis in enumerate(sorted(range(len(shape)), key=shape.__getitem__)):
        places[axis] = spaced(shape[axis], max(2, int(left ** (1 / (len(shape) - done)))))
        left /= len(places[axis])
    return [places[axis] for axis in range(len(shape))]


def pick(included: NDArray[np.bool_], count: int) -> NDArray[np.intp]:
    """About so many of the `included` pixels, from a lattice, as flat indices."""
    total = int(np.count_nonzero(included))
    if total <= count:
        return np.flatnonzero(included)
    places = np.ravel_multi_index(
        np.ix_(*lattice(included.shape, count * included.size / total)), included.shape
    ).ravel()
    places = places[included.ravel()[places]]
    # A regular pattern of included pixels may slip through the lattice.
    return places if 4 * len(places) >= count else np.flatnonzero(included)[spaced(total, count)]


def sample_with_steps(values: NDArray[Any], pixels: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """About so many included pixels, and their differences from their included neighbours, as (channels, samples)."""
    shape = values.shape[1:]
    flat, places = values.reshape(len(values), -1), pick(values[0] == values[0], pixels)
    sample, steps, coordinates = flat.take(places, 1), [], np.unravel_index(places, shape)
    for axis, way in itertools.product(range(len(shape)), (-1, 1)):
        within = coordinates[axis] != (0 if way < 0 else shape[axis] - 1)
        steps.append(flat.take(places[within] + way * int(np.prod(shape[axis + 1 :])), 1) - sample.compress(within, 1))
    differences = np.concatenate(steps, 1)
    return sample, differences.compress(differences[0] == differences[0], 1)


def with_neighbours(values: NDArray[Any], count: int) -> NDArray[Any]:
    """(1 + 2 * axes, channels, samples): about so many included pixels, and their neighbours or else themselves."""
    shape, flat = values.shape[1:], values.reshape(len(values), -1)
    places = pick(values[0] == values[0], count)
    at, offsets = np.array(np.unravel_index(places, shape)), np.eye(len(shape), dtype=int)[..., None]
    found = np.array(
        [flat.take(np.ravel_multi_index(tuple(at + o), shape, "clip"), 1) for o in (0, *offsets, *-offsets)]
    )
    return np.where(found == found, found, found[0])
