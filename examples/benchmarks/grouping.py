"""How right ``classes``, ``fractions`` and ``objects`` are on simulated scenes, and what they cost."""

from functools import partial

import numpy as np
import tables
from grouping_scenes import CELLS, PHASES, cells, phases
from scipy.optimize import linear_sum_assignment

import skregion

#: No network was fitted to these.
SEEDS = range(5000, 5040)
#: The half-width of a 90% interval, in standard errors.
Z = 1.645


def overlaps(truth, found):
    table = np.zeros((truth.max() + 1, found.max() + 1))
    np.add.at(table, (truth, found), 1)
    return table


def f1(truth, found):
    """Objects match if they overlap (IoU) by over one half."""
    table = overlaps(truth, found)
    matched = (3 * table > table.sum(0) + table.sum(1)[:, None])[1:, 1:].sum()
    return 2 * matched / (np.count_nonzero(table.sum(1)[1:]) + found.max())


def covered(truth, table):
    """Whether each class's interval holds its true share. Scenes whose number of classes is wrong are left out."""
    shares = np.unique(truth, return_counts=True)[1] / truth.size
    if len(shares) != len(table["label"]):
        return np.zeros(0, bool)
    return abs(table["fraction"] - shares) <= Z * table["fraction_error"]


def observe(scene, seed):
    image, truth = scene(seed)
    result = skregion.analyze(image)
    table = overlaps(truth, found := result.classes())
    wrong = 1 - table[linear_sum_assignment(table, maximize=True)].sum() / truth.size
    return found.max() == len(np.unique(truth)), wrong, covered(truth, result.fractions())


def classes():
    groups = {name: [observe(scene, seed) for seed in SEEDS] for name, scene in PHASES.items()}
    groups["all"] = [each for group in groups.values() for each in group]
    rows = []
    for name, group in groups.items():
        counted, wrong, intervals = zip(*group, strict=True)
        figures = f"{np.mean(counted):.0%}", f"{np.median(wrong):.2%}", f"{np.concatenate(intervals).mean():.0%}"
        rows.append(
            dict(zip(["scene", "number right", "pixels wrong", "fractions covered"], [name, *figures], strict=True))
        )
    tables.write("classes", rows)


def objects():
    rows = []
    for name, scene in CELLS.items():
        scores = [f1(truth, skregion.analyze(image).objects()) for image, truth in map(scene, SEEDS)]
        rows.append({"scene": name, "mean F1": f"{np.mean(scores):.2f}", "worst F1": f"{min(scores):.2f}"})
    tables.write("objects", rows)


def cost():
    """The time of each over that of `analyze`, on one scene repeated to several sizes."""
    rows = []
    for repeats in 1, 3, 10:
        row = {"pixels": tables.dimensions((192 * repeats,) * 2)}
        for name, scene in ("classes", phases(1, (192, 192))), ("objects", cells(0)):
            image = np.pad(scene[0], (0, 192 * (repeats - 1)), "symmetric")
            method = getattr(skregion.analyze(image), name)
            method()
            row[name] = f"{tables.seconds(method) / tables.seconds(partial(skregion.analyze, image)):.2f}"
        rows.append(row)
    tables.write("grouping_cost", rows)


if __name__ == "__main__":
    classes()
    objects()
