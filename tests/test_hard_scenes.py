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


def close_waves(seed):
    return np.random.default_rng(seed).normal(4 * (RADIUS < 70) + 2 * np.sin(ROWS / 19) * np.sin(COLUMNS / 23))


@pytest.mark.xfail(strict=True, reason="their crests look like objects that are out of focus")
def test_close_waves_draw_no_contours():
    errors = [naive.disagreement(segment(close_waves(seed)), naive.pieces(RADIUS < 70)) for seed in range(10)]
    assert sum(error < 0.01 for error in errors) >= 8


def test_close_waves_hide_no_edge():
    """There are 16 crests and troughs, and none may have more than one region."""
    disc = RADIUS < 70
    for seed in range(10):
        labels = segment(close_waves(seed))
        inside = np.bincount(labels.ravel(), disc.ravel()) > np.bincount(labels.ravel()) / 2
        assert np.mean(inside[labels] != disc) < 0.01
        assert labels.max() <= 18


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


@pytest.mark.parametrize("ratio", [30, 1000])
def test_stars_get_regions_however_bright(ratio):
    """25 stars with wide wings, whose peaks are from 15 deviations of the sky's noise to `ratio` times that."""
    found = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        centres = 28 + 50 * np.indices((5, 5)).reshape(2, -1).T + rng.uniform(-8, 8, (25, 2))
        stars = zip(np.geomspace(150, 150 * ratio, 25), centres - 127.5, strict=True)
        light = sum(peak * (1 + ((ROWS - y) ** 2 + (COLUMNS - x) ** 2) / 16) ** -3 for peak, (y, x) in stars)
        labels = segment(rng.poisson(100 + light))
        found.append(len(set(labels[*centres.round().astype(int).T]) - {labels[0, 0]}))
    assert min(found) >= 24


@pytest.mark.parametrize("pitch", [6, 8, 12])
def test_close_dots_are_not_skewed_noise(pitch):
    dots = ((ROWS + 127.5) % pitch < 3) & ((COLUMNS + 127.5) % pitch < 3)
    dots = np.roll(dots[:96, :96], (2, 2), (0, 1))
    for seed in range(5):
        assert segment(np.random.default_rng(seed).normal(10.0 * dots)).max() == 1 + (96 // pitch) ** 2


@pytest.mark.parametrize("lengths", [(10, 90), (15, 50), (70, 12)])
def test_a_clear_step_near_the_end_of_a_short_signal(lengths):
    steps = np.repeat([1, 2], lengths)
    exact = sum(np.array_equal(segment(np.random.default_rng(seed).normal(10 * steps)), steps) for seed in range(50))
    assert exact >= 49


@pytest.mark.parametrize(("length", "slope"), [(80, 2), (150, 0.3), (500, 0.02)])
def test_changes_of_trend_under_the_sloping_model(length, slope):
    trend = np.cumsum(np.repeat([0, slope, -slope, slope / 2], length))
    counts = [segment(np.random.default_rng(seed).normal(trend), model="sloping").max() for seed in range(10)]
    assert counts.count(4) >= 8


@pytest.mark.parametrize("channels", [7, 13])
def test_a_spot_in_the_last_of_many_channels(channels):
    rng = np.random.default_rng(0)
    parts = datasets.mosaic((128, 128), n_regions=30)[1]
    scene = rng.normal(0, 5, (parts.max() + 1, channels))[parts]
    scene[..., -1] = 0
    scene[60:68, 60:68, -1] = 10
    labels = segment(rng.normal(scene), channel_axis=-1)
    assert np.isin(labels[61:67, 61:67], labels[scene[..., -1] == 0]).mean() < 0.1


@pytest.mark.parametrize("factor", [2, 3, 6])
def test_borders_do_not_follow_the_blocks_of_coarser_channels(factor):
    disc = RADIUS[8:-8, 8:-8] < 70
    blocks = disc.reshape(240 // factor, factor, -1, factor).mean((1, 3))
    for seed in range(3):
        rng = np.random.default_rng(seed)
        coarse = [np.kron(rng.normal(30 * blocks), np.ones((factor, factor))) for _ in range(2)]
        labels = segment(np.dstack([rng.normal(6.0 * disc), rng.normal(5.0 * disc), *coarse]))
        assert labels.max() == 2
        assert naive.disagreement(labels, naive.pieces(disc)) < 0.003


def tinted_surface(seed):
    """Grey noise whose colour changes by one level in blocks of 16 pixels, as in a JPEG."""
    rng = np.random.default_rng(seed)
    tint = np.kron(rng.random((16, 16, 3)) < 0.5, np.ones((16, 16, 1)))
    return np.round(rng.normal(120, 20, (256, 256, 1))) + tint


def test_the_blocks_of_a_jpegs_colour_do_not_shatter_a_grey_surface():
    assert max(segment(tinted_surface(seed)).max() for seed in range(3)) < 16  # of 256 blocks


@pytest.mark.xfail(strict=True, reason="a few groups of blocks are found as faint regions")
def test_the_blocks_of_a_jpegs_colour_are_no_regions():
    assert all(segment(tinted_surface(seed)).max() == 1 for seed in range(3))


@pytest.mark.parametrize(("shape", "offsets"), [((128, 128), (128, 1)), ((96, 200), (1, 200)), ((32,) * 3, (32, 1, 1))])
def test_an_offset_in_each_line_is_noise(shape, offsets):
    rngs = map(np.random.default_rng, range(40))
    assert sum(segment(rng.normal(rng.normal(0, 0.7, offsets), 1, shape)).max() > 1 for rng in rngs) <= 2


def test_stripes_are_measured_and_hide_no_object():
    rng = np.random.default_rng(0)
    result = analyze(rng.normal(4 * (RADIUS < 40) + rng.normal(0, 1, (256, 1))))
    assert result.noise.stripes == pytest.approx((0.5, 0), abs=0.12)
    assert naive.disagreement(result.labels, naive.pieces(RADIUS < 40)) < 0.005
