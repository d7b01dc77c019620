"""Outline labels along the edges of their pixels: as polygons on the map, or as ROIs for Fiji."""

import io
import itertools
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._extras import naming_extras
from ._calibration import Calibration
from ._pieces import as_frames, blocks, true_areas
from ._staging import staged

#: GDAL's driver for each ending.
DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON"}
# The Earth's radius in metres.
_EARTH = 6.378e6
# Longer edges, in a map's unit, get more points before they are reprojected, which bends them.
_LONGEST_EDGE = 1000
# The side, in pixels, of the blocks in which labels that are not in memory are copied for GDAL.
_BLOCK = 2048
# ImageJ stores a polygon's points as signed 16-bit numbers. A shape's are floats, and serve beyond this coordinate.
_LARGEST_POINT = 2**15 - 1
# The commands in the path of a shape, as Java numbers them.
_MOVE, _LINE, _CLOSE = 0, 1, 4


def polygons(
    labels: Any,
    calibration: Calibration | None = None,
    image: Any = None,
    *,
    channel_axis: int | Literal["auto"] | None = "auto",
    channel_names: Sequence[str] | None = None,
) -> Any:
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


def with_geometry(frames: list[Any], table: Mapping[str, Any], calibration: Calibration) -> Any:
    """Add their outlines to the table of the frames' labels, which lists each frame's in rising order."""
    import geopandas

    geometry = np.concatenate([_geometry(labels, calibration) for labels in frames])
    located = calibration.transform or calibration.gcps
    return geopandas.GeoDataFrame(dict(table), geometry=geometry, crs=(located and calibration.crs) or None)


def _geometry(labels: Any, calibration: Calibration) -> Any:
    import shapely

    if not len((outlines := trace(labels)).labels):
        return np.empty(0, object)
    points, rings, starts, owners = share_corners(outlines)
    points = np.column_stack(calibration.to_map(*(points.T[::-1] - 0.5)))
    pieces = shapely.orient_polygons(shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, starts)))
    _, first, owner, counts = np.unique(owners, return_index=True, return_inverse=True, return_counts=True)
    return np.where(counts == 1, pieces[first], shapely.multipolygons(pieces, indices=owner))


def write_polygons(path: Path, table: Any) -> None:
    """Write a GeoPackage, or GeoJSON in longitude and latitude. GDAL, which would interpret a name, never sees it."""
    driver, options = DRIVERS[path.suffix.lower()], {}
    if driver == "GeoJSON" and table.crs is not None:
        if not table.crs.geodetic_crs or abs(table.crs.ellipsoid.semi_major_metre / _EARTH - 1) > 0.01:
            raise ValueError("GeoJSON holds only longitudes and latitudes on Earth; write .gpkg for this CRS")
        table = table.set_geometry(table.segmentize(_LONGEST_EDGE)).to_crs(4326)
        options = {"RFC7946": "YES", "COORDINATE_PRECISION": 12}
    plain = re.fullmatch(r"(?!gpkg|sqlite_|rtree_)\w[\w .-]*", path.stem, re.IGNORECASE)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of a table without a CRS
        table.to_file(stream := io.BytesIO(), driver=driver, layer=path.stem if plain else "labels", **options)
    path.write_bytes(stream.getvalue())


class Outlines(NamedTuple):
    """Closed rings, grouped into connected pieces, each of which has its outer ring first and then its holes."""

    points: NDArray[np.int64]  #: rows of (x, y), counted from the top left corner of the image
    rings: NDArray[np.intp]  #: where each ring begins among the points, and where the last ends
    pieces: NDArray[np.intp]  #: where each piece begins among the rings, and where the last ends
    labels: NDArray[np.int64]  #: of each piece, in rising order


def trace(labels: Any) -> Outlines:
    """Outline every label but 0 of a plane."""
    traced = sorted(((int(k), shape["coordinates"]) for shape, k in _shapes(labels) if k), key=lambda each: each[0])
    rings = [ring for _, piece in traced for ring in piece]
    points = np.array([point for ring in rings for point in ring], np.int64).reshape(-1, 2)
    starts = np.cumsum([0, *map(len, rings)]), np.cumsum([0, *(len(piece) for _, piece in traced)])
    return Outlines(points, *starts, np.array([label for label, _ in traced], np.int64))


def _as_int32(labels: Any) -> Any:
    labels = np.asarray(labels)
    if not 0 <= labels.min() <= labels.max() < 2**31:
        raise ValueError("labels must lie from 0 to 2**31 - 1 to be outlined; number them anew")
    return labels.astype(np.int32)


