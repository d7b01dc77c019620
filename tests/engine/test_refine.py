"""Chains of cracks, the curves through them, and what refinement makes of a misplaced border."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from numpy.testing import assert_allclose, assert_array_equal

from skregion._core import graph as regions
from skregion._core.grid import grid_of
from skregion._regions.engine import chains, curves, refine
from tests import naive


@given(hnp.arrays(np.int32, hnp.array_shapes(min_dims=2, max_dims=2, max_side=5), elements=st.integers(0, 3)))
def test_chains_hold_each_crack_once(blocks):
    labels = np.kron(blocks, np.ones((chains.SHORTEST,) * 2, np.int32))
    grid = grid_of(labels.shape)
    flat = grid.pad(labels)
    found = chains.trace(grid, flat)
    pairs = np.repeat(found.pairs, np.diff(found.bounds), axis=0)
    assert Counter(map(tuple, pairs.tolist())) == naive.borders(labels, np.ones(2))
    assert_array_equal(np.c_[flat[found.cells], flat[found.cells + found.steps[found.sides]]], pairs)
    assert len(set(zip(found.cells, found.sides, strict=True))) == len(pairs)


def test_an_island_has_a_closed_chain_and_a_cape_an_open_one():
    labels = np.ones((9, 12), np.int32)
    labels[:3, 1:4], labels[4:7, 6:10] = 2, 3
    found = chains.trace(grid_of(labels.shape), grid_of(labels.shape).pad(labels))
    assert (found.closed.tolist(), np.diff(found.bounds).tolist()) == ([False, True], [9, 14])


def fitted(points, noise):
    points = points @ [1, 1j]
    curve = curves.Curves(np.array([0, len(points)]), np.array([False]), points, np.empty_like(points))
    curves.fit(curve, np.array([noise]))
    return np.c_[points.real, points.imag]


@pytest.mark.parametrize("nodes", [4, 5, 7, 30, 700])
def test_the_fit_lies_between_two_penalised_least_squares(nodes):
    points, third = np.random.default_rng(nodes).normal(size=(nodes, 2)), np.diff(np.eye(nodes), 3, axis=0)
    widths = curves.FINEST * 2.0 ** np.arange(curves.SCALES)
    coarsest = widths[widths * curves.LEAST_OPEN < nodes].max()
    for noise, width in (0.0, curves.FINEST), (1e12, coarsest):
        assert_allclose(
            fitted(points, noise), np.linalg.solve(np.eye(nodes) + width**6 * third.T @ third, points), atol=1e-5
        )


def test_a_clear_corner_survives_and_noise_does_not():
    corner = np.c_[np.arange(-60.0, 61), np.abs(np.arange(-60.0, 61))]
    errors = np.hypot(*(fitted(corner + np.random.default_rng(0).normal(0, 0.3, corner.shape), 0.3) - corner).T)
    assert errors[60] < 1
    assert np.median(errors) < 0.2


def test_a_staircase_becomes_the_slanted_line(make_level, problems):
    rows, columns = np.indices((64, 64))
    truth = 1 + (columns > 20 + 0.37 * rows)
    blocky = truth[1::4, 1::4].repeat(4, 0).repeat(4, 1)
    level = make_level(blocky, np.random.default_rng(0).normal(2.0 * truth))
    table = regions.totals(regions.runs_of(level.labels), level.stats)
    refine.refine(problems[2].rules(), level, table, 1.0)
    assert np.sum(level.grid.inside(level.labels) != truth) < np.sum(blocky != truth) / 4
