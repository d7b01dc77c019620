"""Examples for the judge: the borders that the default recipe meets in simulated scenes, labelled by the truth."""

import dataclasses
from typing import NamedTuple

import numpy as np

from skregion import datasets
from skregion._core.graph import Graph, along_borders, unite
from skregion._core.image import check_image
from skregion._regions.judge.verdict import Stage, remembered
from skregion._regions.pipeline import default
from skregion._regions.pipeline.options import DEFAULT_ALPHA, check_options
from skregion._regions.pipeline.problem import pose
from skregion._tiling.tiling import Threads, Tiling
from skregion.models import Spherical

#: The borders that are drawn from a scene at each stage.
DRAWN = {Stage.SEEDED: 320, Stage.REFINED: 80}
#: A border weighs as this power of its regions' purity: the share of each that lies in one true region.
PURITY_POWER = 0.75
#: It also weighs as this power of its smaller region's size, so that crumbs do not outvote large regions.
SIZE_POWER = 0.4
#: A region of more pixels than this weighs no more.
LARGE = 20_000
#: One scene in this many gets a model without levels, as a user's may be.
WITHOUT_LEVELS = 30


class Examples(NamedTuple):
    features: np.ndarray  #: (examples, features)
    real: np.ndarray  #: 1 for a true border, 0 for a false one, and between for a piece that lies astride a true one
    weights: np.ndarray
    shares: np.ndarray  #: of the length of all false borders of the smaller region
    scenes: np.ndarray  #: the seed of each one's scene

    @classmethod
    def joined(cls, parts):
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


class WithoutLevels(Spherical):
    def fit(self, noise):
        fitted = super().fit(noise)
        fitted.levels = 0
        return fitted


class Witness:
    """Keeps each round of merging, and draws examples from them once it is known what the regions were made of."""

    def __init__(self, truth, seed):
        self.truth, self.seed, self.rng = truth.ravel(), seed, np.random.default_rng([seed, 1])
        self.rounds, self.found = [], []

    def hear(self, judge, graph, names):
        self.rounds.append((judge, Graph(*(array.copy() for array in graph)), names.copy()))

    def conclude(self, before, merges):
        rounds, self.rounds, count = self.rounds, [], before.count + 1
        if not rounds:
            return
        keys, pixels = np.unique(before.paint(Threads(1)).ravel() << 32 | self.truth, return_counts=True)
        columns = []
        for _, graph, names in rounds:
            groups, rows = unite(count, merges.order[: count - len(names)]), np.zeros(count, int)
            rows[groups[names]] = np.arange(len(names))
            columns.append(labelled(graph, rows[groups[keys >> 32]] << 32 | keys % 2**32, pixels))
        self.draw(rounds, columns)

    def draw(self, rounds, columns):
        """Draw the misjudged borders more often, and give each a weight that undoes that preference."""
        real, weights, errors, shares = map(np.concatenate, zip(*columns, strict=True))
        preference, count = 0.15 + errors, min(DRAWN[rounds[0][0].stage], 12 * len(real))
        chosen = np.sort(self.rng.choice(len(real), count, p=weights * preference / (weights @ preference)))
        starts, features = np.cumsum([0] + [len(graph.pairs) for _, graph, _ in rounds]), []
        for (judge, graph, _), start, rows in zip(
            rounds, starts, np.split(chosen, chosen.searchsorted(starts[1:-1])), strict=False
        ):
            features += judge.shown(graph, rows - start) if len(rows) else []
        fair = (weights @ preference) / weights.sum() / preference[chosen]
        drawn = np.float32([real[chosen], fair, shares[chosen]])
        self.found.append(Examples(np.hstack(features).T, *drawn, np.full(count, self.seed, np.int32)))


def labelled(graph, keys, pixels):
    """For each border: whether it is real, its weight, the judge's error, and its share as in `Examples`.

    Each key holds a region in its upper 32 bits and a true region in its lower ones, which have `pixels` in common.
    """
    keys, inverse = np.unique(keys, return_inverse=True)
    pixels, chances, pairs, sizes = np.bincount(inverse, pixels), remembered(graph), graph.pairs, graph.table[:, 0]
    owners, most, order = np.zeros(len(sizes), int), np.ones(len(sizes)), pixels.argsort(kind="stable")
    owners[keys[order] >> 32], most[keys[order] >> 32] = keys[order] % 2**32, pixels[order]
    smaller, larger = np.where(np.less(*sizes[pairs.T]), pairs.T, pairs.T[::-1]).astype(int)
    # A piece that lies astride a true border, as on the ramp of a blur, may as well join either side.
    wanted = smaller << 32 | owners[larger]
    places = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    real = 1 - (pixels[places] * (keys[places] == wanted) / most[smaller]) ** 2
    # Borders count most if they are about to be decided, are in doubt, and part large regions.
    weakest = np.ones(len(sizes))
    np.minimum.at(weakest, pairs.ravel(), chances.repeat(2))
    weights = sizes[smaller].clip(0, LARGE) ** SIZE_POWER * (most[pairs] / sizes[pairs]).prod(1) ** PURITY_POWER
    weights *= np.where(chances <= weakest[smaller], 1, 0.25) * (0.12 + 2 * (0.5 - abs(chances - 0.5)).clip(0) ** 0.5)
    false = graph.sums[:, 0] * (1 - real) + 1e-9
    shares = (false / along_borders(graph, false)[smaller]).clip(0.02)
    return real, weights / weights.sum() ** 0.5, abs(real - chances), shares


def segmented(image, truth, model, network, witness=None):
    """Run the default recipe with this network. Return the image, problem and partition, or None for a drawing."""
    checked = check_image(image, -1 if image.ndim > truth.ndim else None, None, None, None).loaded()
    tiling, run = Tiling(truth.shape), Threads(1)
    problem, drawing = pose(checked, check_options(model, None, DEFAULT_ALPHA, False), tiling, run, keep=True)
    problem = dataclasses.replace(problem, network=network, witness=witness)
    return None if drawing else (checked, *default.segment(checked, problem, tiling, run, history=False)[:2])


def examples(seed, network):
    """A list of the `Examples` from each stage of one scene."""
    image, truth = datasets.simulate(seed=seed)
    witness = Witness(truth, seed)
    segmented(image, truth, "auto" if seed % WITHOUT_LEVELS else WithoutLevels(), network, witness)
    return witness.found
