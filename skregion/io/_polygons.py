"""Labels as polygons on the map."""

import io
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from .._extras import naming_extras
from ._calibration import Calibration
from ._pieces import as_frames, true_areas

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

#: GDAL's driver for each ending.
DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}
# The Earth's radius in metres.
_EARTH = 6.378e6
# Longer edges, in a map's unit, get more points before they are reprojected, which bends them.
_LONGEST_EDGE = 1000


def polygons(
    labels: Any,
    calibration: Calibration | None = None,
    image: Any = None,
    *,
    channel_axis: int | Literal["auto"] | None = "auto",
    channel_names: Sequence[str] | None = None,
) -> "GeoDataFrame":
    """Turn a plane of labels into polygons, with their measurements.

    The outlines follow the edges of the pixels. They are valid, keep their holes, and neighbours share their points, so
    that they leave no gaps and ``simplify_coverage`` can smooth them.

    Parameters
    ----------
    labels : 2-D array of int
        0 gets no polygon. A label in several pieces gets a multipolygon.
    calibration : Calibration, optional
        From `open_image`. Without a transform or ground control points, x and y count columns and rows.
    image : array_like, optional
        Adds the mean and deviation of each channel.
    channel_axis, channel_names
        As in `skregion.measure`.

    Returns
    -------
    geopandas.GeoDataFrame
        A row for each label, with the columns of `skregion.measure` in the unit of the pixel size, and the CRS.
        In longitude and latitude, areas and lengths are in metres.

    Raises
    ------
    ValueError
        If the labels are not a plane of integers from 0.
    ImportError
        Without the ``polygons`` extra.

    Examples
    --------
    >>> place = Calibration({"Y": 10, "X": 10}, "m", crs="EPSG:32633", transform=(10, 0, 5e5, 0, -10, 4e6))
    >>> parcels = polygons(np.array([[1, 1, 2], [1, 0, 2]]), place)
    >>> parcels["label"].tolist(), parcels.area.tolist(), parcels.crs.to_epsg()
    ([1, 2], [300.0, 200.0], 32633)
    """
    from .._measure.table import measure

    [labels] = as_frames(labels if hasattr(labels, "dtype") else np.asarray(labels))
    calibration = calibration or Calibration()
    check_polygons(labels.ndim)
    labels = labels.astype(np.uint8) if labels.dtype == bool else labels
    steps = calibration.on_ground(labels.shape).steps("YX")
    if image is None:
        table = measure(labels, labels, channel_axis=None, spacing=steps)
        del table["mean"], table["deviation"]
    else:
        table = measure(labels, image, channel_axis=channel_axis, spacing=steps, channel_names=channel_names)
    if steps:
        table["area"] = true_areas(labels, table, calibration)
    return with_geometry([labels], table, calibration)


def check_polygons(ndim: int) -> None:
    """Raise unless labels of `ndim` axes can be turned into polygons here."""
    if ndim != 2:
        raise ValueError(f"polygons need an image with two axes, not {ndim}; write the labels as TIFF")
    with naming_extras():
        import geopandas  # noqa: F401
        import rasterio  # noqa: F401


def with_geometry(frames: list[Any], table: Mapping[str, Any], calibration: Calibration) -> "GeoDataFrame":
    """Add their outlines to the table of the frames' labels, which lists each frame's in rising order."""
    import geopandas

    geometry = np.concatenate([_geometry(labels, calibration) for labels in frames])
    located = calibration.transform or calibration.gcps
    return geopandas.GeoDataFrame(dict(table), geometry=geometry, crs=(located and calibration.crs) or None)


def _geometry(labels: Any, calibration: Calibration) -> Any:
    import shapely

    from ._outlines import share_corners, trace

    outlines = trace(labels)
    if not len(outlines.labels):
        return np.empty(0, object)
    outlines = share_corners(outlines)
    points = np.column_stack(calibration.to_map(*(outlines.points.T[::-1] - 0.5)))
    pieces = shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (outlines.rings, outlines.pieces))
    pieces = shapely.orient_polygons(pieces)  # anticlockwise, as GeoJSON asks
    _, first, owner, counts = np.unique(outlines.labels, return_index=True, return_inverse=True, return_counts=True)
    return np.where(counts == 1, pieces[first], shapely.multipolygons(pieces, indices=owner))


def write_polygons(path: Path, table: "GeoDataFrame") -> None:
    """Write a GeoPackage, or GeoJSON in longitude and latitude. GDAL, which would interpret a name, never sees it."""
    driver, options = DRIVERS[path.suffix.lower()], {}
    if driver == "GeoJSON" and table.crs is not None:
        if not table.crs.geodetic_crs or abs(table.crs.ellipsoid.semi_major_metre / _EARTH - 1) > 0.01:
            raise ValueError("GeoJSON holds only longitudes and latitudes on Earth; write .gpkg for this CRS")
        table = table.set_geometry(table.segmentize(_LONGEST_EDGE)).to_crs(4326)
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": 12}
    plain = re.fullmatch(r"(?!gpkg|sqlite_|rtree_)\w[\w .-]*", path.stem, re.IGNORECASE)
    with io.BytesIO() as stream, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        table.to_file(stream, driver=driver, layer=path.stem if plain else "labels", **options)
        path.write_bytes(stream.getvalue())
