import numpy as np
import pytest
from scipy import ndimage as ndi
from skimage.measure import regionprops

import skregion

APART = [(20, 20), (22, 70), (60, 45), (64, 100), (100, 22), (102, 72)]


def balls(centres, radius=11, shape=(128, 128), spacing=1):
    """Labels: each pixel within the radius of a centre goes to the nearest."""
    places = np.moveaxis(np.indices(shape), 0, -1) * spacing
    distances = np.array([np.linalg.norm(places - centre, axis=-1) for centre in centres])
    return (distances.argmin(0) + 1) * (distances.min(0) < radius)


def noisy(clean, seed=0):
    return np.random.default_rng(seed).normal(clean)


def assert_found(objects, truth, overlap=0.8):
    np.testing.assert_array_equal(np.unique(objects), np.arange(truth.max() + 1))
    for label in range(1, truth.max() + 1):
        true, found = truth == label, objects == np.bincount(objects[truth == label]).argmax()
        assert (true & found).sum() > overlap * (true | found).sum()


@pytest.mark.parametrize("contrast", [-100, -3, 3, 100])
def test_bright_or_dark_objects_are_found(contrast):
    truth = balls(APART)
    for seed in range(4):
        objects = skregion.analyze(noisy(contrast * (truth > 0), seed)).objects()
        assert_found(objects, truth)
    assert objects.dtype == np.intp
    assert len(regionprops(objects)) == 6


@pytest.mark.parametrize("sign", [1, -1])
def test_objects_that_take_most_of_the_image(sign):
    lattice = [(12 + 24 * i, 12 + 24 * j) for i in range(5) for j in range(5)]
    truth = balls(lattice, 11, (121, 121))
    assert_found(skregion.analyze(noisy(sign * 10 * (truth > 0))).objects(), truth)
    packed = balls(lattice, 12.4, (121, 121))  # the small gaps could as well be the objects, so it must be told
    assert_found(skregion.analyze(noisy(sign * 10 * (packed > 0))).objects(bright=sign > 0), packed)


@pytest.mark.parametrize("sign", [1, -1])
def test_packed_objects_are_told_from_their_gaps_and_parted_at_their_seams(sign):
    truth = balls([(25 + 17 * i, 20 + 20 * j + 10 * (i % 2)) for i in range(5) for j in range(5)], 13, (120, 130))
    seams = ndi.grey_dilation(truth, 3) != ndi.grey_erosion(truth, 3)
    for seed in range(3):
        assert_found(skregion.analyze(noisy(sign * 20 * (truth > 0) * (1 - 0.5 * seams), seed)).objects(), truth)


def test_bright_chooses_between_two_kinds():
    truth = balls(APART)
    result = skregion.analyze(noisy(np.array([0, 9, 9, 9, 9, -9, -9])[truth]))
    assert_found(result.objects(bright=True), truth * (truth <= 4))
    assert_found(result.objects(bright=False), (truth - 4).clip(0))


@pytest.mark.parametrize("radius", [6, 12, 40])
def test_a_neck_parts_objects_of_any_size(radius):
    truth = balls(radius * np.array([(2, 2), (2, 3.7), (3.6, 4.3), (5, 1.5)]), radius, (7 * radius, 6 * radius))
    for seed in range(3):
        result = skregion.analyze(noisy(8 * (truth > 0), seed))
        assert_found(result.objects(), truth)
    assert result.objects(split=False).max() == 2


def test_a_seam_parts_objects_with_hardly_a_neck():
    truth = balls([(30, 30), (30, 44), (90, 40), (80, 95)], 14)
    clean = 20.0 * (truth > 0)
    clean[:50, 37:39] *= 0.6
    for seed in range(3):
        assert_found(skregion.analyze(noisy(clean, seed)).objects(), truth)


def test_long_and_angular_objects_stay_whole():
    truth = np.zeros((128, 128), int)
    truth[10:22, 10:110], truth[40:70, 10:40], truth[40:110, 60:80], truth[90:115, 10:45] = 1, 2, 3, 4
    for seed in range(3):
        assert_found(skregion.analyze(noisy(8 * (truth > 0), seed)).objects(), truth)


def test_mottled_objects_stay_whole():
    truth = balls(APART, 15)
    for seed in range(5):
        mottling = ndi.gaussian_filter(noisy(0 * truth, 100 + seed), 2)
        clean = 40 * (truth > 0) * np.exp(0.25 * mottling / mottling.std())
        assert_found(skregion.analyze(noisy(clean, seed)).objects(), truth)


