"""Where simulated objects lie: apart, in clumps, in heaps, in colonies, or in a sheet that fills the field."""

from typing import NamedTuple

import numpy as np
import scipy

from . import _bodies
from ._fields import Rng, Shape, between, chance, field, outlines, rotation, warped

#: For each species, how often it is drawn, and the least and greatest radius of its thick part, in pixels.
_SPECIES = {
    _bodies.ovals: (0.49, 2.5, 48),
    _bodies.crystals: (0.13, 3.5, 42),
    _bodies.rods: (0.14, 1.7, 13),
    _bodies.worms: (0.07, 1.5, 8),
    _bodies.branched: (0.07, 3, 16),
    _bodies.rings: (0.05, 2, 8),
    _bodies.leaves: (0.05, 3, 36),
}
#: By number of axes, the share of those greatest radii that a scene has room for.
_ROOM = {1: 1.5, 2: 1.0, 3: 0.33}
#: The most bodies that one scene tries to place.
_ATTEMPTS = 500


class Arrangement(NamedTuple):
    labels: np.ndarray  #: objects from 1, in the order in which they were laid down, and 0 between them
    level: np.ndarray  #: 0 along an object's middle and 1 on its own outline, even where another hides that
    radii: np.ndarray  #: of each label's thick part, in pixels
    radius: float  #: the usual one
    across: np.ndarray | None = None  #: each pixel's distance from its object's long axis, where that is known


def scattered(rng: Rng, shape: Shape, heaped: bool = False, nuclei: bool = False) -> Arrangement:
    """Bodies of one species or two: apart, pressed together, or `heaped` so that they hide each other.

    `nuclei` are small, oval and many.
    """
    ndim, kinds = len(shape), list(_SPECIES)
    shares = [0.7, 0.3] + [0] * 5 if heaped or ndim == 1 else [entry[0] for entry in _SPECIES.values()]
    shares = [0.76, 0.08, 0.08, 0.03, 0.03, 0.01, 0.01] if ndim == 3 else shares  # most volumes hold nuclei or grains
    shares = [1.0] + [0] * 6 if nuclei else shares
    first, second = (kinds[k] for k in rng.choice(len(kinds), 2, p=shares))
    low, high = _SPECIES[first][1], max(4, _SPECIES[first][2] * _ROOM[ndim])
    radius = (between(rng, low, high) * between(rng, low, high) ** 0.5) ** (2 / 3) * (1.3 if heaped else 1)
    radius = between(rng, 3, 13) if nuclei else radius
    species, compact = first(rng, ndim), first in (_bodies.ovals, _bodies.crystals)
    other = second(rng, ndim) if chance(rng, 0.15) and radius < _SPECIES[second][2] * _ROOM[ndim] else species
    volume = np.prod(2 * species(radius).extent) ** 0.7 * (2 * radius) ** (0.3 * ndim)
    count = int(
        np.clip(
            between(rng, 0.4 if heaped or nuclei else 0.07 * ndim**2 / 4, 5 * ndim / 2) * np.prod(shape) / volume,
            2,
            _ATTEMPTS,
        )
    )
    spread = rng.uniform(0.3, 0.65) if heaped else between(rng, 0.04, 0.45 if compact else 0.2)
    radii = radius * np.exp(spread * rng.normal(size=count))
    if compact and not nuclei and chance(rng, 0.1):  # two very unlike sizes
        radii = np.r_[rng.uniform(20, 55, rng.integers(1, 4)) * _ROOM[ndim], radii * between(rng, 3, 10) / radius]
    radii = np.sort(radii.clip(min(low, 2), 70 * _ROOM[ndim]))[::-1]
    bodies = [(species if chance(rng, 0.6) else other)(r) for r in radii]
    apart = ndim == 1 or (not heaped and chance(rng, 0.25 if compact else 0.45))
    overlap = 0 if apart else rng.uniform(0.03, 0.35) if compact else rng.uniform(0, 0.12)
    labels, level, kept, _ = _place(rng, shape, bodies, radius, overlap, heaped or (compact and chance(rng, 0.25)))
    if radius > 11 and ndim > 1 and not (heaped or nuclei) and chance(rng, 0.12):  # holes
        labels[(field(rng, shape, radius * rng.uniform(0.12, 0.25)) > rng.uniform(1.3, 2)) & (level < 0.8)] = 0
    return Arrangement(labels, level, np.r_[radius, radii[kept]], radius)


