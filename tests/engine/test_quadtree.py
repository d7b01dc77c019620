import itertools

import numpy as np
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from skregion._regions.engine import quadtree
from tests import naive


@given(naive.scenes())
def test_a_cell_carries_the_region_that_holds_most_of_it(make_level, scene):
    for below, above in itertools.pairwise(quadtree.build(make_level(*scene), 3)):
        for cell in np.ndindex(above.grid.shape):
            labels = below.grid.inside(below.labels)[naive.children(cell)]
            totals = naive.totals(labels, below.grid.inside(below.stats)[:, *naive.children(cell)])
            owner = above.grid.inside(above.labels)[cell]
            assert totals[owner, 0] == totals[:, 0].max()
            assert (owner == 0) == (not labels.any())
            assert_allclose(above.grid.inside(above.stats)[:, *cell], totals[owner], atol=1e-12)


@given(naive.scenes())
def test_only_the_children_that_a_cell_carried_follow_it(make_level, scene):
    below, above = quadtree.build(make_level(*scene), 1)
    after = np.where(above.labels == 2, 7, above.labels)
    expected = scene[0].copy()
    for cell in np.argwhere(above.grid.inside(after) == 7):
        family = expected[naive.children(cell)]
        family[family == 2] = 7
    quadtree.hand_down(below, above.labels, after)
    assert_array_equal(below.labels, below.grid.pad(expected))
