"""From one field's files to what its tools open."""

import geopandas
import nibabel
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.shutil
import roifile
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tests.cli.scene import IMAGE, TRUTH, assert_measures, names

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}


def save_map(name, bands, **options):
    with rasterio.open(name, "w", count=len(bands), height=48, width=64, dtype="uint8", **PLACE | options) as file:
        file.write(np.array(bands))


@pytest.mark.parametrize("memory", ["", "--memory 0.0005"], ids=["whole", "in tiles"])
@pytest.mark.parametrize("name", ["parcels.gpkg", "parcels.geojson"])
def test_stacked_bands_become_parcels(run, name, memory):
    for band, values in {"B03": IMAGE, "B04": IMAGE[::-1, ::-1] // 64 + 9}.items():
        save_map(f"{band}.jp2", [values], nodata=0, reversible=True, quality=100, blockxsize=32, blockysize=32)
    [line], errors = run(f"segment --stack B03.jp2 B04.jp2 --channel B03 -o {name} --table {memory}")
    assert ("in tiles" in line, errors) == (bool(memory), [])
    parcels = geopandas.read_file(name)
    assert (parcels.crs.to_epsg(), list(parcels["label"])) == (32633 if name.endswith("gpkg") else 4326, [1, 2])
    parcels = parcels.to_crs(32633)
    assert_allclose(parcels.geometry[1].bounds, (5e5 + 200, 4e6 - 300, 5e5 + 500, 4e6 - 100), rtol=1e-12)
    assert_allclose(parcels["area"], parcels.area)
    assert_allclose(parcels["mean-B03"], [IMAGE[label == TRUTH].mean() for label in (1, 2)])
    table = pd.read_csv("parcels.csv")
    assert_allclose(table[["mean-1", "mean-B04"]].T, [parcels["mean-B04"]] * 2)


def test_geojson_is_in_degrees_where_it_cannot_name_the_crs(run):
    save_map("a.tif", [IMAGE], crs="+proj=laea +lat_0=10 +lon_0=20 +x_0=5e5 +y_0=4e6 +datum=WGS84")
    run("segment a.tif -o a.geojson")
    parcels = geopandas.read_file("a.geojson")
    assert parcels.crs.to_epsg() == 4326
    assert_allclose(parcels.total_bounds[[0, 3]], [20, 10])


def test_frames_of_polygons_and_none_at_all(run):
    np.save("film.npy", [IMAGE, np.full(IMAGE.shape, np.nan), IMAGE])
    np.save("void.npy", [np.full(IMAGE.shape, np.nan)])
    _, errors = run("segment film.npy void.npy --axes TYX -o out/ --format gpkg --rois --summary all.csv")
    assert not errors
    assert list(geopandas.read_file("out/film-labels.gpkg")["frame"]) == [0, 0, 2, 2]
    assert geopandas.read_file("out/void-labels.gpkg").empty
    assert [roi.name for roi in roifile.roiread("out/film-labels.zip")] == ["1-t1", "2-t1", "1-t3", "2-t3"]


def test_a_scan_s_labels_lie_on_it(run, folder):
    affine, volume = np.array([[0, 0, 2, 5], [-1, 0, 0, 6], [0, 1, 0, 7], [0, 0, 0, 1]]), np.stack([TRUTH] * 8)
    noisy = np.random.default_rng(0).normal(80 * volume, 5).astype("f4")
    nibabel.save(nibabel.Nifti1Image(noisy.T, affine), "head.nii.gz")
    nibabel.save(nibabel.Nifti1Image(volume.T, affine), "brain.nii")
    run("segment head.nii.gz --mask brain.nii -o out/ --table")
    assert names(folder / "out") == ["head-labels.csv", "head-labels.nii.gz"]
    labels, table = nibabel.load("out/head-labels.nii.gz"), pd.read_csv("out/head-labels.csv")
    assert_array_equal(labels.affine, affine)
    assert_array_equal(labels.get_fdata().T, volume)
    assert_array_equal(table["area"], 2 * table["size"])
    for size in ("4,1,1", "0.4,0.1,0.1cm"):
        run(f"segment head.nii.gz -o thick.nii --overwrite --pixel-size {size}")
        assert_allclose(nibabel.load("thick.nii").affine, affine @ np.diag([1, 1, 2, 1]), rtol=1e-6)
    nibabel.save(nibabel.Nifti1Image(volume.T, affine @ np.diag([-1, 1, 1, 1])), "mirrored.nii")
    _, [error] = run("segment head.nii.gz --mask mirrored.nii -o other.nii", status=1)
    assert "another position" in error


def test_a_raster_s_own_files_are_never_replaced(run):
    save_map("b.tif", [IMAGE])
    rasterio.shutil.copy("b.tif", "b.vrt", driver="VRT")
    _, [error] = run("segment b.vrt -o b.tif --overwrite", status=1)
    assert "would change an input" in error


def test_ome_zarr_labels_serve_as_starting_labels(run):
    run("segment a.png -o a.ome.zarr --pixel-size 0.5um")
    assert_array_equal(zarr.load("a.ome.zarr/0"), TRUTH)
    run("segment a.png -o b.tif --init a.ome.zarr --mask a.ome.zarr --table")
    assert_measures(pd.read_csv("b.csv"), IMAGE, TRUTH)


def test_the_line_says_that_an_unnamed_axis_became_depth(run):
    np.save("stack.npy", [IMAGE] * 6)
    [line], _ = run("segment stack.npy -o a.tif")
    assert "unnamed axis 0 taken as depth" in line


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("clear.png", "every pixel is transparent"),
        ("nodata.tif", "every pixel is nodata"),
        ("nan.npy", "every pixel is NaN"),
        ("a.png --mask nodata.tif", "every pixel is 0 in the --mask"),
        ("nodata.tif --memory 0.0005", "every pixel is nodata"),
    ],
)
def test_the_line_says_why_everything_was_excluded(run, words, cause):
    Image.fromarray(np.dstack([IMAGE, 0 * IMAGE])).save("clear.png")
    save_map("nodata.tif", [0 * IMAGE], nodata=0, tiled=True, blockxsize=16, blockysize=16)
    np.save("nan.npy", np.full((8, 8), np.nan))
    [line], _ = run(f"segment {words} -o out.tif --table --overlay")
    assert "0 regions" in line
    assert cause in line
    assert not tifffile.imread("out.tif").any()
