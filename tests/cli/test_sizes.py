"""Areas, units and places in the tables, and options that take sizes or polygons."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

import skregion
from skregion.cli._units import size
from tests.cli.scene import IMAGE, TRUTH

GRIDS = {
    "square": ("EPSG:32633", (10, 0, 5e5, 0, -10, 4e6)),
    "sheared": ("EPSG:32633", (10, 6, 5e5, 0, -10, 4e6)),
    "degrees": ("EPSG:4326", (1e-4, 0, 15, 0, -1e-4, 55)),
    "continent": ("EPSG:4326", (0.5, 0, 0, 0, -0.5, 70)),
}


def save_map(grid, name="a.tif"):
    crs, transform = GRIDS[grid]
    place = {"crs": crs, "transform": rasterio.Affine(*transform), "tiled": True, "blockxsize": 16, "blockysize": 16}
    with rasterio.open(name, "w", count=1, height=48, width=64, dtype="uint8", **place) as file:
        file.write(IMAGE, 1)


@pytest.mark.parametrize("grid", GRIDS)
def test_areas_are_true_and_centroids_are_on_the_map(run, grid):
    save_map(grid)
    run("segment a.tif -o a.gpkg --table --summary all.csv")
    parcels = geopandas.read_file("a.gpkg")
    outlines = parcels.geometry.to_numpy()
    areas = parcels.segmentize(0.1).to_crs(6933).area if parcels.crs.is_geographic else parcels.area  # of equal area
    for table in (parcels, pd.read_csv("a.csv"), pd.read_csv("all.csv")):
        assert_allclose(table["area"], areas, rtol=1e-4)
        assert_allclose(table["equivalent_diameter_area"], np.sqrt(4 * areas / np.pi), rtol=1e-4)
        assert_allclose(table[["map_x", "map_y"]], shapely.get_coordinates(shapely.centroid(outlines)), rtol=1e-9)
        assert (set(table["unit"]), set(table["crs"])) == ({"m"}, {GRIDS[grid][0]})


def test_lengths_in_longitude_and_latitude_are_in_metres(run):
    save_map("degrees")
    run("segment a.tif -o out.tif --table")
    # 20 rows of 11.13 m and 30 columns of 6.40 m; a rectangle's ellipse has axes of 2 / sqrt(3) of its sides
    lengths = pd.read_csv("out.csv").loc[1, ["axis_major_length", "axis_minor_length"]].astype(float)
    assert_allclose(lengths, 2 / np.sqrt(3) * np.array([222.6, 192.0]), rtol=0.003)


def test_a_table_without_a_pixel_size_is_in_pixels(run):
    run("segment a.png -o out.tif --table")
    assert pd.read_csv("out.csv").iloc[:, -1].to_dict() == {0: "pixel", 1: "pixel"}


@pytest.mark.parametrize(
    ("word", "power", "unit", "expected"),
    [
        ("0.5ha", 2, "m", 5000),
        ("1acre", 2, "ft", 43560),
        ("20um2", 2, "um", 20),
        ("20 µm²", 2, "nm", 2e7),
        ("1e-2km^2", 2, "m", 1e4),
        ("1mL", 3, "mm", 1000),
        ("2ul", 3, "mm", 2),
        ("1cm3", 3, "mm", 1000),
        ("8um", 1, "nm", 8000),
        ("50", 3, "", 50),
    ],
)
def test_units(word, power, unit, expected):
    assert size(word).in_pixels("--size", power, 1, unit) == expected


# The rectangle has 600 pixels: 6 ha of 10 m, and 4.27 ha at 55 degrees north.
@pytest.mark.parametrize(
    ("grid", "kept", "joined"),
    [("square", "6ha", "60001m2"), ("sheared", "6ha", "6.01ha"), ("degrees", "4.2ha", "4.3ha")],
)
def test_a_least_size_as_an_area(run, grid, kept, joined):
    save_map(grid)
    assert "2 regions" in run(f"segment a.tif -o kept.tif --min-size {kept}")[0][0]
    assert "1 region," in run(f"segment a.tif -o joined.tif --min-size {joined}")[0][0]


def test_a_least_size_as_a_volume(run):
    np.save("b.npy", np.random.default_rng(0).normal(80 * np.stack([TRUTH] * 5), 5))
    words = "segment b.npy -o out.tif --overwrite --pixel-size 2,1,1mm --min-size"
    assert "2 regions" in run(f"{words} 6mL")[0][0]
    assert "1 region," in run(f"{words} 6.01mL")[0][0]
    assert "is an area, but this image needs a volume" in run(f"{words} 6mm2", status=1)[1][0]


@pytest.mark.parametrize("scale", ["", "--pixel-size 2"])
def test_an_area_needs_a_pixel_size_with_a_unit(run, scale):
    assert "give --pixel-size" in run(f"segment a.png -o out.tif --min-size 20um2 {scale}", status=1)[1][0]


@pytest.mark.parametrize("words", ["--min-size 0.5", "--min-size 0,5ha", "--min-size 3cows", "--probability 2"])
def test_wrong_sizes(run, words):
    with pytest.raises(SystemExit, match="2"):
        run(f"segment a.png -o out.tif {words}")


@pytest.mark.parametrize("memory", ["", "--memory 0.0005"], ids=["whole", "in tiles"])
@pytest.mark.parametrize("name", ["farm.gpkg", "farm.geojson", "farm.shp"])
def test_a_mask_of_polygons_in_another_crs(run, name, memory):
    save_map("square")
    geopandas.GeoSeries([shapely.box(5e5 + 50, 4e6 - 400, 5e5 + 600, 4e6)], crs=32633).to_crs(4326).to_file(name)
    run(f"segment a.tif -o out.tif --mask {name} {memory}")
    expected = np.zeros_like(TRUTH)
    expected[:40, 5:60] = TRUTH[:40, 5:60]
    assert_array_equal(tifffile.imread("out.tif"), expected)


@pytest.mark.parametrize("probability", [0, 0.5, 1])
def test_a_probability_cuts_the_tree(run, probability):
    run(f"segment a.png -o out.tif --probability {probability}")
    assert_array_equal(tifffile.imread("out.tif"), skregion.analyze(IMAGE).cut(probability=probability))
