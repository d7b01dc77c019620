"""What holds without napari. The viewer's own tests are in ``tests/napari``."""

import sys
import tomllib
from pathlib import Path

from skregion.cli import main


def test_view_names_the_missing_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "napari", None)
    monkeypatch.delitem(sys.modules, "skregion.cli._view", raising=False)
    assert main(["view", "cells.tif"]) == 1
    assert capsys.readouterr().err == "skregion: napari is not installed; install skregion with its 'napari' extra\n"


def test_only_the_napari_extra_brings_qt():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"] | {"": project["dependencies"]}
    bringing = [name for name, needs in extras.items() if any("napari" in need or "qt" in need for need in needs)]
    assert bringing == ["napari"]
