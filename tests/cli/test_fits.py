"""One fit for a batch, learnt from examples, saved, and applied to other images."""

import json
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.measure import label

import skregion
from tests.cli.test_plates import CENTRES, discs, noisy

BANDS = np.tile(np.repeat([2, 1, 2, 3], 20), (48, 1))
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}


def scene(classes, seed=0):
    return np.random.default_rng(seed).normal(50 * classes, 3).astype("f4")


def save_named(name, **channels):
    metadata = {"axes": "CYX", "Channel": {"Name": list(channels)}}
    tifffile.imwrite(name, np.stack(list(channels.values())), metadata=metadata, photometric="minisblack")


@pytest.fixture
def core(folder):
    """Slices of which the second lacks the darkest class."""
    (folder / "core").mkdir()
    for name, classes in {"a": BANDS, "b": BANDS.clip(2)}.items():
        tifffile.imwrite(f"core/{name}.tif", scene(classes), tile=(16, 16))


@pytest.mark.parametrize("options", ["-j 1", "--memory 0.0001", "--format gpkg -j 1"])
def test_a_class_has_one_number_in_every_image_and_a_row_where_it_is_absent(run, core, options):
    lines, _ = run(f"segment core -o out/ --classes --summary all.csv {options}")
    assert ["3 classes" in lines[0], "2 classes" in lines[1], "in tiles" in lines[0]] == [1, 1, "memory" in options]
    table = pd.read_csv("all.csv")
    assert (list(table["label"]), list(table["size"])) == ([1, 2, 3] * 2, [960, 1920, 960, 0, 2880, 960])
    assert_allclose(table["fraction"], table["size"] / BANDS.size, atol=0.005)
    assert table["fraction_error"].between(0, 0.02).all()
    if "gpkg" in options:
        parcels = geopandas.read_file("out/b-labels.gpkg")
        assert (list(parcels["label"]), list(parcels["mean"].round(-1))) == ([2, 3], [100, 150])
    else:
        assert_array_equal(tifffile.imread("out/b-labels.tif"), BANDS.clip(2))


def test_a_bad_image_does_not_stop_the_fit(run, core):
    Path("core/c.tif").write_bytes(Path("core/a.tif").read_bytes()[:4000])
    np.save("core/d.npy", np.where(BANDS == 1, np.inf, 0))
    np.save("core/e.npy", np.full(BANDS.shape, np.nan))
    lines, errors = run("segment core -o out/ --classes 3 --summary all.csv -j 1", status=1)
    assert (len(lines), len(errors), "every pixel is NaN" in lines[-1]) == (3, 2, True)
    assert_array_equal(tifffile.imread("out/a-labels.tif"), BANDS)


@pytest.mark.parametrize("kind", ["--classes", "--objects"])
def test_an_image_with_no_pixel_has_no_label(run, kind):
    np.save("void.npy", np.full(BANDS.shape, np.nan))
    assert "every pixel is NaN" in run(f"segment void.npy -o out.tif --table {kind}")[0][0]


def test_unlike_images_are_fitted_separately(run, core):
    np.save("core/colour.npy", np.dstack([scene(BANDS, seed) for seed in range(3)]))
    lines, [notice] = run("segment core -o out/ --classes 3 -j 1")
    assert (len(lines), "2 kinds of image" in notice) == (3, True)
    assert "share one fit" in run("segment core -o new/ --classes --save-fit fit.json -j 1", status=1)[1][0]


def test_the_least_size_holds_for_classes(run):
    specks = np.kron(np.random.default_rng(0).random((12, 20)) < 0.05, np.ones((4, 4), bool))
    np.save("b.npy", scene((BANDS == 2) ^ specks))
    run("segment b.npy -o out.tif --classes 2 --min-size 100")
    assert np.bincount(label(tifffile.imread("out.tif"), connectivity=1).ravel())[1:].min() >= 100


