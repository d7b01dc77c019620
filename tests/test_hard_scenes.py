"""Scenes that each defeat one simple reading of the noise or of a border."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from skregion import analyze, datasets, segment
from tests import naive

ROWS, COLUMNS = np.indices((256, 256)) - 127.5
RADIUS = np.hypot(ROWS, COLUMNS)
RINGS = (RADIUS < 108) & (RADIUS // 12 % 2 == 0)


@pytest.mark.parametrize(
    "degrade",
    [
        pytest.param(lambda rng: rng.poisson(1 + 3 * RINGS), id="photons"),
        pytest.param(lambda rng: rng.normal(gaussian_filter(8.0 * RINGS, 1.2)), id="blurred"),
    ],
)
def test_close_rings_are_regions_and_not_a_texture(degrade):
    assert naive.disagreement(segment(degrade(np.random.default_rng(0))), naive.pieces(RINGS)) < 0.02


def test_shading_that_is_no_polynomial_draws_no_contours():
    disc, waves = RADIUS < 70, 4 * np.sin(ROWS / 38) * np.sin(COLUMNS / 46)
    images = [np.random.default_rng(seed).normal(4 * disc + waves) for seed in range(10)]
    errors = [naive.disagreement(segment(image), naive.pieces(disc)) for image in images]
    assert sum(error < 0.01 for error in errors) >= 9


def test_close_waves_hide_no_edge():
    """Their crests look like objects that are out of focus, and may get regions."""
    disc, waves = RADIUS < 70, 2 * np.sin(ROWS / 19) * np.sin(COLUMNS / 23)
    for seed in range(10):
        labels = segment(np.random.default_rng(seed).normal(4 * disc + waves))
        inside = np.bincount(labels.ravel(), disc.ravel()) > np.bincount(labels.ravel()) / 2
        assert np.mean(inside[labels] != disc) < 0.01


def test_large_objects_that_are_out_of_focus_are_found():
    discs, found = np.hypot(abs(ROWS) - 64, abs(COLUMNS) - 64) < 28, 0
    for seed in range(10):
        labels = segment(np.random.default_rng(seed).normal(gaussian_filter(8.0 * discs, 6)))
        found += len({labels[0, 0], *labels[64::128, 64::128].ravel()}) == 5
    assert found == 10


@pytest.mark.parametrize("step", [10, 15])
def test_crowded_regions_are_not_taken_for_shading(step):
    image, truth = datasets.mosaic((256, 256), n_regions=150, step=step, noise=10)
    assert naive.disagreement(segment(image), truth) < 0.08


@pytest.mark.parametrize("step", [0.15, 0.2, 0.3])
def test_a_faint_ball_does_not_grow_into_its_background(step):
    ball = np.linalg.norm(np.indices((64, 64, 64)) - 30.7, axis=0) < 20
    assert naive.disagreement(segment(np.random.default_rng(0).normal(step * ball)), naive.pieces(ball)) < 0.06


def test_mended_speckle_does_not_pass_for_clutter():
    levels = 2.0 ** (datasets.mosaic((200, 200), n_regions=14)[1] % 5)
    images = [np.random.default_rng(seed).exponential(levels) for seed in range(20)]
    assert {analyze(image).model.name for image in images} == {"gamma"}


def test_a_clear_bridge_between_two_discs_stays():
    dumbbell = (np.hypot(ROWS, abs(COLUMNS) - 60) < 40) | ((abs(ROWS) < 3) & (abs(COLUMNS) < 60))
    assert segment(np.random.default_rng(0).normal(2.0 * dumbbell)).max() == 2


def test_like_regions_that_nearly_meet_at_a_corner_are_parted():
    classes = np.where(ROWS < 0, COLUMNS > -1, 2 * (COLUMNS < 1))[64:-64, 64:-64]
    images = [np.random.default_rng(seed).normal(1.0 * classes) for seed in range(20)]
    assert max(naive.disagreement(segment(image), naive.pieces(classes)) for image in images) < 0.02
