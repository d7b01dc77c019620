"""How simulated objects look before an instrument records them. Their contrast is about 1, and channels are last."""

import numpy as np
import scipy

from ._arrangements import Arrangement
from ._fields import Rng, Shape, between, blur, chance, field, outlines, rotation, warped
from ._layouts import Palette


def _smooth(values: np.ndarray, sigma: float) -> np.ndarray:
    return scipy.ndimage.gaussian_filter(values, sigma)


def any_hue(palette: Palette) -> np.ndarray:
    colour = palette(1)[0]
    return colour / np.linalg.norm(colour)


def stained(rng: Rng, objects: Arrangement, palette: Palette) -> np.ndarray:
    """Objects that emit, absorb or scatter: fluorescent or stained cells, particles, colonies, seeds and leaves."""
    labels, radius, hue = objects.labels, objects.radius, any_hue(palette)
    shape, count, inside, depth = labels.shape, len(objects.radii), labels > 0, _depth(rng, objects)
    dome = np.sqrt(1 - objects.level**2)
    profile = 1 + chance(rng, 0.55) * rng.random() * (dome ** rng.choice([1, 1, 2]) - 1)
    if chance(rng, 0.25):  # hollow, or with a bright or dark rim
        rim = np.exp(-((depth / rng.uniform(1, 1 + radius / 3)) ** 2)) * (
            1 + rng.uniform(0, 0.3) * field(rng, shape, radius)
        )
        profile = profile * rng.uniform(0.15, 1) + rim * rng.uniform(0.3, 1.1) * rng.choice([1, 1, 1, -0.7])
    if chance(rng, 0.75):
        grain = field(
            rng, shape, between(rng, 0.6, max(1, radius / 3)), rough=chance(rng, 0.6), streaky=chance(rng, 0.15)
        )
        profile = profile * np.exp(between(rng, 0.03, 0.42) * grain)
    if radius > 6 and chance(rng, 0.3):  # nucleoli, granules or vacuoles
        profile = profile + _specks(rng, shape, radius * rng.uniform(0.06, 0.16)) * rng.uniform(-0.7, 1)
    if radius > 8 and chance(rng, 0.12):  # facets, veins or two tones
        pattern = field(rng, shape, radius * rng.uniform(0.4, 1))
        profile = profile * (
            1 + rng.uniform(-0.4, 0.5) * (pattern > 0.4 if chance(rng, 0.5) else abs(pattern) < 1.2 / radius)
        )
    if chance(rng, 0.45):  # a seam where two touch
        profile = profile * (1 - rng.uniform(0, 0.75) * np.exp(-((depth / rng.uniform(0.8, 2)) ** 2)))
    gains = between(rng, 1.05, 12 if chance(rng, 0.15) else 4) ** rng.uniform(-0.5, 0.5, count)
    second = rng.random((count, 1)) < 0.5 * chance(rng, 0.15)
    colours = (np.where(second, any_hue(palette), hue) + between(rng, 0.01, 0.5) * palette(count)) * gains[:, None]
    image = colours[labels] * (profile * inside)[..., None]
    if radius > 7 and chance(rng, 0.17):  # a nucleus in each cell
        core = objects.level + 0.1 * field(rng, shape, radius / 2) < rng.uniform(0.3, 0.6)
        tint = any_hue(palette) * rng.uniform(0.4, 1.3) if len(hue) > 1 else hue * rng.uniform(-0.8, 0.9)
        image += _smooth(1.0 * (core & inside), 0.8)[..., None] * tint * gains[labels, None]
    if chance(rng, 0.13):  # relief, from a detector or a lamp on one side
        image += _slope(rng, dome * inside, radius)[..., None] * between(rng, 0.1, 0.7) * hue
    effect = rng.random()
    if effect < 0.15:  # fringes
        image += between(rng, 0.2, 1.5) * (image - blur(image, between(rng, 1.2, 6)))
    elif effect < (0.75 if len(shape) == 3 else 0.45):  # light from out of focus
        image += between(rng, 0.08, 2.5 if len(shape) == 3 else 1.2) * blur(image, between(rng, 2, 12))
    return image + _surroundings(rng, objects, palette, hue)


