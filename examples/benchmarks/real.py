"""Covering of real labelled images, and how far the labels change when an image is flipped.

    python examples/benchmarks/real.py FOLDER [PEERS.json]

FOLDER holds SET/*.npz, each with these arrays:

image     two or three spatial axes, and any channels last
truth     (references, *spatial shape): regions from 1, and 0 where nothing is scored
classes   optional: the kind of region that each pixel lies in, such as background or nucleus
mask      optional: False where the image is not to be segmented

PEERS.json holds other methods' covering, as {"real": {SET: {METHOD: covering}}}. Only its sets are then scored.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import scipy.sparse
import tables

import skregion
from skregion import evaluation

#: The table's names for the methods in PEERS.json. Others keep their own.
METHODS = {"slic": "slic+merge", "srm": "SRM", "potts": "Potts", "otsu": "multi-Otsu"}


def covering(truth, labels, classes):
    """Each true region's best intersection over union, averaged over the pixels of each class and then over classes."""
    truth, labels, classes = (array[truth > 0].astype(np.intp) for array in (truth, labels, classes))
    common = scipy.sparse.csr_array((np.ones(len(truth)), (truth, labels))).tocoo()
    common.data /= np.bincount(truth)[common.row] + np.bincount(labels)[common.col] - common.data
    best = common.max(axis=1).toarray().ravel()[truth]
    return np.mean([best[classes == kind].mean() for kind in np.unique(classes)])


def observe(path):
    """One image's covering, its number of regions, and the share of its pixels that a flip moves to another region."""
    with np.load(path) as file:
        image, references, mask = file["image"], file["truth"], file.get("mask")
        classes = file.get("classes", np.zeros(references.shape[1:]))
    axis = -1 if image.ndim == references.ndim else None
    labels = skregion.segment(image, channel_axis=axis, mask=mask)
    flipped = skregion.segment(image[::-1], channel_axis=axis, mask=None if mask is None else mask[::-1])[::-1]
    moved = evaluation.misclassification(labels, flipped, mask=labels > 0)
    return np.mean([covering(truth, labels, classes) for truth in references]), labels.max(), moved


def score(folder, peers=None):
    scores, rows = json.loads(peers.read_text("utf-8"))["real"] if peers else {}, []
    for name in sorted(scores or {path.parent.name for path in folder.glob("*/*.npz")}):
        coverings, counts, moved = np.transpose([observe(path) for path in sorted((folder / name).glob("*.npz"))])
        rivals = scores.get(name, {})
        best = max(rivals, key=rivals.get, default=None)
        rows.append(
            {
                "set": name,
                "images": len(counts),
                "regions, median": f"{np.median(counts):,.0f}",
                "skregion": f"{coverings.mean():.2f}",
                "best peer": best and f"{rivals[best]:.2f}",
                "which": METHODS.get(best, best),
                "moved by a flip, median": f"{np.median(moved):.1%}",
                "most": f"{moved.max():.1%}",
            }
        )
    if not rows:
        raise FileNotFoundError(f"{folder} holds no SET/*.npz")
    tables.write("real", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("peers", type=Path, nargs="?")
    score(**vars(parser.parse_args()))
