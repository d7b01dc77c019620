"""What `segment_classes` and `ClassSegmenter` take and give, on scenes so plain that accuracy is not in question."""

import copy
import json
import pathlib
import pickle

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import estimator_checks

import skregion
from skregion import ClassSegmenter, load_fit, segment_classes
from skregion._classes import find, fit
from skregion.evaluation import misclassification
from tests.test_classifier import CHECKS


def squares(shape=(60, 80), kinds=(1, 2, 3), seed=0):
    """Squares 20 pixels wide, of classes that lie 12 deviations apart, and those classes."""
    truth = np.array(kinds)[(np.indices(shape) // 20).sum(0) % len(kinds)]
    return np.random.default_rng(seed).normal(12.0 * truth), truth


IMAGE, TRUTH = squares()
STROKES = TRUTH * (np.indices(TRUTH.shape)[0] == 10)
COLOUR = np.stack([IMAGE, squares(kinds=(3, 1, 2), seed=1)[0]])
WIDE, WIDE_TRUTH = squares((200, 260))


@pytest.fixture
def small_tiles(monkeypatch):
    for module in find, fit:
        monkeypatch.setattr(module, "TILE", 128**2)


@pytest.fixture(scope="module")
def fitted():
    return ClassSegmenter().fit(IMAGE)


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "fit.json")
    return tmp_path / "fit.json"


def refuse(*_, **__):
    raise AssertionError("something was computed")


def assert_right(found, truth):
    assert found.shape == truth.shape
    assert np.mean(found == truth) > 0.99


def test_every_way_in_gives_the_same_answer(fitted):
    labels, result = segment_classes(IMAGE), skregion.analyze(IMAGE, markers=STROKES * (STROKES < 3))
    assert labels.dtype == np.intp
    assert_right(labels, TRUTH)
    assert_array_equal(fitted.predict(IMAGE), labels)
    assert_array_equal(result.classes(), labels)
    for name, column in fitted.fractions(IMAGE).items():
        assert_allclose(result.fractions()[name], column, rtol=1e-9)
    assert_array_equal(fitted.fractions(IMAGE)["size"], np.bincount(labels.ravel())[1:])


@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (1e-200, 0), (1e200, 0), (-1, 0), (1, 1e11)])
def test_what_is_learnt_is_in_the_images_units(gain, offset, tmp_path):
    ClassSegmenter().fit(gain * IMAGE + offset).save(tmp_path / "fit.json")
    segmenter = load_fit(tmp_path / "fit.json")
    assert_right(segmenter.predict(gain * IMAGE + offset), TRUTH if gain > 0 else 4 - TRUTH)
    assert_allclose(np.sort((segmenter.means_[:, 0] - offset) / gain), [12, 24, 36], atol=0.3)
    assert_allclose(segmenter.deviations_ / abs(gain), 1, atol=0.2)


def test_the_learnt_fractions_are_about_right(fitted):
    assert_allclose(fitted.fractions_, 1 / 3, atol=0.03)


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "u8", "f2", "f4"])
def test_dtypes(dtype):
    image = (3 * IMAGE).round()
    assert_array_equal(segment_classes(image.astype(dtype)), segment_classes(image))


def test_a_drawing_as_nested_lists():
    assert_array_equal(segment_classes((TRUTH > 1).tolist()), 1 + (TRUTH > 1))


@pytest.mark.parametrize("shape", [(1,), (1, 1), (2, 2), (1, 40), (40, 1), (2, 40), (3, 9, 9), (1, 1, 1), (2, 2, 2)])
def test_tiny_images(shape):
    for image in np.zeros(shape), np.full(shape, 7), np.random.default_rng(0).normal(size=shape):
        assert_array_equal(segment_classes(image, channel_axis=None), np.ones(shape, np.intp), strict=True)


def test_a_fit_applies_to_an_image_of_any_size(fitted):
    for window in np.s_[:1], np.s_[:, :1], np.s_[:1, :1], np.s_[:2, :2], np.s_[None]:
        assert_array_equal(fitted.predict(IMAGE[window]), TRUTH[window])


