"""``skregion view``: open images in napari, with the widget docked."""

import argparse
import os
import sys

import napari

from .._napari.files import layers_of
from ..io import open_image
from ._inputs import reading
from ._messages import about


def run(options: argparse.Namespace) -> int:
    """Read the files, then show them until the window is closed."""
    files = []
    for path in options.images:
        with about(path):
            file = open_image(path, **reading(options))
            files.append(layers_of(file))
    # With nowhere to draw, Qt would abort the process.
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise RuntimeError("there is no display to open napari on; 'skregion segment' needs none")
    viewer = napari.Viewer(title="skregion")
    _, widget = viewer.window.add_plugin_dock_widget("skregion", "Segment")
    for layers in files:
        widget.add_layers(layers)
    napari.run()
    return 0
