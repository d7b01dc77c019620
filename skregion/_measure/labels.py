"""Check label images, and find which label of one holds each label of another."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.image import Crop
from .._tiling.tiling import Runner, Tiling


def check_labels(labels: Any, name: str) -> None:
    if labels.dtype.kind not in "iu":
        remedy = "skimage.measure.label(mask)" if labels.dtype == bool else "labels.astype(int)"
        raise TypeError(f"{name} has dtype {labels.dtype}; pass integers, such as {remedy}")


def check_shape(labels: Any, name: str, shape: tuple[int, ...]) -> None:
    if tuple(labels.shape) != shape:
        raise ValueError(f"{name} has shape {labels.shape}; it must have the image's spatial shape, {shape}")


def read_labels(labels: Any, name: str) -> NDArray[Any]:
    """Labels in memory, with 0 where they were masked."""
    labels = np.ma.filled(labels.compute() if hasattr(labels, "compute") else np.asanyarray(labels), 0)
    check_labels(labels, name)
    if labels.min(initial=0) < 0:
        raise ValueError(f"{name} holds negative values; number the objects from 1, with 0 for the background")
    return labels


def as_column(labels: NDArray[Any]) -> NDArray[Any]:
    return labels.astype(np.intp if np.can_cast(labels.dtype, np.intp) else labels.dtype)


def find_parents(labels: Any, parents: Any, run: Runner) -> NDArray[Any]:
    """For each label in rising order, the parent that holds most of its pixels, or 0 if more lie outside any."""
    jobs = [(Crop(parents[tile.core], None, labels[tile.core]),) for tile in Tiling(labels.shape).tiles]
    child, parent, pixels = _sum_pairs(*map(np.concatenate, zip(*run(_overlaps, jobs), strict=True)))
    order = np.lexsort((parent, parent == 0, -pixels, child))  # a tie goes to the lowest parent but 0
    return as_column(parent[order][np.unique(child[order], return_index=True)[1]])


def _overlaps(crop: Crop) -> tuple[NDArray[Any], ...]:
    child, parent = np.ma.filled(crop.init, 0).ravel(), read_labels(crop.data, "parents").ravel()
    starts = np.flatnonzero(np.append(True, (child[1:] != child[:-1]) | (parent[1:] != parent[:-1])))
    lengths, kept = np.diff(starts, append=len(child)), child[starts] != 0
    return _sum_pairs(child[starts[kept]], parent[starts[kept]], lengths[kept])


def _sum_pairs(child: NDArray[Any], parent: NDArray[Any], pixels: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    order = np.lexsort((parent, child))
    child, parent, first = child[order], parent[order], np.ones(len(order), bool)
    first[1:] = (child[1:] != child[:-1]) | (parent[1:] != parent[:-1])
    return child[first], parent[first], np.add.reduceat(pixels[order], np.flatnonzero(first))
