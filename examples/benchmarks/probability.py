"""How well ``borders["probability"]`` matches the share of borders that are true, on new simulated scenes."""

import itertools

import numpy as np
import scipy.sparse
import tables

import skregion
from skregion import datasets

#: The judge is fitted to seeds that count up from 0, and never gets this far.
SEEDS = range(1_000_000, 1_000_300)
#: The bins of probability.
EDGES = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.99, 1)
#: Borders whose regions both have at least this many pixels are counted apart too.
LARGE = 100


def observe(seed):
    """For each border: its probability, whether its sides lie mostly in different true regions, and the lesser size."""
    image, truth = datasets.simulate(seed=seed)
    result = skregion.analyze(image, channel_axis=-1 if image.ndim > truth.ndim else None)
    common = scipy.sparse.csr_array((np.ones(truth.size), (result.labels.ravel(), truth.ravel())))
    sides = np.stack([result.borders["label_a"], result.borders["label_b"]])
    return result.borders["probability"], np.not_equal(*common.argmax(axis=1)[sides]), common.sum(axis=1)[sides].min(0)


def calibration():
    stated, true, sizes = map(np.concatenate, zip(*map(observe, SEEDS), strict=True))
    bins, rows = np.digitize(stated, EDGES[1:-1]), []
    for index, (low, high) in enumerate(itertools.pairwise(EDGES)):
        chosen = bins == index
        large = chosen & (sizes >= LARGE)
        if chosen.any():
            rows.append(
                {
                    "probability": f"{low} to {high}",
                    "borders": f"{chosen.sum():,}",
                    "mean probability": f"{stated[chosen].mean():.3f}",
                    "share true": f"{true[chosen].mean():.3f}",
                    "between large regions": f"{large.sum():,}",
                    "share of those true": f"{true[large].mean():.3f}" if large.any() else None,
                }
            )
    tables.write("probability", rows)


if __name__ == "__main__":
    calibration()
