"""Scores of a label image against the true one.

All take ``(truth, labels)`` as scikit-learn's metrics do, so `sklearn.metrics.make_scorer` accepts them.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import skimage.metrics
from scipy import ndimage, sparse

from skregion._core.collection import one_each, paired
from skregion._core.graph import runs_of

from ._faces import border_faces
from ._matching import best_matching


def size_boundary_error(
    truth: Any, labels: Any, *, mask: Any = None, ignore_label: int | None = None, weight: float = 0.5
) -> float:
    r"""The paper's criterion, as reconstructed here: a weighted sum of a region-size and a boundary-length error.

    Parameters
    ----------
    truth, labels : array_like of int, or lists of arrays
        Label images of one shape. Lists give the mean over their images.
    mask : array_like of bool, or list of arrays, optional
        Only pixels where it is True count.
    ignore_label : int, optional
        Pixels with this label in `truth` do not count. By default 0 is a label like any other.
    weight : float, default 0.5
        The share of the size term, from 0 to 1.

    Returns
    -------
    float
        From 0 (perfect) to 1.

    Notes
    -----
    The paper names the two terms but gives no formula, and its source could not be found: these scores cannot be set
    beside those of its Figure 5. Regions are matched one to one for the greatest total overlap, and a region that is
    left over is paired with the empty set. Over all pairs :math:`(T, S)`,

    .. math::

        E = w \frac{\sum |T \triangle S|}{\sum |T| + |S|} + (1 - w) \frac{\sum |L(T) - L(S)|}{\sum L(T) + L(S)}

    where :math:`L` counts the pixel faces that a region shares with other regions. The symmetric difference makes a
    displaced region an error. The second term is 0 where neither image has a border.

    Examples
    --------
    >>> size_boundary_error([[1, 1, 2, 2]], [[7, 7, 7, 0]])
    0.125
    """
    if not 0 <= weight <= 1:
        raise ValueError(f"weight must be from 0 (boundary length alone) to 1 (size alone); got {weight}.")
    return _mean(functools.partial(_size_boundary_error, weight=weight), truth, labels, mask, ignore_label)


def misclassification(truth: Any, labels: Any, *, mask: Any = None, ignore_label: int | None = None) -> float:
    """The share of pixels that are wrong under the best one-to-one matching of regions.

    Parameters
    ----------
    truth, labels : array_like of int, or lists of arrays
        Label images of one shape. Lists give the mean over their images.
    mask : array_like of bool, or list of arrays, optional
        Only pixels where it is True count.
    ignore_label : int, optional
        Pixels with this label in `truth` do not count. By default 0 is a label like any other.

    Returns
    -------
    float
        From 0 (perfect) to 1.

    Examples
    --------
    >>> misclassification([[1, 1, 2, 2]], [[7, 7, 7, 0]])
    0.25
    """
    return size_boundary_error(truth, labels, mask=mask, ignore_label=ignore_label, weight=1)


def covering(truth: Any, labels: Any, *, mask: Any = None, ignore_label: int | None = None) -> float:
    """Each true region's best intersection over union with a found one, averaged with the true sizes as weights.

    Parameters
    ----------
    truth, labels : array_like of int, or lists of arrays
        Label images of one shape. Lists give the mean over their images.
    mask : array_like of bool, or list of arrays, optional
        Only pixels where it is True count.
    ignore_label : int, optional
        Pixels with this label in `truth` do not count. By default 0 is a label like any other.

    Returns
    -------
    float
        From 0 to 1 (perfect).

    Examples
    --------
    >>> covering([[1, 1, 2, 2]], [[7, 7, 7, 7]])
    0.5
    """
    return _mean(_covering, truth, labels, mask, ignore_label)


def object_f1(truth: Any, labels: Any, *, mask: Any = None) -> float:
    """How well objects are found: twice the matches, over the true and the found objects together.

    An object is matched if it overlaps a true one (IoU) by over one half. 0 is the background, and no object.

    Parameters
    ----------
    truth, labels, mask
        As for `misclassification`.

    Returns
    -------
    float
        From 0 to 1 (perfect), which is also the score where there are no objects and none are found.

    Examples
    --------
    >>> object_f1([[1, 1, 1, 0, 2, 2]], [[5, 5, 0, 0, 0, 7]])
    0.5
    """
    truths, founds = paired(truth, labels, "truth and labels")
    scores = []
    for true, found, valid in zip(truths, founds, one_each(mask, len(truths), "mask"), strict=True):
        a, b = checked_pair(true, found, valid, None)
        a, b = a * (np.asarray(true) != 0), b * (np.asarray(found) != 0)
        pairs = sparse.coo_array((np.ones(a.size), (a.ravel(), b.ravel()))).tocsr().tocoo()
        sizes_a, sizes_b = np.bincount(a.ravel()), np.bincount(b.ravel())
        matches = (pairs.row > 0) & (pairs.col > 0) & (3 * pairs.data > sizes_a[pairs.row] + sizes_b[pairs.col])
        count = np.count_nonzero(sizes_a[1:]) + np.count_nonzero(sizes_b[1:])
        scores.append(2 * matches.sum() / count if count else 1.0)
    return float(np.mean(scores))


def boundary_f(
    truth: Any, labels: Any, *, mask: Any = None, ignore_label: int | None = None, tolerance: float = 2
) -> float:
    """The harmonic mean of the precision and the recall of border pixels, those that face another region.

    Parameters
    ----------
    truth, labels : array_like of int, or lists of arrays
        Label images of one shape. Lists give the mean over their images.
    mask : array_like of bool, or list of arrays, optional
        Only pixels where it is True count.
    ignore_label : int, optional
        Pixels with this label in `truth` do not count. By default 0 is a label like any other.
    tolerance : float, default 2
        A border pixel is a hit if the other image has one within this many pixels. Hits need not be one to one.

    Returns
    -------
    float
        From 0 to 1 (perfect, as when neither image has a border).

    Examples
    --------
    >>> boundary_f([[1, 1, 2, 2]], [[7, 7, 7, 0]], tolerance=0)
    0.5
    """
    if not tolerance >= 0:
        raise ValueError(f"tolerance must be a distance in pixels, 0 or more; got {tolerance}.")
    return _mean(functools.partial(_boundary_f, tolerance=tolerance), truth, labels, mask, ignore_label)


def rand_error(truth: Any, labels: Any, *, mask: Any = None, ignore_label: int | None = None) -> float:
    """`skimage.metrics.adapted_rand_error`, but label 0 counts unless you say otherwise.

    Parameters
    ----------
    truth, labels : array_like of int, or lists of arrays
        Label images of one shape. Lists give the mean over their images.
    mask : array_like of bool, or list of arrays, optional
        Only pixels where it is True count.
    ignore_label : int, optional
        Pixels with this label in `truth` do not count. By default 0 is a label like any other.

    Returns
    -------
    float
        From 0 (perfect) to 1.

    Examples
    --------
    >>> rand_error([[0, 0, 1, 1]], [[1, 1, 1, 1]])
    0.5
    """
    return _mean(_rand_error, truth, labels, mask, ignore_label)


def variation_of_information(truth: Any, labels: Any, *, mask: Any = None, ignore_label: int | None = None) -> float:
    """The sum of the two conditional entropies from `skimage.metrics.variation_of_information`.

    Parameters
    ----------
    truth, labels : array_like of int, or lists of arrays
        Label images of one shape. Lists give the mean over their images.
    mask : array_like of bool, or list of arrays, optional
        Only pixels where it is True count.
    ignore_label : int, optional
        Pixels with this label in `truth` do not count. By default 0 is a label like any other.

    Returns
    -------
    float
        In bits; 0 is perfect.

    Examples
    --------
    >>> variation_of_information([[0, 0, 1, 1]], [[1, 1, 1, 1]])
    1.0
    """
    return _mean(_variation_of_information, truth, labels, mask, ignore_label)


def _mean(
    score: Callable[[np.ndarray, np.ndarray], float], truth: Any, labels: Any, mask: Any, ignore_label: int | None
) -> float:
    truths, found = paired(truth, labels, "truth and labels")
    images = zip(truths, found, one_each(mask, len(truths), "mask"), strict=True)
    return float(np.mean([score(*checked_pair(*image, ignore_label)) for image in images]))


def checked_pair(truth: Any, labels: Any, mask: Any, ignore_label: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Both images renumbered 1..K in raster order, with 0 for the pixels that do not count.

    Equal partitions become equal arrays, so not even a tie in the matching can depend on the labels' names.
    """
    shape = np.shape(truth)
    for name, other in [("labels", labels), ("mask", mask)]:
        if other is not None and np.shape(other) != shape:
            raise ValueError(f"{name} has shape {np.shape(other)} but truth has {shape}. Give arrays of one shape.")
    counted = ~(np.ma.getmaskarray(truth) | np.ma.getmaskarray(labels))
    if mask is not None:
        counted &= np.asarray(mask, bool)
    if ignore_label is not None:
        counted &= np.asarray(truth) != ignore_label
    if not shape or not counted.any():
        raise ValueError("No pixel is left to score. Give label images, and check mask and ignore_label.")
    return _renumbered(truth, counted, "truth"), _renumbered(labels, counted, "labels")


