"""Burn the polygons of a file into labels on an image's grid."""

import functools
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import naming_extras
from ._calibration import Calibration
from ._image import RefusedError, Sliced, naming_damage

#: The endings of the files that hold polygons.
POLYGON_ENDINGS = (".gpkg", ".geojson", ".json", ".shp")
# The files that belong to a shapefile, and a GeoPackage's log of edits while a GIS has it open.
_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".gpkg-wal")


def burn_polygons(
    path: str | os.PathLike[str],
    shape: Sequence[int],
    calibration: Calibration | None = None,
    *,
    column: str | None = None,
    lazy: bool = False,
) -> tuple[Any, tuple[Any, ...]]:
    """Label the pixels whose centres lie in the polygons of a GeoPackage, GeoJSON file or shapefile.

    Parameters
    ----------
    path : path-like
        A file of one layer. Where shapes overlap, the later counts. Lines and points label the pixels on them.
    shape : tuple of int
        The image's spatial shape. Every slice of a volume gets the same labels.
    calibration : Calibration, optional
        The image's, to whose CRS the polygons are reprojected. Without a map, x and y count columns and rows.
    column : str, optional
        The column that holds each polygon's class. Without it, every polygon is labelled 1.
    lazy : bool
        Return a Dask array, which burns each chunk when it is needed.

    Returns
    -------
    labels : array of `shape`
        0 outside every polygon, and ``k + 1`` for ``classes[k]``.
    classes : tuple
        The values of `column` in rising order, whether or not they lie on this image; empty without a column.

    Examples
    --------
    >>> from skregion.io import polygons
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "a.geojson").write_text(polygons(np.array([[7, 0, 9]])).to_json())
    ...     burn_polygons(f"{folder}/a.geojson", (1, 3), column="label")
    (array([[1, 0, 2]], dtype=uint8), (7, 9))
    """
    path, calibration = Path(path), calibration or Calibration()
    with naming_extras():
        table = _read(path)
        if column is not None and column not in table:
            raise ValueError(f"{path.name} has no column {column!r}, only {', '.join(map(repr, table.columns))}")
        if column is not None and table[column].isna().any():
            raise ValueError(f"a shape in {path.name} has no {column!r}; give it one, or delete it")
        classes, index = np.unique(np.zeros(len(table)) if column is None else table[column], return_inverse=True)
        values = (index + 1).astype(np.min_scalar_type(len(classes)))
        burn = functools.partial(_burn, _in_pixels(table, calibration, path), values, shape)
        burnt = Sliced(tuple(shape), values.dtype, burn)
        labels = burnt.lazily((8, 2048, 2048)[-len(shape) :]) if lazy else burnt[(slice(None),) * len(shape)]
    return labels, () if column is None else tuple(classes.tolist())


def _read(path: Path) -> Any:
    import geopandas

    with tempfile.TemporaryDirectory() as folder:  # under a plain name, which GDAL cannot take for an archive's
        copy = shutil.copyfile(path, Path(folder, f"shapes{path.suffix.lower()}"))
        for part in (path.with_suffix(ending) for each in _PARTS for ending in (each, each.upper())):
            if part.is_file():
                shutil.copyfile(part, copy.with_suffix(part.suffix.lower()))
        with naming_damage(f"{path.name} is no file of polygons, or"):
            if len(layers := geopandas.list_layers(copy).dropna()["name"].tolist()) != 1:
                raise RefusedError(f"{path.name} must have one layer of shapes, but has {layers}")
            table = geopandas.read_file(copy, layer=layers[0])
    return table[~(table.geometry.isna() | table.geometry.is_empty)]


def _in_pixels(table: Any, calibration: Calibration, path: Path) -> Any:
    """The shapes, with x and y counted in pixels from the image's top left corner."""
    import shapely

    located = calibration.transform or calibration.gcps
    if located and calibration.crs and table.crs:
        table = table.to_crs(calibration.crs)
    elif not located and (calibration.rpcs or (table.crs and path.suffix.lower() not in (".geojson", ".json"))):
        # GeoJSON always claims longitude and latitude, even when it holds a microscope's pixels.
        raise ValueError(f"{path.name} lies on a map, but the image has no transform or control points to place it")
    shapes = table.geometry.to_numpy()
    if calibration.transform:
        matrix, corner = np.hsplit(np.reshape(calibration.transform, (2, 3)), [2])
        if calibration.geographic:  # a grid may count longitudes beyond 180 degrees
            shapes = np.stack([table.translate(turn).to_numpy() for turn in (-360, 0, 360)], axis=1)
        return shapely.transform(shapes, lambda points: np.linalg.solve(matrix, points.T - corner).T)
    if calibration.gcps:
        with calibration._warp() as warp:
            return shapely.transform(shapes, lambda points: np.column_stack(warp.rowcol(*points.T, op=float)[::-1]))
    return shapes


def _burn(shapes: Any, values: Any, shape: Sequence[int], index: tuple[slice, ...]) -> Any:
    import rasterio.features
    import shapely

    *slices, rows, columns = (range(n)[span] for n, span in zip(shape, index, strict=True))
    left, top, right, bottom = np.moveaxis(shapely.bounds(shapes), -1, 0)
    near = np.nonzero((right >= columns.start) & (left <= columns.stop) & (bottom >= rows.start) & (top <= rows.stop))
    plane = np.zeros((len(rows), len(columns)), values.dtype)
    if len(near[0]) and plane.size:
        corner = rasterio.Affine.translation(columns.start, rows.start)
        rasterio.features.rasterize(zip(shapes[near], values[near[0]], strict=True), out=plane, transform=corner)
    return np.broadcast_to(plane, (*map(len, slices), *plane.shape))
