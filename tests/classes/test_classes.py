import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage as ndi

import skregion
from skregion._classes.smoothing import blur
from skregion.datasets import simulate_classes
from skregion.datasets._materials import FLAWS


def board(count, shape=(96, 120), side=24):
    """Squares that take the classes in turn, so that like ones never share a face."""
    return sum(x // side for x in np.indices(shape)) % count + 1


def noisy(clean, seed=0):
    return np.random.default_rng(seed).normal(clean)


@pytest.mark.parametrize("count", [2, 3, 4, 5])
def test_the_number_is_found_and_the_darkest_comes_first(count):
    truth = board(count)
    for seed in range(5):
        for sign, expected in (1, truth), (-1, count + 1 - truth):
            assert np.mean(skregion.analyze(noisy(sign * 4 * truth, seed)).classes() == expected) > 0.99


@pytest.mark.parametrize(("shape", "side"), [((900,), 100), ((1, 900), 100), ((24, 36, 36), 12)])
def test_signals_and_volumes(shape, side):
    truth = board(3, shape, side)
    classes = skregion.analyze(noisy(5 * truth), spacing=np.arange(len(shape), 0, -1)).classes()
    assert classes.dtype == np.intp
    assert np.mean(classes == truth) > 0.99


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("channels", [3, 12])
def test_channels(axis, channels):
    truth = board(3)
    colours = np.resize([[0, 0, 0], [5, 0, 0], [0, 7, 0], [0, 3, 6]], (4, 3)).repeat(channels // 3, 1)
    image = np.moveaxis(noisy(colours[truth]), -1, axis)
    assert np.mean(skregion.analyze(image, channel_axis=axis).classes() == truth) > 0.99


def test_excluded_pixels_are_0_and_do_not_count():
    truth, mask = board(2), np.ones((96, 120), bool)
    image = noisy(5 * truth)
    image[:20], mask[:20], image[50, 50] = 1e6, False, np.nan
    result, truth = skregion.analyze(image, mask=mask), truth * (mask & ~np.isnan(image))
    classes = result.classes()
    np.testing.assert_array_equal(classes == 0, truth == 0)
    assert np.mean(classes == truth) > 0.995
    assert result.fractions()["fraction"].sum() == pytest.approx(1)


@pytest.mark.parametrize("light", [lambda level, fall: level - 20 * fall, lambda level, fall: level * (1 - 0.6 * fall)])
def test_uneven_light(light):
    truth, (y, x) = board(3, (144, 144)), np.indices((144, 144)) / 144
    for seed in range(3):
        image = noisy(light(10.0 + 8 * truth, (y**2 + x**2) / 2), seed)
        assert np.mean(skregion.analyze(image).classes() == truth) > 0.99


def test_classes_are_numbered_as_under_even_light():
    """The middle class lies where the light is dimmest, so its pixels are the darkest."""
    truth, x = board(2, (144, 144)) * 2 - 1, np.arange(144)
    truth[(truth == 3) & (x < 48)] = 2
    for seed in range(5):
        assert np.mean(skregion.segment_classes(noisy(8 * truth + 0.3 * x, seed), 3) == truth) > 0.99


def test_classes_that_differ_in_variance_alone():
    truth = board(2, side=48)
    for seed in range(6):
        classes = skregion.analyze(noisy(0 * truth, seed) * 4**truth).classes()
        assert skregion.evaluation.misclassification(truth, classes) < 0.03


@pytest.mark.parametrize("draw", [lambda rng, t: rng.poisson(3.0**t), lambda rng, t: rng.gamma(4, 4.0**t)])
def test_counts_and_speckle(draw):
    truth = board(3)
    assert np.mean(skregion.analyze(draw(np.random.default_rng(0), truth)).classes() == truth) > 0.97


def test_classes_claim_the_thin_and_small_parts_that_are_no_regions():
    truth = np.ones((96, 128), int)
    truth[:, 96:] = 2
    fine = np.zeros(truth.shape, bool)
    fine[10:12, 8:80] = fine[30:90:12, 8:80:12] = True
    fine[25:] = ndi.binary_dilation(fine[25:], np.ones((3, 3)))
    for seed in range(5):
        result = skregion.analyze(noisy(4 * (truth + fine), seed), n_segments=2, min_size=500)
        classes = result.classes(2)
        assert np.mean(classes[fine] == 2) > 0.85
        assert np.mean(classes[~fine] == truth[~fine]) > 0.995


def test_classes_a_few_pixels_across_do_as_well_as_the_best_threshold():
    for seed in range(5):
        truth = ndi.gaussian_filter(noisy(np.zeros((32, 32, 32)), 100 + seed), 1) > 0
        image = noisy(3 * truth, seed)
        assert np.mean(skregion.analyze(image).classes(2) - 1 == truth) >= np.mean((image > 1.5) == truth)


def test_relief_within_two_classes_is_no_third():
    truth = board(2, (144, 144))
    for seed in range(5):
        relief = ndi.gaussian_filter(noisy(0 * truth, 100 + seed), 8)
        assert np.mean(skregion.analyze(noisy(20 * truth + 3 * relief / relief.std(), seed)).classes() == truth) > 0.99


def test_a_blurred_border_is_no_third_class():
    truth = np.broadcast_to(np.repeat([1, 3, 2, 1, 3], 30), (80, 150))
    classes = skregion.analyze(noisy(20 * ndi.gaussian_filter(1.0 * truth, 1.2))).classes(3)
    assert np.mean(classes == truth) > 0.995


def test_a_rare_class_is_found():
    truth = board(2, (512, 512), 128)
    truth[200:205, 200:205] = 3
    assert np.mean(skregion.analyze(noisy(np.array([0, 0, 4, 30])[truth])).classes(3)[truth == 3] == 3) > 0.9


def test_drawings_and_units():
    truth = board(3)
    np.testing.assert_array_equal(skregion.analyze(truth.astype(np.uint8)).classes(), truth)
    image = noisy(3 * truth)
    assert np.mean(skregion.analyze(image).classes() == skregion.analyze(1e-12 * image + 1e-6).classes()) > 0.999


@pytest.mark.parametrize("image", [noisy(np.zeros((64, 64))), np.ones((8, 8)), np.ones(1)])
def test_an_image_of_one_region_has_one_class(image):
    result = skregion.analyze(image)
    assert (result.classes() == 1).all()
    assert (result.fractions()["fraction"], result.fractions()["fraction_error"]) == (1, 0)


@pytest.mark.parametrize("n_classes", [0, -1, 2.0, "2", True])
def test_a_bad_number_is_refused(n_classes):
    with pytest.raises(ValueError, match="whole number"):
        skregion.analyze(noisy(5 * board(2))).classes(n_classes)


def test_more_classes_than_levels_are_refused():
    with pytest.raises(ValueError, match="more than the 1 distinct"):
        skregion.segment_classes(np.ones((20, 20)), 2)


@pytest.fixture(scope="module")
def coverage():
    covered = []
    for seed in range(80):
        field = ndi.gaussian_filter(np.random.default_rng([1, seed]).normal(size=(96, 96)), 7)
        truth = field > np.quantile(field, 0.6)
        table = skregion.analyze(noisy(2 * truth, seed)).fractions(2)
        covered.append(abs(table["fraction"][1] - truth.mean()) <= 1.645 * table["fraction_error"][1])
    return np.mean(covered)


def test_intervals_of_fractions_cover_the_truth(coverage):
    assert coverage >= 0.8  # three standard errors of 80 trials below 90%


@pytest.mark.xfail(reason="the errors allow for a shift of all borders, which two classes in white noise do not have")
def test_intervals_of_fractions_are_no_wider_than_they_need_be(coverage):
    assert coverage <= 0.98


@pytest.mark.parametrize("flaw", FLAWS)
def test_probabilities_are_calibrated_and_intervals_cover_in_each_kind_of_scene(flaw):
    gaps, covered = [], []
    for seed in range(1_000_000, 1_000_012):
        image, truth = simulate_classes((112, 112), flaw=flaw, seed=seed)
        fitted = skregion.ClassSegmenter(int(truth.max())).fit(image)
        chances, table = fitted.predict_proba(image), fitted.fractions(image)
        gaps.append(chances.max(-1).mean() - np.mean(chances.argmax(-1) + 1 == truth))
        misses = abs(table["fraction"] - np.bincount(truth.ravel())[1:] / truth.size)
        covered.append(np.mean(misses <= 1.645 * table["fraction_error"]))
    assert abs(np.mean(gaps)) < 0.03
    assert np.mean(covered) >= 0.8


def test_sixteen_levels_are_counted_and_not_taken_for_a_ramp_of_light():
    truth = np.tile(np.repeat(np.arange(1, 17), 16), (48, 1))
    for seed in range(3):
        assert np.mean(skregion.segment_classes(noisy(10 * truth, seed)) == truth) > 0.995


def test_a_rare_bright_phase_does_not_merge_two_close_ones():
    truth = board(2, (192, 192), 48)
    for centre in (24, 120):
        truth[np.hypot(*(np.indices(truth.shape) - centre)) < 4.5] = 3
    for seed in range(4):
        classes = skregion.segment_classes(noisy(ndi.gaussian_filter(np.array([0.0, 20, 26, 200])[truth], 1), seed))
        assert classes.max() == 3
        assert min(np.mean(classes[truth == k] == k) for k in (1, 2, 3)) > 0.7


def test_radar_in_linear_power_with_bright_targets():
    truth = board(2, (128, 128), 64)
    for seed in range(4):
        rng = np.random.default_rng(seed)
        power = 16.0**truth * rng.gamma(3, size=truth.shape) * np.where(rng.random(truth.shape) < 0.002, 200, 1)
        assert np.mean(skregion.segment_classes(power, 2) == truth) > 0.99


@pytest.mark.parametrize("flaw", ["plain", "mottled", "vignetted", "speckle"])
def test_a_flip_changes_next_to_nothing(flaw):
    for seed in range(1_000_000, 1_000_004):
        image, truth = simulate_classes(flaw=flaw, seed=seed)
        upright, flipped = (skregion.segment_classes(each, int(truth.max())) for each in (image, image[::-1]))
        assert np.mean(upright != flipped[::-1]) < 0.01


def test_fractions_are_those_of_the_classes_in_tiles_too():
    result = skregion.analyze(noisy(3 * board(3, (1100, 1000), 250)))
    table = result.fractions()
    np.testing.assert_array_equal(table["label"], [1, 2, 3])
    np.testing.assert_array_equal(table["size"], np.bincount(result.classes().ravel())[1:])
    assert (table["fraction_error"] > 0).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(1, 9), st.floats(0, 5)), min_size=1, max_size=3))