def _renumbered(labels: Any, counted: np.ndarray, name: str) -> np.ndarray:
    values = np.asarray(labels)[counted]
    whole = values.dtype.kind == "f" and np.all(np.isfinite(values) & (values == np.round(values)))
    if values.dtype.kind not in "biu" and not whole:
        raise ValueError(f"{name} must hold whole numbers, one for each region. Pass labels, not an image.")
    runs = runs_of(values)
    _, first, inverse = np.unique(runs.labels, return_index=True, return_inverse=True)
    result = np.zeros(counted.shape, np.intp)
    result[counted] = (np.argsort(np.argsort(first)) + 1)[inverse].repeat(np.diff(runs.bounds))
    return result


def _overlap(truth: np.ndarray, labels: np.ndarray) -> sparse.csr_array:
    """The number of pixels that each true region (row) shares with each found one (column)."""
    runs = runs_of((truth.astype(np.int64) << 32 | labels).ravel())
    counted = runs.labels != 0
    rows, columns = np.divmod(runs.labels[counted].astype(np.int64), 2**32)
    return sparse.coo_array((np.diff(runs.bounds)[counted], (rows - 1, columns - 1))).tocsr()


def _border_lengths(labels: np.ndarray) -> np.ndarray:
    return np.bincount(labels.ravel()[np.concatenate(border_faces(labels))], minlength=labels.max() + 1)[1:]


