"""The other thread, its notices and its errors."""

import threading

import numba
import numpy as np
import pytest

import skregion


@pytest.fixture
def held(monkeypatch):
    """Holds `analyze` back until it is set, and lists the threads that called it."""
    gate, analyze = threading.Event(), skregion.analyze
    gate.threads = []

    def waiting(*arguments, **keywords):
        gate.threads.append(threading.current_thread())
        assert gate.wait(60)
        return analyze(*arguments, **keywords)

    monkeypatch.setattr(skregion, "analyze", waiting)
    return gate


def test_work_runs_aside_with_progress_and_can_be_stopped(viewer, widget, press, qtbot, held, image):
    viewer.add_image(np.stack([image] * 3), name="film", axis_labels=("t", "y", "x"))
    widget.segment.click()
    qtbot.waitUntil(lambda: bool(held.threads) and widget.progress.maximum() == 3)
    assert widget.progress.isVisibleTo(widget)
    assert widget.status.text() == "Segmenting film…"
    widget.stop.click()
    held.set()
    press()
    assert len(held.threads) == len(viewer.layers) == 1
    assert held.threads[0] is not threading.main_thread()
    assert not widget.progress.isVisibleTo(widget)
    press(widget.segment)
    assert widget.status.text() == "9 regions in 3 frames."


def test_compiling_is_announced_once(widget, press, notices):
    def kernel(x):
        return x

    kernel.__module__ = skregion.__name__ + "._napari"
    __import__(kernel.__module__)
    widget.runner.submit("Compiling", lambda _: [numba.njit(kernel)(x) for x in (1, 1.0)], lambda _: None)
    press()
    assert [text.split(",")[0] for _, text in notices] == ["skregion: Compiling for this machine"]


def test_an_error_in_the_work_is_a_plain_notification(viewer, widget, press, notices, image):
    image[3, 3] = np.inf
    viewer.add_image(image, contrast_limits=(0, 200))
    press(widget.segment)
    severity, text = notices.pop()
    assert severity == "error"
    assert "infinit" in text
    assert "\n" not in text
    assert len(viewer.layers) == 1


@pytest.mark.parametrize(
    ("shape", "shift", "message"), [((9, 9), 0, "has the shape (9, 9)"), ((64, 80), 5, "does not lie on 'a'")]
)
def test_a_mask_that_does_not_fit_is_named(viewer, widget, press, notices, image, shape, shift, message):
    viewer.add_image(image, name="a")
    viewer.add_labels(np.ones(shape, int), name="m", translate=(0, shift))
    widget.mask_layer.setCurrentText("m")
    press(widget.segment)
    assert f"'m' {message}" in notices.pop()[1]


def test_training_needs_two_labels(viewer, widget, press, notices, image):
    viewer.add_image(image)
    press(widget.new_strokes, widget.train)
    assert "at least two labels" in notices.pop()[1]


def test_layers_can_be_added_after_the_widget_is_closed(viewer, qtbot, image):
    dock, widget = viewer.window.add_plugin_dock_widget("skregion", "Segment")
    viewer.add_image(image)
    widget.segment.click()
    qtbot.waitUntil(lambda: not widget.busy, timeout=300_000)
    with qtbot.waitSignal(widget.destroyed):
        viewer.window.remove_dock_widget(dock)
        widget.deleteLater()
    viewer.layers[1].paint((3, 3), 9)
    viewer.add_image(image)
    assert len(viewer.layers) == 3
