"""Seeding, creeping and merging on tiny images."""

import itertools

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skregion._core import graph as regions
from skregion._regions.engine import basins, creep, merge, published, quadtree, windows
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
    moves = creep.creep(problem.rules(), level, table, np.ones(before.ndim), creep.Manner(0.0, np.inf))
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
    creep.creep(problems[len(shape)].rules(), level, table, np.ones(len(shape)), creep.Manner(1.0, np.inf))
    assert_array_equal(level.grid.inside(level.labels), truth)


def test_cells_under_the_magic_number_stay(make_level, problems):
    columns = np.indices((32, 32))[1]
    start = 1 + (columns >= 16)
    level = make_level(start, np.random.default_rng(0).normal(0.3 * start))
    table = naive.totals(start, level.grid.inside(level.stats))
    assert creep.creep(problems[2].rules(), level, table, np.ones(2), creep.Manner(0.0, 1.0)) == 0
    assert creep.creep(problems[2].rules(), level, table, np.ones(2), creep.Manner(0.0, np.inf)) > 0


@given(naive.scenes(max_side=9), st.integers(0, 99))
def test_seeds_are_the_leaves_of_the_tree(make_level, scene, draw):
    included, rng = scene[0] != 0, np.random.default_rng(draw)
    levels = quadtree.build(make_level(included, scene[1]), 2)
    splits = [rng.random(level.grid.size) < 0.6 for level in levels[1:]]
    low, high = (level.grid.inside(split) for level, split in zip(levels[1:], splits, strict=True))
    published.plant(levels, splits)
    labels, leaves = levels[0].grid.inside(levels[0].labels), set()
    for pixel in np.argwhere(included):
        height = 2 if not high[*pixel // 4] else 1 if not low[*pixel // 2] else 0
        leaves.add((labels[*pixel], (height, *pixel >> height)))
    assert_array_equal(labels != 0, included)
    assert len(leaves) == len({label for label, _ in leaves}) == len({leaf for _, leaf in leaves})


def relief_of(make_level, labels, values):
    level = make_level(labels, values)
    return level, basins.relief_of(level.grid, level.labels, level.stats[1:2].astype(np.float32))


def basins_of(make_level, labels, values):
    level, relief = relief_of(make_level, labels, values)
    return level.grid.inside(basins.basins(level.grid, level.labels, relief)).astype(np.intp)


@pytest.mark.parametrize("shape", [(9,), (7, 8), (4, 5, 6)], ids=str)
def test_the_relief_is_scipys(make_level, shape):
    smooth = values = np.random.default_rng(0).normal(size=shape)
    level, relief = relief_of(make_level, np.ones(shape, bool), values)
    for axis in range(len(shape)):
        smooth = scipy.ndimage.correlate1d(smooth, [0.25, 0.5, 0.25], axis, mode="nearest")
    slopes = [scipy.ndimage.correlate1d(smooth, [-0.5, 0, 0.5], axis, mode="nearest") for axis in range(len(shape))]
    assert_allclose(level.grid.inside(relief.smooth[0]), smooth, atol=1e-6)
    assert_allclose(level.grid.inside(relief.slope), np.linalg.norm(slopes, axis=0), atol=1e-6)


@given(naive.scenes())
def test_basins_divide_the_regions_whichever_way_they_are_flipped(make_level, scene):
    found = basins_of(make_level, *scene)
    naive.assert_well_formed(found, scene[0] != 0)
    assert naive.is_nested(found, scene[0])
    assert_array_equal(naive.pieces(basins_of(make_level, *(x[::-1] for x in scene))[::-1], found > 0), found)


def test_a_blurred_edge_has_one_border_at_its_steepest(make_level):
    values = np.tile(1000 * np.tanh((np.arange(30) - 11.5) / 3), (8, 1))
    assert_array_equal(basins_of(make_level, np.ones(values.shape, bool), values), 1 + (values > 0))


@given(naive.scenes(), st.integers(0, 99))
def test_merging_does_not_depend_on_the_regions_numbers(make_level, scene, draw):
    labels, graph = graph_of(make_level(*scene))
    shuffle = np.append(0, 1 + np.random.default_rng(draw).permutation(labels.max())).astype(np.int32)
    plain, shuffled = (merge.merge(g, difference_of_means).lookup for g in (graph, regions.rename(graph, shuffle)))
    assert_array_equal(naive.pieces(shuffled[shuffle[labels]], labels > 0), plain[labels])


@pytest.mark.parametrize("centre", list(itertools.product((15, 16), (2, 31, 40))), ids=str)
def test_a_window_is_sown_on_a_spot_wherever_it_lies(make_level, problems, centre):
    rows, columns = np.indices((64, 64))
    spot = np.hypot(rows - centre[0], columns - centre[1]) < 1.5
    level = make_level(np.ones((64, 64), bool), np.random.default_rng(0).normal(5.0 * spot))
    rules, stats = problems[2].rules(), level.grid.inside(level.stats)
    table = naive.totals(np.ones((64, 64), int), stats)
    table = windows.sow(rules, level, table, windows.scan(rules, [level], table)[0])
    assert_array_equal(level.grid.inside(level.labels), 1 + spot)
    assert_allclose(table, naive.totals(1 + spot, stats))
