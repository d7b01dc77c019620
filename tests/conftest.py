import hypothesis
import pytest

from skregion._tiling import tiling

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def small_tiles(monkeypatch):
    """A function that shrinks the tiles from then on, to 2,048 samples, 64 x 64 pixels and 24 x 24 x 24 voxels."""
    return lambda: monkeypatch.setattr(tiling, "TILE_PIXELS", {1: 2048, 2: 64**2, 3: 24**3})
