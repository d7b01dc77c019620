"""Make regions obey markers: part those that hold several, and join neighbours that hold the same.

A region with several markers is cut into small pieces that follow its edges. These merge into zones, wherever the
border between them could be noise. A zone with several markers shows no border, so each piece goes to the nearest
marker. The zones with none then join their likeliest neighbours. All but the first step work on the graph of pieces,
so tiles need not agree on anything.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.arrays import Floats, Ints
from .._core.graph import Graph, rename, unite
from .._core.image import Crop, Image
from .._tiling.partition import Packed, Partition, Pieces, View, describe_core
from .._tiling.tiling import Runner, Tile
from .engine.merge import STRICT, merge, significance
from .joining import join_likeliest
from .pipeline.problem import Problem

#: The deviation of the Gaussian through which edges are seen, in pixels. Raising it gives fewer, larger pieces.
EDGE_SCALE = 1.0
#: Where the image is wholly flat, pieces are cubes of this many pixels a side.
FLAT_SIDE = 3
#: The depth of the dimples that make those cubes, in deviations of the noise: too little to move any real edge.
DIMPLE = 1e-4


def obey_markers(
    image: Image, markers: Any, problem: Problem, partition: Partition, run: Runner
) -> tuple[Partition, Ints]:
    """Return the corrected partition and each region's tag: its marker's rank from 1, or 0 if it holds none."""
    tiles = partition.tiling.tiles
    jobs = [
        (Crop(None, None, markers[tile.core]), pieces.labels, partition.regions_of(index))
        for index, (tile, pieces) in enumerate(zip(tiles, partition.pieces, strict=True))
    ]
    regions, held = np.unique(np.hstack(run(_find_tile, jobs)), axis=1)
    values, ranks = np.unique(held, return_inverse=True)
    tags = np.zeros(partition.count + 1, np.int32)
    tags[regions] = ranks + 1
    contested = np.bincount(regions, minlength=len(tags)) > 1
    if contested.any():
        marked = image._replace(arrays=image.arrays._replace(init=markers))
        partition, tags = _part(marked, values, problem, partition, np.where(contested, -1, tags), run)
    first, second = tags[partition.graph.pairs].T
    lookup = unite(len(tags), partition.graph.pairs[(first == second) & (first > 0)])
    return partition.renamed(lookup), _carried(tags, lookup)


def _carried(tags: Ints, lookup: Ints) -> Ints:
    """The tags of unions whose members have one tag or none."""
    carried = np.zeros(lookup.max() + 1, np.int32)
    np.maximum.at(carried, lookup, tags)
    return carried


def _read(markers: Any) -> NDArray[np.int64]:
    return np.ma.filled(markers, 0).astype(np.int64)


def _find_tile(crop: Crop, packed: Packed, regions: Ints) -> NDArray[np.int64]:
    """The pairs of a region and a marker that occur, as two rows."""
    labels, markers = packed.unpack(regions), _read(crop.init)
    said = (markers != 0) & (labels != 0)
    pairs = np.stack([labels[said], markers[said]])
    return np.unique(pairs[:, np.diff(pairs, prepend=0).any(0)], axis=1)


def _part(
    image: Image, values: NDArray[np.int64], problem: Problem, whole: Partition, known: Ints, run: Runner
) -> tuple[Partition, Ints]:
    """Share out the regions whose `known` tag is -1 among their markers. Return the partition and its tags."""
    views, rules = [whole.view(index) for index in range(len(whole.pieces))], problem.rules()
    jobs = [
        (image.crop(tile.padded), problem, tile, view, known[view.regions] < 0, values)
        for tile, view in zip(whole.tiling.tiles, views, strict=True)
    ]
    pieces, graphs, *columns = zip(*run(_divide_tile, jobs), strict=True)
    parents, tags, centres = (np.concatenate([parts[0][:1], *(part[1:] for part in parts)]) for parts in columns)
    partition = Partition.stitch(whole.tiling, pieces, graphs, problem.face_areas)
    table, pairs, sums = partition.graph
    inner = parents[pairs[:, 0]] == parents[pairs[:, 1]]
    contested = inner & (known[parents[pairs[:, 0]]] < 0)
    graph = Graph(table, pairs[contested], sums[contested])

    zones = merge(graph, significance(rules, STRICT)).lookup
    flat = graph.pairs[zones[graph.pairs[:, 0]] == zones[graph.pairs[:, 1]]]
    tags = _nearest(flat, centres / problem.face_areas, tags)  # a pixel is long where its face is small
    shares = unite(len(tags), flat[tags[flat[:, 0]] == tags[flat[:, 1]]])
    lookup = join_likeliest(rules, rename(graph, shares), _carried(tags, shares), lambda _, held: held.min(1) == 0)
    tags = np.where(known[parents] < 0, _carried(tags, lookup[shares])[lookup[shares]], known[parents])
    lookup = unite(len(tags), pairs[inner & (tags[pairs[:, 0]] == tags[pairs[:, 1]])])
    return partition.renamed(lookup), _carried(tags, lookup)


def _nearest(pairs: Ints, centres: Floats, tags: Ints) -> Ints:
    """Give each piece the tag that is nearest by a path through `pairs`, or 0 if there is no path to one."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    lengths = np.linalg.norm(centres[pairs[:, 0]] - centres[pairs[:, 1]], axis=1)
    paths = csr_array((lengths, tuple(pairs.T)), shape=(len(tags), len(tags)))
    sources = dijkstra(paths, directed=False, indices=np.flatnonzero(tags), min_only=True, return_predecessors=True)[2]
    return tags[sources.clip(0)]


