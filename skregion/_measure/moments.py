"""What is summed over the pixels of each label, in a form that can be pooled over tiles without loss of precision."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Indices
from .._core.image import Crop, Window, check_finite
from .._tiling.tiling import shape_of, within

#: With more channels than this, their variances are kept but not their covariances.
MOST_COVARIANCES = 16


class Moments(NamedTuple):
    """The means and scatter of several variables in groups of pixels. The last axis of each array counts the groups."""

    size: Floats  #: in pixels
    unit: Floats  #: (variables, groups) a power of two near the largest value, so that squares stay in range
    mean: Floats  #: (variables, groups) in that unit, and 0 for an empty group
    scatter: Floats  #: (pairs, groups) the sums of products about the means, for the `pairs_of` the variables


class Sums(NamedTuple):
    """All that a table needs to know of each label. The last axis of each array counts the labels."""

    label: NDArray[Any]
    low: Indices  #: (axes, labels) the bounding box's first pixel
    high: Indices  #: and its last
    links: Floats  #: (directions, labels) the pixels whose neighbour in that direction has the same label
    position: Moments
    value: Moments


def pairs_of(variables: int) -> list[tuple[int, int]]:
    """The products that `Moments` keeps: the squares, then the rest of the upper triangle."""
    others = itertools.combinations(range(variables), 2) if variables <= MOST_COVARIANCES else ()
    return [*((k, k) for k in range(variables)), *others]


def directions_of(ndim: int) -> list[tuple[int, ...]]:
    """One of each pair of opposite steps to a pixel's neighbours, the diagonal ones included."""
    return [step for step in itertools.product((-1, 0, 1), repeat=ndim) if step > (0,) * ndim]


def sum_tile(crop: Crop, core: Window, padded: Window) -> Sums:
    """Sum the values of a tile's `core`, by the labels in ``crop.init``. Those cover `padded`, one pixel more."""
    around = np.zeros([length + 2 for length in shape_of(core)], crop.init.dtype.newbyteorder("="))
    around[within(padded, tuple(slice(s.start - 1, s.stop + 1) for s in core))] = np.ma.filled(crop.init, 0)
    if around.min() < 0:
        raise ValueError("labels holds negative values; number the regions from 1, with 0 for what is not measured")

    def shifted(step: tuple[int, ...]) -> NDArray[Any]:
        return around[tuple(slice(1 + k, length - 1 + k) for k, length in zip(step, around.shape, strict=True))]

    # Work on runs of one label along the rows, which are far fewer than the pixels.
    labels = shifted((0,) * around.ndim)
    changes = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=changes[..., 1:])
    starts = np.flatnonzero(changes)
    lengths, first = np.diff(starts, append=labels.size), np.unravel_index(starts, labels.shape)
    label, group = np.unique(labels[first], return_inverse=True)
    low = np.array(first) + [[s.start] for s in core]
    high = low.copy()
    high[-1] += lengths - 1
    scatter = np.zeros((len(pairs_of(len(low))), len(starts)))
    scatter[len(low) - 1] = (lengths**3.0 - lengths) / 12  # that of consecutive integers
    links = (np.add.reduceat((labels == shifted(d)).ravel(), starts, dtype=np.int32) for d in directions_of(len(low)))
    values = crop.read().reshape(-1, labels.size)
    return Sums(
        label,
        _extreme(np.minimum, group, low),
        _extreme(np.maximum, group, high),
        np.array([np.bincount(group, row) for row in links]),
        _pool(group, Moments(lengths.astype(float), np.ones(low.shape), (low + high) / 2, scatter)),
        _moments_of(values, (labels != 0).ravel() & ~np.isnan(values[0]), group, starts, lengths),
    )


def pool(tiles: Sequence[Sums]) -> Sums:
    """Put together the sums of the tiles, and drop label 0."""
    names = np.concatenate([tile.label for tile in tiles])
    kept = np.flatnonzero(names)
    label, group = np.unique(names[kept], return_inverse=True)

    def joined(parts: Sequence[Any]) -> Any:
        return np.concatenate(parts, axis=-1)[..., kept]

    _, low, high, links, *moments = zip(*tiles, strict=True)
    return Sums(
        label,
        _extreme(np.minimum, group, joined(low)),
        _extreme(np.maximum, group, joined(high)),
        _total(group, joined(links)),
        *(_pool(group, Moments(*map(joined, zip(*parts, strict=True)))) for parts in moments),
    )


def _moments_of(values: Floats, valid: NDArray[np.bool_], group: Indices, starts: Indices, lengths: Indices) -> Moments:
    """From pixels that lie in runs, in two passes so that a large offset costs no precision."""

    def total(row: NDArray[Any]) -> Floats:
        return _total(group, np.add.reduceat(row, starts, dtype=float)[None])[0]

    values, count = np.where(valid, values, 0.0), total(valid)
    peak = _extreme(np.maximum, group, np.array([np.maximum.reduceat(abs(row), starts) for row in values]))
    check_finite(peak)
    unit = np.ldexp(0.5, np.frexp(np.maximum(peak, np.finfo(float).tiny))[1])
    mean = np.empty_like(unit)
    for channel, row in enumerate(values):
        row /= unit[channel][group].repeat(lengths)
        mean[channel] = total(row) / np.maximum(count, 1)
        np.subtract(row, mean[channel][group].repeat(lengths), out=row, where=valid)
    return Moments(count, unit, mean, np.array([total(values[i] * values[j]) for i, j in pairs_of(len(values))]))


def _pool(group: Indices, parts: Moments) -> Moments:
    """The scatter of a union is that of its parts, plus that of their means."""
    unit = _extreme(np.maximum, group, parts.unit)
    count, scale = _total(group, parts.size[None])[0], parts.unit / unit[:, group]
    mean = _total(group, parts.size * scale * parts.mean) / np.maximum(count, 1)
    offset = scale * parts.mean - mean[:, group]
    first, second = np.transpose(pairs_of(len(unit)))
    products = parts.scatter * scale[first] * scale[second] + parts.size * offset[first] * offset[second]
    return Moments(count, unit, mean, _total(group, products))


def _total(group: Indices, rows: Floats) -> Floats:
    return np.array([np.bincount(group, row) for row in rows], float)


def _extreme(which: np.ufunc, group: Indices, rows: NDArray[Any]) -> NDArray[Any]:
    out = np.empty((len(rows), group.max(initial=-1) + 1), rows.dtype)
    for target, row in zip(out, rows, strict=True):
        target[group] = row
        which.at(target, group, row)
    return out
