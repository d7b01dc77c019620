"""Let the classes claim pixels, by the mean-field approximation to a Markov random field.

A pixel's chance of lying in a class is the product of its likelihood under the class's Gaussian, the class's share of
its region, and the class's share of its neighbours. So a region that is all of one class gives up a pixel only to
strong evidence, and in one that holds several classes the pixels decide.
"""

from __future__ import annotations

import numpy as np

from .._core.arrays import Floats, Indices, Singles
from .scene import Scene

#: The deviation of the Gaussian that weighs a pixel's neighbours, in pixels.
REACH = 1.0
#: Added to a class's share of a region. Lowering it makes it harder to claim pixels from a pure region.
IN_REGION = 0.1
#: Added to a class's share of the neighbours in each round. It starts high so that thin parts can appear, and falls so
#: that single pixels cannot stay.
AMONG_NEIGHBOURS = (0.2, 0.02, 0.02)
#: Each class's covariance is drawn towards that of all by this many pixels,
PRIOR_PIXELS = 10
#: and by this share, so that a saturated class does not lose every pixel that is slightly off,
POOLED = 0.2
#: and none is less than this share of the noise's.
LEAST_VARIANCE = 1e-3
#: No pixel says more than this against a class, in nats, so that its chances do not vanish in single precision.
MOST_ODDS = 40.0


def claim(scene: Scene, signal: Singles, classes: Indices, count: int) -> Indices:
    """From a first map of classes numbered from 0, a better one."""
    tally = np.bincount((scene.labels * count + classes).ravel(), minlength=count * len(scene.sizes))
    shares = (tally.reshape(-1, count).T / np.maximum(scene.sizes, 1) + IN_REGION).astype(np.float32)
    evidence = _likelihoods(scene, signal, classes, count) * np.take(shares, scene.labels, axis=1)
    chances = np.equal.outer(np.arange(count), classes).astype(np.float32)
    for floor in AMONG_NEIGHBOURS:
        chances = scene.blur(chances, REACH)
        chances += np.float32(floor)
        chances *= chances
        chances *= evidence
        chances /= chances.sum(0)
    return likeliest(chances)


def likeliest(scores: Singles) -> Indices:
    """As ``scores.argmax(0)``, which is slow along the first axis."""
    best, found = scores[0].copy(), np.zeros(scores.shape[1:], np.int32)
    for k in range(1, len(scores)):
        np.maximum(found, (scores[k] > best) * np.int32(k), out=found)
        np.maximum(best, scores[k], out=best)
    return found.astype(np.intp)


def members(scene: Scene, planes: Floats | Singles, classes: Indices, k: int) -> Floats:
    """(planes, pixels) the sampled pixels of a class, or all of them if the sample has hardly any."""
    cells = scene.sample[classes.ravel()[scene.sample] == k]
    if len(cells) < PRIOR_PIXELS:
        cells = np.flatnonzero((classes == k) & scene.valid)
    return planes.reshape(len(planes), -1)[:, cells].astype(float)


def _likelihoods(scene: Scene, signal: Singles, classes: Indices, count: int) -> Singles:
    """(classes, *shape) over that of the likeliest class."""
    flat, logs = signal.reshape(len(signal), -1), np.full((count, classes.size), -np.inf, np.float32)
    groups = {k: pixels for k in range(count) if (pixels := members(scene, signal, classes, k)).size}
    scatters = {k: np.atleast_2d(np.cov(pixels, bias=True)) * pixels.shape[1] for k, pixels in groups.items()}
    pooled = sum(scatters.values()) / sum(pixels.shape[1] for pixels in groups.values())
    for k, pixels in groups.items():
        covariance = (scatters[k] + PRIOR_PIXELS * pooled) / (pixels.shape[1] + PRIOR_PIXELS)
        covariance = (1 - POOLED) * covariance + POOLED * pooled
        root = np.linalg.cholesky(covariance + LEAST_VARIANCE * np.eye(len(flat)) * (1 + 1e-9 * covariance.max()))
        white = np.dot(np.linalg.inv(root).astype(np.float32), flat - pixels.mean(1, keepdims=True).astype(np.float32))
        logs[k] = np.einsum("cn,cn->n", white, white) * np.float32(-0.5) - np.float32(np.log(np.diag(root)).sum())
    logs -= logs.max(0)
    return np.exp(np.maximum(logs, -MOST_ODDS, out=logs), out=logs).reshape(count, *classes.shape)