def simple(rng: Rng, shape: Shape) -> Arrangement:
    """Round bodies in chains and clumps, which only their necks or seams part; or stars, which lie apart."""
    ndim, round_ = len(shape), chance(rng, 0.75)
    radius = between(rng, 4, 40 * _ROOM[ndim]) if round_ else between(rng, 1.8, 7)
    species = (_bodies.balls if round_ else _bodies.stars)(rng, ndim)
    count = int(between(rng, 0.2, 2.5) * np.prod(shape) / ((2 if round_ else 6) * radius) ** ndim) + 4
    radii = radius * np.exp(rng.normal(0, between(rng, 0.01, 0.25), min(count, _ATTEMPTS)))
    overlap = rng.uniform(0.05, 0.45) * round_
    labels, level, kept, _ = _place(rng, shape, [species(r) for r in radii], radius, overlap, hiding=False)
    return Arrangement(labels, level, np.r_[radius, radii[kept]], radius)


def foliage(rng: Rng, shape: Shape) -> Arrangement:
    """Leaves or seeds that lie apart, and may have round holes."""
    ndim, radius = len(shape), between(rng, 5, 46)
    species = (_bodies.leaves if chance(rng, 0.9) else _bodies.ovals)(rng, ndim)
    radii = radius * np.exp(rng.normal(0, 0.12, int(between(rng, 0.3, 3) * np.prod(shape) / (3 * radius) ** ndim) + 3))
    labels, level, kept, across = _place(rng, shape, [species(r) for r in radii], radius, 0, hiding=False)
    inner = np.argwhere((labels > 0) & (level < 0.7))
    if len(inner) and chance(rng, 0.7):
        holes = scipy.spatial.KDTree(rng.permutation(inner)[: int(rng.uniform(0.5, 4) * len(kept)) + 1])
        distance, nearest = holes.query(np.argwhere(labels > 0))
        labels[labels > 0] *= distance > (radius * rng.uniform(0.08, 0.22, holes.n))[nearest].clip(1.2)
    return Arrangement(labels, level, np.r_[radius, radii[kept]], radius, across)


def lattice(rng: Rng, shape: Shape) -> Arrangement:
    """Like balls in rows, as in an array of wells or a crystal of beads: apart, touching or pressed together."""
    ndim, radius = len(shape), between(rng, 4, 24 * _ROOM[len(shape)] + 4)
    pitch, frame = 2 * radius * rng.uniform(0.8, 1.3), rotation(rng, ndim) if chance(rng, 0.5) else np.eye(ndim)
    side = int(2 * max(shape) / pitch) + 2
    sites = np.argwhere(np.ones((side,) * ndim)) - side / 2
    if chance(rng, 0.5):  # every second row sits in the hollows of the last
        sites[:, -1], sites[:, 0] = sites[:, -1] + sites[:, 0] // 1 % 2 / 2, sites[:, 0] * 0.87
    sites = (sites + rng.normal(0, between(rng, 0.005, 0.08), sites.shape)) @ frame * pitch + rng.uniform(0, shape)
    sites = sites[rng.random(len(sites)) < rng.choice([1, 1, 0.8, 0.5])]
    distance, nearest = scipy.spatial.KDTree(sites).query(np.moveaxis(np.indices(shape), 0, -1))
    level = np.float32(distance / radius).clip(0, 1)
    return Arrangement(np.int32(nearest + 1) * (level < 1), level, np.full(len(sites) + 1, radius), radius)


