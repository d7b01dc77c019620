import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.optimize import linear_sum_assignment
from sklearn.base import BaseEstimator
from sklearn.metrics import make_scorer, mutual_info_score
from sklearn.model_selection import GridSearchCV

from skregion import datasets
from skregion.evaluation import (
    boundary_f,
    covering,
    misclassification,
    rand_error,
    size_boundary_error,
    variation_of_information,
)

PERFECT = {
    size_boundary_error: 0,
    misclassification: 0,
    covering: 1,
    boundary_f: 1,
    rand_error: 0,
    variation_of_information: 0,
}
every_metric = pytest.mark.parametrize("metric", PERFECT)
quick = settings(derandomize=True, deadline=None, max_examples=40)
pairs = arrays.array_shapes(max_dims=3, max_side=5).flatmap(
    lambda shape: arrays.arrays(int, (2, *shape), elements=st.integers(0, 4), fill=st.nothing())
)

# Overlaps: true 1 has 6 pixels in found 5; true 2 has 2 in found 5, 3 in found 6 and 1 in found 7.
TRUTH = np.array([[1, 1, 2, 2], [1, 1, 2, 2], [1, 1, 2, 2]])
FOUND = np.array([[5, 5, 5, 6], [5, 5, 5, 6], [5, 5, 6, 7]])


def test_scores_worked_by_hand():
    # Pairs (1, 5) and (2, 6) hold 9 of 12 pixels. True borders are 3 and 3 long; found ones 4, 6 and 2.
    assert misclassification(TRUTH, FOUND) == 3 / 12
    assert size_boundary_error(TRUTH, FOUND, weight=0) == pytest.approx((1 + 3 + 2) / 18)
    assert size_boundary_error(TRUTH, FOUND) == pytest.approx((1 / 4 + 1 / 3) / 2)
    assert covering(TRUTH, FOUND) == (6 / 8 + 3 / 6) / 2
    # 6 true border pixels and 7 found ones, of which 4 coincide.
    assert boundary_f(TRUTH, FOUND, tolerance=0) == pytest.approx(2 * 4 / (6 + 7))
    assert boundary_f(TRUTH, FOUND, tolerance=1) == 1
    # Pairs of pixels in one region: 30 in the truth, 31 found, 19 in both.
    assert rand_error(TRUTH, FOUND) == pytest.approx(1 - 2 * 19 / (30 + 31))


def test_a_volume_worked_by_hand():
    truth = np.zeros((4, 4, 4), int)
    labels = truth.copy()
    truth[1:3, 1:3, 1:3], labels[1:3, 1:3, 1] = 1, 1  # 24 and 16 faces
    assert size_boundary_error(truth, labels, weight=0.25) == pytest.approx(0.25 * 4 / 64 + 0.75 * 16 / 80)


def test_a_displaced_region_is_an_error():
    _, truth = datasets.disc()
    assert 0 < size_boundary_error(truth, np.roll(truth, 2, 0)) < size_boundary_error(truth, np.roll(truth, 9, 0))


def test_far_borders_and_missing_ones_score_nothing():
    assert boundary_f([1] + [2] * 9, [1] * 9 + [2]) == boundary_f([1, 2], [1, 1]) == 0


@pytest.mark.parametrize("seed", range(60))
def test_the_matching_is_as_good_as_scipys(seed):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 60, 2)
    truth, labels = rng.integers(0, counts, (rng.integers(1, 400), 2)).repeat(1 + seed % 2, 0).T
    repeats = rng.integers(1, 2 + seed % 7, len(truth))
    truth, labels = truth.repeat(repeats), labels.repeat(repeats)
    table = np.zeros(counts)
    np.add.at(table, (truth, labels), 1)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert misclassification(truth, labels) == pytest.approx(1 - best / len(truth))


