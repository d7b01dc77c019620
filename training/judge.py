"""Fit the judge's weights to simulated scenes, and write them into the package.

    python -m training.judge

No real image enters the fit. In each stage new scenes are merged under the judge so far (at first, under the truth),
the borders that this meets are labelled by the truth, and the network is fitted to all that have been met.
"""

import itertools
from unittest import mock

import numpy as np
import scipy.sparse
import scipy.special
from joblib import Parallel, delayed

from skregion import datasets
from skregion._core.graph import along_borders, unite
from skregion._core.image import check_image
from skregion._regions.engine.merge import among_kin, merge
from skregion._regions.judge import verdict
from skregion._regions.judge.sums import with_sums
from skregion._regions.judge.verdict import Stage
from skregion._regions.pipeline import default, faint
from skregion._regions.pipeline import problem as problem_module
from skregion._regions.pipeline.finish import finish
from skregion._regions.pipeline.options import DEFAULT_ALPHA, check_options
from skregion._regions.pipeline.problem import pose
from skregion._tiling.partition import Partition, Pieces
from skregion._tiling.tiling import Threads, Tiling

#: The new scenes in each stage, and how often the network then sees each example.
STAGES = [(200, 6), (500, 8), (1800, 8), (8500, 20)]
#: The units in the hidden layer.
HIDDEN = 128
#: The borders that are drawn from a scene at each stage.
DRAWN = {Stage.SEEDED: 300, Stage.CREPT: 80, Stage.REFINED: 30}
#: What losing a true border costs, against keeping a region's only false one. The last stage has no costs, since
#: users see its probabilities.
LOSS = {Stage.SEEDED: 1.0, Stage.CREPT: 1.7}
#: The same for a model without levels, which asks for no step.
BLIND_LOSS = 10.0
#: A region with several false borders needs only one to go. So keeping one costs this power of its share of their
#: length, which makes the judge slow to merge across a short contact.
SHARE_POWER = 0.5
#: A border weighs as this power of its regions' purity: the share of each that lies in one true region.
PURITY_POWER = 0.75
#: One scene in this many gets a model without levels, as a user's may be.
WITHOUT_LEVELS = 30
#: A border weighs as this power of its smaller region's size,
SIZE_POWER = 0.4
#: up to this many pixels.
LARGE = 20_000
#: Adam's first step size.
RATE = 4e-3
#: The examples in each step.
BATCH = 1024
#: The decay of the weights in each unit of step size.
DECAY = 0.02
#: Each feature is clipped where this share of the examples lies beyond it.
RARE = 0.0005
#: Noise that is added to each feature, in its deviations. It keeps the judge from relying on the simulator's details.
JITTER = 0.06


