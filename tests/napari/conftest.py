"""These tests drive the plug-in in a real viewer, so they need the ``napari`` extra, pytest-qt and a display."""

import numpy as np
import pytest
from napari.utils.notifications import notification_manager


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer()


@pytest.fixture
def notices(monkeypatch):
    """Each notification's severity and text."""
    seen = []
    monkeypatch.setattr(notification_manager, "dispatch", lambda n: seen.append((str(n.severity), n.message)))
    return seen


@pytest.fixture
def widget(viewer, notices, qtbot):
    """The widget, docked as napari's menu does it. A test must take any error that it expects out of `notices`."""
    widget = viewer.window.add_plugin_dock_widget("skregion", "Segment")[1]
    yield widget
    qtbot.waitUntil(lambda: not widget.busy, timeout=300_000)
    assert [text for severity, text in notices if severity != "info"] == []


@pytest.fixture
def press(widget, qtbot):
    """Press the buttons, and wait until all the work is done."""

    def press(*buttons):
        for button in buttons:
            assert button.isEnabled()
            button.click()
        qtbot.waitUntil(lambda: not widget.busy, timeout=300_000)

    return press


@pytest.fixture
def truth():
    """A background of 1, a large square of 2 and a small one of 3."""
    truth = np.ones((64, 80), int)
    truth[10:40, 8:38], truth[44:56, 55:67] = 2, 3
    return truth


@pytest.fixture
def image(truth):
    return np.random.default_rng(0).normal(np.where(truth > 1, 120, 40), 3)
