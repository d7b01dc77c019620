"""The judge's neural network, and the file of its weights."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._core.arrays import Singles
from .features import NAMES

WEIGHTS = Path(__file__).with_name("weights.npz")


class Network(NamedTuple):
    """Dense layers, with rectified linear units between them."""

    #: The least and the greatest value of each feature in the fit, as (features, 1). The network knows nothing beyond
    #: them, so a region of any size or contrast is judged as the most extreme that it has met.
    lowest: Singles
    highest: Singles
    weights: tuple[Singles, ...]  #: of each layer, as (outputs, inputs)
    biases: tuple[Singles, ...]  #: as (outputs, 1)
    #: Among the borders that are left at the end, the true odds grow as this power of the network's.
    sharpness: float = 1.0

    def log_odds(self, features: Singles) -> Singles:
        """That each border is an edge, from the (features, borders), which are overwritten."""
        values = np.minimum(np.maximum(features, self.lowest, out=features), self.highest, out=features)
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            values = weights @ values
            values += biases
            values.clip(0, np.inf, out=values)
        return self.weights[-1][0] @ values + self.biases[-1][0]

    def save(self, path: Path) -> None:
        arrays = {"features": np.array(NAMES), "lowest": self.lowest, "highest": self.highest}
        for index, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weights_{index}": weights, f"biases_{index}": biases}
        np.savez(path, allow_pickle=False, sharpness=self.sharpness, **arrays)


def load(path: Path) -> Network:
    with np.load(path) as file:
        if tuple(file["features"]) != NAMES:
            raise RuntimeError(f"{path} was fitted to other features; run python -m training.judge")
        layers = range(sum(name.startswith("weights_") for name in file))
        weights, biases = (tuple(file[f"{kind}_{index}"] for index in layers) for kind in ("weights", "biases"))
        return Network(file["lowest"], file["highest"], weights, biases, float(file["sharpness"]))


@functools.cache
def shipped() -> Network:
    return load(WEIGHTS)
