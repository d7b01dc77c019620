"""The simulator on which the judge of borders is fitted."""

import numpy as np
import scipy
import skimage

from . import _appearance, _instruments, _layouts
from ._fields import Rng, Shape, between, blur, chance, field
from ._scenes import Scene, Seed, _check_shape

#: How often each layout is drawn: for signals and pictures, and for volumes.
_LAYOUTS = {
    _layouts.objects: (0.34, 0.29),
    _layouts.phases: (0.18, 0.48),
    _layouts.parcels: (0.27, 0.11),
    _layouts.leaves: (0.11, 0.03),
    _layouts.nothing: (0.10, 0.09),
}
#: How often a scene is instead a faint one in white noise.
_FAINT = 0.1
#: How often it holds point sources,
_POINTS = 0.07
#: and how often a picture shows a rough surface with cracks.
_CRACKED = 0.06
#: The shortest axis, in pixels, that has room for the layouts, by number of axes.
_SHORTEST = {1: 48, 2: 24, 3: 24}


def simulate(shape: Shape | None = None, *, channels: int | None = None, seed: Seed = 0) -> Scene:
    """A random scene as a random instrument would record it.

    The scene holds objects, winding phases, parcels, overlapping shapes, point sources, cracks or nothing. Its
    regions are flat, or have
    texture, relief, fringes and glow, and may be lit unevenly. It is blurred or out of focus, and gets white,
    correlated, striped or heavy-tailed noise, photon noise or speckle, from ten times its steps to three thousand times
    less. It may then be clipped, rounded, compressed and padded. So some true borders cannot be seen, and some patterns
    are no regions.

    Parameters
    ----------
    shape : tuple of int, optional
        One to three lengths of at least 24 pixels, or 48 for a signal. By default it is drawn too.
    channels : int, optional
        By default it is drawn too. More than one lie along a last axis.
    seed : int, numpy.random.Generator or None, default 0
        The same seed gives the same scene.

    Returns
    -------
    image : ndarray of float64
    truth : ndarray of intp
        The regions, labelled as `skregion.segment` labels.

    Examples
    --------
    >>> image, truth = simulate((96, 128), channels=3, seed=1)
    >>> image.shape, truth.shape
    ((96, 128, 3), (96, 128))
    """
    rng = np.random.default_rng(seed)
    shape = _any_shape(rng) if shape is None else shape
    _check_shape(shape)
    if min(shape) < (shortest := _SHORTEST[len(shape)]) or (channels is not None and channels < 1):
        raise ValueError(f"simulate needs axes of at least {shortest} pixels and a channel; got {shape}, {channels}.")
    channels = channels or (
        1 if chance(rng, 0.55 if len(shape) == 2 else 0.88) else int(rng.choice([2, 3, 3, 3, 3, 3, 3, 4, 4, 7, 16]))
    )
    mixing = np.linalg.qr(rng.normal(size=(channels, channels)))[0]
    mixing *= np.geomspace(1, between(rng, 0.1, 1), channels)[:, None]

    def palette(count: int) -> np.ndarray:
        return rng.normal(size=(count, len(mixing))) @ mixing / np.linalg.norm(mixing)

    if chance(rng, _FAINT):
        return _faint(rng, tuple(shape), palette)
    if chance(rng, _POINTS):
        return _scene(*_points(rng, tuple(shape), palette))
    if len(shape) == 2 and chance(rng, _CRACKED):
        return _scene(*_cracked(rng, tuple(shape), palette))
    shares = [both[len(shape) == 3] for both in _LAYOUTS.values()]
    layout = list(_LAYOUTS)[rng.choice(len(shares), p=shares)](rng, tuple(shape), palette)
    if len(shape) > 1 and chance(rng, 0.08):
        layout = _layouts.with_lines(rng, layout, palette)
    if chance(rng, 0.07):
        layout = _layouts.in_a_body(rng, layout, palette)
    image, parts = _instruments.stored(rng, _recorded(rng, layout, palette)), layout.parts + 1
    if chance(rng, 0.08):
        parts[_instruments.filled(rng, image)] = parts.max() + 1
    return _scene(image, parts)


def _scene(image: np.ndarray, parts: np.ndarray) -> Scene:
    """From an image with channels last, and its parts numbered from 1."""
    truth = skimage.measure.label(parts, connectivity=1).astype(np.intp)
    return image[..., 0] if image.shape[-1] == 1 else image, truth


def _points(rng: Rng, shape: Shape, palette: _layouts.Palette) -> tuple[np.ndarray, np.ndarray]:
    """Stars or beads of any brightness, each with Moffat's profile. Its region is what exceeds a third of its peak."""
    width, power = between(rng, 1.5, 4), between(rng, 2, 12)  # the half width at that third, and how fast wings fall
    count = int(np.clip(between(rng, 0.2, 1) * np.prod(shape) / (7 * width) ** len(shape), 1, 60))
    light, parts, brightest = np.zeros(shape, np.float32), np.ones(shape, int), between(rng, 30, 5000)
    for index, centre in enumerate(rng.uniform(0, shape, (count, len(shape))), 2):
        squares = sum(
            np.ix_(*(np.float32((np.arange(n) - c) / width) ** 2 for n, c in zip(shape, centre, strict=True)))
        )
        if (parts[squares < 9] == 1).all():
            light += between(rng, 7, brightest) * (1 + (3 ** (1 / power) - 1) * squares) ** -power
            parts[squares < 1] = index
    hue = abs(palette(1))
    image = light[..., None] * hue / np.linalg.norm(hue)
    if chance(rng, 0.25):
        image = _appearance.lit(rng, image, palette, between(rng, 0.5, 10))
    if chance(rng, 0.5):  # photons, on a sky whose own noise has a deviation of 1
        sky = between(rng, 3, 1000)
        return rng.poisson(sky + sky**0.5 * image.clip(0)).astype(float), parts
    return _instruments.noisy(rng, image, 1.0, np.zeros(shape, int)), parts


