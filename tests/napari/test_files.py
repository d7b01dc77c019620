"""The reader, the sample and ``skregion view``."""

import subprocess
import sys

import napari
import numpy as np
import pytest
import tifffile
from napari.layers import Image, Labels
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image as Picture
from qtpy.QtWidgets import QFileDialog

from skregion._napari.files import get_reader
from skregion.cli import main
from skregion.io import Calibration, write_labels


@pytest.mark.parametrize("name", ["labels.tif", "a-labels.ome.tif", "a.zarr", "a.ome.zarr", "a-labels.nii.gz"])
def test_labels_open_at_their_scale(viewer, tmp_path, truth, name):
    frames = [np.stack([truth, truth]), np.stack([truth, truth + 1])]
    write_labels(tmp_path / name, frames, calibration=Calibration({"Z": 2, "Y": 0.5, "X": 0.25}, "um"))
    [layer] = viewer.open(tmp_path / name, plugin="skregion")
    assert isinstance(layer, Labels)
    assert_array_equal(layer.data, frames)
    assert_allclose(
        [(s * u).to("um").magnitude for s, u in zip(layer.scale[1:], layer.units[1:], strict=True)], [2, 0.5, 0.25]
    )
    layer.paint((0, 0, 5, 5), 9)
    assert layer.data[0, 0, 5, 5] == 9


def test_ordinary_tiffs_are_left_to_other_readers(viewer, tmp_path, truth):
    for name in ("cells.tif", "their-labels.tif"):
        tifffile.imwrite(tmp_path / name, truth.astype(np.uint8))
        assert get_reader(str(tmp_path / name)) is None
    (tmp_path / "broken-labels.tif").write_bytes(b"no image")
    assert get_reader(str(tmp_path / "broken-labels.tif")) is None
    assert get_reader(str(tmp_path)) is None
    # With no plug-in named, napari raises if it has a choice of readers.
    assert isinstance(viewer.open(tmp_path / "cells.tif", plugin=None)[0], Image)


def test_the_sample(viewer, widget, press):
    viewer.open_sample("skregion", "coins")
    widget.kind.setCurrentText("objects")
    press(widget.segment)
    assert viewer.layers["coins objects"].data.max() == pytest.approx(24, abs=2)


def test_open_honours_transparency(viewer, widget, press, monkeypatch, tmp_path, image, truth):
    Picture.fromarray(np.dstack([image, 255 * (truth != 3)]).astype(np.uint8)).save(tmp_path / "a.png")
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(tmp_path / "a.png"), ""))
    press(widget.open)
    press(widget.segment)
    assert_array_equal(viewer.layers["a regions"].data, truth * (truth != 3))


def test_view_opens_the_image_with_the_widget_docked(viewer, monkeypatch, tmp_path, image):
    metadata = {"axes": "TCYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "Channel": {"Name": ["dapi", "gfp"]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.broadcast_to(image, (3, 2, 64, 80)), metadata=metadata)
    monkeypatch.setattr(napari, "Viewer", lambda **_: viewer)
    monkeypatch.setattr(napari, "run", lambda: None)
    assert main(["view", str(tmp_path / "a.ome.tif"), "--traceback"]) == 0
    [widget] = viewer.window.dock_widgets.values()
    assert [layer.name for layer in viewer.layers] == ["a dapi", "a gfp"]
    assert viewer.layers[0].scale.tolist() == [1, 0.5, 0.5]
    assert (widget.image.currentText(), len(widget.channels.ticked())) == ("a dapi", 1)
    assert widget.slices.currentText().startswith("time")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_view_fails_in_one_line(monkeypatch, capsys, tmp_path):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    assert main(["view", str(tmp_path / "missing.tif")]) == main(["view"]) == 1
    missing, no_display = capsys.readouterr().err.splitlines()
    assert "missing.tif: No such file" in missing
    assert "no display" in no_display


def test_skregion_imports_neither_napari_nor_qt():
    code = "import sys, skregion.cli; from skregion import *; print({'napari', 'qtpy', 'PyQt6'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
