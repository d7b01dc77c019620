"""No name is interpreted or makes a format fail, and GeoJSON is in longitude and latitude."""

import json
import os
import shutil
import struct
import sys
import zlib

import geopandas
import netCDF4
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skregion.io import burn_polygons, open_image, polygons, write_labels
from skregion.io._calibration import from_transform
from skregion.io._polygons import write_polygons
from tests.io.reading import only_frame

LABELS = np.kron([[1, 1, 0], [2, 3, 3]], np.ones((4, 5), "u1"))
PLACE = from_transform((10, 0, 5e5, 0, -10, 4e6), "EPSG:32633")
NAMES = ["a!b", "a.zip!b", "=a;b", "-(1) a", "gpkg_a", "a#b%20[c]{d}'", "細胞", pytest.param("a" * 245, id="long")]
if sys.platform == "linux":
    NAMES += ['zip:a::"b"?c*\\', "a\nb", pytest.param(os.fsdecode(b"caf\xe9"), id="latin-1")]


@pytest.mark.parametrize("name", NAMES)
def test_any_name_of_a_file_and_its_folder(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    os.mkdir(name)
    endings = [".tif", ".zarr", ".ome.zarr", ".nii.gz", ".nrrd"]
    for ending in endings:
        write_labels(f"{name}/{name}{ending}", LABELS, calibration=PLACE)
        assert_array_equal(only_frame(f"{name}/{name}{ending}")[0], LABELS)
    assert open_image(f"{name}/{name}.tif").calibration.transform == PLACE.transform
    for ending in ".gpkg", ".geojson":
        write_polygons(path := tmp_path / name / f"{name}{ending}", polygons(LABELS, PLACE))
        assert_array_equal(burn_polygons(path, LABELS.shape, PLACE, column="label")[0], LABELS)
    with netCDF4.Dataset("a.nc", "w") as file:
        file.createVariable("v", "u1", (file.createDimension("y", 8), file.createDimension("x", 15)))[:] = LABELS
    assert_array_equal(only_frame(shutil.move("a.nc", f"{name}/{name}.nc"))[0], LABELS)
    assert os.listdir() == [name]
    assert sorted(os.listdir(name)) == sorted(name + ending for ending in [*endings, ".gpkg", ".geojson", ".nc"])


@pytest.mark.parametrize("crs", ["EPSG:32633", "+proj=utm +zone=33 +ellps=intl", "+proj=utm +zone=17 +ellps=clrk66"])
def test_geojson_is_in_longitude_and_latitude(tmp_path, crs):
    table = polygons(LABELS, from_transform(PLACE.transform, crs))
    write_polygons(tmp_path / "a.geojson", table)
    assert "crs" not in json.loads((tmp_path / "a.geojson").read_text())
    assert_allclose(geopandas.read_file(tmp_path / "a.geojson").bounds, table.to_crs(4326).bounds, atol=1e-9, rtol=0)


def test_geojson_follows_long_edges_and_is_cut_at_the_antimeridian(tmp_path):
    wide = from_transform((100, 0, 6e5, 0, -100, 7e6), "EPSG:32660")
    write_polygons(tmp_path / "a.geojson", polygons(np.ones((10, 1500), int), wide))
    [shape] = geopandas.read_file(tmp_path / "a.geojson").geometry
    assert (len(shape.geoms), shape.bounds[0], shape.bounds[2]) == (2, -180, 180)
    assert burn_polygons(tmp_path / "a.geojson", (10, 1500), wide)[0].all()


def test_geojson_cannot_hold_another_planet(tmp_path):
    with pytest.raises(ValueError, match=r"write \.gpkg"):
        write_polygons(
            tmp_path / "a.geojson", polygons(LABELS, from_transform(PLACE.transform, "+proj=eqc +R=3396190"))
        )


@pytest.mark.parametrize(("kind", "samples"), [(0, 1), (4, 2), (2, 3), (6, 4)])
@pytest.mark.parametrize("dtype", ["u1", ">u2"])
def test_an_interlaced_png(tmp_path, kind, samples, dtype):
    pixels = np.random.default_rng(0).integers(1, np.iinfo(dtype).max, (9, 11, samples)).astype(dtype)
    passes = [(0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4), (2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)]
    rows = b"".join(b"\0" + row.tobytes() for y, dy, x, dx in passes for row in pixels[y::dy, x::dx])
    header = struct.pack(">IIBBBBB", 11, 9, 8 * pixels.itemsize, kind, 0, 0, 1)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    body = b"".join(struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each)) for each in chunks)
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    assert_array_equal(only_frame(tmp_path / "a.png")[0], pixels[..., : samples - (kind > 3)].squeeze())
