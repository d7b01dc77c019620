import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skregion._core import graph as regions
from tests import naive

AREAS = np.array([1.0, 2.5, 0.25])


def assert_describes(graph, labels, level):
    assert_allclose(graph.table, naive.totals(labels, level.grid.inside(level.stats)), atol=1e-12)
    expected = naive.borders(labels, AREAS)
    assert len(graph.pairs) == len(expected)
    assert dict(zip(map(tuple, graph.pairs.tolist()), graph.sums[:, 0], strict=True)) == pytest.approx(expected)


@given(naive.scenes())
def test_pieces_their_sums_and_their_borders(make_level, scene):
    level, expected = make_level(*scene), naive.pieces(scene[0], scene[0] != 0)
    runs = regions.connect(level.grid, level.labels)
    assert_array_equal(runs.paint(), level.grid.pad(expected))
    assert_describes(regions.describe(level, runs, AREAS[: expected.ndim]), expected, level)


@given(naive.scenes())
def test_renaming_gives_the_graph_of_the_unions(make_level, scene):
    level = make_level(*scene)
    runs = regions.connect(level.grid, level.labels)
    graph = regions.describe(level, runs, AREAS[: scene[0].ndim])
    lookup = np.append(0, np.arange(len(graph.table) - 1) % 3 + 1).astype(np.int32)
    assert_describes(regions.rename(graph, lookup), level.grid.inside(runs.paint(lookup)), level)


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19)), max_size=25))
def test_unions_are_connected_components(links):
    pairs = np.array(links, np.int32).reshape(-1, 2)
    matrix = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (20, 20))
    assert_array_equal(regions.unite(20, pairs), scipy.sparse.csgraph.connected_components(matrix, directed=False)[1])
