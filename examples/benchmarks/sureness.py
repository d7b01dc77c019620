"""How well ``confidence``, ``size_error`` and ``mean_error`` match the true errors on simulated scenes."""

from functools import partial

import numpy as np
import tables

import skregion
from skregion import datasets

VOLUME = (40, 40, 40)
#: Each scene, and the options that take its noise away.
SCENES = {
    "disc": (datasets.disc, {"noise": 0}),
    "mosaic, step of 2 deviations": (datasets.mosaic, {"noise": 0}),
    "mosaic, step of 1": (partial(datasets.mosaic, (192, 192), step=10), {"noise": 0}),
    "mosaic, step of 0.5": (partial(datasets.mosaic, (256, 256), n_regions=6, step=5), {"noise": 0}),
    "shapes": (datasets.shapes, {"noise": 0}),
    "blobs": (datasets.blobs, {"noise": 0}),
    "colour": (datasets.colour, {"noise": 0}),
    "speckle": (datasets.speckle, {"looks": 1e12}),
    "photons": (datasets.photons, None),
    "variance only": (datasets.variance_only, {"noise": 0}),
    "correlated noise": (datasets.correlated, {"noise": 0}),
    "blurred": (datasets.blurred, {"noise": 0}),
    "signal, step of 1": (partial(datasets.mosaic, (8000,), n_regions=24, step=10), {"noise": 0}),
    "volume, step of 2": (partial(datasets.mosaic, VOLUME), {"noise": 0}),
    "volume, step of 1": (partial(datasets.mosaic, VOLUME, n_regions=6, step=10), {"noise": 0}),
    "ball": (partial(datasets.disc, VOLUME), {"noise": 0}),
}
#: The calibration is fitted to seeds from 100 up.
SEEDS = range(20)
#: A found region is a true one if their overlap (IoU) is over this. The errors say nothing of the others.
MATCH = 0.75
#: The bins of confidence, and the pixels that one needs for its rate to be known to about two points.
EDGES, LEAST_PIXELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99), 500
#: The half-width of a 90% interval, in standard errors.
Z = 1.645


def observe(scene, quiet, seed):
    """For matched regions: each pixel's confidence, whether it is right, and whether intervals cover."""
    image, truth = scene(seed=seed)
    result = skregion.analyze(image)
    labels, regions = result.labels - 1, result.regions
    common = np.zeros((result.n_regions, truth.max() + 1))
    np.add.at(common, (labels, truth), 1)
    match, true_sizes = common.argmax(1), common.sum(0)
    good = common.max(1) > MATCH * (regions["size"] + true_sizes[match] - common.max(1))
    used = good[labels] & np.isin(truth, match[good])
    sizes = abs(regions["size"] - true_sizes[match]) <= Z * regions["size_error"]
    means, end = np.zeros(0, bool), "" if "mean" in regions else "-0"
    if quiet is not None:
        true_means = skregion.measure(truth, scene(seed=seed, **quiet)[0])[f"mean{end}"][match - 1]
        means = (abs(regions[f"mean{end}"] - true_means) <= Z * regions[f"mean_error{end}"])[good]
    return result.confidence[used], (match[labels] == truth)[used], sizes[good], means


def pooled(observations):
    return [np.concatenate(column) for column in zip(*observations, strict=True)]


def row(name, confidence, right, sizes, means):
    bins = np.digitize(confidence, EDGES)
    counts = np.bincount(bins)
    gaps = (np.bincount(bins, right - confidence.astype(float)) / np.maximum(counts, 1))[counts >= LEAST_PIXELS]
    return {
        "scene": name,
        "wrong pixels, true / expected": f"{(~right).sum() / (1 - confidence).sum():.2f}",
        "largest gap, points": f"{100 * gaps[abs(gaps).argmax()]:+.1f}",
        "sizes covered": f"{sizes.mean():.0%}",
        "means covered": f"{means.mean():.0%}" if len(means) else None,
    }


def by_scene(seeds):
    """The observations of each scene, in groups by its number of axes."""
    groups = {1: {}, 2: {}, 3: {}}
    for name, (scene, quiet) in SCENES.items():
        groups[scene()[1].ndim][name] = pooled(observe(scene, quiet, seed) for seed in seeds)
    return groups


def calibration():
    rows = []
    for ndim, group in by_scene(SEEDS).items():
        rows += [row(name, *columns) for name, columns in group.items()]
        rows += [row(f"all {ndim}-D scenes", *pooled(group.values()))] * (len(group) > 1)
    tables.write("sureness", rows)


if __name__ == "__main__":
    calibration()
