"""Objects and classes from the command line."""

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

RNG = np.random.default_rng(0)
ROWS, COLUMNS = np.ogrid[:80, :120]
DISCS = [np.hypot(ROWS - y, COLUMNS - x) < radius for y, x, radius in [(20, 20, 12), (55, 60, 12), (25, 95, 9)]]
BANDS = np.tile(np.repeat([2, 1, 2, 3], 30), (80, 1))


def save_well(path, discs):
    nuclei = RNG.normal(100 + 80 * sum(discs, np.zeros((80, 120))), 5)
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(path, np.stack([nuclei, RNG.normal(50 * BANDS, 1)]).astype("f4"), metadata=metadata)


def test_a_plate_s_nuclei_are_counted_in_one_command(run, folder):
    (folder / "plate").mkdir()
    for name, discs in {"A1": DISCS, "A2": [], "A3": DISCS[:1]}.items():
        save_well(f"plate/{name}.ome.tif", discs)
    lines, _ = run("segment plate/ -o out/ --objects --channel DAPI --summary nuclei.csv --overlay -j 1")
    assert [line.split(": ")[1].split(",")[0] for line in lines] == ["3 objects", "0 objects", "1 object"]
    assert not any("every pixel" in line for line in lines)
    table = pd.read_csv("nuclei.csv")
    assert [name[6:8] for name in table["file"]] == ["A1", "A1", "A1", "A3"]
    assert_allclose(sorted(table["area"]), sorted(disc.sum() / 4 for disc in DISCS + DISCS[:1]), rtol=0.05)
    assert table["mean-GFP"].iloc[-1] == pytest.approx(100, abs=3)
    with Image.open("out/A1.ome-labels.png") as overlay:
        assert np.ptp(np.asarray(overlay)[-1], axis=-1).max() == 0  # the background is grey, and not marked as excluded


def test_small_objects_are_dropped(run):
    save_well("well.ome.tif", DISCS)
    run("segment well.ome.tif -o out.tif --objects --channel 0 --min-size 350")
    labels = tifffile.imread("out.tif")
    assert (labels.max(), labels[25, 95]) == (2, 0)


@pytest.mark.parametrize("number", ["", "3"])
def test_classes_even_of_a_zarr_array(run, number):
    zarr.save_array("bands.zarr", RNG.normal(50 * BANDS, 3))
    [line], _ = run(f"segment bands.zarr -o out.tif --table --classes {number}")
    assert "3 classes" in line
    assert_array_equal(tifffile.imread("out.tif"), BANDS)
    assert list(pd.read_csv("out.csv")["size"]) == [2400, 4800, 2400]


@pytest.mark.parametrize("words", ["--objects --classes", "--classes 0", "--min-size 0", "--pixel-size um"])
def test_wrong_usage(run, words):
    with pytest.raises(SystemExit, match="2"):
        run(f"segment a.png -o out.tif {words}")
