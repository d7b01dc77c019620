"""Folders, the summary, and batches that are disturbed."""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from skregion.cli import main
from skregion.io import open_image
from tests.cli.scene import IMAGE, TRUTH, names
from tests.io.test_volumes import save_series

PLAIN = np.random.default_rng(1).normal(100, 5, TRUTH.shape).astype(np.uint8)


def save_well(name, size=0.5):
    metadata = {"axes": "CYX", "Channel": {"Name": ["=GFP", "DAPI"]}, "PhysicalSizeX": size, "PhysicalSizeY": size}
    tifffile.imwrite(name, np.stack([PLAIN, IMAGE]), metadata=metadata)


def test_a_folder_gives_each_of_its_images_once(run, folder):
    (folder / "in").mkdir()
    for name in ("b.png", ".hidden.png"):
        Image.fromarray(IMAGE).save(folder / "in" / name)
    place = {"transform": rasterio.Affine(2, 0, 0, 0, -2, 0)}
    with rasterio.open("in/c.dat", "w", "ENVI", 64, 48, 1, dtype="uint8", **place) as file:
        file.write(IMAGE, 1)
    save_series(folder / "in" / "scan")
    (folder / "in" / "d.xyz").touch()
    for _ in range(2):  # the second run finds the first's outputs among its inputs
        lines, [*_, passed] = run("segment in -o in --overwrite --overlay")
        assert sorted(line.partition(":")[0] for line in lines) == [
            os.path.join("in", n) for n in ("b.png", "c.dat", "scan")
        ]
        assert "2 items that skregion does not read (.xyz, hidden)" in passed
    assert {"b-labels.tif", "c-labels.tif", "scan-labels.nii.gz"} < set(names(folder / "in"))
    (folder / "empty").mkdir()
    _, [error] = run("segment empty -o out/", status=1)
    assert "no image" in error


def test_patterns_that_the_shell_left_alone_are_expanded(run, folder):
    Image.fromarray(IMAGE).save("[b].png")
    assert len(run("segment *.png -o all")[0]) == 2
    assert len(run("segment [b].png -o one")[0]) == 1
    assert "No such file" in run("segment *.jpg -o none", status=1)[1][0]


def test_the_summary_has_every_file_in_its_own_units(run):
    save_well("=well.ome.tif")
    tifffile.imwrite("film.tif", np.stack([IMAGE, IMAGE]), imagej=True, metadata={"axes": "TYX"})
    run("segment =well.ome.tif missing.png film.tif -o out/ --summary all.csv -j 2", status=1)
    table = pd.read_csv("all.csv")
    assert list(table)[:3] == ["file", "frame", "label"]
    assert list(table["file"]) == ["'=well.ome.tif"] * 2 + ["film.tif"] * 4
    assert (list(table["frame"]), list(table["unit"])) == ([0, 0, 0, 0, 1, 1], ["um"] * 2 + ["pixel"] * 4)
    assert_array_equal(table["area"], [2472 / 4, 600 / 4, 2472, 600, 2472, 600])
    means = [IMAGE[label == TRUTH].mean() for label in (1, 2)]
    assert_allclose(table["mean-DAPI"], means + [np.nan] * 4)
    assert_allclose(table["mean"], [np.nan] * 2 + means * 2)
    assert "--overwrite" in run("segment a.png -o new/ --summary all.csv", status=1)[1][0]


@pytest.mark.parametrize(("channel", "expected"), [("DAPI", TRUTH), ("1", TRUTH), ("0", TRUTH > 0), ("0,DAPI", TRUTH)])
def test_some_channels_are_segmented_and_all_measured(run, channel, expected):
    save_well("well.ome.tif")
    run(f"segment well.ome.tif -o out.tif --channel {channel} --table")
    assert_array_equal(tifffile.imread("out.tif"), expected)
    table = pd.read_csv("out.csv")
    assert_allclose(table[["mean-0", "mean-1"]].iloc[0], [PLAIN[expected == 1].mean(), IMAGE[expected == 1].mean()])


@pytest.mark.parametrize(
    ("size", "steps", "unit"), [("2", (2, 2), ""), ("3,0.5µm", (3, 0.5), "um"), ("1e-3mm", (1e-3, 1e-3), "mm")]
)
def test_a_pixel_size_replaces_the_file_s(run, size, steps, unit):
    save_well("well.ome.tif")
    run(f"segment well.ome.tif -o out.tif --pixel-size {size} --table")
    calibration = open_image("out.tif").calibration
    assert (calibration.steps("YX"), calibration.unit) == (pytest.approx(steps), unit)
    assert pd.read_csv("out.csv")["area"][1] == pytest.approx(600 * steps[0] * steps[1])


@pytest.mark.parametrize("memory", ["", "--memory 0.0001"], ids=["whole", "in tiles"])
def test_least_size_and_markers(run, memory):
    tifffile.imwrite("a.tif", IMAGE, tile=(16, 16))
    run(f"segment a.tif -o one.tif --min-size 601 {memory}")
    assert (tifffile.imread("one.tif") == 1).all()
    strokes = np.full(TRUTH.shape, 255, np.uint8)  # nodata says nothing, as 0 does
    strokes[40, 5], strokes[40, 60] = 1, 2
    tifffile.imwrite("strokes.tif", strokes, tile=(16, 16), extratags=[(42113, "s", 0, "255", True)])
    run(f"segment a.tif -o three.tif --markers strokes.tif {memory}")
    labels = tifffile.imread("three.tif")
    assert labels.max() == len({labels[40, 5], labels[40, 60], labels[20, 30]}) == 3


def test_a_name_outside_the_console_s_encoding_is_escaped(folder, monkeypatch):
    Image.fromarray(IMAGE).save("細胞.png")
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main(["segment", "細胞.png", "a.png", "-o", "out"]) == 0
    assert rb"\u7d30\u80de.png: 2 regions" in console.buffer.getvalue()
    assert names(folder / "out") == ["a-labels.tif", "細胞-labels.tif"]


def test_a_closed_pipe_does_not_stop_the_batch(folder):
    Image.fromarray(IMAGE).save("b.png")
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "skregion", "segment", "a.png", "b.png", "-o", "out", "-j", "1"]
    status = subprocess.call(command, stdout=writing, stderr=writing)
    os.close(writing)
    assert (status, names(folder / "out")) == (0, ["a-labels.tif", "b-labels.tif"])
