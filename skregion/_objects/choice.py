"""Find candidates at several scales, and choose for each place the scale that explains it best."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from .._core.arrays import Floats, Ints
from .._core.graph import runs_of
from .basins import OBJECT_FEATURES, Candidates, climb, find_candidates, height_of
from .odds import perceptron
from .scales import View, view_at

#: By number of axes, the scales at which an image is viewed. The networks know objects from 3 to about 60 pixels wide.
SCALES = {1: (1, 2, 4, 8, 16), 2: (1, 2, 4, 8), 3: (1, 2, 4)}
#: By number of axes, the fewest pixels along a view's longest axis. What fits in a smaller one is seen in the last.
LEAST_VIEW = {1: 40, 2: 40, 3: 20}
#: By number of axes: a stated diameter rules out the views in which it would be more pixels than this.
WIDEST = {1: 64, 2: 48, 3: 24}
#: A stated diameter under this many pixels adds a view that is enlarged twice.
NARROWEST = 10
#: The log-odds above which a candidate is kept. Under 0, since a miss and an extra object cost the same in F1, whose
#: best threshold is half of its own value.
KEEP = -0.7
#: A candidate's claim to its place is its probability to this power. Raising it favours sure ones over large ones.
SURENESS = 3
#: A coarser view must have this much more claim to take a place, since a finer one sees more.
MARGIN = 1.05
#: A candidate that touches others along this share of its perimeter counts wholly as a possible fragment.
FRAGMENT = 0.3
#: One that stands free counts by its share of the diameter to this power. Lowering it favours many small objects.
FREE = 0.85
#: A finer view draws an object's outline if it has this share of the object's core ...
SAME_CORE = 0.85
#: ... and this share of what it draws lies within the object.
SAME_EXTENT = 0.8
#: The factor in diameter by which objects commonly differ from the typical one.
SIZE_SPREAD = 2.0
#: The log-odds that a candidate loses by lying that far from the typical diameter, over log 2. The loss grows slowly.
SIZE_PRIOR = 1.0
#: A view is trusted to say that nothing is there, of things up to this many of its pixels wide.
KNOWN = 75
_TOUCHING = OBJECT_FEATURES.index("share touching others")


class Layer(NamedTuple):
    """The candidates of one view. Their arrays begin with an entry for the background."""

    view: View
    found: Candidates
    odds: Floats
    diameters: Floats  #: of the ball of equal size, in the image's finest pixels
    background: Floats  #: how surely a finer view sees nothing there


def scales_for(shape: tuple[int, ...], steps: Floats, diameter: float | None) -> list[float]:
    scales: list[float] = [s for s in SCALES[len(shape)] if s == 1 or max(shape * steps) / s >= LEAST_VIEW[len(shape)]]
    if diameter is None:
        return scales
    scales = [0.5] * bool(diameter < NARROWEST) + scales
    return [s for s in scales if s == scales[0] or diameter / s >= NARROWEST / 2][
        min(len(scales) - 1, sum(diameter / s > WIDEST[len(shape)] for s in scales)) :
    ]


def find_layers(values: Floats, scales: list[float], steps: Floats, centre: tuple[int, ...]) -> list[Layer]:
    layers: list[Layer] = []
    for scale in scales:
        view = view_at(values, scale, steps, centre)
        found = find_candidates(view.maps, perceptron("border"))
        odds = np.where(found.sizes < found.labels.size, perceptron("object")(found.features), -np.inf)  # or no outline
        diameters = diameters_of(found.sizes * np.prod(view.factors * steps), len(steps))
        layer = Layer(view, found, np.r_[-np.inf, odds], np.r_[1, diameters], np.zeros(0))
        layers.append(layer._replace(background=_background_claims(layers, layer)))
    return layers


def diameters_of(sizes: Floats, ndim: int) -> Floats:
    return (sizes * (1, 4 / np.pi, 6 / np.pi)[ndim - 1]) ** (1 / ndim)


def choose(layers: list[Layer], typical: float | None, specks: bool = False) -> list[Floats]:
    """For each layer, the probability of each candidate that is kept, and 0 for the others.

    From the finest layer on, a candidate takes the place of those that it covers if it is surer than they are
    together. Those that touch each other may be its fragments, and count by their share of its area. Those that stand
    free count for more, by their share of its diameter, so that a dish does not outweigh the many colonies in it.
    Candidates far from the `typical` diameter lose odds, but not small ones if `specks` are asked for.
    """
    kept, labels, ndim = np.zeros(0), layers[0].found.labels.flatten(), layers[0].found.labels.ndim
    diameters = np.concatenate([layer.diameters for layer in layers])
    touching = np.concatenate([np.r_[0, layer.found.features[_TOUCHING]] for layer in layers])
    powers = np.interp(touching, (0, FRAGMENT), (FREE, min(2, ndim)))
    # The pixels of the finest view that each candidate holds.
    sizes = np.concatenate([np.r_[1, layers[0].found.sizes], np.zeros(len(diameters) - len(layers[0].odds))])
    for layer in layers:
        unusual = 0 if typical is None else np.log1p((np.log(layer.diameters / typical) / np.log(SIZE_SPREAD)) ** 2)
        odds = layer.odds - SIZE_PRIOR * unusual * ((layer.diameters > (typical or 0)) | (not specks))
        chances = expit(odds) * (odds > KEEP)
        chances *= chances**SURENESS > MARGIN * layer.background
        if layer is not layers[0] and chances.any():
            coarse = layer.view.to_view(layer.found.labels * (chances > 0)[layer.found.labels], layers[0].view).ravel()
            places = np.flatnonzero(coarse > 0)
            runs = runs_of(coarse[places].astype(np.int64) * len(kept) + labels[places])
            (new, old), shared = np.divmod(runs.labels, len(kept)), np.diff(runs.bounds)
            claims = (
                kept[old] ** SURENESS * shared / sizes[old] * (diameters[old] / layer.diameters[new]) ** powers[old]
            )
            rivals = np.bincount(new, claims, len(chances)) + layer.background
            chances *= chances**SURENESS > MARGIN * rivals
            taken = shared * (chances[new] > 0)
            lost = np.bincount(old, taken, len(kept))
            kept *= 2 * lost < sizes[: len(kept)]
            sizes[1 : len(kept)] -= lost[1:]
            sizes[len(kept) :][: len(chances)] = np.bincount(new, taken, len(chances))
            places = places[chances[coarse[places]] > 0]
            labels[places] = coarse[places] + len(kept)
        kept = np.r_[kept, chances]
    return np.split(kept, np.cumsum([len(layer.odds) for layer in layers[:-1]]))


def _background_claims(layers: list[Layer], layer: Layer) -> Floats:
    """For each candidate, how surely it is background in the finest earlier layer that knows objects of its size."""
    claims, labels = np.zeros(len(layer.odds)), layer.found.labels.ravel()
    for finer in reversed([each.view for each in layers]):
        outside = expit(-finer.to_view(finer.maps[0], layer.view).ravel()) ** SURENESS
        means = np.bincount(labels, outside, len(claims)) / np.r_[1, layer.found.sizes]
        claims = np.where(layer.diameters < KNOWN * finer.scale, means, claims)
    return claims


def paint(layers: list[Layer], chances: list[Floats], included: NDArray[np.bool_]) -> Ints:
    """Draw the kept candidates in the image's pixels, numbered in turn, each from the finest view that shows it."""
    starts = np.cumsum([0, *map(np.count_nonzero, chances)])
    names = [
        ((start + np.cumsum(chance > 0)) * (chance > 0)).astype(np.int32)
        for start, chance in zip(starts, chances, strict=False)
    ]
    labels = [name[layer.found.labels] for name, layer in zip(names, layers, strict=True)]
    painted = np.zeros(included.shape, np.int32)
    for finer, layer in enumerate(layers):
        for coarser in range(finer + 1, len(layers)):
            if labels[coarser].any():
                _hand_down(layers[coarser], labels[coarser], layer, labels[finer], int(starts[-1]) + 1)
        if labels[finer].any():
            drawn = labels[finer] if set(layer.view.factors) == {1} else _outlined(layer.view, labels[finer], included)
            np.copyto(painted, drawn, where=painted == 0)
    return painted


