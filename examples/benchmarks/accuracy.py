"""Errors on scenes with known regions, beside peers that are tuned on each image with its truth."""

from functools import partial

import numpy as np
import pandas as pd
import peers
import tables
from scipy import ndimage

import skregion
from skregion import datasets, evaluation

OURS = {"skregion": "skregion", "as published": partial(skregion.segment, as_published=True)}
BASELINES = {name: name for name in ("felzenszwalb", "slic+merge", "split_and_merge")}
#: Each scene's generator, and what someone who knew its noise would do first. Only the peers get that help.
SCENES = {
    "disc": (datasets.disc, None),
    "shapes": (partial(datasets.shapes, noise=32), None),
    "lines": (datasets.lines, None),
    "blobs": (datasets.blobs, None),
    "mosaic": (datasets.mosaic, None),
    "colour": (datasets.colour, None),
    "photons": (datasets.photons, lambda image: np.sqrt(image + 3 / 8)),
    "speckle": (datasets.speckle, np.log),
    "hot pixels": (datasets.hot_pixels, lambda image: np.where(image > 500, ndimage.median_filter(image, 3), image)),
    "correlated": (datasets.correlated, None),
    "blurred": (datasets.blurred, None),
    "shaded": (datasets.shaded, None),
    "variance only": (datasets.variance_only, lambda image: np.log(np.abs(image - image.mean()) + 1)),
    "textures": (partial(datasets.textures, (160, 160)), None),
    "volume": (partial(datasets.mosaic, (32, 32, 32)), None),
}
NOISE_LEVELS = (4, 8, 16, 24, 32, 48, 64, 96)
SEEDS = 3


def _cells(errors):
    """Percentages, with the least in bold."""
    text = {method: f"{100 * error:.1f}" for method, error in errors.items()}
    least = min(text.values(), key=float)
    return {method: f"**{cell}**" if cell == least else cell for method, cell in text.items()}


def scenes():
    rows = []
    for name, (generate, prepare) in SCENES.items():
        image, truth = generate()
        rivals = BASELINES | peers.INSTALLED
        if image.ndim > truth.ndim:
            rivals.pop("SRM", None)  # it takes one channel
        found = evaluation.compare(image, truth, methods=OURS, progress=False)
        found += evaluation.compare(prepare(image) if prepare else image, truth, methods=rivals, progress=False)
        rows.append({"scene": name} | _cells({row["method"]: row["size_boundary_error"] for row in found}))
    tables.write("accuracy", rows)


def sweep():
    """The paper's Figure 5."""
    rows, methods = [], OURS | BASELINES
    for noise in NOISE_LEVELS:
        images, truths = zip(*(datasets.shapes(noise=noise, seed=seed) for seed in range(SEEDS)), strict=True)
        found = pd.DataFrame(evaluation.compare(images, truths, methods=methods, progress=False))
        rows.append({"noise": noise} | _cells(found.groupby("method", sort=False)["size_boundary_error"].mean()))
    tables.write("sweep", rows)
