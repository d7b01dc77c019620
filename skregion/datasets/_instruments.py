"""What an instrument and its software do to a scene: noise of many kinds, clipping, compression and padding."""

import numpy as np
import scipy

from ._fields import Rng, between, blur, chance
from ._layouts import beyond_a_ball


def noisy(rng: Rng, image: np.ndarray, deviation: float, materials: np.ndarray) -> np.ndarray:
    """Add noise that has about this deviation where the image is dark. Channels are last."""
    kind, light = rng.random(), image - np.quantile(image, 0.01, axis=tuple(range(materials.ndim)))
    if kind < 0.17:  # photons
        dark = between(rng, 0.05, 2) * max(1, deviation**2)
        counts = rng.poisson((light.clip(0) + dark) * (dark + 0.5) / deviation**2)
        return counts + chance(rng, 0.4) * rng.normal(0, between(rng, 0.3, 3), image.shape)
    if kind < 0.27:
        return _speckled(rng, light, deviation)
    noise = _noise(rng, image.shape)
    if kind < 0.33:  # each material has noise of its own
        noise *= between(rng, 1.3, 2) ** (materials[..., None] % 4)
    elif kind < 0.46:  # more where there is more light
        noise *= (1 + light.clip(0) * between(rng, 0.3, 5)) ** rng.uniform(0.3, 0.7)
    return image + deviation * noise


def spread_alone(rng: Rng, materials: np.ndarray, channels: int) -> np.ndarray:
    """Noise whose deviation is all that tells the materials apart."""
    shape = (*materials.shape, channels)
    return (_noise(rng, shape) if chance(rng, 0.3) else rng.standard_normal(shape)) * between(rng, 1.3, 2.5) ** (
        materials[..., None] % 5
    )


def _noise(rng: Rng, shape: tuple[int, ...]) -> np.ndarray:
    """Additive noise of deviation about 1: white or correlated, with or without heavy tails, stripes or hot pixels."""
    ndim, kind = len(shape) - 1, rng.random()
    noise = rng.standard_normal(shape)
    if kind < 0.04:
        noise = rng.standard_t(rng.uniform(2.5, 6), shape)
    elif kind < 0.06:
        noise = np.exp(noise * rng.uniform(0.4, 1))
    elif kind < 0.36:  # a reconstruction filter, or a sensor that reads out slowly along one axis
        sigma = between(rng, 0.4, 1.8 if chance(rng, 0.8) else 4.5) * (1 if ndim > 1 else between(rng, 1, 5))
        noise = scipy.ndimage.gaussian_filter(noise, sigma, mode="wrap", axes=range(chance(rng, 0.15), ndim))
        noise += chance(rng, 0.3) * rng.normal(0, noise.std() * rng.random(), shape)
    elif kind < (0.38 if ndim > 1 else 0.6):  # a running sum, or an image that was interpolated
        width = int(between(rng, 2, 4 if ndim > 1 else 130))
        noise = scipy.ndimage.uniform_filter(noise, width, mode="wrap", axes=range(ndim))
    elif kind < 0.4:  # enlarged by repeating its pixels, which may have few values
        noise = noise if chance(rng, 0.5) else np.floor(rng.random(shape) * rng.integers(2, 8))
        factor = rng.integers(2, 5)
        noise = noise[np.ix_(*(np.arange(n) // factor for n in shape[:-1]))]
    if shape[-1] > 1 and chance(rng, 0.4):  # mostly shared by the channels
        noise = noise * between(rng, 0.15, 1) + noise.sum(-1, keepdims=True) / shape[-1] ** 0.5
    noise = (noise - noise.mean()) / noise.std()
    if ndim > 1 and chance(rng, 0.1):  # each line or slice has an offset
        axis = rng.integers(ndim)
        noise += rng.normal(0, rng.uniform(0.2, 1.3), [n if k == axis else 1 for k, n in enumerate(shape)])
    if chance(rng, 0.06):
        hot = rng.random(shape[:-1]) < between(rng, 3e-4, 0.015)
        noise[hot] += between(rng, 6, 100) * rng.choice([1, rng.choice([1, -1])], (hot.sum(), 1))
    return noise


def _speckled(rng: Rng, light: np.ndarray, deviation: float) -> np.ndarray:
    """Radar, as power, amplitude or decibels. The scene is the logarithm of the power."""
    looks = between(rng, 1, 12)
    speckle = rng.gamma(looks, 1 / looks, light.shape)
    if chance(rng, 0.35):
        speckle = blur(speckle, rng.uniform(0.4, 1))
    if light.shape[-1] > 1 and chance(rng, 0.5):
        speckle = (speckle + speckle[..., :1] * rng.uniform(0.2, 2)) / 2
    log_power = light * min(np.log(speckle).std() / deviation, 10 / (light.max() + 1e-9), 2.5) + np.log(speckle)
    return np.exp(log_power / rng.choice([1, 2])) if chance(rng, 0.7) else log_power


def stored(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Clip, round and compress the values, each by chance."""
    if chance(rng, 0.12):
        image = image.clip(*np.quantile(image, [between(rng, 0.001, 0.5), 1 - between(rng, 0.001, 0.08)]))
    if chance(rng, 0.45) and np.ptp(image) > 0:
        image = (image - image.min()) * (between(rng, 60, 255) / np.ptp(image))
        image = np.round(_compressed(rng, image) if image.ndim == 3 and chance(rng, 0.3) else image)
    return image


def _compressed(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Round the cosine transform of blocks of 8 x 8 pixels as JPEG does, with the colour at half the resolution."""
    grey = image.mean(-1, keepdims=True)
    padded = np.pad(grey + blur(image - grey, 0.9), [(0, -n % 8) for n in image.shape[:2]] + [(0, 0)], "edge")
    blocks = padded.reshape(len(padded) // 8, 8, -1, 8, image.shape[-1])
    steps = between(rng, 1, 12) * (1 + 0.5 * np.add.outer(np.arange(8), np.arange(8)))[:, None, :, None]
    rounded = np.round(scipy.fft.dctn(blocks, axes=(1, 3), norm="ortho") / steps) * steps
    return scipy.fft.idctn(rounded, axes=(1, 3), norm="ortho").reshape(padded.shape)[: len(image), : image.shape[1]]


def filled(rng: Rng, image: np.ndarray) -> np.ndarray:
    """Overwrite the corners, a patch, or the seams between tiles with a constant. Return where."""
    shape = image.shape[:-1]
    where = beyond_a_ball(rng, shape)
    value = image.min() - np.ptp(image) * between(rng, 0.05, 5)
    if chance(rng, 0.35):  # glare, a burnt-in label, or a value that stands for no data
        where = np.zeros(shape, bool)
        starts = rng.integers(-8, np.subtract(shape, 4)).clip(0)
        where[tuple(slice(start, start + int(between(rng, 5, 40))) for start in starts)] = True
        value = image.mean() + np.ptp(image) * between(rng, 1, 1e4) * rng.choice([1, -1])
    elif len(shape) == 2 and chance(rng, 0.35):
        where = (np.indices(shape) % rng.integers(40, 130) == 39).any(0)
    elif chance(rng, 0.4):
        value = image[(0,) * len(shape)].copy() if where.flat[0] else value
    image[where] = value
    return where
