"""The objects of a film, and the links between them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices
from ..moments import Sums, pairs_of
from ..table import BALL


class Film(NamedTuple):
    """The objects of all frames, in order of time. Frames without an object are left out."""

    bounds: Indices  #: each frame's first object, and then the number of objects
    time: Indices  #: each object's frame
    clock: Indices  #: each frame's number in the film as it was given
    place: Floats  #: (objects, axes), in the units of `pixel`
    radius: Floats  #: of a ball of the same size
    size: Floats  #: (objects, 1) the logarithm of the number of pixels
    shape: Floats  #: (objects, components) the elongation and its direction, 0 for a ball
    cut: NDArray[np.bool_]  #: whether the object touches the edge of the field
    reaches: NDArray[np.bool_]  #: (objects, axes, 2) which ends of the field it touches
    box: Floats  #: (objects, axes, 2) the sides of its bounding box, from its place
    pixel: Floats  #: a pixel's length along each axis
    field: Floats  #: the field's

    def frame(self, time: int) -> Indices:
        return np.arange(self.bounds[time], self.bounds[time + 1])

    def hidden_step(self, earlier: Indices, later: Indices) -> Floats:
        """What to add to the step between two places. Where the edge cuts either object, its inner side tells best."""
        reaches = self.reaches[earlier] | self.reaches[later]
        return np.einsum("...i,...i", self.box[later] - self.box[earlier], reaches[..., ::-1] & ~reaches)

    def elapsed(self, earlier: Indices, later: Indices) -> Floats:
        """(links, 1) the frames between two objects."""
        return (self.clock[self.time[later]] - self.clock[self.time[earlier]])[:, None].astype(float)


class Links(NamedTuple):
    """Each object's predecessor, and what its track had shown up to it."""

    before: Indices  #: -1 for none. The daughters of a division share one.
    steps: Indices  #: the number of steps that the track has made
    velocity: Floats  #: (objects, axes, 2) its last step, and a running mean of its steps, less the stage's drift
    agitation: Floats  #: the variance of its steps about their predictions, over that of a typical track
    newborn: NDArray[np.bool_]  #: whether it came of a division within the last few frames

    @classmethod
    def none(cls, film: Film) -> Links:
        count, ndim = film.place.shape
        zeros = np.zeros(count, np.intp)
        return cls(zeros - 1, zeros, np.zeros((count, ndim, 2)), np.ones(count), np.zeros(count, bool))

    def children(self) -> Indices:
        """How many objects follow each: 2 for a mother."""
        return np.bincount(self.before + 1, minlength=len(self.before) + 1)[1:]

    def continued(self) -> Indices:
        """The objects that continue a track."""
        return np.flatnonzero((self.before >= 0) & (self.children()[self.before] == 1))

    def daughters(self) -> Indices:
        """(2, divisions)"""
        born = np.flatnonzero((self.before >= 0) & (self.children()[self.before] == 2))
        return born[np.argsort(self.before[born], kind="stable")].reshape(-1, 2).T


def describe(frames: Sequence[Sums], shape: tuple[int, ...], pixel: Floats) -> Film:
    """From the sums of each frame's labels. `shape` has no axis of length one, unless it is the only one."""
    ndim, counts = len(shape), np.array([len(sums.label) for sums in frames])
    size, mean, scatter, low, high = (
        np.concatenate(parts, axis=-1)
        for parts in zip(
            *((s.position.size, s.position.mean, s.position.scatter, s.low, s.high) for s in frames), strict=True
        )
    )
    spread = np.empty((len(size), ndim, ndim))
    for (i, j), row in zip(pairs_of(ndim), scatter, strict=True):
        spread[:, i, j] = spread[:, j, i] = (row / size + (i == j) / 12) * pixel[i] * pixel[j]  # 1/12: a pixel's own
    # The covariance's logarithm has the size in its trace, and the shape in the rest.
    values, vectors = np.linalg.eigh(spread)
    logs = np.log(values) - np.log(values).mean(1, keepdims=True)
    elongation = (vectors * logs[:, None]) @ vectors.transpose(0, 2, 1)
    rows, columns = np.triu_indices(ndim)
    clock, first, last = np.flatnonzero(counts), (low == 0).T, (high == np.subtract(shape, 1)[:, None]).T
    place, size = _made_whole((mean.T + 0.5) * pixel, size, (high - low + 1).T * pixel, first, last, pixel * shape)
    return Film(
        bounds=np.append(0, counts[clock].cumsum()),
        time=np.repeat(np.arange(len(clock)), counts[clock]),
        clock=clock,
        place=place,
        radius=(size * pixel.prod() / BALL[ndim]) ** (1 / ndim) / 2,
        size=np.log(size)[:, None],
        shape=elongation[:, rows[:-1], columns[:-1]],
        cut=(first | last).any(1),
        reaches=np.dstack([first, last]),
        box=np.dstack([low.T * pixel - place, (high.T + 1) * pixel - place]),
        pixel=pixel,
        field=pixel * shape,
    )


def _made_whole(
    place: Floats, size: Floats, extent: Floats, first: NDArray[np.bool_], last: NDArray[np.bool_], field: Floats
) -> tuple[Floats, Floats]:
    """Guess the centre and size of what the edge cuts. Otherwise an object would slow down and shrink as it leaves.

    `first` and `last` (objects, axes) say which ends of the field its bounding box, of this `extent`, reaches.
    """
    whole = ~(first | last).any(1)
    if not whole.any() or len(field) == 1:
        return place, size
    typical = np.median(extent[whole], axis=0)
    # Once its widest part is in view, an object's breadth along the other axes tells its length along this one.
    scaled = extent / typical
    breadth = (scaled.sum(1, keepdims=True) - scaled) / (len(field) - 1)
    length = np.maximum(extent, typical * np.where(scaled > breadth / 2, breadth, breadth.clip(1)).clip(max=1.3))
    seen = np.where(first ^ last, extent / length, 1)
    place = np.where(first & ~last, extent - length / 2, np.where(last & ~first, field - extent + length / 2, place))
    return place, size / scipy.special.betainc((len(field) + 1) / 2, (len(field) + 1) / 2, seen).prod(1)  # a ball's cap
