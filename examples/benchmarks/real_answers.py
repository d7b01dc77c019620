"""Objects and classes in real labelled images, beside tuned recipes.

The files are those that real.py describes. Where `classes` is 0 there is no object, or no class is scored. PEERS.json
names the sets and holds the recipes' scores, as {"objects": {SET: F1}, "classes": {SET: overlap}}.
"""

import json

import numpy as np
import tables
from scipy.optimize import linear_sum_assignment

import skregion
from skregion import evaluation

#: A 90% interval reaches this many standard errors to each side.
REACH = 1.645


def samples(folder):
    """Each image with its options, its first reference, and its classes."""
    for path in sorted(folder.glob("*.npz")):
        with np.load(path) as file:
            image, truth = file["image"], file["truth"][0]
            options = {"channel_axis": -1 if image.ndim > truth.ndim else None, "mask": file.get("mask")}
            yield image, options, truth, file["classes"]


def of_objects(image, options, truth, classes):
    found = skregion.segment_objects(image, **options)
    return evaluation.object_f1(truth * (classes > 0), found * (truth > 0))


def of_classes(image, options, _, classes):
    """The mean overlap of matched classes, and the share of them whose true fraction lies in its interval."""
    scored = classes > 0
    kinds, true = np.unique(classes[scored], return_inverse=True)
    result = skregion.analyze(image, **options)
    found, errors = result.classes(len(kinds))[scored] - 1, result.fractions(len(kinds))["fraction_error"]
    common = np.histogram2d(true, found, [np.arange(len(kinds) + 1)] * 2)[0] / len(true)
    overlaps = common / (common.sum(0) + common.sum(1, keepdims=True) - common)
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    misses = abs(common.sum(1)[rows] - common.sum(0)[columns])
    return overlaps[rows, columns].mean(), np.mean(misses <= REACH * np.asarray(errors)[columns])


def score(folder, peers):
    recipes, objects, classes = json.loads(peers.read_text("utf-8")), [], []
    for name, theirs in sorted(recipes["objects"].items()):
        ours = np.mean([of_objects(*sample) for sample in samples(folder / name)])
        objects.append({"set": name, "F1": f"{ours:.2f}", "tuned recipe": f"{theirs:.2f}"})
    for name, theirs in sorted(recipes["classes"].items()):
        ours, covered = np.mean([of_classes(*sample) for sample in samples(folder / name)], axis=0)
        row = {"set": name, "overlap": f"{ours:.2f}", "tuned recipe": f"{theirs:.2f}"}
        classes.append(row | {"fractions covered": f"{covered:.0%}"})
    tables.write("real_objects", objects)
    tables.write("real_classes", classes)