def test_a_saved_fit_of_classes_serves_the_command_and_python(run, core):
    run("segment core/a.tif -o a.tif --classes 3 --save-fit fit.json")
    assert isinstance(json.loads(Path("fit.json").read_text()), dict)
    run("segment core/b.tif -o b.tif --fit fit.json")
    assert_array_equal(tifffile.imread("b.tif"), BANDS.clip(2))
    assert_array_equal(skregion.load_fit("fit.json").predict(scene(BANDS.clip(2))), BANDS.clip(2))
    np.save("colour.npy", np.dstack([scene(BANDS)] * 3))
    np.save("volume.npy", np.stack([scene(BANDS)] * 6))
    for words, cause in {
        "colour.npy --fit fit.json": "it has 3 channels, but the fit is for 1 channel",
        "volume.npy --fit fit.json": "3 spatial axes",
        "a.png --fit fit.json --objects": "it is a fit of classes; leave out --objects",
        "a.png --fit fit.json --classes 2": "it has 3 classes",
        "a.png --fit a.png": "a.png: ",
        "a.png --classes --save-fit fit.json": "--overwrite",
    }.items():
        assert cause in run(f"segment {words} -o out.tif", status=1)[1][0]


def test_a_resumed_batch_applies_the_fit_that_it_saved(run, core):
    run("segment core/a.tif -o out/ --classes --save-fit fit.json")
    run("segment core/b.tif -o out/ --classes --save-fit fit.json --resume")
    assert_array_equal(tifffile.imread("out/b-labels.tif"), BANDS.clip(2))


def test_named_channels_are_matched_by_name(run):
    first, second = scene(BANDS), scene(4 - BANDS, 1) / 2
    save_named("a.ome.tif", Fe=first, Si=second)
    save_named("b.ome.tif", Si=second, Fe=first)
    save_named("c.ome.tif", Fe=first, Ca=second)
    run("segment a.ome.tif b.ome.tif -o out/ --classes 3 --save-fit fit.json -j 1")
    run("segment b.ome.tif -o b.tif --fit fit.json")
    assert (
        "(Fe, Ca), but the fit is for 2 channels (Fe, Si)" in run("segment c.ome.tif -o c.tif --fit fit.json", 1)[1][0]
    )
    run("segment c.ome.tif -o c.tif --fit fit.json --channel 0,1")
    for name in ("out/b.ome-labels.tif", "b.tif", "c.tif"):
        assert_array_equal(tifffile.imread(name), tifffile.imread("out/a.ome-labels.tif"))


def test_next_week_s_bands_may_have_other_file_names(run):
    for week in ("may", "june"):
        np.save(f"{week}-red.npy", scene(BANDS)), np.save(f"{week}-nir.npy", scene(4 - BANDS, 1) / 2)
    run("segment --stack may-red.npy may-nir.npy -o may.tif --classes 3 --save-fit fit.json")
    run("segment --stack june-red.npy june-nir.npy -o june.tif --fit fit.json")
    assert_array_equal(tifffile.imread("may.tif"), tifffile.imread("june.tif"))


@pytest.mark.parametrize("memory", ["-j 1", "--memory 0.0001"])
def test_strokes_give_the_classes_their_numbers(run, core, memory):
    strokes = np.zeros(BANDS.shape, np.uint8)
    strokes[10:20, 5:35], strokes[10:20, 65:75] = 7, 4
    tifffile.imwrite("b-strokes.tif", strokes, tile=(16, 16))
    _, [notice] = run(f"segment core -o out/ --examples b-strokes.tif {memory}")
    assert notice.endswith("b.tif.")
    assert_array_equal(tifffile.imread("out/b-labels.tif"), np.where(BANDS == 3, 4, 7))


def test_coloured_strokes_on_several_images(run, core, folder):
    (folder / "drawn").mkdir()
    for name, spans in {"a": {25: (255, 0, 0), 5: (0, 0, 255)}, "b": {65: (0, 128, 0)}}.items():
        strokes = np.zeros((*BANDS.shape, 3), np.uint8)
        for start, colour in spans.items():
            strokes[10:20, start : start + 10] = colour
        Image.fromarray(strokes).save(f"drawn/{name}.png")
    run("segment core -o out/ --examples drawn --table -j 1")
    assert_array_equal(tifffile.imread("out/a-labels.tif"), np.choose(BANDS - 1, [3, 1, 2]))
    assert list(pd.read_csv("out/a-labels.csv")["class"]) == ["#0000ff", "#008000", "#ff0000"]


