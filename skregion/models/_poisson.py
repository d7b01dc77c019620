"""Photon counts."""

import math

import numpy as np

from ._base import Floats
from ._power import PowerLaw, PowerModel


class Poisson(PowerModel):
    """Counts with one rate in each channel of a region. The gain and the dark level are estimated.

    For n pixels that hold s counts the cost is ``-s * log(s / n)``.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> counts = np.random.default_rng(0).poisson(np.repeat([0.5, 2.0], 32), (64, 64))
    >>> result = skregion.analyze(100 + 7 * counts)
    >>> result.model.name, result.n_regions
    ('poisson', 2)
    """

    power = 1

    @staticmethod
    def scale(signal: Floats, law: PowerLaw) -> Floats:
        return 2 * np.sqrt(signal + 3 / 8)  # Anscombe's transform

    @staticmethod
    def cost(stats: Floats, settings: Floats) -> float:
        total = 0.0
        for channel in range(len(stats) - 1):
            counts = stats[1 + channel] * settings[2 * channel]
            if counts > 1e-9:
                total -= counts * math.log(counts / stats[0])
        return total
