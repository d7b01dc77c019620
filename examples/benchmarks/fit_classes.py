"""Fit the networks that count classes and let them claim pixels, on simulated scenes.

It writes counting.npz and claiming.npz in skregion/_grouping, and takes a few minutes.
"""

import networks
import numpy as np
from grouping_scenes import PHASES, specimen

import skregion
from skregion._grouping.claiming import find_contests
from skregion._grouping.classes import sort_regions
from skregion._grouping.counting import describe_counts
from skregion._grouping.distributions import describe_regions

SPECIMENS, PLAIN_SEEDS, HIDDEN_UNITS = range(1500), range(32), 24
#: A scene gives this many times the root of the number of its contests, so that the hardest ones do not drown the rest.
DRAWN = 8
TRAINING = {
    "counting": {"alpha": 0.3, "learning_rate_init": 0.003, "max_iter": 100},
    "claiming": {"alpha": 0.02, "batch_size": 512, "learning_rate_init": 0.003, "max_iter": 20},
}


def analysed():
    scenes = [(specimen, seed) for seed in SPECIMENS] + [
        (each, seed) for each in PHASES.values() for seed in PLAIN_SEEDS
    ]
    for scene, seed in scenes:
        image, truth = scene(seed)
        result = skregion.analyze(image, channel_axis=-1 if image.ndim > truth.ndim else None)
        yield truth, result._scene(), result.model, result.noise


def cases(truth, scene, model, noise, rng):
    """A scene's rows for counting and for claiming, which end with the right answer.

    It has none unless each true class has its own centre. For counting, the regions must hold most of each class too.
    """
    _, truth, sizes = np.unique(truth.ravel(), return_inverse=True, return_counts=True)
    try:
        views, centres, owners = sort_regions(scene, model, noise, len(sizes))
    except ValueError:  # more classes than regions
        return
    means = np.array([np.bincount(truth, plane.ravel()) / sizes for plane in views.raw]).T
    found, owned = ((means[:, None] - centres) ** 2).sum(2).argmin(1), owners[scene.labels.ravel()]
    if len(set(found)) < len(sizes):  # they may differ in their noise alone
        found = np.array([np.bincount(owned[truth == k]).argmax() for k in range(len(sizes))])
    if len(set(found)) < len(sizes):
        return
    if (np.bincount(truth, owned == found[truth]) > sizes / 2).all():
        table = describe_counts(describe_regions(scene, views.raw, noise.correlation_area))
        yield "counting", np.column_stack([table, np.arange(len(table)) + 2 == len(sizes)])
    cells, pairs, of_pixels, of_pairs = find_contests(scene, views, centres, owners)
    is_owner, is_rival = found[truth[cells]] == np.divmod(pairs, len(centres))
    decided = np.flatnonzero(is_owner | is_rival)
    drawn = rng.permutation(decided)[: int(DRAWN * len(decided) ** 0.5)]
    yield "claiming", np.column_stack([of_pixels.T[drawn], of_pairs[pairs[drawn]], is_rival[drawn]])


def fit(scenes):
    rng = np.random.default_rng(0)
    met = [case for scene in scenes for case in cases(*scene, rng)]
    for name, options in TRAINING.items():
        rows = np.vstack([rows for kind, rows in met if kind == name])
        networks.store(name, networks.train(rows[:, :-1], rows[:, -1], HIDDEN_UNITS, **options))


if __name__ == "__main__":
    fit(analysed())
