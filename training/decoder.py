"""Fit the two perceptrons that turn the networks' maps into objects. Run it after ``training.objects``.

    python -m training.decoder [--share FRACTION] [--out FOLDER]

The scenes are simulated, and none of them was seen by the networks. Basins are first joined as the truth says, and
then as the perceptron so far says, so that it also learns on the borders that its own mistakes lead to.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse
import torch

from skregion._objects.basins import climb, find_candidates, height_of
from skregion._objects.odds import FEATURES, Perceptron
from skregion._objects.scales import view_at
from skregion.datasets import simulate_objects

from .objects import PACKAGE

#: The shapes of the scenes, and how many there are of each.
SCENES = {(224, 224): 400, (112, 112): 400, (56, 56, 56): 50, (2048,): 150}
#: The first of their seeds.
FIRST_SEED = 500_000
#: The units in each perceptron's hidden layer.
HIDDEN = 24
#: The overlaps (IoU) with a true object between which a candidate goes from wrong to right.
RIGHT = (0.45, 0.65)


def views(share):
    """Each scene's truth, with a view of it, at its own scale and at coarser ones."""
    for shape, count in SCENES.items():
        for seed in range(FIRST_SEED, FIRST_SEED + max(2, int(share * count))):
            image, truth = simulate_objects(shape, seed=seed)
            values = np.ascontiguousarray(np.moveaxis(image.reshape(*shape, -1), -1, 0))
            for scale in (1, 2, 4):
                yield truth, view_at(values, scale, np.ones(len(shape)), tuple(n // 2 for n in shape))


def overlaps(labels, truth):
    return scipy.sparse.csr_array((np.ones(labels.size), (labels.ravel(), truth.ravel())))


def border_examples(truth, view, judge, rng):
    """The features of the borders that are met, whether each lies within one true object, and its weight."""
    basins = climb(height_of(view.maps), view.maps[0] > 0)[0]
    shared, met = overlaps(view.to_image(basins, truth.shape, smooth=False), truth), []

    def together(features, pairs, groups):
        held = (overlaps(groups, np.arange(len(groups))) @ shared).toarray()
        owners, pure = held.argmax(1), held.max(1) / held.sum(1).clip(1)
        a, b = pairs.T
        same = (owners[a] == owners[b]) & (owners[a] > 0)
        # A border says nothing if a side is already a mixture, or if both sides are background.
        known = np.flatnonzero((np.minimum(pure[a], pure[b]) > 0.6) & (owners[a] + owners[b] > 0))
        drawn = rng.permutation(known)[:120]
        # A crumb that goes astray costs little, and a whole object does not.
        smaller = np.exp(features[FEATURES["border"].index("smaller size"), drawn])
        met.append(np.vstack([features[:, drawn], same[drawn], smaller.clip(1, 8)]))
        return judge(features) if judge else np.where(same, features[0], -1.0)

    find_candidates(view.maps, together)
    return np.hstack(met)


def object_examples(truth, view, judge):
    found = find_candidates(view.maps, judge)
    shared = overlaps(view.to_image(found.labels, truth.shape, smooth=False), truth).toarray()
    overlap = (shared / (shared.sum(0) + shared.sum(1)[:, None] - shared).clip(1))[1:, 1:].max(1, initial=0)
    # Scenes count more alike than their numbers of objects do.
    weights = np.full(len(overlap), (10 + len(overlap)) ** -0.5)
    return np.vstack([found.features, np.interp(overlap, RIGHT, (0, 1)), weights])


def fit(name, examples):
    """Logistic regression with one hidden layer. Return its weights under their names."""
    *rows, truth, weights = np.hstack(examples)
    features = np.array(rows).T
    low, high = np.quantile(features, [0.001, 0.999], axis=0)
    mean, deviation = features.mean(0), features.std(0) + 1e-3
    x, y, w = (
        torch.tensor(a, dtype=torch.float32)
        for a in ((features.clip(low, high) - mean) / deviation, truth, weights / weights.mean())
    )
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(x.shape[1], HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 1))
    optimiser = torch.optim.Adam(model.parameters(), 0.02, weight_decay=2e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 2000)
    for batch in torch.randint(len(x), (schedule.total_iters, 1024)):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(model(x[batch])[:, 0], y[batch], w[batch]).backward()
        optimiser.step()
        schedule.step()
    hidden, hidden_bias, out, out_bias = (tensor.double().numpy() for tensor in model.state_dict().values())
    hidden = hidden.T / deviation[:, None]
    arrays = {"features": FEATURES[name], "low": low, "high": high, "hidden": hidden}
    arrays |= {"hidden_bias": hidden_bias - mean @ hidden, "out": out[0], "out_bias": out_bias[0]}
    return {f"{name}.{part}": array for part, array in arrays.items()}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1, help="of the scenes")
    parser.add_argument("--out", type=Path, default=PACKAGE)
    given = parser.parse_args(arguments)
    torch.set_num_threads(1)
    seen, rng, judge, examples = list(views(given.share)), np.random.default_rng(0), None, []
    for stage in range(2):
        examples += [border_examples(*each, judge, rng) for each in seen[stage::2]]
        borders = fit("border", examples)
        judge = Perceptron(borders, "border")
    np.savez(given.out / "decoder.npz", **borders, **fit("object", [object_examples(*each, judge) for each in seen]))


if __name__ == "__main__":
    main()
