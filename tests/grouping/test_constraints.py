import numpy as np
import pytest
import skimage.draw
from numpy.testing import assert_array_equal

from skregion import StatisticalRegionSegmenter, analyze, datasets, segment
from tests import naive


def noisy(levels, seed=0):
    return np.random.default_rng(seed).normal(levels, 1)


def dabs(shape, *places):
    markers = np.zeros(shape, int)
    for marker, place in enumerate(places, 1):
        markers[place] = marker
    return markers


def speck_between_halves(shape):
    """Halves of 0 and 100, and a speck of 70 that lies mostly in the dark half."""
    levels = np.where(np.indices(shape)[-1] < shape[-1] // 2, 0.0, 100.0)
    speck = (*(slice(8, 14),) * (len(shape) - 1), slice(shape[-1] // 2 - 10, shape[-1] // 2))
    halves = 1 + (levels > 0)
    levels[speck], halves[speck] = 70, 2
    return noisy(levels), halves


@pytest.mark.parametrize("shape", [(1000,), (40, 60), (20, 20, 40)])
def test_a_small_region_joins_the_likeliest_neighbour_not_the_longest_border(shape):
    image, halves = speck_between_halves(shape)
    result = analyze(image)
    assert result.n_regions == 3
    size = int(result.regions["size"].min())
    assert_array_equal(segment(image, min_size=size), result.labels)
    assert_array_equal(segment(image, min_size=size + 1), halves)
    assert_array_equal(result.cut(min_size=size + 1), halves)
    assert_array_equal(StatisticalRegionSegmenter(min_size=size + 1).fit_predict(image), halves)


def test_a_cut_keeps_the_options_that_it_does_not_name():
    image, halves = speck_between_halves((40, 60))
    result = analyze(image, min_size=100)
    assert result.regions["size"].tolist() == np.bincount(halves.ravel())[1:].tolist()
    assert result.borders["label_b"].tolist() == [2]
    assert_array_equal([result.labels, result.cut(), result.cut(3)], [halves] * 3)
    assert_array_equal(result.cut(min_size=0), segment(image))


def test_an_island_has_no_neighbour_to_join():
    mask = np.arange(50) != 3
    assert_array_equal(segment(noisy(np.zeros(50)), mask=mask, min_size=10**30), [1] * 3 + [0] + [2] * 46)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("shape", [(300,), (40, 90), (12, 12, 60)])
@pytest.mark.parametrize("seed", range(3))
def test_with_no_border_markers_part_a_region_midway(shape, noise, seed):
    middle, length = [n // 2 for n in shape[:-1]], shape[-1]
    markers = dabs(shape, (*middle, length // 6), (*middle, length // 2))
    labels = segment(noise * noisy(np.zeros(shape), seed), markers=markers, channel_axis=None)
    assert labels.max() == 2
    assert np.mean(labels == 1) == pytest.approx(1 / 3, abs=0.07)


def test_midway_is_measured_in_the_units_of_spacing():
    markers = dabs((60, 60), (0, 0), (59, 59))
    labels = segment(np.zeros((60, 60)), markers=markers, spacing=(10, 1))
    assert (labels[:20] == 1).all()
    assert (labels[40:] == 2).all()


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("shape", [(3000,), (90, 100), (30, 30, 30)])
def test_markers_find_the_edge_inside_a_region(shape, tiled, small_tiles):
    if tiled:
        small_tiles()
    image, truth = datasets.disc(shape, step=90)
    markers = dabs(shape, (0,) * len(shape), tuple(n // 2 for n in shape))
    markers.flat[-1] = 1  # in a signal, the background has two parts
    labels = segment(image, markers=markers, n_segments=1)
    inside = truth == truth[markers == 2]
    assert np.mean((labels == labels[markers == 2]) != inside) < 0.02


def test_a_stroke_joins_the_regions_that_it_crosses():
    image = noisy(np.repeat([0, 20, 40, 60], 15) * np.ones((40, 1)))
    markers = dabs(image.shape, skimage.draw.line(2, 5, 32, 35))
    assert_array_equal(segment(image, markers=markers)[0, ::15], [1, 1, 1, 2])
    assert_array_equal(segment(image, markers=markers > 0)[0, ::15], [1, 1, 1, 2])


def test_markers_that_say_nothing_change_nothing():
    image, _ = datasets.mosaic((40, 50), n_regions=4)
    mask = np.indices(image.shape)[0] > 3
    expected = segment(image, mask=mask)
    for markers in 0 * expected, expected, dabs(image.shape, (0, 0), (0, 1)), np.ma.masked_all(image.shape, int):
        assert_array_equal(segment(image, mask=mask, markers=markers), expected)


@pytest.mark.parametrize("seed", range(24))
def test_the_promises_hold_for_any_markers(seed, small_tiles):
    rng = np.random.default_rng(seed)
    if seed % 2:
        small_tiles()
    shape = [(3000,), (70, 80), (20, 26, 30)][seed % 3]
    image = [datasets.mosaic, datasets.speckle, datasets.colour, datasets.variance_only][seed // 6](shape, seed=seed)[0]
    markers = rng.choice([-4, 1, 2, 2**40], shape) * (rng.random(shape) < rng.choice([0.002, 0.05]))
    mask, least = rng.random(shape) > 0.002, int(rng.choice([1, 60]))
    options = {"mask": mask, "markers": markers, "spacing": rng.uniform(1, 2, len(shape)), "min_size": least}
    result = analyze(image, channel_axis=-1 if image.ndim > len(shape) else None, **options)
    for labels in result.labels, result.cut(1), result.cut(100):
        assert_array_equal(labels, naive.pieces(labels, mask))
        assert_array_equal(labels > 0, mask)
        held = np.unique([labels[mask & (markers != 0)], markers[mask & (markers != 0)]], axis=1)
        marker = dict(held.T.tolist())
        assert len(marker) == held.shape[1]
        sizes = np.bincount(labels.ravel())
        for a, b in naive.borders(labels, (1,) * len(shape)):
            assert min(sizes[a], sizes[b]) >= least or len({marker.get(a), marker.get(b)} - {None}) == 2


def test_the_result_keeps_its_own_markers_and_the_estimator_takes_them():
    image, markers = noisy(np.zeros((30, 30))), dabs((30, 30), (5, 5), (25, 25))
    result = analyze(image, markers=markers)
    labels = StatisticalRegionSegmenter().fit_predict([image, image], markers=[markers, None])
    assert_array_equal(labels, [result.labels, np.ones((30, 30))])
    markers[:] = 0
    assert_array_equal(result.cut(1), result.labels)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"markers": np.ones((8, 9))}, TypeError, "markers has dtype float64"),
        ({"markers": np.ones((9, 8), int)}, ValueError, "markers has shape"),
        ({"min_size": 2.5}, ValueError, "whole number"),
        ({"min_size": -1}, ValueError, "whole number"),
        ({"min_size": True}, ValueError, "whole number"),
    ],
)
def test_errors(options, error, message):
    with pytest.raises(error, match=message):
        segment(np.zeros((8, 9)), **options)
