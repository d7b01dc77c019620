"""Peak resident memory, watched from outside a new process."""

import concurrent.futures
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import psutil
import skimage
import speed
import tables
import zarr

import skregion

#: The large images hold one disc in each square of this side, in chunks of this side.
PITCH, CHUNK = 250, 2000
#: Their sides. Two show how the peak grows with the image.
SIDES = (8_000, 32_000)
THREADS = 2


def _warm_up():
    """Load the compiled code, on images so small that the allocator keeps nothing for the real call to reuse."""
    for shape in (64, 64), (16, 16, 16):
        skregion.analyze(speed.mosaic(shape))
    _felzenszwalb(np.eye(8))
    return os.getpid()


def _watch(function, *arguments):
    """Run in a new process, and return the seconds, and the bytes resident before the call and at its peak."""
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        process = psutil.Process(pool.submit(_warm_up).result())
        before = peak = process.memory_info().rss
        start, future = time.perf_counter(), pool.submit(function, *arguments)
        while concurrent.futures.wait([future], timeout=0.005).not_done:
            peak = max(peak, process.memory_info().rss)
        future.result()
        return time.perf_counter() - start, before, peak


def _felzenszwalb(image):
    return skimage.segmentation.felzenszwalb(image, scale=300)


def _on_file(segment, path):
    segment(np.load(path))


def in_memory():
    grey, rows = speed.mosaic((2048, 2048)), []
    images = {
        "grey": grey,
        "colour": np.random.default_rng(0).normal(grey[..., None], 10, (*grey.shape, 3)).astype(np.float32),
        "large grey": speed.mosaic((4096, 4096)),
        "volume": speed.mosaic((128, 256, 256)),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.npy")
        for name, image in images.items():
            np.save(path, image)
            pixels = image.size // (3 if name == "colour" else 1)
            row = {"image": name, "shape": tables.dimensions(image.shape)}
            methods = {"segment": skregion.segment, "analyze": skregion.analyze}
            if name == "grey":
                methods["felzenszwalb"] = _felzenszwalb
            for method, segment in methods.items():
                _, before, peak = _watch(_on_file, segment, path)
                row[method] = f"{(peak - before) / pixels:.0f}"
            rows.append(row)
    tables.write("memory", rows)


def _discs(block_id):
    offsets = np.arange(CHUNK) % PITCH - PITCH / 2
    inside = np.hypot(offsets[:, None], offsets) < PITCH / 3
    return np.random.default_rng(block_id).normal(100 + 20 * inside, 10).round().astype(np.uint8)


def _stream(source, target):
    labels = skregion.distributed.segment(zarr.open_array(source), n_jobs=THREADS).astype(np.uint32)
    da.store(
        labels,
        zarr.create_array(target, shape=labels.shape, chunks=labels.chunksize, dtype=labels.dtype),
        lock=False,
        num_workers=THREADS,
    )


def zarr_to_zarr():
    rows = []
    for side in SIDES:
        with tempfile.TemporaryDirectory() as folder:
            source, target = (str(Path(folder, name)) for name in ("image.zarr", "labels.zarr"))
            chunks = ((CHUNK,) * (side // CHUNK),) * 2
            da.map_blocks(_discs, chunks=chunks, meta=np.empty((0, 0), np.uint8)).to_zarr(source)
            seconds, _, peak = _watch(_stream, source, target)
            found = da.from_zarr(target).max().compute()
        rows.append(
            {
                "shape": tables.dimensions((side, side)),
                "seconds": tables.rounded(seconds),
                "ns a pixel": f"{1e9 * seconds / side**2:.0f}",
                "peak (GB)": f"{peak / 1e9:.2f}",
                "regions, found of true": f"{found:,} of {(side // PITCH) ** 2 + 1:,}",
            }
        )
    tables.write("zarr", rows)
