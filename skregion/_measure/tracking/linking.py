"""Go through a film, and link each frame's objects to the tracks that are open."""

import math
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices
from ..table import BALL
from .behaviour import Behaviour, Looks, division_features, learn, steadied, zones
from .drift import first_guess
from .film import Film, Links
from .matching import match
from .student import Student

#: The most passes through the film. They end sooner when no more than a share `SETTLED` of the links change.
PASSES = 8
SETTLED = 0.004
#: A track may go on to any of this many objects, the nearest to where it is expected.
CANDIDATES = 8
#: A track is continued after at most this many missed frames in a row.
LONGEST_GAP = 2
#: A track is closed when the chance that it still exists falls below this.
UNLIKELY = 1e-3
#: The chance of a step as long as the object, however still its like are.
JUMP = 0.01
#: The chance that an object's looks say nothing of its last, if it is whole and if the edge cuts it.
MISHAP = (0.01, 0.2)
#: A track's running means forget all but about this many steps.
MEMORY = 5
#: An object counts as newborn for this many steps.
INFANCY = 3


class Open(NamedTuple):
    """The tracks that may go on."""

    last: Indices  #: each one's last object
    place: Floats  #: where that was, with the drift taken out
    exists: Floats  #: the chance that it has not gone for good
    #: Whether it is rather a sister of that object, who was missed in her first frame if she exists at all.
    sister: NDArray[np.bool_]


def link_film(film: Film) -> Links:
    links = Links.none(film)
    if len(film.clock) < 2:
        return links
    stage, step = first_guess(film)
    for _ in range(PASSES):
        behaviour, earlier, links = learn(film, links, stage, step), links, Links.none(film)
        tracks = Open(links.before[:0], film.place[:0], np.ones(0), np.zeros(0, bool))
        for time in range(1, len(film.clock)):
            seen = film.frame(time - 1)
            fresh = Open(seen, film.place[seen] - stage[time - 1], np.ones(len(seen)), np.zeros(len(seen), bool))
            tracks = _link_frame(film, behaviour, links, _joined(fresh, tracks), time)
        if np.mean(links.before != earlier.before) <= SETTLED:
            break
        stage = steadied(film, links, stage)
    return links


def _joined(first: Open, second: Open) -> Open:
    return Open._make(map(np.concatenate, zip(first, second, strict=True)))


def _link_frame(film: Film, behaviour: Behaviour, links: Links, tracks: Open, time: int) -> Open:
    """Enter the links to one frame's objects, and return the tracks that stay open without one."""
    motion, objects, last = behaviour.motion, film.frame(time), tracks.last
    ndim, stage, typical = len(film.field), motion.stage[time], motion.scales[0, 0]
    whole = behaviour.looks[0]
    elapsed = (film.clock[time] - film.clock[film.time[last]])[:, None]
    expected = tracks.place + elapsed * motion.expected(links, last, 2 * (links.steps[last] > 0))
    ranks = np.arange(min(CANDIDATES, len(objects))) + 1
    near = scipy.spatial.KDTree(film.place[objects]).query(expected + stage, ranks)[1]
    source, target = last[:, None], objects[near]
    found = film.place[target] - stage

    # Each link's likelihood. Errors add up over missed frames: faster than a random walk's, slower than a steady one's.
    kinds, cut = motion.kinds(links, source, target), film.cut[source] | film.cut[target]
    velocity = motion.expected(links, source, kinds) + motion.weights[kinds, 3:] * motion.onward[target]
    moved = found - tracks.place[:, None] + film.hidden_step(source, target) * ~tracks.sister[:, None, None]
    miss = moved - elapsed[:, None] * velocity
    typical_scale = motion.scales[cut * 1, kinds] * elapsed[:, None] ** 0.75
    scale = typical_scale * np.sqrt(links.agitation[source])[..., None]
    scale[tracks.sister] = np.hypot(scale[tracks.sister], 2 * whole.middle.scale)
    origin = np.zeros(ndim)
    jump = Student(origin, np.hypot(scale, 2 * film.radius[source][..., None]))
    moving = (1 - JUMP) * Student(origin, scale).density(miss) + JUMP * jump.density(miss)
    size = _by_cut(behaviour, film.cut[objects], "size", film.size[objects])[near]
    shape = _by_cut(behaviour, film.cut[objects], "shape", film.shape[objects])[near]
    alike = _by_cut(behaviour, cut, "growth", film.size[target] - film.size[source]) / size
    alike *= _by_cut(behaviour, cut, "bending", film.shape[target] - film.shape[source]) / shape
    ripe = behaviour.mother.density(film.size[last]) / whole.size.density(film.size[last])
    dividing = behaviour.dividing[links.newborn[last] * 1] * np.where(film.cut[last], 1, 0.1 + 0.9 * ripe)
    dividing = np.where(tracks.sister, 0, dividing / (1 + dividing))[:, None]
    link = (1 - dividing) * moving * (alike + np.take(MISHAP, cut * 1) * (1 - alike))

    # That of a division of which one daughter is seen, and of one of which both are.
    zone = zones(film, expected + stage, last, typical)
    stays, missed = tracks.exists * (1 - behaviour.gone[zone]), behaviour.missed[zone]
    offset, widening = found - expected[:, None], elapsed[:, None] ** 0.75
    reach = film.radius[target][..., None] * np.exp(whole.parting.centre) / math.sqrt(ndim)
    half = (
        dividing
        * 2
        * missed[:, None]
        * Student(origin, np.hypot(whole.middle.scale * widening, reach)).density(offset)
        / size
    )
    half *= _by_cut(behaviour, cut, "total", film.size[target] + math.log(2) - film.size[source])
    division = dividing[..., None] * _divisions(film, behaviour, last, target, offset / widening, size) / widening**ndim

    # The odds of each, against the track being unseen and the objects being new.
    came_from = film.place[objects] - motion.flow[objects] - stage + motion.stage[time - 1]
    new = (behaviour.new[zones(film, came_from, objects, typical)] * len(objects) / film.field.prod())[near]
    unseen = 1 - stays * (1 - missed)
    prior = ((1 - unseen) / unseen)[:, None] / new
    chosen = match(near, prior * (link + half), division * prior[:, :, None] / new[:, None])

    mothers = np.flatnonzero(chosen[:, 1] >= 0)
    daughters = target[mothers[:, None], chosen[mothers]]
    links.before[daughters], links.newborn[daughters] = source[mothers], True
    linked = (chosen[:, 0] >= 0) & (chosen[:, 1] < 0)
    rows = np.flatnonzero(linked & ~tracks.sister)
    at = rows, chosen[rows, 0]
    surprise = Student(origin, typical_scale[at]).squares(miss[at]) / ndim
    _extend(links, last[rows], target[at], moved[at] / elapsed[rows], surprise)
    sisters = np.flatnonzero(linked & tracks.sister)
    late = target[sisters, chosen[sisters, 0]]
    links.before[late], links.newborn[late] = links.before[last[sisters]], True

    halved = half[at] / (link + half)[at]
    maybe = Open(target[at], 2 * expected[rows] - found[at], halved, np.ones(len(rows), bool))
    waiting = (chosen[:, 0] < 0) & (time - film.time[last] <= LONGEST_GAP)
    tracks = _joined(tracks._replace(exists=np.where(waiting, stays * missed / unseen, 0)), maybe)
    return Open._make(column[tracks.exists > UNLIKELY] for column in tracks)


