"""How often an image of noise alone is split."""

import io

import numpy as np
import tables
from PIL import Image
from scipy import ndimage

import skregion

SHAPE = (128, 128)
IMAGES = 200
#: The paper's rules split so many that fewer will do.
PUBLISHED_IMAGES = 20
#: For each alpha, enough images to expect a few alarms at the bound.
TRIALS = {1e-3: 3_000, 0.01: 1_000, 0.05: 500, 0.2: 300}


def _jpeg(rng):
    file = io.BytesIO()
    Image.fromarray(rng.normal(128, 10, SHAPE).astype(np.uint8)).save(file, "JPEG", quality=75)
    return np.asarray(Image.open(file))


def _smoothed(sigma):
    return lambda rng: ndimage.gaussian_filter(rng.normal(size=SHAPE), sigma, mode="wrap")


NOISES = {
    "Gaussian": lambda rng: rng.normal(size=SHAPE),
    "Gaussian, three channels": lambda rng: rng.normal(size=(*SHAPE, 3)),
    "Gaussian, a signal": lambda rng: rng.normal(size=4096),
    "Gaussian, a volume": lambda rng: rng.normal(size=(32, 32, 32)),
    "Poisson, mean 2": lambda rng: rng.poisson(2, SHAPE),
    "speckle, one look": lambda rng: rng.exponential(size=SHAPE),
    "Student's t, 3 degrees of freedom": lambda rng: rng.standard_t(3, SHAPE),
    "hot pixels, 1%": lambda rng: np.where(rng.random(SHAPE) < 0.01, 100, rng.normal(size=SHAPE)),
    "clipped at its mean": lambda rng: rng.normal(size=SHAPE).clip(0),
    "rounded to two deviations": lambda rng: rng.normal(0, 0.5, SHAPE).round(),
    "JPEG, quality 75": _jpeg,
    "an offset in each row": lambda rng: rng.normal(size=SHAPE) + rng.normal(0, 0.5, (SHAPE[0], 1)),
    "smoothed, sigma 1": _smoothed(1),
    "smoothed, sigma 2": _smoothed(2),
    "smoothed, sigma 4": _smoothed(4),
}


def _alarms(generate, images, **options):
    rng = np.random.default_rng(0)
    return sum(skregion.segment(generate(rng), **options).max() > 1 for _ in range(images))


def by_noise():
    rows = []
    for name, generate in NOISES.items():
        default, published = _alarms(generate, IMAGES), _alarms(generate, PUBLISHED_IMAGES, as_published=True)
        rows.append(
            {"noise": name, "default": f"{default} of {IMAGES}", "as published": f"{published} of {PUBLISHED_IMAGES}"}
        )
    tables.write("false_alarms", rows)


def by_alpha():
    rows = []
    for alpha, images in TRIALS.items():
        split = _alarms(lambda rng: rng.normal(size=(64, 64)), images, alpha=alpha)
        rows.append({"alpha": f"{alpha:g}", "images": f"{images:,}", "split": split, "share": f"{split / images:.2g}"})
    tables.write("alpha", rows)
