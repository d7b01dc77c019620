"""Two perceptrons that read the maps: are two basins one object, and is a candidate a true object?

``training/decoder.py`` fits them to simulated scenes.
"""

import functools
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .._core.arrays import Floats
from .basins import BORDER_FEATURES, OBJECT_FEATURES

FEATURES = {"border": BORDER_FEATURES, "object": OBJECT_FEATURES}


class Perceptron:
    """One hidden layer, from (features, items) to log-odds. Features are clipped to the range that it was fitted on."""

    def __init__(self, arrays: Mapping[str, np.ndarray], name: str) -> None:
        if tuple(arrays[f"{name}.features"]) != FEATURES[name]:
            raise ValueError("these weights were fitted to other features; fit them again with training.decoder")
        parts = "low", "high", "hidden", "hidden_bias", "out", "out_bias"
        self.low, self.high, self.hidden, self.hidden_bias, self.out, self.out_bias = (
            arrays[f"{name}.{part}"] for part in parts
        )

    def __call__(self, features: Floats, *_: object) -> Floats:
        hidden = features.T.clip(self.low, self.high) @ self.hidden + self.hidden_bias
        return np.maximum(hidden, 0) @ self.out + self.out_bias


@functools.cache
def perceptron(name: str) -> Perceptron:
    with np.load(Path(__file__).with_name("decoder.npz")) as arrays:
        return Perceptron(arrays, name)
