"""Part regions that touch at a point.

Where four regions nearly meet and two opposite ones are alike, noise decides whether those two seem to join. A contact
that is too narrow to be told from none, between bodies that are far wider, is taken as none.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..._core.arrays import Floats, Indices, Ints
from ..._core.graph import Graph, along_borders, connect, least_of, perimeters, rename
from ..._core.grid import Grid
from .merge import Criterion
from .morphology import dilate, grown, on_border
from .significance import Rules, border_measures

#: A neck is in doubt up to about this many times the magic number in width, where closing it would cost a few nats.
DOUBT = 3.7
#: To count as a neck it must be narrower than this times the thickness, area over perimeter, of both bodies.
NARROW = 1.1
#: In a region with several neighbours, a neck may be the lost tip of a thin wedge of one, and is in more doubt.
DOUBT_AMONG_OTHERS = 9.0
#: Two regions that were apart until refinement wore away a wedge between them may touch this many times as widely.
#: Times `NARROW` it is just under 2, since a band's full width is twice its thickness, and a band must stay whole.
STRANGERS = 1.75
#: Across a very clear border no pixel is in doubt, so the doubt is at most this many times the magic number.
MOST_PER_MAGIC = 8.0
#: The core of a body is at least this many erosion radii across.
BODY = 1.5
#: A piece that refinement cut off is a crumb up to this many pixels, or more where borders are faint.
CRUMB = 32


def doubtful_widths(rules: Rules, graph: Graph) -> Floats:
    """For each region, the widest neck that noise could make in it; 0 if it has no border."""
    _, magic_numbers = border_measures(rules, graph.table, graph.pairs)
    elements = np.minimum(np.minimum(magic_numbers, 30) ** (2 / rules.ndim) + 0.3, MOST_PER_MAGIC * magic_numbers)
    mean = along_borders(graph, graph.sums[:, 0] * elements) / np.maximum(perimeters(graph), 1e-9)
    neighbours = np.bincount(graph.pairs.ravel(), minlength=len(mean))
    return np.where(neighbours > 1, DOUBT_AMONG_OTHERS, DOUBT) * mean * (rules.ndim > 1)


def neck_radius(rules: Rules, graph: Graph) -> int:
    """The erosion that parts the necks which are in doubt. It takes three regions to make a junction."""
    if len(graph.table) <= 3:
        return 0
    sizes = graph.table[:, 0]
    narrow = NARROW * sizes / np.maximum(perimeters(graph), 1e-9)
    width = np.average(np.minimum(doubtful_widths(rules, graph), narrow), weights=sizes)
    return min(round(width**0.5), int(width / 2))


def reunion(
    rules: Rules,
    graph: Graph,
    origins: Indices,
    verdict: Criterion,
    on_seams: Callable[[Graph], NDArray[np.bool_]],
) -> Criterion:
    """Put the pieces of each region together again, given each piece's region.

    Pieces of one region join unless they touch at a point, and a crumb joins its likest neighbour. Other borders must
    pass the `verdict`, now that they no longer owe anything to misplaced pixels.
    No neck was found where pieces meet `on_seams`.
    """
    ndim, widths = rules.ndim, doubtful_widths(rules, rename(graph, origins.astype(np.int32)))[origins]
    largest = np.zeros(origins.max() + 1)
    np.maximum.at(largest, origins, graph.table[:, 0])
    crumbs = np.where(graph.table[:, 0] < largest[origins] / 2, CRUMB + (12 * widths) ** (ndim / 2), 0)

    def criterion(graph: Graph, names: Ints) -> Floats:
        a, b = graph.pairs.T
        sizes, lengths, around = graph.table[:, 0], graph.sums[:, 0], perimeters(graph)
        kin = origins[names[a]] == origins[names[b]]
        # A square of a chessboard has four such necks; a piece with many more hangs on none of them.
        contacts = np.maximum(lengths, kin * least_of(graph, along_borders(graph, lengths * kin)) / 4)
        thickness = least_of(graph, sizes / np.maximum(around, 1e-9))
        narrow = np.minimum(widths[names[a]], NARROW * thickness) * np.where(kin, 1.0, STRANGERS)
        point = contacts ** (1 / max(1, ndim - 1)) < narrow
        point &= (8 * lengths < least_of(graph, around)) & ~on_seams(graph)
        smaller, strengths = np.where(sizes[a] < sizes[b], a, b), verdict(graph, names)
        strengths = np.where(sizes[smaller] < crumbs[names[smaller]], 1 - 0.5 / (1 + strengths), strengths)
        return np.where(point, np.inf, np.where(kin, 0.0, strengths))

    return criterion


def cut_necks(grid: Grid, labels: Ints, radius: int) -> Ints:
    """Erode the regions by `radius`, and return labels in which the bodies that this parts have grown back apart."""
    if not radius:
        return labels
    eroded = np.ones(grid.size, bool)  # the image's edge can be one side of a neck
    grid.inside(eroded)[...] = grid.inside(on_border(grid, labels))
    for _ in range(radius):
        eroded = dilate(grid, eroded)
    cores = connect(grid, labels * ~eroded)
    owners = np.zeros(cores.labels.max() + 1, np.int32)
    owners[cores.labels] = labels[cores.bounds[:-1]]
    large = np.bincount(cores.labels, np.diff(cores.bounds)) >= (BODY * radius) ** len(grid.shape)
    large[0] = False
    parted = large & (np.bincount(owners, large)[owners] > 1)
    if not parted.any():
        return labels
    bodies = cores.paint(np.where(parted, np.arange(len(parted)) + labels.max(), 0).astype(np.int32))
    return grown(grid, labels, bodies)