def _hand_down(coarse: Layer, coarse_labels: Ints, fine: Layer, fine_labels: Ints, count: int) -> None:
    """Move each coarse object to the fine labels if the fine basins that peak in it have much the same extent."""
    above = coarse.view.to_view(coarse_labels, fine.view)
    redrawn = np.r_[0, above.ravel()[fine.found.peaks]].astype(np.int32)[fine.found.basins] * (fine_labels == 0)
    # The core is what the coarse view is sure of: its outline may be off by a pixel of its own.
    core, seen = expit(coarse.view.maps[1]).ravel(), fine.view.to_view(redrawn, coarse.view) == coarse_labels
    covered, whole = (np.bincount(coarse_labels.ravel(), weights, count) for weights in (core * seen.ravel(), core))
    within, sizes = (
        np.bincount(redrawn[redrawn == above], minlength=count),
        np.bincount(redrawn.ravel(), minlength=count),
    )
    moved = (covered > SAME_CORE * whole) & (within > SAME_EXTENT * sizes)
    fine_labels += redrawn * moved[redrawn]
    coarse_labels *= ~moved[coarse_labels]


def _outlined(view: View, labels: Ints, included: NDArray[np.bool_]) -> Ints:
    """Bring labels to the image's pixels. Those climb the interpolated maps, which places outlines between a view's."""
    inside, height = view.to_image(np.stack([view.maps[0], height_of(view.maps)]), included.shape)
    basins, peaks = climb(height, (inside > 0) & included)
    return np.r_[0, view.to_image(labels, included.shape, smooth=False).ravel()[peaks]].astype(np.int32)[basins]


def typical_diameter(diameters: Floats, chances: Floats) -> float | None:
    """The median, weighted by diameter so that neither many specks nor one large body decide it."""
    weights = diameters * chances**SURENESS
    return float(np.quantile(diameters, 0.5, weights=weights, method="inverted_cdf")) if weights.any() else None
