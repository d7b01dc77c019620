"""Choose among the links and divisions that compete for the objects of one frame."""

import numpy as np
import scipy

from ..._core.arrays import Floats, Indices

#: Rounds of belief propagation. Each carries a conflict one neighbour further.
ROUNDS = 30
#: A link of this probability is taken without troubling the assignment, whose time grows faster than the objects.
SURE = 0.99


def match(candidates: Indices, link: Floats, division: Floats) -> Indices:
    """For each source the places in `candidates` of its successors: (sources, 2), with -1 for none.

    `candidates` (sources, k) are objects of the new frame. `link` (sources, k) and the symmetric `division`
    (sources, k, k) are odds against the source being unseen and those objects being new.

    A division claims two objects at once, which no assignment can express. So belief propagation gives each its
    probability in view of all rivals, those over a half are taken, and the rest is an assignment.
    """
    free = np.ones(link.shape)  # the odds that no other source claims the candidate
    for _ in range(ROUNDS):
        paired = np.einsum("ikl,il->ik", division, free)
        total = 1 + np.einsum("ik,ik->i", link + paired / 2, free)[:, None]
        claim = (link + paired) / np.maximum(total - (link + paired) * free, 1)
        free = 1 / np.maximum(1 + np.bincount(candidates.ravel(), claim.ravel())[candidates] - claim, 1)
    paired = division * free[:, :, None] * free[:, None]
    total = 1 + (link * free).sum(1) + paired.sum((1, 2)) / 2
    chosen, taken = np.full((len(link), 2), -1), np.zeros(candidates.max() + 1, bool)

    def take(sources: Indices, places: Indices) -> None:
        objects = candidates[sources[:, None], places]
        alone = ((np.bincount(objects.ravel(), minlength=len(taken)) == 1) & ~taken)[objects].all(1)
        chosen[sources[alone], : places.shape[1]], taken[objects[alone]] = places[alone], True

    mothers = np.flatnonzero(paired.sum((1, 2)) > total)  # each pair is in the sum twice
    take(mothers, np.transpose(np.divmod(paired[mothers].reshape(-1, link.shape[1] ** 2).argmax(1), link.shape[1])))
    sources, places = np.nonzero(link * free > SURE * total[:, None])
    take(sources, places[:, None])
    rest = np.flatnonzero(chosen[:, 0] < 0)
    chosen[rest, 0] = _assign(candidates[rest], np.where(taken[candidates[rest]], 0, link[rest]))
    return chosen


def _assign(candidates: Indices, odds: Floats) -> Indices:
    """The places of the links with the greatest product of odds, or -1."""
    rows, places = np.nonzero(odds > 1)
    if not len(rows):
        return np.full(len(odds), -1)
    objects, columns = np.unique(candidates[rows, places], return_inverse=True)
    everyone = np.arange(len(odds))  # each source has a column of its own, for being unseen
    gains = np.append(1 + np.ceil(1000 * np.log(odds[rows, places])), np.ones(len(odds)))
    graph = scipy.sparse.csr_matrix((gains, (np.append(rows, everyone), np.append(columns, len(objects) + everyone))))
    best = scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph, maximize=True)[1]
    found = candidates == np.append(objects, np.full(len(odds), -1))[best, None]
    return np.where(found.any(1), found.argmax(1), -1)
