"""Fit the judge's weights to simulated scenes, and write them into the package.

    python -m training.judge

No real image enters the fit. In each stage the default recipe segments new scenes under the network so far, the borders
that it meets are labelled by the truth, and a new network is fitted to all that have been met.
"""

import itertools
from typing import NamedTuple

import numpy as np
import scipy.special
from joblib import Parallel, delayed

from skregion import datasets
from skregion._regions.judge.features import NAMES
from skregion._regions.judge.network import WEIGHTS, Network
from skregion._regions.judge.verdict import Stage, odds_of
from skregion._regions.pipeline.final_merge import LEAST_FINAL_ODDS
from skregion._tiling.tiling import Threads

from .borders import Examples, examples, segmented


class Step(NamedTuple):
    scenes: int  #: new ones
    updates: int  #: of the weights
    hidden: tuple[int, ...]  #: the units in each hidden layer
    #: What losing a true border between seeds costs, against keeping a region's only false one. Refined borders have no
    #: costs, since users see their probabilities.
    loss: float = 1.0
    memory: float = 1.5  #: the passes over the examples in which decay alone would shrink the weights by a factor of e


#: The stages of the fit. The last two networks are averaged; the others only find the borders that they must meet.
STEPS = [
    Step(100, 600, (48,)),
    Step(400, 1500, (48,)),
    Step(1500, 6000, (48, 24)),
    Step(8500, 40_000, (48, 24)),
    Step(3000, 40_000, (64, 32)),
]
#: The `loss` for a model without levels, which asks for no step.
BLIND_LOSS = 10.0
#: A region with several false borders needs only one to go. So keeping one costs this power of its share of their
#: length, which makes the judge slow to merge across a short contact.
SHARE_POWER = 0.5
#: The first step size.
RATE = 8e-3
#: The examples in each update.
BATCH = 1024
#: Each feature is clipped where this share of the examples lies beyond it.
RARE = 0.0005
#: Noise that is added to each feature, in its deviations. It keeps the judge from relying on the simulator's details.
JITTER = 0.06
#: The scenes on which the probabilities are calibrated.
CALIBRATION_SEEDS = range(3_000_000, 3_000_200)


def first_network():
    """A judge to start from, whose odds are a border's evidence for each pixel over 4 nats."""
    weights, bound = -np.float32([np.array(NAMES) == "1 / evidence a pixel"]), np.full((len(NAMES), 1), 1e9, "f4")
    return Network(-bound, bound, (weights,), (np.float32([[-np.log(4)]]),))


def targets_and_weights(pool, loss):
    """Turn the truth about borders between seeds into the decision that costs least."""
    refined = pool.features[:, NAMES.index("was refined")] > 0
    blind = pool.features[:, NAMES.index("1 / channels")] > 1
    to_lose = np.where(refined, 1, np.where(blind, BLIND_LOSS, loss)) * pool.real
    costs = to_lose + np.where(refined, 1, pool.shares**SHARE_POWER) * (1 - pool.real)
    return np.float32(to_lose / costs), np.float32(pool.weights * costs / np.mean(pool.weights * costs))


def orthogonalised(matrix):
    """The matrix with all its singular values near 1, by the Newton-Schulz iteration of Muon (Jordan et al. 2024)."""
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(5):
        square = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * square @ square - 4.775 * square)
    return matrix


def gradients(matrices, biases, inputs, targets, weights):
    """Of the weighted cross-entropy, for the matrices and then the biases."""
    values = [inputs]
    for matrix, bias in zip(matrices[:-1], biases, strict=False):
        values.append(np.maximum(values[-1] @ matrix + bias, 0))
    error = (scipy.special.expit(values[-1] @ matrices[-1] + biases[-1]) - targets[:, None]) * weights[:, None] / BATCH
    of_matrices, of_biases = [], []
    for matrix, before in zip(matrices[::-1], values[::-1], strict=True):
        of_matrices.insert(0, before.T @ error)
        of_biases.insert(0, error.sum(0))
        error = np.dot(error, matrix.T) * (before > 0) if before is not inputs else None
    return of_matrices + of_biases


