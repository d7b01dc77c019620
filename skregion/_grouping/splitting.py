"""Join the pieces of the foreground into objects.

A small network gives the odds that two pieces are parts of one object, from the neck and the seam between them and from
their shapes apart and together. ``examples/benchmarks/fit_splitting.py`` fits it, to simulated scenes alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from .._core.arrays import Floats, Indices
from .._core.graph import unite
from .network import fitted
from .pieces import Bodies, Pieces

#: Borders go in stages, down to each of these log odds in turn, so that close calls are made on whole objects.
STAGES = (3.0, 1.5, 0.0)
#: Heights count as at least this share of the typical object's.
LEAST_HEIGHT = 0.05
#: Variation counts as at least this share of the height, and a misfit as at least this share of the size.
LEAST_SHARE = 0.01
#: From this radius on, in pixels, the size of the pixels no longer shows in an object's shape.
LARGE = 16.0

#: Gives the log odds of each border, from the pieces so far and the one that each of the first pieces is now part of.
Odds = Callable[[Pieces, Indices], Floats]


def features(pieces: Pieces) -> Floats:
    """(borders, features), none of which has a unit but the pixel."""
    bodies, seams, ndim = pieces.bodies, pieces.seams, len(pieces.bodies.first)
    pairs = np.take_along_axis(pieces.pairs, bodies.size[pieces.pairs].argsort(0, kind="stable"), 0)
    small, large = (Bodies(*(column[..., side] for column in bodies)) for side in pairs)
    union = Bodies(*(a + b for a, b in zip(small, large, strict=True)))
    misfits, elongations, radii = np.stack([_shape(body) for body in (small, large, union)], 1)
    heights = np.maximum([body.height / body.size for body in (small, large, union)], LEAST_HEIGHT)
    lower, least = heights[:2].min(0), LEAST_SHARE * heights[2]
    scatter = union.squares - small.height**2 / small.size - large.height**2 / large.size
    mottling, grain = np.sqrt(np.maximum([scatter, union.grain], 0) / union.size) + least
    level, wide_valley, soft_valley, step, edge, depth = (column / seams.length for column in seams[1:])
    peaks, saddle = pieces.peaks[pairs] + 0.5, pieces.saddles + 0.5
    outlines = [body.shore + body.frame + seams.length for body in (small, large)]
    neck = [*np.log(saddle / np.sort(peaks, 0)), np.log((depth + 0.5) / saddle), np.arcsinh(peaks.min(0) - saddle)]
    seam = [level / lower - 1, 3 * wide_valley / lower, wide_valley / mottling, soft_valley / grain, step / grain]
    texture = [np.abs(np.log(heights[0] / heights[1])), np.log(mottling / heights[2]), np.log(grain / heights[2])]
    shape = [*np.log(radii / pieces.radius), *np.log(peaks / radii[:2]), *misfits, *elongations]
    contact = [np.log(seams.length / radii[0] ** (ndim - 1)), *(seams.length / each for each in outlines)]
    setting = [small.frame / outlines[0], large.frame / outlines[1], np.log(np.minimum(radii[2], LARGE))]
    noise = pieces.noise / heights[2] + LEAST_SHARE
    clarity = [edge, np.log(noise), np.arcsinh(wide_valley * np.sqrt(seams.length) / (noise * heights[2]))]
    return np.column_stack(
        [*neck, *np.arcsinh(seam), *clarity, *texture, *shape, *contact, *setting, np.full(len(level), ndim)]
    )


def _shape(body: Bodies) -> Floats:
    """The logs of how far it is from the ellipsoid with its moments and of that one's elongation, and its radius."""
    ndim, centre = len(body.first), (body.first / body.size).T
    covariance = (body.second / body.size).T.reshape(-1, ndim, ndim) - centre[:, :, None] * centre[:, None]
    axes = np.sqrt((ndim + 2) * np.maximum(np.linalg.eigvalsh(covariance), 0.01))
    volume = body.size * math.gamma(ndim / 2 + 1) / math.pi ** (ndim / 2)  # in unit balls
    misfit = np.maximum(np.log(axes.prod(1) / volume), 0)
    return np.array([np.log(misfit + LEAST_SHARE), np.log(axes[:, -1] / axes[:, 0]), volume ** (1 / ndim)])


def join_pieces(
    pieces: Pieces, odds: Odds = lambda pieces, _: fitted("splitting").log_odds(features(pieces))
) -> Indices:
    """Each piece's object. In each round, the pairs join that are each other's likeliest partner."""
    lookup = np.arange(len(pieces.peaks))
    scores = odds(pieces, lookup)
    for bar in STAGES:
        while (scores > bar).any():
            ranks, best = scores.argsort(kind="stable").argsort(), np.full(len(pieces.peaks), -1)
            np.maximum.at(best, pieces.pairs.ravel(), np.tile(ranks, 2))
            chosen = (scores > bar) & (best[pieces.pairs] == ranks).all(0)
            step = unite(len(best), np.ascontiguousarray(pieces.pairs.T[chosen], np.int32))
            pieces, lookup = pieces.joined(step), step[lookup].astype(np.intp)
            scores = odds(pieces, lookup)
    return lookup
