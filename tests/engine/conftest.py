import numpy as np
import pytest

import skregion
from skregion._core.grid import Level, grid_of


@pytest.fixture(scope="session")
def make_level():
    """A function from labels and values to a level whose statistics are the count, the value and its square."""

    def make(labels, values):
        grid = grid_of(labels.shape)
        stats = np.zeros((3, grid.size))
        grid.inside(stats)[...] = np.array([values**0, values, values**2]) * (labels != 0)
        return Level(grid, grid.pad(labels), stats)

    return make


@pytest.fixture(scope="session")
def problems():
    """By number of axes, the problem that 4,096 pixels of white Gaussian noise pose."""
    noise = np.random.default_rng(0).normal(size=4096)
    results = {n: skregion.analyze(noise.reshape([2 ** (12 // n)] * n), model="gaussian") for n in (1, 2, 3)}
    return {ndim: result._hierarchy.problem for ndim, result in results.items()}
