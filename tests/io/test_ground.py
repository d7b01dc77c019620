"""True areas, map coordinates, and polygons burnt into labels."""

import geopandas
import numpy as np
import pyproj
import pytest
import shapely

from skregion.io import Calibration, burn_polygons, polygons
from skregion.io._calibration import from_transform, from_vectors
from skregion.io._pieces import true_areas

LABELS = np.kron([[1, 1, 0], [2, 3, 3], [2, 0, 1]], np.ones((4, 5), int))
SHEARED = from_transform((10, 6, 5e5, 0, -10, 4e6), "EPSG:32633")
CORNERS = tuple((r, c, 5e5 + 10 * c + r, 4e6 - 10 * r, 0) for r in (0, 12) for c in (0, 15))


def test_a_sheared_pixel_has_the_area_of_its_parallelogram():
    assert SHEARED.pixel_area() == pytest.approx(100)
    assert SHEARED.to_map(1, 2) == (5e5 + 25 + 9, 4e6 - 15)
    tilted = from_vectors(np.array([[0.5, 0, 0], [0, 0.5, 1], [0, 0, 2]]), (0, 0, 0), "mm")
    assert (tilted.pixel_area("ZYX"), tilted.pixel_area("YX")) == pytest.approx((0.5, 0.25))
    assert Calibration().pixel_area() is None


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:4267", "EPSG:4979", "+proj=longlat +R=3396190"])
@pytest.mark.parametrize(
    "transform", [(1e-4, 0, 15, 0, -1e-4, 55), (1, 0, 200, 0, -1, 85), (0.1, 0.03, 5, 0.02, -0.1, -40)]
)
def test_areas_in_longitude_and_latitude_are_those_on_the_ellipsoid(crs, transform):
    place, geod = from_transform(transform, crs), pyproj.CRS(crs).get_geod()
    table = polygons(LABELS, place)
    expected = [geod.geometry_area_perimeter(each)[0] for each in table.geometry.values.segmentize(transform[0] / 9)]
    np.testing.assert_allclose(true_areas(LABELS, table, place), expected, rtol=1e-4)
    steps = [geod.line_length(*place.to_map(*ends)) for ends in (([5, 6], [7, 7]), ([5.5, 5.5], [6.5, 7.5]))]
    np.testing.assert_allclose(place.on_ground(LABELS.shape).steps("YX"), steps, rtol=1e-4)


@pytest.mark.parametrize("ending", [".gpkg", ".geojson", ".shp"])
@pytest.mark.parametrize("place", [SHEARED, Calibration(crs="EPSG:32633", gcps=CORNERS), Calibration()])
@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_burning_undoes_outlining_from_any_crs_under_any_name(tmp_path, ending, place):
    table = polygons(LABELS, place)[["label", "geometry"]].assign(cover=["wood", "crop", "wood"])
    (table.to_crs(4326) if place.crs else table).to_file(tmp_path / f"a{ending}")
    for part in list(tmp_path.iterdir()):
        part.rename(part.with_stem("a!b.zip"))
    path = tmp_path / f"a!b.zip{ending}"
    labels, classes = burn_polygons(path, LABELS.shape, place, column="cover")
    assert classes == ("crop", "wood")
    np.testing.assert_array_equal(labels, np.array([0, 2, 1, 2])[LABELS])
    np.testing.assert_array_equal(burn_polygons(path, (2, *LABELS.shape), place)[0], [LABELS > 0] * 2)
    with pytest.raises(ValueError, match="no column 'kind'"):
        burn_polygons(path, LABELS.shape, place, column="kind")


def test_a_huge_grid_is_burnt_a_chunk_at_a_time_and_may_count_longitudes_to_360(tmp_path):
    geopandas.GeoSeries([shapely.box(-10, 10, -9.99, 10.005)], crs=4326).to_file(tmp_path / "a.gpkg")
    world = from_transform((0.001, 0, 0, 0, -0.001, 90), "EPSG:4326")
    labels, _ = burn_polygons(tmp_path / "a.gpkg", (180_000, 360_000), world, lazy=True)
    assert labels[79_000:81_000, 349_000:351_000].sum().compute() == 50
    with pytest.raises(ValueError, match="lies on a map"):
        burn_polygons(tmp_path / "a.gpkg", (4, 4))