def test_three_thick_slices():
    volume = np.stack([squares(seed=seed)[0] for seed in range(3)])
    found = segment_classes(volume, channel_axis=None, spacing=(5, 1, 1))
    assert_right(found, np.stack([TRUTH] * 3))
    assert_array_equal(segment_classes(volume, channel_axis=None, spacing=(5e-9, 1e-9, 1e-9)), found)


def test_many_channels_in_unlike_units():
    rng = np.random.default_rng(0)
    image = rng.normal(TRUTH * rng.uniform(1, 5, (40, 1, 1))) * 10.0 ** rng.integers(-9, 9, (40, 1, 1))
    image[3] = 0
    assert_right(segment_classes(image, channel_axis=0), TRUTH)


def test_excluded_values_leak_nothing(fitted):
    mask = np.indices(IMAGE.shape)[1] < 70
    found = segment_classes(IMAGE, mask=mask)
    assert_right(found, TRUTH * mask)
    assert_array_equal(segment_classes(np.where(mask, IMAGE, np.inf), mask=mask), found)
    assert_array_equal(segment_classes(np.where(mask, IMAGE, np.nan)), found)
    assert_array_equal(segment_classes(np.ma.masked_array(np.where(mask, IMAGE, 1e300), ~mask)), found)
    chances = fitted.predict_proba(IMAGE, mask=mask)
    assert_allclose(chances.sum(-1), np.where(mask, 1, np.nan), atol=1e-5)
    assert_array_equal((1 + chances.argmax(-1)) * mask, fitted.predict(IMAGE, mask=mask))
    assert fitted.fractions(IMAGE, mask=mask)["size"].sum() == mask.sum()


def test_an_image_that_is_all_excluded(fitted):
    blank = np.full((30, 30), np.nan)
    assert not fitted.predict(blank).any()
    assert np.isnan(fitted.predict_proba(blank)).all()
    assert np.isnan(fitted.fractions(blank)["fraction"]).all()
    assert_right(ClassSegmenter().fit([blank, IMAGE]).predict(IMAGE), TRUTH)
    with pytest.raises(ValueError, match="every pixel is excluded"):
        ClassSegmenter().fit(blank)


def test_the_function_gives_0_where_all_is_excluded_as_segment_does():
    blank = np.full((30, 30), np.nan)
    assert not segment_classes(blank).any()
    assert not skregion.analyze(blank).classes().any()


@pytest.mark.parametrize("value", [65535, -9999, -3.4e38])
@pytest.mark.parametrize("place", [(6, 20), (31, 47)])
def test_one_wild_pixel_upsets_nothing(value, place):
    image = IMAGE.copy()
    image[place] = value
    found = segment_classes(image)
    assert misclassification(TRUTH, found) < 0.01


def test_more_classes_than_values_are_refused():
    with pytest.raises(ValueError, match="n_classes=4 is more than"):
        segment_classes(TRUTH, 4)


def test_min_size():
    image = IMAGE.copy()
    image[5:9, 5:9] += 24
    assert (segment_classes(image, min_size=16)[5:9, 5:9] == 3).all()
    assert (segment_classes(image, min_size=17)[5:9, 5:9] == 1).all()


@pytest.mark.parametrize("kinds", [(1, 2), (2, 3), (1, 3), (1,), (2,), (3,)])
def test_a_class_keeps_its_number_when_others_are_absent(fitted, kinds):
    image, truth = squares((50, 70), kinds, 1)
    assert_right(fitted.predict(image), truth)
    table = fitted.fractions(image)
    assert table["label"].tolist() == [1, 2, 3]
    assert_allclose(table["fraction"], np.bincount(truth.ravel(), minlength=4)[1:] / truth.size, atol=0.005)


@pytest.mark.parametrize("batch", [[(1, 2), (2, 3)], [(1,), (2,), (3,)], [(1, 3), (2,)]])
def test_a_batch_pools_its_classes(batch):
    images, truths = zip(*(squares((40 + k, 60), kinds, k) for k, kinds in enumerate(batch)), strict=True)
    for found, truth in zip(ClassSegmenter().fit_predict(images), truths, strict=True):
        assert_right(found, truth)


