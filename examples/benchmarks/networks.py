"""Fit and store the small networks of skregion/_grouping."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from skregion._grouping.network import Network, path_of


def train(table, answers, units, **options):
    """A network that takes the features as they are. The `options` are those of MLPClassifier."""
    mean, deviation = table.mean(0, float), table.std(0, float)
    scaled, classifier = (table - mean) / deviation, MLPClassifier((units,), random_state=0, **options)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(scaled, answers)
        # Small steps at the end, or the last few batches would tilt every close call.
        rate, rounds = classifier.learning_rate_init / 20, classifier.max_iter // 4
        classifier.set_params(warm_start=True, learning_rate_init=rate, max_iter=rounds).fit(scaled, answers)
    print(f"{len(table)} cases, {classifier.score(scaled, answers):.1%} right")
    (hidden, output), (bias, offset) = classifier.coefs_, classifier.intercepts_
    weights = hidden / deviation[:, None], bias - (mean / deviation) @ hidden, output.ravel(), offset
    return Network(*(each.astype(table.dtype) for each in weights))


def store(name, network):
    np.savez(path_of(name), **network._asdict())
