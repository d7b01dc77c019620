import dataclasses
import pickle

import numpy as np
import pytest
import skimage.color
import skimage.graph
import skimage.measure
import skimage.segmentation
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from skregion import analyze, datasets, measure, segment
from tests import naive

GREY, _ = datasets.mosaic((48, 56), n_regions=5, step=40)
COLOUR, _ = datasets.colour((48, 56), n_regions=5, step=60)
MASK = np.hypot(*np.ogrid[-24:24, -28:28]) < 27


@pytest.fixture(params=["one tile", "many tiles"])
def tiles(request, small_tiles):
    if request.param == "many tiles":
        small_tiles()


@pytest.mark.usefixtures("tiles")
@pytest.mark.parametrize("options", [{}, {"n_segments": 2}, {"n_segments": 30}, {"as_published": True}], ids=str)
def test_tables_agree_with_the_labels(options):
    image, mask = np.tile(GREY, (2, 2)), np.tile(MASK, (2, 2))
    result = analyze(image, mask=mask, **options)
    assert_array_equal(result.labels, segment(image, mask=mask, **options))
    properties = {"label": "label", "size": "area", "mean": "intensity_mean"}
    expected = skimage.measure.regionprops_table(result.labels, image, properties.values())
    for name, column in measure(result.labels, image).items():
        assert_array_equal(result.regions[name], column, strict=True)
    for ours, theirs in properties.items():
        assert_allclose(result.regions[ours], expected[theirs])
    assert_allclose(result.regions["deviation"], [image[result.labels == k].std() for k in expected["label"]])
    assert result.n_regions == result.labels.max()
    rows = zip(*(result.borders[column].tolist() for column in ("label_a", "label_b", "length")), strict=True)
    assert list(rows) == [(*pair, length) for pair, length in sorted(naive.borders(result.labels, (1, 1)).items())]


def test_means_and_covariances_of_channels():
    result = analyze(COLOUR, mask=MASK)
    for row, label in enumerate(result.regions["label"]):
        pixels = COLOUR[result.labels == label]
        assert_allclose([result.regions[f"mean-{i}"][row] for i in range(3)], pixels.mean(0))
        covariance = [[result.regions[f"covariance-{i}-{j}"][row] for j in range(3)] for i in range(3)]
        assert_allclose(covariance, np.cov(pixels.T, bias=True))


def test_many_channels_have_deviations_only():
    image = np.random.default_rng(0).normal(0, np.arange(1, 18), (20, 20, 17))
    regions = analyze(image, channel_axis=-1, n_segments=1).regions
    assert not any(name.startswith("covariance") for name in regions)
    assert_allclose([regions[f"deviation-{i}"][0] for i in range(17)], image.std((0, 1)))


@pytest.mark.parametrize(("gain", "offset"), [(1, 1e10), (-1e300, 0), (1e-300, 0)])
def test_units_cost_no_precision(gain, offset):
    result = analyze(gain * GREY + offset)
    expected = [GREY[result.labels == label].std() for label in result.regions["label"]]
    assert_allclose(result.regions["deviation"] / abs(gain), expected, rtol=1e-5)
    assert result.noise.deviation / abs(gain) == pytest.approx([10], rel=0.1)


def test_fainter_borders_are_less_discriminable_and_need_larger_elements():
    image = np.random.default_rng(0).normal(np.repeat([0, 1, 4, 14], 32), 1, (64, 128))
    borders = analyze(image).borders
    assert len(borders["length"]) == 3
    assert (np.diff(borders["discriminability"], prepend=0) < 0).all()
    assert (np.diff(np.append(borders["magic_number"], 0)) < 0).all()


