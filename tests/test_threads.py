"""Tiles, the threads that run them, and interrupting those."""

import importlib
import pkgutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba.extending
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import skregion
from skregion import analyze, datasets, segment
from skregion._tiling.tiling import Threads, Tiling
from tests import naive

SCENES = {
    "signal": datasets.mosaic((9000,), n_regions=9),
    "mosaic": datasets.mosaic((200, 230), step=30),
    "blobs": datasets.blobs((200, 230), size=14, step=30),
    "colour": datasets.colour((150, 170), n_regions=6),
    "speckle": datasets.speckle((200, 230), n_regions=6, ratio=3),
    "shaded": datasets.shaded((200, 230), n_regions=6, step=30),
    "strip": datasets.mosaic((6, 3000), n_regions=6, step=30),
    "volume": datasets.mosaic((40, 44, 50), n_regions=6, step=30),
}


@pytest.mark.parametrize("name", SCENES)
def test_many_tiles_agree_with_one_and_any_number_of_threads(name, small_tiles):
    image, truth = SCENES[name]
    whole = segment(image)
    small_tiles()
    assert len(Tiling(truth.shape).tiles) >= 4
    tiled = segment(image)
    naive.assert_well_formed(tiled, truth > 0)
    for n_jobs in 2, 5, -1:
        assert_array_equal(segment(image, n_jobs=n_jobs), tiled)
    assert tiled.max() == whole.max()
    assert naive.disagreement(tiled, whole) < 0.005


def test_joblib_supplies_the_number_of_threads_that_is_not_given():
    assert Threads(None).count == 1
    with joblib.parallel_config(n_jobs=3):
        assert [Threads(n_jobs).count for n_jobs in (None, 1, 2)] == [3, 1, 2]
        within_workers = joblib.Parallel(2, backend="threading")(joblib.delayed(Threads)(None) for _ in range(3))
    assert [threads.count for threads in within_workers] == [1, 1, 1]
    with joblib.parallel_config(n_jobs=-1):
        assert Threads(None).count == joblib.cpu_count()


def test_borders_do_not_gather_on_seams(small_tiles):
    small_tiles()
    # Several images, since in one a single border that runs along a seam can be most of the count.
    images, truths = zip(*(datasets.blobs((256, 256), size=12, step=15, seed=seed) for seed in range(8)), strict=True)
    seams = np.array(Tiling((256, 256)).edges[0][1:-1])
    found, true = (sum(np.count_nonzero(x[seams] != x[seams - 1]) for x in xs) for xs in (map(segment, images), truths))
    assert found < 1.5 * true


@pytest.mark.parametrize("shape", [(20_000,), (300, 300), (50, 50, 50), (200, 200, 3)], ids=str)
def test_tiled_noise_is_one_region(shape, small_tiles):
    small_tiles()
    assert [segment(np.random.default_rng(seed).normal(size=shape)).max() for seed in range(3)] == [1] * 3


@pytest.mark.parametrize("seed", range(4))
def test_a_region_too_faint_for_any_one_tile(seed, small_tiles):
    image, truth = datasets.disc((768, 768), step=0.07, noise=1, radius=250, seed=seed)
    small_tiles()
    assert np.mean([segment(image[tile.core]).max() == 1 for tile in Tiling(image.shape).tiles[::7]]) > 0.9
    labels = segment(image)
    assert labels.max() == 2
    assert naive.disagreement(labels, truth) < 0.12


def test_a_tiled_drawing_comes_back_exactly(small_tiles):
    small_tiles()
    drawing = SCENES["blobs"][1] % 3
    assert_array_equal(segment(drawing), naive.pieces(drawing))


@pytest.mark.parametrize(
    "options", [*({"model": m} for m in skregion.models.FAMILIES), {"as_published": True}], ids=str
)
def test_tiles_that_are_wholly_excluded_or_flat(options, small_tiles):
    small_tiles()
    image, mask = SCENES["mosaic"][0].copy(), np.ones((200, 230), bool)
    image[-100:, -120:], mask[:100, :120] = 999, False
    labels = segment(image, mask=mask, **options)
    naive.assert_well_formed(labels, mask)
    assert len(np.unique(labels[-90:, -110:])) == 1


def test_cuts_are_exact_and_nested_across_tiles(small_tiles):
    small_tiles()
    result = analyze(SCENES["mosaic"][0], n_jobs=2)
    coarser = np.ones_like(result.labels)
    for count in 1, 5, result.n_regions, 20, 200, 20_000:
        labels = result.cut(count)
        naive.assert_well_formed(labels, coarser > 0)
        assert labels.max() == count
        assert naive.is_nested(labels, coarser)
        coarser = labels


def test_calls_from_several_threads_share_nothing():
    images = 2 * [image for image, _ in SCENES.values()]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_equal(list(pool.map(segment, images)), list(map(segment, images)))


def test_every_kernel_releases_the_gil():
    names = [module.name for module in pkgutil.walk_packages(skregion.__path__, "skregion.")]
    names = [name for name in names if "napari" not in name and name != "skregion.cli._view"]  # these need Qt
    members = [value for name in names if "__" not in name for value in vars(importlib.import_module(name)).values()]
    kernels = list(filter(numba.extending.is_jitted, members))
    assert len(kernels) > 10
    assert [kernel for kernel in kernels if not kernel.targetoptions.get("nogil")] == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_call(n_jobs):
    """Of 64 tiles, few are begun after the signal."""
    code = f"""if True:
        import signal, numpy as np, skregion
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class Announcing(skregion.models.Gaussian):
            def statistics(self, values, coordinates):
                print("started", flush=True)
                return super().statistics(values, coordinates)
        line = np.random.default_rng(0).normal(size=2**20)
        image = np.lib.stride_tricks.as_strided(line, (2**13, 2**13), (8 * 127, 8))
        skregion.segment(image, model=Announcing(), n_jobs={n_jobs})
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            for _ in range(4):
                assert process.stdout.readline()
            process.send_signal(signal.SIGINT)
            progress, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert b"KeyboardInterrupt" in errors
    assert progress.count(b"started") < 20
