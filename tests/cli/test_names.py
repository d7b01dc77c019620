"""Which files are specimens, and what their outputs are called."""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from skregion.cli._outputs import distinct_names
from tests.cli.scene import IMAGE, TRUTH, names


def segmented(lines):
    return sorted(Path(line.partition(": ")[0]).name for line in lines)


@pytest.mark.parametrize("ending", ["tif", "ome.tif", "zarr", "ome.zarr", "nii.gz", "nrrd"])
def test_own_outputs_are_no_specimens_whatever_their_names(run, folder, ending):
    (folder / "in").mkdir()
    for name in ("a.npy", "dual-labels.day2.npy"):
        np.save(f"in/{name}", IMAGE)
    run(f"segment in/a.npy -o in/result.{ending} --overlay")
    lines, [notice] = run("segment in -o out/ --axes YX")
    assert segmented(lines) == ["a.npy", "dual-labels.day2.npy"]
    assert "2 earlier outputs" in notice


def test_own_labels_are_segmented_only_if_nothing_else_is_named(run):
    run("segment a.png -o a-labels.tif")
    assert segmented(run("segment a-labels.tif a.png -o out/")[0]) == ["a.png"]
    assert segmented(run("segment a-labels.tif -o again.tif")[0]) == ["a-labels.tif"]
    assert "nothing to segment" in run("segment out -o more/", status=1)[1][0]


def test_a_specimen_that_is_named_like_labels_is_segmented_and_kept(run, folder):
    tifffile.imwrite("a-labels.tif", IMAGE)
    for _ in range(2):
        assert segmented(run("segment . -o . --overwrite")[0]) == ["a-labels.tif", "a.png"]
        assert names(folder) == ["a-labels-labels.tif", "a-labels.tif", "a.png", "a.png-labels.tif"]
    assert_array_equal(tifffile.imread("a-labels.tif"), IMAGE)


def test_a_folder_s_specimen_is_not_replaced_by_naming_it_as_the_output(run):
    tifffile.imwrite("b.tif", IMAGE)
    run("segment . -o b.tif --overwrite", status=1)
    assert_array_equal(tifffile.imread("b.tif"), IMAGE)


def test_the_mask_in_a_folder_is_no_specimen(run):
    tifffile.imwrite("mask.tif", TRUTH > 1)
    lines, [notice] = run("segment . -o out/ --mask mask.tif")
    assert (segmented(lines), "mask.tif" in notice) == (["a.png"], True)


def test_a_file_that_is_given_twice_counts_once(run, folder):
    assert len(run(["segment", "a.png", ".", str(folder / "a.png"), "-o", "out/"])[0]) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid some of these names")
def test_odd_names_each_get_their_labels_and_rows_once(run, folder):
    odd = ["A", "a", "=1+1", "a;b", 'a,"b"', "two\nlines", "細胞", os.fsdecode(b"\xff"), "x" * 251, "x" * 250, "1.5"]
    (folder / "in").mkdir()
    for name in odd:
        Image.fromarray(IMAGE).save(f"in/{name}.png")
    words = "segment in -o out/ --table --summary all.csv --counts n.csv --resume -j 1"
    assert len(run(words)[0]) == len(odd)
    assert len({name.casefold() for name in names(folder / "out")}) == 2 * len(odd)
    assert pd.read_csv("all.csv")["file"].nunique() == len(pd.read_csv("n.csv")) == len(odd)
    assert run(words)[0] == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.lists(st.sampled_from(["a", "A", "a.tif", "a-a", "a-a.tif"]), min_size=1, max_size=3).map("/".join)))
def test_names_are_distinct_even_where_case_is_ignored(paths):
    assert len({name.casefold() for name in distinct_names(list(map(Path, paths)))}) == len(paths)


def test_namesakes_take_as_much_of_their_folders_as_they_need():
    paths = [Path(path) for path in ("x/day1/a.png", "y/day1/a.png", "x/day2/a.png", "x/day2/b.png")]
    assert distinct_names(paths) == ["x-day1-a.png", "y-day1-a.png", "day2-a.png", "b"]


def test_channels_that_are_named_by_numbers_keep_their_own_columns(run):
    for k in (1, 2, 3):
        tifffile.imwrite(f"{k}.tif", IMAGE + 1000.0 * k)
    run("segment --stack 1.tif 2.tif 3.tif -o s.tif --table")
    assert pd.read_csv("s.csv").filter(regex="^mean-").iloc[0].round(-3).tolist() == [1000, 2000, 3000]
