"""How a film's objects move, change, divide, vanish and appear, as learnt from the links found so far.

Each estimate is a prior guess worth a few observations, plus the film's own. So a film of three objects is tracked by
the guesses, and a film of thousands by its own statistics.
"""

from typing import NamedTuple

import numpy as np
import scipy

from ..._core.arrays import Floats, Indices
from .film import Film, Links
from .student import PRIOR_WEIGHT, Mixture, Student

#: The local flow is the mean step of this many neighbours.
NEIGHBOURS = 6
#: The least deviation of a step, in pixels, and of the logarithm of a size or shape. Pixels blur both this much.
LEAST_STEP = 0.3
LEAST_CHANGE = 0.02
#: How far the centre of an object that is cut by the edge, or that divides, is guessed to stray, in radii.
STRAY = 0.3
#: Rates differ by zone. These part the zones: how far an object reaches into the field, in steps plus half radii.
ZONES = (0.0, 1.0, 2.2, 4.0)
#: By zone, from outside inward: the guessed chance that an object is gone for good, or in reverse time that it is new.
TURNOVER = (0.7, 0.35, 0.12, 0.03, 0.01)
#: And that one which will be seen again is missed in the next frame, if only because it is behind the edge.
MISSED = (0.6, 0.25, 0.06, 0.02, 0.02)
#: The guessed chance that an object divides between two frames.
DIVIDING = 0.02
#: And that its daughters are as large as any object. It fades as the film's own divisions are learnt.
FULL_GROWN = 0.3
#: The number of observations that each guessed chance is worth.
RATE_WEIGHT = 20


class Motion(NamedTuple):
    """A step is the stage's drift, plus a regression on the track's other steps and its neighbours', plus noise."""

    stage: Floats  #: (frames, axes) its position
    flow: Floats  #: (objects, axes) the mean of the neighbours' next steps
    onward: Floats  #: (objects, axes) the object's own next step, or 0
    goes_on: Indices  #: 1 if it has one
    weights: Floats  #: (kinds, 4) of the last step, the running mean, the flow, and the step after this one
    scales: Floats  #: (cut, kinds, axes) of the noise

    def kinds(self, links: Links, earlier: Indices, later: Indices) -> Indices:
        """By which of the steps before and after a link are known."""
        return 2 * (links.steps[earlier] > 0) + self.goes_on[later]

    def expected(self, links: Links, earlier: Indices, kinds: Indices) -> Floats:
        """The step in one frame, without the drift and without what the step after it tells."""
        weights = self.weights[kinds][..., None]
        last, mean = np.moveaxis(links.velocity[earlier], -1, 0)
        return weights[..., 0, :] * last + weights[..., 1, :] * mean + weights[..., 2, :] * self.flow[earlier]


class Looks(NamedTuple):
    """Of whole objects, or of those that the edge cuts."""

    size: Mixture  #: of any object
    shape: Mixture
    growth: Mixture  #: the change of size in a link
    bending: Mixture  #: and of shape
    total: Student  #: the log of the daughters' sizes together over their mother's
    balance: Student  #: the log of one daughter's size over the other's
    parting: Student  #: the log of the daughters' distance over the sum of their radii
    middle: Student  #: their midpoint, from where their mother was expected


class Behaviour(NamedTuple):
    motion: Motion
    looks: tuple[Looks, Looks]  #: whole, and cut
    mother: Mixture  #: the size of an object that is about to divide
    full_grown: float  #: the chance that daughters are sized like any other objects, and not as `Looks` says
    dividing: Floats  #: the chance of that, for a grown object and a newborn one
    gone: Floats  #: by zone: the chance that an object is never seen again,
    missed: Floats  #: that one which will be is not in the next frame,
    new: Floats  #: and that an object is new


def zones(film: Film, places: Floats, objects: Indices, step: Floats) -> Indices:
    """How far inside the field these places are, for objects that take such steps."""
    radius = film.radius[objects, None]
    inside = (np.minimum(places, film.field - places) + radius) / (step + radius / 2)
    return np.digitize(inside.min(1), ZONES)


