"""Polygons and ROIs, checked by filling them in again."""

import dask.array as da
import numpy as np
import pytest
import roifile
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import skregion
from skregion.io import Calibration, polygons, write_rois

PLANES = arrays("u1", array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 3), fill=st.nothing())
TURNED = Calibration({"Y": 0.5, "X": 0.5}, "m", crs="EPSG:32633", transform=(0.3, 0.4, 5e5, 0.4, -0.3, 4e6))
NESTED = np.pad(np.pad([[0, 7]], 1, constant_values=2), 1, constant_values=9)


@settings(max_examples=60)
@given(PLANES)
def test_polygons_are_valid_hold_their_pixels_and_share_their_edges(labels):
    table = polygons(labels, TURNED)
    assert_array_equal(table["label"], np.setdiff1d(labels, [0]))
    assert table.is_valid.all()
    assert shapely.coverage_is_valid(table.geometry.to_numpy())
    assert_allclose(table.area, table["area"])
    rows, columns = np.indices(labels.shape) + 0.5
    for label, shape in zip(table["label"], table.geometry, strict=True):
        inside = shapely.contains_xy(shape, 5e5 + 0.3 * columns + 0.4 * rows, 4e6 + 0.4 * columns - 0.3 * rows)
        assert_array_equal(inside, labels == label)


@pytest.mark.parametrize("wrap", [np.asarray, da.from_array])
def test_polygons_have_holes_a_crs_and_the_columns_of_measure(wrap):
    image = np.random.default_rng(0).normal(size=(*NESTED.shape, 2))
    table = polygons(wrap(NESTED), TURNED, image, channel_names=["VV", "VH"])
    expected = skregion.measure(NESTED, image, spacing=(0.5, 0.5), channel_names=["VV", "VH"])
    assert list(table) == [*expected, "geometry"]
    for name, column in expected.items():
        assert_allclose(table[name], column)
    assert ([len(shape.interiors) for shape in table.geometry], table.crs.to_epsg()) == ([1, 0, 1], 32633)


def test_without_a_position_polygons_count_pixels():
    table = polygons(NESTED)
    assert (table.crs, table.total_bounds.tolist(), "mean" in table) == (None, [0, 0, 6, 5], False)


def test_control_points_place_polygons():
    corners = tuple((row, column, 15 + column / 10, 45 - row / 10, 0) for row in (0, 5) for column in (0, 6))
    table = polygons(NESTED, Calibration(crs="EPSG:4326", gcps=corners))
    assert_allclose(table.geometry[1].bounds, [15.3, 44.7, 15.4, 44.8])
    assert table.crs.to_epsg() == 4326


@pytest.mark.parametrize(
    ("labels", "cause"), [(NESTED[None], "two axes"), (NESTED / 2, "integers"), (-NESTED, "negative")]
)
def test_what_has_no_polygons_is_refused(labels, cause):
    with pytest.raises(ValueError, match=cause):
        polygons(labels)


def filled(roi, shape):
    """ImageJ's rule: a pixel is inside if an odd number of the rings hold its centre."""
    rows, columns = np.indices(shape) + 0.5
    rings = roi.coordinates(multi=True)
    return np.logical_xor.reduce([shapely.contains_xy(shapely.Polygon(ring), columns, rows) for ring in rings])


@settings(max_examples=40)
@given(PLANES)
def test_a_roi_holds_exactly_its_pixels(tmp_path_factory, labels):
    write_rois(path := tmp_path_factory.mktemp("rois") / "a.zip", labels)
    rois = roifile.roiread(path)
    assert [int(roi.name) for roi in rois] == np.setdiff1d(labels, [0]).tolist()
    for roi in rois:
        assert_array_equal(filled(roi, labels.shape), labels == int(roi.name))


def test_rois_know_their_slice_and_frame(tmp_path):
    volume = np.stack([NESTED == 0, NESTED == 7, NESTED < 0])
    write_rois(tmp_path / "stack.zip", volume)
    assert [(roi.name, roi.position) for roi in roifile.roiread(tmp_path / "stack.zip")] == [("1-z1", 1), ("1-z2", 2)]
    write_rois(tmp_path / "film.zip", [volume[1:], volume[:0:-1]])
    places = [(roi.name, roi.t_position, roi.z_position) for roi in roifile.roiread(tmp_path / "film.zip")]
    assert places == [("1-t1-z1", 1, 1), ("1-t2-z2", 2, 2)]


def test_rois_beyond_sixteen_bits(tmp_path):
    labels = np.repeat([[1, 2]], [70_000, 5], axis=1)
    write_rois(tmp_path / "a.zip", labels)
    for roi in roifile.roiread(tmp_path / "a.zip"):
        assert_array_equal(filled(roi, labels.shape), labels == int(roi.name))
