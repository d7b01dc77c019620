"""The probabilities of borders, and the cuts of the merge tree."""

import itertools

import numpy as np
import pytest
import skimage.data
from numpy.testing import assert_array_equal

from skregion import analyze, datasets
from tests import naive

CAMERA = skimage.data.camera()[::2, ::2]


def test_probabilities_are_calibrated_on_scenes_left_out_of_the_fit():
    chances, truths = [], []
    for seed in range(2_000_000, 2_000_150):
        image, truth = datasets.simulate((128, 128), channels=1, seed=seed)
        result = analyze(image)
        owners = np.array(
            [0, *(np.bincount(truth[result.labels == k]).argmax() for k in range(1, result.n_regions + 1))]
        )
        chances.append(result.borders["probability"][:100])
        truths.append((owners[result.borders["label_a"]] != owners[result.borders["label_b"]])[:100])
    chances, truths = np.concatenate(chances), np.concatenate(truths)
    for low, high in (0, 0.6), (0.6, 0.9), (0.9, 1):
        within = (low < chances) & (chances <= high)
        assert truths[within].mean() == pytest.approx(chances[within].mean(), abs=0.15)


def test_cuts_by_probability_and_by_count_are_of_one_tree():
    result = analyze(CAMERA)
    cuts = [result.cut(probability=p) for p in (0, 0.02, 0.2, 0.5, 0.7, 0.9, 0.99, 1)]
    assert all(naive.is_nested(finer, coarser) for finer, coarser in itertools.pairwise(cuts))
    assert cuts[1].max() > result.n_regions > cuts[5].max() > cuts[-1].max() == 1
    assert_array_equal(cuts[3], result.labels)
    for labels in cuts:
        assert_array_equal(result.cut(int(labels.max())), labels)


def test_the_number_of_regions_has_no_cliff_at_the_default():
    result = analyze(skimage.data.cell())
    assert result.cut(probability=0.49).max() <= result.n_regions + 3


def test_a_cut_drops_the_doubtful_borders_and_keeps_the_sure():
    result = analyze(CAMERA)
    lookup = np.zeros(result.n_regions + 1, int)
    lookup[result.labels] = result.cut(probability=0.8)
    kept, chances = (
        lookup[result.borders["label_a"]] != lookup[result.borders["label_b"]],
        result.borders["probability"],
    )
    assert kept[chances > 0.95].mean() > 0.85
    assert kept[chances < 0.65].mean() < 0.5


@pytest.mark.parametrize("image", [CAMERA, datasets.speckle((256, 256), n_regions=40)[0]], ids=["camera", "speckle"])
def test_finer_cuts_divide_large_regions_before_they_shed_crumbs(image):
    result = analyze(image)
    for count in 300, 700:
        assert np.median(np.bincount(result.cut(count).ravel())[1:]) > 0.3 * image.size / count


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"probability": p}, "from 0 to 1") for p in (-0.1, 50, np.nan, "0.5", True)),
        ({"n_segments": 2, "probability": 0.5}, "not both"),
    ],
)
def test_a_bad_probability_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        analyze(datasets.disc()[0]).cut(**options)
