from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data, draw

from skregion._noise.drawing import is_drawing


def judge(image):
    return is_drawing(np.asarray(image, float)[None])


def radius(*shape):
    return np.sqrt(sum((axis - size / 2) ** 2 for axis, size in zip(np.indices(shape), shape, strict=True)))


def ball(*shape):
    return radius(*shape) < min(shape) / 3


def chequers(side, *shape):
    return (np.indices(shape) // side).sum(axis=0) % 2


def marked(image, *indices):
    image = image.astype(float)
    for index in indices:
        image[index] = 1
    return image


def spiral(n):
    turn = np.linspace(0, 1, 40 * n)
    path = n / 2 * (1 + 1j + 0.95 * turn * np.exp(1j * turn * n / 2))
    points = np.column_stack([path.real, path.imag]).astype(int)[::8]
    return marked(np.zeros((n, n)), *(draw.line(*a, *b) for a, b in pairwise(points)))


def text(font):
    page = Image.new("1", (330, 100))
    for row in range(4):
        ImageDraw.Draw(page).text((3, 24 * row), "The quick brown fox jumps over it, lazily."[row:], 1, font)
    return np.array(page)


def mosaic(cells, *shape):
    seeds = np.zeros(shape, int)
    seeds.flat[np.random.default_rng(0).choice(seeds.size, cells, replace=False)] = np.arange(1, cells + 1)
    return seeds[*ndimage.distance_transform_edt(seeds == 0, return_distances=False, return_indices=True)]


def enlarged(image, *factors):
    return np.kron(image, np.ones(factors))


def smooth_noise(rng, n, sigma):
    field = ndimage.gaussian_filter(rng.normal(size=(n, n)), sigma)
    return field / field.std()


BLANK = np.zeros((64, 64))
DRAWINGS = {
    "one pixel": [[3]],
    "two pixels": [0, 1],
    "constant": BLANK,
    "tiny halves": [0, 0, 0, 1, 1, 1],
    "4 x 4 halves": enlarged([[0, 1]], 4, 2),
    "quadrants": enlarged([[0, 1], [2, 3]], 4, 4),
    "disc": ball(16, 16),
    "ball": ball(20, 20, 20),
    "nested discs": np.minimum(radius(64, 64) // 6, 4),
    "two squares": marked(BLANK[:20, :20], np.s_[4:8, 4:8], np.s_[12:16, 12:16]),
    "labelled cells": np.tile(ball(32, 32) + 1 * (radius(32, 32) < 4), (3, 3)) + np.pad(np.full((3, 3), 3), (0, 93)),
    "one dot": marked(BLANK[:9, :9], (4, 4)),
    "dots and disc": marked(ball(64, 64), (2, 3), (5, 50), (60, 7), (58, 61), (30, 2)),
    "lines": marked(BLANK, np.s_[5], np.s_[11], np.s_[:, 40]),
    "cross": np.maximum(np.eye(17), np.eye(17)[::-1]),
    "slanted lines": marked(BLANK, *(draw.line(0, 9 * i, 63, 60 - 7 * i) for i in range(4))),
    "circles": marked(BLANK, *(draw.circle_perimeter(32, 32, r) for r in (5, 12, 20, 29))),
    "line in a volume": marked(np.zeros((16, 16, 16)), (np.arange(16),) * 3),
    "spiral": spiral(200),
    "bitmap text": text(ImageFont.load_default_imagefont()),
    "outline text": text(ImageFont.load_default(16)),
    **{f"chequers {side} in {n}": chequers(side, n, n) for side in (1, 2, 3, 8, 11) for n in (4, 16, 32, 70)},
    "chequers 1-D": chequers(1, 30),
    "chequers 3-D": chequers(2, 12, 12, 12),
    "chequers in a disc": chequers(1, 64, 64) * ball(64, 64),
    "chequers in a corner": np.pad(chequers(2, 12, 12), (0, 30)),
    **{f"stripes {period}": np.indices((32, 32))[1] % period for period in (2, 3, 5)},
    **{f"diagonal stripes {period}": np.indices((32, 32)).sum(axis=0) % period for period in (3, 4, 7)},
    "diagonal bands": np.indices((16, 16)).sum(axis=0) % 4 < 2,
    **{f"lattice {step}": marked(BLANK, np.s_[1::step, 1::step]) for step in (2, 3, 7, 20)},
    "part lattice": marked(BLANK, np.s_[4:30:4, 4:40:5]),
    "mosaic": mosaic(300, 200, 200),
    "fine mosaic": mosaic(300, 128, 128),
    "mosaic 3-D": mosaic(100, 40, 40, 40),
    "mosaic 1-D": np.repeat([3, 0, 7, 2, 9, 4], [5, 9, 3, 20, 7, 4]),
    "numbered tiles": enlarged(np.arange(400).reshape(20, 20), 10, 10),
    "phantom": data.shepp_logan_phantom(),
}
NOISE = {
    **{f"bits {p}": lambda rng, n, p=p: rng.random((n, n)) < p for p in (0.05, 0.1, 0.2, 0.3, 0.5, 0.9)},
    **{f"counts {rate}": lambda rng, n, rate=rate: rng.poisson(rate, (n, n)) for rate in (0.05, 0.3, 1, 5)},
    **{f"rounded {s}": lambda rng, n, s=s: rng.normal(0, s, (n, n)).round() for s in (0.3, 0.5, 1, 10)},
    "bits 1-D": lambda rng, n: rng.random(n * n) < 0.5,
    "bits 3-D": lambda rng, n: rng.random((8, n // 2, n // 2)) < 0.5,
    "sparse counts": lambda rng, n: rng.poisson(0.01, (2 * n, 2 * n)),
    "counts in a disc": lambda rng, n: rng.poisson(0.02 + ball(n, n)),
    "flipped disc": lambda rng, n: ball(3 * n, 3 * n) ^ (rng.random((3 * n, 3 * n)) < 0.01),
    "much flipped disc": lambda rng, n: ball(n, n) ^ (rng.random((n, n)) < 0.2),
    "clipped": lambda rng, n: rng.normal(size=(n, n)).clip(1, None),
    "correlated": lambda rng, n: smooth_noise(rng, 2 * n, 2).round(),
    "noisy object": lambda rng, n: ball(n, n) * rng.normal(5, 1, (n, n)),
    "enlarged floats": lambda rng, n: enlarged(rng.random((n // 4, n // 4)), 4, 4),
    "enlarged bits": lambda rng, n: enlarged(rng.random((n, n)) < 0.5, 2, 2),
    "enlarged and cropped": lambda rng, n: enlarged(rng.poisson(1, (n, n)), 8, 8)[3:-2, 5:],
    "enlarged one way": lambda rng, n: enlarged(rng.poisson(1, (n, n)), 1, 3),
    "masked bits": lambda rng, n: np.where(rng.random((2 * n, n)) < 0.2, np.nan, rng.random((2 * n, n)) < 0.5),
}


@pytest.mark.parametrize("name", DRAWINGS)
def test_drawings_are_recognised(name):
    assert judge(DRAWINGS[name])


@pytest.mark.parametrize("name", ["constant", "circles", "chequers 1 in 70", "chequers 3 in 70", "mosaic", "phantom"])
@pytest.mark.parametrize("mask", ["disc", "scattered"])
def test_masked_drawings_are_recognised(name, mask):
    image = DRAWINGS[name]
    valid = ball(*image.shape) if mask == "disc" else np.random.default_rng(0).random(image.shape) > 0.1
    assert judge(np.where(valid, image, np.nan))


def test_colours_that_differ_in_any_channel_are_different():
    rng = np.random.default_rng(0)
    assert is_drawing(rng.random((3, 301))[:, DRAWINGS["mosaic"]])
    assert not is_drawing(np.stack([ball(64, 64), rng.poisson(0.1, (64, 64))]).astype(float))


@pytest.mark.parametrize("name", NOISE)
@pytest.mark.parametrize("n", [16, 48])
def test_noise_is_rejected_99_times_in_100(name, n):
    rng = np.random.default_rng(0)
    assert sum(judge(NOISE[name](rng, n)) for _ in range(200)) <= 2


@pytest.mark.parametrize("n", [16, 64, 400])
@pytest.mark.parametrize("top", [None, 20, 255])
@pytest.mark.parametrize("kind", ["across", "down", "slanted", "vignette"])
def test_shading_is_rejected(kind, top, n):
    y, x = np.indices((n, n)) / n
    image = {"across": x, "down": y, "slanted": 0.3 * x + 0.7 * y, "vignette": 1 - 2 * (radius(n, n) / n) ** 2}[kind]
    assert not judge(image if top is None else np.round(top * image))


@pytest.mark.parametrize("name", ["camera", "coins", "moon", "page"])
def test_photographs_are_rejected(name):
    assert not judge(getattr(data, name)())


@settings(derandomize=True, deadline=None, max_examples=300)
@given(arrays(float, array_shapes(max_dims=3, max_side=12), elements=st.sampled_from([0, -0.0, 1, 2, 3, 7, np.nan])))
def test_units_layout_and_redundant_channels_do_not_matter(image):
    image.flat[0] = 1
    expected = judge(image)
    assert judge(1e9 - 3 * image) is expected
    assert is_drawing(np.asfortranarray([0 * image, image, image])) is expected
