import pytest

from skregion.io import _image


@pytest.fixture
def small_chunks(monkeypatch):
    """Lazy chunks that are smaller than the test images, and do not line up with their tiles."""
    monkeypatch.setattr(_image, "_CHUNK_SIDE", {1: 23, 2: 23, 3: 23})
    monkeypatch.setattr(_image, "_STRIP_CHUNK", {"Z": 4, "Y": 23, "X": -1})
