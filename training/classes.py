"""Fit the constants of the classes' model to simulated scenes, and write them into the package.

    python -m training.classes [--share FRACTION] [--out FOLDER]

The constants of the probabilities minimise the cross-entropy of the true classes. Those of the fractions' errors give
the narrowest 90% intervals that cover nearly nine truths in ten in every kind of scene.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from skregion._classes.find import regions_for, size_errors, tally
from skregion._classes.fit import fit_classes
from skregion._classes.model import Constants, posterior
from skregion._tiling.local import Source
from skregion.datasets import simulate_classes
from skregion.datasets._materials import FLAWS

PACKAGE = Path(__file__).parents[1] / "skregion" / "_classes"
#: The shape of the scenes, and how many there are with each flaw.
SHAPE = (112, 112)
SCENES = 10
#: Where the search starts.
START = Constants(2, 1, 0.3, 1.2, 4, 0.7, 1, 1, 0.5, 0.5, 0.5)
#: The constants that only the fractions' errors use are the last so many.
OF_ERRORS = 2
#: The share of the truths that the intervals must cover, in the kind of scene where they cover least.
COVERED = 0.87


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the scenes and of the search's steps")
    parser.add_argument("--out", type=Path, default=PACKAGE)
    given = parser.parse_args(arguments)
    steps, scenes = np.ones(len(SHAPE)), []
    for seed in range(len(FLAWS) * max(1, int(given.share * SCENES))):
        image, truth = simulate_classes(SHAPE, flaw=FLAWS[seed % len(FLAWS)], seed=seed)
        fit = fit_classes([Source.of(image, "auto", None, None, None)], int(truth.max()))
        scenes.append((fit.model, fit.look, regions_for(fit.model, fit.look, steps), truth))

    def scaled(logs):
        return Constants(*np.exp(np.r_[logs, np.zeros(len(START) - len(logs))]) * START)

    def loss(logs):
        """The logarithm lets an easy scene count as much as a hard one. A weak prior holds what no scene decides."""
        entropies = []
        for model, look, regions, truth in scenes:
            chances = posterior(model, look, steps, scaled(logs), regions).chances
            entropies.append(-np.log(np.take_along_axis(chances, truth[None] - 1, 0) + 1e-4).mean(dtype=float))
        return np.log(np.add(entropies, 0.02)).mean() + 0.003 * logs @ logs

    options = {"maxiter": max(1, int(6 * given.share)), "eps": 0.01}
    constants = scaled(minimize(loss, np.zeros(len(START) - OF_ERRORS), method="L-BFGS-B", options=options).x)
    tallies, misses = [], []
    for model, look, regions, truth in scenes:
        found = posterior(model, look, steps, constants, regions)
        tallies.append(tally(model, look, found, found.chances.argmax(0) + 1, (slice(None),) * len(SHAPE)))
        misses.append(abs(tallies[-1][0] - np.bincount(truth.ravel())[1:]))

    def widths(candidate):
        errors = [size_errors(each, model, candidate) for each, (model, *_) in zip(tallies, scenes, strict=True)]
        covered = np.array([np.mean(miss <= 1.645 * error) for miss, error in zip(misses, errors, strict=True)])
        shortfall = max(0, COVERED - covered.reshape(-1, len(FLAWS)).mean(0).min())
        return np.mean([np.log(error + 5).mean() for error in errors]) + 10 * shortfall

    factors = np.exp(np.random.default_rng(0).uniform(-1.5, 1.5, (int(300 * given.share), OF_ERRORS)))
    best = min((Constants(*constants[:-OF_ERRORS], *each * START[-OF_ERRORS:]) for each in factors), key=widths)
    text = json.dumps({name: round(float(value), 3) for name, value in best._asdict().items()}, indent=1)
    (given.out / "constants.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