def plain(rng: Rng, objects: Arrangement, palette: Palette) -> np.ndarray:
    """Flat objects of one colour or nearly, as in a silhouette or a mask. Only their shapes part those that touch."""
    labels, count, hue = objects.labels, len(objects.radii), any_hue(palette)
    colours = hue * (between(rng, 1.001, 2) ** (chance(rng, 0.4) * rng.uniform(-1, 1, (count, 1))))
    colours = np.where(rng.random((count, 1)) < 0.5 * chance(rng, 0.12), any_hue(palette), colours)
    seams = outlines(labels) * rng.uniform(0.2, 0.8) * chance(rng, 0.3)
    seams = seams * (chance(rng, 0.4) or scipy.ndimage.minimum_filter(labels, 3) > 0)  # all round, or only between two
    veins = _lines(rng, labels.shape) * rng.uniform(-0.45, 0.45) * (objects.radius > 10 and chance(rng, 0.3))
    return colours[labels] * ((labels > 0) * (1 - seams) * (1 + veins))[..., None]


def veined(rng: Rng, objects: Arrangement, palette: Palette) -> np.ndarray:
    """Objects with a midrib or a crease along their length, which is no border."""
    image, width = plain(rng, objects, palette), between(rng, 0.4, 0.6 + objects.radius / 16)
    rib = 0 if objects.across is None else np.exp(-((objects.across / width) ** 2)) * chance(rng, 0.85)
    grain = field(rng, objects.labels.shape, between(rng, 1, 8), rough=True) * between(rng, 0.005, 0.12)
    image *= (1 + grain + rib * rng.uniform(-0.65, 0.3))[..., None]
    return image + (rib * (objects.labels > 0))[..., None] * palette(1) * 0.15 * (image.shape[-1] > 1)


def embedded(rng: Rng, nuclei: Arrangement, palette: Palette) -> np.ndarray:
    """Nuclei in a stained section, among cytoplasm, fibres and pale clefts that are no objects."""
    labels, radius, hue = nuclei.labels, nuclei.radius, any_hue(palette)
    shape, count, inside = labels.shape, len(nuclei.radii), labels > 0
    chromatin = field(rng, shape, between(rng, 0.7, 1 + radius / 5), rough=True) * between(rng, 0.05, 0.25)
    rim = np.exp(-((_depth(rng, nuclei) / rng.uniform(1, 2.5)) ** 2))
    pale = rng.random(count) ** 2 * rng.uniform(0, 0.75)  # open nuclei are dark only at the rim and in their nucleoli
    density = (1 - pale[labels] * (1 - rim * rng.uniform(0.3, 1)) + chromatin) * rng.uniform(0.7, 1.2, count)[labels]
    density += _specks(rng, shape, 0.8 + radius / 10) * rng.uniform(0, 0.5)
    tissue = field(rng, shape, radius * between(rng, 0.3, 1.5), rough=True, streaky=chance(rng, 0.4)) * rng.uniform(
        0.05, 0.2
    )
    clefts = field(rng, shape, radius * between(rng, 0.25, 2), rough=True, streaky=chance(rng, 0.5))
    clefts = (
        np.exp(-((clefts / rng.uniform(0.1, 0.4)) ** 2)) * field(rng, shape, radius).clip(0, 1)
        if chance(rng, 0.5)
        else scipy.special.expit(4 * (clefts - rng.uniform(0, 1.5)))
    )
    tissue -= clefts * rng.uniform(0.1, 0.8)
    tissue += _smooth(1.0 * inside, radius / 2) * rng.uniform(0, 0.5)
    counterstain = hue * rng.uniform(0.5, 1) + any_hue(palette) * rng.uniform(0, 0.7) * (len(hue) > 1)
    return (density * inside)[..., None] * hue + (tissue * np.where(inside, 0.25, 1))[..., None] * counterstain


