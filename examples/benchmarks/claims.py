"""The claims of the paper's section 4, measured as published and by default."""

from functools import partial
from unittest import mock

import numpy as np
import tables

import skregion
from skregion import datasets, evaluation
from skregion._regions.engine import published
from skregion._regions.pipeline import published as recipe

STEPS = (6, 5, 4, 3, 2, 1, 0)
IMAGES = 100
#: Split-and-merge gets the best of these thresholds at each step. The noise has a deviation of 32.
THRESHOLDS = (165, 180, 200, 225, 250)
#: One scale of the quadtree, in pixels.
SCALE = 4

as_published = partial(skregion.segment, as_published=True)
MODES = {"as published": as_published, "default": skregion.segment}


def with_lower_magic_number(image):
    """The paper's rules with the magic number one scale lower, as for its Figure 4.

    That was done by hand and is no option of the library, so this wraps the two places where the engine uses it.
    """
    measures = published.border_measures

    def lower_measures(*args):
        evidence, magic_numbers = measures(*args)
        return evidence, magic_numbers / SCALE

    with (
        mock.patch.object(recipe, "FREELY", recipe.FREELY._replace(boldness=float(SCALE))),
        mock.patch.object(published, "border_measures", lower_measures),
    ):
        return as_published(image)


def overlaps(truth, labels):
    """For each true region, the greatest intersection over union with a found one."""
    common = np.zeros((truth.max() + 1, labels.max() + 1))
    np.add.at(common, (truth, labels), 1)
    return (common[1:] / (common[1:].sum(1, keepdims=True) + common.sum(0) - common[1:])).max(1)


def faint():
    """How often a region overlaps the faint disc by at least a half."""
    rows = []
    for step in STEPS:
        scenes = [(datasets.faint_disc(step=step, seed=seed)[0], datasets.disc()[1]) for seed in range(IMAGES)]

        def rate(segment, scenes=scenes):
            return np.mean([overlaps(truth, segment(image))[1] >= 0.5 for image, truth in scenes])

        rates = {
            "default": rate(skregion.segment),
            "as published": rate(as_published),
            "as published, magic number lowered": rate(with_lower_magic_number),
            "split-and-merge, tuned": max(rate(partial(evaluation.split_and_merge, threshold=t)) for t in THRESHOLDS),
        }
        rows.append({"step": step} | {method: f"{value:.0%}" for method, value in rates.items()})
    tables.write("faint", rows)


def claims():
    """Needs the tables of `faint` and `sweep`."""
    rates, sweep = tables.read("faint"), tables.read("sweep").map(tables.number)
    best_baseline = sweep.drop(columns=["skregion", "as published"]).min(axis=1)
    discs, lines = ([generate(seed=seed) for seed in range(20)] for generate in (datasets.disc, datasets.lines))
    faint_images = [datasets.faint_disc(seed=seed)[0] for seed in range(20)]

    def least_step(column):
        found = [int(step) for step, rate in rates[column].items() if tables.number(rate) >= 50]
        return min(found, default=f"over {max(STEPS)}")

    def time(segment):
        segment(faint_images[0])
        return tables.seconds(lambda: [segment(image) for image in faint_images]) / len(faint_images)

    baseline = time(partial(evaluation.split_and_merge, threshold=np.median(THRESHOLDS)))
    columns = {}
    for mode, segment in MODES.items():
        found, errors = [(truth, segment(image)) for image, truth in discs], sweep[mode.replace("default", "skregion")]
        columns[mode] = {
            ("Figure 2: images with just the disc and its background", "the one shown"): (
                f"{sum(labels.max() == 2 for _, labels in found)} of {len(found)}"
            ),
            ("Figure 2: pixels wrong", "accurately localised"): (
                f"{np.mean([evaluation.misclassification(*pair) for pair in found]):.2%}"
            ),
            ("Figure 4: least step found in half the images", "2"): least_step(mode),
            ("The same for split-and-merge", "5"): least_step("split-and-merge, tuned"),
            ("Time over split-and-merge's", "2 to 3"): f"{time(segment) / baseline:.1f}",
            ("Figure 5: noise levels at which no tuned baseline is better", "high and low, not moderate"): (
                f"{(errors <= best_baseline).sum()} of {len(sweep)}"
            ),
            ("Figure 7: stripes, lines and blocks recovered", "all but the stripes"): (
                f"{np.mean([overlaps(truth, segment(image))[1:] >= 0.9 for image, truth in lines]):.0%}"
            ),
        }
    rows = [
        {"claim": claim, "the paper": paper} | {mode: columns[mode][claim, paper] for mode in MODES}
        for claim, paper in columns["default"]
    ]
    tables.write("claims", rows)