@pytest.fixture
def fields():
    with rasterio.open("map.tif", "w", count=1, height=48, width=80, dtype="float32", **PLACE) as file:
        file.write(scene(BANDS), 1)
    boxes = [shapely.box(5e5 + x, 4e6 - 300, 5e5 + x + 100, 4e6 - 100) for x in (250, 50, 650, 5000)]
    columns = {"cover": ["water", "=crop", "town", "elsewhere"], "code": [30, 10, 20, 40]}
    return geopandas.GeoDataFrame(columns, geometry=boxes, crs=32633).to_crs(4326)


def test_polygons_name_the_classes_and_a_saved_fit_keeps_the_names(run, fields):
    fields.drop(columns="code").to_file("fields.gpkg")
    run("segment map.tif -o first.tif --examples fields.gpkg --save-fit fit.json")
    run("segment map.tif -o out.tif --fit fit.json --table")
    assert_array_equal(tifffile.imread("out.tif"), np.choose(BANDS - 1, [3, 1, 2]))
    assert list(pd.read_csv("out.csv")["class"]) == ["'=crop", "town", "water"]


def test_the_column_of_classes_is_never_guessed(run, fields):
    fields.to_file("fields.geojson")
    words = "segment map.tif -o out.tif --examples fields.geojson"
    assert "name one of cover, code with --class-column" in run(words, status=1)[1][0]
    run(f"{words} --class-column code")
    assert_array_equal(tifffile.imread("out.tif"), np.choose(BANDS - 1, [30, 10, 20]))
    fields[3:].to_file("far.gpkg")
    assert "two classes" in run("segment map.tif -o far.tif --examples far.gpkg --class-column code", status=1)[1][0]


def test_objects_are_fitted_once_and_the_fit_is_kept(run, folder, monkeypatch):
    (folder / "plate").mkdir()
    for k in range(3):
        tifffile.imwrite(f"plate/{k}.tif", noisy(discs(CENTRES[:k], 10), k))
    fit, sizes = skregion.ObjectSegmenter.fit, []
    monkeypatch.setattr(skregion.ObjectSegmenter, "fit", lambda s, x, y, **k: sizes.append(len(x)) or fit(s, x, **k))
    monkeypatch.setattr("skregion.cli._fitting.SAMPLE", {"object": 2})
    run("segment plate -o out/ --objects --counts n.csv --save-fit fit.json -j 1")
    run("segment plate -o again/ --fit fit.json --counts again.csv -j 1")
    assert (sizes, list(pd.read_csv("n.csv")["count"])) == ([2], [0, 1, 2])
    assert Path("again.csv").read_text() == Path("n.csv").read_text()


def test_objects_in_tiles_are_those_in_memory(run):
    tifffile.imwrite("b.tif", noisy(discs(CENTRES, 10)), tile=(16, 16), compression="zlib")
    run("segment b.tif -o whole.tif --objects")
    [line], _ = run("segment b.tif -o tiles.tif --objects --memory 0.0001 --table")
    assert "3 objects, in tiles" in line
    assert_array_equal(tifffile.imread("tiles.tif"), tifffile.imread("whole.tif"))


def test_a_diameter_may_be_a_length(run):
    np.save("b.npy", noisy(discs(CENTRES, 10)))
    assert "3 objects" in run("segment b.npy -o out.tif --diameter 10um --pixel-size 0.5um --save-fit fit.json")[0][0]
    assert skregion.load_fit("fit.json").diameter == 20


def test_options_for_regions_are_said_to_be_ignored(run):
    assert run("segment a.png -o out.tif --classes 2 --model gaussian")[1] == [
        "Ignoring --model: classes are not made from regions."
    ]
