import dask.array as da
import numpy as np
import pytest
import skimage.measure
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal

from skregion import analyze, datasets, measure

SHARED = ["label", "area", "centroid", "bbox", "equivalent_diameter_area", "axis_major_length", "axis_minor_length"]
SHARED += ["extent", "intensity_mean", "intensity_std"]


def edited(shape, channels=()):
    """Labels with gaps in their numbers, holes and separate parts, and an image for them."""
    rng = np.random.default_rng(0)
    labels = 3 * datasets.mosaic(shape, n_regions=14)[1]
    labels[labels == 9], labels[labels == 30] = 0, 6
    labels[rng.random(shape) < 0.05] = 0
    return labels, rng.normal(100, 10, shape + channels)


def assert_same(table, expected):
    assert list(table) == list(expected)
    for name, column in expected.items():
        assert_allclose(table[name], column, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("channels", [(), (2,)])
@pytest.mark.parametrize(
    ("shape", "spacing", "more"),
    [
        ((90, 140), (0.5, 0.5), ["eccentricity", "orientation", "perimeter_crofton"]),
        ((90, 140), (2, 0.3), ["eccentricity", "orientation"]),
        ((26, 30, 50), (3, 1, 0.5), []),
    ],
)
def test_it_agrees_with_regionprops(shape, spacing, more, channels, tiled, small_tiles):
    if tiled:
        small_tiles()
    labels, image = edited(shape, channels)
    table = measure(labels, image, spacing=spacing)
    for name, column in skimage.measure.regionprops_table(labels, image, SHARED + more, spacing=spacing).items():
        ours = name.replace("intensity_mean", "mean").replace("intensity_std", "deviation")
        assert_allclose(table[ours], column, rtol=1e-7, err_msg=name)


@given(arrays.arrays(np.uint8, arrays.array_shapes(max_dims=3, max_side=5), elements=st.integers(0, 4)))
def test_any_small_labels_against_a_loop(labels):
    image = np.random.default_rng(0).normal(size=labels.shape)
    table = measure(labels, image)
    assert table["label"].tolist() == sorted(set(labels.flat) - {0})
    for row, label in enumerate(table["label"]):
        where = np.argwhere(labels == label)
        assert table["size"][row] == len(where)
        assert_allclose([table[f"centroid-{k}"][row] for k in range(labels.ndim)], where.mean(0))
        assert [table[f"bbox-{k}"][row] for k in range(2 * labels.ndim)] == [*where.min(0), *where.max(0) + 1]
        ends = [k in (0, n - 1) for pixel in where for k, n in zip(pixel, labels.shape, strict=True) if n > 1]
        assert table["touches_frame"][row] == any(ends)
        values = image[labels == label]
        assert_allclose([table["mean"][row], table["deviation"][row]], [values.mean(), values.std()], atol=1e-12)


@pytest.mark.parametrize("spacing", [(1, 1), (1, 0.25), (1, 1, 1), (2, 0.7, 0.7)])
def test_the_surface_of_a_ball(spacing):
    axes = np.meshgrid(*(np.arange(-24, 24, step) for step in spacing), indexing="ij")
    ball = (np.linalg.norm(axes, axis=0) < 20).astype(int)
    table = measure(ball, ball, spacing=spacing)
    assert table["perimeter_crofton"] == pytest.approx([40 ** (len(spacing) - 1) * np.pi], rel=0.02)
    assert table["equivalent_diameter_area"] == pytest.approx([40], rel=0.01)


def test_a_signal():
    table = measure([0, 2, 2, 2, 0, 5], [9, 1, 2, 3, 9, 4], spacing=[0.5])
    expected = {"label": [2, 5], "size": [3, 1], "area": [1.5, 0.5], "centroid-0": [1, 2.5], "bbox-0": [1, 5]}
    expected |= {"bbox-1": [4, 6], "equivalent_diameter_area": [1.5, 0.5], "touches_frame": [False, True]}
    assert_same(table, expected | {"mean": [2, 4], "deviation": [(2 / 3) ** 0.5, 0]})


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_the_channels_are_the_axis_that_the_labels_lack(axis):
    labels, image = edited((20, 30), (7,))
    assert_same(measure(labels, np.moveaxis(image, -1, axis)), measure(labels, image, channel_axis=-1))


def test_channel_names():
    labels, image = edited((20, 30), (2,))
    table = measure(labels, image, channel_names=["DAPI", "GFP"])
    assert_array_equal(table["mean-GFP"], measure(labels, image[..., 1], channel_names=["GFP"])["mean-GFP"])
    assert table["covariance-DAPI-GFP"][0] == pytest.approx(np.cov(image[labels == 3].T, bias=True)[0, 1])


@pytest.mark.parametrize("missing", [lambda x: x, np.ma.masked_invalid], ids=["nan", "masked"])
def test_missing_values_count_for_the_shape_alone(missing):
    table = measure([1, 1, 1, 2, 0], missing(np.array([2, np.nan, 4, np.nan, np.inf])))
    assert_array_equal([table["size"], table["mean"], table["deviation"]], [[3, 1], [3, np.nan], [1, np.nan]])


def test_one_labels_magnitude_costs_another_no_precision(small_tiles):
    small_tiles()
    labels, noise = np.arange(6000) // 2000 + 1, np.random.default_rng(0).normal(size=6000)
    gains, offsets = np.array([1e300, 1e-300, 1]), np.array([0, 0, 1e9])
    table = measure(labels, noise * gains[labels - 1] + offsets[labels - 1])
    assert_allclose(table["deviation"], noise.reshape(3, -1).std(1) * gains, rtol=1e-6)


def test_huge_and_big_endian_labels():
    assert measure(np.array([2**64 - 1, 5], ">u8"), [1, 2])["label"].tolist() == [5, 2**64 - 1]


@pytest.mark.parametrize("shape", [(4,), (4, 5), (4, 5, 6)])
def test_no_labels_give_empty_columns(shape):
    table = measure(np.zeros(shape, int), np.ones(shape))
    assert list(table) == list(measure(np.ones(shape, int), np.ones(shape)))
    assert not any(map(len, table.values()))


@pytest.mark.parametrize("shape", [(5000,), (90, 140), (1, 90, 140), (26, 30, 50)])
def test_dask_and_zarr_give_the_same_table(shape, small_tiles):
    labels, image = edited(shape, (2,))
    expected = measure(labels, image)
    small_tiles()
    assert_same(measure(zarr.array(labels), da.from_array(image, chunks=(*(n // 2 + 1 for n in shape), 1))), expected)
    assert_same(measure(da.from_array(labels), image), expected)


def test_regions_are_in_the_units_of_spacing_and_ignore_edits():
    image, _ = datasets.disc((40, 48), step=60)
    result = analyze(image, spacing=(2, 3))
    expected = measure(result.labels, image, spacing=(2, 3))
    result.labels[:] = 1
    assert_same({name: result.regions[name] for name in expected}, expected)


@pytest.mark.parametrize(
    ("labels", "image", "options", "error", "message"),
    [
        (np.ones((4, 5)), np.ones((4, 5)), {}, TypeError, "astype"),
        (np.ones((4, 5), bool), np.ones((4, 5)), {}, TypeError, "skimage.measure.label"),
        (np.ones((4, 5), int), np.ones((5, 4)), {}, ValueError, r"labels has shape \(4, 5\)"),
        ([1, -1], [1, 2], {}, ValueError, "negative"),
        ([1, 1], [1, np.inf], {}, ValueError, "infinite"),
        ([1, 1], [1, 2j], {}, TypeError, "complex"),
        ([1, 1], [1, 2], {"spacing": (1, 1)}, ValueError, "spacing"),
        ([1, 1, 1], np.ones((3, 2)), {"channel_names": ["a"]}, ValueError, "2 distinct"),
        ([1, 1, 1], np.ones((3, 2)), {"channel_names": ["a", "a"]}, ValueError, "2 distinct"),
        ([1, 1, 1], np.ones((3, 2)), {"channel_names": "ab"}, ValueError, "list"),
    ],
)
def test_errors(labels, image, options, error, message):
    with pytest.raises(error, match=message):
        measure(labels, image, **options)
