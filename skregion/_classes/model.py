"""The fitted classes, and each pixel's probability of lying in each.

The log-odds of class k at a pixel with the value z, whose surroundings have the gradient g, are

    log t(z; mean_k, covariance_k + mixing * g^2)  +  pull * (the mean probability of k nearby).

The gradient widens every class on an edge, where a pixel mixes two of them. There the neighbours decide, and so a
blurred border between a dark and a bright class does not become a middle one.
"""

import functools
import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Singles
from .looks import Look, Points
from .mixture import FREEDOM
from .smoothing import Averager
from .units import Units

#: The steps of the mean-field iteration.
STEPS = 4
#: A region's log-likelihoods are divided by this, since the region was itself fitted to the same noise.
_REGION_TEMPERATURE = 4
#: The values of `Model.mixing` that are compared.
MIXINGS = (0.0, 0.01, 0.03, 0.07, 0.15, 0.3, 0.6, 1.2)


class Constants(NamedTuple):
    """What ``training/classes.py`` fits to simulated scenes."""

    mixing: float  #: what the estimated `Model.mixing` is multiplied by
    silence: float  #: how fast a pixel loses its say among its neighbours as it becomes mixed
    smoothed: float  #: the weight of the local mean's likelihood, beside the pixel's own
    reach: float  #: the width of "nearby", in widths of the smoothing
    pull: float  #: nats by which a pixel prefers the class of its surroundings, where the classes form no patches
    pull_by_patches: float  #: and how much that grows with the log-odds that a pair lies in one patch
    regions: float  #: nats by which a pixel prefers the class of its region, in the heaviest noise
    sharpness: float  #: the factor of the final log-odds, which calibrates them
    sharpness_by_mottling: float  #: and how much of it is lost where the classes are mottled
    border_error: float  #: the error of a fraction, for each pixel's worth of doubt
    prior_error: float  #: for each pixel by which the prior changes the size, as where specks get lost


@functools.cache
def fitted_constants() -> Constants:
    return Constants(**json.loads(Path(__file__).with_name("constants.json").read_text()))


class Model(NamedTuple):
    """All that is needed to classify a pixel. A class from strokes may have several parts; any other has one."""

    units: Units
    width: float  #: of the smoothing, in the finest pixels
    classes: Indices  #: the number of each class
    owners: Indices  #: the class of each part, as an index into `classes`; that of a fill has none
    shares: Floats  #: of each part
    means: Floats  #: (2, parts, components): of the pixels' values, and of their local means
    covariances: Floats  #: (2, parts, components, components)
    mixing: float  #: the multiple of the squared gradient that adds to each variance; 0 for sharp borders
    patches: float  #: the chance that a pair lies in one patch, beyond the chance that it has one class by accident
    mottling: float  #: the correlation between the two of a pair within a class, which is 0 for noise
    noise: tuple[float, float]  #: the usual local variance and squared gradient

    def plain(self) -> dict[str, Any]:
        """As numbers and lists."""
        fields = self._asdict() | {
            "units": {name: np.asarray(value).tolist() for name, value in self.units._asdict().items()}
        }
        return {name: np.asarray(value).tolist() for name, value in fields.items()}

    @classmethod
    def from_plain(cls, fields: dict[str, Any]) -> Model:
        def arrays(plain: dict[str, Any]) -> dict[str, Any]:
            return {name: np.array(value) if isinstance(value, list) else value for name, value in plain.items()}

        return cls(**arrays(fields))._replace(units=Units(**arrays(fields["units"])))

    def separation(self) -> float:
        """The distance between the two closest classes, in deviations of the noise alone."""
        others = self.owners != self.owners[:, None]
        distances = np.linalg.norm(self.means[0] - self.means[0][:, None], axis=-1)[others]
        return float(distances.min(initial=np.inf) / np.sqrt(self.noise[0] / self.means.shape[-1]))