def _size_boundary_error(truth: np.ndarray, labels: np.ndarray, weight: float) -> float:
    rows, columns, shared = best_matching(_overlap(truth, labels))
    size_error = 1 - shared.sum() / np.count_nonzero(truth)
    true_lengths, lengths = _border_lengths(truth), _border_lengths(labels)
    total = true_lengths.sum() + lengths.sum()
    agreed = 2 * np.minimum(true_lengths[rows], lengths[columns]).sum()  # |a - b| = a + b - 2 min(a, b)
    return weight * size_error + (1 - weight) * (total - agreed) / max(total, 1)


def _covering(truth: np.ndarray, labels: np.ndarray) -> float:
    overlap = _overlap(truth, labels)
    true_sizes, sizes = overlap.sum(axis=1), overlap.sum(axis=0)
    unions = np.repeat(true_sizes, np.diff(overlap.indptr)) + sizes[overlap.indices] - overlap.data
    return np.average(np.maximum.reduceat(overlap.data / unions, overlap.indptr[:-1]), weights=true_sizes)


def _boundary_f(truth: np.ndarray, labels: np.ndarray, tolerance: float) -> float:
    true_border, border = np.zeros((2, *truth.shape), bool)
    true_border.flat[np.concatenate(border_faces(truth))] = True
    border.flat[np.concatenate(border_faces(labels))] = True
    if not (true_border.any() and border.any()):
        return float(true_border.any() == border.any())
    precision = np.mean(ndimage.distance_transform_edt(~true_border)[border] <= tolerance)
    recall = np.mean(ndimage.distance_transform_edt(~border)[true_border] <= tolerance)
    return 2 * precision * recall / (precision + recall) if precision else 0.0


def _rand_error(truth: np.ndarray, labels: np.ndarray) -> float:
    if np.array_equal(truth, labels):  # covers images of single-pixel regions, where the ratio is 0 / 0
        return 0.0
    with np.errstate(invalid="ignore"):  # precision or recall, which we drop, can be 0 / 0
        return skimage.metrics.adapted_rand_error(truth[truth > 0], labels[truth > 0], ignore_labels=())[0]


def _variation_of_information(truth: np.ndarray, labels: np.ndarray) -> float:
    return abs(skimage.metrics.variation_of_information(truth[truth > 0], labels[truth > 0]).sum())