def _shapes(labels: Any) -> Iterator[tuple[Any, float]]:
    import rasterio.features

    from ._raster import opened

    if isinstance(labels, np.ndarray):
        yield from rasterio.features.shapes(_as_int32(labels), mask=labels > 0)
        return
    layout = {"driver": "GTiff", "tiled": True, "compress": "deflate", "bigtiff": "yes", "dtype": "int32"}
    layout |= {"height": labels.shape[0], "width": labels.shape[1]}
    with tempfile.TemporaryDirectory() as folder:
        with opened(Path(folder, "labels.tif"), "w", count=1, **layout) as copy:
            for block in blocks(labels.shape, (_BLOCK, _BLOCK)):
                copy.write(_as_int32(labels[block]), 1, window=rasterio.windows.Window.from_slices(*block))
        with opened(Path(folder, "labels.tif")) as copy:
            yield from rasterio.features.shapes(rasterio.band(copy, 1))


def share_corners(outlines: Outlines) -> Outlines:
    """Give a ring a point wherever another ring has a corner on it, so that neighbours have the very same edges."""
    points, rings = outlines.points, outlines.rings
    steps = np.diff(points, axis=0, append=points[-1:])
    steps[rings[1:] - 1] = 0  # a ring's last point leads nowhere
    counts = np.maximum(abs(steps).sum(axis=1), 1)
    starts = np.cumsum(counts) - counts
    # Every pixel corner along each edge, as one number.
    weights = np.array([1, points[:, 0].max(initial=0) + 1])
    along = np.arange(counts.sum()) - np.repeat(starts, counts)
    walked = np.repeat(points @ weights, counts) + along * np.repeat(np.sign(steps) @ weights, counts)
    kept = np.isin(walked, points @ weights)
    before = np.concatenate([[0], np.cumsum(kept)])
    rows, columns = np.divmod(walked[kept], weights[1])
    return outlines._replace(points=np.column_stack([columns, rows]), rings=before[np.append(starts, len(kept))[rings]])


def write_rois(path: str | os.PathLike[str], labels: Any, *, overwrite: bool = False) -> None:
    """Write the outlines of labels as a set for the ROI Manager of ImageJ and Fiji.

    Each ROI holds exactly its label's pixels, holes left out, and is named by its label. In a volume or a series in
    time, a label has one on each plane where it occurs, named like ``7-z3`` or ``7-t2``, with ImageJ's numbers from 1.

    Parameters
    ----------
    path : path-like
        A name that ends in ``.zip``.
    labels : array, or list of arrays
        As for `write_labels`. 0 gets no ROI.
    overwrite : bool
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import roifile, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_rois(f"{folder}/cells.zip", np.array([[1, 0, 2]]))
    ...     [roi.name for roi in roifile.roiread(f"{folder}/cells.zip")]
    ['1', '2']
    """
    path, frames = Path(path), as_frames(labels)
    if path.suffix.lower() != ".zip":
        raise ValueError(f"cannot write ROIs to {path.name}; end the name in .zip")
    with naming_extras(), staged(path, overwrite) as draft:
        import roifile

        roifile.roiwrite(draft, _all_rois(frames), mode="w")


def _all_rois(frames: list[Any]) -> Iterator[Any]:
    timed, deep = len(frames) > 1, frames[0].ndim == 3
    for t, frame in enumerate(frames, 1):
        planes = (frame[z] for z in range(frame.shape[0])) if deep else [frame if frame.ndim == 2 else frame[:][None]]
        for z, plane in enumerate(planes, 1):
            # A stack with one axis beyond the plane has one position, and a hyperstack one for each axis.
            place = {"c_position": 1, "z_position": z, "t_position": t} if timed or deep else {}
            place |= {"position": max(z, t)} if timed != deep else {}
            yield from _rois(plane, f"-t{t}" * timed + f"-z{z}" * deep, place)


def _rois(plane: Any, suffix: str, place: dict[str, Any]) -> Iterator[Any]:
    from roifile import ROI_TYPE, ImagejRoi

    points, rings, pieces, labels = trace(plane)
    present, first = np.unique(labels, return_index=True)
    for label, (start, stop) in zip(present, itertools.pairwise(pieces[[*first, -1]]), strict=True):
        own = [points[a : b - 1] for a, b in itertools.pairwise(rings[start : stop + 1])]
        corners = points[rings[start] : rings[stop]]
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        roi = ImagejRoi(name=f"{label}{suffix}", left=left, top=top, right=right, bottom=bottom, **place)
        if len(own) == 1 and max(right, bottom, len(corners)) <= _LARGEST_POINT:
            roi.roitype, roi.n_coordinates = ROI_TYPE.TRACED, len(own[0])
            roi.integer_coordinates = (own[0] - (left, top)).astype(np.int32)
        else:
            paths = [np.append(np.column_stack([[_MOVE] + [_LINE] * (len(ring) - 1), ring]), _CLOSE) for ring in own]
            commands = np.concatenate(paths, dtype=np.float32)
            roi.roitype, roi.multi_coordinates, roi.shape_roi_size = ROI_TYPE.RECT, commands, len(commands)
        yield roi
