"""Cultures of cells, for `skregion.grow` and `skregion.track`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy

Rng = np.random.Generator
Shape = tuple[int, ...]


def film(
    shape: Shape = (192, 192),
    *,
    n_frames: int = 20,
    radius: float = 7,
    crowding: float = 0.3,
    speed: float = 2,
    persistence: float = 0.5,
    drift: float = 1,
    cycle: float = 30,
    missed: float = 0,
    spacing: Sequence[float] | None = None,
    seed: int | Rng | None = 0,
) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
    """A film of nuclei that wander, jostle, grow, divide, and cross the edge of the field.

    Parameters
    ----------
    shape : tuple of int
        Of one frame: a picture or a volume.
    n_frames : int
        The length of the film.
    radius : float
        Of a typical nucleus. Lengths are in the units of `spacing`.
    crowding : float
        The share of the field that nuclei cover at the start.
    speed : float
        The root mean square of a nucleus's own step from frame to frame.
    persistence : float
        The correlation between one step and the next.
    drift : float
        The root mean square of the stage's step, half of it steady and half at random.
    cycle : float
        The frames from a nucleus's birth to its division.
    missed : float
        The chance that a nucleus is not seen in a frame.
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    seed : int or numpy.random.Generator
        The same seed gives the same film.

    Returns
    -------
    images : ndarray of int
        Photon counts, with time first.
    tracks, lineage
        The truth, in the form that `skregion.track` returns.

    Examples
    --------
    >>> images, tracks, lineage = film((64, 64), n_frames=5)
    >>> tracks.shape, list(lineage)
    ((5, 64, 64), ['label', 'start', 'end', 'parent'])
    """
    rng, ndim, pixels = np.random.default_rng(seed), len(shape), _pixels(shape, spacing)
    world = pixels[-1] + 12 * radius  # it wraps round, well outside the field
    count = max(1, round(crowding * world.prod() / _ball(radius, ndim)))
    name, mothers = np.arange(1, count + 1), np.zeros(count + 1, np.intp)
    place, velocity = rng.uniform(0, world, (count, ndim)), rng.normal(size=(count, ndim))
    age, build, axis = rng.random(count), rng.lognormal(0, 0.1, count), _stretches(rng, count, ndim)
    steady, tracks = _unit(rng.normal(size=ndim)), np.zeros((n_frames, *shape), np.int32)
    for time, frame in enumerate(tracks):
        age = age + rng.uniform(0.5, 1.5, len(age)) / cycle
        twice = np.repeat(np.arange(len(age)), 1 + (age >= 1))
        name, place, velocity, age, build, axis = (x[twice] for x in (name, place, velocity, age, build, axis))
        born = np.flatnonzero(age >= 1)
        mothers, name[born] = np.append(mothers, name[born]), len(mothers) + np.arange(len(born))
        age[born], build[born] = 0, build[born] * rng.lognormal(0, 0.03, len(born))
        sizes = radius * build * 2 ** ((age - 0.5) / ndim)
        apart = _unit(rng.normal(size=(len(born) // 2, ndim))) * sizes[born[::2], None] * 1.1
        place[born] += np.stack([apart, -apart], 1).reshape(-1, ndim)
        velocity = persistence * velocity + math.sqrt(1 - persistence**2) * rng.normal(size=place.shape)
        place += speed * velocity / ndim**0.5 + drift * (steady + rng.normal(size=ndim) / ndim**0.5) / 2**0.5
        place = _jostled(place, sizes, world, rounds=3 if time else 40)
        axis = axis + 0.15 * (_stretches(rng, len(axis), ndim) * 1.5 - axis * 0.1)
        axis /= np.maximum(1, np.linalg.norm(axis, axis=1, keepdims=True) / 0.7)
        owner = _paint(pixels + 6 * radius, place, sizes * rng.lognormal(0, 0.02, len(sizes)), axis)
        frame[...] = np.append(name * (rng.random(len(name)) >= missed), 0)[owner].reshape(shape)
    light = np.append(0, rng.uniform(15, 40, len(mothers)))[tracks]
    images = rng.poisson(3 + scipy.ndimage.gaussian_filter(light, (0, *[0.8] * ndim)))
    return images, *_as_seen(tracks, mothers)


def stained_cells(
    shape: Shape = (256, 256),
    *,
    radius: float = 18,
    crowding: float = 0.5,
    photons: float = 30,
    spacing: Sequence[float] | None = None,
    seed: int | Rng | None = 0,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cells with stains of the nucleus, the cytoplasm and the membrane, under uneven light.

    Parameters
    ----------
    shape : tuple of int
        A picture or a volume.
    radius : float
        Of a typical cell, in the units of `spacing`.
    crowding : float
        About the share of the field that the cells cover. From 1.5 up, they leave no gap.
    photons : float
        The typical count in a stained pixel. The background has a fifth of it.
    spacing : sequence of float, optional
        The size of a pixel along each axis.
    seed : int or numpy.random.Generator
        The same seed gives the same cells.

    Returns
    -------
    image : ndarray of int
        Photon counts, with the three stains along the last axis.
    nuclei, cells : ndarray of int
        The truth. A cell has the number of its nucleus.

    Examples
    --------
    >>> image, nuclei, cells = stained_cells()
    >>> image.shape, bool((cells == nuclei)[nuclei > 0].all())
    ((256, 256, 3), True)
    """
    rng, ndim, pixels = np.random.default_rng(seed), len(shape), _pixels(shape, spacing)
    world, steps = pixels[-1], np.full(ndim, 1.0 if spacing is None else spacing)
    count = max(1, round(crowding * world.prod() / _ball(radius, ndim)))
    sizes = radius * rng.lognormal(0, 0.15, count)
    place = _jostled(rng.uniform(0, world, (count, ndim)), 0.75 * sizes / max(1, crowding) ** (1 / ndim), world, 30)

    def field(width: float) -> np.ndarray:
        values = scipy.ndimage.gaussian_filter(rng.normal(size=shape), width / steps, mode="wrap")
        return (values - values.mean()) / values.std()

    warp = np.stack([field(radius / 2).ravel() for _ in shape], 1) * radius / 12
    cells = 1 + _paint(pixels + warp, place, sizes, _stretches(rng, count, ndim)).reshape(shape)
    centres = place + rng.normal(0, radius / 15, place.shape)
    nuclei = 1 + _paint(pixels, centres, 0.4 * sizes, _stretches(rng, count, ndim)).reshape(shape)
    nuclei[nuclei != cells] = 0
    cells[~np.isin(cells, nuclei)] = 0
    rim = scipy.ndimage.morphological_gradient(cells, footprint=scipy.ndimage.generate_binary_structure(ndim, 1)) > 0
    levels = np.hstack([np.zeros((2, 1)), rng.lognormal(0, 0.25, (2, count))])
    cytoplasm = levels[1][cells] * np.exp(0.1 * field(radius / 8)) * np.where(nuclei > 0, rng.uniform(0.4, 1.3), 1)
    stains = np.stack([levels[0][nuclei], cytoplasm, 1.5 * rim * np.exp(0.25 * field(radius / 3))], -1)
    blurred = scipy.ndimage.gaussian_filter(stains, (*(steps.min() / steps), 0))
    light = np.exp(0.2 * (pixels / world - 0.5) @ rng.normal(size=ndim)).reshape(*shape, 1)
    return rng.poisson(photons * light * (0.2 + blurred)), nuclei, cells