def train(pool, step):
    """Fit a network: its hidden layers with Muon, and the rest with Adam."""
    rng, (targets, weights) = np.random.default_rng(0), targets_and_weights(pool, step.loss)
    some = pool.features[:: 1 + len(targets) // 200_000]
    lowest, highest = np.quantile(some, [RARE, 1 - RARE], axis=0).astype("f4")
    some = some.clip(lowest, highest)
    centre, spread = np.float32(some.mean(0, float)), np.float32(some.std(0, float) + 0.05)
    features = np.ascontiguousarray((pool.features.clip(lowest, highest) - centre) / spread)
    widths = [len(NAMES), *step.hidden, 1]
    matrices = [rng.normal(0, m**-0.5, (m, n)).astype("f4") for m, n in itertools.pairwise(widths)]
    biases = [np.zeros(n, "f4") for n in widths[1:]]
    means, squares = ([np.zeros_like(each) for each in matrices + biases] for _ in range(2))
    jitter = JITTER * rng.standard_normal((2 * BATCH, len(NAMES)), "f4")
    decay = BATCH / (RATE * step.memory * len(targets))
    for update in range(step.updates):
        batch, rate = rng.integers(len(targets), size=BATCH), RATE * min(1 - update / step.updates, (update + 1) / 100)
        inputs = features.take(batch, axis=0) + jitter[update % BATCH :][:BATCH]
        slopes = gradients(matrices, biases, inputs, targets[batch], weights[batch])
        for index, (parameter, slope) in enumerate(zip(matrices + biases, slopes, strict=True)):
            means[index] += 0.1 * (slope - means[index])
            squares[index] += 0.01 * (slope * slope - squares[index])
            if index < len(step.hidden):  # scaled so that its entries are about as large as Adam's
                change = 0.3 * max(parameter.shape) ** 0.5 * orthogonalised(means[index])
            else:
                change = means[index] / (np.sqrt(squares[index]) + 1e-8)
            parameter -= rate * (change + decay * (parameter.ndim - 1) * parameter)
    matrices[0] = matrices[0] / spread[:, None]  # fold the features' scaling in
    biases[0] = biases[0] - centre @ matrices[0]
    layers = tuple(matrix.T.copy() for matrix in matrices), tuple(bias[:, None] for bias in biases)
    return Network(lowest[:, None], highest[:, None], *layers)


def averaged(first, second):
    """One network whose log odds are the mean of those of two. Their rare mistakes are seldom the same."""
    (a0, a1, a2), (b0, b1, b2) = first.weights, second.weights
    weights = np.vstack([a0, b0]), scipy.linalg.block_diag(a1, b1), np.hstack([a2, b2]) / 2
    biases = (
        *map(np.vstack, zip(first.biases[:2], second.biases[:2], strict=True)),
        (first.biases[2] + second.biases[2]) / 2,
    )
    return Network(second.lowest, second.highest, weights, biases)


def final_borders(seed, network):
    """For some borders that are left in a scene: the log of their odds over the bar, and whether they are true."""
    image, truth = datasets.simulate(seed=seed)
    if (result := segmented(image, truth, "auto", network)) is None:
        return np.zeros((2, 0))
    _, problem, partition = result
    common = scipy.sparse.csr_array((np.ones(truth.size), (partition.paint(Threads(1)).ravel(), truth.ravel())))
    odds = odds_of(problem.judge(Stage.REFINED).probabilities(partition.graph))
    real = np.not_equal(*common.argmax(axis=1)[partition.graph.pairs.T])
    return np.stack([np.log(odds / LEAST_FINAL_ODDS), real])[:, :100]  # no one scene may decide


def calibrated(network):
    """Add the sharpness that makes the final borders' truth likeliest."""
    above, real = np.hstack(Parallel(-1, batch_size=25)(delayed(final_borders)(s, network) for s in CALIBRATION_SEEDS))
    signed = (above * (2 * real - 1))[
        abs(above) < 6
    ]  # the many borders that are all but certain must not decide either
    best = scipy.optimize.minimize_scalar(lambda power: np.logaddexp(0, -power * signed).sum(), bounds=(0.2, 3))
    return network._replace(sharpness=round(float(best.x), 2))


def collect(seeds, network):
    scenes = Parallel(-1, batch_size=25)(delayed(examples)(seed, network) for seed in seeds)
    return Examples.joined(itertools.chain(*scenes))


def main():
    networks, pools, first = [first_network()], [], 0
    for step in STEPS:
        pools.append(collect(range(first, first + step.scenes), networks[-1]))
        networks.append(train(Examples.joined(pools), step))
        first += step.scenes
        print(f"fitted to {first} scenes", flush=True)
    calibrated(averaged(*networks[-2:])).save(WEIGHTS)


if __name__ == "__main__":
    main()
