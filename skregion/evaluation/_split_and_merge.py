"""Quadtree split-and-merge, the baseline of the paper's section 4."""

from typing import Any

import numpy as np
import skimage.measure

from skregion._core.jit import inline, kernel

from ._faces import border_faces
from ._input import channels_last

_SPLIT_SHARE = 0.5  # of the threshold: merging can undo a needless split, but cannot supply a missing one
_MERGE_SHARES = (0.25, 0.35, 0.5, 0.7, 1.0)  # rising limits, so that the most alike regions merge first


def split_and_merge(
    image: Any, threshold: float, *, channel_axis: int | str | None = "auto", mask: Any = None
) -> np.ndarray:
    r"""Split an image into homogeneous quadtree cells, then merge neighbours while their union stays homogeneous.

    Parameters
    ----------
    image : array_like
        With 1, 2 or 3 spatial axes, and channels if it has any.
    threshold : float
        In the image's units: the greatest contrast (see Notes) that a merge may erase. Five to ten deviations of the
        noise is a good start.
    channel_axis, mask
        As for `skregion.segment`.

    Returns
    -------
    labels : ndarray of intp
        Face-connected regions 1..K in raster order, and 0 for excluded pixels.

    Notes
    -----
    The contrast of two regions is the root of the squared error that merging them adds,

    .. math:: \lVert m_a - m_b \rVert \sqrt{n_a n_b / (n_a + n_b)}

    for means :math:`m` and sizes :math:`n`. Unlike a range or a plain difference of means, it lets large regions be
    told apart below the noise. A cell is split if the contrast among its children is above half the threshold, or if
    one of them is split. Borders never move: they follow the cells' edges.

    Examples
    --------
    >>> split_and_merge([[0, 1, 9], [1, 0, 8]], threshold=4)
    array([[1, 1, 2],
           [1, 1, 2]])
    """
    if not threshold >= 0:
        raise ValueError(f"threshold must be 0 or more, in the image's units; got {threshold}.")
    values, included = channels_last(image, channel_axis, mask)
    cells = _split(values, included, _SPLIT_SHARE * threshold)
    # A mask can cut a cell in two, and its parts must not be joined across the gap.
    return merge_regions(values, skimage.measure.label(cells * included, connectivity=1), threshold)


def _split(values: np.ndarray, included: np.ndarray, threshold: float) -> np.ndarray:
    """A distinct positive number for each leaf of the quadtree (octree), at every one of its pixels."""
    ndim = included.ndim
    children = tuple(range(1, 2 * ndim, 2))

    def grouped(grid: np.ndarray) -> np.ndarray:
        padded = np.pad(grid, [(0, n % 2) for n in grid.shape[:ndim]] + [(0, 0)])
        return padded.reshape(*(k for n in padded.shape[:ndim] for k in (n // 2, 2)), -1)

    def total(groups: np.ndarray) -> np.ndarray:
        for axis in reversed(children):  # much quicker than a sum over several short axes
            first, second = np.moveaxis(groups, axis, 0)
            groups = first + second
        return groups

    sizes = included[..., None].astype(float)
    sums, splits = values * sizes, [np.zeros(sizes.shape, bool)]
    while sizes.size > 1:
        child_sizes, child_sums = grouped(sizes), grouped(sums)
        sizes, sums = total(child_sizes), total(child_sums)
        offsets = child_sums / np.maximum(child_sizes, 1) - np.expand_dims(sums / np.maximum(sizes, 1), children)
        added_error = total(child_sizes * offsets**2).sum(axis=-1, keepdims=True)
        splits.append((np.sqrt(added_error) > threshold) | total(grouped(splits[-1])))

    cells = np.ones((1,) * ndim, np.intp)
    for split, finer in zip(splits[:0:-1], splits[-2::-1], strict=True):
        parents = np.ix_(*(np.arange(length) // 2 for length in finer.shape[:ndim]))
        fresh = cells.max() + 1 + np.arange(finer.size).reshape(finer.shape[:ndim])
        cells = np.where(split[..., 0][parents], fresh, cells[parents])
    return cells


def merge_regions(values: np.ndarray, labels: np.ndarray, threshold: float) -> np.ndarray:
    """Merge neighbouring `labels` until all differ by more than `threshold`. Label 0 stays excluded."""
    flat = labels.ravel().astype(np.intp)
    sizes = np.bincount(flat).astype(float)
    sums = np.column_stack([np.bincount(flat, channel.ravel()) for channel in np.moveaxis(values, -1, 0)])
    means = sums / np.maximum(sizes, 1)[:, None]
    parent = np.arange(len(sizes))
    a, b = (flat[side] for side in border_faces(labels))
    for share in _MERGE_SHARES:
        merged = True
        while merged:
            pairs = np.sort((np.minimum(a, b) * len(sizes) + np.maximum(a, b))[a != b])
            a, b = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(sizes))
            contrasts = np.empty(len(a))
            _measure(a, b, sizes, means, contrasts)
            weak = np.flatnonzero(contrasts <= share * threshold)
            weak = weak[np.argsort(contrasts[weak], kind="stable")]
            merged = _merge(a[weak], b[weak], sizes, means, parent, float(share * threshold))
            a, b = parent[a], parent[b]
    return skimage.measure.label(parent[labels], connectivity=1).astype(np.intp)


@inline
def _contrast(a: int, b: int, sizes: np.ndarray, means: np.ndarray) -> float:
    squares = 0.0
    for channel in range(means.shape[1]):
        squares += (means[a, channel] - means[b, channel]) ** 2
    return np.sqrt(squares * sizes[a] * sizes[b] / (sizes[a] + sizes[b]))


@inline
def _root(parent: np.ndarray, region: int) -> int:
    while parent[region] != region:
        parent[region] = parent[parent[region]]
        region = parent[region]
    return region


@kernel
def _measure(first: np.ndarray, second: np.ndarray, sizes: np.ndarray, means: np.ndarray, out: np.ndarray) -> None:
    for pair in range(len(first)):
        out[pair] = _contrast(first[pair], second[pair], sizes, means)


@kernel
def _merge(
    first: np.ndarray, second: np.ndarray, sizes: np.ndarray, means: np.ndarray, parent: np.ndarray, limit: float
) -> bool:
    """Merge each pair that is within `limit` when its turn comes, and point every region at its root."""
    merged = False
    for pair in range(len(first)):
        a, b = _root(parent, first[pair]), _root(parent, second[pair])
        if a != b and _contrast(a, b, sizes, means) <= limit:
            parent[b], merged = a, True
            sizes[a] += sizes[b]
            for channel in range(means.shape[1]):
                means[a, channel] += (means[b, channel] - means[a, channel]) * sizes[b] / sizes[a]
    for region in range(len(parent)):
        parent[region] = _root(parent, region)
    return merged
