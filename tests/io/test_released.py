"""Files that version 0.1.0 wrote, from the labels below, open whole."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

from skregion.io import Calibration, open_image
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
