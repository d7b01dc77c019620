"""Speckle."""

import math

import numpy as np

from ._base import Floats
from ._power import PowerLaw, PowerModel

#: Added to each region's sum, in units of the typical pixel, so that pixels at zero have a finite cost.
LEAST_SUM = 1e-3
#: Added to each pixel before its logarithm is taken, as a share of the darkest region's mean.
LEAST_SIGNAL = 0.2


class Gamma(PowerModel):
    """Radar or laser speckle: Gamma intensities with one mean in each channel of a region.

    The zero and the number of looks are estimated. For n pixels of mean m the cost is ``looks * n * log(m)``.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).gamma(4, np.repeat([1.0, 2.0], 64), (128, 128))
    >>> result = skregion.analyze(image)
    >>> result.model.name, round(result.model.looks[0]), result.n_regions
    ('gamma', 4, 2)
    """

    power = 2

    @property
    def looks(self) -> list[float]:
        """The equivalent number of looks in each channel that varies, once fitted."""
        return [float(law.looks) for law in self.laws]

    @staticmethod
    def scale(signal: Floats, law: PowerLaw) -> Floats:
        return math.sqrt(law.looks) * np.log(signal + LEAST_SIGNAL * law.darkest + 1e-12)

    @staticmethod
    def cost(stats: Floats, settings: Floats) -> float:
        total = 0.0
        for channel in range(len(stats) - 1):
            intensity = max(stats[1 + channel], 0.0) * settings[2 * channel] + LEAST_SUM
            total += settings[2 * channel + 1] * stats[0] * math.log(intensity / stats[0])
        return total