def test_blur_is_scipys(axes):
    shape, sigmas = zip(*axes, strict=True)
    plane = noisy(np.zeros(shape))
    expected = ndi.gaussian_filter(plane, sigmas, mode="constant", truncate=2.5)
    np.testing.assert_allclose(blur(plane, np.array(sigmas)), expected, atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_specks_get_a_class_only_if_no_larger_part_needs_it(seed):
    levels = np.repeat([0.0, 8, 16], 80) * np.ones((200, 1))
    levels[100:106, 30:36] = 90
    result = skregion.analyze(np.random.default_rng(seed).normal(levels))
    assert result.classes(3)[20, 40::80].tolist() == [1, 2, 3]
    assert np.mean(result.classes(4) == np.unique(levels, return_inverse=True)[1] + 1) > 0.999


@pytest.mark.parametrize("fill", [0, -9999])
def test_a_constant_background_is_a_class_and_leaves_the_others_as_a_mask_does(fill):
    for seed in range(1_000_000, 1_000_003):
        specimen, truth = simulate_classes((96, 96), flaw="mottled", seed=seed)
        image, count = np.pad(specimen + 10, 40, constant_values=fill), int(truth.max())
        fitted = skregion.ClassSegmenter(count + 1).fit(image)
        np.testing.assert_array_equal(
            fitted.predict(image) - 1, skregion.segment_classes(image, count, mask=image != fill)
        )
        assert fitted.fractions(image)["fraction_error"][0] == 0
