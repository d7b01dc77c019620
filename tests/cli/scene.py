"""The image that the commands are tried on."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

TRUTH = np.ones((48, 64), np.uint8)
TRUTH[10:30, 20:50] = 2
IMAGE = np.random.default_rng(0).normal(80 * TRUTH, 5).astype(np.uint8)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_measures(table, image, labels):
    index = np.arange(1, labels.max() + 1)
    assert_array_equal(table["label"], index)
    assert_array_equal(table["size"], np.bincount(labels.ravel())[1:])
    assert_allclose(table["mean"], ndimage.mean(image, labels, index), rtol=1e-5)
    assert_allclose(table["deviation"], [image[labels == label].std() for label in index], rtol=1e-3)
