import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from skregion import RegionClassifier, StatisticalRegionSegmenter, datasets

#: The other checks fit on a table with a class for each row, where this estimator needs one for each pixel.
CHECKS = """estimator_cloneable estimator_repr estimator_tags_renamed valid_tag_types no_attributes_set_in_init
do_not_raise_errors_in_init_or_set_params parameters_default_constructible get_params_invariance set_params
mixin_order estimators_unfitted requires_y_none"""


def specimen(shape=(64, 64), seed=0, channels=()):
    """Cells of the classes 2, 5 and 7, which are two deviations apart, and 200 labelled pixels."""
    rng = np.random.default_rng(seed)
    kinds = datasets.mosaic(shape, n_regions=9, seed=seed)[1] % 3
    image = 2.0 * kinds.reshape(shape + (1,) * len(channels)) + rng.normal(size=shape + channels)
    truth, strokes = np.array([2, 5, 7])[kinds], np.zeros(shape, np.uint8)
    chosen = rng.choice(truth.size, 200, replace=False)
    strokes.flat[chosen] = truth.flat[chosen]
    return image, strokes, truth


IMAGE, STROKES, TRUTH = specimen()
FOREST = RandomForestClassifier(30, random_state=0)
TREE = DecisionTreeClassifier(random_state=0)


@pytest.mark.parametrize("name", CHECKS.split())
def test_scikit_learns_checks(name):
    getattr(estimator_checks, f"check_{name}")("RegionClassifier", RegionClassifier())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("shape", [(4000,), (96, 96), (28, 28, 28)])
def test_it_halves_the_errors_of_the_same_classifier_on_pixels(shape, seed):
    image, strokes, truth = specimen(shape, seed)
    by_pixel = clone(FOREST).fit(image[strokes > 0, None], strokes[strokes > 0])
    classifier = RegionClassifier(FOREST).fit(image, strokes)
    assert 1 - classifier.score(image, truth) < (1 - by_pixel.score(image.reshape(-1, 1), truth.ravel())) / 2


@pytest.mark.parametrize("axis", [0, -1])
def test_channels_are_the_axis_that_the_strokes_lack(axis):
    (image, strokes, _), (other, _, truth) = specimen(channels=(6,)), specimen((50, 70), 1, (6,))
    segmenter = StatisticalRegionSegmenter(spacing=(1, 2))
    classifier = RegionClassifier(segmenter=segmenter).fit(np.moveaxis(image, -1, axis), strokes)
    assert classifier.score(np.moveaxis(other, -1, axis), truth) > 0.95
    assert segmenter.channel_axis == "auto"
    with pytest.raises(ValueError, match=r"5 channel\(s\) .* had 6"):
        classifier.predict(np.moveaxis(other[..., :5], -1, axis))


def test_other_axes_are_refused():
    classifier = RegionClassifier(TREE).fit(IMAGE, STROKES)
    for other in IMAGE[0], np.stack([IMAGE] * 3, -1), np.stack([IMAGE] * 8):
        with pytest.raises(ValueError, match=r"[13] spatial axes, but .* had 1 and 2"):
            classifier.predict(other)
    assert classifier.predict(IMAGE[:1]).shape == (1, 64)


def stripes(kinds, seed):
    """Three classes, each of which two channels in three do not tell from another."""
    truth = np.tile(np.repeat(kinds, 32), (64, 1))
    return np.random.default_rng(seed).normal(np.array([[0, 0, 0], [3, 0, 0], [0, 3, 0]])[truth - 1]), truth


def one_stroke_each(truth):
    strokes = np.zeros_like(truth)
    strokes[15:45, 16::32] = truth[15:45, 16::32]
    return strokes


@pytest.mark.parametrize("seed", range(8))
def test_a_class_may_be_absent_from_another_image(seed):
    image, truth = stripes([1, 2, 3], seed)
    classifier = RegionClassifier(FOREST).fit(image, one_stroke_each(truth))
    for kinds in [1, 2], [3, 1], [2, 2]:
        assert classifier.score(*stripes(kinds, 100 + seed)) > 0.98


@pytest.mark.parametrize("seed", range(6))
def test_it_carries_over_to_other_fields_no_worse_than_a_forest_on_pixels(seed):
    def farmland(seed):
        """Each field's colour and noise stray a little from those of its crop."""
        rng, fields = np.random.default_rng(seed), np.kron(np.arange(9).reshape(3, 3), np.ones((24, 24), int))
        colours = 2.5 * np.eye(3)[np.arange(9) % 3] + rng.normal(0, 0.4, (9, 3))
        return rng.normal(colours[fields], rng.uniform(0.8, 1.2, (9, 3))[fields]), fields % 3 + 1

    (image, truth), (other, right) = farmland(seed), farmland(100 + seed)
    strokes = truth * (np.indices(truth.shape)[0] == 12)
    by_pixel = clone(FOREST).fit(image[strokes > 0], strokes[strokes > 0]).score(other.reshape(-1, 3), right.ravel())
    assert RegionClassifier(FOREST).fit(image, strokes).score(other, right) >= by_pixel