def _place(
    rng: Rng, shape: Shape, bodies: list[_bodies.Body], radius: float, overlap: float, hiding: bool
) -> tuple[np.ndarray, np.ndarray, list[int], np.ndarray]:
    """Lay each body down unless more than `overlap` of it is taken.

    Return the labels, the level, the bodies that were laid down, and the distance from their long axes.
    """
    ndim, sticky, aligned = len(shape), float(rng.choice([0, 0.5, 0.9])), float(rng.choice([0, 0.5, 0.9]))
    points = warped(rng, shape, between(rng, 0.01, 0.2) * radius, max(1.5, radius * between(rng, 0.4, 1.5)))
    if radius > 8 and chance(rng, 0.2):  # ragged outlines
        points += warped(rng, shape, rng.uniform(0.3, 1.2), rng.uniform(1.2, 3)) - np.moveaxis(np.indices(shape), 0, -1)
    points, margin = np.ascontiguousarray(np.moveaxis(points, -1, 0), np.float32), 1 + (overlap == 0) * (2 / radius)
    labels, level = np.zeros(shape, np.int32), np.full(shape, 9, np.float32)
    placed: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
    kept, across = [], np.zeros(shape, np.float32)
    turns = np.linalg.qr(rng.normal(size=(len(bodies), ndim, ndim)))[0]
    for index, (body, turn, centre) in enumerate(
        zip(bodies, turns, rng.uniform(0, shape, (len(bodies), ndim)), strict=True)
    ):
        if placed and chance(rng, sticky):  # against an earlier one, often side by side or end to end
            near, near_turn, near_extent = placed[rng.integers(len(placed))]
            way = rng.normal(size=ndim)
            if chance(rng, aligned):
                turn, way = np.linalg.qr(near_turn + rng.normal(0, 0.1, (ndim, ndim)))[0], way**5
            way = near_turn @ way / np.linalg.norm(way)
            reaches = (1 / np.linalg.norm(way @ t / e) for t, e in ((turn, body.extent), (near_turn, near_extent)))
            centre = near + way * sum(reaches) * (margin * rng.uniform(0.9, 1.02) - overlap * rng.random())
        if not ((centre >= 0) & (centre < shape)).all() or (not hiding and labels[tuple(centre.astype(int))]):
            continue
        reach = abs(turn) @ body.extent + 0.4 * radius + 2
        window = tuple(slice(max(0, int(c - r)), int(c + r) + 1) for c, r in zip(centre, reach, strict=True))
        offsets = points[(slice(None), *window)].reshape(ndim, -1) - np.float32(centre[:, None])
        offsets = np.float32(turn.T) @ offsets
        own = body.level(offsets).reshape(labels[window].shape)
        inside, under = own < 1, labels[window][own < margin]
        if np.count_nonzero(inside) > ndim + 1 and np.count_nonzero(under) <= overlap * len(under):
            placed.append((centre, turn, body.extent))
            kept.append(index)
            mine = inside if hiding else inside & (own < level[window])
            labels[window][mine], level[window][mine] = len(placed), own[mine]
            across[window][mine] = np.linalg.norm(offsets[1:, mine.ravel()], axis=0)
    return labels, level.clip(0, 1), kept, across


def colony(rng: Rng, shape: Shape) -> Arrangement:
    """Rods or blobs that have grown until they press on each other, side by side."""
    ndim, radius = len(shape), between(rng, 2, 14 if len(shape) == 2 else 7)
    long, disorder = between(rng, 1, 8), between(rng, 0.15, 2)
    headings = rng.normal(size=ndim) + disorder * np.stack([field(rng, shape, 5 * radius) for _ in shape], -1)
    room = field(rng, shape, between(rng, 8, 35)) > rng.uniform(-1.5, 0.6)
    spines, count, reach = np.zeros(shape, np.int32), 0, int(np.ceil(1.7 * radius))
    ball = np.argwhere(np.ones((2 * reach + 1,) * ndim)) - reach
    ball = ball[np.linalg.norm(ball, axis=1) < 1.7 * radius]
    for centre in rng.integers(0, shape, (int(min(2500, 3 * np.prod(shape) / radius**ndim)), ndim)):
        if room[tuple(centre)]:
            heading, half = headings[tuple(centre)], radius * (long - 1) * rng.uniform(0.4, 1)
            spine = (
                centre + 0.5 + np.outer(np.arange(-half, half + 0.5, 0.7), heading / np.linalg.norm(heading))
            ).astype(np.int32)
            spine = spine[((spine >= 0) & (spine < shape)).all(1)]
            if len(spine) and room[tuple(spine.T)].all():
                count += 1
                spines[tuple(spine.T)] = count
                near = (spine[:: max(1, int(radius))][:, None] + ball).reshape(-1, ndim)
                room[tuple(np.vstack([near, spine[-1] + ball]).clip(0, np.subtract(shape, 1)).T)] = False
    if not count:
        return scattered(rng, shape)
    distance, nearest = scipy.ndimage.distance_transform_edt(spines == 0, return_indices=True)
    width = radius * rng.uniform(0.95, 1.35)
    labels = spines[tuple(nearest)] * (distance < width)
    return Arrangement(labels, np.float32(distance / width).clip(0, 1), np.full(count + 1, radius), radius)


