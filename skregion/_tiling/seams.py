"""Join labels that were found tile by tile, where two tiles agree on what crosses the seam between them."""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Indices, Ints
from .._core.graph import runs_of, unite
from .tiling import Tile, Tiling


class Cored(NamedTuple):
    """The labels of a tile's core, compressed, with what is needed to join them to its neighbours'."""

    data: bytes  #: the lengths and labels of its runs
    shape: tuple[int, ...]
    sizes: Indices  #: of each label, within the core
    firsts: Indices  #: each label's first pixel, as a flat index into the image
    seams: dict[tuple[int, int], Ints]  #: the planes on either side of each seam, by axis and direction

    @classmethod
    def of(cls, labels: Ints, tile: Tile, shape: tuple[int, ...]) -> Cored:
        """From the labels of the padded tile. A negative one is background, across which its opposite is joined."""
        core, seams, labels = labels[tile.inner].clip(0), {}, abs(labels)
        for axis, span in enumerate(tile.inner):
            for direction, edge in (-1, span.start), (1, span.stop):
                if 0 < edge < labels.shape[axis]:
                    seams[axis, direction] = labels[
                        (*tile.inner[:axis], slice(edge - 1, edge + 1), *tile.inner[axis + 1 :])
                    ].flatten()
        runs, count = runs_of(core.ravel()), labels.max() + 1
        places = [
            k + span.start for k, span in zip(np.unravel_index(runs.bounds[:-1], core.shape), tile.core, strict=True)
        ]
        firsts, lengths = np.full(count, np.iinfo(np.intp).max), np.diff(runs.bounds)
        np.minimum.at(firsts, runs.labels, np.ravel_multi_index(places, shape))
        data = zlib.compress(np.array([lengths, runs.labels], np.int32).data, int(bool(seams)))
        return cls(data, core.shape, np.bincount(runs.labels, lengths, count).astype(np.intp), firsts, seams)


def number(tiling: Tiling, least: float, tiles: Sequence[Cored]) -> list[Indices]:
    """For each tile, what its labels become: from 1 in raster order, or 0 with fewer than the `least` pixels."""
    starts, pairs = np.cumsum([0, *(len(each.sizes) for each in tiles)]), [np.zeros((0, 2), np.int64)]
    for index, (tile, cored) in enumerate(zip(tiling.tiles, tiles, strict=True)):
        pairs.append(np.array([[0, starts[index]]]))
        for axis in (axis for axis, direction in cored.seams if direction > 0):
            other = tiling.index[tuple(k + (a == axis) for a, k in enumerate(tile.position))]
            pairs.append(_agreed(cored.seams[axis, 1], tiles[other].seams[axis, -1]) + starts[[index, other]])
    groups = unite(int(starts[-1]), np.concatenate(pairs).astype(np.int32))
    sizes = np.bincount(groups, np.concatenate([each.sizes for each in tiles]))
    firsts = np.full(len(sizes), np.iinfo(np.intp).max)
    np.minimum.at(firsts, groups, np.concatenate([each.firsts for each in tiles]))
    kept, names = 1 + np.flatnonzero(sizes[1:] >= max(1, least)), np.zeros(len(sizes), np.intp)
    names[kept[np.argsort(firsts[kept])]] = np.arange(1, len(kept) + 1)
    return np.split(names[groups], starts[1:-1])


def _agreed(ours: Ints, theirs: Ints) -> NDArray[Any]:
    """The pairs of labels that share over half of the smaller one's pixels."""
    both, base = (ours > 0) & (theirs > 0), int(theirs.max()) + 1
    codes, shared = np.unique(ours[both].astype(np.int64) * base + theirs[both], return_counts=True)
    a, b = np.divmod(codes, base)
    return np.stack([a, b], 1)[2 * shared > np.minimum(np.bincount(ours)[a], np.bincount(theirs)[b])]


def unpack(cored: Cored, lookup: Indices) -> Indices:
    lengths, labels = np.frombuffer(zlib.decompress(cored.data), np.int32).reshape(2, -1)
    return lookup[labels].repeat(lengths).reshape(cored.shape)
