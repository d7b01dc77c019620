"""How right objects, classes and fractions are on simulated scenes, and what they cost."""

from functools import partial

import numpy as np
import tables

import skregion
from skregion import datasets, evaluation
from skregion.datasets._materials import FLAWS

#: Every fit takes its scenes from lower seeds.
FIRST_SEED = 1_000_000
#: The shape of each kind of specimen, and how many are drawn.
SPECIMENS = {"pictures": ((176, 176), 150), "volumes": ((48, 48, 48), 20), "signals": ((2048,), 100)}
#: The scenes of classes with each flaw.
SCENES = 20
#: Probabilities are compared with the truth in this many equal bins.
BINS = 10
#: The half-width of a 90% interval, in standard errors.
Z = 1.645
#: The shapes that are timed.
TIMED = [(64, 64), (1024, 1024), (64, 96, 96)]


def channel_axis(image, truth):
    return -1 if image.ndim > truth.ndim else None


def objects():
    rows = []
    for name, (shape, count) in SPECIMENS.items():
        scores, in_empty = [], []
        for seed in range(FIRST_SEED, FIRST_SEED + count):
            image, truth = datasets.simulate_objects(shape, seed=seed)
            found = skregion.segment_objects(image, channel_axis=channel_axis(image, truth))
            if truth.any():
                scores.append(evaluation.object_f1(truth, found))
            else:
                in_empty.append(found.any())
        rows.append(
            {
                "scenes": name,
                "shape": tables.dimensions(shape),
                "with objects": len(scores),
                "mean F1": f"{np.mean(scores):.2f}",
                "median": f"{np.median(scores):.2f}",
                "lowest tenth, under": f"{np.quantile(scores, 0.1):.2f}",
                "empty scenes given objects": f"{sum(in_empty)} of {len(in_empty)}",
            }
        )
    tables.write("objects", rows)


def observe(flaw, seed):
    """Whether the number of classes is found. Then, told that number: the share of pixels that are wrong, each bin's
    sum of probability less truth as a share of the pixels, and whether each class's interval holds its true share.
    """
    image, truth = datasets.simulate_classes(flaw=flaw, seed=seed)
    count, segmenter = int(truth.max()), skregion.ClassSegmenter(channel_axis=channel_axis(image, truth))
    counted = len(segmenter.fit(image).classes_) == count
    if not counted:
        segmenter.set_params(n_classes=count).fit(image)
    chances, table = segmenter.predict_proba(image).reshape(truth.size, count), segmenter.fractions(image)
    sureness, right = chances.max(1), chances.argmax(1) + 1 == truth.ravel()
    excess = np.bincount(np.minimum(sureness * BINS, BINS - 1).astype(int), sureness - right, BINS) / truth.size
    shares = np.bincount(truth.ravel())[1:] / truth.size
    return counted, 1 - right.mean(), excess, abs(table["fraction"] - shares) <= Z * table["fraction_error"]


def classes():
    groups = {
        flaw: [observe(flaw, FIRST_SEED + place * SCENES + k) for k in range(SCENES)]
        for place, flaw in enumerate(FLAWS)
    }
    groups["all"] = [each for group in groups.values() for each in group]
    rows = []
    for flaw, group in groups.items():
        counted, wrong, excess, covered = zip(*group, strict=True)
        rows.append(
            {
                "flaw": flaw,
                "number right": f"{sum(counted)} of {len(counted)}",
                "pixels wrong, median": f"{np.median(wrong):.1%}",
                "mean": f"{np.mean(wrong):.1%}",
                "calibration gap (points)": f"{100 * abs(np.mean(excess, axis=0)).sum():.1f}",
                "fractions covered": f"{np.concatenate(covered).mean():.0%}",
            }
        )
    tables.write("classes", rows)


def calls(shape):
    """Each function and method, ready to run on an image of this shape."""
    # Balls of diameter 16 on a lattice, and three materials that wind through each other.
    distances = np.sqrt(sum((axis % 24 - 12) ** 2 for axis in np.indices(shape, sparse=True)))
    cells = np.random.default_rng(0).normal(8 * (distances < 8))
    phases = datasets.simulate_classes(shape, flaw="plain", seed=FIRST_SEED)[0]
    finder, sorter = skregion.ObjectSegmenter(), skregion.ClassSegmenter()
    return {
        "segment_objects": partial(skregion.segment_objects, cells),
        "ObjectSegmenter.fit": partial(finder.fit, cells),
        "ObjectSegmenter.predict": partial(finder.predict, cells),
        "segment_classes": partial(skregion.segment_classes, phases),
        "ClassSegmenter.fit": partial(sorter.fit, phases),
        "ClassSegmenter.predict": partial(sorter.predict, phases),
        "ClassSegmenter.predict_proba": partial(sorter.predict_proba, phases),
        "ClassSegmenter.fractions": partial(sorter.fractions, phases),
    }


def cost():
    for ndim in {len(shape) for shape in TIMED}:  # compile, and load the weights
        for call in calls((32,) * ndim).values():
            call()
    rows = {}
    for shape in TIMED:
        for name, call in calls(shape).items():
            row = rows.setdefault(name, {"call": f"``{name}``"})
            row[tables.dimensions(shape)] = tables.rounded(1000 * tables.seconds(call, budget=0.4))
    tables.write("grouping_cost", list(rows.values()))


if __name__ == "__main__":
    classes()
    objects()
