import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import skregion
from skregion import datasets, plot

LABELS = np.array([[1, 1, 2], [0, 1, 2]])
ROWS = [
    {"image": image, "method": method, "covering": value}
    for method, values in {"skregion": [0.5, 1.0, 0.7], r"_my $\own$": [0.1, 0.9, 0.3]}.items()
    for image, value in enumerate(values)
]


@pytest.fixture(autouse=True)
def render_and_close():
    plt.switch_backend("agg")
    yield
    try:
        for number in plt.get_fignums():
            plt.figure(number).savefig(io.BytesIO(), dpi=30)
    finally:
        plt.close("all")


def segments(ax):
    return sorted(sorted(segment.tolist()) for segment in ax.collections[0].get_segments())


def test_borders_run_between_the_pixels():
    _, ax = plt.subplots()
    assert plot.borders(LABELS, LABELS, ax=ax) is ax
    assert segments(ax) == [
        [[-0.5, 0.5], [0.5, 0.5]],
        [[0.5, 0.5], [0.5, 1.5]],
        [[1.5, -0.5], [1.5, 0.5]],
        [[1.5, 0.5], [1.5, 1.5]],
    ]


@pytest.mark.parametrize(
    ("image", "channel_axis"),
    [
        (LABELS * 1e-9, "auto"),
        (LABELS > 1, "auto"),
        (np.dstack([LABELS * 999] * 3).astype(">u2"), "auto"),
        (np.stack([LABELS] * 7), 0),
    ],
)
def test_any_units_and_channels_fill_the_scale(image, channel_axis):
    picture = plot.borders(image, LABELS, channel_axis=channel_axis).images[0].get_array()
    assert picture[1, 0].tolist() == [0, 0, 0, 255]
    assert picture[1, 2].tolist() == [255] * 4


def test_missing_pixels_are_transparent():
    picture = plot.borders([[np.nan, 1, 1], [np.inf, 1, 1]], LABELS).images[0].get_array()
    assert picture[..., 3].tolist() == [[0, 255, 255]] * 2
    assert not plot.borders(np.full((2, 3), np.nan), LABELS).images[0].get_array().any()


def test_each_border_is_coloured_by_its_own_discriminability():
    image = np.repeat([0.0, 6, 60], 16) + np.random.default_rng(0).normal(size=(32, 48))
    mask = np.ones(image.shape, bool)
    mask[:4] = False
    result = skregion.analyze(image, mask=mask)
    ax = plot.borders(image, result, discriminability=True)
    x, y = np.mean(ax.collections[0].get_segments(), axis=1).T
    values = ax.collections[0].get_array()
    np.testing.assert_array_equal(values.mask, y == 3.5)
    for column, evidence in zip([15.5, 31.5], np.sort(-result.borders["discriminability"]), strict=True):
        np.testing.assert_allclose(values[x == column].filled(), [evidence] * 28)
    ax.figure.draw_without_rendering()
    assert len(np.unique(ax.collections[0].get_edgecolor(), axis=0)) == 3
    assert len(ax.figure.axes) == 2


def test_one_region_has_no_border_to_colour():
    image = np.zeros((8, 8))
    assert segments(plot.borders(image, skregion.analyze(image), discriminability=True)) == []


def test_phases():
    image, _ = datasets.disc((48, 48))
    result = skregion.analyze(image, history=True)
    first, *rest = plot.phases(image, result, columns=3).axes
    assert segments(first) == []
    for ax, (name, labels) in zip(rest, result.history, strict=True):
        assert ax.get_title().startswith(f"{name}: {len(np.unique(labels))} region")
        assert len(segments(ax)) == sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1))


def test_slices_share_a_scale_and_keep_proportions():
    labels = np.dstack([LABELS, np.ones_like(LABELS)])
    volume = np.dstack([np.zeros((2, 3)), np.ones((2, 3))])
    first, second = plot.slices(volume, labels, axis=-1, spacing=(3, 1, 1)).axes
    assert (len(segments(first)), len(segments(second))) == (4, 0)
    assert [ax.images[0].get_array()[0, 0, 0] for ax in (first, second)] == [0, 255]
    assert first.get_aspect() == 3


@pytest.mark.parametrize("table", [list, pd.DataFrame])
def test_scores_are_averaged_at_each_noise(table):
    ax = plot.score_against_noise(table(ROWS), [8, 2, 8], score="covering")
    np.testing.assert_allclose([line.get_xydata() for line in ax.lines], [[[2, 1], [8, 0.6]], [[2, 0.9], [8, 0.2]]])
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["skregion", r"_my $\own$"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.borders(LABELS.T, LABELS), "Check channel_axis"),
        (lambda: plot.borders(LABELS[None], LABELS[None]), "use slices"),
        (lambda: plot.borders(LABELS, LABELS, discriminability=True), "skregion.analyze"),
        (lambda: plot.slices(LABELS, LABELS), "use borders"),
        (lambda: plot.slices(LABELS[None], LABELS[None], indices=[]), "at least one"),
        (lambda: plot.phases(LABELS, LABELS), "history=True"),
        (lambda: plot.score_against_noise(ROWS, [1, 2, 3]), "no column"),
        (lambda: plot.score_against_noise(ROWS, [1, 2], score="covering"), "2 values for 3 images"),
    ],
)
def test_bad_input_leaves_no_figure(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
    assert not plt.get_fignums()


def test_classes_are_tinted_and_the_legend_gives_their_shares():
    ax = plot.classes(LABELS, LABELS)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["1: 60.0%", "2: 40.0%"]
    tints = ax.images[1].get_array()
    np.testing.assert_array_equal(tints[..., 3] > 0, LABELS > 0)
    for label, patch in enumerate(ax.get_legend().get_patches(), 1):
        assert np.allclose(tints[label == LABELS][:, :3], patch.get_facecolor()[:3])


def test_classes_refuses_regions_and_volumes():
    with pytest.raises(TypeError, match=r"classes\(\)"):
        plot.classes(LABELS, skregion.analyze(LABELS))
    with pytest.raises(ValueError, match="2-D"):
        plot.classes(LABELS[None], LABELS[None])