def transparent(rng: Rng, objects: Arrangement, palette: Palette) -> np.ndarray:
    """Objects that only bend the light, in phase contrast, in interference contrast or in a bright field."""
    labels, radius, hue = objects.labels, objects.radius, any_hue(palette)
    shape, inside, depth, kind = labels.shape, labels > 0, _depth(rng, objects), rng.random()
    gains = (between(rng, 1.05, 2.5) ** rng.uniform(-0.5, 0.5, len(objects.radii)))[labels] * inside
    thickness = gains * (1 - objects.level**2) ** rng.uniform(0.1, 0.6)
    thickness *= 1 - rng.uniform(0.1, 0.7) * np.exp(-((depth / rng.uniform(0.8, 2)) ** 2))
    thickness *= 1 + between(rng, 0.01, 0.25) * field(
        rng, shape, between(rng, 0.7, 1 + radius / 6), rough=chance(rng, 0.5)
    )
    if kind < 0.42:  # a halo outside, and a middle that fades to the background
        image = thickness - rng.uniform(0.5, 1.25) * _smooth(thickness, between(rng, 1.5, 3 + radius / 1.5))
    elif kind < 0.6:
        image = _slope(rng, thickness, radius) + rng.normal(0, 0.15) * thickness
    else:  # a thin outline, which may have a fringe of the other sign
        width = between(rng, 0.8, 1 + radius / 6)
        rim = np.exp(-(((depth - width * rng.random()) / width) ** 2)) * gains
        rim *= np.exp(rng.uniform(0, 0.35) * field(rng, shape, between(rng, 2, 15)))
        fringe = _smooth(rim, width * rng.uniform(1, 2.5)) * np.where(inside, *rng.uniform(0, 1.5, 2))
        image = rim - chance(rng, 0.6) * fringe + rng.normal(0, 0.25) * thickness
    image /= np.quantile(abs(image[inside]), 0.9) + 1e-3 if inside.any() else 1
    if radius > 6 and chance(rng, 0.45):
        specks = _specks(rng, shape, between(rng, 0.8, 1 + radius / 6)) * (depth > 2) * inside
        image += (specks - rng.random() * _smooth(specks, 2)) * rng.uniform(-1, 1)
    return image[..., None] * hue + 0.6 * _surroundings(rng, objects, palette, hue)


