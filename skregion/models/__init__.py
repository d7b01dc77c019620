"""Families of distributions for the pixels of a region, and the noise that they are fitted to."""

from .._noise.measure import Noise
from ._base import Model
from ._gamma import Gamma
from ._gaussian import Gaussian
from ._poisson import Poisson
from ._sloping import Sloping
from ._spherical import Spherical
from ._texture import Texture

#: The built-in families, by the name that ``model=`` takes.
FAMILIES: dict[str, type[Model]] = {
    family.name: family for family in (Gaussian, Spherical, Poisson, Gamma, Sloping, Texture)
}

__all__ = ["FAMILIES", "Gamma", "Gaussian", "Model", "Noise", "Poisson", "Sloping", "Spherical", "Texture"]
