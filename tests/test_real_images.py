"""Pictures that scikit-image ships, with no option set."""

import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import skimage.filters
import skimage.segmentation

from skregion import analyze, segment
from tests import naive


@pytest.fixture(scope="module")
def coins():
    """The 24 coins, as the watershed of scikit-image's tutorial finds them, and our labels."""
    image = skimage.data.coins()
    markers = np.select([image < 30, image > 150], [1, 2])
    flooded = skimage.segmentation.watershed(skimage.filters.sobel(image), markers)
    coins, _ = scipy.ndimage.label(
        scipy.ndimage.binary_opening(scipy.ndimage.binary_fill_holes(flooded == 2), iterations=3)
    )
    assert coins.max() == 24
    return coins, segment(image)


def test_no_coin_is_lost_and_most_are_whole(coins):
    truth, labels = coins
    common = np.histogram2d(truth.ravel(), labels.ravel(), [np.arange(26), np.arange(labels.max() + 2)])[0]
    assert naive.disagreement(common.argmax(0)[labels] + 1, truth + 1) < 0.04
    whole = common.max(1) > 0.9 * common.sum(1)
    assert whole[0]
    assert whole[1:].sum() >= 16
    assert labels.max() <= 50


@pytest.mark.xfail(strict=True, reason="the relief on some coins gets regions")
def test_coins_are_24_coins_and_a_background(coins):
    truth, labels = coins
    assert labels.max() == 25
    assert naive.disagreement(labels, truth) < 0.04


def test_the_phantom_comes_back_exactly():
    phantom = skimage.data.shepp_logan_phantom()
    np.testing.assert_array_equal(segment(phantom), naive.pieces(phantom))


@pytest.fixture(scope="module")
def camera():
    """The labels in a patch of the sky, of the coat and of the grass."""
    labels = segment(skimage.data.camera())
    return labels[10:60, 10:500], labels[250:350, 20:100], labels[350:500, 430:500]


def test_the_sky_is_one_region_and_the_coat_shares_none_with_the_grass(camera):
    sky, coat, grass = camera
    assert len(np.unique(sky)) == 1
    assert len(np.unique(coat)) <= 5
    assert not np.isin(coat, np.append(sky, grass)).any()


@pytest.mark.xfail(strict=True, reason="its folds get regions")
def test_the_coat_is_one_region(camera):
    assert len(np.unique(camera[1])) == 1


def test_the_grass_is_one_region(camera):
    assert np.bincount(camera[2].ravel()).max() > 0.9 * camera[2].size


@pytest.mark.parametrize(
    ("name", "least", "most"), [("astronaut", 120, 400), ("cell", 2, 20), ("page", 170, 340), ("camera", 60, 200)]
)
def test_a_picture_is_neither_whole_nor_shattered(name, least, most):
    """The page has some 220 letters, and the cell lies alone on a mottled ground."""
    labels = segment(getattr(skimage.data, name)())
    naive.assert_well_formed(labels, np.ones(labels.shape, bool))
    assert least <= labels.max() <= most


@pytest.mark.xfail(strict=True, reason="the mottled ground gets regions")
def test_a_lone_cell_has_few_regions():
    assert segment(skimage.data.cell()).max() <= 10


@pytest.fixture(
    scope="module", params=[np.flipud, np.fliplr, lambda array: array.swapaxes(0, 1)], ids=["ud", "lr", "T"]
)
def changes(request):
    """The share of each picture's pixels that change region under a flip or a transpose, which keeps its noise."""
    turn = request.param
    changes = []
    for name in "coins", "camera", "astronaut", "cell", "page":
        image = getattr(skimage.data, name)()
        result, turned = analyze(image), analyze(turn(image))
        assert turned.model.noise.deviation == pytest.approx(result.model.noise.deviation, rel=0.02)
        changes.append(naive.disagreement(turn(turned.labels), result.labels))
    return changes


def test_a_flip_moves_few_pixels_of_most_pictures(changes):
    assert np.median(changes) < 0.03


def test_a_flip_keeps_most_pixels_of_every_picture(changes):
    assert max(changes) < 0.2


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


@pytest.mark.xfail(strict=True, reason="small details get regions")
def test_the_camera_has_under_a_hundred_regions_in_any_crop():
    camera = skimage.data.camera()
    assert all(segment(view).max() < 100 for view in (camera, camera.T, camera[100:], camera[:400]))
