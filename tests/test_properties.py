import dask.array as da
import numpy as np
import pytest
import skimage.measure
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

from skregion import datasets, measure
from skregion._measure.properties import IN_A_PLANE_ONLY, KNOWN

HULL = ["area_convex", "solidity", "feret_diameter_max"]
OURS = {"sum", "median", "intensity_sum", "intensity_median"}


def ragged(shape, channels=()):
    rng = np.random.default_rng(0)
    labels = 3 * datasets.mosaic(shape, n_regions=9)[1]
    labels[labels == 9], labels[labels == 24] = 0, 6
    labels[rng.random(shape) < 0.2] = 0
    return labels, rng.normal(100, 10, shape + channels)


@pytest.mark.parametrize("channels", [(), (2,)])
@pytest.mark.parametrize(
    ("shape", "spacing", "undefined"),
    [
        ((90, 140), None, set()),
        ((90, 140), (2, 0.3), {"perimeter", "perimeter_crofton", "moments_hu", "moments_weighted_hu"}),
        ((20, 24, 30), (3, 1, 0.5), IN_A_PLANE_ONLY | {"perimeter_crofton"}),
    ],
)
def test_every_property_agrees_with_regionprops(shape, spacing, undefined, channels, small_tiles):
    small_tiles()
    labels, image = ragged(shape, channels)
    names = sorted(set(KNOWN) - OURS - undefined)
    table = measure(labels, image, spacing=spacing, properties=names)
    for name, column in skimage.measure.regionprops_table(labels, image, names, spacing=spacing).items():
        assert_allclose(table[name], column, rtol=1e-7, atol=1e-4, err_msg=name)


@settings(deadline=None)
@given(arrays.arrays(np.uint8, arrays.array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 6)))
def test_the_hulls_of_scattered_pixels(labels):
    table = measure(labels, labels, spacing=(1, 0.7), properties=HULL)
    for name, column in skimage.measure.regionprops_table(labels, None, HULL, spacing=(1, 0.7)).items():
        assert_allclose(table[name], column, err_msg=name)


def test_a_flat_object_in_a_volume_has_the_hull_that_it_has_in_its_plane():
    labels, image = ragged((30, 40))
    plane, volume = measure(labels, image, properties=HULL), measure(labels[None], image[None], properties=HULL)
    for name in HULL:
        assert_allclose(volume[name], plane[name])


def test_statistics_leave_out_missing_values():
    image = np.array([[9, np.nan, 1, 2, 4, np.nan, 7, 8, 0]]).T * [1, -1]
    names = ["sum", "median", "intensity_max", "intensity_std", "centroid_weighted"]
    table = measure([1, 1, 1, 1, 1, 2, 5, 5, 5], image, channel_names=["a", "b"], properties=names)
    assert_array_equal(table["sum-a"], [16, np.nan, 15])
    assert_array_equal(table["median-b"], [-3, np.nan, -7])
    assert_array_equal(table["intensity_max-b"], [-1, np.nan, 0])
    assert_allclose(table["intensity_std-a"], table["deviation-a"])
    assert_allclose(table["centroid_weighted-0-b"], [1.5, np.nan, 98 / 15])


def test_a_sum_does_not_overflow_its_type():
    assert measure([1, 1], np.array([200, 200], np.uint8), properties="intensity_sum")["intensity_sum"] == 400


def test_no_labels_give_the_same_columns():
    labels, image = ragged((20, 30), (2,))
    empty = measure(0 * labels, image, parents=labels, properties=KNOWN)
    assert list(empty) == list(measure(labels, image, parents=labels, properties=KNOWN))
    assert not any(map(len, empty.values()))


def test_the_parent_holds_most_of_the_object():
    spots = [1, 1, 1, 2, 2, 2, 3, 3, 4, 4, 0, 9]
    cells = [7, 5, 7, 0, 0, 5, 0, 8, 6, 5, 1, 0]
    assert measure(spots, spots, parents=cells)["parent"].tolist() == [7, 0, 8, 5, 0]


@pytest.mark.parametrize("shape", [(90, 140), (20, 24, 30)])
def test_tiles_and_dask_change_nothing(shape, small_tiles):
    labels, image = ragged(shape)
    parents = datasets.mosaic(shape, n_regions=20, seed=1)[1]
    small_tiles()
    table = measure(labels, image, parents=da.from_array(parents, chunks=17), properties=["median", "solidity"])
    assert table["parent"].tolist() == [np.bincount(parents[labels == k]).argmax() for k in table["label"]]
    assert_allclose(table["median"], [np.median(image[labels == k]) for k in table["label"]])


@pytest.mark.parametrize(
    ("shape", "options", "error", "message"),
    [
        ((4, 5), {"properties": ["solidty"]}, ValueError, "did you mean 'solidity'.*feret_diameter_max"),
        ((4, 5), {"properties": ["coords"]}, ValueError, "unknown property 'coords'"),
        ((4, 5, 6), {"properties": ["eccentricity"]}, ValueError, "3 axes"),
        ((4,), {"properties": ["solidity"]}, ValueError, "1 axes"),
        ((4, 5), {"properties": ["perimeter"], "spacing": (1, 2)}, ValueError, "perimeter_crofton"),
        ((4, 5), {"properties": ["moments_hu"], "spacing": (2, 2)}, ValueError, "without spacing"),
        ((4, 5), {"parents": np.ones((5, 4), int)}, ValueError, r"parents has shape \(5, 4\)"),
        ((4, 5), {"parents": np.ones((4, 5))}, TypeError, "parents has dtype"),
        ((4, 5), {"parents": -np.ones((4, 5), int)}, ValueError, "parents holds negative"),
    ],
)
def test_errors(shape, options, error, message):
    with pytest.raises(error, match=message):
        measure(np.ones(shape, int), np.ones(shape), **options)
