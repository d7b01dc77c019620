"""Trace the outlines of labels along the edges of their pixels."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
import rasterio.features
from numpy.typing import NDArray
from rasterio.windows import Window

from ._pieces import blocks
from ._raster import opened

# The side, in pixels, of the blocks in which labels that are not in memory are copied for GDAL.
_BLOCK = 2048


class Outlines(NamedTuple):
    """Closed rings, grouped into connected pieces, each of which has its outer ring first and then its holes."""

    points: NDArray[np.int64]  #: rows of (x, y), counted from the top left corner of the image
    rings: NDArray[np.intp]  #: where each ring begins among the points, and where the last ends
    pieces: NDArray[np.intp]  #: where each piece begins among the rings, and where the last ends
    labels: NDArray[np.int64]  #: of each piece, in rising order


def trace(labels: Any) -> Outlines:
    """Outline every label but 0 of a plane."""
    traced = sorted(
        ((int(label), shape["coordinates"]) for shape, label in _shapes(labels) if label), key=lambda x: x[0]
    )
    rings = [ring for _, piece in traced for ring in piece]
    return Outlines(
        np.array([point for ring in rings for point in ring], np.int64).reshape(-1, 2),
        np.cumsum([0, *map(len, rings)]),
        np.cumsum([0, *(len(piece) for _, piece in traced)]),
        np.array([label for label, _ in traced], np.int64),
    )


def _as_int32(labels: Any) -> Any:
    labels = np.asarray(labels)
    if not 0 <= labels.min() <= labels.max() < 2**31:
        raise ValueError("labels must lie from 0 to 2**31 - 1 to be outlined; number them anew")
    return labels.astype(np.int32)


def _shapes(labels: Any) -> Iterator[tuple[Any, float]]:
    if isinstance(labels, np.ndarray):
        yield from rasterio.features.shapes(_as_int32(labels), mask=labels > 0)
        return
    height, width = labels.shape
    layout = {"driver": "GTiff", "tiled": True, "compress": "deflate", "bigtiff": "yes", "dtype": "int32"}
    with tempfile.TemporaryDirectory() as folder:
        with opened(Path(folder, "labels.tif"), "w", width=width, height=height, count=1, **layout) as copy:
            for block in blocks(labels.shape, (_BLOCK, _BLOCK)):
                copy.write(_as_int32(labels[block]), 1, window=Window.from_slices(*block))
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
