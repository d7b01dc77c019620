"""What the simulator's scenes show: where the parts lie, and each one's colour."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
import skimage

from ._fields import Rng, Shape, between, chance, field, outlines, rotation, warped

#: Draws so many random colours, as (colours, channels), whose differences have a length of about 1.
Palette = Callable[[int], np.ndarray]


class Layout(NamedTuple):
    parts: np.ndarray  #: each pixel's part, from 0
    colours: np.ndarray  #: (parts, channels); the fainter steps between neighbours are about 1
    materials: np.ndarray  #: for each part; those of one material share a texture
    contrasts: np.ndarray  #: for each part, what its texture is in proportion to
    width: float  #: about half the width of the usual part, in pixels


def nothing(rng: Rng, shape: Shape, palette: Palette) -> Layout:
    return Layout(np.zeros(shape, int), 0 * palette(1), np.zeros(1, int), np.ones(1), min(shape) / 2)


def objects(rng: Rng, shape: Shape, palette: Palette) -> Layout:
    """Cells, grains or spots on a background: few or crowded, alike or of any brightness, some with a core."""
    ndim = len(shape)
    radius = between(rng, 3, min(shape) / (3.5 if ndim > 1 else 12))
    count = int(np.clip(between(rng, 0.03, 4) * np.prod(shape) / (2 * radius) ** ndim, 1, 900))
    radii = np.sort(radius * np.exp(between(rng, 0.05, 0.6) * rng.normal(size=count)))[::-1]
    if chance(rng, 0.2):
        radii = np.append(radii, rng.uniform(1.8, 4.5, int(between(rng, 5, 60 * ndim))))
    gap = 0 if chance(rng, 0.25) else rng.uniform(1.5, 5)
    parts = _scatter(rng, shape, radii.clip(1.8, min(shape) / 2.8), gap, overlap=0.1 * (gap == 0))
    count = parts.max() + 1
    hues = _unit(palette(int(rng.choice([1, 1, 1, 3]))))
    hues = hues if chance(rng, 0.5) else abs(hues) * np.sign(hues[0, 0])
    contrasts = between(rng, 1.05, 60 if chance(rng, 0.3) else 3) ** rng.random(count)
    colours = hues[rng.integers(len(hues), size=count)] * contrasts[:, None]
    colours[0], contrasts[0], materials = 0, between(rng, 0.05, 1), np.minimum(np.arange(count), 1)
    if radius < 6 or chance(rng, 0.75):
        return Layout(parts, colours, materials, contrasts, radius)
    # A nucleus in its cytoplasm, or a fibre in its sheath.
    depth = scipy.ndimage.distance_transform_edt(~outlines(parts) & (parts > 0))
    inner = depth + rng.uniform(0, 0.12) * radius * field(rng, shape, radius / 2) > radius * rng.uniform(0.15, 0.5)
    change = _unit(palette(1)) * between(rng, 0.6, 2.5) * contrasts[:, None]
    colours, materials = np.vstack([colours, colours + change]), np.append(materials, 2 * materials)
    return Layout(parts + count * (inner & (depth > 1)), colours, materials, np.tile(contrasts, 2), radius)


def phases(rng: Rng, shape: Shape, palette: Palette) -> Layout:
    """Two to four materials that wind through each other, as in rock, alloys and tissue; some form thin sheets."""
    width, count, rough = between(rng, 1.7, min(shape) / 7), int(rng.integers(2, 5)), chance(rng, 0.5)
    if chance(rng, 0.15 * len(shape) + 0.05):  # layer upon layer
        height = field(rng, shape, 1.4 * width, rough=rough)
        materials = np.digitize(height, np.quantile(height, rng.dirichlet([5] * count).cumsum()[:-1]))
    else:
        materials = np.zeros(shape, int)
        for material in range(1, count):
            height = field(rng, shape, width * between(rng, 0.7, 1.5), rough=rough, streaky=chance(rng, 0.15))
            height = -abs(height) if width > 5 and chance(rng, 0.2) else height
            materials[height > np.quantile(height, 1 - between(rng, 0.05, 0.6))] = material
        materials = rng.permutation(count)[materials]
    parts = skimage.measure.label(materials + 1, connectivity=1) - 1
    owners = np.zeros(parts.max() + 1, int)
    owners[parts] = materials
    colours = _steps(rng, palette, count)[owners] + between(rng, 0.003, 0.1) * palette(len(owners))
    return Layout(parts, colours, owners, np.ones(len(owners)), width)


def parcels(rng: Rng, shape: Shape, palette: Palette) -> Layout:
    """Parts that fill the image: fields, crystals or tiles, with or without walls between them."""
    ndim = len(shape)
    side = between(rng, 6, max(shape) / 1.6)
    points = warped(rng, shape, between(rng, 0.003, 3), 20)
    if chance(rng, 0.55):
        sites = rng.uniform(0, shape, (int(np.clip(np.prod(shape) / side**ndim, 2, 400)), ndim))
        parts = scipy.spatial.KDTree(sites).query(points)[1]
    else:
        turn = rotation(rng, ndim) if chance(rng, 0.6) else np.eye(ndim)
        places, parts, jitter = points @ turn / side + 50 * rng.random(ndim), np.zeros(shape, int), chance(rng, 0.55)
        for axis in range(ndim):  # each strip is divided anew along the next axis
            shift, scale = rng.random((2, parts.max() + 1)) * jitter
            codes = parts * 4096 + np.floor(places[..., axis] * (1 - scale[parts] / 2) + shift[parts]).astype(int)
            parts = np.unique(codes, return_inverse=True)[1].reshape(shape)
    count, ranks = parts.max() + 1, _colouring(parts)
    if chance(rng, 0.45 if ranks.max() > 1 else 0.8):
        colours = _steps(rng, palette, ranks.max() + 1)[ranks] + between(rng, 0.003, 0.15) * palette(count)
    elif chance(rng, 0.5):  # a few crops, whose fields differ a little too
        colours = 2 * palette(8)[rng.integers(rng.integers(3, 9), size=count)] + between(rng, 0.2, 0.9) * palette(count)
    else:
        colours = 2 * palette(count)
    if side > 14 and chance(rng, 0.25):
        colours *= chance(rng, 0.5)
        depth = scipy.ndimage.distance_transform_edt(~outlines(parts))
        parts = np.where(depth < rng.uniform(0.1, 2), count, parts)
        colours = np.vstack([colours, _unit(palette(1)) * (1 + 1.2 * abs(colours).max())])
        ranks = np.append(ranks, ranks.max() + 1)
    return Layout(parts, colours, ranks, np.ones(len(colours)), side / 2)


def leaves(rng: Rng, shape: Shape, palette: Palette) -> Layout:
    """Large shapes that hide each other, as in a photograph."""
    radius = between(rng, 0.08, 0.4) * min(shape)
    radii = np.sort(radius * np.exp(0.6 * rng.normal(size=int(between(rng, 2, 40)))))[::-1]
    parts = _scatter(rng, shape, radii.clip(4, min(shape) / 2), gap=0, overlap=1)
    count = parts.max() + 1
    return Layout(parts, 1.5 * palette(count), np.arange(count) % 6, np.ones(count), radius)


def few(rng: Rng, shape: Shape, palette: Palette) -> Layout:
    """One large body, or a few parcels."""
    points = warped(rng, shape, between(rng, 0.01, 0.04 * min(shape)), min(shape) / 8)
    if chance(rng, 0.55):
        radius = rng.uniform(0.12, 0.36) * np.prod(shape) ** (1 / len(shape))
        parts = 1 * (np.linalg.norm(points - rng.uniform(0.3, 0.7, len(shape)) * shape, axis=-1) < radius)
    else:
        parts = scipy.spatial.KDTree(rng.uniform(0, shape, (int(between(rng, 2, 20)), len(shape)))).query(points)[1]
    ranks = _colouring(parts)
    return Layout(parts, _steps(rng, palette, ranks.max() + 1, 1.5)[ranks], ranks, np.ones(len(ranks)), min(shape) / 4)


def with_lines(rng: Rng, layout: Layout, palette: Palette) -> Layout:
    """Lay roads, vessels or cracks over a scene."""
    parts, shape = layout.parts.copy(), layout.parts.shape
    points, count = warped(rng, shape, between(rng, 0.01, 8), 25), len(layout.colours)
    normal, parallel = np.eye(len(shape))[rng.integers(len(shape))], chance(rng, 0.4)
    if chance(rng, 0.3):  # a grating
        width, across = rng.choice([1, 1, 2, 3]), np.indices(shape)[rng.integers(len(shape))]
        within = (
            abs(np.moveaxis(np.indices(shape), 0, -1) / shape - rng.random(len(shape)))
            < rng.uniform(0.1, 0.45, len(shape))
        ).all(-1)
        parts[within & (across // width % 2 == 0)] = count
    for _ in range(rng.integers(1, 8)):
        normal = normal if parallel else rotation(rng, len(shape))[0]
        parts[abs((points - rng.uniform(0, shape)) @ normal) < rng.uniform(0.5 if parallel else 0.8, 2.5)] = count
    colour = _unit(palette(1)) * (between(rng, 1, 12) + np.linalg.norm(layout.colours, axis=1).max())
    return _with_part(layout, parts, colour)


def with_cracks(rng: Rng, layout: Layout, palette: Palette) -> Layout:
    """Lay a few ragged lines of uneven width over a scene. Their contrast is 1."""
    parts, shape = layout.parts.copy(), layout.parts.shape
    points = np.moveaxis(np.indices(shape), 0, -1)
    for _ in range(rng.integers(1, 4)):
        across = (points - rng.uniform(0.15, 0.85, len(shape)) * shape) @ rotation(rng, len(shape))[0]
        across += between(rng, 1, 8) * field(rng, shape, 25) + rng.uniform(0, 0.8) * field(rng, shape, 2.5)
        parts[abs(across) < between(rng, 0.9, 2) * np.exp(0.2 * field(rng, shape, 5))] = len(layout.colours)
    return _with_part(layout, parts, _unit(palette(1)))


def in_a_body(rng: Rng, layout: Layout, palette: Palette) -> Layout:
    """Show a scene only inside a round specimen or field of view, whose contrast may dwarf all else."""
    outside = beyond_a_ball(rng, layout.parts.shape)
    colour = _unit(palette(1)) * (between(rng, 1, 30) + np.linalg.norm(layout.colours, axis=1).max())
    return _with_part(layout, np.where(outside, len(layout.colours), layout.parts), colour)


def beyond_a_ball(rng: Rng, shape: Shape) -> np.ndarray:
    points = np.moveaxis(np.indices(shape), 0, -1) / shape - rng.uniform(0.45, 0.55, len(shape))
    return np.linalg.norm(points, axis=-1) > rng.uniform(0.35, 0.55)


def _with_part(layout: Layout, parts: np.ndarray, colour: np.ndarray) -> Layout:
    materials = np.append(layout.materials, layout.materials.max() + 1)
    return Layout(parts, np.vstack([layout.colours, colour]), materials, np.append(layout.contrasts, 0.5), layout.width)


def _unit(colours: np.ndarray) -> np.ndarray:
    return colours / np.linalg.norm(colours, axis=1, keepdims=True)


def _steps(rng: Rng, palette: Palette, count: int, widest: float = 4.0) -> np.ndarray:
    """Colours that follow each other at distances of about 1, and never turn back."""
    ahead = _unit(palette(1))
    steps = _unit(1.05 * ahead + _unit(palette(count)))
    return np.cumsum(steps * between(rng, 1.01, widest) ** rng.random((count, 1)), axis=0)


def _colouring(parts: np.ndarray) -> np.ndarray:
    """Give each part the lowest rank that no earlier neighbour has."""
    earlier: list[set[int]] = [set() for _ in range(parts.max() + 1)]
    for axis in range(parts.ndim):
        lines = np.moveaxis(parts, axis, 0)
        differ = lines[1:] != lines[:-1]
        for a, b in set(zip(lines[1:][differ].tolist(), lines[:-1][differ].tolist(), strict=True)):
            earlier[max(a, b)].add(min(a, b))
    ranks: list[int] = []
    for others in earlier:
        ranks.append(min(set(range(len(others) + 1)) - {ranks[other] for other in others}))
    return np.array(ranks)


def _scatter(rng: Rng, shape: Shape, radii: np.ndarray, gap: float, overlap: float) -> np.ndarray:
    """Number shapes from 1. One is left out if over `overlap` of what lies within `gap` pixels of it is taken."""
    parts, count, usual = np.zeros(shape, int), 0, float(np.median(radii))
    bend, elongation, power = between(rng, 0.01, 0.25) * usual, between(rng, 1.02, 3), rng.choice([2, 2, 2, 1.3, 6])
    points = warped(rng, shape, bend, max(1.5, usual * between(rng, 0.4, 1)))
    turns = np.linalg.qr(rng.normal(size=(len(radii), len(shape), len(shape))))[0]
    for radius, turn, centre in zip(radii, turns, rng.uniform(0, shape, (len(radii), len(shape))), strict=True):
        if overlap < 1 and parts[tuple(centre.astype(int))]:
            continue
        axes = radius * elongation ** rng.uniform(-0.5, 0.5, len(shape))
        reach = int(1.3 * axes.max() + 3 * bend + gap + 2)
        window = tuple(slice(max(0, int(c) - reach), int(c) + reach + 1) for c in centre)
        offsets, taken = abs((points[window] - centre) @ turn), parts[window] > 0
        body, near = (((offsets / (axes + more)) ** power).sum(-1) < 1 for more in (0, gap))
        if body.any() and np.count_nonzero(taken[near]) <= overlap * np.count_nonzero(near):
            count += 1
            parts[window][body & (~taken | (overlap == 1))] = count
    return parts
