"""Strokes, edits by hand, and the table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QFileDialog


@pytest.fixture
def labels(viewer, widget, press, image):
    viewer.add_image(image, name="a", scale=(0.5, 0.5), units="um")
    press(widget.segment)
    return viewer.layers["a regions"]


@pytest.mark.parametrize("kind", ["regions", "objects"])
def test_markers_part(viewer, widget, press, labels, kind):
    widget.kind.setCurrentText(kind)
    press()
    labels = viewer.layers[f"a {kind}"]
    press(widget.new_strokes)
    strokes = viewer.layers["strokes"]
    assert (strokes.mode, strokes.scale.tolist()) == ("paint", [0.5, 0.5])
    strokes.paint((25, 12), 1)
    strokes.paint((25, 34), 2)
    press(widget.segment)
    assert labels.data[25, 12] != labels.data[25, 34]
    assert np.count_nonzero(strokes.data) == 2
    press(widget.as_markers, widget.segment)
    assert labels.data[25, 12] == labels.data[25, 34]


def test_a_classifier_is_trained_and_applied_to_another_layer(viewer, widget, press, image, truth):
    viewer.add_image(image, name="a")
    viewer.add_image(image.T[:, 4:], name="b", scale=(3, 3))
    press(widget.new_strokes)
    strokes = viewer.layers["strokes"]
    strokes.data[2, :], strokes.data[20, 10:36] = 4, 9
    assert not widget.apply.isEnabled()
    press(widget.train)
    expected = np.where(truth > 1, 9, 4)
    assert_array_equal(viewer.layers["a learnt classes"].data, expected)
    assert viewer.layers.selection.active is viewer.layers[-1] is strokes
    widget.image.setCurrentText("b")
    press(widget.apply)
    assert_array_equal(viewer.layers["b learnt classes"].data, expected.T[:, 4:])
    assert viewer.layers["b learnt classes"].scale.tolist() == [3, 3]
    press(widget.confidence)
    assert viewer.layers["b confidence"].data.shape == (80, 60)
    assert np.median(viewer.layers["b confidence"].data) > 0.8


@pytest.mark.parametrize("edit", ["brush", "in place", "assigned", "renamed", "used as strokes"])
def test_the_users_layer_is_never_overwritten(viewer, widget, press, labels, edit):
    if edit == "brush":
        labels.paint((5, 70), 8)
    elif edit == "in place":
        labels.data[0, 0] = 8
    elif edit == "assigned":
        labels.data = labels.data[::-1]
    elif edit == "renamed":
        labels.name = "keep this"
    else:
        widget.strokes.setCurrentText(labels.name)
    before = labels.data.copy()
    widget.min_size.setValue(200)
    press()
    assert viewer.layers[widget.labels.currentText()].data.max() == 2
    press(widget.segment)
    assert_array_equal(labels.data, before)
    assert len(viewer.layers) == 3


def test_an_edit_made_while_the_work_runs_is_kept(viewer, widget, press, labels):
    widget.segment.click()
    labels.paint((5, 70), 8)
    press()
    assert labels.data[5, 70] == 8
    assert len(viewer.layers) == 3


def test_a_deleted_layer_is_made_again(viewer, widget, press, labels, truth):
    viewer.layers.remove(labels)
    press(widget.segment)
    assert_array_equal(viewer.layers["a regions"].data, truth)


def test_features_follow_edits_and_undoing(press, labels):
    labels.fill((50, 60), 2)
    press()
    assert labels.features["size"].tolist() == [64 * 80 - 1044, 1044]
    labels.undo()
    press()
    assert labels.features["size"].tolist()[1:] == [900, 144]


@pytest.fixture
def saved(widget, press, monkeypatch, tmp_path):
    def saved():
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "t.csv"), ""))
        press(widget.save)
        return pd.read_csv(tmp_path / "t.csv")

    return saved


def test_the_saved_table_is_of_the_edited_labels(labels, saved):
    labels.data[:2, :10] = 50
    table = saved()
    assert table["label"].tolist() == [1, 2, 3, 50]
    assert (table["area"][3], table["unit"][3]) == (5, "µm")


def test_any_labels_are_measured_on_the_chosen_image(viewer, saved, image, truth):
    viewer.add_image(image)
    viewer.add_labels(5 * (truth == 3))
    assert saved()["mean"].tolist() == pytest.approx([image[truth == 3].mean()])
