"""What `segment_objects` and `ObjectSegmenter` take and give, on scenes so plain that accuracy is not in question."""

import json
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import skregion
from skregion import ObjectSegmenter, segment_objects
from skregion._objects import find
from skregion.evaluation import object_f1
from tests.test_classifier import CHECKS


def discs(shape=(64, 96), seed=0):
    """A disc 16 pixels wide in each square of 32, and their labels."""
    y, x = np.indices(shape)
    truth = (np.hypot(y % 32 - 15.5, x % 32 - 15.5) < 8) * (1 + y // 32 * (shape[1] // 32) + x // 32)
    return np.random.default_rng(seed).normal(20.0 * (truth > 0)), truth


IMAGE, TRUTH = discs()
#: With `small_tiles`, the seams of this one are at 112 and run through discs.
WIDE, WIDE_TRUTH = discs((224, 224))


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setitem(find.TILES, 2, (120**2, 28))
    monkeypatch.setitem(find.SAMPLE_SIDE, 2, 64)


@pytest.fixture(scope="module")
def labels():
    return segment_objects(IMAGE)


@pytest.fixture(scope="module")
def fitted():
    return ObjectSegmenter().fit(IMAGE)


def refuse(*_, **__):
    raise AssertionError("something was computed")


def test_labels_count_from_1_in_raster_order(labels):
    assert labels.dtype == np.intp
    assert object_f1(TRUTH, labels) == 1
    numbers, firsts = np.unique(labels, return_index=True)
    assert numbers.tolist() == list(range(7))
    assert (np.diff(firsts[1:]) > 0).all()


@pytest.mark.parametrize(("gain", "offset"), [(1e-200, 0), (1e200, 0), (-1, 0), (1, 1e11)])
def test_units_and_sign_change_nothing(labels, fitted, gain, offset):
    image = gain * IMAGE + offset
    assert_array_equal(segment_objects(image), labels)
    assert_array_equal(fitted.predict(image), fitted.predict(IMAGE))
    result = skregion.analyze(image)
    assert_array_equal(result.objects(bright=gain > 0), labels)
    assert not result.objects(bright=gain < 0).any()


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "u8", "f2", "f4"])
def test_dtypes(dtype):
    image = (IMAGE[:32] * 4 + 20).round()
    assert_array_equal(segment_objects(image.astype(dtype)), segment_objects(image))


def test_a_drawing_as_nested_lists():
    assert object_f1(TRUTH, segment_objects((TRUTH > 0).tolist())) == 1


@pytest.mark.parametrize(
    "shape",
    [
        (1,),
        (1, 1),
        (2, 2),
        (1, 40),
        (40, 1),
        pytest.param((2, 40), marks=pytest.mark.xfail(reason="in a strip of two rows, noise can pass for an object")),
        (3, 9, 9),
        (1, 1, 1),
        (2, 2, 2),
    ],
)
def test_tiny_images(shape):
    for image in np.full(shape, 7), np.random.default_rng(0).normal(size=shape), np.full(shape, np.nan):
        assert_array_equal(segment_objects(image, channel_axis=None), np.zeros(shape, np.intp), strict=True)


def test_axes_of_length_one(labels, fitted):
    assert_array_equal(segment_objects(IMAGE[None], spacing=(9, 1, 1)), labels[None])
    assert_array_equal(segment_objects(IMAGE[..., None]), labels)
    assert fitted.predict(IMAGE[:1]).shape == (1, 96)
    assert fitted.predict(IMAGE[:1, :1]).shape == (1, 1)


def test_three_thick_slices():
    volume = np.stack([discs((32, 64), seed)[0] for seed in range(3)])
    found = segment_objects(volume, channel_axis=None, spacing=(5, 1, 1))
    assert object_f1(np.stack([discs((32, 64))[1]] * 3), found) == 1


def test_only_the_ratios_of_the_spacing_count():
    found = segment_objects(IMAGE[::2], spacing=(2, 1))
    assert object_f1(TRUTH[::2], found) == 1
    assert_array_equal(segment_objects(IMAGE[::2], spacing=(2e-9, 1e-9)), found)


def test_very_uneven_spacing_is_enlarged_within_bounds():
    assert segment_objects(IMAGE, spacing=(1, 1e15)).shape == IMAGE.shape


def test_many_channels_in_unlike_units():
    rng = np.random.default_rng(0)
    image = rng.normal((TRUTH > 0) * rng.normal(0, 5, (40, 1, 1))) * 10.0 ** rng.integers(-9, 9, (40, 1, 1))
    image[3] = 0
    assert object_f1(TRUTH, segment_objects(image, channel_axis=0)) == 1