def learn(film: Film, links: Links, stage: Floats, step: float) -> Behaviour:
    """`stage` and `step` are the last estimate of the drift, and the first of the length of a step."""
    motion = _learn_motion(film, links, stage, step)
    later, (first, second) = links.continued(), links.daughters()
    together = film.time[first] == film.time[second]
    first, second = first[together], second[together]
    earlier, mothers = links.before[later], links.before[first]
    total, balance, parting = division_features(film, mothers, first, second)
    cut_link, cut_division = film.cut[earlier] | film.cut[later], film.cut[[mothers, first, second]].any(0)
    still = film.place - motion.stage[film.time]
    ahead = motion.expected(links, np.arange(len(still)), 2 * (links.steps > 0))
    middle = (still[first] + still[second]) / 2 - still[mothers] - ahead[mothers] * film.elapsed(mothers, first)
    stray = np.hypot(motion.scales[0, 2], STRAY * np.median(film.radius) * np.array([[1], [1.5]]))
    looks: list[Looks] = []
    for cut, spread in ((False, 0.15), (True, 0.4)):  # the guessed deviation of a change, on a log scale
        a, b, anyone = earlier[cut_link == cut], later[cut_link == cut], film.cut == cut
        ours = cut_division == cut
        size = Mixture.fit(Student.of(np.median(film.size), 2 * spread), film.size[anyone], LEAST_CHANGE)
        shape = Mixture.fit(Student.of(np.zeros(film.shape.shape[1]), spread), film.shape[anyone], LEAST_CHANGE)
        # An object differs from itself no more than from any other.
        growth, bending = (Student.of(0, np.minimum(spread, 2**0.5 * each.usual.scale)) for each in (size, shape))
        looks.append(
            Looks(
                size,
                shape,
                Mixture.fit(growth, film.size[b] - film.size[a], LEAST_CHANGE),
                Mixture.fit(bending, film.shape[b] - film.shape[a], LEAST_CHANGE, centred=True),
                total=Student.of(looks[0].total.centre if cut else 0.1, 0.35).fitted(total[ours], LEAST_CHANGE),
                balance=Student.of(0, 0.1 + spread).fitted(balance[ours], LEAST_CHANGE, centred=True),
                parting=Student.of(looks[0].parting.centre if cut else 0.1, 0.35).fitted(parting[ours], LEAST_CHANGE),
                middle=Student.of(0, stray[cut * 1]).fitted(middle[ours], LEAST_STEP * film.pixel, centred=True),
            )
        )
    children, last = links.children(), len(film.clock) - 1

    # Where each object was expected in the next frame, and where it would have been in the one before.
    leaving, arriving = np.flatnonzero(film.time < last), np.flatnonzero(film.time > 0)
    to = zones(film, (still + ahead)[leaving] + motion.stage[film.time[leaving] + 1], leaving, motion.scales[0, 0])
    origin = (still - motion.flow)[arriving] + motion.stage[film.time[arriving] - 1]
    came = zones(film, origin, arriving, motion.scales[0, 0])
    skips = np.zeros(len(still), bool)
    skips[earlier] = film.time[later] - film.time[earlier] > 1
    stays = children[leaving] > 0
    dividing = _rates(children[children > 0] == 2, 0 * children[children > 0], [DIVIDING])[0]
    sizes = looks[0].size.usual
    return Behaviour(
        motion,
        (looks[0], looks[1]),
        mother=Mixture.fit(sizes, film.size[mothers[~film.cut[mothers]]], sizes.scale[0] / 2),
        full_grown=FULL_GROWN * RATE_WEIGHT / (RATE_WEIGHT + len(mothers)),
        dividing=_rates(children[children > 0] == 2, links.newborn[children > 0] * 1, [dividing, dividing / 4]),
        gone=_rates(~stays, to, TURNOVER) if stays.any() else np.array(TURNOVER),
        missed=_rates(skips[leaving][stays], to[stays], MISSED),
        new=_rates(links.before[arriving] < 0, came, TURNOVER) if stays.any() else np.array(TURNOVER),
    )


def division_features(film: Film, mother: Indices, first: Indices, second: Indices) -> tuple[Floats, Floats, Floats]:
    """The values whose distributions are `Looks.total`, `balance` and `parting`."""
    apart = np.linalg.norm(film.place[first] - film.place[second], axis=-1).clip(film.pixel.min())
    parting = np.log(apart / (film.radius[first] + film.radius[second]))[:, None]
    a, b = film.size[first], film.size[second]
    return np.logaddexp(a, b) - film.size[mother], a - b, parting