def _by_cut(behaviour: Behaviour, cut: NDArray[np.bool_], name: str, values: Floats) -> Floats:
    """The density of one of the `Looks`, as it is for whole or for cut objects."""
    whole, at_edge = (looks[Looks._fields.index(name)] for looks in behaviour.looks)
    density = whole.density(values)
    density[cut] = at_edge.density(values[cut])
    return density


def _divisions(
    film: Film, behaviour: Behaviour, mothers: Indices, target: Indices, offset: Floats, size: Floats
) -> Floats:
    """(tracks, k, k) the likelihood of each pair as daughters. `offset` is from where the mother was expected."""
    ndim, (a, b) = offset.shape[-1], np.triu_indices(target.shape[1], 1)
    midpoint = (offset[:, a] + offset[:, b]) / 2
    rows, pairs = np.nonzero(behaviour.looks[0].middle.squares(midpoint) < 8**2)  # the rest are too unlikely
    midpoint, a, b = midpoint[rows, pairs], a[pairs], b[pairs]
    mother, first, second = mothers[rows], target[rows, a], target[rows, b]
    total, balance, parting = division_features(film, mother, first, second)
    cut = film.cut[mother] | film.cut[first] | film.cut[second]
    sizes = _by_cut(behaviour, cut, "total", total) * _by_cut(behaviour, cut, "balance", balance)
    # The density of a logarithm of distance is spread over a shell. Either daughter may be the first, hence the 2.
    shell = ndim * BALL[ndim] * (2 * np.exp(parting[:, 0]) * (film.radius[first] + film.radius[second])) ** ndim
    places = 2 * _by_cut(behaviour, cut, "middle", midpoint) * _by_cut(behaviour, cut, "parting", parting) / shell
    likelihood = np.zeros((*target.shape, target.shape[1]))
    sizes = (1 - behaviour.full_grown) * sizes / (size[rows, a] * size[rows, b]) + behaviour.full_grown
    likelihood[rows, a, b] = likelihood[rows, b, a] = places * sizes
    return likelihood


def _extend(links: Links, earlier: Indices, later: Indices, step: Floats, surprise: Floats) -> None:
    steps = links.steps[earlier] + 1
    mean, agitation = links.velocity[earlier, :, 1], links.agitation[earlier]
    links.before[later], links.steps[later] = earlier, steps
    links.velocity[later] = np.dstack([step, mean + (step - mean) / np.minimum(steps, MEMORY)[:, None]])
    links.agitation[later] = np.maximum(agitation + (surprise - agitation) / np.minimum(steps + 2, 2 * MEMORY), 0.3)
    links.newborn[later] = links.newborn[earlier] & (steps < INFANCY)
