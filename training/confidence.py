"""Fit the calibration of each pixel's confidence to simulated scenes, and write it into the package.

    python -m training.confidence

Run it after the judge's fit. It is a logistic regression of whether a pixel near a border lies on the wrong side.
"""

import json

import numpy as np
import scipy.ndimage
import scipy.sparse
from sklearn.linear_model import LogisticRegression

from skregion import datasets
from skregion._regions.confidence.band import find_band
from skregion._regions.confidence.posterior import CALIBRATION, terms
from skregion._regions.judge.network import shipped

from .borders import segmented

#: The first seed. The benchmark's are all lower.
FIRST_SEED = 100
#: The scenes of each kind.
SEEDS = 16
#: A found region is a true one if their overlap (IoU) is over this. The confidence says nothing of the others.
MATCH = 0.75
#: The most pixels that are taken from one scene, so that no kind outvotes the others.
PIXELS = 1500
#: In a signal the posterior is exact, and these weights leave it as it is.
EXACT = {"log q": 1.0, "log (1 - q)": -1.0}


def scenes(ndim, seed):
    """One scene of each kind."""
    rng, shape = np.random.default_rng(seed), (128, 128) if ndim == 2 else (40, 40, 40)
    for make in datasets.disc, datasets.mosaic, datasets.blobs:
        yield make(shape, step=10 * 2 ** rng.uniform(-0.3, 1.5), noise=10, seed=seed)
    for make in datasets.correlated, datasets.blurred, datasets.variance_only, datasets.speckle:
        yield make(shape, seed=seed)
    if ndim == 2:
        yield datasets.mosaic((200, 200), n_regions=6, step=rng.uniform(4, 10), seed=seed)
        for make in datasets.shapes, datasets.colour, datasets.photons:
            yield make(seed=seed)
        clean, truth = datasets.mosaic(shape, step=rng.uniform(2, 10), noise=0, seed=seed)
        yield rng.normal(scipy.ndimage.gaussian_filter(clean, rng.uniform(0.5, 2))), truth


def observe(image, truth, rng):
    """The names of the terms, their values at some pixels of the matched regions, and whether those are wrong."""
    checked, problem, partition = segmented(image, truth, "auto", shipped())
    base = partition.view(0).paint(problem.base(checked.arrays, partition.tiling.tiles[0].core))
    rules, table, true = problem.rules(), partition.graph.table, base.grid.pad(truth)
    band = find_band(base, rules, table, 1 / problem.face_areas)
    if not len(band.cells):
        return
    common = scipy.sparse.csr_array((np.ones(len(true)), (base.labels, true))).toarray()
    match, most = common.argmax(1), common.max(1)
    good = most > MATCH * (common.sum(1) + common.sum(0)[match] - most)
    own, true = base.labels[band.cells], true[band.cells]
    chosen = rng.permutation(np.flatnonzero(good[own] & np.isin(true, match[good])))[:PIXELS]
    known = terms(base, rules, table, band, np.ones(len(own), bool))[0]
    yield list(known), np.column_stack(list(known.values()))[chosen], (match[own] != true)[chosen]


def fit(ndim):
    rng, seeds = np.random.default_rng(0), range(FIRST_SEED, FIRST_SEED + SEEDS)
    observed = [each for seed in seeds for scene in scenes(ndim, seed) for each in observe(*scene, rng)]
    names, values, wrong = observed[0][0], *(np.concatenate([each[k] for each in observed]) for k in (1, 2))
    line = LogisticRegression(fit_intercept=False, solver="newton-cholesky").fit(values, wrong)
    return dict(zip(names, line.coef_[0].round(4).tolist(), strict=True))


if __name__ == "__main__":
    CALIBRATION.write_text(json.dumps({1: EXACT, 2: fit(2), 3: fit(3)}, indent=2) + "\n")