def _divide_tile(
    crop: Crop, problem: Problem, tile: Tile, view: View, contested: NDArray[np.bool_], values: NDArray[np.int64]
) -> tuple[Pieces, Graph, Ints, Ints, Floats]:
    """Cut the contested regions into pieces with one marker or none. Also give each piece's region, tag and centre."""
    base = view.paint(problem.base(crop, tile.padded))
    labels, markers = base.grid.inside(base.labels), _read(crop.init)
    inside = contested[labels]
    parents, tags = np.arange(len(view.regions)), np.zeros(len(view.regions), np.int32)
    if inside.any():
        planes = base.grid.inside(base.stats)[1:]
        levels = problem.model.levels
        basins = _basins(planes[:levels] if levels else (plane / (plane.std() or 1.0) for plane in planes), inside)
        ranks = np.where(markers[inside] != 0, values.searchsorted(markers[inside]) + 1, 0)
        places = np.unique(basins[inside].astype(np.int64) << 32 | labels[inside], return_inverse=True)[1]
        _, firsts, codes = np.unique(places << 32 | ranks, return_index=True, return_inverse=True)
        parents, tags = np.append(parents, labels[inside][firsts]), np.append(tags, ranks[firsts])
        labels[inside] = codes + len(view.regions)
    pieces, graph, origins, _ = describe_core(base, tile, problem.shape, problem.face_areas)
    owners = pieces.labels.unpack(np.arange(len(origins)))
    sums = [np.bincount(owners.ravel(), np.broadcast_to(axis, owners.shape).ravel()) for axis in np.ogrid[tile.core]]
    centres = np.transpose(sums) / np.maximum(graph.table[:, :1], 1)
    return pieces, graph, view.regions[parents[origins]], tags[origins].astype(np.int32), centres


def _basins(planes: Any, inside: NDArray[np.bool_]) -> Ints:
    """The catchment basins of the gradient's magnitude, whose borders lie where the image is steepest."""
    from scipy.ndimage import gaussian_gradient_magnitude
    from skimage.segmentation import watershed

    steepness = np.sqrt(sum(gaussian_gradient_magnitude(plane, EDGE_SCALE) ** 2 for plane in planes))
    dimples = abs(np.indices(inside.shape, np.int32) % FLAT_SIDE - FLAT_SIDE // 2).sum(0)
    return watershed(steepness + DIMPLE * dimples, mask=inside)
