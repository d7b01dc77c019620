"""Pictures that scikit-image ships, with no option set."""

import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import skimage.filters
import skimage.segmentation

from skregion import analyze, segment
from tests import naive


def test_no_coin_is_lost_and_most_are_whole():
    """The relief on a coin may get regions of its own."""
    image = skimage.data.coins()
    markers = np.select([image < 30, image > 150], [1, 2])
    flooded = skimage.segmentation.watershed(skimage.filters.sobel(image), markers)
    coins, _ = scipy.ndimage.label(
        scipy.ndimage.binary_opening(scipy.ndimage.binary_fill_holes(flooded == 2), iterations=3)
    )
    assert coins.max() == 24
    result = analyze(image)
    common = np.histogram2d(coins.ravel(), result.labels.ravel(), [np.arange(26), np.arange(result.n_regions + 2)])[0]
    assert naive.disagreement(common.argmax(0)[result.labels] + 1, coins + 1) < 0.04
    whole = common.max(1) > 0.9 * common.sum(1)
    assert whole[0]
    assert whole[1:].sum() >= 16
    assert result.n_regions <= 50
    assert result.objects().max() == 24


def test_the_phantom_comes_back_exactly():
    phantom = skimage.data.shepp_logan_phantom()
    np.testing.assert_array_equal(segment(phantom), naive.pieces(phantom))


def test_the_sky_is_one_region_and_the_coat_shares_none_with_the_grass():
    labels = segment(skimage.data.camera())
    sky, coat, grass = labels[10:60, 10:500], labels[250:350, 20:100], labels[350:500, 430:500]
    assert len(np.unique(sky)) == 1
    assert len(np.unique(coat)) <= 5
    assert np.bincount(grass.ravel()).max() > 0.7 * grass.size
    assert not np.isin(coat, np.append(sky, grass)).any()


@pytest.mark.parametrize(
    ("name", "least", "most"), [("astronaut", 120, 400), ("cell", 2, 20), ("page", 170, 340), ("camera", 60, 200)]
)
def test_a_picture_is_neither_whole_nor_shattered(name, least, most):
    """The page has some 220 letters, and the cell lies alone on a mottled ground."""
    labels = segment(getattr(skimage.data, name)())
    naive.assert_well_formed(labels, np.ones(labels.shape, bool))
    assert least <= labels.max() <= most


@pytest.mark.parametrize("turn", [np.flipud, np.fliplr, lambda array: array.swapaxes(0, 1)])
def test_flips_and_transposes_keep_the_noise_and_most_pixels(turn):
    changes = []
    for name in "coins", "camera", "astronaut", "cell", "page":
        image = getattr(skimage.data, name)()
        result, turned = analyze(image), analyze(turn(image))
        assert turned.model.noise.deviation == pytest.approx(result.model.noise.deviation, rel=0.02)
        changes.append(naive.disagreement(turn(turned.labels), result.labels))
    assert np.median(changes) < 0.08


@pytest.mark.parametrize("name", ["coins", "camera", "astronaut"])
def test_units_do_not_matter(name):
    image = getattr(skimage.data, name)()
    labels = segment(image)
    for same in image / 255, 255 - image, 0.37 * image + 1e9:
        assert naive.disagreement(segment(same), labels) < 0.01


def test_a_photograph_repeated_has_about_as_many_regions_a_copy():
    camera = skimage.data.camera()
    assert segment(np.tile(camera, (4, 4))).max() < 2 * 16 * segment(camera).max()


def test_crops_of_a_photograph_are_treated_alike():
    camera = skimage.data.camera()
    counts = [segment(view).max() for view in (camera, camera.T, camera[100:], camera[:400])]
    assert max(counts) < 1.7 * min(counts)