@pytest.mark.parametrize("numbers", [(3, 2, 1), (-4, 300, 2**40), (7, 5, 7), (9, 9, 9)])
def test_strokes_give_the_classes_and_their_numbers(numbers, tmp_path):
    lookup = np.array([0, *numbers])
    ClassSegmenter().fit(IMAGE, lookup[STROKES]).save(tmp_path / "fit.json")
    segmenter = load_fit(tmp_path / "fit.json")
    assert segmenter.classes_.tolist() == sorted(set(numbers))
    assert_right(segmenter.predict(IMAGE), lookup[TRUTH])
    assert_right(segmenter.classes_[segmenter.predict_proba(IMAGE).argmax(-1)], lookup[TRUTH])
    assert_array_equal(segmenter.fractions(IMAGE)["label"], segmenter.classes_)


@pytest.mark.parametrize("kind", [np.asarray, da.from_array])
def test_masked_strokes_say_nothing(kind):
    strokes = da.ma.masked_equal(da.from_array(STROKES), 3)
    assert ClassSegmenter().fit(kind(IMAGE), strokes).classes_.tolist() == [1, 2]


def test_strokes_of_one_pixel():
    assert ClassSegmenter().fit(IMAGE, STROKES * (np.arange(80) % 20 == 10)).score(IMAGE, TRUTH) > 0.99


def test_strokes_on_some_images_of_a_batch():
    images = [IMAGE.T, IMAGE, da.from_array(IMAGE, 25), IMAGE]
    strokes = [None, STROKES * (STROKES < 3), STROKES * (STROKES == 3), 0 * STROKES]
    segmenter = ClassSegmenter().fit(images, strokes)
    assert segmenter.score(images, [TRUTH.T, None, TRUTH, STROKES]) > 0.99


def test_the_score_counts_labelled_pixels_that_are_not_excluded(fitted):
    wrong = np.where(STROKES == 2, 3, STROKES)
    assert fitted.score(IMAGE, wrong) == 3 / 4
    assert fitted.score(IMAGE, wrong, mask=TRUTH != 1) == 1 / 2
    for y, message in (0 * STROKES, "labels no pixel"), (STROKES[:1], "y has shape"), (None, "needs y"):
        with pytest.raises(ValueError, match=message):
            fitted.score(IMAGE, y)


def test_tiles_and_threads(fitted, small_tiles):
    found = segment_classes(WIDE, min_size=9)
    assert_right(found, WIDE_TRUTH)
    assert_array_equal(segment_classes(WIDE, min_size=9, n_jobs=2), found)
    assert_array_equal(fitted.fractions(WIDE)["size"], np.bincount(fitted.predict(WIDE).ravel())[1:])


@pytest.mark.parametrize("chunks", [(70, 99), -1])
def test_dask_stays_lazy_and_equals_numpy(fitted, small_tiles, chunks):
    image, mask = da.from_array(WIDE, chunks), np.indices(WIDE.shape).min(0) < 50  # the last tile is all excluded
    with dask.config.set(scheduler=refuse):
        labels, chances = fitted.predict(image, mask=mask), fitted.predict_proba(image, mask=mask)
    assert labels.chunks == image.chunks
    assert_array_equal(pickle.loads(pickle.dumps(labels)).compute(), fitted.predict(WIDE, mask=mask), strict=True)
    assert_array_equal(chances.compute(), fitted.predict_proba(WIDE, mask=mask), strict=True)
    assert_equal(fitted.fractions(image, mask=mask), fitted.fractions(WIDE, mask=mask))


@pytest.mark.parametrize("strokes", [None, WIDE_TRUTH * (np.indices(WIDE.shape)[0] == 10)])
def test_a_fit_to_dask_is_the_same_and_reads_a_tile_at_a_time(small_tiles, monkeypatch, strokes):
    sizes, read = [], fit.read
    monkeypatch.setattr(fit, "read", lambda crop: (sizes.append(crop.data.size), read(crop))[1])
    lazily = ClassSegmenter().fit(da.from_array(WIDE, 90), strokes)
    assert max(sizes) < WIDE.size / 2
    assert lazily.model_ == ClassSegmenter().fit(WIDE, strokes).model_


