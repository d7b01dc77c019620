"""Random numbers and random fields for the simulator."""

import math

import numpy as np
import scipy

Rng = np.random.Generator
Shape = tuple[int, ...]


def between(rng: Rng, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniform."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def chance(rng: Rng, probability: float) -> bool:
    return bool(rng.random() < probability)


def rotation(rng: Rng, ndim: int) -> np.ndarray:
    return np.linalg.qr(rng.normal(size=(ndim, ndim)))[0]


def field(
    rng: Rng, shape: Shape, scale: float, *, rough: bool = False, streaky: bool = False, woven: bool = False
) -> np.ndarray:
    """Stationary Gaussian noise with mean 0 and deviation 1, correlated over about `scale` pixels.

    A `rough` field has detail at all finer scales too, a `streaky` one is drawn out in a random direction, and a
    `woven` one is nearly periodic.
    """
    frequencies = np.ix_(*map(np.fft.fftfreq, shape[:-1]), np.fft.rfftfreq(shape[-1]))
    stretch = np.geomspace(1, between(rng, 2, 8) if streaky else 1, len(shape))
    turn = rotation(rng, len(shape)) * (2 * np.pi * scale * stretch / stretch.mean())[:, None]
    squares = np.float32(sum(sum(w * f for w, f in zip(row, frequencies, strict=True)) ** 2 for row in turn))
    if woven:
        gain = np.exp(-((np.sqrt(squares) - 1.5) ** 2) * between(rng, 2, 30))
    else:
        gain = (1 + squares) ** -(rng.uniform(0.3, 1.2) + len(shape) / 4) if rough else np.exp(-squares / 2)
    gain.flat[0] = 0
    values = scipy.fft.irfftn(scipy.fft.rfftn(rng.standard_normal(shape, np.float32)) * (gain + 1e-20), shape)
    values = values.astype(float) - values.mean()
    return values / (values.std() + 1e-300)


def warped(rng: Rng, shape: Shape, amount: float, scale: float) -> np.ndarray:
    """The coordinates of each pixel along a last axis, bent by about `amount` pixels over about `scale`."""
    return np.stack([axis + amount * field(rng, shape, scale) for axis in np.indices(shape)], -1)


def blur(values: np.ndarray, sigma: float | np.ndarray) -> np.ndarray:
    """Smooth all axes but the last, which holds the channels."""
    return scipy.ndimage.gaussian_filter(values, (*np.broadcast_to(sigma, values.ndim - 1), 0))


def outlines(parts: np.ndarray) -> np.ndarray:
    """Flag the pixels that have another part across a face."""
    flags = np.zeros(parts.shape, bool)
    for axis in range(parts.ndim):
        lines, out = np.moveaxis(parts, axis, 0), np.moveaxis(flags, axis, 0)
        differ = lines[1:] != lines[:-1]
        out[1:] |= differ
        out[:-1] |= differ
    return flags
