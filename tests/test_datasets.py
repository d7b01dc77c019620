import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from skregion import datasets
from tests import naive

OF_REGIONS = sorted(set(datasets.__all__) - {"film", "stained_cells", "simulate_classes", "simulate_objects"})
ANY_SHAPE = sorted(set(OF_REGIONS) - {"shapes", "lines", "simulate"})


def assert_labelled_like_segment(truth):
    values, first = np.unique(truth, return_index=True)
    assert truth.dtype == np.intp
    assert values.tolist() == list(range(1, len(values) + 1))
    assert np.all(np.diff(first) > 0)
    assert all(ndimage.label(truth == value)[1] == 1 for value in values)


def by_region(function, image, truth):
    return np.array([function(image[truth == label]) for label in np.unique(truth)])


@pytest.mark.parametrize("name", OF_REGIONS)
def test_the_seed_decides_the_scene(name):
    make = getattr(datasets, name)
    image, truth = make(seed=3)
    assert_labelled_like_segment(truth)
    np.testing.assert_array_equal(image, make(seed=3)[0])
    assert not np.array_equal(image, make(seed=4)[0])


@pytest.mark.parametrize("shape", [(90,), (31, 50), (12, 17, 20)])
@pytest.mark.parametrize("name", ANY_SHAPE)
def test_signals_pictures_and_volumes(name, shape):
    image, truth = getattr(datasets, name)(shape)
    assert truth.shape == shape
    assert image.shape == ((*shape, 3) if name == "colour" else shape)
    assert np.isfinite(image).all()
    assert_labelled_like_segment(truth)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.integers(1, 20), min_size=1, max_size=3), st.integers(1, 30), st.integers(0, 99))
def test_a_mosaic_has_its_regions_and_every_border_is_a_step(shape, n_regions, seed):
    n_regions = min(n_regions, np.prod(shape))
    image, truth = datasets.mosaic(tuple(shape), n_regions=n_regions, step=3, noise=0, seed=seed)
    assert truth.max() == n_regions
    assert_labelled_like_segment(truth)
    for axis in range(truth.ndim):
        np.testing.assert_array_equal(abs(np.diff(image, axis=axis)) >= 3, np.diff(truth, axis=axis) != 0)


@pytest.mark.parametrize(("make", "step", "noise"), [(datasets.disc, 15, 9), (datasets.faint_disc, -4, 32)])
def test_the_discs_have_the_papers_statistics(make, step, noise):
    image, truth = make((512, 512))
    np.testing.assert_allclose(by_region(np.mean, image, truth), [128, 128 + step], atol=0.5)
    np.testing.assert_allclose(by_region(np.std, image, truth), noise, rtol=0.02)
    assert np.mean(truth == 2) == pytest.approx(np.pi / 16, rel=0.01)


@pytest.mark.parametrize("shape", [(48, 48), (128, 128), (70, 201)])
def test_the_drawn_scenes_keep_their_parts(shape):
    assert datasets.shapes(shape)[1].max() == 5
    widths = [columns.stop - columns.start for _, columns in ndimage.find_objects(datasets.lines(shape)[1])]
    assert widths.count(1) >= 6
    assert {2, 3} <= set(widths)


def test_speckle_and_photons_follow_their_laws():
    image, truth = datasets.speckle((300, 300), n_regions=3, looks=5)
    np.testing.assert_allclose(by_region(lambda x: x.mean() ** 2 / x.var(), image, truth), 5, rtol=0.1)
    image, truth = datasets.photons((300, 300), n_regions=3)
    np.testing.assert_allclose(by_region(lambda x: x.var() / x.mean(), image, truth), 1, rtol=0.1)


def test_correlated_noise_keeps_its_deviation():
    image, _ = datasets.correlated((400, 400), n_regions=1, sigma=2)
    assert image.std() == pytest.approx(10, rel=0.05)
    assert np.corrcoef(image[2:].ravel(), image[:-2].ravel())[0, 1] == pytest.approx(np.exp(-1 / 4), abs=0.02)


