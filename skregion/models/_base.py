"""What a family of distributions must provide."""

import abc
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._noise.measure import Noise

Floats = NDArray[np.float64]


class Model(abc.ABC):
    """A family of distributions: statistics that add up over pixels, and their cost.

    Subclass it, and pass an instance as ``model=``. The cost is compiled by Numba and decides every test.

    Attributes
    ----------
    name : str
        What results call the family.
    dof : float
        The number of parameters that one region has.
    settings : sequence of float
        Passed to `cost`. Keep whatever may change here: the compiled cost sees global variables as constants.
    correlation_area : float or None
        The pixels that one independent sample covers; all evidence is divided by it. None takes the measured one.
    dispersion : float
        Divides all evidence too, for data that vary more than the family has it.
    levels : int
        How many of the first statistics are signal levels, in units of the noise's deviation. If there are any, a
        border must also be a step in them. Leave it at 0 if the family has none, as for angles.

    Examples
    --------
    Waiting times, whose one parameter is their mean:

    >>> import math, numpy as np, skregion
    >>> class Exponential(skregion.models.Model):
    ...     dof = 1
    ...     def statistics(self, values, coordinates):
    ...         return [values[0]]
    ...     @staticmethod
    ...     def cost(stats, settings):
    ...         return stats[0] * math.log(stats[1] / stats[0])
    >>> image = np.random.default_rng(0).exponential(np.repeat([1.0, 4.0], 32), (64, 64))
    >>> int(skregion.segment(image, model=Exponential()).max())
    2
    """

    name: ClassVar[str]
    dof: float
    settings: Any = ()
    correlation_area: float | None = None
    dispersion: float = 1.0
    levels: int = 0

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def fit(self, noise: Noise) -> Self:
        """Return the model to use on an image with this noise, leaving `self` as it is.

        Parameters
        ----------
        noise : Noise
            What was measured on the image, with the sample that it was measured on.

        Returns
        -------
        Model
            By default `self`.
        """
        return self

    @abc.abstractmethod
    def statistics(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...]) -> Iterable[Floats]:
        """Give each pixel's statistics, apart from its count.

        It is called for each tile in each pass, and once on a few pixels to learn how many statistics there are.

        Parameters
        ----------
        values : ndarray of shape (channels, ...)
            A tile of the image in its own units, without axes of length one. Excluded pixels are NaN, and whatever
            is returned for them is ignored. Do not modify it.
        coordinates : tuple of ndarray
            The position of each pixel in the whole image along each axis, as from `numpy.ogrid`.

        Returns
        -------
        iterable of ndarray
            One array for each statistic, which broadcasts to the spatial shape.
        """

    def stabilize(self, levels: Floats) -> Floats:
        """Turn the pixels' first `levels` statistics into a signal whose noise is alike everywhere.

        Parameters
        ----------
        levels : ndarray of shape (levels, pixels)
            Do not modify it.

        Returns
        -------
        ndarray of shape (channels, pixels)
            In deviations of the noise. By default `levels`; a family whose noise grows with the signal overrides it.
        """
        return levels

    @staticmethod
    @abc.abstractmethod
    def cost(stats: Floats, settings: Floats) -> float:
        """Give the negative maximised log likelihood of a set of pixels. Numba must be able to compile it.

        Terms that add up over pixels may be left out. It must be finite for any set, a single pixel included.

        Parameters
        ----------
        stats : ndarray
            The number of pixels, then the sum of each statistic. It may be overwritten.
        settings : ndarray
            The model's `settings`.

        Returns
        -------
        float
            The cost, in nats.
        """
