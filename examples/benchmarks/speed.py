"""Wall times, after compiling."""

import math
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import peers as others
import skimage
import tables
import tifffile

import skregion
from skregion import datasets, evaluation


def mosaic(shape):
    """Cells about 100 pixels wide (50 in a volume), two deviations apart. Large ones repeat a smaller one, mirrored."""
    part = tuple(min(length, 1024 if len(shape) == 2 else 128) for length in shape)
    levels, _ = datasets.mosaic(part, n_regions=max(2, math.prod(part) // 10 ** (len(shape) + 2)), noise=0)
    levels = np.pad(levels, [(0, whole - length) for whole, length in zip(shape, part, strict=True)], "symmetric")
    return np.random.default_rng(0).normal(levels, 10).astype(np.float32)


def _squares(side, width, step):
    rows, columns = np.ogrid[:side, :side]
    return np.random.default_rng(0).normal(step * ((rows // width + columns // width) % 2))


def _spiral(side):
    z = np.add.outer(1j * (np.arange(side) - side / 2), np.arange(side) - side / 2)
    return np.random.default_rng(0).normal(3.0 * (np.sin(np.abs(z) / 4 + np.angle(z)) > 0))


def _dots(side):
    inside = np.arange(side) % 8 < 3
    return np.random.default_rng(0).normal(12.0 * np.multiply.outer(inside, inside))


CONTENTS = {
    "noise alone": lambda side: np.random.default_rng(0).normal(size=(side, side)),
    "mosaic": lambda side: mosaic((side, side)),
    "one long spiral": _spiral,
    "squares of 8 pixels": lambda side: _squares(side, 8, 6),
    "stripes of 1 pixel": lambda side: np.random.default_rng(0).normal(8 * (np.arange(side) % 2), 1, (side, side)),
    "a drawn chessboard of 1 pixel": lambda side: np.add.outer(np.arange(side), np.arange(side)) % 2,
    "dots 8 pixels apart": _dots,
    "as many pixels in one row": lambda side: np.random.default_rng(0).normal(3 * (np.arange(side**2) // 500 % 2))[
        None
    ],
    "a steep ramp": lambda side: np.random.default_rng(0).normal(np.add.outer(np.arange(side), np.arange(side))),
    "a photograph, repeated": lambda side: np.tile(skimage.data.camera(), (side // 512, side // 512)),
    "half masked, at random": lambda side: np.where(_squares(side, 1, 0) > 0, mosaic((side, side)), np.nan),
}


def _compile():
    for image in mosaic((1100, 1100)), mosaic((64, 64, 64)), skimage.data.coins(), skimage.data.chelsea():
        skregion.segment(image)


def peers():
    """Each peer at its default settings, or at typical ones if it has none."""
    _compile()
    images = {
        "disc": datasets.disc()[0],
        "camera": skimage.data.camera(),
        "astronaut": skimage.data.astronaut(),
        "mosaic": mosaic((1024, 1024)),
        "volume": mosaic((128, 128, 128)),
    }
    rows = []
    for name, image in images.items():
        colour, flat, data = name == "astronaut", name != "volume", others.as_bytes(image)
        calls = {
            "skregion": partial(skregion.segment, image),
            "felzenszwalb": flat and partial(skimage.segmentation.felzenszwalb, data, scale=300),
            "slic": partial(skimage.segmentation.slic, data, channel_axis=-1 if colour else None),
        }
        optional = {
            "OpenCV": flat and partial(others.opencv_graph, data),
            "SRM": not colour and partial(others.srm_means, data),
            "Potts": flat and image.size <= 128**2 and partial(others.potts_fit, image.astype(float)),
        }
        calls |= {peer: call for peer, call in optional.items() if peer in others.INSTALLED}
        times = {
            method: tables.rounded(1000 * tables.seconds(call, budget=1)) for method, call in calls.items() if call
        }
        rows.append({"image": name, "shape": tables.dimensions(image.shape)} | times)
    tables.write("speed", rows)


def _calls(image, folder):
    side, segment = len(image), partial(skregion.segment, image)
    source, target = Path(folder, "image.tif"), Path(folder, "labels.tif")
    tifffile.imwrite(source, image)
    command = [sys.executable, "-m", "skregion", "segment", source, "-o", target, "--overwrite", "-j", "1"]
    labels, squares = segment(), np.add.outer(np.arange(side) // 16 * side, np.arange(side) // 16)
    colour = np.random.default_rng(1).normal(image[..., None] * [1, 0.5, -1], 10)
    return {
        "``segment``": segment,
        "``analyze``": lambda: skregion.analyze(image),
        "``StatisticalRegionSegmenter.fit``": lambda: skregion.StatisticalRegionSegmenter().fit(image),
        "in colour": lambda: skregion.segment(colour),
        "``mask``, a disc": partial(segment, mask=np.hypot(*np.indices(image.shape) - side / 2) < side / 2),
        "``init``, squares of 16 pixels": partial(segment, init=squares),
        "``n_segments``, half as many": partial(segment, n_segments=max(1, labels.max() // 2)),
        "``n_segments``, four times as many": partial(segment, n_segments=4 * labels.max()),
        **{f'``model="{name}"``': partial(segment, model=name) for name in ("poisson", "gamma", "sloping", "texture")},
        "``size_boundary_error``": lambda: evaluation.size_boundary_error(squares, labels),
        "``boundary_f``": lambda: evaluation.boundary_f(squares, labels),
        "``distributed.segment``, computed": lambda: skregion.distributed.segment(
            da.from_array(image, chunks=1024), n_jobs=1
        ).compute(num_workers=1),
        "``skregion segment``, TIFF to TIFF, with start-up": partial(
            subprocess.run, command, check=True, capture_output=True
        ),
    }


def interfaces():
    _compile()
    rows = {}
    for side in 32, 1024:
        with tempfile.TemporaryDirectory() as folder:
            for name, call in _calls(mosaic((side, side)), folder).items():
                if side == 32:
                    call()  # it may compile
                milliseconds = tables.rounded(1000 * tables.seconds(call, budget=0.3))
                rows.setdefault(name, {"call": name})[tables.dimensions((side, side))] = milliseconds
    tables.write("interfaces", list(rows.values()))


def growth():
    _compile()
    rows = []
    for name, generate in CONTENTS.items():
        row = {"content": name}
        for side in 512, 1536:
            image = generate(side)
            if side == 512:
                row["regions in the smallest"] = f"{skregion.segment(image).max():,}"
            seconds = tables.seconds(partial(skregion.segment, image), repeats=3, budget=0.3)
            row[tables.dimensions((side, side))] = f"{1e9 * seconds / side**2:,.0f}"
        rows.append(row)
    tables.write("growth", rows)


def threads():
    _compile()
    rows = []
    for shape in (2048, 4096), (128, 256, 256):
        image, labels = mosaic(shape), {}

        def run(n_jobs, image=image, labels=labels):
            labels[n_jobs] = skregion.segment(image, n_jobs=n_jobs)

        one, two = (tables.seconds(partial(run, n_jobs), repeats=3, budget=2) for n_jobs in (1, 2))
        rows.append(
            {
                "shape": tables.dimensions(shape),
                "one thread (s)": f"{one:.2f}",
                "two threads (s)": f"{two:.2f}",
                "speed-up": f"{one / two:.2f}",
                "pixels that differ": np.count_nonzero(labels[1] != labels[2]),
            }
        )
    tables.write("threads", rows)