def _pixels(shape: Shape, spacing: Any) -> np.ndarray:
    if len(shape) not in (2, 3) or min(shape) < 2:
        raise ValueError(f"shape must be that of a picture or a volume, not {shape}")
    return np.indices(shape).reshape(len(shape), -1).T * np.asarray(1.0 if spacing is None else spacing, float)


def _ball(radius: float, ndim: int) -> float:
    return math.pi ** (ndim / 2) / math.gamma(ndim / 2 + 1) * radius**ndim


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def _stretches(rng: Rng, count: int, ndim: int) -> np.ndarray:
    """Vectors along the long axes. The square of one's length is the logarithm of the stretch along it."""
    return _unit(rng.normal(size=(count, ndim))) * rng.uniform(0, 0.7, (count, 1))


def _jostled(place: np.ndarray, radii: np.ndarray, world: np.ndarray, rounds: int) -> np.ndarray:
    """Push apart the balls that overlap, in a box that wraps round."""
    for _ in range(rounds):
        place = place % world % world  # the first remainder of a tiny negative number can be `world` itself
        a, b = scipy.spatial.KDTree(place, boxsize=world).query_pairs(2 * radii.max(), output_type="ndarray").T
        offset = (place[a] - place[b] + world / 2) % world - world / 2
        push = _unit(offset) * (radii[a] + radii[b] - np.linalg.norm(offset, axis=1)).clip(0)[:, None] / 4
        np.add.at(place, a, push)
        np.add.at(place, b, -push)
    return place


def _paint(pixels: np.ndarray, centres: np.ndarray, radii: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    """For each pixel the ellipsoid in which it lies deepest, or -1."""
    ndim, owner, best = pixels.shape[1], np.full(len(pixels), -1), np.ones(len(pixels))
    stretch, along = np.exp((stretches**2).sum(1)), _unit(stretches)
    for near in scipy.spatial.KDTree(centres).query(pixels, 3, distance_upper_bound=1.4 * radii.max())[1].T:
        found = np.flatnonzero(near < len(centres))
        k = near[found]
        offset = pixels[found] - centres[k]
        squares = (offset**2).sum(1) - (offset * along[k]).sum(1) ** 2 * (1 - stretch[k] ** -2)
        depth = squares * stretch[k] ** (2 / ndim) / radii[k] ** 2
        deeper = depth < best[found]
        owner[found[deeper]], best[found[deeper]] = k[deeper], depth[deeper]
    return owner


def _as_seen(tracks: np.ndarray, mothers: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Number the nuclei that were ever in view from 1, and list them."""
    present = np.array([np.bincount(frame.ravel(), minlength=len(mothers)) > 0 for frame in tracks])
    seen = np.flatnonzero(present[:, 1:].any(0)) + 1
    number = np.zeros(len(mothers), np.int32)
    number[seen] = np.arange(1, len(seen) + 1)
    start, end = present.argmax(0)[seen], len(tracks) - 1 - present[::-1].argmax(0)[seen]
    return number[tracks], {"label": number[seen], "start": start, "end": end, "parent": number[mothers[seen]]}