def test_blur_shading_and_hot_pixels_alter_the_same_mosaic():
    clean, truth = datasets.mosaic(noise=0)
    np.testing.assert_allclose(datasets.blurred(noise=0)[0], ndimage.gaussian_filter(clean, 1.5))
    light = datasets.shaded(noise=0)[0] - clean
    assert light[0, 0] - light[-1, -1] == pytest.approx(80, rel=0.02)
    hot, same_truth = datasets.hot_pixels(noise=0, share=0.1)
    assert np.mean(hot != clean) == pytest.approx(0.1, abs=0.01)
    np.testing.assert_array_equal(same_truth, truth)


def test_variance_colour_and_texture_leave_the_brightness_alone():
    image, truth = datasets.variance_only((300, 300), n_regions=2)
    np.testing.assert_allclose(by_region(np.mean, image, truth), 128, atol=0.3)
    np.testing.assert_allclose(by_region(np.std, image, truth), [4, 8], rtol=0.05)

    image, truth = datasets.colour(noise=0)
    np.testing.assert_allclose(image.mean(axis=-1), 128)
    assert np.linalg.norm(np.diff(image, axis=0), axis=-1)[np.diff(truth, axis=0) != 0].min() == pytest.approx(30)

    image, truth = datasets.textures(n_regions=2)
    np.testing.assert_allclose(by_region(np.mean, image, truth), 128, atol=2)
    np.testing.assert_allclose(by_region(np.std, image, truth), 20, rtol=0.1)
    roughness = by_region(np.std, np.diff(image, axis=0), truth[1:])
    assert roughness.max() > 2 * roughness.min()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("disc", {"shape": 64}, "1 to 3 positive"),
        ("blobs", {"shape": (0, 4)}, "1 to 3 positive"),
        ("shapes", {"shape": (64, 64, 64)}, "two axes"),
        ("lines", {"shape": (16, 16)}, "at least 48"),
        ("mosaic", {"shape": (2, 2)}, "n_regions"),
    ],
)
def test_impossible_scenes_are_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(datasets, name)(**options)


@pytest.mark.parametrize("shape", [(300,), (40, 56), (24, 28, 32)])
@pytest.mark.parametrize(("make", "first"), [(datasets.simulate_objects, 0), (datasets.simulate_classes, 1)])
def test_the_seed_decides_objects_and_classes_which_are_numbered_without_gaps(make, first, shape):
    for seed in range(8):
        image, truth = make(shape, seed=seed)
        assert image.shape[: len(shape)] == truth.shape == shape
        assert np.isfinite(image).all()
        assert truth.min() >= first
        np.testing.assert_array_equal(np.union1d(0, truth), np.arange(truth.max() + 1))
        np.testing.assert_array_equal(image, make(shape, seed=seed)[0])


def test_importing_loads_nothing_heavy():
    code = "import sys, skregion.datasets; sys.exit(any(m in sys.modules for m in ['numba', 'scipy.ndimage']))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_simulator_is_wide():
    scenes = [datasets.simulate(seed=seed) for seed in range(60)]
    for image, truth in scenes:
        assert image.shape[: truth.ndim] == truth.shape
        assert np.isfinite(image).all()
        np.testing.assert_array_equal(truth, naive.pieces(truth))
    assert {truth.ndim for _, truth in scenes} == {1, 2, 3}
    assert {image.ndim - truth.ndim for image, truth in scenes} == {0, 1}
    counts = [truth.max() for _, truth in scenes]
    assert min(counts) == 1
    assert max(counts) > 100


@pytest.mark.parametrize("shape", [(48,), (24, 70), (30, 24, 25)], ids=str)
def test_the_simulator_takes_a_shape_and_channels(shape):
    assert {datasets.simulate(shape, channels=5, seed=seed)[0].shape for seed in range(30)} == {(*shape, 5)}
    with pytest.raises(ValueError, match=r"at least (24|48)"):
        datasets.simulate((*shape[:-1], 23))