def _rates(happened: np.ndarray, groups: Indices, guesses: tuple[float, ...] | list[float]) -> Floats:
    count, total = (np.bincount(groups, weights, len(guesses)) for weights in (happened, None))
    return (count + RATE_WEIGHT * np.array(guesses)) / (total + RATE_WEIGHT)


def _learn_motion(film: Film, links: Links, stage: Floats, step: float) -> Motion:
    later = links.continued()
    earlier, (count, ndim) = links.before[later], film.place.shape
    still = film.place - stage[film.time]
    onward, goes_on = np.zeros((count, ndim)), np.zeros(count, np.intp)
    moved = still[later] - still[earlier] + film.hidden_step(earlier, later)
    onward[earlier], goes_on[earlier] = moved / film.elapsed(earlier, later), 1
    motion = Motion(stage, _flow(film, onward, goes_on), onward, goes_on, np.zeros((4, 4)), np.empty((2, 4, ndim)))

    direct = film.time[later] - film.time[earlier] == 1
    earlier, later = earlier[direct], later[direct]
    kinds, cut = motion.kinds(links, earlier, later), film.cut[earlier] | film.cut[later]
    unit = np.sqrt(links.agitation[earlier])[:, None]
    known = np.dstack([links.velocity[earlier], motion.flow[earlier], onward[later]])
    steps, least = onward[earlier], LEAST_STEP * film.pixel
    overall = Student.of(0, np.maximum(step, least)).fitted(steps / unit, least, centred=True)
    misses = steps.copy()
    for kind in range(4):
        rows = np.flatnonzero(kinds == kind)
        some = rows[:: 1 + len(rows) // 5000]
        for _ in range(3):  # reweighted, so that wrong links and long jumps count for little
            squares = (misses[some] ** 2).sum(1)
            weights = 1 / (squares + (np.median(squares) if len(some) else 0) + (least**2).sum())
            weights /= weights.mean() if len(some) else 1
            gram = np.einsum("n,nai,naj->ij", weights, known[some], known[some])
            ridge = PRIOR_WEIGHT * (overall.scale**2).mean() * np.eye(4)
            motion.weights[kind] = np.linalg.solve(
                gram + ridge, np.einsum("n,nai,na->i", weights, known[some], steps[some])
            )
            misses[rows] = steps[rows] - known[rows] @ motion.weights[kind]
        noise = overall.fitted((misses / unit)[rows[~cut[rows]]], least, centred=True)
        at_edge = Student.of(0, np.hypot(noise.scale, STRAY * np.median(film.radius)))
        motion.scales[:, kind] = (
            noise.scale,
            at_edge.fitted((misses / unit)[rows[cut[rows]]], least, centred=True).scale,
        )
    return motion


def _flow(film: Film, onward: Floats, goes_on: Indices) -> Floats:
    flow = np.zeros_like(onward)
    for time in range(len(film.clock)):
        objects = film.frame(time)
        moving = objects[goes_on[objects] == 1]
        if len(moving) > 1:
            ranks = np.arange(min(NEIGHBOURS + 1, len(moving))) + 1
            near = moving[scipy.spatial.KDTree(film.place[moving]).query(film.place[objects], ranks)[1]]
            others = near != objects[:, None]
            flow[objects] = np.einsum("ik,ika->ia", others, onward[near]) / others.sum(1, keepdims=True)
    return flow


def steadied(film: Film, links: Links, stage: Floats) -> Floats:
    """The stage's positions, corrected by the mean step that is left in each frame where that is more than chance."""
    later = links.continued()
    later = later[film.time[later] - film.time[links.before[later]] == 1]
    still, shifts = film.place - stage[film.time], np.diff(stage, axis=0, prepend=0 * stage[:1])
    for time, objects in enumerate(np.split(later, np.searchsorted(later, film.bounds[1:-1]))):
        objects = objects[~film.cut[objects]] if (~film.cut[objects]).sum() > 2 else objects
        if len(objects) > 2:
            steps = still[objects] - still[links.before[objects]]
            mean = shifts[time] + np.sort(steps, 0)[len(steps) // 4 : len(steps) - len(steps) // 4].mean(0)
            variance = (1.5 * np.median(abs(steps - np.median(steps, 0)), 0)) ** 2 / len(objects)
            shifts[time] = mean * (1 - 4 * variance.sum() / max((mean**2).sum(), 4 * variance.sum(), 1e-300))
    return shifts.cumsum(0)