def log_likelihoods(planes: Singles, means: Floats, covariances: Floats, widening: Singles) -> Singles:
    """(parts, pixels): Student's t, with `widening` added to the variance along its longest axis and in proportion."""
    planes, out = planes.reshape(len(planes), -1), np.empty((len(means), widening.size), np.float32)
    for row, mean, covariance in zip(out, means, covariances, strict=True):
        whitening = np.linalg.inv(np.linalg.cholesky(covariance * FREEDOM))
        whitened = np.dot(whitening.astype(np.float32), planes - mean.astype(np.float32)[:, None])
        scale = 1 + widening.ravel() * np.float32(1 / np.linalg.eigvalsh(covariance)[-1])
        np.log(scale + np.einsum("ij,ij->j", whitened, whitened), out=row)
        row *= np.float32(-(FREEDOM + len(planes)) / 2)
        row += np.float32(FREEDOM / 2) * np.log(scale) + np.float32(np.log(np.diag(whitening)).sum())
    return out


def fit_mixing(points: Points, means: Floats, covariances: Floats, shares: Floats) -> float:
    """The one of `MIXINGS` under which the pixels' own values are likeliest. It grows with the blur of the borders."""
    scores, values, gradient = [], points.values.astype(np.float32), points.gradient.astype(np.float32)
    for mixing in MIXINGS:
        logs = log_likelihoods(values, means, covariances, mixing * gradient)
        highest = logs.max(0)
        scores.append((highest + np.log(shares @ np.exp(logs - highest))) @ points.weights)
        if scores[-1] < max(scores):
            break
    return MIXINGS[np.argmax(scores)]


def softmax(odds: Singles) -> Singles:
    chances = odds - odds.max(0)
    np.exp(chances.clip(-60, 0, out=chances), out=chances)
    chances /= chances.sum(0)
    return chances


class Posterior(NamedTuple):
    chances: Singles  #: (classes, *spatial), and 0 where a pixel is excluded
    by_level: Singles  #: the same from the local mean alone
    own: Singles  #: (parts, pixels): the log-likelihoods of the pixels' own values


def posterior(
    model: Model, look: Look, steps: Floats, constants: Constants, regions: Indices | None = None
) -> Posterior:
    """Mean-field inference. The `regions` of creep-and-merge, if given, are a prior too."""
    widening, shape = look.gradient * np.float32(constants.mixing * model.mixing), (-1, *look.included.shape)
    own, local = (
        log_likelihoods(*each, widening) for each in zip(look[:2], model.means, model.covariances, strict=True)
    )
    shares = np.log(model.shares).astype(np.float32)[:, None]
    chances = by_level = softmax(np.add(local, shares, dtype=np.float32)).reshape(shape) * look.included
    evidence = own + np.float32(constants.smoothed) * (local - own)
    if regions is not None:
        votes = np.array([np.bincount(regions.ravel(), row) for row in own], np.float32)
        votes /= _REGION_TEMPERATURE
        evidence += np.float32(constants.regions * need_of_regions(model)) * softmax(votes)[:, regions.ravel()]
    # A pixel that mixes two classes has little say in its neighbours' class.
    say = look.included / (1 + widening * np.float32(constants.silence / model.noise[0]))
    nearby = Averager(say, constants.reach * model.width / steps)
    patches = np.clip(model.patches, 0.05, 0.97)
    pull = np.float32(max(0, constants.pull + constants.pull_by_patches * np.log(patches / (1 - patches))))
    for step in range(1, STEPS + 1):
        odds = nearby(chances * say)
        odds *= pull
        odds += evidence.reshape(shape)
        if step == STEPS:
            odds *= np.float32(constants.sharpness * np.exp(-constants.sharpness_by_mottling * model.mottling))
        chances = softmax(odds)
    chances *= look.included
    if len(model.owners) == len(model.classes):
        return Posterior(chances, by_level, own)
    owned = np.float32(model.owners == np.arange(len(model.classes))[:, None])
    return Posterior(np.tensordot(owned, chances, 1), np.tensordot(owned, by_level, 1), own)


#: Regions are of no help to classes that lie this many deviations of the noise apart.
CLEAR = 2.5
#: Nor to classes whose patches hold a pair of pixels less often than this, and so are too small to be regions.
SCATTERED = 0.8


def need_of_regions(model: Model) -> float:
    """From 0 where single pixels tell the classes apart, or the classes are mottled, to 1 in the heaviest noise."""
    return max(0.0, 1 - model.separation() / CLEAR) * max(0.0, (model.patches - SCATTERED) / (1 - SCATTERED))