def test_a_small_specimen_in_a_large_excluded_field(small_tiles):
    for corner in (0, 0), (30, 30), (85, 360):
        image = np.full((400, 400), np.nan)
        window = np.s_[corner[0] : corner[0] + 40, corner[1] : corner[1] + 40]
        image[window] = IMAGE[:40, :40]
        assert_right(segment_classes(image)[window], TRUTH[:40, :40])
        assert_right(ClassSegmenter().fit(da.from_array(image, 300)).predict(image)[window], TRUTH[:40, :40])


def test_zarr(tmp_path):
    stored = zarr.create_array(tmp_path / "a.zarr", data=COLOUR, chunks=(1, 20, 30))
    found = segment_classes(stored, channel_axis=0)
    assert isinstance(found, da.Array)
    assert_array_equal(found.compute(), segment_classes(COLOUR, channel_axis=0))


@pytest.mark.parametrize("lazy", [False, True])
def test_xarray(lazy, tmp_path):
    image = xr.DataArray(COLOUR, {"band": ["red", "nir"], "x": np.arange(80) / 2}, ["band", "y", "x"])
    image, strokes = image.chunk(40) if lazy else image, xr.DataArray(STROKES, dims=["y", "x"]).T
    ClassSegmenter().fit(image, strokes).save(tmp_path / "fit.json")
    segmenter = load_fit(tmp_path / "fit.json")
    found = segmenter.predict(image[::-1].transpose("y", "x", "band"))
    assert found.dims == ("y", "x")
    assert found.x.equals(image.x)
    assert (found.chunks is not None) == lazy
    assert_right(found.values, TRUTH)
    assert segmenter.score(image, strokes) == 1
    assert segmenter.predict_proba(image).shape == (60, 80, 3)
    with pytest.raises(ValueError, match=r"has the channels \('red', 'blue'\)"):
        segmenter.predict(image.assign_coords(band=["red", "blue"]))


@pytest.mark.parametrize("name", CHECKS.split()[:-1])
def test_scikit_learns_checks(name):
    getattr(estimator_checks, f"check_{name}")("ClassSegmenter", ClassSegmenter())


def test_pipelines_searches_and_pickles(fitted):
    assert (
        make_pipeline(FunctionTransformer(np.negative), ClassSegmenter()).fit(IMAGE, STROKES).score(IMAGE, TRUTH) > 0.99
    )
    search = GridSearchCV(ClassSegmenter(), {"min_size": [500, None]}, cv=2, error_score="raise")
    assert search.fit([IMAGE, IMAGE[:, :70]], [TRUTH, TRUTH[:, :70]]).best_score_ > 0.99
    assert_equal(vars(pickle.loads(pickle.dumps(fitted))), vars(fitted))


def test_a_failed_fit_changes_nothing(fitted, tmp_path):
    fresh, used = clone(fitted), copy.deepcopy(fitted)
    for segmenter in fresh, used:
        with pytest.raises(ValueError, match="excluded"):
            segmenter.fit(np.full((9, 9, 3), np.nan))
    assert_equal(vars(used), vars(fitted))
    for method in fresh.predict, fresh.predict_proba, fresh.fractions, lambda _: fresh.save(tmp_path / "fit.json"):
        with pytest.raises(NotFittedError):
            method(IMAGE)


def test_a_saved_fit_is_the_same_estimator(tmp_path):
    segmenter = ClassSegmenter(np.int64(3), spacing=(1, 1.5), channel_axis=0).fit(COLOUR)
    segmenter.class_names_ = ("pore", "Quarz, grün", "石")
    segmenter.save(tmp_path / "fit.json")
    loaded = load_fit(tmp_path / "fit.json")
    assert_equal(vars(loaded), vars(segmenter))
    assert_array_equal(loaded.predict_proba(COLOUR), segmenter.predict_proba(COLOUR))


