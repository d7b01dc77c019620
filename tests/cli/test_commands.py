import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from numpy.testing import assert_array_equal
from PIL import Image

import skregion
from skregion.cli._inputs import memory_needed
from skregion.cli._segment import share
from skregion.cli._workers import WORKER_BYTES
from skregion.io import open_image
from skregion.io._tiff import Pixels
from tests.cli.scene import IMAGE, TRUTH, assert_measures, names


def test_labels_table_and_overlay(run, folder):
    [line], errors = run("segment a.png -o out.tif --table --overlay")
    assert line.startswith("a.png: 2 regions, model ")
    assert not errors
    assert names(folder) == ["a.png", "out.csv", "out.png", "out.tif"]
    assert_array_equal(tifffile.imread("out.tif"), TRUTH, strict=True)
    assert_measures(pd.read_csv("out.csv"), IMAGE, TRUTH)
    with Image.open("out.png") as overlay:
        rows, columns = np.nonzero(np.ptp(np.asarray(overlay), axis=-1))
        zoom = overlay.width // 64
    assert [rows.min(), rows.max(), columns.min(), columns.max()] == [zoom * edge for edge in (10, 30, 20, 50)]


def test_a_batch_of_one_image_saved_in_many_ways(run, folder):
    tifffile.imwrite("a.tif", IMAGE.astype(">u2"), compression="lzw")
    np.save("b.npy", IMAGE.astype(float))
    for mode in ("P", "RGB", "LA"):
        Image.fromarray(IMAGE).convert(mode).save(f"{mode}.png")
    lines, _ = run("segment a.png a.tif b.npy P.png RGB.png LA.png -o out -j 2")
    assert len(lines) == 6
    assert names(folder / "out") == [f"{name}-labels.tif" for name in ("LA", "P", "RGB", "a.png", "a.tif", "b")]
    for path in (folder / "out").iterdir():
        assert_array_equal(tifffile.imread(path), TRUTH)


def test_options_reach_the_segmenter(run, monkeypatch):
    analyze, seen = skregion.analyze, {}
    monkeypatch.setattr(skregion, "analyze", lambda image, **options: seen.update(options) or analyze(image, **options))
    mask = np.indices(TRUTH.shape)[1] >= 5
    Image.fromarray(mask).save("mask.png")
    Image.fromarray(np.dstack([0 * TRUTH, 0 * TRUTH, TRUTH])).save("init.png")
    run("segment a.png -o out.tif --mask mask.png --init init.png --model gaussian --alpha 0.001 --spacing 2,1 -j 2")
    assert_array_equal(tifffile.imread("out.tif"), TRUTH * mask)
    assert_array_equal(seen["init"] == seen["init"][0, 0], TRUTH == 1)
    assert [seen[name] for name in ("model", "alpha", "spacing", "n_jobs")] == ["gaussian", 0.001, (2, 1), 2]


def test_a_mask_adds_to_transparency(run):
    rows, columns = np.indices(TRUTH.shape)
    Image.fromarray(np.dstack([IMAGE, (255 * (rows > 3)).astype("u1")])).save("alpha.png")
    tifffile.imwrite("mask.tif", columns > 3)
    run("segment alpha.png --mask mask.tif -o out.tif")
    assert_array_equal(tifffile.imread("out.tif"), TRUTH * (rows > 3) * (columns > 3))


def test_each_frame_is_segmented_alone(run):
    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite("film.tif", np.stack([IMAGE, IMAGE[::-1]]), imagej=True, resolution=(4, 4), metadata=metadata)
    [line], _ = run("segment film.tif -o out.tif --table")
    assert "2 regions in each of 2 frames" in line
    with tifffile.TiffFile("out.tif") as tiff:
        assert (tiff.series[0].axes, tiff.pages.first.resolution, tiff.imagej_metadata["unit"]) == ("TYX", (4, 4), "um")
        assert_array_equal(tiff.asarray(), [TRUTH, TRUTH[::-1]])
    assert list(pd.read_csv("out.csv")["frame"]) == [0, 0, 1, 1]


