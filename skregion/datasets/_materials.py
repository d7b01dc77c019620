"""Simulated scenes whose classes are known, on which the constants of the classes' model are fitted."""

import numpy as np

from ._fields import Rng, Shape, between, blur, chance, field
from ._scenes import Scene, Seed, _check_shape

#: What can make a scene hard. "plain" has white noise alone.
FLAWS = (
    "plain",
    "faint",
    "colour",
    "fine",
    "specks",
    "blurred",
    "shaded",
    "vignetted",
    "mottled",
    "correlated",
    "photons",
    "speckle",
)


def simulate_classes(shape: Shape = (160, 160), *, flaw: str | None = None, seed: Seed = 0) -> Scene:
    """Two to five materials that wind through each other, each at a level of its own.

    Parameters
    ----------
    shape : tuple of int, default (160, 160)
        One to three lengths.
    flaw : str, optional
        What makes the scene hard: "plain" (nothing), "faint", "colour", "fine", "specks", "blurred", "shaded",
        "vignetted", "mottled", "correlated", "photons" or "speckle". By default it is drawn too.
    seed : int, numpy.random.Generator or None, default 0
        The same seed gives the same scene.

    Returns
    -------
    image : ndarray of float64
        With three channels along a last axis for "colour".
    truth : ndarray of intp
        The classes from 1, darkest first.

    Examples
    --------
    >>> image, truth = simulate_classes((96, 128), flaw="speckle", seed=1)
    >>> image.shape, int(truth.min())
    ((96, 128), 1)
    """
    _check_shape(shape)
    if flaw not in (None, *FLAWS):
        raise ValueError(f"flaw must be one of {FLAWS} or None, not {flaw!r}")
    rng, shape = np.random.default_rng(seed), tuple(shape)
    flaw = flaw or str(rng.choice(FLAWS))
    width = between(rng, *{"fine": (1.3, 3), "faint": (7, 16)}.get(flaw, (3.5, 12))) * (6, 1, 0.5)[len(shape) - 1]
    truth = _winding(rng, shape, int(rng.integers(2, 4 if flaw == "faint" else 6)), width)
    if flaw == "specks":
        truth[field(rng, shape, between(rng, 0.8, 1.6)) > rng.uniform(1.8, 2.6)] = rng.integers(truth.max() + 1)
    truth = np.unique(truth, return_inverse=True)[1].reshape(shape)
    steps = rng.dirichlet([1.5] * (3 if flaw == "colour" else 1), truth.max() + 1) ** 0.5
    clean = np.cumsum(steps * rng.uniform(1, 1.8, (len(steps), 1)), 0)[truth]
    image = _recorded(rng, blur(clean, rng.uniform(1, 2) if flaw == "blurred" else rng.uniform(0, 0.7)), flaw)
    return image[..., 0] if image.shape[-1] == 1 else image, truth + 1


def _winding(rng: Rng, shape: Shape, count: int, width: float) -> np.ndarray:
    if chance(rng, 0.3):  # layer upon layer
        height = field(rng, shape, 1.5 * width)
        return np.digitize(height, np.quantile(height, rng.dirichlet([6] * count).cumsum()[:-1]))
    return np.argmax([field(rng, shape, width) + rng.normal(0, 0.3) for _ in range(count)], 0)


def _recorded(rng: Rng, clean: np.ndarray, flaw: str) -> np.ndarray:
    """`clean` has channels last, and steps of 1 to 1.8 between its classes."""
    shape, noise = clean.shape[:-1], rng.normal(size=clean.shape)
    if flaw == "photons":
        return rng.poisson(between(rng, 1, 15) * clean**2).astype(float)
    if flaw == "speckle":
        looks = between(rng, 1, 8)
        return between(rng, 2.5, 6) ** clean * rng.gamma(looks, 1 / looks, clean.shape)
    if flaw == "shaded":
        ramp = np.moveaxis(np.indices(shape), 0, -1) / shape @ rng.normal(size=len(shape))
        clean = clean + (ramp + rng.normal() * ramp**2)[..., None] * rng.uniform(0.5, 1.5)
    elif flaw == "vignetted":
        places = np.moveaxis(np.indices(shape), 0, -1) / shape - rng.uniform(0.3, 0.7, len(shape))
        clean = (clean + rng.uniform(0, 2)) * (1 - rng.uniform(0.3, 0.8) * (places**2).mean(-1, keepdims=True) * 2)
    elif flaw == "mottled":
        clean = clean + rng.uniform(0.12, 0.4) * field(rng, shape, between(rng, 1.5, 8), rough=True)[..., None]
    elif flaw == "correlated":
        noise = field(rng, shape, rng.uniform(0.7, 1.6))[..., None]
    return clean * (between(rng, 0.7, 2) if flaw == "faint" else between(rng, 2.5, 15)) + noise