def test_excluded_values_leak_nothing():
    mask = np.indices(IMAGE.shape)[1] < 80
    found = segment_objects(IMAGE, mask=mask)
    assert not found[~mask].any()
    assert object_f1(TRUTH * mask, found) == 1
    assert_array_equal(segment_objects(np.where(mask, IMAGE, np.inf), mask=mask), found)
    assert_array_equal(segment_objects(np.where(mask, IMAGE, np.nan)), found)
    assert_array_equal(segment_objects(np.ma.masked_array(np.where(mask, IMAGE, 1e300), ~mask)), found)
    assert_array_equal(skregion.analyze(IMAGE, mask=mask).objects(bright=True), found)


def test_min_size_and_diameter(labels):
    sizes = np.bincount(labels.ravel())[1:]
    assert segment_objects(IMAGE, min_size=int(sizes.min())).max() == 6
    assert segment_objects(IMAGE, min_size=int(sizes.max()) + 1).max() == 0
    assert object_f1(TRUTH, segment_objects(IMAGE, diameter=16)) == 1


@pytest.mark.parametrize("diameter", [1, 1e4, 1e300])
def test_any_diameter_gives_labels(diameter):
    assert segment_objects(IMAGE[:32, :32], diameter=diameter).shape == (32, 32)


@pytest.mark.parametrize(("a", "b"), [(1, 2), (-5, 2**40)])
def test_markers_part_and_join(labels, a, b):
    markers = np.zeros(IMAGE.shape, int)
    markers[16, 11], markers[16, 20], markers[48, 16:49], markers[0, 0] = a, b, a, b
    found = segment_objects(IMAGE, markers=markers)
    assert_array_equal(found > 0, labels > 0)
    assert found[16, 11] != found[16, 20]
    assert found[16, 11] != found[48, 16] == found[48, 48] != found[48, 80]
    assert_array_equal(np.unique(found), range(7))
    assert_array_equal(skregion.analyze(IMAGE, markers=markers).objects(), found)


def test_markers_on_the_background_alone_change_nothing(labels):
    assert_array_equal(segment_objects(IMAGE, markers=np.indices(IMAGE.shape)[0] == 0), labels)
    assert not segment_objects(0 * IMAGE, markers=TRUTH).any()


def test_objects_are_whole_across_seams(small_tiles):
    found = segment_objects(WIDE)
    assert found.max() == 49
    assert object_f1(WIDE_TRUTH, found) == 1
    assert_array_equal(segment_objects(WIDE, n_jobs=2, min_size=150), found)


def test_a_stroke_joins_objects_across_seams(small_tiles):
    markers = np.zeros(WIDE.shape, int)
    markers[16:33, 16] = markers[32, 16:209] = markers[32:49, 208] = 3
    found = segment_objects(WIDE, markers=markers, diameter=16)
    assert found[16, 16] == found[48, 208] == 1
    assert found.max() == 48
    assert not found[32].any()


def test_dask_stays_lazy_and_equals_numpy(small_tiles, fitted):
    mask = np.indices(WIDE.shape).min(0) < 70  # the last tile is all excluded
    image = da.from_array(WIDE, (50, 99))
    with dask.config.set(scheduler=refuse):
        lazy = fitted.predict(image, mask=mask), segment_objects(image, mask=da.from_array(mask, 77))
    assert lazy[0].chunks == image.chunks
    assert_array_equal(pickle.loads(pickle.dumps(lazy[0])).compute(), fitted.predict(WIDE, mask=mask), strict=True)
    assert_array_equal(lazy[1].compute(), segment_objects(WIDE, mask=mask))


def test_no_more_than_a_tile_is_read_at_once(small_tiles, monkeypatch):
    sizes, read = [], find.read
    monkeypatch.setattr(find, "read", lambda crop: (sizes.append(crop.data.size), read(crop))[1])
    assert ObjectSegmenter().fit_predict(da.from_array(WIDE, 64)).max().compute() == 49
    assert max(sizes) <= (112 + 28) ** 2


