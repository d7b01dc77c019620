import numpy as np
import pytest
import skimage
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from scipy import ndimage as ndi

from skregion import datasets, grow
from tests.stains import culture, overlaps

CONFLUENT = {"count": 40, "radius": 60}


@pytest.mark.parametrize("stain", ["cytoplasm", "membrane"])
@pytest.mark.parametrize(
    ("options", "least"),
    [
        ({}, 0.9),
        ({"noise": 0, "blur": 0}, 0.9),
        ({"noise": 0.4}, 0.8),
        ({"count": 1}, 0.9),
        ({"count": 40}, 0.88),
        (CONFLUENT, 0.88),
        ({"shading": 0.5}, 0.88),
        ({"variety": 0.6}, 0.88),
        ({"points": True}, 0.9),
        ({"gaps": 0.15, "fading": 0.6, "texture": 0.2, "nucleus": 0.2}, 0.85),
    ],
    ids=str,
)
def test_cells_and_background_are_right(stain, options, least):
    for seed in range(10, 14):
        image, seeds, truth = culture(seed, stain, **options)
        cells = grow(seeds, image)
        assert overlaps(cells, truth).mean() > least
        assert np.mean((cells > 0) != (truth > 0)) < 0.07


FAULTS = {
    "correlated noise": lambda image, rng: image + 0.7 * ndi.gaussian_filter(rng.normal(size=image.shape), 1.2),
    "hot pixels": lambda image, rng: image + 50 * (rng.random(image.shape) < 0.002),
    "a steep ramp": lambda image, rng: image + np.linspace(0, 3, len(image)),
    "idle channels": lambda image, rng: np.dstack([image, rng.normal(size=image.shape), 0 * image]),
}


@pytest.mark.parametrize("stain", ["cytoplasm", "membrane"])
@pytest.mark.parametrize("options", [{}, CONFLUENT], ids=["sparse", "confluent"])
@pytest.mark.parametrize("fault", FAULTS)
def test_faults_of_the_instrument(stain, options, fault):
    for seed in (10, 11):
        image, seeds, truth = culture(seed, stain, **options)
        assert overlaps(grow(seeds, FAULTS[fault](image, np.random.default_rng(seed))), truth).mean() > 0.8


def test_a_membrane_no_higher_than_the_noise_of_a_pixel():
    for seed in range(10, 18):
        image, seeds, truth = culture(seed, "membrane", noise=1)
        assert np.mean((grow(seeds, image) > 0) != (truth > 0)) < 0.2


@pytest.mark.parametrize("stain", ["cytoplasm", "membrane"])
@pytest.mark.parametrize("fill", [0.4, -9999, 255])
def test_padding_is_not_taken_for_the_background(stain, fill):
    for seed in range(10, 13):
        image, seeds, truth = culture(seed, stain)
        cells = grow(np.pad(seeds, 40), np.pad(image, 40, constant_values=fill))
        assert overlaps(cells, np.pad(truth, 40)).mean() > 0.9


def test_a_background_that_was_set_to_zero():
    for seed in range(10, 13):
        image, seeds, truth = culture(seed, "cytoplasm")
        assert overlaps(grow(seeds, image * (truth > 0)), truth).mean() > 0.9


def test_a_winding_mask_is_filled_to_its_end():
    mask = np.ones((200, 200), bool)
    mask[1:20:4, 1:], mask[3:20:4, :-1] = False, False
    seeds = np.zeros(mask.shape, int)
    seeds[-1, -1] = 1
    assert_array_equal(grow(seeds, np.ones(mask.shape), mask=mask), mask)


@pytest.mark.parametrize("channels", [1, 2, slice(1, 3)])
def test_a_volume_with_thick_slices(channels):
    image, nuclei, truth = datasets.stained_cells((20, 72, 72), radius=16, spacing=(3, 1, 1), seed=10)
    assert overlaps(grow(nuclei, image[..., channels], spacing=(3, 1, 1)), truth).mean() > 0.8


@pytest.mark.parametrize("stain", ["cytoplasm", "membrane"])
def test_sign_and_units_change_nothing(stain):
    image, seeds, _ = culture(0, stain)
    assert np.mean(grow(seeds, image) == grow(seeds, 3e-20 - 1e-20 * image, spacing=(1e-6, 1e-6))) > 0.999


def test_an_unstained_cell_stays_its_seed():
    image, seeds, truth = culture(10, "cytoplasm", unstained=2)
    assert overlaps(grow(seeds, image), truth)[:2].min() > 0.7


def test_cells_meet_midway_where_nothing_shows_as_spacing_measures_it():
    seeds = np.zeros((31, 31), int)
    seeds[0, 0], seeds[30, 30] = 5, 2**40
    assert grow(seeds, np.ones(seeds.shape), spacing=(5, 1))[[5, 25], [30, 0]].tolist() == [5, 2**40]
    assert grow(seeds, np.ones(seeds.shape), spacing=(1, 5))[[5, 25], [30, 0]].tolist() == [2**40, 5]


def test_excluded_pixels_are_background_and_leak_nothing():
    image, seeds, truth = culture(0, "cytoplasm")
    mask = np.ones(image.shape, bool)
    mask[:, 90:110] = seeds[:, 90:110] > 0
    cells = grow(seeds, image, mask=mask)
    assert not cells[~mask].any()
    assert overlaps(cells, truth * mask).mean() > 0.9
    assert_array_equal(grow(seeds, np.where(mask, image, np.inf), mask=mask), cells)
    assert_array_equal(grow(seeds, np.where(mask, image, np.nan)), cells)


@settings(deadline=None, max_examples=150)
@given(arrays.array_shapes(max_dims=3, max_side=14), st.integers(0, 2**32 - 1), st.sampled_from([0, 0.02, 0.2, 1]))
def test_each_cell_holds_its_seed_and_nothing_apart_from_it(shape, seed, share):
    rng = np.random.default_rng(seed)
    seeds = rng.integers(1, 9, shape) * (rng.random(shape) < share)
    image = rng.choice([0, 1, rng.normal(), np.nan], shape, p=rng.dirichlet([0.3] * 4)) + rng.normal(0, seed % 2, shape)
    cells = grow(seeds, image)
    assert_array_equal(cells[seeds > 0], seeds[seeds > 0])
    parts = skimage.measure.label(cells)
    assert set(parts[cells > 0]) == set(parts[seeds > 0])


def test_xarray_keeps_its_coordinates():
    image, nuclei, _ = datasets.stained_cells((64, 80))
    given_ = xr.DataArray(image[..., 1:], {"x": np.arange(80) / 2}, ("y", "x", "channel"))
    cells = grow(xr.DataArray(nuclei.T, dims=("x", "y")), given_)
    assert cells.x.equals(given_.x)
    assert_array_equal(cells, grow(nuclei, image[..., 1:]))


@pytest.mark.parametrize(
    ("seeds", "image", "options", "error", "message"),
    [
        (np.eye(5, dtype=int), np.ones((5, 6)), {}, ValueError, r"seeds has shape \(5, 5\)"),
        (np.eye(5), np.ones((5, 5)), {}, TypeError, "seeds has dtype"),
        ([0, -1], [1, 2], {}, ValueError, "negative"),
        ([3, 0, 7], [1, 2, 3], {"mask": [True, True, False]}, ValueError, "such as 7, lie .* outside the mask"),
        ([3, 0, 7], [1, np.inf, 3], {}, ValueError, "infinite"),
    ],
)
def test_errors(seeds, image, options, error, message):
    with pytest.raises(error, match=message):
        grow(seeds, image, **options)
