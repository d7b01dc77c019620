"""Fit the network that joins pieces into objects, on simulated scenes, and write skregion/_grouping/splitting.npz.

It learns first from the borders that are met on the way to the true objects, and then also from those that its own
joining meets. It takes a few minutes, and also prints the weights of skregion/_grouping/polarity.py.
"""

from unittest import mock

import networks
import numpy as np
from grouping_scenes import cells
from sklearn.linear_model import LogisticRegression

import skregion
from skregion._grouping import polarity, splitting
from skregion._grouping.foreground import find_foreground
from skregion._grouping.pieces import SOFT, cut_pieces

SEEDS, HIDDEN_UNITS = range(800), 32
#: A scene has each of these flaws with a chance of a third, up to this strength.
FLAWS = {"spread": 1, "variety": 0.6, "mottling": 0.5, "grain": 0.3, "hollow": 0.5, "domed": 0.8}
FLAWS |= {"clutter": 0.12, "halo": 0.8, "elongation": 3, "seams": 0.7, "blur": 2.5}
#: Shapes of scenes, and the range of the radii in each.
LAYOUTS = [((1500,), (5, 16)), ((32, 40, 40), (4, 9)), ((256, 256), (14, 36)), *[((160, 160), (4, 16))] * 7]


def scene(seed):
    rng = np.random.default_rng([1, seed])
    options = {name: most * rng.uniform(0.5, 1) for name, most in FLAWS.items() if rng.random() < 1 / 3}
    if rng.random() < 0.15:  # marks within an object, which are no seams
        options["cracks"] = 0.8
    if rng.random() < 0.15:  # flat objects, which only their necks can part
        options |= dict.fromkeys(["mottling", "seams", "domed", "spread", "grain", "hollow"], 0)
    if rng.random() < 0.1:  # rods
        options["elongation"] = 10
    shape, radius = LAYOUTS[seed // 2 % len(LAYOUTS)]
    cover = (0.1, 0.55) if len(shape) < 3 else (0.05, 0.3)
    contrast, touching = (max(0.7, 5 / radius[0]), 60), rng.choice([0, 0.5, 0.9])
    if rng.random() < 0.25:  # packed, so that only seams and steps can part them, and those must show
        contrast, cover, touching = (4, 60), (cover[0], 1.5 * cover[1]), 0.9
        options |= {"squeeze": 0.5, "seams": 0.7}
    return cells(seed, shape, radius, contrast, cover, touching, **options)


def analysed():
    for seed in SEEDS:
        image, truth = scene(seed)
        result = skregion.analyze(image)
        if result.n_regions > 1:
            yield result._scene(), result.noise, truth, seed % 2 == 0


def cases(scenes, rng):
    """Each scene's pieces, cut more or less finely than usual, and how many pixels each has of each true object."""
    for view, noise, truth, bright in scenes:
        foreground = find_foreground(view, noise, bright)
        if foreground.inside.any():
            labels, pieces = cut_pieces(view, foreground, SOFT * rng.uniform(0.5, 1.2))
            overlaps = np.zeros((labels.max() + 1, truth.max() + 2))
            np.add.at(overlaps, (labels, truth), 1)
            yield pieces, overlaps


def borders_met(pieces, overlaps, network, rng):
    """Rows of features that end with the right answer. The borders of tiny pieces, which matter little, are thinned."""
    met = {}

    def odds(now, lookup):
        held = np.zeros((len(now.peaks), overlaps.shape[1]))
        np.add.at(held, lookup, overlaps)
        first, second = held[:, 1:].argmax(1)[now.pairs]
        table, real = splitting.features(now), (held[:, 1:].sum(1) > held[:, 0])[now.pairs].all(0)
        worth = now.bodies.size[now.pairs].min(0) / (2 * now.radius ** len(now.bodies.first))
        for row, chance in zip(np.column_stack([table, first == second])[real], worth[real], strict=True):
            met.setdefault(row.tobytes(), (row, chance))
        return np.where(first == second, 4 + table[:, 0], -9) if network is None else network.log_odds(table)

    splitting.join_pieces(pieces, odds)
    return [row for row, chance in met.values() if rng.random() < chance]


def fit(scenes):
    rng, rows, network = np.random.default_rng(0), [], None
    prepared = list(cases(scenes, rng))
    for _ in range(2):
        rows += [row for case in prepared for row in borders_met(*case, network, rng)]
        table, answers = np.array(rows)[:, :-1], np.array(rows)[:, -1]
        network = networks.train(table, answers, HIDDEN_UNITS, alpha=0.05, learning_rate_init=0.003, max_iter=50)
    networks.store("splitting", network)


def fit_polarity(scenes):
    rows = []
    for view, noise, _, bright in scenes:
        with mock.patch.object(polarity, "signs", wraps=polarity.signs) as signs:
            find_foreground(view, noise, None)
        rows.append([*polarity.signs(*signs.call_args.args), bright])
    table, answers = np.array(rows)[:, :-1], np.array(rows)[:, -1]
    model = LogisticRegression(fit_intercept=False).fit(table, answers)
    print(f"WEIGHTS = {tuple(model.coef_[0].round(2).tolist())}, {model.score(table, answers):.1%} right")


if __name__ == "__main__":
    results = list(analysed())
    fit(results)
    fit_polarity(results)
