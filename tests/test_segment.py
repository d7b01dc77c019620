"""The options of `segment`, and what it finds in scenes with known regions."""

import itertools

import numpy as np
import pytest
import skimage.segmentation
from numpy.testing import assert_allclose, assert_array_equal

from skregion import analyze, datasets, segment
from tests import naive

IMAGE, TRUTH = datasets.mosaic((96, 96), n_regions=6)


OTHERS = {"faint_disc", "blobs", "simulate", "simulate_classes", "simulate_objects", "film", "stained_cells"}
ROUGH = pytest.mark.xfail(strict=True, reason="its median error is 0.031")


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[ROUGH] * (name == "variance_only")) for name in sorted(set(datasets.__all__) - OTHERS)],
)
def test_the_default_finds_the_regions(name):
    scenes = [getattr(datasets, name)(seed=seed) for seed in range(20)]
    found = [segment(image) for image, _ in scenes]
    errors = [naive.disagreement(labels, truth) for labels, (_, truth) in zip(found, scenes, strict=True)]
    extra = [labels.max() - truth.max() for labels, (_, truth) in zip(found, scenes, strict=True)]
    assert np.median(errors) < 0.03
    assert np.count_nonzero(np.array(errors) < 0.06) >= 16
    assert np.count_nonzero(np.abs(extra) <= 1) >= 16


@pytest.mark.parametrize("shape", [(2000,), (32, 40, 48)], ids=str)
def test_signals_and_volumes(shape):
    image, truth = datasets.mosaic(shape, n_regions=5)
    labels = segment(image)
    assert labels.max() == 5
    assert naive.disagreement(labels, truth) < 0.02


def test_many_dependent_bands():
    rng = np.random.default_rng(0)
    spectra = rng.normal(size=(TRUTH.max() + 1, 200)).cumsum(1)
    labels = segment(spectra[TRUTH] + rng.normal(0, 5, (96, 96, 200)), channel_axis=-1)
    assert labels.max() == 6
    assert naive.disagreement(labels, TRUTH) < 0.01


def test_a_disc_too_faint_to_see():
    scenes = [datasets.faint_disc(step=6, seed=seed) for seed in range(10)]
    assert sum(naive.disagreement(segment(image), truth) < 0.12 for image, truth in scenes) >= 9


@pytest.mark.parametrize(("shape", "alpha"), [((500,), 0.01), ((48, 48), 0.01), ((48, 48), 0.2), ((12, 12, 12), 0.01)])
def test_alpha_bounds_false_alarms(shape, alpha):
    images = np.random.default_rng(0).normal(size=(200, *shape))
    expected = alpha * len(images)
    assert sum(segment(image, alpha=alpha).max() > 1 for image in images) <= expected + 2.5 * expected**0.5


def test_a_larger_alpha_finds_more():
    images = [datasets.faint_disc((64, 64), step=6, seed=seed)[0] for seed in range(40)]
    strict, lenient = (sum(segment(image, alpha=alpha).max() > 1 for image in images) for alpha in (1e-4, 0.2))
    assert strict < lenient


@pytest.mark.parametrize("spacing", [(1, 1, 1), (5, 0.5, 2)])
def test_spacing_weights_the_faces(spacing):
    result = analyze(datasets.mosaic((12, 20, 24), n_regions=4, step=50)[0], spacing=spacing)
    expected = naive.borders(result.labels, np.prod(spacing) / np.array(spacing))
    assert result.n_regions == 4
    assert_allclose(result.borders["length"], [expected[pair] for pair in sorted(expected)])


def test_only_the_proportions_of_spacing_matter():
    assert_array_equal(segment(IMAGE, spacing=(2**-20, 2**-20)), segment(IMAGE))
    assert_array_equal(segment(IMAGE, spacing=(4, 16)), segment(IMAGE, spacing=(1, 4)))


def test_borders_avoid_the_dearer_faces():
    image, _ = datasets.mosaic((32, 32, 32), n_regions=4, step=12)
    tall, flat = (np.count_nonzero(np.diff(segment(image, spacing=(z, 1, 1)), axis=0)) for z in (8, 1 / 8))
    assert flat < tall


@pytest.mark.parametrize(
    "init",
    [
        pytest.param(TRUTH, id="truth"),
        pytest.param(np.roll(TRUTH, 3, axis=1), id="last frame"),
        pytest.param(skimage.segmentation.slic(IMAGE, 100, 0.5, channel_axis=None), id="slic"),
        pytest.param(np.zeros_like(TRUTH), id="one label"),
        pytest.param(np.arange(TRUTH.size).reshape(TRUTH.shape), id="pixels"),
    ],
)
def test_init_is_only_a_start(init):
    result = analyze(IMAGE, init=init, history=True)
    assert_array_equal(result.history[0][1], naive.pieces(init))
    assert result.n_regions == 6
    assert naive.disagreement(result.labels, TRUTH) < 0.02


def test_the_names_in_init_do_not_matter():
    for init in TRUTH - 1, (TRUTH - 3) * 2**40, TRUTH.astype(">u2"):
        assert_array_equal(segment(IMAGE, init=init), segment(IMAGE, init=TRUTH))


@pytest.mark.parametrize(
    "image",
    [IMAGE, TRUTH, np.zeros((20, 20)), datasets.blurred((64, 64))[0], datasets.mosaic((10, 12, 14), n_regions=3)[0]],
    ids=["mosaic", "drawing", "constant", "blurred", "volume"],
)
def test_n_segments_is_exact_and_nested(image):
    result = analyze(image)
    counts = sorted({*range(1, result.n_regions + 4), 50, 300, image.size})
    cuts = [result.cut(count) for count in counts]
    assert [labels.max() for labels in cuts] == counts
    assert all(naive.is_nested(finer, coarser) for coarser, finer in itertools.pairwise(cuts))
    assert_array_equal(result.cut(result.n_regions), result.labels)
    for count, labels in list(zip(counts, cuts, strict=True))[1::4]:
        naive.assert_well_formed(labels, np.ones(image.shape, bool))
        assert_array_equal(segment(image, n_segments=count), labels)


def test_a_coarser_cut_drops_the_weakest_border():
    image = np.random.default_rng(0).normal(np.repeat([0, 30, 34, 60], 20), 1, (40, 80))
    assert segment(image, n_segments=3)[0, 10::20].tolist() == [1, 2, 2, 3]


@pytest.mark.parametrize("seed", range(5))
def test_as_published_segments_the_papers_figure_1(seed):
    image, truth = datasets.disc(step=15, noise=9, seed=seed)
    result = analyze(image, as_published=True, history=True)
    assert naive.disagreement(result.labels, truth) < 0.04
    assert (result.model.name, result.model.dof) == ("gaussian", 2)
    assert_array_equal(segment(image, as_published=True, model=result.model), result.labels)
    assert {name for name, _ in result.history} == {"seed", "creep", "merge"}


def test_a_bridge_that_can_be_seen_is_not_cut():
    truth = np.zeros((96, 160), int)
    truth[16:80, 12:76] = truth[16:80, 84:148] = truth[44:51, 76:84] = 1
    images = [np.random.default_rng(seed).normal(1.5 * truth) for seed in range(5)]
    assert [segment(image).max() for image in images] == [2] * 5
