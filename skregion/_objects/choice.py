"""Find candidates at several scales, and choose for each place the scale that explains it best."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from .._core.arrays import Floats, Ints
from .basins import climb, find_candidates, height_of
from .odds import perceptron
from .scales import View, view_at

#: By number of axes, the scales at which an image is viewed. The networks know objects from 3 to about 60 pixels wide.
SCALES = {1: (1, 2, 4, 8, 16), 2: (1, 2, 4, 8), 3: (1, 2, 4)}
#: A view's longest axis has at least this many pixels.
LEAST_VIEW = 24
#: By number of axes: a stated diameter rules out the views in which it would be more pixels than this.
WIDEST = {1: 64, 2: 48, 3: 24}
#: A stated diameter under this many pixels adds a view that is enlarged twice.
NARROWEST = 10
#: The log-odds above which a candidate is kept. Under 0, since a miss and an extra object cost the same in F1, whose
#: best threshold is half of its own value.
KEEP = -0.7
#: The area that a candidate explains is its size times its probability to this power. Raising it favours sure ones.
SURENESS = 3
#: A coarser view must explain this much more to take a place, since a finer one draws better outlines.
MARGIN = 1.3
#: The factor in diameter by which objects commonly differ from the typical one.
SIZE_SPREAD = 2.0
#: The log-odds that a candidate loses by lying that far from the typical diameter, over log 2. The loss grows slowly.
SIZE_PRIOR = 1.0


class Layer(NamedTuple):
    """The candidates of one view. Their arrays begin with an entry for the background."""

    view: View
    labels: Ints  #: in the view's pixels
    odds: Floats
    diameters: Floats  #: of the ball of equal size, in the image's finest pixels


def scales_for(shape: tuple[int, ...], steps: Floats, diameter: float | None) -> list[float]:
    scales: list[float] = [s for s in SCALES[len(shape)] if s == 1 or max(shape * steps) / s >= LEAST_VIEW]
    if diameter is None:
        return scales
    scales = [0.5] * (diameter < NARROWEST) + scales
    return [s for s in scales if s == scales[0] or diameter / s >= NARROWEST / 2][
        min(len(scales) - 1, sum(diameter / s > WIDEST[len(shape)] for s in scales)) :
    ]


def find_layers(values: Floats, scales: list[float], steps: Floats, centre: tuple[int, ...]) -> list[Layer]:
    layers = []
    for scale in scales:
        view = view_at(values, scale, steps, centre)
        found = find_candidates(view.maps, perceptron("border"))
        diameters = diameters_of(found.sizes * np.prod(view.factors * steps), len(steps))
        layers.append(
            Layer(view, found.labels, np.r_[-np.inf, perceptron("object")(found.features)], np.r_[1, diameters])
        )
    return layers


def diameters_of(sizes: Floats, ndim: int) -> Floats:
    return (sizes * (1, 4 / np.pi, 6 / np.pi)[ndim - 1]) ** (1 / ndim)


def choose(layers: list[Layer], shape: tuple[int, ...], typical: float | None) -> list[Floats]:
    """For each layer, the probability of each candidate that is kept, and 0 for the others.

    From the finest layer on, a candidate takes the place of those that it covers if it explains more than they do.
    """
    kept = np.zeros(0)
    for layer in layers:
        unusual = 0 if typical is None else np.log1p((np.log(layer.diameters / typical) / np.log(SIZE_SPREAD)) ** 2)
        odds = layer.odds - SIZE_PRIOR * unusual
        chances = expit(odds) * (odds > KEEP)
        if layer is layers[0]:
            labels, kept = layer.view.to_image(layer.labels, shape, smooth=False).flatten(), chances
            continue
        if chances.any():
            coarse = layer.view.to_image(
                np.where(chances[layer.labels] > 0, layer.labels, 0), shape, smooth=False
            ).ravel()
            places = np.flatnonzero(coarse)
            new, old = coarse[places], labels[places]
            rivals = np.bincount(new, (kept**SURENESS)[old], len(chances))
            chances *= np.bincount(new, minlength=len(chances)) * chances**SURENESS > MARGIN * rivals
            won = chances[new] > 0
            kept *= 2 * np.bincount(old[won], minlength=len(kept)) < np.bincount(labels, minlength=len(kept))
            labels[places[won]] = new[won] + len(kept)
        kept = np.r_[kept, chances]
    return np.split(kept, np.cumsum([len(layer.odds) for layer in layers[:-1]]))


def paint(layers: list[Layer], chances: list[Floats], included: NDArray[np.bool_]) -> Ints:
    """Draw the kept candidates in the image's pixels, numbered in turn. A finer one lies on top of a coarser one."""
    painted, count = np.zeros(included.shape, np.int32), 0
    for (view, labels, *_), chance in zip(layers, chances, strict=True):
        if chance.any():
            labels = ((count + np.cumsum(chance > 0, dtype=np.int32)) * (chance > 0))[labels]
            if set(view.factors) != {1}:
                labels = _outlined(view, labels, included)
            np.copyto(painted, labels, where=painted == 0)
            count += int(np.count_nonzero(chance))
    return painted


def _outlined(view: View, labels: Ints, included: NDArray[np.bool_]) -> Ints:
    """Bring labels to the image's pixels. Those climb the interpolated maps, which places outlines between a view's."""
    inside, height = view.to_image(np.stack([view.maps[0], height_of(view.maps)]), included.shape)
    basins, peaks = climb(height, (inside > 0) & included)
    return np.r_[0, view.to_image(labels, included.shape, smooth=False).ravel()[peaks]].astype(np.int32)[basins]


def typical_diameter(diameters: Floats, chances: Floats) -> float | None:
    """The median, weighted by diameter so that neither many specks nor one large body decide it."""
    weights = diameters * chances**SURENESS
    return float(np.quantile(diameters, 0.5, weights=weights, method="inverted_cdf")) if weights.any() else None
