"""What is measured of the noise, and the family that "auto" takes."""

import numpy as np
import pytest
import scipy.ndimage

from skregion import analyze, datasets, segment

SHAPE = (128, 128)


@pytest.mark.parametrize(
    ("scene", "family"),
    [
        (datasets.mosaic, "gaussian"),
        (datasets.colour, "spherical"),
        (datasets.shaded, "gaussian"),
        (datasets.hot_pixels, "gaussian"),
        (datasets.correlated, "gaussian"),
        (datasets.photons, "poisson"),
        (datasets.speckle, "gamma"),
        (datasets.textures, "texture"),
    ],
)
def test_auto_takes_the_family_that_made_the_scene(scene, family):
    assert [analyze(scene(seed=seed)[0]).model.name for seed in range(10)] == [family] * 10


@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda rng: rng.poisson(2, SHAPE), id="counts"),
        pytest.param(lambda rng: rng.exponential(1, SHAPE), id="speckle"),
        pytest.param(lambda rng: rng.uniform(size=SHAPE), id="uniform"),
        pytest.param(lambda rng: rng.standard_t(3, SHAPE), id="heavy tails"),
        pytest.param(lambda rng: rng.normal(size=SHAPE).clip(0), id="clipped"),
        pytest.param(lambda rng: rng.normal(size=SHAPE) + 100 * (rng.random(SHAPE) < 0.002), id="hot pixels"),
        pytest.param(lambda rng: rng.normal(np.linspace(0, 6, 128), 1, SHAPE), id="ramp"),
        pytest.param(lambda rng: scipy.ndimage.gaussian_filter(rng.normal(size=SHAPE), 1), id="correlated"),
        pytest.param(lambda rng: scipy.ndimage.gaussian_filter(rng.normal(size=SHAPE), (0, 2)), id="streaks"),
        pytest.param(lambda rng: scipy.ndimage.gaussian_filter(rng.normal(size=SHAPE), 3, mode="wrap"), id="smooth"),
    ],
)
def test_an_instruments_noise_is_one_region(draw):
    """At a rate of 1%, five or more would be split once in 300 tries."""
    assert sum(segment(draw(np.random.default_rng(seed))).max() > 1 for seed in range(100)) <= 4


def test_the_deviation_is_measured_within_regions():
    noise = analyze(datasets.colour(noise=15)[0] * [1, 10, 0.1]).noise
    assert noise.deviation == pytest.approx([15, 150, 1.5], rel=0.05)
    assert noise.correlation_area == 1


def test_correlation_is_measured_along_each_axis():
    image = scipy.ndimage.uniform_filter(np.random.default_rng(0).normal(size=(192, 192)), (1, 3))
    noise = analyze(image).noise
    assert noise.correlation_lengths == pytest.approx((1, 3), rel=0.2)
    assert noise.deviation == pytest.approx([image.std()], rel=0.1)