@quick
@given(pairs)
def test_against_the_definitions(pair):
    truth, labels = pair
    true_sets, found_sets = ([image == value for value in np.unique(image)] for image in pair)
    best = [t.mean() * max((t & s).sum() / (t | s).sum() for s in found_sets) for t in true_sets]
    assert covering(truth, labels) == pytest.approx(sum(best))
    a, b = truth.ravel(), labels.ravel()
    nats = mutual_info_score(a, a) + mutual_info_score(b, b) - 2 * mutual_info_score(a, b)
    assert variation_of_information(truth, labels) == pytest.approx(nats / np.log(2), abs=1e-9)
    for metric in (size_boundary_error, boundary_f, rand_error):
        assert 0 <= metric(truth, labels) <= 1


@every_metric
@quick
@given(pairs, st.permutations([0, -3, 7, 2**40, 1]))
def test_the_names_of_labels_do_not_matter(metric, pair, names):
    truth, labels = pair
    names = np.array(names)
    assert metric(names[truth], names[::-1][labels]) == metric(truth, labels)
    assert metric(truth, names[truth]) == pytest.approx(PERFECT[metric])


@every_metric
def test_zero_is_ignored_only_when_asked(metric):
    truth, labels = np.array([[0, 0, 1, 1]] * 2), np.ones((2, 4), int)
    assert metric(truth, labels) != pytest.approx(PERFECT[metric])
    assert metric(truth, labels, ignore_label=0) == pytest.approx(PERFECT[metric])


@every_metric
def test_masking_is_cropping(metric):
    truth, labels = np.random.default_rng(0).integers(0, 3, (2, 8, 9))
    mask = np.zeros((8, 9), bool)
    mask[2:6, 1:7] = True
    cropped = metric(truth[2:6, 1:7], labels[2:6, 1:7])
    assert metric(truth, labels, mask=mask) == metric(np.ma.array(truth, mask=~mask), labels) == cropped


@every_metric
def test_lists_give_the_mean(metric):
    expected = (metric(TRUTH, FOUND) + PERFECT[metric]) / 2
    assert metric([TRUTH, TRUTH[:2]], [FOUND, TRUTH[:2]]) == pytest.approx(expected)


def test_a_hundred_thousand_regions():
    truth = np.arange(317**2).reshape(317, 317).repeat(2, 0).repeat(2, 1)
    labels = np.roll(truth, 1, axis=1)  # every region ties between two partners
    assert misclassification(truth, labels) == 0.5
    assert covering(truth, labels) == pytest.approx(1 / 3)
    assert variation_of_information(truth, labels) == pytest.approx(2)
    assert rand_error(truth, labels) == pytest.approx(2 / 3)
    assert boundary_f(truth, labels) == 1


class Threshold(BaseEstimator):
    def __init__(self, level=0):
        self.level = level

    def fit(self, X, y=None):
        return self

    def predict(self, X):
        return [image > self.level for image in X]


@every_metric
def test_as_a_scikit_learn_scorer(metric):
    images, truths = zip(*(datasets.disc((16 + seed, 16), noise=1, seed=seed) for seed in range(4)), strict=True)
    scorer = make_scorer(metric, greater_is_better=PERFECT[metric] == 1)
    search = GridSearchCV(Threshold(), {"level": [0, 135, 999]}, scoring=scorer, cv=2).fit(list(images), list(truths))
    assert search.best_params_ == {"level": 135}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: covering(TRUTH, FOUND.T), "labels has shape"),
        (lambda: covering(TRUTH, FOUND, mask=[True]), "mask has shape"),
        (lambda: covering(TRUTH, FOUND, mask=TRUTH < 0), "No pixel"),
        (lambda: covering(TRUTH, FOUND / 2), "whole numbers"),
        (lambda: covering([TRUTH, TRUTH], [FOUND]), "2 and 1 images"),
        (lambda: covering([TRUTH] * 2, [FOUND] * 2, mask=[TRUTH > 0] * 3), "one for each"),
        (lambda: size_boundary_error(TRUTH, FOUND, weight=2), "weight"),
        (lambda: boundary_f(TRUTH, FOUND, tolerance=-1), "tolerance"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
