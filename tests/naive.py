"""Slow, obvious versions of what the package computes, as oracles for tiny images."""

import itertools
from collections import Counter

import numpy as np
import skimage.measure
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment


def pieces(values, included=True):
    """Number the face-connected pieces of equal integers from 1 in raster order, with 0 where not `included`."""
    codes = np.unique(values, return_inverse=True)[1].reshape(np.shape(values)) + 1
    labels = skimage.measure.label(np.atleast_1d((codes * included).squeeze()), connectivity=1)
    return labels.reshape(codes.shape)  # with an axis of length one, scikit-image leaves raster order


def assert_well_formed(labels, included):
    """Labels are intp, 0 just where excluded, and otherwise connected pieces numbered in raster order."""
    assert (labels.dtype, labels.shape) == (np.intp, included.shape)
    assert_array_equal(labels != 0, included)
    assert_array_equal(labels, pieces(labels, included))


def disagreement(first, second):
    """The share of pixels that differ under the best one-to-one matching of labels."""
    counts = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(counts, (first, second), 1)
    return 1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / first.size


def is_nested(finer, coarser):
    return len(set(zip(finer.flat, coarser.flat, strict=True))) == len(set(finer.flat))


def borders(labels, face_areas):
    """The length of the border between each pair of touching labels other than 0, the lower first."""
    lengths = Counter()
    for here, axis in itertools.product(np.ndindex(labels.shape), range(labels.ndim)):
        there = tuple(k + (a == axis) for a, k in enumerate(here))
        if there[axis] < labels.shape[axis] and 0 != labels[here] != labels[there] != 0:
            lengths[tuple(sorted((int(labels[here]), int(labels[there]))))] += face_areas[axis]
    return dict(lengths)


def totals(labels, stats):
    """The sums of (statistics, *spatial) over each label, with a row of zeros for label 0."""
    return np.array([stats[:, labels == label].sum(1) * (label > 0) for label in range(labels.max() + 1)])


def children(cell):
    """Index the children of a quadtree cell in the level below."""
    return tuple(slice(2 * k, 2 * k + 2) for k in cell)


def gaussian_cost(values, model):
    """The documented cost of whitened grey values under a fitted `Gaussian`."""
    _, floor, prior = model.settings
    n, m = len(values), len(values) * (1 + floor) + prior
    return m / 2 * np.log((n * np.var(values) + m - n) / m) if n else 0.0


@st.composite
def scenes(draw, max_side=7):
    """Labels from 0 to 3 on one to three axes, and noise of the same shape."""
    labels = draw(hnp.arrays(np.int32, hnp.array_shapes(max_dims=3, max_side=max_side), elements=st.integers(0, 3)))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    scrambled = rng.random(labels.shape) < draw(st.sampled_from([0, 0.3, 1]))
    return np.where(scrambled, rng.integers(0, 4, labels.shape, np.int32), labels), rng.normal(size=labels.shape)
