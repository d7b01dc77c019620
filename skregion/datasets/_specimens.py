"""Simulated specimens whose objects are known, on which the networks that find objects are fitted."""

import numpy as np
import scipy
import skimage

from . import _appearance, _arrangements, _instruments, _looks
from ._fields import Rng, Shape, between, blur, chance, field
from ._layouts import Palette
from ._scenes import Scene, Seed, _check_shape

#: How often each kind of specimen is drawn: in signals, in pictures and in volumes.
_KINDS = {
    "stained": (0.68, 0.23, 0.57),
    "veined": (0.0, 0.045, 0.0),
    "plain": (0.1, 0.16, 0.13),
    "embedded": (0.0, 0.07, 0.02),
    "transparent": (0.0, 0.11, 0.02),
    "photographed": (0.0, 0.1, 0.0),
    "walled": (0.0, 0.155, 0.12),
    "tinted": (0.0, 0.05, 0.02),
    "spots": (0.1, 0.04, 0.06),
    "nothing": (0.12, 0.04, 0.06),
}
#: The shortest axis that has room for the arrangements, in pixels.
_SHORTEST = 24


def simulate_objects(shape: Shape = (176, 176), *, channels: int | None = None, seed: Seed = 0) -> Scene:
    """A random specimen as a random instrument would record it, with its objects.

    The objects are round, angular, long, bent, branched, ring-shaped or holed, or are points of light. They lie apart,
    in clumps, heaps or colonies, or fill the field. They are seen by stain, outline, halo or relief, among tissue,
    sand, debris and hairs. The light, blur, noise and storage are those of `simulate`.

    Parameters
    ----------
    shape : tuple of int, default (176, 176)
        One to three lengths of at least 24 pixels.
    channels : int, optional
        By default it is drawn too. More than one lie along a last axis.
    seed : int, numpy.random.Generator or None, default 0
        The same seed gives the same scene.

    Returns
    -------
    image : ndarray of float64
    truth : ndarray of intp
        The objects from 1, on a background of 0.

    Examples
    --------
    >>> image, truth = simulate_objects((96, 128), channels=3, seed=1)
    >>> image.shape, truth.shape
    ((96, 128, 3), (96, 128))
    """
    _check_shape(shape)
    if min(shape) < _SHORTEST or (channels is not None and channels < 1):
        raise ValueError(
            f"simulate_objects needs axes of at least {_SHORTEST} pixels and a channel; got {shape}, {channels}."
        )
    rng, shape = np.random.default_rng(seed), tuple(shape)
    kind = str(rng.choice(list(_KINDS), p=[shares[len(shape) - 1] for shares in _KINDS.values()]))
    coloured = chance(
        rng, 0.7 if kind in ("photographed", "tinted", "embedded", "veined") else 0.33 if len(shape) == 2 else 0.15
    )
    channels = channels or (int(rng.choice([2, 3, 3, 3, 3])) if coloured else 1)
    mixing = np.linalg.qr(rng.normal(size=(channels, channels)))[0]
    mixing *= np.geomspace(1, between(rng, 0.1, 1), channels)[:, None]

    def palette(count: int) -> np.ndarray:
        return rng.normal(size=(count, len(mixing))) @ mixing / np.linalg.norm(mixing)

    make = {"spots": _spots, "nothing": _nothing}.get(kind)
    image, labels = make(rng, shape, palette) if make else _specimen(rng, shape, palette, kind)
    if chance(rng, 0.12) and np.ptp(image) > 0:  # a camera's response
        image = ((image - image.min()) / np.ptp(image) + 0.02) ** between(rng, 0.45, 2.2)
    image = _instruments.stored(rng, np.asarray(image, float))
    if chance(rng, 0.02):
        labels[_instruments.filled(rng, image)] = 0
    labels = skimage.measure.label(labels, connectivity=len(shape))
    kept = np.bincount(labels.ravel()) > len(shape)  # crumbs of an object that another hides are not objects
    kept[0] = False
    return image[..., 0] if channels == 1 else image, (kept.cumsum() * kept)[labels]


