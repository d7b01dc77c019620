"""What the judge is shown, against slow and obvious versions."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from skregion._core import graph as regions
from skregion._regions.engine.basins import relief_of
from skregion._regions.judge import features, network, sums
from tests import naive

AREAS = np.array([1.0, 2.5, 0.25])


def described(make_level, labels, values, corner=5, small=False):
    level = make_level(naive.pieces(labels, labels != 0), values)
    relief = relief_of(level.grid, level.labels, level.stats[1:2].astype(np.float32))
    runs, areas = regions.runs_of(level.labels), AREAS[: labels.ndim]
    window = tuple(slice(corner, corner + n) for n in labels.shape)
    graph = regions.describe(level, runs, areas)
    return level, relief, sums.with_sums(graph, level.grid, runs, relief, areas, window, small)


@given(naive.scenes(max_side=10))
def test_a_regions_sums(make_level, scene):
    level, relief, graph = described(make_level, *scene, small=True)
    signal, smooth, slope = (level.grid.inside(x).astype(float) for x in (*relief.signal, *relief.smooth, relief.slope))
    at = np.indices(signal.shape) + 5
    planes = [
        signal**2,
        slope,
        1 / (slope + sums.LEAST_SLOPE),
        (signal - smooth) ** 2,
        0 * signal,
        0 * signal,
        *at,
        *at**2,
        signal,
        *signal * at,
    ]
    expected = naive.totals(level.grid.inside(level.labels), np.array(planes))
    expected[1:, sums.PATCHES] = 1
    assert_allclose(graph.table[:, 3:-1], expected, 1e-5, 1e-5)
    assert_allclose(graph.table[1:, -1], graph.table[1:, 1] ** 2 / graph.table[1:, 0], 1e-5, 1e-5)


def test_the_patches_of_a_large_region(make_level):
    """Three by three patches of 10 x 10 pixels, whose means are 0 to 8."""
    values = np.arange(9.0).reshape(3, 3).repeat(10, 0).repeat(10, 1) + np.resize([1, -1], (30, 30))
    row = described(make_level, np.ones((30, 30), int), values)[2].table[1]
    assert row[3 + sums.PATCHES] == 9
    assert row[-1] == 100 * sum(mean**2 for mean in range(9))


@given(naive.scenes(max_side=10))
def test_a_borders_profile(make_level, scene):
    level, relief, graph = described(make_level, *scene)
    labels, signal, smooth = (level.grid.inside(x) for x in (level.labels, *relief.signal, *relief.smooth))
    expected = {pair: np.zeros((2, 4)) for pair in naive.borders(labels, AREAS)}
    for here, axis, way in itertools.product(np.ndindex(labels.shape), range(labels.ndim), (1, -1)):
        line = (*here[:axis], slice(None), *here[axis + 1 :])
        own, across = here[axis], here[axis] - way
        if 0 <= across < labels.shape[axis] and 0 != labels[here] != (other := labels[line][across]) != 0:
            for k, depth in enumerate(sums.DEPTHS):
                deeper = np.clip(here[axis] + way * depth, 0, labels.shape[axis] - 1)
                own = deeper if labels[line][deeper] else own
                value = AREAS[axis] * (signal if k < 2 else smooth)[line][own]
                expected[min(labels[here], other), max(labels[here], other)][int(labels[here] > other), k] += value
    for pair, row in zip(graph.pairs.tolist(), graph.sums, strict=True):
        assert_allclose(row[1:].reshape(2, -1)[:, sums.PROFILE :], expected[tuple(pair)], 1e-5, 1e-5)


def shown(graph, ndim):
    layout = sums.Layout(3, ndim, 1)
    summary, rows = features.summarise(graph, layout), np.arange(len(graph.pairs))
    return features.features(graph, rows, np.ones(len(rows)), summary, layout, 1.0, (False,) * 2).T


@given(naive.scenes(max_side=10))
def test_the_sums_of_a_union_are_those_of_its_parts(make_level, scene):
    labels, values = scene
    level, _, fine = described(make_level, labels, values)
    coarser = (labels + 1) // 2
    lookup = np.zeros(len(fine.table), np.int32)
    lookup[level.grid.inside(level.labels)] = naive.pieces(coarser, labels != 0)
    merged, direct = regions.rename(fine, lookup), described(make_level, coarser, values)[2]
    first, second = (np.lexsort(graph.pairs.T) for graph in (merged, direct))
    of_pixels = np.delete(np.arange(direct.table.shape[1] - 1), 3 + sums.PATCHES)  # a union keeps its parts' patches
    assert_allclose(merged.table[:, of_pixels], direct.table[:, of_pixels], 1e-6, 1e-6)
    assert_allclose(merged.sums[first], direct.sums[second], 1e-6, 1e-6)


@given(naive.scenes(max_side=10))
def test_features_depend_on_neither_place_nor_direction_nor_sign(make_level, scene):
    labels, values = scene
    graphs = described(make_level, labels, values)[2], described(make_level, labels[::-1], -values[::-1], 1000)[2]
    # Two single pixels are alike in all that says which comes first.
    first, second = (shown(g, labels.ndim)[g.table[g.pairs, 0].max(1) > 1] for g in graphs)
    assert np.isfinite(first).all()
    assert_allclose(np.sort(first, axis=0), np.sort(second, axis=0), atol=2e-3)


def test_a_network_worked_by_hand():
    lowest, highest, *layers = map(
        np.float32, ([[-9], [-9]], [[9], [2]], [[1, 1], [1, -1]], [[2, 3]], [[0], [-1]], [[0.5]])
    )
    by_hand = network.Network(lowest, highest, layers[:2], layers[2:])
    assert by_hand.log_odds(np.float32([[3, 1], [-4, 1], [0, 50]]).T).tolist() == [11.5, 0.5, 4.5]


def test_weights_load_only_for_the_features_that_they_were_fitted_to(tmp_path):
    path, shown = tmp_path / "weights.npz", np.random.default_rng(0).standard_normal((len(features.NAMES), 5), "f4")
    network.shipped().save(path)
    assert_allclose(network.load(path).log_odds(shown.copy()), network.shipped().log_odds(shown))
    with np.load(path) as file:
        arrays = dict(file, features=features.NAMES[::-1])
    np.savez(path, **arrays)
    with pytest.raises(RuntimeError, match="other features"):
        network.load(path)
