"""Files that versions 0.1.0 and 0.2.0 wrote, from the labels below, open whole."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import rasterio
import roifile
from numpy.testing import assert_array_equal

from skregion.io import Calibration, burn_polygons, open_image
from skregion.io._read import open_beside
from tests.io.reading import all_frames

FOLDER = Path(__file__).parent / "released"
LABELS = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("name", ["imagej.tif", "ome.tif", "labels.zarr"])
def test_volumes_in_time(name):
    assert_array_equal([image for image, _ in all_frames(FOLDER / name)], [LABELS, LABELS])
    assert open_image(FOLDER / name).calibration == Calibration({"Z": 2, "Y": 0.5, "X": 0.25}, "um")


@pytest.mark.parametrize(("name", "frames"), [("map-film.tif", LABELS), ("map-tiled.tif", LABELS[:1] * 10**4)])
def test_maps(name, frames):
    assert_array_equal([image for image, _ in all_frames(FOLDER / name)], frames)
    calibration = open_image(FOLDER / name).calibration
    assert calibration.transform == (10, 0, 5e5, 0, -20, 4e6)
    assert rasterio.CRS.from_wkt(calibration.crs).to_epsg() == 32633


@pytest.mark.parametrize("ending", [".nii.gz", ".nrrd", ".ome.zarr", ".zarr", ".tif"])
def test_scans_of_0_2_open_and_lie_on_their_image(ending):
    file, scan = (open_image(FOLDER / "0.2" / f"labels{each}") for each in (ending, ".nii.gz"))
    assert_array_equal([image for image, _ in all_frames(open_beside(file.path, scan))], [LABELS, LABELS])
    assert (file.holds_labels, file.calibration.steps("ZYX"), file.calibration.unit) == (True, (2, 0.5, 0.25), "mm")
    if ending in (".nii.gz", ".nrrd"):
        assert (file.calibration.origin, file.calibration.direction) == ((5, 6, 7), (-1, 0, 0, 0, -1, 0, 0, 0, 1))


@pytest.mark.parametrize("name", ["map.tif", "map.zarr"])
def test_maps_and_polygons_of_0_2(tmp_path, name):
    """Its GeoJSON is in the map's own CRS."""
    file = open_image(FOLDER / "0.2" / name)
    assert_array_equal(all_frames(file)[0][0], LABELS[0])
    (tmp_path / "map.gpkg").write_bytes(gzip.decompress((FOLDER / "0.2" / "map.gpkg.gz").read_bytes()))
    for path in tmp_path / "map.gpkg", FOLDER / "0.2" / "map.geojson":
        assert_array_equal(burn_polygons(path, (3, 4), file.calibration, column="label")[0], LABELS[0])


def test_outlines_in_pixels_of_0_2():
    assert_array_equal(burn_polygons(FOLDER / "0.2" / "pixels.geojson", (3, 4), column="label")[0], LABELS[0])
    corners = {int(roi.name): (roi.top, roi.left) for roi in roifile.roiread(FOLDER / "0.2" / "rois.zip")}
    assert corners == {label: divmod(label, 4) for label in range(1, 12)}
