"""A signal and its regions' means, each seen at several scales."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.arrays import Indices, Singles
from .scene import Scene

#: The deviation of the Gaussian that gives the fine view, in pixels.
FINE = 0.8
#: The deviation of the Gaussian that turns the fine view into the soft one, in pixels.
SOFT = 1.8


class Views(NamedTuple):
    """Each is (channels, *shape), or (channels, pixels) for some pixels."""

    raw: Singles
    fine: Singles
    soft: Singles
    flat: Singles  #: each region at its mean
    flat_fine: Singles  #: what `fine` would be if the regions were flat and their borders sharp
    flat_soft: Singles  #: and `soft`

    def at(self, cells: Indices) -> Views:
        """The pixels with these flat indices."""
        return Views(*(view.reshape(len(view), -1).take(cells, 1) for view in self))


def look(scene: Scene, signal: Singles) -> Views:
    flat = scene.flattened(signal)
    fine, flat_fine = scene.blur(signal, FINE), scene.blur(flat, FINE)
    return Views(signal, fine, scene.blur(fine, SOFT), flat, flat_fine, scene.blur(flat_fine, SOFT))


def squared(planes: Singles) -> Singles:
    """The sum of the squares over the channels."""
    return np.einsum("c...,c...->...", planes, planes)
