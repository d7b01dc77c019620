"""Pictures that scikit-image ships, with no option set."""

import numpy as np
import pytest
import scipy.ndimage
import skimage.data
import skimage.filters
import skimage.segmentation

from skregion import segment
from tests import naive


def test_coins_are_24_coins_and_a_background():
    image = skimage.data.coins()
    markers = np.select([image < 30, image > 150], [1, 2])
    flooded = skimage.segmentation.watershed(skimage.filters.sobel(image), markers)
    coins, _ = scipy.ndimage.label(
        scipy.ndimage.binary_opening(scipy.ndimage.binary_fill_holes(flooded == 2), iterations=3)
    )
    assert coins.max() == 24
    labels = segment(image)
    assert labels.max() == 25
    assert naive.disagreement(labels, coins) < 0.04


def test_the_phantom_comes_back_exactly():
    phantom = skimage.data.shepp_logan_phantom()
    np.testing.assert_array_equal(segment(phantom), naive.pieces(phantom))


def test_the_sky_and_the_coat_are_each_one_region():
    labels = segment(skimage.data.camera())
    sky, coat = labels[10:60, 10:500], labels[250:350, 20:100]
    assert len(np.unique(sky)) == len(np.unique(coat)) == 1
    assert sky[0, 0] != coat[0, 0]


@pytest.mark.parametrize("name", ["astronaut", "cell", "page"])
def test_a_picture_is_neither_whole_nor_shattered(name):
    labels = segment(getattr(skimage.data, name)())
    naive.assert_well_formed(labels, np.ones(labels.shape, bool))
    assert 1 < labels.max() < labels.size / 100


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
    assert all(segment(view).max() < 100 for view in (camera, camera.T, camera[100:], camera[:400]))
