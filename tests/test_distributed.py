import os

import dask
import dask.array as da
import numpy as np
import pytest
import zarr
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

import skregion
from skregion import datasets, distributed

IMAGE, TRUTH = datasets.mosaic((130, 150), n_regions=6)
MASK = np.hypot(*np.ogrid[:130, :150]) > 100
MARKERS = np.random.default_rng(0).integers(-2000, 4, IMAGE.shape).clip(0)
COLOUR, _ = datasets.colour((100, 110), n_regions=4)
CASES = {
    "plain": (IMAGE, {}),
    "mask": (np.where(MASK, IMAGE, np.inf), {"mask": MASK}),
    "nan": (np.where(MASK, IMAGE, np.nan), {}),
    "masked array": (np.ma.array(IMAGE, mask=~MASK), {}),
    "all excluded": (IMAGE, {"mask": np.zeros_like(MASK)}),
    "init": (IMAGE, {"init": TRUTH - 1}),
    "coarser": (IMAGE, {"n_segments": 3}),
    "finer": (IMAGE, {"n_segments": 40, "mask": MASK}),
    "least size": (IMAGE, {"n_segments": 40, "min_size": 900}),
    "markers": (IMAGE, {"markers": MARKERS, "mask": MASK, "min_size": 50}),
    "as published": (IMAGE, {"as_published": True}),
    "options": (IMAGE.astype(">u2"), {"model": "gamma", "alpha": 0.1, "spacing": (1, 2), "n_jobs": 2}),
    "drawing": (TRUTH, {}),
    "texture": (datasets.textures((130, 150), n_regions=2)[0], {"model": "texture"}),
    "channels last": (COLOUR, {}),
    "channels first": (np.moveaxis(COLOUR, -1, 0), {"channel_axis": 0}),
    "signal": (datasets.mosaic((5000,))[0], {}),
    "volume": (datasets.mosaic((30, 32, 40), n_regions=4)[0], {}),
    "one tile": (IMAGE[:40, :50], {}),
    "one slice": (IMAGE[:, None], {"channel_axis": None, "mask": MASK[:, None], "markers": MARKERS[:, None]}),
    "one row": (IMAGE[:1], {}),
    "one sample": (IMAGE[0, :1], {}),
    "one voxel": (np.ones((1, 1, 1)), {"channel_axis": None}),
}


@pytest.fixture(autouse=True)
def _small_tiles(small_tiles):
    small_tiles()


@pytest.mark.parametrize("name", CASES)
def test_the_labels_are_those_of_segment(name):
    image, options = CASES[name]
    lazy = {key: da.from_array(value, chunks=50) if np.ndim(value) > 1 else value for key, value in options.items()}
    labels = distributed.segment(da.from_array(image, chunks=47 if image.ndim > 1 else 999), **lazy)
    assert_array_equal(labels.compute(), skregion.segment(image, **options), strict=True)
    assert labels.dtype == np.intp


@pytest.mark.parametrize("chunks", [(-1, -1, -1), (30, 110, 1), ((1, 99), (64, 46), 2)], ids=str)
def test_the_labels_come_in_the_images_chunks(chunks):
    image = da.from_array(COLOUR, chunks=chunks)
    labels = distributed.segment(image)
    assert labels.chunks == image.chunks[:2]
    assert_array_equal(labels, skregion.segment(COLOUR))


def test_from_zarr_to_zarr(tmp_path):
    image = zarr.create_array(tmp_path / "image.zarr", data=IMAGE, chunks=(40, 70))
    mask = zarr.create_array(tmp_path / "mask.zarr", data=MASK, chunks=(64, 64))
    distributed.segment(image, mask=mask, init=TRUTH.tolist()).to_zarr(str(tmp_path / "labels.zarr"))
    assert_array_equal(zarr.open_array(tmp_path / "labels.zarr")[:], skregion.segment(IMAGE, mask=MASK, init=TRUTH))


def test_more_tiles_than_one_batch(monkeypatch):
    monkeypatch.setattr("skregion._tiling.dask.BATCH", 4)
    with dask.config.set(scheduler="synchronous"):
        assert_array_equal(distributed.segment(da.from_array(IMAGE, chunks=64)), skregion.segment(IMAGE))


@pytest.mark.parametrize(
    ("image", "options", "error", "message"),
    [
        (da.from_array(np.where(MASK, IMAGE, np.inf), chunks=64), {}, ValueError, "infinite"),
        (da.ones((8, 8), dtype=complex), {}, TypeError, "complex"),
        ("image.zarr", {}, TypeError, "numbers"),
        (da.ones((0, 8)), {}, ValueError, "empty"),
        (da.ones((3, 80, 80)), {}, ValueError, "channel_axis=0"),
        (da.ones((8, 8)), {"mask": MASK}, ValueError, "mask has shape"),
        (da.ones((8, 8)), {"model": "normal"}, ValueError, "unknown model"),
        (da.arange(8)[da.arange(8) > 2], {}, ValueError, "compute_chunk_sizes"),
    ],
)
def test_errors(image, options, error, message):
    with pytest.raises(error, match=message):
        distributed.segment(image, **options)


def test_a_cluster_of_processes_and_a_worker_that_dies_midway(tmp_path):
    def read(block, block_id=None):
        """End the worker that reads the middle chunk for the second time, which is after the first pass."""
        if block_id == (1, 1):
            with open(tmp_path / "reads", "a") as reads:
                reads.write(f"{os.getpid()}\n")
            if len((tmp_path / "reads").read_text().split()) == 2:
                os._exit(1)
        return block

    expected, image = skregion.segment(IMAGE), da.from_array(IMAGE, chunks=50)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=2, threads_per_worker=1, **addresses) as cluster, Client(cluster):
        assert_array_equal(distributed.segment(image, n_jobs=2).compute(), expected)
        assert_array_equal(distributed.segment(image.map_blocks(read, meta=IMAGE[:0, :0])).compute(), expected)
    readers = (tmp_path / "reads").read_text().split()
    assert len(readers) > 2
    assert readers[1] not in [*readers[2:], str(os.getpid())]