def photographed(rng: Rng, objects: Arrangement, palette: Palette) -> np.ndarray:
    """Solid things under a lamp or the sun, with shading and shadows, on sand, soil or a bench."""
    labels, radius, white = objects.labels, objects.radius, any_hue(palette)
    shape, count, inside = labels.shape, len(objects.radii), labels > 0
    dome = np.sqrt(1 - objects.level ** rng.choice([2, 3, 5])) * inside
    # Each colour is a logarithm of reflectance, to which shade adds.
    colours = between(rng, 0.05, 0.45) * (palette(count) + white * rng.normal(size=(count, 1)))
    colours += rng.uniform(0, 0.5) * white + rng.uniform(0, 0.6) * any_hue(palette)
    colours[0] = 0
    image = colours[labels]
    mottle = (
        field(rng, shape, between(rng, 0.6, 8), rough=True)
        * (between(rng, 0.03, 0.2) * rng.uniform(0.3, 1.5, count))[labels]
    )
    sand = field(rng, shape, between(rng, 0.6, max(0.7, radius / 7)), rough=chance(rng, 0.4))
    sand = (sand - np.maximum(0, -sand) * rng.random()) * rng.uniform(0.02, 0.4)
    sand += between(rng, 0.02, 0.2) * field(rng, shape, between(rng, 3, 20), rough=True)
    shade = np.where(inside, mottle, sand)
    image += (between(rng, 0.02, 0.1) * field(rng, shape, between(rng, 1, 8), rough=True))[..., None] * any_hue(palette)
    height = (dome * 0.7 + inside * (0.3 + 0.3 * labels / count)) * np.sqrt(objects.radii[labels] * radius)
    way = rng.normal(size=len(shape))
    way /= np.linalg.norm(way)
    lit = sum(w * g for w, g in zip(way, _gradient(_smooth(height, 0.8)), strict=True))
    shade += between(rng, 0.05, 0.5) * np.tanh(lit) * inside + rng.uniform(0, 0.3) * (dome - 1) * inside
    hollow = np.tanh((_smooth(height, 1 + radius * rng.uniform(0.05, 0.25)) - height).clip(0) * 5 / radius)
    shade -= between(rng, 0.15, 1.3) * hollow * np.exp(0.5 * field(rng, shape, radius / 2))
    if chance(rng, 0.65):  # cast shadows
        beside = np.roll(height, np.round(way * -(1 + radius * rng.uniform(0.05, 0.4))).astype(int), range(len(shape)))
        shade -= rng.uniform(0.2, 1) * _smooth(
            1.0 * (beside > height + 0.35 * radius), rng.uniform(0.6, 1 + radius / 8)
        )
    if chance(rng, 0.15):  # highlights
        shade += _smooth(1.0 * ((abs(lit - 0.3) < 0.15) & (objects.level < 0.45)), 1) * rng.uniform(0.3, 1)
    return 1.6 * np.exp(0.8 * (image + shade[..., None] * white).clip(-3, 1.5) * np.sign(white)) * np.sign(white)


def walled(rng: Rng, cells: Arrangement, palette: Palette) -> np.ndarray:
    """Cells that are seen by their walls or membranes, and may be full of organelles."""
    labels, radius, hue = cells.labels, cells.radius, any_hue(palette)
    shape, count = labels.shape, len(cells.radii)
    depth = scipy.ndimage.distance_transform_edt(~outlines(labels)) + 0.5
    rounded = _smooth(depth, rng.uniform(0.7, 1 + radius / 6))  # walls thicken where they meet
    depth = np.minimum(depth, 2 * rounded - np.median(rounded[depth < 1]) * 2 + 0.5 if (depth < 1).any() else depth)
    width = between(rng, 0.7, min(3.5, 0.6 + radius / 5)) * np.exp(
        rng.uniform(0, 0.4) * field(rng, shape, between(rng, 2, 12))
    )
    walls = np.exp(-((depth.clip(0) / width) ** rng.choice([2, 4])))
    walls *= (1 + rng.uniform(0, 0.38) * field(rng, shape, between(rng, 1.5, 15))).clip(0, 1.6)
    levels = between(rng, 0.02, 0.22) * rng.normal(size=count) + (rng.random(count) < between(rng, 0.01, 0.15)) * 0.45
    levels[0] = rng.uniform(-0.3, 0.7)
    within, crowded = levels[labels], chance(rng, 0.6)
    grain = field(rng, shape, between(rng, 0.5, 3), rough=chance(rng, 0.6))
    within += between(rng, 0.08 if crowded else 0.02, 0.22) * grain * rng.uniform(0.5, 1.3, count)[labels]
    if crowded:
        some = (rng.random(count) < rng.uniform(0.3, 1))[labels]
        vesicles = _specks(rng, shape, between(rng, 0.7, 1.1 + radius / 14), rng.uniform(0.9, 1.8))
        within += some * (vesicles - chance(rng, 0.4) * 0.8 * _smooth(vesicles, 1) ** 3) * rng.uniform(0.3, 0.9)
    if radius > 6 and chance(rng, 0.8 if crowded else 0.25):  # mitochondria or nuclei in the larger cells
        body = _smooth(_ovals_within(rng, depth - width) * (labels > 0), 0.8)
        cristae = field(rng, shape, rng.uniform(0.6, 1.3), woven=True, streaky=chance(rng, 0.5))
        within += body * (rng.uniform(0.15, 0.75) - within / 2 + rng.uniform(0.03, 0.22) * cristae)
        within += body * (1 - body) * rng.uniform(0, 3)
    if chance(rng, 0.15):  # scratches, or fibres
        within += _lines(rng, shape) * rng.uniform(0.1, 0.35)
    image = (walls + within * (1 - walls).clip(0))[..., None] * hue
    if len(hue) > 1:
        image += between(rng, 0.01, 0.4) * palette(count)[labels] * (1 - walls).clip(0)[..., None]
        nuclei = (cells.level + 0.1 * field(rng, shape, radius / 2) < rng.uniform(0.3, 0.6)) * chance(rng, 0.3)
        image += _smooth(1.0 * nuclei, 1)[..., None] * any_hue(palette) * rng.uniform(0.3, 1.5)
    if chance(rng, 0.15):  # grooves, lit from one side
        image += _slope(rng, walls, 2)[..., None] * hue * rng.uniform(0.3, 1.5)
    return image


