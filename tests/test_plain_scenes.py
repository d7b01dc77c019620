"""Scenes that anyone reads at a glance. Each must come out exactly on nearly all seeds."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from skregion import analyze, datasets, segment
from tests import naive

SEEDS = range(10)
ROWS, COLUMNS = np.indices((192, 192))


def spots(pitch, radius):
    """Discs on a grid, numbered from 1."""
    inside = np.hypot(ROWS % pitch - pitch / 2, COLUMNS % pitch - pitch / 2) <= radius
    return inside * (1 + ROWS // pitch * 100 + COLUMNS // pitch)


def marks_under_a_lamp(rng):
    marks, light = spots(32, 6), 40 + 190 * np.exp(-((ROWS - 30) ** 2 + (COLUMNS - 60) ** 2) / 140**2)
    return rng.normal(light * (1 - 0.6 * gaussian_filter(1.0 * (marks > 0), 0.9)), 2), marks


def inserts_in_a_padded_scan(rng):
    radius = np.hypot(ROWS - 95.5, COLUMNS - 95.5)
    inserts = np.where(np.maximum(abs(ROWS - 96), abs(COLUMNS - 96)) < 48, spots(48, 10), 0)
    scan = rng.normal(gaussian_filter(np.where(radius < 70, 30.0, -1000) + 90 * (inserts > 0), 1), 10)
    return np.where(radius < 92, scan, -3024), inserts + 1000 * (radius < 70) + 2000 * (radius < 92)


def crowded_spots(rng):
    return rng.normal(200 * gaussian_filter(1.0 * (spots(16, 4.5) > 0), 0.9)), spots(16, 4.5)


def dim_beside_bright(rng):
    discs = spots(48, 12)
    return rng.normal(gaussian_filter((discs > 0) * np.where(discs % 2, 15.0, 600), 1)), discs


def glare_in_a_corner(rng):
    discs, corner = spots(64, 15), np.maximum(ROWS, COLUMNS) < 12
    return np.where(corner, 1e5, rng.normal(6.0 * (discs > 0))), discs - corner


def blurred_steps_in_a_signal(rng):
    steps = np.repeat([0, 2, 1, 3], [150, 90, 300, 120])
    return rng.normal(100 * gaussian_filter(1.0 * steps, 2.5)), steps


def smooth_light_alone(rng):
    return rng.normal(80 / (1 + ((ROWS - 70) ** 2 + (COLUMNS - 110) ** 2) / 200**2) ** 2), 0 * ROWS


def chessboard(rng):
    board = (ROWS // 8 + COLUMNS // 8)[:96, :96] % 2
    return rng.normal(6.0 * board), board


def blurred_discs_in_photons(rng):
    discs = spots(48, 15)
    return rng.poisson(3 + 30 * gaussian_filter(1.0 * (discs > 0), 1.5)), discs


@pytest.mark.parametrize(
    "make",
    [
        marks_under_a_lamp,
        inserts_in_a_padded_scan,
        crowded_spots,
        dim_beside_bright,
        glare_in_a_corner,
        blurred_steps_in_a_signal,
        smooth_light_alone,
        chessboard,
        blurred_discs_in_photons,
    ],
)
def test_every_region_is_found_and_no_other(make):
    exact = 0
    for seed in SEEDS:
        image, truth = make(np.random.default_rng(seed))
        labels, truth = segment(image), naive.pieces(truth)
        exact += labels.max() == truth.max() and naive.disagreement(labels, truth) < 0.06
    assert exact >= 9


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, np.transpose])
@pytest.mark.parametrize("scene", [datasets.mosaic, datasets.speckle, datasets.blurred, datasets.shaded])
def test_flips_and_transposes_change_little(scene, turn):
    images = [scene(seed=seed)[0] for seed in SEEDS]
    assert np.median([naive.disagreement(turn(segment(turn(image))), segment(image)) for image in images]) < 0.01


def test_crowded_cells_on_a_mottled_ground_do_not_pass_for_smooth_noise():
    cells, found = spots(16, 5.5), []
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        mottling = gaussian_filter(rng.normal(size=cells.shape), 3.5)
        labels = segment(rng.normal(gaussian_filter(8.0 * (cells > 0), 1.3) + 1.8 * mottling / mottling.std()))
        found.append(len(np.unique(labels[8::16, 8::16])))
    assert min(found) > 0.9 * 144


def test_radar_gives_the_same_fields_as_power_amplitude_or_decibels():
    changes = []
    for seed in SEEDS:
        power, _ = datasets.speckle((160, 160), ratio=5, seed=seed)
        changes += [naive.disagreement(segment(same), segment(10 * np.log10(power))) for same in (power, power**0.5)]
    assert np.median(changes) < 0.01
    assert np.count_nonzero(np.array(changes) > 0.03) <= 2


def test_discriminability_is_the_documented_one_on_a_mottled_image():
    image = np.random.default_rng(0).normal(dim_beside_bright(np.random.default_rng(1))[0], 3)
    result = analyze(
        image + 20 * gaussian_filter(np.random.default_rng(2).normal(size=image.shape), 3), model="gaussian"
    )
    white, borders = (
        result.model.noise.standardize(result._hierarchy.image.arrays.read(), np.ogrid[:192, :192])[0],
        result.borders,
    )
    sets = [
        (white[result.labels == a], white[result.labels == b])
        for a, b in zip(borders["label_a"], borders["label_b"], strict=True)
    ]
    costs = np.array([[naive.gaussian_cost(x, result.model) for x in (np.append(a, b), a, b)] for a, b in sets])
    evidence = costs @ [1, -1, -1] / (result.noise.correlation_area * result.model.dispersion)
    assert result.borders["discriminability"] == pytest.approx(-evidence, rel=0.02)
