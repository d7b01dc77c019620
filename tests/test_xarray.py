import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from skregion import StatisticalRegionSegmenter, analyze, datasets, distributed, measure, segment

xr = pytest.importorskip("xarray")

COLOUR, _ = datasets.colour((40, 40), n_regions=4, step=90)
BANDS = np.moveaxis(np.dstack([COLOUR, COLOUR[..., ::-1] + np.random.default_rng(0).normal(0, 9, COLOUR.shape)]), -1, 0)
COORDS = {"band": np.arange(1, 7), "y": -10.0 * np.arange(40), "x": 10.0 * np.arange(40), "spatial_ref": 0}
RASTER = xr.DataArray(BANDS, COORDS, ("band", "y", "x"), attrs={"grid_mapping": "spatial_ref", "units": "dB"})
EXPECTED = segment(BANDS, channel_axis=0)
VALID = np.indices((40, 40))[0] > 7


def test_labels_have_the_coordinates_and_position_but_not_the_units():
    expected = RASTER.isel(band=0, drop=True).copy(data=EXPECTED).rename("labels")
    xr.testing.assert_identical(
        segment(RASTER), expected.drop_attrs().assign_attrs(grid_mapping="spatial_ref", nodata=0)
    )


@pytest.mark.parametrize(
    ("dims", "shape", "channel_axis", "expected"),
    [
        ("band y x", (9, 8, 7), "auto", "y x"),
        ("Y Channels X", (9, 8, 7), "auto", "Y X"),
        ("band y x", (1, 8, 7), "auto", "y x"),
        ("z y x", (3, 8, 3), "auto", "z y x"),
        ("c z y x", (2, 5, 8, 7), "auto", "z y x"),
        ("time channel", (30, 2), "auto", "time"),
        ("frequency time", (8, 30), "auto", "frequency time"),
        ("time lat lon", (1, 8, 7), "auto", "time lat lon"),
        ("time lat lon", (9, 8, 7), "time", "lat lon"),
        ("time lat lon", (9, 8, 7), None, "time lat lon"),
        ("stain y x", (9, 8, 7), -3, "y x"),
        ("dim_0 dim_1 dim_2", (9, 8, 3), "auto", "dim_0 dim_1"),
    ],
)
def test_the_names_tell_the_channels(dims, shape, channel_axis, expected):
    labels = segment(xr.DataArray(np.ones(shape), dims=dims.split()), channel_axis=channel_axis)
    assert labels.dims == tuple(expected.split())


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("dtype", "attrs", "value"),
    [
        ("i2", {"_FillValue": np.int16(-9999)}, -9999),
        ("f4", {"nodata": np.float64(-9999.9)}, -9999.9),
        ("f4", {"missing_value": [1e20, 1e300]}, 1e20),
        ("u2", {"nodatavals": (65535.0, None), "_FillValue": -1}, 65535),
        ("f8", {"_FillValue": np.nan}, np.nan),
    ],
)
def test_nodata_is_excluded(dtype, attrs, value, lazy):
    values = abs(BANDS).astype(dtype)
    values[2, ~VALID] = value
    raster = RASTER.copy(data=values).assign_attrs(attrs)
    raster = raster.chunk(y=16) if lazy else raster
    assert_array_equal(segment(raster), segment(values, channel_axis=0, mask=VALID))
    assert measure(np.ones((40, 40), int), raster)["mean-2"] == pytest.approx(values[2, VALID].mean())


@pytest.mark.parametrize("function", [segment, distributed.segment])
def test_dask_is_read_in_tiles_and_stays_dask(function, small_tiles, monkeypatch):
    small_tiles()
    raster = xr.DataArray(np.tile(BANDS, (3, 3)), dims=RASTER.dims)
    expected = segment(raster, min_size=20)
    with monkeypatch.context() as patch:
        patch.setattr(da.Array, "__array__", None)  # which is how NumPy would load it whole
        labels = function(raster.chunk(band=1, y=50, x=60), min_size=20)
    assert labels.chunks == ((50, 50, 20), (60, 60))
    xr.testing.assert_identical(labels.compute(), expected)


def test_masks_markers_and_labels_are_matched_by_name():
    mask = RASTER.isel(band=[0]).copy(data=VALID[None]).transpose("x", "band", "y")
    assert_array_equal(segment(RASTER, mask=mask) > 0, VALID)
    assert_array_equal(segment(RASTER, markers=segment(RASTER).T, n_segments=1), EXPECTED)
    assert_equal(measure(segment(RASTER).T, RASTER), measure(EXPECTED, BANDS))
    with pytest.raises(ValueError, match="mask has other coordinates"):
        segment(RASTER, mask=mask.sortby("y"))


def test_analyze_and_the_estimator_read_it_alike():
    assert_array_equal(analyze(RASTER.chunk()).labels, EXPECTED, strict=True)
    assert_array_equal(StatisticalRegionSegmenter(channel_axis="band").fit_predict([RASTER])[0], EXPECTED)


@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        (RASTER.rename(band="time"), {}, ValueError, "'time' .* could be depth"),
        (RASTER.rename(band="stain"), {}, ValueError, "'stain' .* could be depth"),
        (RASTER.rename(x="pol"), {}, ValueError, "'pol'"),
        (RASTER, {"channel_axis": "bands"}, ValueError, "not among"),
        (BANDS, {"channel_axis": "band"}, ValueError, "channel_axis must be"),
        (RASTER.to_dataset(name="a"), {}, TypeError, "to_dataarray"),
    ],
)
def test_errors(image, options, error, message):
    with pytest.raises(error, match=message):
        segment(image, **options)


def test_xarray_is_never_imported():
    code = "import sys, skregion; skregion.measure([1], [1]), skregion.segment; sys.exit('xarray' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