def tinted(rng: Rng, grains: Arrangement, palette: Palette) -> np.ndarray:
    """Grains that differ in colour, as in etched metal or a thin section, with streaks and specks."""
    labels, radius, hue = grains.labels, grains.radius, any_hue(palette)
    shape, count = labels.shape, len(grains.radii)
    image = 1.2 * palette(count)
    if chance(rng, 0.5):  # a few tints, so that many neighbours differ little
        image = between(rng, 0.25, 0.6) * image + 1.1 * palette(4)[rng.integers(4, size=count)]
    image = blur(image[labels], between(rng, 0.3, 1.5))
    for _ in range(2):
        grain = field(rng, shape, between(rng, 0.8, radius), rough=True, streaky=chance(rng, 0.5))
        image += (rng.uniform(0.03, 0.25) * grain * rng.uniform(0.2, 1.3, count)[labels])[..., None] * any_hue(palette)
    marks = _smooth(1.0 * outlines(labels), 0.7) * between(rng, 0.02, 0.8) * (1 + 0.5 * field(rng, shape, radius / 2))
    marks += chance(rng, 0.4) * _specks(rng, shape, rng.uniform(0.8, 1.6), 2.6) + chance(rng, 0.3) * 0.25 * _lines(
        rng, shape
    )
    return image + marks[..., None] * hue