def _specimen(rng: Rng, shape: Shape, palette: Palette, kind: str) -> Scene:
    ndim = len(shape)
    # Thick slices flatten the objects.
    slices = (np.arange(shape[0]) * (rng.uniform(1.2, 2.2) if ndim == 3 and chance(rng, 0.35) else 1)).astype(int)
    shape = (slices[-1] + 1, *shape[1:])
    if kind in ("walled", "tinted") or (kind == "stained" and ndim > 1 and chance(rng, 0.04)):
        objects = _arrangements.sheet(rng, shape)
    elif kind == "veined":
        objects = _arrangements.foliage(rng, shape)
    elif ndim > 1 and chance(rng, {"plain": 0.65, "stained": 0.12}.get(kind, 0)):
        objects = _arrangements.simple(rng, shape)
    elif kind == "embedded":
        objects = _arrangements.scattered(rng, shape, nuclei=True)
    elif ndim > 1 and chance(rng, 0.2 if kind == "plain" else 0.02):
        objects = _arrangements.lattice(rng, shape)
    elif ndim > 1 and chance(rng, {"plain": 0, "stained": 0.13, "transparent": 0.3}.get(kind, 0.05)):
        objects = _arrangements.colony(rng, shape)
    else:
        objects = _arrangements.scattered(rng, shape, heaped=kind == "photographed" and chance(rng, 0.6))
    image, radius = getattr(_looks, kind)(rng, objects, palette), objects.radius
    if chance(rng, 0.15 if kind == "plain" else 0.35):
        image = _appearance.lit(rng, image, palette, between(rng, 0.1, 2.5))
    if radius > 7 and kind not in ("walled", "plain", "embedded", "veined") and chance(rng, 0.22):
        image = _appearance.defocused(rng, image, between(rng, 1.2, radius / 4))
    sigma = np.full(ndim, between(rng, 0.35, min(2.2, 0.4 + radius / 6)))
    sigma[0] *= between(rng, 1, 2.5) if ndim == 3 else 1  # a microscope resolves less along its axis
    image = image if kind == "plain" and chance(rng, 0.5) else blur(image, sigma)
    # The least ratio of contrast to noise at which objects of this size, or their thin outlines, can be seen.
    faintest = max(0.9, 10 / radius ** (0.4 + 0.3 * ndim)) * (1 if ndim > 1 else 1.5) if kind == "stained" else 3.5
    ratio = (
        between(rng, faintest, 12)
        if kind == "stained" and chance(rng, 0.15 * ndim)
        else between(rng, 2 * faintest, 120)
    )
    image, labels = image[slices], objects.labels[slices]
    if kind == "plain" and chance(rng, 0.15):
        return image, labels
    if kind == "stained" and radius > 5 and chance(rng, 0.07):  # a photon or a few in each pixel
        light = image * np.sign(image[labels > 0].sum(0) - image.mean(tuple(range(ndim))) * np.count_nonzero(labels))
        light = (light - np.quantile(light, 0.15, axis=tuple(range(ndim)))).clip(0) + between(rng, 0.02, 0.5)
        return rng.poisson(light * between(rng, 0.6, 4) * faintest**2), labels
    return _instruments.noisy(rng, image, 1 / ratio, np.minimum(labels, 1)), labels


def _spots(rng: Rng, shape: Shape, palette: Palette) -> Scene:
    """Points through a lens, over a wide range of brightness. Each is an object out to a third of its height."""
    sigma, tail, brightest = between(rng, 0.8, 3), between(rng, 2, 20), between(rng, 1.5, 2000)
    image, labels, nearest = np.zeros(shape), np.zeros(shape, int), np.full(shape, max(1.5, 1.5 * sigma) ** 2)
    count = int(between(rng, 0.002, 0.12) * np.prod(shape) / (3 * sigma) ** len(shape)) + 1
    for label, centre in enumerate(rng.uniform(0, shape, (min(count, 250), len(shape))), 1):
        window = tuple(
            slice(max(0, int(c - 12 * sigma)), min(n, int(c + 12 * sigma))) for c, n in zip(centre, shape, strict=True)
        )
        squares = sum((axis - c) ** 2 for axis, c in zip(np.ogrid[window], centre, strict=True))
        if not labels[window][squares < (2 * sigma) ** 2].any():
            image[window] += brightest ** rng.random() * (1 + squares / (2 * tail * sigma**2)) ** -tail
            labels[window][squares < nearest[window]] = label
    if chance(rng, 0.4):  # on the haze of a cell
        image += between(rng, 0.1, 1) * scipy.special.expit(2 * field(rng, shape, between(rng, 8, 25)))
    image = image[..., None] * _looks.any_hue(palette)
    image = _appearance.lit(rng, image, palette, between(rng, 0.1, 2)) if chance(rng, 0.3) else image
    return _instruments.noisy(rng, image, 1 / between(rng, 4, 20), np.minimum(labels, 1)), labels


def _nothing(rng: Rng, shape: Shape, palette: Palette) -> Scene:
    image, labels = np.zeros(shape)[..., None] * palette(1), np.zeros(shape, int)
    if chance(rng, 0.25):  # vignetting
        places = np.moveaxis(np.indices(shape), 0, -1) / shape - rng.normal(0.5, 0.1, len(shape))
        image += (places**2).sum(-1, keepdims=True) ** rng.uniform(0.8, 2) * between(rng, 5, 2000) * palette(1)[0]
    elif chance(rng, 0.55):
        image = _appearance.lit(rng, image, palette, between(rng, 0.5, 400))
    return _instruments.noisy(rng, image, 1, labels), labels
