"""Objects of many shapes and looks, drawn here and not by the simulator that the networks were fitted to."""

import numpy as np
import pytest
from scipy import ndimage as ndi

import skregion
from skregion._objects.basins import climb
from skregion.datasets import simulate_objects
from skregion.evaluation import object_f1

SIDE = 216


def cells(rng, pitch):
    """Each pixel's square of a grid, and its offset from a point near that square's middle, turned at random."""
    y, x = np.indices((SIDE, SIDE))
    names = y // pitch * (SIDE // pitch) + x // pitch
    shifts = rng.uniform(-2, 2, (2, names.max() + 1))[:, names]
    offsets = y % pitch - pitch / 2 + shifts[0] + 1j * (x % pitch - pitch / 2 + shifts[1])
    return names + 1, offsets * np.exp(1j * rng.uniform(0, 7, names.max() + 1))[names]


SHAPES = {
    "rings": (54, lambda z: abs(abs(z) - 17) < 3.5),
    "worms": (72, lambda z: (abs(z.imag - 7 * np.sin(z.real / 8)) < 4.5) & (abs(z.real) < 27)),
    "crosses": (54, lambda z: (np.minimum(abs(z.real), abs(z.imag)) < 3.5) & (abs(z) < 20)),
    "rods": (36, lambda z: np.hypot((abs(z.real) - 9).clip(0), z.imag) < 3.5),
    "spots": (24, lambda z: abs(z) < 2.2),
    "blocks": (108, lambda z: np.maximum(abs(z.real), abs(z.imag)) < 33),
}


SOME_ARE_CUT = pytest.mark.xfail(reason="about one cross in ten is taken for rods that touch")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[SOME_ARE_CUT] * (name == "crosses")) for name in SHAPES])
def test_each_shape_is_one_object(name):
    pitch, inside = SHAPES[name]
    for seed in range(3):
        names, offsets = cells(rng := np.random.default_rng(seed), pitch)
        truth = names * inside(offsets)
        image = rng.normal((-1) ** seed * 15 * ndi.gaussian_filter(1.0 * (truth > 0), 0.7))
        assert object_f1(truth, skregion.segment_objects(image)) >= 0.95


def test_objects_that_are_only_outlines_and_grains_that_fill_the_field():
    for seed in range(3):
        names, offsets = cells(rng := np.random.default_rng(seed), 54)
        droplets = rng.normal(-12 * np.exp(-((abs(offsets) - 18) ** 2) / 3))
        assert object_f1(names * (abs(offsets) < 19), skregion.segment_objects(droplets)) >= 0.95
        sites = (np.argwhere(np.ones((5, 5))) + rng.uniform(0.2, 0.8, (25, 2))) * SIDE / 5
        grains = 1 + np.linalg.norm(np.indices((SIDE, SIDE)).T[..., None, :] - sites, axis=-1).argmin(-1)
        walls = ndi.gaussian_filter(1.0 * (ndi.maximum_filter(grains, 3) != ndi.minimum_filter(grains, 3)), 0.7)
        assert object_f1(grains, skregion.segment_objects(rng.normal(-15 * walls))) >= 0.95


def test_a_body_300_pixels_wide_beside_small_ones_is_outlined_to_the_pixel():
    y, x = np.indices((360, 480))
    truth = np.where(
        x < 380, 1 * (np.hypot(y - 180, x - 190) < 150), (2 + y // 60) * (np.hypot(y % 60 - 30, x - 430) < 8)
    )
    for seed in range(2):
        found = skregion.segment_objects(np.random.default_rng(seed).normal(12 * (truth > 0)))
        assert object_f1(truth, found) == 1
        wrong = (found == found[180, 190]) != (truth == 1)
        assert abs(np.hypot(y - 180, x - 190)[wrong] - 150).max(initial=0) < 1.5


def test_colonies_are_counted_and_not_their_dish():
    for seed in range(3):
        names, offsets = cells(rng := np.random.default_rng(seed), 24)
        radii = np.hypot(*(np.indices(names.shape) - SIDE / 2))
        truth = names * (abs(offsets) < 4.5) * (ndi.maximum(radii, names, names) < 100)
        found = skregion.segment_objects(rng.normal(20 * (radii < 102) + 30 * (truth > 0)))
        assert object_f1(truth, found, mask=radii < 96) >= 0.95


@pytest.mark.parametrize("shape", [(600,), (128, 160), (32, 48, 40)])
def test_a_flip_changes_nothing_where_the_axis_is_even(shape):
    for seed in range(1_000_000, 1_000_004):
        image = simulate_objects(shape, channels=1, seed=seed)[0]
        upright, flipped = (skregion.segment_objects(each, channel_axis=None) for each in (image, image[::-1]))
        assert object_f1(upright, flipped[::-1]) > 0.98


def test_basins_by_hand():
    height = np.float32([[2, 7, 5, 0, 1], [0, 6, 3, 4, 8], [9, 3, 0, 1, 2]])
    basins, peaks = climb(height, height < 9)
    np.testing.assert_array_equal(basins, [[1, 1, 1, 1, 2], [1, 1, 1, 2, 2], [0, 1, 1, 2, 2]])
    np.testing.assert_array_equal(peaks, [1, 9])
