import hypothesis
import numpy as np
import pytest

import skregion
from skregion._core.grid import Level, grid_of
from skregion._tiling import tiling

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def small_tiles(monkeypatch):
    """A function that shrinks the tiles from then on, to 2,048 samples, 64 x 64 pixels and 24 x 24 x 24 voxels."""
    return lambda: monkeypatch.setattr(tiling, "TILE_PIXELS", {1: 2048, 2: 64**2, 3: 24**3})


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