def test_bad_files_get_a_line_each_and_the_rest_goes_on(run, folder):
    Image.fromarray(IMAGE).save("whole.jpg")
    tifffile.imwrite("whole.tif", IMAGE)
    np.save("whole.npy", IMAGE)
    for whole in ("a.png", "whole.jpg", "whole.tif", "whole.npy"):
        data = (folder / whole).read_bytes()
        (folder / f"cut{whole[-4:]}").write_bytes(data[: len(data) * 2 // 3])
    (folder / "notes.txt").write_text("no image")
    (folder / "empty.tif").touch()
    np.save("infinite.npy", np.full((8, 8), np.inf))
    causes = {f"cut.{suffix}": "truncated" for suffix in ("png", "jpg", "tif", "npy")}
    causes |= {"missing.png": "No such file", "notes.txt": "not a", "empty.tif": "not a", "infinite.npy": "infinit"}
    lines, errors = run(f"segment {' '.join(causes)} a.png -o out --table", status=1)
    assert len(lines) == 1
    assert len(errors) == len(causes)
    for name, cause in causes.items():
        assert any(line.startswith(f"skregion: {name}: ") and cause in line.split(": ", 2)[2] for line in errors), name
    assert names(folder / "out") == ["a-labels.csv", "a-labels.tif"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("b.tif -o b.tif --overwrite", "would change an input"),
        ("b.tif -o link.tif --overwrite", "would change an input"),
        ("a.png -o a.tif --overlay --overwrite", "would change an input"),
        ("a.png --mask b.tif -o b.tif --overwrite", "would change an input"),
        ("c.zarr -o c.zarr/labels.tif", "would change an input"),
        ("a.png -o b.tif", "replace it with --overwrite"),
        ("a.png -o labels.png", "end the name in .tif"),
        ("a.png b.tif -o labels.tif", "give -o a folder"),
        ("a.png -o out.tif --mask three.npy", "three.npy has the shape (3, 48, 64), but the image has (48, 64)"),
        ("a.png -o out.tif --mask missing.png", "missing.png: No such file"),
        ("a.png -o out.tif --model unheard", "unheard"),
        ("a.png -o out.tif --memory 0.0001", "save a.png as tiled TIFF or Zarr"),
        ("a.png -o out.tif --classes 99", "--classes must be a whole number from 1 to"),
        ("a.png -o out.tif --channel 1", "there is no channel '1'; its channels are 0 to 0"),
        ("a.png -o out.tif --pixel-size 1,2,3", "one for each of Y, X"),
        ("a.png -o out.tif --summary b.tif --overwrite", "end the name in .csv"),
        ("a.png -o out.tif --table --summary out.csv", "another input's output"),
        ("a.png -o b.tif/out.tif", "no folder that may be written to"),
        ("a.png -o out.tif --grow 0 --memory 0.0001", "--grow needs the whole image in memory"),
        ("three.npy -o out.gpkg --channel-axis none", "polygons need an image with two axes"),
        ("--stack a.png three.npy -o out.tif --channel-axis none", "three.npy is not on the grid of a.png"),
        ("three.npy -o out.tif", "--channel-axis none"),
    ],
)
def test_refusals_change_nothing(run, folder, words, cause):
    tifffile.imwrite("b.tif", IMAGE)
    (folder / "link.tif").hardlink_to("b.tif")
    zarr.save_array("c.zarr", IMAGE)
    np.save("three.npy", np.stack([IMAGE] * 3))
    before = {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
    lines, [error] = run(f"segment {words}", status=1)
    assert not lines
    assert cause in error
    assert {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")} == before


def test_ctrl_c_leaves_the_old_output(run, folder, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    (folder / "out.tif").write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr("skregion.cli._job.write_table", interrupt)
        run("segment a.png -o out.tif --table --overwrite", status=130)
    assert names(folder) == ["a.png", "out.tif"]
    assert (folder / "out.tif").read_text() == "old"
    run("segment a.png -o out.tif --overwrite")
    assert_array_equal(tifffile.imread("out.tif"), TRUTH)


def test_cores_and_memory_are_shared():
    image = open_image("a.png")
    assert share([image], 8, np.inf) == (1, 8)
    assert share([image] * 3, 8, np.inf) == (3, 2)
    assert share([image] * 20, 8, np.inf) == (8, 1)
    assert share([image] * 20, 8, 2 * memory_needed(image) + WORKER_BYTES) == (2, 1)


def test_a_tiff_too_large_for_memory_goes_in_tiles(run):
    tifffile.imwrite("large.tif", IMAGE, tile=(16, 16), compression="zlib")
    [line], _ = run("segment large.tif -o out.tif --memory 0.0001 --table --overlay")
    assert "in tiles" in line
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages.first.is_tiled
        assert_array_equal(tiff.asarray(), TRUTH, strict=True)
    assert_measures(pd.read_csv("out.csv"), IMAGE, TRUTH)


def test_a_compressed_file_in_tiles_is_decoded_once(run, monkeypatch):
    decode, windows = Pixels.__call__, []
    monkeypatch.setattr(Pixels, "__call__", lambda self, index: windows.append(index) or decode(self, index))
    tifffile.imwrite("strips.tif", IMAGE, rowsperstrip=4, compression="lzw", extratags=[(42113, "s", 0, "0", True)])
    run("segment strips.tif -o out.tif --memory 0.0001 --table")
    assert len(windows) == 1
    assert_array_equal(tifffile.imread("out.tif"), TRUTH)


def test_zarr_to_zarr_on_a_cluster(run):
    from distributed import LocalCluster, get_task_stream

    zarr.save_array("a.zarr", IMAGE)
    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, cluster.get_client() as client, get_task_stream(client) as tasks:
        run(f"segment a.zarr -o out.zarr --scheduler {cluster.scheduler_address}")
    assert tasks.data
    assert_array_equal(zarr.load("out.zarr"), TRUTH, strict=True)


def test_compare(run):
    Image.fromarray(TRUTH).save("truth.png")
    lines, _ = run("compare a.png truth.png")
    rows = {line.split()[0]: line.split()[1:] for line in lines[1:-1]}
    assert set(rows) == {"skregion", *skregion.evaluation.BASELINES}
    assert rows["skregion"][:4] == ["2", "0.000", "0.000", "1.000"]


def test_demo(run, folder):
    lines, _ = run("demo")
    assert "disc (128 x 128): 2 regions" in lines[0]
    with Image.open("skregion-demo.png") as figure:
        assert np.asarray(figure).std() > 10
    _, [error] = run("demo -o a.png", status=1)
    assert "--overwrite" in error


@pytest.mark.parametrize(
    ("package", "words", "extra"),
    [
        ("matplotlib", "demo", "plot"),
        ("psutil", "segment a.png -o out.tif", "io"),
        ("imagecodecs", "segment a.png -o out.tif", "io"),
        ("zarr", "segment a.zarr -o out.tif", "distributed"),
        ("rasterio", "segment a.jp2 -o out.tif", "io"),
        ("roifile", "segment a.png -o out.tif --rois", "io"),
        ("geopandas", "segment a.png -o out.gpkg", "polygons"),
        ("nibabel", "segment a.png -o out.nii.gz", "medical"),
        ("pydicom", "segment a.dcm -o out.tif", "medical"),
        ("astropy", "segment a.fits -o out.tif", "fits"),
        ("nd2", "segment a.nd2 -o out.tif", "microscopy"),
    ],
)
def test_a_missing_package_names_its_extra(folder, package, words, extra):
    for name in ("a.jp2", "a.dcm", "a.fits", "a.nd2"):
        (folder / name).touch()
    zarr.save_array("a.zarr", IMAGE)
    code = f"import runpy, sys; sys.modules[{package!r}] = None; runpy.run_module('skregion', run_name='__main__')"
    done = subprocess.run([sys.executable, "-c", code, *words.split()], capture_output=True, text=True, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"'{extra}' extra" in line
