"""Networks of one hidden layer, whose weights are stored beside this file."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Network(NamedTuple):
    hidden: NDArray[Any]  #: (features, units)
    bias: NDArray[Any]  #: (units,), or a row of them for each case
    output: NDArray[Any]  #: (units,)
    offset: NDArray[Any]  #: (1,)

    def log_odds(self, features: NDArray[Any]) -> NDArray[Any]:
        """For each row of (cases, features)."""
        units = features @ self.hidden
        units += self.bias
        return np.maximum(units, 0, out=units) @ self.output + self.offset


def path_of(name: str) -> Path:
    return Path(__file__).with_name(f"{name}.npz")


@functools.cache
def fitted(name: str) -> Network:
    with np.load(path_of(name)) as file:
        return Network(**file)
