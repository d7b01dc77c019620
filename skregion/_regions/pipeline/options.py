"""Check the options of a call."""

import numbers
from typing import Any, NamedTuple

import numpy as np

from ..._core.image import is_integer
from ...models import FAMILIES, Model
from ...models._gaussian import Gaussian, PublishedGaussian

DEFAULT_ALPHA = 0.01
ALPHA_RANGE = (1e-4, 0.2)


class Options(NamedTuple):
    model: Model | None  #: None for "auto"
    alpha: float
    published: bool


def check_options(model: Any, n_segments: Any, alpha: Any, as_published: Any) -> Options:
    if isinstance(model, str):
        if model != "auto" and model not in FAMILIES:
            raise ValueError(f"unknown model {model!r}; use one of {['auto', *FAMILIES]} or a skregion.models.Model")
        model = None if model == "auto" else FAMILIES[model]()
    elif not isinstance(model, Model):
        raise TypeError(f"model must be a name or an instance of skregion.models.Model, not {model!r}")
    if n_segments is not None:
        check_n_segments(n_segments)
    if not isinstance(alpha, numbers.Real) or not ALPHA_RANGE[0] <= float(alpha) <= ALPHA_RANGE[1]:
        raise ValueError(f"alpha must be a number from {ALPHA_RANGE[0]} to {ALPHA_RANGE[1]}, not {alpha!r}")
    if not isinstance(as_published, bool | np.bool_):
        raise TypeError(f"as_published must be True or False, not {as_published!r}")
    if as_published and (alpha != DEFAULT_ALPHA or n_segments is not None):
        raise ValueError("as_published=True uses the paper's own threshold; leave out alpha and n_segments")
    if as_published and model is not None and type(model) not in (Gaussian, PublishedGaussian):
        raise ValueError("as_published=True uses the paper's Gaussian model; leave out model")
    return Options(model, float(alpha), bool(as_published))


def check_n_segments(n_segments: Any) -> None:
    if not is_integer(n_segments) or n_segments < 1:
        raise ValueError(f"n_segments must be a positive integer, not {n_segments!r}")


def check_probability(probability: Any, n_segments: Any) -> None:
    if n_segments is not None:
        raise ValueError("give either n_segments or probability, not both")
    if isinstance(probability, bool) or not isinstance(probability, numbers.Real) or not 0 <= float(probability) <= 1:
        raise ValueError(f"probability must be a number from 0 to 1, not {probability!r}")