def test_dim_objects_are_found_beside_bright_ones():
    truth = balls(APART)
    clean = ndi.gaussian_filter(np.array([0.0, 200, 5, 200, 20, 5, 200])[truth], 1)
    for seed in range(3):
        assert_found(skregion.analyze(noisy(clean, seed)).objects(), truth)


def test_uneven_light():
    truth = balls(APART)
    assert_found(skregion.analyze(noisy(8 * (truth > 0) + 30 * np.linspace(0, 1, 128) ** 2)).objects(), truth)


def test_a_lone_small_object():
    truth = balls([(300, 200)], 4, (600, 600))
    assert_found(skregion.analyze(noisy(10 * truth)).objects(), truth, 0.7)


@pytest.mark.parametrize("bright", [None, True, False])
def test_an_empty_well_has_none(bright):
    y, x = np.indices((128, 128)) / 64 - 1
    images = [noisy(0 * y), noisy(-30 * (y * y + x * x)), np.random.default_rng(0).poisson(2, y.shape), 0 * y]
    assert not any(skregion.analyze(image).objects(bright).any() for image in images)


def test_min_size():
    truth = balls(APART)
    truth[balls([(8, 110)], 5) > 0] = 7
    result = skregion.analyze(noisy(20 * (truth > 0)))
    assert [result.objects(min_size=size).max() for size in (None, 0, 50, 100, 1000)] == [7, 7, 7, 6, 0]


@pytest.mark.xfail(reason="beside larger objects the network takes a speck of 3 x 3 pixels for debris")
def test_a_min_size_of_0_keeps_specks():
    truth = balls(APART)
    truth[5:8, 110:113] = 7
    result = skregion.analyze(noisy(20 * (truth > 0)))
    assert [result.objects(min_size=size).max() for size in (None, 0, 9, 10, 1000)] == [6, 7, 7, 6, 0]


def test_channels_of_different_colours():
    truth = balls(APART)
    colours = np.array([[0, 0, 0], *[[12, 0, 0], [0, 12, 0], [0, 6, 9]] * 2])
    assert_found(skregion.analyze(noisy(colours[truth])).objects(), truth)
    assert_found(skregion.analyze(noisy(-colours[truth]).transpose(2, 0, 1), channel_axis=0).objects(), truth)


def test_excluded_pixels_are_background():
    truth, mask = balls(APART), np.ones((128, 128), bool)
    mask[84:] = False
    image = np.where(mask, noisy(-8 * (truth > 0)), -1e5)
    assert_found(skregion.analyze(image, mask=mask).objects(), truth * mask)


def test_a_signal():
    truth = balls([(60,), (200,), (420,)], 20, (500,))
    assert_found(skregion.analyze(noisy(8 * (truth > 0))).objects(), truth)


@pytest.mark.parametrize("spacing", [(1, 1, 1), (3, 1, 1)])
def test_a_volume_with_thick_slices(spacing):
    truth = balls([(13, 14, 14), (28, 16, 16), (20, 34, 34)], 9, (42 // spacing[0], 48, 48), spacing)
    assert_found(skregion.analyze(noisy(6 * (truth > 0)), spacing=spacing).objects(), truth, 0.7)


@pytest.mark.xfail(reason="about one pixel in 150 along the outlines differs")
def test_a_drawing_is_kept_to_the_pixel():
    truth = balls(APART)
    np.testing.assert_array_equal(skregion.analyze(truth > 0).objects() > 0, truth > 0)


@pytest.mark.parametrize("fill", [-2000, -9999, 65535, -3e38])
@pytest.mark.parametrize("margin", [8, 60])
def test_a_far_fill_hides_nothing(fill, margin):
    y, x = np.ogrid[:120, :160]
    cells = ndi.label(np.hypot(y % 40 - 20, x % 40 - 20) < 10)[0]
    for seed in range(3):
        image = np.pad(np.random.default_rng(seed).normal(10.0 * (cells > 0)), margin, constant_values=fill)
        assert skregion.evaluation.object_f1(np.pad(cells, margin), skregion.segment_objects(image)) == 1


def test_drawings_and_units():
    truth = balls(APART)
    assert_found(skregion.analyze(truth > 0).objects(), truth, 0.98)
    assert_found(skregion.analyze(1e-12 * noisy(5 * (truth > 0)) + 1e-6).objects(), truth)


@pytest.mark.parametrize("option", [{"bright": "dark"}, {"split": "no"}, {"min_size": -1}, {"min_size": 2.5}])
def test_bad_options_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        skregion.analyze(np.ones((4, 4))).objects(**option)
