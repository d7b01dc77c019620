"""Choosing inputs, segmenting and steering."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtCore import Qt

import skregion


def test_labels_lie_on_the_image_and_carry_its_table(viewer, widget, press, image, truth):
    assert not widget.segment.isEnabled()
    layer = viewer.add_image(image, name="a", scale=(0.5, 0.5), translate=(7, 9), rotate=30, units="um")
    press(widget.segment)
    labels = viewer.layers["a regions"]
    assert_array_equal(labels.data, truth)
    assert_allclose(labels.data_to_world((60, 70)), layer.data_to_world((60, 70)))
    assert labels.units == layer.units
    for name, column in skregion.measure(truth, image, spacing=(0.5, 0.5)).items():
        assert_allclose(labels.features[name], column, atol=1e-9)
    assert labels.features["area"].tolist()[1:] == [225, 36]
    assert "size: 144" in labels.get_status(labels.data_to_world((50, 60)), world=True)["coordinates"]
    assert widget.status.text() == "3 regions."


def test_objects_and_classes_need_no_regions(viewer, widget, press, image, truth, monkeypatch):
    monkeypatch.setattr(skregion, "analyze", None)
    viewer.add_image(image, name="a")
    widget.kind.setCurrentText("objects")
    widget.min_size.setValue(10)
    press(widget.segment)
    assert_array_equal(viewer.layers["a objects"].data, skregion.segment_objects(image, min_size=10))
    assert widget.status.text() == "2 objects."
    widget.min_size.setValue(200)
    press()
    assert_array_equal(viewer.layers["a objects"].data, skregion.segment_objects(image, min_size=200))
    assert widget.status.text() == "1 object."
    widget.min_size.setValue(0)
    widget.kind.setCurrentText("classes")
    press()
    assert_array_equal(viewer.layers["a classes"].data, 1 + (truth > 1))
    assert not viewer.layers["a objects"].visible
    widget.n_classes.setValue(1)
    press()
    assert widget.status.text() == "1 class."


def test_classes_show_their_probabilities_and_apply_to_another_layer(viewer, widget, press, image, truth):
    viewer.add_image(image, name="a")
    viewer.add_image(image[12:38, 10:36], name="only bright")
    widget.kind.setCurrentText("classes")
    press(widget.segment)
    press(widget.probabilities)
    press(widget.probabilities)
    assert [layer.name for layer in viewer.layers[3:]] == ["a probability 1", "a probability 2"]
    assert_array_equal(viewer.layers["a probability 2"].data > 0.5, truth > 1)
    assert_allclose(viewer.layers[3].data + viewer.layers[4].data, 1, atol=1e-5)
    widget.image.setCurrentText("only bright")
    press(widget.apply)
    assert (viewer.layers["only bright learnt classes"].data == 2).all()


def test_the_layers_that_lie_on_the_image_are_measured_too(viewer, widget, press, image, truth):
    viewer.add_image(image, name="dapi")
    viewer.add_image(np.where(truth == 1, np.nan, 7.0 * truth), name="gfp")
    viewer.add_image(image, name="elsewhere", translate=(0, 100))
    press(widget.segment)
    table = viewer.layers["dapi regions"].features
    assert [name for name in table if name.startswith("mean")] == ["mean", "mean-gfp"]
    assert_allclose(table["mean-gfp"], [np.nan, 14, 21])


def test_a_film_is_tracked(viewer, widget, press):
    images, truth, _ = skregion.datasets.film((80, 80), n_frames=8, cycle=10)
    viewer.add_image(images, name="film", axis_labels=("t", "y", "x"), scale=(5, 0.5, 0.5))
    viewer.add_labels(truth, scale=(5, 0.5, 0.5))
    press(widget.track)
    press(widget.track)
    tracks, lineage = skregion.track(truth)
    labels, lines = viewer.layers[2:]
    assert_array_equal(labels.data, tracks)
    assert_array_equal(labels.features["parent"], lineage["parent"][labels.features["label"] - 1])
    assert lines.graph == {k: [parent] for k, parent in enumerate(lineage["parent"], 1) if parent} != {}
    assert lines.scale.tolist() == [5, 0.5, 0.5]
    for label, time, *centre in lines.data:
        assert_allclose(np.argwhere(tracks[int(time)] == label).mean(0), centre)


def test_a_volume_is_not_tracked(viewer, widget, press, notices, box):
    viewer.add_image(box * 1.0)
    viewer.add_labels(box)
    press(widget.track)
    assert "Slices are" in notices.pop()[1]


def test_the_objects_of_a_series_are_numbered_on(viewer, widget, press, image):
    viewer.add_image(np.stack([image, image]), axis_labels=("t", "y", "x"))
    widget.kind.setCurrentText("objects")
    press(widget.segment)
    assert viewer.layers[-1].data[:, [25, 50], [25, 60]].tolist() == [[1, 2], [3, 4]]


def test_the_sliders_cut_the_tree_without_segmenting_again(viewer, widget, press, monkeypatch):
    image = skregion.datasets.mosaic(step=12)[0]
    result = skregion.analyze(image)
    viewer.add_image(image)
    assert not widget.detail.isEnabled()
    press(widget.segment)
    monkeypatch.setattr(skregion, "analyze", None)
    counts = []
    for position in (-50, 50):
        for step in range(0, position, position // 10):  # a drag
            widget.detail.setValue(step)
        widget.detail.setValue(position)
        press()
        counts.append(viewer.layers[1].data.max())
        assert len(viewer.layers[1].features) == counts[-1]
    assert counts[0] < result.n_regions < counts[1]
    press(widget.default_detail)
    assert_array_equal(viewer.layers[1].data, result.labels)
    widget.min_size.setValue(1500)
    press()
    assert_array_equal(viewer.layers[1].data, result.cut(min_size=1500))
    assert viewer.layers[1].features["size"].min() >= 1500
    assert len(viewer.layers) == 2


def test_the_sliders_let_go_when_another_image_is_chosen(viewer, widget, press, image):
    viewer.add_image(image, name="a")
    viewer.add_image(image, name="b")
    press(widget.segment)
    viewer.layers["a"].name = "renamed"
    assert (widget.image.currentText(), widget.detail.isEnabled()) == ("renamed", True)
    viewer.layers.remove("renamed")
    assert (widget.image.currentText(), widget.detail.isEnabled()) == ("b", False)


def test_a_mask(viewer, widget, press, image, truth):
    viewer.add_image(image)
    viewer.add_labels(7 * (truth != 3), name="tissue")
    widget.mask_layer.setCurrentText("tissue")
    press(widget.segment)
    assert_array_equal(viewer.layers[-1].data, truth * (truth != 3))


@pytest.fixture
def colours(truth):
    """Each square shows in one channel only."""
    means = np.stack([50 + 80 * (truth == 2), 50 + 80 * (truth == 3), 50 + 0 * truth], axis=-1)
    return np.random.default_rng(0).normal(means, 3).astype(np.uint8)


def test_rgb_with_transparent_pixels(viewer, widget, press, colours, truth):
    opacity = np.full(truth.shape, 255, np.uint8)
    opacity[:, -5:] = 0
    viewer.add_image(np.dstack([colours, opacity]), rgb=True)
    press(widget.segment)
    assert_array_equal(viewer.layers[-1].data, truth * (opacity > 0))
    assert_allclose(viewer.layers[-1].features["mean-green"], [50, 50, 130], atol=2)


def test_channels_in_separate_layers(viewer, widget, press, colours, truth):
    viewer.add_image(colours[..., :2], channel_axis=-1, name=["dapi", "gfp"])
    press(widget.segment)
    assert viewer.layers[-1].data.max() == 2
    widget.channels.item(0).setCheckState(Qt.CheckState.Checked)
    press(widget.segment)
    assert_array_equal(viewer.layers[-1].data, truth)
    assert_allclose(viewer.layers[-1].features["mean-gfp"], [50, 50, 130], atol=2)


@pytest.fixture
def box():
    box = np.ones((12, 32, 32), int)
    box[3:9, 8:24, 8:24] = 2
    return box


def test_a_volume_with_a_unit_for_each_axis(viewer, widget, press, box):
    viewer.add_image(np.random.default_rng(0).normal(50 * box, 2), scale=(2, 500, 500), units=("um", "nm", "nm"))
    press(widget.segment)
    assert_array_equal(viewer.layers[-1].data, box)
    assert viewer.layers[-1].features["area"][1] == pytest.approx(6 * 16 * 16 * 2000 * 500 * 500)


def test_time_frame_by_frame_with_one_mask_for_all(viewer, widget, press, image, truth):
    viewer.add_image(da.stack([image, image + 500]), name="film")
    viewer.add_labels((truth != 3).astype(int), name="tissue")
    widget.mask_layer.setCurrentText("tissue")
    widget.slices.setCurrentText("time: frame by frame")
    steps = []
    widget.runner.progressed.connect(lambda *step: steps.append(step))
    press(widget.segment)
    labels = viewer.layers["film regions"]
    assert_array_equal(labels.data, np.stack([truth, truth + 2]) * (truth != 3))
    assert labels.features["frame"].tolist() == [0, 0, 1, 1]
    assert_allclose(labels.features["mean"], [40, 120, 540, 620], atol=1)
    assert steps[:2] == [(0, 2), (1, 2)]
    widget.kind.setCurrentText("classes")
    press()
    assert viewer.layers["film classes"].features["mean"].round(-1).tolist() == [40, 120, 540, 620]
    assert widget.status.text() == "4 classes in 2 frames."  # one fit serves all frames


def test_a_series_of_volumes_with_an_idle_axis(viewer, widget, press, box):
    viewer.add_image(np.random.default_rng(0).normal(50 * box, 2, (2, 1, *box.shape)))
    press(widget.segment)
    assert_array_equal(viewer.layers[-1].data[:, 0], [box, box + 2])


def test_a_pyramid_is_segmented_at_its_finest_level(viewer, widget, press, image, truth):
    viewer.add_image([image, image[::2, ::2]], multiscale=True)
    press(widget.segment)
    assert_array_equal(viewer.layers[-1].data, truth)


def test_confidence(viewer, widget, press):
    image = skregion.datasets.disc()[0]
    viewer.add_image(image, name="a", scale=(2, 2))
    press(widget.segment)
    press(widget.confidence)
    assert_array_equal(viewer.layers["a confidence"].data, skregion.analyze(image).confidence)
    assert viewer.layers["a confidence"].scale.tolist() == [2, 2]
    assert widget.image.count() == 1
