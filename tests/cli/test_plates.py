"""From a plate or a film to its tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from skimage.measure import regionprops_table

from tests.cli.scene import IMAGE, TRUTH, names

ROWS, COLUMNS = np.ogrid[:96, :128]
CENTRES = [(25, 25), (65, 62), (28, 100)]


def discs(centres, radius):
    return sum((np.hypot(ROWS - y, COLUMNS - x) < radius for y, x in centres), np.zeros((96, 128)))


def noisy(shapes, seed=0):
    return np.random.default_rng(seed).normal(100 + 80 * shapes, 5).astype("u2")


@pytest.fixture
def plate(folder):
    """Wells with nuclei in w1, the cells round them in w2, and two spots in each cell in w10."""
    (folder / "plate").mkdir()
    for seed, (well, centres) in enumerate({"A01": CENTRES, "A02": [], "B01": CENTRES[:2]}.items()):
        spots = [(y, x + side) for y, x in centres for side in (-11, 11)]
        for channel, shapes in {1: discs(centres, 9), 2: discs(centres, 19), 10: discs(spots, 4)}.items():
            tifffile.imwrite(f"plate/{well}_w{channel}.tif", noisy(shapes, 20 * seed + channel))


def test_a_plate_goes_to_its_tables_in_one_line(run, folder, plate):
    Path("plate/C01_w1.tif").write_bytes(Path("plate/A01_w1.tif").read_bytes())
    words = r"--stack-by _w(\d+) --channel w1 --grow w2 --properties median --summary cells.csv --counts n.csv"
    lines, [error] = run(f"segment plate -o out/ {words} -j 1", status=1)
    assert "C01_w1.tif: this field has no file for w2, w10" in error
    assert names(folder / "out") == ["A01-labels.tif", "A02-labels.tif", "B01-labels.tif"]
    assert "3 cells" in lines[0]
    assert list(pd.read_csv("n.csv")["count"]) == [3, 0, 2]
    cells = pd.read_csv("cells.csv")
    assert list(cells.filter(regex="^mean")) == ["mean-w1", "mean-w2", "mean-w10"]
    assert_allclose(cells["size"], np.pi * 19**2, rtol=0.05)
    assert_allclose(cells[["median-w1", "median-w2"]], [[102, 180]] * 5, atol=3)


def test_spots_are_counted_in_the_cells_of_an_earlier_run(run, plate):
    run(r"segment plate --stack-by _w(\d+) -o cells/ --channel 0 --grow 1 --overlay --table -j 1")
    run(r"segment plate --stack-by _w(\d+) -o spots/ --channel 2 --objects --parents cells --summary spots.csv -j 1")
    spots = pd.read_csv("spots.csv")
    assert list(spots.groupby(["file", "parent"]).size()) == [2] * 5
    assert spots["parent"].min() == 1
    Path("cells/A02-labels.tif").unlink()
    _, [error] = run(r"segment plate --stack-by _w(\d+) -o again/ --mask cells -j 1", status=1)
    assert "A02_w1.tif: cells has no file named after it, for --mask" in error


@pytest.mark.parametrize(
    ("files", "pattern", "labels", "channels"),
    [
        (["in/f.1_DAPI.tif", "in/f.1_GFP.tif"], "_(DAPI|GFP)", "f.1", ["DAPI", "GFP"]),
        (["in/DAPI.tif", "in/GFP.tif"], "DAPI|GFP", "in", ["DAPI", "GFP"]),
        (["in/w1_x.tif", "in/w2_x.tif"], r"w\d", "x", ["w1", "w2"]),
        (["in/x_w3_w1.tif", "in/x_w3_w2.tif"], r"_w(\d)", "x_w3", ["w1", "w2"]),
        (["in/f.1_w1A9.tif", "in/f.1_w2B7.tif"], r"_w(\d).*", "f.1", ["w1", "w2"]),
        (["in/x-1.tif", "in/x-2.tif"], r"-(\d)", "x", ["ch1", "ch2"]),
    ],
)
def test_fields_and_channels_are_named_by_the_pattern(run, folder, files, pattern, labels, channels):
    (folder / "in").mkdir()
    for k, name in enumerate(files):
        tifffile.imwrite(name, IMAGE + 1000.0 * k)
    for _ in range(2):  # the labels of the first run lie among the inputs of the second
        run(["segment", "in", f"--stack-by={pattern}", "-o", "in", "--summary", "all.csv", "--overwrite"])
    assert_array_equal(tifffile.imread(f"in/{labels}-labels.tif"), TRUTH)
    assert_allclose(pd.read_csv("all.csv")[[f"mean-{name}" for name in channels]].iloc[0], [80, 1080], atol=1)


def test_files_that_the_pattern_leaves_in_doubt_are_reported(run):
    for name in ("b_w1", "b_w1_thumb", "c_w1"):
        tifffile.imwrite(f"{name}.tif", IMAGE)
    [line], errors = run(r"segment . --stack-by _w(\d).* -o out/ -j 1", status=1)
    assert line.startswith("c_w1.tif")
    assert ("both channel w1" in errors[0], "a.png: its name has no match" in errors[1]) == (True, True)
    assert "no name has a match" in run("segment . --stack-by zz -o out/", status=1)[1][0]


def test_counts_are_in_order_of_name_with_a_row_for_each_frame(run):
    np.save("b.npy", [IMAGE, np.full(IMAGE.shape, np.nan)])
    np.save("a.npy", [IMAGE])
    run("segment b.npy a.npy --axes TYX -o out/ --counts n.csv -j 1")
    assert Path("n.csv").read_text().split() == ["file,frame,count", "a.npy,0,2", "b.npy,0,2", "b.npy,1,0"]


def test_properties_are_scikit_image_s(run):
    run("segment a.png -o out.tif --properties solidity,intensity_max --properties euler_number")
    expected = pd.DataFrame(regionprops_table(TRUTH, IMAGE, ["solidity", "intensity_max", "euler_number"]))
    assert_allclose(pd.read_csv("out.csv")[list(expected)], expected)
    _, [error] = run("segment a.png b.png -o out/ --properties solidty", status=1)
    assert "feret_diameter_max" in error


@pytest.fixture
def film():
    """Two cells pass each other's rows, which swaps their order in the frame, and the first then divides."""
    frames = [discs([(36 + 4 * t, 35), (52 - 4 * t, 100)], 12) for t in range(4)]
    frames += [discs([(50, 35 - gap), (50, 35 + gap)], 9) + discs([(y, 100)], 12) for gap, y in [(11, 36), (13, 32)]]
    stack = np.stack([noisy(frame, seed) for seed, frame in enumerate(frames)])
    tifffile.imwrite("film.tif", stack, imagej=True, metadata={"axes": "TYX"})


def test_tracks_keep_their_numbers_and_know_their_parents(run, film):
    [line], _ = run("segment film.tif -o out.tif --objects --track --table --counts n.csv")
    labels, table, lineage = tifffile.imread("out.tif"), pd.read_csv("out.csv"), pd.read_csv("out-lineage.csv")
    mother, other = labels[0, 36, 35], labels[0, 52, 100]
    assert (labels[3, 48, 35], labels[5, 32, 100]) == (mother, other)
    assert list(pd.read_csv("n.csv")["count"]) == [2, 2, 2, 2, 3, 3]
    assert "4 tracks" in line
    assert lineage[lineage["parent"] == mother][["start", "end"]].to_numpy().tolist() == [[4, 5], [4, 5]]
    assert sorted(table[table["frame"] == 5]["parent"]) == [0, mother, mother]
    run("segment film.tif -o out.tif --objects --track --resume --summary all.csv")
    assert list(pd.read_csv("all.csv")["parent"]) == list(table["parent"])


def test_tracking_needs_time(run):
    assert "--axes TYX" in run("segment a.png -o out.tif --track", status=1)[1][0]
