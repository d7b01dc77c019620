import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal, assert_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import skregion
from skregion import StatisticalRegionSegmenter, datasets

IMAGE, TRUTH = datasets.disc((40, 48), step=60)
HALVES = np.repeat([[0, 1]], 8, axis=1).repeat(10, axis=0)
MASK = np.indices(IMAGE.shape)[0] >= 5

PRESUPPOSE_A_TABLE = {
    "check_n_features_in": "an image's width is not a number of features",
    "check_n_features_in_after_fitting": "predict takes images of any width",
    "check_transformer_general": "it wants transform to refuse another width",
    "check_fit_score_takes_y": "its y has a label for each row, not for each pixel",
    "check_pipeline_consistency": "its y has a label for each row, not for each pixel",
    "check_fit1d": "a 1-D array is a signal, which can be segmented",
    "check_fit2d_predict1d": "a 1-D array is a signal, which can be segmented",
    "check_methods_subset_invariance": "rows are not samples: a region's mean depends on the other rows",
    "check_estimators_empty_data_messages": "it wants the error to count features",
    "check_complex_data": "it wants the wording of the error for tables",
    "check_dtype_object": "it wants columns of objects to be converted, and images of objects are refused",
}


@parametrize_with_checks([StatisticalRegionSegmenter()], expected_failed_checks=lambda _: PRESUPPOSE_A_TABLE)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_parameters_and_defaults_are_those_of_segment():
    options = list(inspect.signature(skregion.segment).parameters.values())[1:]
    defaults = {option.name: option.default for option in options if option.name not in ("mask", "init", "markers")}
    assert StatisticalRegionSegmenter().get_params() == defaults


@pytest.mark.parametrize(
    "options",
    [{}, {"as_published": True}, {"model": "gamma"}, {"n_segments": 1}, {"alpha": 0.2, "spacing": (1, 3), "n_jobs": 2}],
    ids=str,
)
def test_it_agrees_with_analyze(options):
    result = skregion.analyze(IMAGE, mask=MASK, **options)
    segmenter = StatisticalRegionSegmenter(**options)
    assert_array_equal(segmenter.fit_predict(IMAGE, mask=MASK), result.labels)
    assert_equal((segmenter.regions_, segmenter.borders_), (result.regions, result.borders))
    assert (segmenter.n_regions_, segmenter.model_) == (result.n_regions, result.model.name)
    assert_array_equal(segmenter.predict(IMAGE, mask=MASK), result.labels)
    assert_array_equal(segmenter.transform(IMAGE, mask=MASK), result.mean_image)
    assert_array_equal(segmenter.fit_transform(IMAGE, mask=MASK), result.mean_image)


@pytest.mark.parametrize("name", sorted(set(datasets.__all__) - {"film", "stained_cells"}))
def test_predict_repeats_fit_whatever_the_noise(name):
    image, _ = getattr(datasets, name)((96, 96))
    segmenter = StatisticalRegionSegmenter().fit(image)
    assert_array_equal(segmenter.predict(image), segmenter.labels_)


class UnitVariance(skregion.models.Model):
    dof = 1

    def statistics(self, values, coordinates):
        return [values[0] / 9]

    @staticmethod
    def cost(stats, settings):
        return -0.5 * stats[1] ** 2 / stats[0]


def test_a_model_object_is_kept():
    model = UnitVariance()
    segmenter = StatisticalRegionSegmenter(model=model).fit(IMAGE)
    assert segmenter.model_ is model
    assert_array_equal(clone(segmenter).fit(IMAGE).predict(IMAGE), segmenter.labels_)


@pytest.mark.parametrize("speckle_is_larger", [False, True])
def test_a_collection_takes_the_family_of_most_pixels(speckle_is_larger):
    small, large = (64, 64), (96, 128)
    plain = datasets.mosaic(small if speckle_is_larger else large, n_regions=4)[0]
    radar = datasets.speckle(large if speckle_is_larger else small, n_regions=4, looks=1, ratio=4)[0]
    assert skregion.analyze(plain).model.name != skregion.analyze(radar).model.name
    winner, loser = (radar, plain) if speckle_is_larger else (plain, radar)
    images = [loser, winner, loser]
    segmenter = StatisticalRegionSegmenter().fit(images)
    assert segmenter.model_ == skregion.analyze(winner).model.name
    assert_equal(segmenter.predict(images), segmenter.labels_)
    assert segmenter.n_regions_ == [len(table["label"]) for table in segmenter.regions_]


