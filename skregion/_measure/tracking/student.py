"""A heavy-tailed distribution, fitted to a prior guess and however few observations there are."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._core.arrays import Floats

#: Degrees of freedom. Fewer make a rare long step, or a sudden change of size, more plausible.
DEGREES = 5
#: The number of observations that a prior guess is worth.
PRIOR_WEIGHT = 3
#: The least scale of a `Mixture`'s wide part, which is meant for logarithms, and its guessed share.
WIDE = 0.25
WIDE_SHARE = 0.1


class Student(NamedTuple):
    """Student's t distribution of a vector (the last axis), with a scale for each component."""

    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, centre: ArrayLike, scale: ArrayLike) -> Student:
        return cls(*np.broadcast_arrays(np.array(centre, float, ndmin=1), np.array(scale, float, ndmin=1)))

    def squares(self, values: Floats) -> Floats:
        scaled = (values - self.centre) / self.scale
        return np.einsum("...i,...i", scaled, scaled)

    def density(self, values: Floats) -> Floats:
        n = values.shape[-1]
        constant = math.gamma((DEGREES + n) / 2) / math.gamma(DEGREES / 2) / (DEGREES * math.pi) ** (n / 2)
        return constant / self.scale.prod(-1) * (1 + self.squares(values) / DEGREES) ** (-(DEGREES + n) / 2)

    def fitted(self, values: Floats, least: Floats | float, *, centred: bool = False) -> Student:
        """By expectation-maximisation, with this one as the prior guess. No scale falls below `least`."""
        fit, values = self, values[:: 1 + len(values) // 20_000]  # more would only take longer
        for _ in range(8):
            weights = (DEGREES + values.shape[1]) / (DEGREES + fit.squares(values))
            centre = (weights @ values + PRIOR_WEIGHT * self.centre) / (weights.sum() + PRIOR_WEIGHT)
            centre = self.centre if centred else centre
            scatter = weights @ (values - centre) ** 2 + PRIOR_WEIGHT * self.scale**2
            fit = Student(centre, np.maximum(np.sqrt(scatter / (len(values) + PRIOR_WEIGHT)), least))
        return fit


class Mixture(NamedTuple):
    """A `Student` for most values, and a wide one for mishaps, such as an object that another hides in part."""

    usual: Student
    wide: Student
    share: float  #: of the wide one

    @classmethod
    def fit(cls, guess: Student, values: Floats, least: float, *, centred: bool = False) -> Mixture:
        usual, values = guess.fitted(values, least, centred=centred), values[:: 1 + len(values) // 20_000]
        wide = Student(usual.centre, np.maximum(2 * usual.scale, WIDE))
        odds, share = wide.density(values) / usual.density(values), WIDE_SHARE
        for _ in range(8):
            count = (share * odds / (1 - share + share * odds)).sum()
            share = (count + PRIOR_WEIGHT * WIDE_SHARE) / (len(values) + PRIOR_WEIGHT)
        return cls(usual, wide, share)

    def density(self, values: Floats) -> Floats:
        return (1 - self.share) * self.usual.density(values) + self.share * self.wide.density(values)