def test_the_length_of_borders_in_a_single_slice():
    image = np.repeat([0, 1], 10) * np.ones((1, 6, 1))
    assert_allclose(analyze(image, spacing=(2, 3, 5), channel_axis=None).borders["length"], [6 * 2 * 3])


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_the_mean_image_has_the_images_layout(axis):
    result = analyze(np.moveaxis(COLOUR, -1, axis), channel_axis=axis, mask=MASK)
    expected = skimage.color.label2rgb(result.labels, COLOUR, kind="avg", bg_color=(np.nan,) * 3)
    assert_allclose(np.moveaxis(result.mean_image, axis, -1), expected)


def test_an_image_with_no_pixel_left():
    result = analyze(np.full((4, 5), np.nan), history=True)
    assert result.n_regions == len(result.rag()) == result.cut(3).max() == 0
    assert not any(len(column) for column in (*result.regions.values(), *result.borders.values()))
    assert np.isnan(result.mean_image).all()


def test_the_graph_is_scikit_images():
    result = analyze(COLOUR)
    graph, expected = result.rag(), skimage.graph.rag_mean_color(COLOUR, result.labels, connectivity=1)
    assert set(map(frozenset, graph.edges)) == set(map(frozenset, expected.edges))
    assert_allclose(*([g.edges[edge]["weight"] for edge in expected.edges] for g in (graph, expected)))
    for key in "labels", "pixel count", "mean color", "total color":
        assert_allclose(*([g.nodes[node][key] for node in expected] for g in (graph, expected)))
    assert graph.next_id() == result.n_regions + 1
    cuts = (skimage.graph.cut_threshold(result.labels, g, 70) for g in (graph, expected))
    assert_array_equal(*map(naive.pieces, cuts))


def test_scikit_image_draws_the_labels():
    labels = segment(GREY, mask=MASK)
    assert_array_equal(skimage.color.label2rgb(labels).any(-1), MASK)
    marked = skimage.segmentation.mark_boundaries(np.zeros(GREY.shape), labels, mode="thick")
    assert marked.any(-1)[1:][labels[1:] != labels[:-1]].all()


@pytest.mark.usefixtures("tiles")
def test_history_runs_from_the_seeds_to_the_labels():
    image, mask = np.tile(GREY, (2, 2)), np.tile(MASK, (2, 2))
    result = analyze(image, mask=mask, history=True)
    names, states = zip(*result.history, strict=True)
    assert (names[0], set(names[1:-1]), names[-1]) == ("seed", {"judge", "creep", "merge"}, "refine")
    assert states[0].max() > result.n_regions
    assert_array_equal(states[-1], result.labels)
    assert_array_equal(result.labels, segment(image, mask=mask))
    for labels in states:
        assert_array_equal(labels > 0, mask)
        assert labels.max() == naive.pieces(labels, mask).max()
    assert analyze(image).history == ()


@pytest.mark.usefixtures("tiles")
@pytest.mark.parametrize("options", [{"as_published": True}, {"n_segments": 3}], ids=str)
def test_history_ends_with_the_default_regions(options):
    image = np.tile(GREY, (2, 2))
    last = analyze(image, history=True, **options).history[-1][1]
    assert_array_equal(last, segment(image, as_published="as_published" in options))


@pytest.mark.parametrize("scene", [datasets.shaded, datasets.speckle, datasets.textures])
def test_pickling(scene):
    result = analyze(scene((96, 96), n_regions=3)[0], history=True, n_jobs=2)
    copy = pickle.loads(pickle.dumps(result))
    for name in "labels", "regions", "borders", "history", "mean_image":
        assert_equal(getattr(copy, name), getattr(result, name))
    assert_array_equal(copy.cut(9), result.cut(9))
    assert repr(copy) == repr(result)


def test_the_result_is_frozen_and_keeps_its_own_image():
    image, mask = GREY.copy(), MASK.copy()
    result = analyze(image, mask=mask)
    image[:], mask[:] = 0, True
    assert_array_equal(result.cut(20), segment(GREY, mask=MASK, n_segments=20))
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.labels = None
    with pytest.raises(ValueError, match="positive integer"):
        result.cut(0)
