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


def _errors(generate, methods, prepare=None):
    """Each method's mean error over the seeds."""
    images, truths = zip(*(generate(seed=seed) for seed in range(SEEDS)), strict=True)
    if images[0].ndim > truths[0].ndim:
        methods = {name: method for name, method in methods.items() if name != "SRM"}  # it takes one channel
    images = [prepare(image) for image in images] if prepare else images
    found = pd.DataFrame(evaluation.compare(images, truths, methods=methods, progress=False))
    return dict(found.groupby("method", sort=False)["size_boundary_error"].mean())


def _stored_peers(table, row):
    """The peers' errors as they were last tuned. Nothing in the engine changes them."""
    cells = tables.read(table).drop(columns=list(OURS)).loc[str(row)]
    return {peer: tables.number(cell) / 100 for peer, cell in cells.items() if cell != tables.NOT_APPLICABLE}


def scenes(retune=False):
    rows = []
    for name, (generate, prepare) in SCENES.items():
        rivals = _errors(generate, BASELINES | peers.INSTALLED, prepare) if retune else _stored_peers("accuracy", name)
        rows.append({"scene": name} | _cells(_errors(generate, OURS) | rivals))
    tables.write("accuracy", rows)


def sweep(retune=False):
    """The paper's Figure 5."""
    rows = []
    for noise in NOISE_LEVELS:
        generate = partial(datasets.shapes, noise=noise)
        rivals = _errors(generate, BASELINES) if retune else _stored_peers("sweep", noise)
        rows.append({"noise": noise} | _cells(_errors(generate, OURS) | rivals))
    tables.write("sweep", rows)


def tune():
    """Write both tables with the peers tuned anew, which a change to a scene, the seeds or a peer calls for."""
    scenes(retune=True)
    sweep(retune=True)
