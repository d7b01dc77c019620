import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from skregion import datasets
from skregion.evaluation import misclassification, split_and_merge


def test_the_threshold_is_the_root_of_the_added_error():
    image = [[0, 0, 3, 3], [0, 0, 3, 3]]  # merging the halves adds 8 * 1.5 ** 2 = 18
    assert split_and_merge(image, 18**0.5 - 0.01).max() == 2
    assert split_and_merge(image, 18**0.5 + 0.01).max() == 1


@pytest.mark.parametrize("shape", [(77,), (33, 50), (9, 20, 17)])
def test_a_clean_scene_comes_back_exactly(shape):
    image, truth = datasets.mosaic(shape, n_regions=5, noise=0)
    labels = split_and_merge(image, 1)
    assert labels.dtype == np.intp
    np.testing.assert_array_equal(labels, truth)


def test_detail_inside_cells_of_equal_mean_is_found():
    assert split_and_merge(np.indices((8, 8)).sum(axis=0) % 2, 0.5).max() == 64


def test_it_is_a_fair_opponent_on_the_papers_disc():
    image, truth = datasets.disc()
    labels = split_and_merge(image, 90)
    assert labels.max() == 2
    assert misclassification(truth, labels) < 0.02


def test_the_threshold_scales_with_the_image():
    image, _ = datasets.mosaic((40, 40))
    np.testing.assert_array_equal(split_and_merge(image, 50), split_and_merge(image * 64 + 1000, 50 * 64))


def test_channels():
    image, truth = datasets.colour((30, 30), noise=0)
    np.testing.assert_array_equal(split_and_merge(image, 1), truth)
    np.testing.assert_array_equal(split_and_merge(np.moveaxis(image, -1, 0), 1, channel_axis=0), truth)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=3), st.floats(0, 6), st.integers(0, 99))
def test_regions_are_connected_and_no_merge_is_left(shape, threshold, seed):
    rng = np.random.default_rng(seed)
    image, mask = rng.normal(size=shape), rng.random(shape) < 0.8
    mask.flat[0] = True
    labels = split_and_merge(np.where(mask, image, np.inf), threshold, channel_axis=None, mask=mask)
    np.testing.assert_array_equal(labels > 0, mask)
    np.testing.assert_array_equal(labels, split_and_merge(np.where(mask, image, np.nan), threshold, channel_axis=None))
    for label in range(1, labels.max() + 1):
        region = labels == label
        assert ndimage.label(region)[1] == 1
        for other in set(labels[ndimage.binary_dilation(region)]) - {0, label}:
            a, b = image[region], image[labels == other]
            union = np.concatenate([a, b])
            assert union.var() * union.size - a.var() * a.size - b.var() * b.size > threshold**2


@pytest.mark.parametrize("threshold", [-1, np.nan])
def test_a_bad_threshold(threshold):
    with pytest.raises(ValueError, match="threshold"):
        split_and_merge(np.zeros((4, 4)), threshold)


@pytest.mark.parametrize(
    ("image", "mask", "message"),
    [
        ([[1j, 2]], None, "complex"),
        ([], None, "empty"),
        (np.zeros((5, 5, 5, 5)), None, "spatial axes"),
        ([[1, 2], [3, 4]], [True, False], "mask has shape"),
        ([[1, np.inf]], None, "infinite"),
    ],
)
def test_a_bad_image(image, mask, message):
    with pytest.raises(TypeError if message == "complex" else ValueError, match=message):
        split_and_merge(image, 1, mask=mask)