def test_nested_numbers_are_one_image_and_a_list_of_arrays_is_several():
    segmenter = StatisticalRegionSegmenter()
    assert_array_equal(segmenter.fit_predict(HALVES.tolist()), HALVES + 1)
    assert segmenter.n_regions_ == 2
    assert segmenter.fit([HALVES]).n_regions_ == [2]
    assert_equal(segmenter.predict([HALVES, HALVES.T]), [HALVES + 1, HALVES.T + 1])


def test_masks_and_inits_for_a_collection():
    segmenter = StatisticalRegionSegmenter()
    assert_equal([labels > 0 for labels in segmenter.fit_predict([IMAGE] * 2, mask=MASK)], [MASK] * 2)
    labels = segmenter.predict([np.ma.array(IMAGE, mask=~MASK), IMAGE], mask=[None, ~MASK], init=[TRUTH, None])
    assert_array_equal(labels[0], skregion.segment(IMAGE, mask=MASK, init=TRUTH))
    assert_array_equal(labels[1] > 0, ~MASK)
    with pytest.raises(ValueError, match="init holds 1 arrays for 2"):
        segmenter.fit([IMAGE] * 2, init=[TRUTH])


def test_predict_takes_other_sizes_and_units():
    image, truth = datasets.disc((70, 50), step=60, seed=1)
    assert StatisticalRegionSegmenter().fit(IMAGE).score(image * 1e-4 + 5, truth) > 0.99


def test_channel_axis():
    segmenter = StatisticalRegionSegmenter(channel_axis=0)
    assert_array_equal(segmenter.fit_transform(np.stack([HALVES, -HALVES])), [HALVES, -HALVES])


def test_score():
    segmenter = StatisticalRegionSegmenter().fit(HALVES)
    shifted = np.where(np.arange(16) < 12, 0, 1) + 0 * HALVES
    assert segmenter.score(HALVES, shifted) == 0.75
    assert segmenter.score([HALVES] * 2, [shifted, HALVES]) == 0.875
    assert segmenter.score([HALVES] * 2, [shifted, HALVES], [1, 3]) == 0.9375
    assert segmenter.score(HALVES, shifted, mask=shifted == HALVES) == 1
    with pytest.raises(ValueError, match="one weight for each image"):
        segmenter.score(HALVES, HALVES, np.ones(10))
    with pytest.raises(ValueError, match="2 and 1 images"):
        segmenter.score([HALVES] * 2, HALVES)


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_not_fitted(method):
    with pytest.raises(NotFittedError):
        getattr(StatisticalRegionSegmenter(), method)(IMAGE)


def test_clone_and_pickle():
    segmenter = StatisticalRegionSegmenter(alpha=0.05, spacing=[1, 2]).fit(IMAGE)
    assert clone(segmenter).get_params() == segmenter.get_params()
    assert not hasattr(clone(segmenter), "labels_")
    assert_array_equal(pickle.loads(pickle.dumps(segmenter)).predict(IMAGE), segmenter.labels_)


def test_in_the_middle_of_a_pipeline():
    pipeline = make_pipeline(
        FunctionTransformer(np.negative), StatisticalRegionSegmenter(), FunctionTransformer(np.abs)
    )
    np.testing.assert_allclose(pipeline.fit_transform(IMAGE), skregion.analyze(IMAGE).mean_image, rtol=0.01)


def test_metadata_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        segmenter = StatisticalRegionSegmenter().set_fit_request(mask=True).set_predict_request(mask=True)
        pipeline = make_pipeline(FunctionTransformer(), segmenter.set_score_request(mask=True, sample_weight=True))
        assert_array_equal(pipeline.fit_predict([IMAGE], mask=[MASK])[0] > 0, MASK)
        assert_array_equal(pipeline.predict([IMAGE], mask=[~MASK])[0] > 0, ~MASK)
        assert pipeline.score([HALVES], [HALVES]) == 1
        assert pipeline.score([HALVES] * 2, [0 * HALVES] * 2, sample_weight=[1, 3], mask=[None, HALVES > 0]) == 0.875


def test_grid_search_in_two_processes():
    images, truths = zip(*(datasets.disc((32, 32 + seed), step=60, seed=seed) for seed in range(4)), strict=True)
    search = GridSearchCV(StatisticalRegionSegmenter(), {"n_segments": [1, 2]}, cv=2, n_jobs=2, error_score="raise")
    search.fit(list(images), list(truths))
    assert search.best_params_ == {"n_segments": 2}
    assert search.best_score_ > 0.99


def test_scikit_learn_is_imported_only_for_the_estimator():
    code = "import sys, skregion; skregion.segment, skregion.evaluation.compare; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