@pytest.mark.parametrize(
    ("gain", "offset"), [(1e-9, 0), (1e-200, 0), (-1e200, 0), (1, 1e11), ([1e-12, 1e9, 1], [0, 0, -1e10])]
)
@pytest.mark.parametrize("estimator", [FOREST, KNeighborsClassifier()])
def test_any_units(estimator, gain, offset):
    (image, truth), (other, right) = stripes([1, 2, 3], 0), stripes([3, 2, 1], 1)
    classifier = RegionClassifier(estimator).fit(image * gain + offset, one_stroke_each(truth))
    assert classifier.score(other * gain + offset, right) > 0.98


def test_a_constant_channel_and_a_wild_pixel():
    image, truth = stripes([1, 2, 3], 0)
    image[..., 2] = 0
    classifier = RegionClassifier(FOREST).fit(1e-30 * image, one_stroke_each(truth))
    assert classifier.score(1e-30 * image, truth) > 0.98
    assert set(classifier.predict(np.full((8, 8, 3), 1e300)).flat) <= {1, 2, 3}


def test_bands_and_strokes_are_matched_by_name():
    image, truth = stripes([1, 2, 3], 0)
    named = xr.DataArray(image, {"band": ["red", "green", "nir"]}, ["y", "x", "band"])
    strokes = xr.DataArray(one_stroke_each(truth), dims=["y", "x"]).T
    shuffled = named.sel(band=["green", "nir", "red"]).transpose("band", "y", "x")
    classifier = RegionClassifier(FOREST).fit([named, shuffled], [strokes.where(strokes < 3, 0), strokes])
    assert classifier.channel_names_ == ("red", "green", "nir")
    assert classifier.score(shuffled, truth) > 0.98
    assert_array_equal(classifier.predict(shuffled), classifier.predict(image))
    with pytest.raises(ValueError, match=r"has the channels .*'blue'"):
        classifier.predict(named.assign_coords(band=["red", "green", "blue"]))


def test_unlike_strokes_are_parted_even_where_the_data_show_no_border():
    image, strokes = np.random.default_rng(0).normal(size=(40, 40)), np.zeros((40, 40), int)
    strokes[20, 10:30], strokes[21, 10:30] = 1, 2
    assert RegionClassifier(TREE).fit(image, strokes).score(image, strokes) == 1


def test_probabilities_and_masks():
    mask = np.indices(IMAGE.shape)[0] > 9
    classifier = RegionClassifier().fit(IMAGE, np.where(mask, STROKES, 9), mask=mask)
    classes, chances = classifier.predict(IMAGE, mask=mask), classifier.predict_proba(IMAGE, mask=mask)
    assert classifier.classes_.tolist() == [2, 5, 7]
    assert_array_equal(classes, np.where(mask, classifier.classes_[chances.argmax(-1)], 0))
    assert_allclose(chances.sum(-1), np.where(mask, 1, np.nan))
    assert not classifier.predict(IMAGE, mask=np.zeros_like(mask)).any()


def test_a_classifier_without_probabilities():
    classifier = RegionClassifier(make_pipeline(StandardScaler(), LinearSVC()))
    assert not hasattr(classifier, "predict_proba")
    assert classifier.fit(IMAGE, STROKES).score(IMAGE, TRUTH) > 0.85


def test_a_collection_pools_its_strokes_and_survives_pickling():
    other, strokes, truth = specimen((50, 70), 1)
    images = [IMAGE, other, IMAGE.T]
    classifier = RegionClassifier().fit(images, [STROKES * (STROKES < 7), strokes * (strokes > 2), 0 * STROKES])
    assert classifier.score(images, [TRUTH, truth, TRUTH.T]) > 0.9
    assert_array_equal(pickle.loads(pickle.dumps(classifier)).predict(images)[1], classifier.predict(other))


def test_grid_search():
    images, strokes, _ = zip(*(specimen((48, 48 + seed), seed) for seed in range(4)), strict=True)
    grid = {"estimator": [DummyClassifier(), KNeighborsClassifier()], "segmenter__alpha": [0.01, 0.1]}
    search = GridSearchCV(RegionClassifier(segmenter=StatisticalRegionSegmenter()), grid, cv=2, error_score="raise")
    search.fit(list(images), list(strokes))
    assert isinstance(search.best_params_["estimator"], KNeighborsClassifier)
    assert search.best_score_ > 0.85


@pytest.mark.parametrize(
    ("options", "strokes", "error", "message"),
    [
        ({}, STROKES / 1, TypeError, "integer classes"),
        ({}, STROKES[1:], ValueError, "y has shape"),
        ({}, 0 * STROKES, ValueError, "labels no pixel"),
        ({}, [STROKES] * 2, ValueError, "1 and 2 images"),
        ({"segmenter": TREE}, STROKES, TypeError, "segmenter must be"),
    ],
)
def test_errors(options, strokes, error, message):
    classifier = RegionClassifier(**options)
    with pytest.raises(error, match=message):
        classifier.fit(IMAGE, strokes)
    with pytest.raises(NotFittedError):
        classifier.predict(IMAGE)
