"""The shapes of simulated objects, in any number of dimensions.

A body is a function of the offset from its centre that is 0 along its middle and 1 on its outline.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from ._fields import Rng, between, chance


class Body(NamedTuple):
    level: Callable[[np.ndarray], np.ndarray]  #: of offsets (axes, points) in the body's own frame; under 1 inside
    extent: np.ndarray  #: half its size along each of its own axes, in pixels


#: Draws a body whose thick part has about the given radius, in pixels.
Species = Callable[[float], Body]


def ovals(rng: Rng, ndim: int) -> Species:
    """Balls, ellipsoids, eggs, beans and rounded blocks."""
    long, power = between(rng, 1.01, 3.5 if chance(rng, 0.4) else 1.8), rng.choice([2] * 8 + [1.5, 2.6, 4])
    bent = chance(rng, 0.3) * rng.uniform(0, 0.35)

    def draw(radius: float) -> Body:
        axes, bend = radius * long ** np.sort(rng.uniform(-0.4, 0.8, ndim))[::-1], bent * rng.normal()

        def level(offsets: np.ndarray) -> np.ndarray:
            scaled = offsets / np.float32(axes[:, None])
            scaled[-1] += bend * (scaled[0] ** 2 - 0.3)
            return (abs(scaled) ** np.float32(power)).sum(0) ** np.float32(1 / power)

        return Body(level, axes * (1.1 + abs(bend)))

    return draw


def balls(rng: Rng, ndim: int) -> Species:
    """Round bodies, or nearly."""
    long = between(rng, 1.001, 1.3)

    def draw(radius: float) -> Body:
        axes = np.float32(radius * long ** rng.uniform(-0.5, 0.5, (ndim, 1)))
        return Body(lambda at: np.linalg.norm(at / axes, axis=0), np.ravel(axes))

    return draw


def stars(rng: Rng, ndim: int) -> Species:
    """Straight arms of one width that meet at even angles."""
    count, long = rng.integers(3, 7), between(rng, 3, 8)
    angles = 2 * np.pi * np.arange(count) / count
    ways = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)[:, :ndim]
    spine = (np.arange(0, long, 0.5)[:, None, None] * ways).reshape(-1, ndim)
    return lambda radius: _balls(spine * radius, np.full(len(spine), radius))


def crystals(rng: Rng, ndim: int) -> Species:
    """Blocks, needles and irregular polyhedra, with sharp or worn corners."""
    long, wear, regular = between(rng, 1.01, 4 if chance(rng, 0.3) else 1.7), between(rng, 4, 40), chance(rng, 0.3)

    def draw(radius: float) -> Body:
        axes, cuts = radius * long ** rng.uniform(-0.3, 0.8, ndim), rng.normal(size=(3 * ndim * (not regular), ndim))
        cuts *= rng.uniform(0.85, 1.4, (len(cuts), 1)) / np.linalg.norm(cuts, axis=1, keepdims=True)
        faces = np.float32(np.vstack([np.eye(ndim), -np.eye(ndim), cuts]) / axes)
        return Body(lambda at: ((faces @ at).clip(0.2, 5) ** np.float32(wear)).sum(0) ** np.float32(1 / wear), axes)

    return draw


def rods(rng: Rng, ndim: int) -> Species:
    """Bacteria and fibres, straight or slightly bent."""
    long, bend, taper = between(rng, 2, 9), between(rng, 0.005, 0.2), chance(rng, 0.2) * rng.uniform(0.3, 0.7)
    return lambda radius: _tube(rng, ndim, radius, long * rng.uniform(1, 2) - 1.5, bend, taper)


def worms(rng: Rng, ndim: int) -> Species:
    """Long, winding bodies, which may taper."""
    long, bend, taper = between(rng, 8, 30), between(rng, 0.05, 0.6), chance(rng, 0.5) * rng.uniform(0.2, 0.75)
    return lambda radius: _tube(rng, ndim, radius, long * rng.uniform(0.6, 1.4), bend, taper)


def branched(rng: Rng, ndim: int) -> Species:
    """Cells with arms, stars, crosses and lobed leaves."""
    width, long, taper, most = between(rng, 0.2, 1), between(rng, 1.6, 5), rng.uniform(0, 0.9), rng.integers(3, 8)
    bend, fork = between(rng, 0.02, 0.5), chance(rng, 0.3)

    def draw(radius: float) -> Body:
        centres, radii = [np.zeros((1, ndim))], [np.array([radius])]
        for _ in range(rng.integers(2, most + 1)):
            thick = max(1.2, width * radius)
            arm = _path(
                rng, rng.normal(size=ndim), radius * long * rng.uniform(0.6, 1.2), max(1, thick / 3), bend / radius
            )
            centres.append(arm + centres[-1][len(centres[-1]) // 2] * (fork and chance(rng, 0.5)))
            radii.append((thick * (1 - taper * np.linspace(0, 1, len(arm)))).clip(1.2))
        return _balls(np.vstack(centres), np.concatenate(radii))

    return draw


def rings(rng: Rng, ndim: int) -> Species:
    """Washers and horseshoes."""
    wide, turn, flat = between(rng, 2, 6), 1 if chance(rng, 0.7) else rng.uniform(0.5, 0.85), between(rng, 0.7, 1)

    def draw(radius: float) -> Body:
        angles = np.arange(0, 2 * np.pi * turn, 0.4 / wide)
        circle = np.stack([np.cos(angles), flat * np.sin(angles), 0 * angles], 1)[:, :ndim]
        return _balls(circle * radius * wide * rng.uniform(0.9, 1.1), np.full(len(angles), radius))

    return draw


def leaves(rng: Rng, ndim: int) -> Species:
    """Pointed bodies: leaves, seeds and spindles."""
    long = between(rng, 1.3, 5)

    def draw(radius: float) -> Body:
        length = radius * long * rng.uniform(0.8, 1.2)
        extent = np.r_[length, np.full(ndim - 1, radius)]
        return Body(lambda at: np.linalg.norm(at[1:], axis=0) / radius + (at[0] / length) ** 2, extent)

    return draw


def _tube(rng: Rng, ndim: int, radius: float, long: float, bend: float, taper: float) -> Body:
    path = _path(rng, np.eye(ndim)[0], radius * long, radius / 2, bend / radius)
    return _balls(path - path.mean(0), (radius * (1 - taper * np.linspace(-1, 1, len(path)) ** 2)).clip(1.2))


def _path(rng: Rng, heading: np.ndarray, length: float, step: float, curvature: float) -> np.ndarray:
    """Points a `step` apart along a smooth random curve from the origin."""
    turns = scipy.ndimage.gaussian_filter1d(rng.normal(size=(int(length / step) + 2, len(heading))), 4, axis=0)
    headings = [heading / np.linalg.norm(heading)]
    for turn in turns * (3 * curvature * step):
        ahead = headings[-1] + turn
        headings.append(ahead / np.sqrt(ahead @ ahead))
    return step * np.cumsum(headings[1:], 0)


def _balls(centres: np.ndarray, radii: np.ndarray) -> Body:
    """The union of balls. All the squared distances come from one matrix product."""
    terms = np.float32(np.c_[-2 * centres, np.ones(len(radii)), (centres**2).sum(1)] / radii[:, None] ** 2)

    def level(at: np.ndarray) -> np.ndarray:
        return np.sqrt((terms @ np.vstack([at, (at**2).sum(0), np.ones_like(at[0])])).min(0).clip(0))

    return Body(level, (abs(centres) + radii[:, None]).max(0))