ROWS = np.indices(TRUTH.shape)[0]
KINDS_OF_FIT = {
    "a constant background": (IMAGE * (ROWS < 40), None),
    "the same in colour": (np.moveaxis(COLOUR * (ROWS < 40), 0, -1), None),
    "speckle": (np.random.default_rng(0).gamma(4, 6.0**TRUTH), None),
    "noise alone differs": (np.random.default_rng(0).normal(0, np.where(ROWS < 30, 1, 6)), None),
    "a drawing": (TRUTH, None),
    "a constant": (0 * IMAGE, None),
    "a class of several parts": (IMAGE, np.where(STROKES == 3, 1, STROKES)),
}


@pytest.mark.parametrize("kind", KINDS_OF_FIT)
def test_every_kind_of_fit_is_read_back(kind, tmp_path):
    image, strokes = KINDS_OF_FIT[kind]
    segmenter = ClassSegmenter().fit(image, strokes)
    segmenter.save(tmp_path / "fit.json")
    assert_array_equal(load_fit(tmp_path / "fit.json").predict_proba(image), segmenter.predict_proba(image))


def test_a_failed_save_loses_nothing(fitted, saved, monkeypatch):
    def fill_the_disk(path, *_, **__):
        path.write_bytes(b"{")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(pathlib.Path, "write_text", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*fit\.json"):
        fitted.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("content", [b"", b"[]", b"3", b"{}", b'{"format": "skregion fit"', b"\x80\x04\x95"])
def test_other_files_are_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(ValueError, match=r"fit\.json is not a fit"):
        load_fit(saved)


def test_a_later_version_is_refused(saved):
    saved.write_text(json.dumps({"format": "skregion fit", "version": 99}))
    with pytest.raises(ValueError, match=r"version 99 .* upgrade"):
        load_fit(saved)


def test_damage_to_any_number_is_refused(saved):
    record = json.loads(saved.read_text())
    learnt = record["learnt"]
    for fields in learnt, learnt["model_"], learnt["model_"]["units"]:
        for name, whole in list(fields.items()):
            for damaged in [None, "x", np.nan, *([whole[1:]] if whole and isinstance(whole, list) else [])]:
                fields[name] = damaged
                saved.write_text(json.dumps(record))
                with pytest.raises(ValueError, match="damaged"):
                    load_fit(saved)
            fields[name] = whole


@pytest.mark.parametrize("other", [IMAGE[0], np.dstack([IMAGE] * 3), np.stack([IMAGE] * 8)])
def test_other_channels_or_axes_are_refused(fitted, other):
    for method in fitted.predict, fitted.predict_proba, fitted.fractions, ClassSegmenter().fit:
        with pytest.raises(ValueError, match="had 1 and 2"):
            method([IMAGE, other])


@pytest.mark.parametrize(
    ("options", "arguments", "error", "message"),
    [
        *[({"n_classes": value}, {}, ValueError, "n_classes must") for value in (0, 2.0, "3", True, 1000)],
        ({"min_size": -1}, {}, ValueError, "min_size must"),
        ({"n_classes": 2}, {"y": STROKES}, ValueError, "strokes have 3 classes"),
        ({}, {"y": np.arange(IMAGE.size).reshape(IMAGE.shape)}, ValueError, "at most 64"),
        ({}, {"y": 0 * STROKES}, ValueError, "mark no pixel"),
        ({}, {"y": STROKES, "mask": STROKES == 0}, ValueError, "mark no pixel"),
        ({}, {"y": STROKES / 1}, TypeError, "strokes has dtype"),
        ({}, {"y": STROKES.T}, ValueError, "strokes has shape"),
        ({}, {"y": [STROKES] * 2}, ValueError, "2 arrays for 1 image"),
        ({}, {"X": []}, ValueError, "empty"),
        ({}, {"X": ["a.tif", "b.tif"]}, TypeError, "array of numbers"),
        ({}, {"X": np.where(STROKES, np.inf, IMAGE)}, ValueError, "infinite"),
    ],
)
def test_errors(options, arguments, error, message):
    with pytest.raises(error, match=message):
        ClassSegmenter(**options).fit(**{"X": IMAGE} | arguments)