def sheet(rng: Rng, shape: Shape) -> Arrangement:
    """Cells or grains that fill the field: of one size or of many, straight-walled or winding."""
    ndim = len(shape)
    radius = between(rng, 5, 32 if ndim == 2 else 12)
    points = warped(rng, shape, radius * between(rng, 0.01, 0.6), radius * between(rng, 0.7, 1.6))
    if chance(rng, 0.65):  # ragged or interlocking walls
        scale = between(rng, 1.2, 1 + radius / 3)
        points += np.stack([field(rng, shape, scale, rough=True) for _ in shape], -1) * scale * rng.uniform(0.1, 0.55)
    stretch = between(rng, 1, 3 if chance(rng, 0.3) else 1.3) ** np.linspace(-0.5, 0.5, ndim)
    frame = rotation(rng, ndim) * stretch
    # Balls are packed from the largest down, and each pixel goes to the one whose surface is nearest.
    count, spread = int(min(900, 5 * np.prod(shape) / (2 * radius) ** ndim)) + 4, rng.uniform(0.08, 0.9)
    radii = np.sort(0.75 * radius * np.exp(spread * rng.normal(size=count)).clip(0.2, 4))[::-1].clip(2)
    sites, kept, room = rng.uniform(-3, np.add(shape, 3), (count, ndim)) @ frame, [0], rng.uniform(0.4, 1)
    for index in range(1, count):
        if (np.linalg.norm(sites[kept] - sites[index], axis=1) > radii[kept] + (2 * room - 1) * radii[index]).all():
            kept.append(index)
    places, sites, radii = points.reshape(-1, ndim) @ frame, sites[kept], radii[kept]
    if chance(rng, 0.5):  # straight walls: the nearest in a space with one more axis, which the radius sets
        lifted = np.c_[sites, np.sqrt(radii.max() ** 2 - radii**2)]
        labels = scipy.spatial.KDTree(lifted).query(np.c_[places, np.zeros(len(places))])[1]
    else:
        labels = (scipy.spatial.distance.cdist(places, sites) - radii).argmin(1)
    if chance(rng, 0.35):  # some neighbours are one, which makes them concave
        partners = scipy.spatial.KDTree(sites).query(sites, min(2, len(sites)))[1].reshape(len(sites), -1)[:, -1]
        labels = np.where(rng.random(len(sites)) < rng.uniform(0.1, 0.4), partners, np.arange(len(sites)))[labels]
    labels = np.int32(labels + 1).reshape(shape)
    if chance(rng, 0.2):  # the tissue ends, or has gaps
        middles = (sites @ np.linalg.inv(frame)).astype(int).clip(0, np.subtract(shape, 1))
        present = field(rng, shape, between(rng, radius, 50))[tuple(middles.T)] > rng.uniform(-1.3, 0)
        labels *= np.r_[False, present][labels]
    depth = scipy.ndimage.distance_transform_edt(~outlines(labels)) + 0.5
    deepest = np.ones(len(radii) + 1)
    np.maximum.at(deepest, labels.ravel(), depth.ravel())
    return Arrangement(labels, np.where(labels, 1 - depth / deepest[labels], 1).astype(np.float32), deepest, radius)