class Witness:
    """Stands in for the network. It notes each border that is judged, and whether the truth has it."""

    def __init__(self, layers, rng):
        self.network, self.rng, self.shown, self.met = layers and verdict.network_of(layers), rng, [], []

    def __call__(self, features):
        self.shown.append(features.T)
        return self.network(features) if self.network else np.zeros(features.shape[1])

    def watch(self, judge, graph, overlap, open_=True):
        """Judge a graph whose regions share `overlap` pixels with each true region. Return the probabilities.

        Only the borders that are `open_` to merging become examples.
        """
        self.shown.clear()
        chances, pairs, sizes = judge.probabilities(graph), graph.pairs, graph.table[:, 0]
        counts, (owner, most) = overlap.tocoo(), np.zeros((2, len(sizes)))
        order = counts.data.argsort()
        owner[counts.row[order]], most[counts.row[order]] = counts.col[order], counts.data[order]
        smaller, larger = np.where(np.less(*sizes[pairs.T]), pairs.T, pairs.T[::-1])
        # A piece that lies astride a true border, as on the ramp of a blur, may as well join either side.
        real = 1 - (overlap[smaller, owner[larger].astype(int)] / most[smaller]) ** 2
        if not self.network:
            chances = 0.6 * real + 0.3 * self.rng.random(len(real))
        # Borders count most if they are about to be decided, are in doubt, and part large regions.
        weakest = np.ones(len(sizes))
        np.minimum.at(weakest, pairs.ravel(), chances.repeat(2))
        weights = sizes[smaller].clip(0, LARGE) ** SIZE_POWER * (most[pairs] / sizes[pairs]).prod(1) ** PURITY_POWER
        weights *= np.where(chances <= weakest[smaller], 1, 0.25) * (0.12 + 2 * np.minimum(chances, 1 - chances) ** 0.5)
        weights *= open_ + 1e-9
        false = graph.sums[:, 0] * (1 - real) + 1e-9
        shares = (false / along_borders(graph, false)[smaller]).clip(0.02)
        self.met.append((np.vstack(self.shown), real, weights / weights.sum() ** 0.5, abs(real - chances), shares))
        return chances

    def merge(self, judge, graph, overlap, parents):
        """Merge within the `parents` as the `judge` does, and watch each round."""
        count, order = len(graph.table), np.empty((len(graph.table), 2), np.int32)

        def watched(graph, rows):
            groups, places = unite(count, order[: count - len(names)]), np.zeros(count, int)
            places[groups[names]] = np.arange(len(names))
            open_ = np.equal(*parents[names][graph.pairs.T])
            return self.watch(judge, graph, overlap_of(places[groups], np.arange(count)) @ overlap, open_)[rows]

        def criterion(graph, now):
            nonlocal names
            names = now
            return odds(graph, names)

        names, odds = None, verdict.remembering(watched, graph, judge.stage)

        return merge(graph, among_kin(parents, criterion), start=verdict.START, growth=verdict.GROWTH, order=order)

    def draw(self, count, loss=None):
        """Draw examples, the misjudged more often. Each has a weight that undoes that preference.

        Given the `loss` of a true border, the targets are decisions rather than probabilities.
        """
        features, real, weights, errors, shares = map(np.concatenate, zip(*self.met, strict=True))
        self.met.clear()
        preference, count = 0.15 + errors, min(count, 12 * len(real))
        chosen = self.rng.choice(len(real), count, p=weights * preference / (weights @ preference))
        to_lose, to_keep = (1, 1) if loss is None else (loss, shares[chosen] ** SHARE_POWER)
        costs = to_lose * real[chosen] + to_keep * (1 - real[chosen])
        fair = (weights @ preference) / weights.sum() / preference[chosen]
        return features[chosen], (to_lose * real[chosen] / costs).astype("f4"), fair * costs


def overlap_of(labels, truth):
    return scipy.sparse.csr_array((np.ones(labels.size), (labels.ravel(), truth.ravel())))


def examples(seed, layers):
    """Run the default recipe on one scene, and return a list of (features, whether real, weights) for each stage."""
    image, truth = datasets.simulate(seed=seed)
    checked, run = check_image(image, -1 if image.ndim > truth.ndim else None, None, None, None).loaded(), Threads(1)
    tiling, witness, found = Tiling(truth.shape), Witness(layers, np.random.default_rng([seed, 1])), []
    problem, drawing = pose(checked, check_options("auto", None, DEFAULT_ALPHA, False), tiling, run, keep=True)
    if drawing:
        return found
    if seed % WITHOUT_LEVELS == 0:
        problem.model.levels = 0
    base, (tile,) = problem.base(checked.arrays, tiling.tiles[0].core), tiling.tiles

    def judged(stage, graph, labels, parents):
        merges = witness.merge(problem.judge(stage), graph, overlap_of(base.grid.inside(labels), truth), parents)
        if witness.met:
            found.append(witness.draw(DRAWN[stage], LOSS[stage] if problem.model.levels else BLIND_LOSS))
        return merges

    def judge_again(regions, problem, relief, tile, parents):
        graph = with_sums(regions.graph, base.grid, regions.runs, relief, problem.face_areas, tile.core)
        regions.accept(judged(Stage.CREPT, graph, regions.base.labels, parents), "judge")
        regions.table = regions.table[:, : problem.statistics].copy()

    with (
        mock.patch.object(problem_module, "fitted", return_value=witness),
        mock.patch.object(faint, "judge_again", judge_again),
    ):
        runs, graph = default.seed(problem, base, problem.relief(base), checked.arrays, tile)
        merges = judged(Stage.SEEDED, graph, runs.paint(), np.zeros(len(graph.table), int))
        pieces = Pieces.of(base, runs.renamed(merges.lookup), tile, truth.shape, tile.core)
        partition = finish(checked, problem, Partition.apart(tiling, [pieces], [merges.graph]), None, run).partition
        if len(partition.graph.pairs):
            witness.watch(problem.judge(Stage.REFINED), partition.graph, overlap_of(partition.paint(run), truth))
            found.append(witness.draw(DRAWN[Stage.REFINED]))
    return found