def _cracked(rng: Rng, shape: Shape, palette: _layouts.Palette) -> tuple[np.ndarray, np.ndarray]:
    """Asphalt, concrete or bark: an even surface, whose grain is not far under the contrast of its cracks."""
    surface = _layouts.nothing(rng, shape, palette)
    layout = _layouts.with_cracks(rng, surface, palette) if chance(rng, 0.8) else surface
    hue = layout.colours[-1] if layout is not surface else palette(1)[0]
    grain = np.sinh(rng.uniform(0.1, 0.7) * field(rng, shape, between(rng, 0.5, 1.6), rough=chance(rng, 0.6)))
    depth = between(rng, 2, 5.5) * np.exp(rng.uniform(0, 0.35) * field(rng, shape, 6))
    image = blur(np.where(layout.parts > 0, depth + grain / grain.std() / 2, grain / grain.std())[..., None], 0.5) * hue
    if chance(rng, 0.6):
        image = _appearance.lit(rng, image, palette, between(rng, 0.3, 4))
    image += rng.normal(0, between(rng, 0.03, 0.5), image.shape)
    return _instruments.stored(rng, image), layout.parts + 1


def _faint(rng: Rng, shape: Shape, palette: _layouts.Palette) -> Scene:
    """A few large, flat regions whose steps are near the least that their size can show."""
    layout = _layouts.few(rng, shape, palette)
    truth = skimage.measure.label(layout.parts + 1, connectivity=1).astype(np.intp)
    image = layout.colours[layout.parts] * between(rng, 9, 70) * np.sqrt(truth.max() / truth.size)
    image += rng.standard_normal(image.shape)
    return image[..., 0] if image.shape[-1] == 1 else image, truth


def _any_shape(rng: Rng) -> Shape:
    ndim = rng.choice([1, 2, 3], p=[0.11, 0.66, 0.23])
    low, high = [(300, 12_000), (96, 256), (28, 56)][ndim - 1]
    return tuple(int(between(rng, low, high)) for _ in range(ndim))


def _recorded(rng: Rng, layout: _layouts.Layout, palette: _layouts.Palette) -> np.ndarray:
    """The scene with its blur and noise, channels last."""
    image, materials, style = layout.colours[layout.parts], layout.materials[layout.parts], rng.random()
    distinct = layout.materials.max() + 1 == len(layout.materials) or layout.width > 12
    if style < 0.06 and distinct:
        return _instruments.spread_alone(rng, materials, image.shape[-1])
    # The faintest step that parts of this size could show.
    faintest = min(1.5, 7 / layout.width ** (materials.ndim / 2))
    deviation, sharp = 1 / between(rng, 4, 60), 0.1
    if 0.06 < style < 0.11 and layout.width > 20:  # the texture outweighs the colour
        image = image * between(rng, 0.02, 1) + _appearance.textures(rng, layout, palette, 1, fine=True)
    elif style < 0.3:  # flat regions in heavy noise
        deviation, sharp = 1 / between(rng, max(faintest, 0.1), 6), 0.5
    elif style < 0.52:  # flat regions that anyone can see
        deviation, sharp = 1 / between(rng, 3, 30 if chance(rng, 0.45) else 3000), 0.2
    else:
        image, deviation = _appearance.weathered(rng, layout, palette), 1 / between(rng, 1.5, 80)
    if chance(rng, 0.35 if len(layout.colours) > 1 else 0.6):
        image = _appearance.lit(rng, image, palette, between(rng, 0.1, 8))
    if materials.ndim > 1 and chance(rng, 0.07):
        image = image + _appearance.waves(rng, materials.shape) * palette(1) * min(
            0.7, deviation * between(rng, 0.7, 5)
        )
    if layout.width > 9 and style > 0.11 and chance(rng, 0.3):
        image = _appearance.defocused(rng, image, between(rng, 2.2, min(8, layout.width / 3.5)))
    if not chance(rng, sharp):
        sigma = np.full(materials.ndim, rng.uniform(0.3, min(3.2 - 0.4 * materials.ndim, 0.3 + layout.width / 3.2)))
        sigma[0] /= between(rng, 1, 4) if materials.ndim == 3 else 1  # thick slices
        image = blur(image, sigma)
    if materials.ndim == 1 and chance(rng, 0.2):  # events that last, counted as they overlap
        width = int(between(rng, 3, 150))
        events = rng.poisson((image - image.min() + between(rng, 0.3, 3)) * between(rng, 10, 200) / width)
        return scipy.ndimage.convolve1d(events.astype(float), np.ones(width), axis=0)
    return _instruments.noisy(rng, image, deviation, materials)
