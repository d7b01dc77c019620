"""Phase B: pass border elements to the neighbouring region that explains them better."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints, add
from ..._core.grid import Grid, Level
from ..._core.jit import kernel
from .morphology import on_border
from .significance import Rules, cost, cost_with, evidence_of_costs, face_price, magic_number, per_pixel

#: A cell changes hands at most this often in one pass, which guarantees that the pass ends.
MOST_MOVES = 2
#: Tension is at most this times the root of a border's evidence, or it would shrink a faint region to nothing.
HOLD = 0.12
#: With less evidence than this a border cannot say much of its shape, and a round seed is best left as it is.
SURE = 100.0
#: Along such a border, the frame and the excluded pixels count this much as the larger region. Otherwise tension
#: would pull a faint region out to the frame, where its outline costs nothing.
OUTSIDE = 0.6
#: Slots in the memo of each border's evidence a pixel; a power of two.
_MEMO = 4096
_QUEUED = 128


class Manner(NamedTuple):
    """Which cells may creep, and at what price."""

    tension: float  #: the weight of a border's length against the evidence
    boldness: float  #: a cell may move if this many times its size reaches the border's magic number
    clearest: float = 0.0  #: a border whose magic number is under this many pixels stays where the data put it
    finest: int = 0  #: the lowest level of the quadtree that creeps


#: For borders that the basins could not place.
WHERE_FAINT = Manner(tension=1.4, boldness=2.0)
#: A last, stiff pass in signals and volumes, in place of curves. Across a still fainter border, two regions would only
#: grow into each other.
TO_THE_PIXEL = Manner(tension=3.0, boldness=40.0, clearest=0.4)


class Neighbours(NamedTuple):
    """A cell's neighbours, those across a face first, and the share of a border's length that each stands for."""

    offsets: Indices
    weights: Floats
    faces: int


@functools.lru_cache(maxsize=128)
def neighbours(grid: Grid, face_areas: tuple[float, ...]) -> Neighbours:
    """Weigh the neighbours so that a flat border along any axis has its true length, and a slanted one nearly."""
    ndim = len(grid.shape)
    steps = np.array(sorted(itertools.product((-1, 0, 1), repeat=ndim), key=np.count_nonzero)[1:])
    steps = steps[np.count_nonzero(steps, axis=1) <= 2]
    areas = np.array(face_areas)
    diagonal = 0.0 if ndim == 1 else areas.min() * 0.29 / (ndim - 1)  # 1 - 1 / sqrt(2) in two dimensions
    weights = np.full(len(steps), diagonal)
    weights[: 2 * ndim] = np.abs(steps[: 2 * ndim]) @ areas - 2 * (ndim - 1) * diagonal
    return Neighbours((steps @ grid.strides).astype(np.intp), weights, 2 * ndim)


def creep(
    rules: Rules,
    level: Level,
    table: Floats,
    face_areas: Floats,
    manner: Manner,
) -> int:
    """Move cells of one level until none gains, updating its labels and the `table`. Return the number of moves.

    A move must raise the log likelihood by more than the price of the length that it adds. Under tension, a
    border that has little evidence in all needs larger elements; and smaller cells too may move where that shortens the
    border, which smooths one that is too faint for them to place.
    """
    flags = on_border(level.grid, level.labels)
    start = np.flatnonzero(flags)
    if not len(start):
        return 0
    queue = np.empty(level.grid.size, np.int32)
    queue[: len(start)] = start
    states = flags.view(np.uint8) * np.uint8(_QUEUED)
    near = neighbours(level.grid, tuple(face_areas))
    memo = np.full(_MEMO, -1, np.intp), np.empty((_MEMO, 3)), np.empty(len(table))
    return _creep(
        rules,
        level.labels,
        level.stats,
        table,
        near,
        *manner[:3],
        SURE * (manner.tension > 0),
        queue,
        len(start),
        states,
        *memo,
    )


@kernel
def _creep(
    rules: Rules,
    labels: Ints,
    stats: Floats,
    table: Floats,
    near: Neighbours,
    tension: float,
    boldness: float,
    clearest: float,
    caution: float,
    queue: Ints,
    waiting: int,
    states: NDArray[np.uint8],
    keys: Indices,
    memo: Floats,
    costs: Floats,
) -> int:
    for region in range(len(table)):
        costs[region] = cost(rules, table[region])
    head, tail, moves = 0, waiting, 0
    while head != tail:
        cell = queue[head]
        head = head + 1 if head + 1 < len(queue) else 0
        states[cell] -= _QUEUED
        a = best = tried = labels[cell]
        element = stats[:, cell]
        best_gain, without, best_with = 1e-9, np.nan, 0.0
        for face in range(near.faces):
            b = labels[np.uintp(cell + near.offsets[face])]
            if b == a or b == 0 or b == tried:  # noqa: SIM109
                continue
            tried = b
            key = min(a, b) * len(table) + max(a, b)
            slot = (min(a, b) * 61 + max(a, b)) & (_MEMO - 1)
            if keys[slot] != key:
                total = evidence_of_costs(rules, cost_with(rules, table[a], table[b], 1.0), costs[a], costs[b])
                rate = per_pixel(total, table[a, 0], table[b, 0])
                keys[slot] = key
                doubt = max(1.0, caution / max(total, 1e-9))
                memo[slot, 0] = magic_number(rules, rate, min(table[a, 0], table[b, 0])) * doubt**2
                memo[slot, 2] = OUTSIDE * (doubt > 1)
                root = math.sqrt(total) if rules.ndim < 3 else total ** (1 / 3)
                root *= max(1.0, min(memo[slot, 0], boldness) / 2)  # cells far under the magic number would fray it
                memo[slot, 1] = min(tension, HOLD * root) * face_price(rules, rate)
            if memo[slot, 0] < clearest:
                continue
            shortening, outside = 0.0, memo[slot, 2] if table[b, 0] > table[a, 0] else -memo[slot, 2]
            for k in range(len(near.offsets)):
                label = labels[np.uintp(cell + near.offsets[k])]
                shortening += near.weights[k] * (np.int32(label == b) - np.int32(label == a) + outside * (label == 0))
            if boldness * element[0] < memo[slot, 0] and not tension * shortening > 0:
                continue
            if np.isnan(without):
                without = cost_with(rules, table[a], element, -1.0)
            with_element = cost_with(rules, table[b], element, 1.0)
            gain = (costs[a] - without + costs[b] - with_element) / rules.area + memo[slot, 1] * shortening
            if gain > best_gain:
                best, best_gain, best_with = b, gain, with_element
        if best == a:
            continue
        labels[cell], costs[a], costs[best] = best, without, best_with
        add(table[a], element, -1.0)
        add(table[best], element, 1.0)
        states[cell] += 1
        moves += 1
        for offset in near.offsets:
            other = np.uintp(cell + offset)
            due = (labels[other] != 0) & (labels[other] != best) & (states[other] < MOST_MOVES)
            states[other], queue[tail] = states[other] + _QUEUED * due, other
            tail = tail + due if tail + due < len(queue) else 0
    return moves