def test_zarr(labels, tmp_path):
    stored = zarr.create_array(tmp_path / "a.zarr", data=IMAGE[None], chunks=(1, 20, 30))
    found = segment_objects(stored, channel_axis=0, markers=np.zeros(IMAGE.shape, int))
    assert isinstance(found, da.Array)
    assert_array_equal(found.compute(), labels)


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray(lazy):
    image = xr.DataArray([IMAGE, discs(seed=1)[0]], {"band": ["a", "b"], "x": np.arange(96) / 2}, ["band", "y", "x"])
    image = image.chunk(40) if lazy else image
    segmenter = ObjectSegmenter().fit(image)
    found = segmenter.predict(image[::-1], mask=(image.x < 32).broadcast_like(image[0]).T)
    assert found.dims == ("y", "x")
    assert found.x.equals(image.x.drop_vars("band", errors="ignore"))
    assert (found.chunks is not None) == lazy
    assert found.values.max() == 4
    assert segmenter.score(image, xr.DataArray(TRUTH, dims=["y", "x"]).T) == 1
    with pytest.raises(ValueError, match="has the channels"):
        segmenter.predict(image.assign_coords(band=["a", "c"]))


def test_the_dust_in_an_empty_well_is_not_counted():
    empty = np.random.default_rng(1).normal(size=(50, 70))
    empty[10:14, 10:14] += 5
    wells = [empty, IMAGE, da.from_array(discs((32, 64), 2)[0])]
    segmenter = ObjectSegmenter().fit(wells, mask=[None, np.ones(IMAGE.shape, bool), None])
    assert segmenter.diameter_ == pytest.approx(16, abs=1.5)
    assert [int(each.max()) for each in segmenter.predict(wells)] == [0, 6, 2]


@pytest.mark.parametrize("image", [np.zeros((20, 20)), np.full((20, 20), np.nan)])
def test_a_fit_that_saw_no_object(image, tmp_path):
    ObjectSegmenter().fit(image).save(tmp_path / "fit.json")
    segmenter = skregion.load_fit(tmp_path / "fit.json")
    assert segmenter.diameter_ is segmenter.contrast_ is None
    assert segmenter.score(IMAGE, TRUTH) == 1


@pytest.mark.parametrize("name", CHECKS.split()[:-1])
def test_scikit_learns_checks(name):
    getattr(estimator_checks, f"check_{name}")("ObjectSegmenter", ObjectSegmenter())


def test_pipelines_clones_and_pickles(fitted):
    assert make_pipeline(FunctionTransformer(np.negative), ObjectSegmenter()).fit(IMAGE).score(IMAGE, TRUTH) == 1
    assert vars(pickle.loads(pickle.dumps(fitted))) == vars(fitted)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(IMAGE)


def test_a_saved_fit_is_the_same_estimator(tmp_path):
    segmenter = ObjectSegmenter(np.float32(16), min_size=np.int64(9), spacing=(1, 1.5)).fit(IMAGE)
    segmenter.save(str(tmp_path / "fit.json"))
    assert vars(skregion.load_fit(tmp_path / "fit.json")) == vars(segmenter)


@pytest.mark.parametrize("value", [-1, "16", [16], float("nan")])
def test_a_damaged_fit_is_refused(fitted, tmp_path, value):
    fitted.save(path := tmp_path / "fit.json")
    record = json.loads(path.read_text())
    record["learnt"]["diameter_"] = value
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="damaged"):
        skregion.load_fit(path)


@pytest.mark.parametrize("other", [IMAGE[0], np.dstack([IMAGE] * 3), np.stack([IMAGE] * 8)])
def test_other_channels_or_axes_are_refused(fitted, other):
    with pytest.raises(ValueError, match="had 1 and 2"):
        fitted.predict(other)
    with pytest.raises(ValueError, match="had 1 and 2"):
        ObjectSegmenter().fit([IMAGE, other])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        *[({"diameter": value}, ValueError, "diameter must") for value in (0, np.nan, "9", True, (3, 3))],
        ({"min_size": 2.5}, ValueError, "min_size must"),
        ({"n_jobs": 0}, ValueError, "n_jobs must"),
        ({"spacing": (1, 2, 3)}, ValueError, "spacing must"),
        ({"mask": TRUTH.T}, ValueError, "mask has shape"),
        ({"markers": TRUTH.T}, ValueError, "markers has shape"),
        ({"markers": IMAGE}, TypeError, "markers has dtype"),
        ({"image": IMAGE * 1j}, TypeError, "np.abs"),
        ({"image": "cells.tif"}, TypeError, "array of numbers"),
        ({"image": []}, ValueError, "empty"),
        ({"image": np.where(TRUTH == 1, np.inf, IMAGE)}, ValueError, "infinite"),
        ({"image": [IMAGE, IMAGE.T]}, ValueError, "one image at a time"),
    ],
)
def test_errors(options, error, message):
    with pytest.raises(error, match=message):
        segment_objects(**{"image": IMAGE} | options)