def _surroundings(rng: Rng, objects: Arrangement, palette: Palette, hue: np.ndarray) -> np.ndarray:
    """What lies between the objects and is none: tissue, a rough support, debris, hairs, and the edge of a dish."""
    shape, radius, outside = objects.labels.shape, objects.radius, objects.labels == 0
    ground = np.zeros((*shape, len(hue)))

    def add(pattern: np.ndarray, strength: float) -> None:
        ground[...] += pattern[..., None] * strength * (hue + rng.choice([0.1, 1.5]) * palette(1)[0] * (len(hue) > 1))

    if chance(rng, 0.55):
        rough = field(rng, shape, between(rng, 0.6, 15), rough=True, streaky=chance(rng, 0.3))
        add(np.sinh(0.8 * rough) if chance(rng, 0.3) else rough, between(rng, 0.015, 0.17))
    if chance(rng, 0.3):  # cytoplasm round the nuclei, with clefts and fibres
        tissue = _smooth(1.0 * ~outside, radius * rng.uniform(0.6, 1.5))
        tissue = tissue / (tissue.std() + 1e-3) + field(
            rng, shape, radius * between(rng, 0.4, 2), rough=True, streaky=chance(rng, 0.5)
        )
        tissue = scipy.special.expit((tissue - np.quantile(tissue, rng.uniform(0.05, 0.5))) * between(rng, 1, 8))
        add((tissue - 1) * (1 + 0.1 * field(rng, shape, between(rng, 0.7, 3), streaky=True)), rng.uniform(0.15, 0.6))
    if radius > 6 and chance(rng, 0.3):
        debris = _specks(rng, shape, between(rng, 0.6, max(0.7, radius / 11)), rng.uniform(2.2, 3.2))
        add(debris, rng.uniform(0.15, 0.9) * rng.choice([1, 1, -1]))
    if len(shape) > 1 and radius > 5 and chance(rng, 0.08):
        add(_lines(rng, shape), rng.uniform(-0.4, 0.5))
    ground *= np.where(outside, 1, rng.uniform(0, 0.7))[..., None]
    if len(shape) > 1 and chance(rng, 0.1):  # the wall of a dish, a well or a channel, beyond which nothing lies
        size, way = between(rng, 0.45, 5) * max(shape), rng.normal(size=len(shape))
        centre = np.divide(shape, 2) + way / np.linalg.norm(way) * max(0, size - rng.uniform(0.1, 0.5) * max(shape))
        beyond = np.linalg.norm(warped(rng, shape, 0.1, 20) - centre, axis=-1) - size
        free = _smooth(1.0 * outside, 1) > 0.9
        add(free * (beyond > 0), rng.uniform(-1, 0.6))
        add(free * (abs(beyond) < rng.uniform(1, 5)), rng.uniform(-0.8, 1.2))
    return ground


def _depth(rng: Rng, objects: Arrangement) -> np.ndarray:
    """The distance in pixels from an object's own outline or, by chance, from any."""
    if chance(rng, 0.25):
        return (1 - objects.level) * objects.radii[objects.labels]
    return scipy.ndimage.distance_transform_edt(~outlines(objects.labels)) + 0.5


def _ovals_within(rng: Rng, room: np.ndarray) -> np.ndarray:
    """1 in ellipsoids whose short axes fit the `room` that their centres have, in pixels."""
    ovals, places, grid = np.zeros(room.shape), np.argwhere(room > 4), np.moveaxis(np.indices(room.shape), 0, -1)
    for centre in rng.permutation(places)[: int(between(rng, 4, 24))]:
        axes = min(13, room[tuple(centre)]) * rng.uniform(0.5, 1) * np.geomspace(1, between(rng, 1, 2.2), room.ndim)
        window = tuple(slice(max(0, int(c - axes[-1]) - 2), int(c + axes[-1]) + 3) for c in centre)
        level = np.linalg.norm((grid[window] - centre) @ rotation(rng, room.ndim) / axes, axis=-1)
        if not ovals[window][level < 1.2].any():
            ovals[window][(level < 1) & (room[window] > 0.5)] = 1
    return ovals


def _specks(rng: Rng, shape: Shape, size: float, rarity: float | None = None) -> np.ndarray:
    return _smooth(1.0 * (field(rng, shape, size) > (rarity or rng.uniform(1.4, 2.3))), 0.6)


def _lines(rng: Rng, shape: Shape) -> np.ndarray:
    """Thin, broken lines that run far."""
    height = field(rng, shape, between(rng, 10, 40), streaky=True)
    steepness = np.sqrt(sum(g**2 for g in _gradient(height))) + 1e-6
    return np.exp(-((height / steepness / rng.uniform(0.5, 1.2)) ** 2)) * (field(rng, shape, 15) + 0.5).clip(0, 1)


def _slope(rng: Rng, height: np.ndarray, radius: float) -> np.ndarray:
    way, slopes = rng.normal(size=height.ndim), _gradient(_smooth(height, rng.uniform(0.7, 1.6)))
    return sum(w * g for w, g in zip(way / np.linalg.norm(way), slopes, strict=True)) * 1.5 * radius**0.4


def _gradient(values: np.ndarray) -> list[np.ndarray]:
    return [np.gradient(values, axis=axis) for axis in range(values.ndim)]