def train(features, real, weights, epochs, rng):
    """Minimise the weighted cross-entropy with Adam. Return the layers, with the features' scaling folded in."""
    bounds = np.quantile(features[:: 1 + len(features) // 200_000], [RARE, 1 - RARE], axis=0).astype("f4")
    features = features.clip(*bounds)
    centre, spread = features.mean(0, dtype=float), features.std(0, dtype=float) + 0.05
    features = (features - centre.astype("f4")) / spread.astype("f4")
    weights, widths = (weights / weights.mean() / BATCH).astype("f4"), [features.shape[1], HIDDEN, 1]
    matrices = [rng.normal(0, (1 / m) ** 0.5, (m, n)).astype("f4") for m, n in itertools.pairwise(widths)]
    biases = [np.zeros(n, "f4") for n in widths[1:]]
    means, squares = ([np.zeros_like(p) for p in matrices + biases] for _ in range(2))
    jitter = JITTER * rng.standard_normal((2 * BATCH, widths[0]), "f4")
    steps = epochs * len(real) // BATCH
    for step in range(steps):
        batch = rng.integers(len(real), size=BATCH)
        values = [features[batch] + jitter[step % BATCH :][:BATCH]]
        for matrix, bias in zip(matrices[:-1], biases, strict=False):
            values.append(np.maximum(values[-1] @ matrix + bias, 0))
        error = (scipy.special.expit(values[-1] @ matrices[-1] + biases[-1]) - real[batch, None]) * weights[batch, None]
        slopes, bias_slopes = [], []
        for matrix, inputs in zip(matrices[::-1], values[::-1], strict=True):
            slopes.insert(0, inputs.T @ error)
            bias_slopes.insert(0, error.sum(0))
            error = error @ matrix.T * (inputs > 0) if inputs is not values[0] else None
        rate = RATE * min(1 - step / steps, (step + 1) / 200)
        for parameter, slope, mean, square in zip(matrices + biases, slopes + bias_slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            parameter -= rate * (mean / (np.sqrt(square) + 1e-8) + DECAY * (parameter.ndim - 1) * parameter)
    matrices[0] = matrices[0] / spread[:, None]
    biases[0] = biases[0] - centre @ matrices[0]
    return [bounds, *(np.column_stack([m.T, bias]).astype("f4") for m, bias in zip(matrices, biases, strict=True))]


def main():
    rng, layers, pool, first = np.random.default_rng(0), None, [], 0
    for count, epochs in STAGES:
        scenes = Parallel(-1, batch_size=25)(delayed(examples)(seed, layers) for seed in range(first, first + count))
        pool, first = pool + [part for scene in scenes for part in scene], first + count
        layers = train(*map(np.concatenate, zip(*pool, strict=True)), epochs, rng)
        print(f"fitted to {first} scenes", flush=True)
    np.savez(verdict.WEIGHTS, *layers)


if __name__ == "__main__":
    main()
