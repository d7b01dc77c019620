"""Region tables for what no single `Segmentation` covers: a series in time, and an image in tiles."""

from __future__ import annotations

from typing import Any

import numpy as np


def join_frames(tables: list[dict[str, Any]]) -> dict[str, Any]:
    """Stack the tables of several frames, after a column that counts them from 0."""
    if len(tables) == 1:
        return tables[0]
    frame = np.repeat(np.arange(len(tables)), [len(table["label"]) for table in tables])
    return {"frame": frame} | {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def tiled_regions(image: Any, labels: Any) -> dict[str, Any]:
    """Measure size, mean and deviation, a chunk at a time, from a Dask image with channels last and Zarr labels."""
    import dask
    import dask.array as da

    image = image.rechunk({image.ndim - 1: -1})
    blocks = zip(image.to_delayed().flat, da.from_zarr(labels, chunks=image.chunks[:-1]).to_delayed().flat, strict=True)
    parts = dask.compute(*(dask.delayed(_measure)(*pair) for pair in blocks))
    label, size, mean, scatter = _pool(*(np.concatenate(column) for column in zip(*parts, strict=True)))
    table = {"label": label, "size": size.astype(np.int64)}
    for name, columns in (("mean", mean.T), ("deviation", np.sqrt(scatter.T / size))):
        table |= {name: columns[0]} if len(columns) == 1 else {f"{name}-{i}": each for i, each in enumerate(columns)}
    return table


def _measure(image: Any, labels: Any) -> tuple[Any, ...]:
    included = labels > 0
    values = image[included].astype(np.float64)
    return _pool(labels[included], np.ones(len(values)), values, np.zeros_like(values))


def _pool(labels: Any, size: Any, mean: Any, scatter: Any) -> tuple[Any, ...]:
    """Join the groups of pixels that share a label. Scatter is the sum of squares about a group's own mean."""
    label, group = np.unique(labels, return_inverse=True)

    def total(columns: Any) -> Any:
        return np.stack([np.bincount(group, column) for column in columns.T], axis=-1)

    pooled_size = np.bincount(group, size)
    pooled_mean = total(size[:, None] * mean) / pooled_size[:, None]
    return label, pooled_size, pooled_mean, total(scatter + size[:, None] * (mean - pooled_mean[group]) ** 2)
