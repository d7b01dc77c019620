"""Seeding, creeping and merging on tiny images."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skregion._core import graph as regions
from skregion._engine import creep, merge, quadtree, seed
from tests import naive


def graph_of(level):
    runs = regions.connect(level.grid, level.labels)
    return level.grid.inside(runs.paint()), regions.describe(level, runs, np.ones(len(level.grid.shape)))


def difference_of_means(graph, names=None):
    sizes, totals = graph.table[graph.pairs, 0], graph.table[graph.pairs, 1]
    return abs(np.diff(totals / sizes).ravel())


@given(naive.scenes(), st.floats(0.1, 2))
def test_merging_leaves_no_weak_border_and_loses_no_pixel(make_level, scene, limit):
    level = make_level(*scene)
    labels, graph = graph_of(level)
    merges = merge.merge(graph, difference_of_means, limit)
    merged = merges.lookup[labels].astype(np.intp)
    naive.assert_well_formed(merged, labels != 0)
    assert len(merges.order) == labels.max() - merged.max()
    assert_allclose(merges.graph.table, naive.totals(merged, level.grid.inside(level.stats)), atol=1e-9)
    for a, b in naive.borders(merged, np.ones(3)):
        assert abs(scene[1][merged == a].mean() - scene[1][merged == b].mean()) >= limit - 1e-9


@given(naive.scenes(max_side=4))
def test_under_a_slow_bar_the_weakest_border_goes_first(make_level, scene):
    labels, graph = graph_of(make_level(*scene))
    values, names, bar = scene[1], np.arange(labels.max() + 1), 0
    for pair in merge.merge(graph, difference_of_means, np.inf, start=1e-12, growth=1 + 1e-9).order:
        now = names[labels]
        strengths = {
            (a, b): abs(values[now == a].mean() - values[now == b].mean()) for a, b in naive.borders(now, [1] * 3)
        }
        low, high = sorted(names[pair])
        bar = max(bar, min(strengths.values()))  # it never falls, though a merge may weaken other borders
        assert strengths[low, high] <= bar + 1e-6
        names[names == high] = low
    assert not naive.borders(names[labels], [1] * 3)


@given(naive.scenes())
def test_creeping_lowers_the_cost_and_keeps_the_table_true(make_level, problems, scene):
    before, values = scene[0], 3 * scene[1]
    level, problem = make_level(before, values), problems[before.ndim]
    stats = level.grid.inside(level.stats)
    table = naive.totals(before, stats)
    moves = creep.creep(problem.rules(), level, table, np.ones(before.ndim), 0.0, np.inf)
    after = level.grid.inside(level.labels)
    assert_array_equal(after != 0, before != 0)
    assert_allclose(table, [stats[:, after == label].sum(1) for label in range(len(table))], atol=1e-9)
    old, new = (sum(naive.gaussian_cost(values[x == k], problem.model) for k in (1, 2, 3)) for x in (before, after))
    assert new < old if moves else new == old
    assert np.sum(after != before) <= moves <= creep.MOST_MOVES * before.size


@pytest.mark.parametrize("shape", [(40,), (9, 40), (5, 6, 40)], ids=str)
def test_a_misplaced_border_creeps_home(make_level, problems, shape):
    columns = np.indices(shape)[-1]
    truth, start = 1 + (columns >= 20), 1 + (columns >= 14)
    level = make_level(start, np.random.default_rng(0).normal(12.0 * truth))
    table = naive.totals(start, level.grid.inside(level.stats))
    creep.creep(problems[len(shape)].rules(), level, table, np.ones(len(shape)), 1.0, np.inf)
    assert_array_equal(level.grid.inside(level.labels), truth)


def test_cells_under_the_magic_number_stay(make_level, problems):
    columns = np.indices((32, 32))[1]
    start = 1 + (columns >= 16)
    level = make_level(start, np.random.default_rng(0).normal(0.3 * start))
    table = naive.totals(start, level.grid.inside(level.stats))
    assert creep.creep(problems[2].rules(), level, table, np.ones(2), 0.0, 1.0) == 0
    assert creep.creep(problems[2].rules(), level, table, np.ones(2), 0.0, np.inf) > 0


@given(naive.scenes(max_side=9), st.integers(0, 99))
def test_seeds_are_the_leaves_of_the_tree(make_level, scene, draw):
    included, rng = scene[0] != 0, np.random.default_rng(draw)
    levels = quadtree.build(make_level(included, scene[1]), 2)
    splits = [rng.random(level.grid.size) < 0.6 for level in levels[1:]]
    low, high = (level.grid.inside(split) for level, split in zip(levels[1:], splits, strict=True))
    seed.plant(levels, splits)
    labels, leaves = levels[0].grid.inside(levels[0].labels), set()
    for pixel in np.argwhere(included):
        height = 2 if not high[*pixel // 4] else 1 if not low[*pixel // 2] else 0
        leaves.add((labels[*pixel], (height, *pixel >> height)))
    assert_array_equal(labels != 0, included)
    assert len(leaves) == len({label for label, _ in leaves}) == len({leaf for _, leaf in leaves})


@pytest.mark.parametrize("ndim", [1, 2, 3])
def test_pruning_splits_down_to_a_bright_pixel_and_little_else(make_level, problems, ndim):
    shape, spot = (2 ** (12 // ndim),) * ndim, (11,) * ndim
    values = np.random.default_rng(0).normal(size=shape)
    values[spot] = 1000
    levels = quadtree.build(make_level(np.ones(shape, bool), values))
    seed.plant(levels, seed.prune(problems[ndim].rules(), levels, 2.0))
    labels = levels[0].grid.inside(levels[0].labels)
    assert np.sum(labels == labels[spot]) == 1
    assert len(np.unique(labels)) < 2 * (quadtree.TOP_CELLS**ndim + len(levels) * 2**ndim)


@pytest.mark.parametrize("centre", list(itertools.product((15, 16), (2, 31, 40))), ids=str)
def test_a_window_is_sown_on_a_spot_wherever_it_lies(make_level, problems, centre):
    rows, columns = np.indices((64, 64))
    spot = np.hypot(rows - centre[0], columns - centre[1]) < 1.5
    level = make_level(np.ones((64, 64), bool), np.random.default_rng(0).normal(5.0 * spot))
    rules, stats = problems[2].rules(), level.grid.inside(level.stats)
    table = naive.totals(np.ones((64, 64), int), stats)
    table = seed.sow(rules, level, table, seed.scan(rules, [level], table)[0])
    assert_array_equal(level.grid.inside(level.labels), 1 + spot)
    assert_allclose(table, naive.totals(1 + spot, stats))
