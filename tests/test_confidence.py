import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skregion import analyze, datasets, measure
from skregion._regions.confidence.posterior import change_points


@given(st.lists(st.lists(st.floats(-20, 20), min_size=1, max_size=6), min_size=1, max_size=4))
def test_change_points_against_listing_them(sequences):
    starts = np.cumsum([0, *map(len, sequences)])[:-1]
    before, means, variances = change_points(np.concatenate(sequences), starts)
    for odds, start, mean, variance in zip(sequences, starts, means, variances, strict=True):
        counts = np.arange(len(odds) + 1)
        weights = np.exp([sum(odds[:count]) for count in counts])
        weights /= weights.sum()
        assert_allclose(before[start : start + len(odds)], [weights[k:].sum() for k in counts[1:]], atol=1e-9)
        assert_allclose([mean, variance], [weights @ counts, weights @ (counts - weights @ counts) ** 2], atol=1e-9)


@pytest.mark.parametrize(
    ("scene", "shape", "options"),
    [
        pytest.param(
            datasets.mosaic, (4000,), {"step": 10}, marks=pytest.mark.xfail(reason="6 points too sure below 0.9")
        ),
        (datasets.mosaic, (128, 128), {"step": 12}),
        (datasets.colour, (96, 96), {}),
        pytest.param(
            datasets.mosaic,
            (32, 32, 32),
            {"n_regions": 8},
            marks=pytest.mark.xfail(reason="6 points too unsure below 0.9"),
        ),
    ],
)
def test_confidence_and_errors_are_calibrated(scene, shape, options):
    confidence, right, sizes, means = [], [], [], []
    for seed in range(200, 220):
        image, truth = scene(shape, seed=seed, **options)
        result = analyze(image)
        if result.n_regions != truth.max():  # the errors take it that the regions are the right ones
            continue
        match = np.array([np.bincount(truth[result.labels == k]).argmax() for k in result.regions["label"]])
        true, end = measure(truth, scene(shape, seed=seed, noise=0, **options)[0]), "-0" * (image.ndim > len(shape))
        confidence += [*result.confidence.ravel()]
        right += [*(match[result.labels - 1] == truth).ravel()]
        for errors, name, error in (sizes, "size", "size_error"), (means, f"mean{end}", f"mean_error{end}"):
            errors.extend(abs(result.regions[name] - true[name][match - 1]) <= 1.645 * result.regions[error])
    confidence, right = np.array(confidence), np.array(right)
    for low, high in (0, 0.9), (0.9, 0.99), (0.99, 1):
        chosen = (confidence > low) & (confidence <= high)
        assert right[chosen].mean() == pytest.approx(confidence[chosen].mean(), abs=0.05)
    assert len(sizes) > 90
    assert 0.8 <= np.mean(sizes) <= 0.98
    assert 0.8 <= np.mean(means) <= 0.98


def test_the_error_of_a_mean_in_white_noise():
    result = analyze(np.random.default_rng(0).normal(0, [3, 50], (100, 100, 2)))
    assert_allclose([result.regions[f"mean_error-{k}"] for k in (0, 1)], [[0.03], [0.5]], rtol=0.05)
    assert result.regions["size_error"] == 0
    assert (result.confidence == 1).all()


def test_a_drawing_is_certain():
    result = analyze(datasets.mosaic((40, 50))[1])
    assert (result.confidence == 1).all()
    assert_allclose([result.regions["size_error"], result.regions["mean_error"]], 0, atol=1e-12)


@pytest.mark.parametrize("shape", [(5000,), (1, 100, 130), (30, 30, 30)])
def test_tiles_masks_and_spacing(shape, small_tiles):
    small_tiles()
    image, truth = datasets.disc([n for n in shape if n > 1], step=14)
    image, mask = image.reshape(shape), np.indices(shape)[-1] > 3
    result = analyze(image, mask=mask, spacing=(2, 1, 1.5)[-len(shape) :], channel_axis=None)
    assert_array_equal(np.isnan(result.confidence), ~mask)
    assert 0 <= np.nanmin(result.confidence) < 0.95
    assert np.nanmedian(result.confidence) == np.nanmax(result.confidence) == 1
    row = result.labels[tuple(n // 2 for n in shape)] - 1
    assert abs(result.regions["size"][row] - (truth == 2).sum()) < 4 * result.regions["size_error"][row]


def test_a_border_that_only_markers_make_is_doubted():
    markers = np.zeros((40, 60), int)
    markers[20, 10], markers[20, 50] = 1, 2
    result = analyze(np.random.default_rng(0).normal(size=markers.shape), markers=markers)
    assert result.confidence[:, 28:32].mean() < 0.9
    assert (result.regions["size_error"] > 100).all()
