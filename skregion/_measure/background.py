"""Find the pixels that surely lie outside the cells round some seeds.

The background is what looks like the places farthest from any seed. In a stain of the membrane the cells' insides look
like that too, and only the walls round them tell them apart.
"""

import itertools

import numpy as np
import scipy
import skimage

from .._core.arrays import Ints, Singles
from .stain import Mask, Stain

#: The share of the pixels, the farthest from any seed, from which the search for the background's level starts.
FARTHEST = 0.1
#: A pixel is stained if it is this many deviations from the background's level, and this share of the stain near it.
DEVIATIONS = 3.0
FAINTEST = 0.12
#: A wall need reach only this share of those deviations, since it must also be too large for a speck of noise.
WALL = 0.5
#: Such a speck is up to this many deviations of the blur wide.
SPECK = 3.0
#: Two rooms are separate if each is this many times wider than the opening between them.
NECK = 1.4
#: A room leaks if more than this share of it lies behind walls, as seen from its seed.
LEAKING = 0.35
#: Or if it reaches this many times further from the seed than is typical. Walls as far are not the seed's own.
OVERSIZE = 2.5
#: A seed's walls are sought up to this many deviations of the blur from it.
MOST_RINGS = 128
#: The background's level is fitted on a grid of about this many points.
SAMPLES = 2**15


def find_background(stain: Stain, seeds: Ints, territories: Ints) -> Mask:
    """`territories` give each pixel to some seed, as if there were no background."""
    far = stain.shown & (stain.away >= np.quantile(stain.away[stain.shown], 1 - FARTHEST))
    # Where cells meet, the places farthest from the seeds are their outlines. Those are never as flat as a gap is.
    rough = scipy.ndimage.maximum_filter(stain.slope, stain.window(1))
    far &= rough <= max(np.quantile(rough[far], 0.1) * 2, 2 * stain.flat)
    distance, tolerance = _from_level(stain, far)
    stained = stain.shown & (distance > tolerance)
    typical = np.quantile(distance[stained], 0.75) if stained.any() else 0
    crest = scipy.ndimage.maximum_filter(distance * stain.shown, stain.window(4)).clip(max=typical)
    unstained = stain.shown & (distance <= np.maximum(tolerance, FAINTEST * crest))
    if unstained[stain.near].mean() > unstained[stain.shown].mean() / 3:  # seeds lie in it too
        unstained &= _beyond_walls(stain, seeds, territories, distance, tolerance)
    else:  # in heavy noise, what is nearer to the cells' level than to the background's is stained too
        unstained &= distance <= np.median(distance[stain.near]) / 2
    return _without_holes(unstained, territories, stain)


def _from_level(stain: Stain, far: Mask) -> tuple[Singles, float]:
    """Each pixel's distance from the smooth surface on which most `far` pixels lie, and how much of it is noise."""
    stride = max(1.0, (far.size * stain.steps.prod() / SAMPLES) ** (1 / far.ndim))
    strides = np.maximum(1, np.minimum(stride / stain.steps, np.array(far.shape) / 4)).astype(int)
    grid = tuple(slice(None, None, k) for k in strides)
    if not far[grid].any():
        return np.zeros(far.shape, np.float32), 0.0
    values, shown, start = stain.values[(slice(None), *grid)].astype(float), stain.shown[grid], far[grid]
    axes = [np.ones(shown.shape), *np.meshgrid(*(np.linspace(-1, 1, n) for n in shown.shape), indexing="ij")]
    terms = np.stack([a * b for a, b in itertools.combinations_with_replacement(axes, 2)], -1)
    level = np.zeros_like(values) + np.median(values[:, start], 1).reshape(-1, *[1] * far.ndim)
    width, inliers = stain.span / 2 / stain.steps / strides, start
    for settled in [False] * 6 + [True] * 8:
        # At first the better half of the far pixels is fitted, and then every pixel that agrees with it.
        distance = np.linalg.norm(values - level, axis=0)
        middle = np.median(distance[inliers if settled and inliers.sum() > start.sum() else start])
        tolerance = DEVIATIONS * max(1.48 * middle, stain.noise)
        inliers = shown & (distance <= tolerance) if settled else start & (distance <= max(1.5 * middle, stain.noise))
        if settled:  # half of a dim cell agrees with it too, and would draw the surface up into that cell
            around = scipy.ndimage.uniform_filter((values - level) * shown, (1, *-(-stain.window(2) // strides)))
            inliers &= start | (np.linalg.norm(around, axis=0) <= tolerance / 2)
        # A quadratic carries the light's trend across the cells, and a local mean adds what it misses.
        design, centre = terms[inliers], values[:, inliers].mean(1)
        ridge = len(design) * np.diag(
            np.where(np.arange(terms.shape[-1]) <= far.ndim, 1e-5, 1e-3)
        )  # on curvature, most
        weights = np.linalg.solve(design.T @ design + ridge, design.T @ (values[:, inliers].T - centre))
        level = np.moveaxis(terms @ weights + centre, -1, 0)
        if settled:
            support = scipy.ndimage.gaussian_filter(inliers * 1.0, width, truncate=2.5) + 0.01
            level += scipy.ndimage.gaussian_filter((values - level) * inliers, (0, *width), truncate=2.5) / support
    squares = np.zeros(far.shape, np.float32)
    for channel, coarse in zip(stain.values, level, strict=True):
        scale = np.diag(1 / strides)
        squares += (channel - scipy.ndimage.affine_transform(coarse, scale, 0, far.shape, order=1, mode="nearest")) ** 2
    return np.sqrt(squares), tolerance


def _beyond_walls(stain: Stain, seeds: Ints, territories: Ints, distance: Singles, tolerance: float) -> Mask:
    """The rooms between the stained walls that hold no seed. A wall with a gap in it still parts two rooms."""
    height = distance * stain.shown
    crest = scipy.ndimage.maximum_filter(height, stain.window(1.5))
    walls = height > np.maximum(WALL * tolerance, crest / 2)
    pieces, _ = scipy.ndimage.label(walls, np.ones((3,) * walls.ndim))
    walls &= (np.bincount(pieces.ravel()) * stain.steps.prod() > (SPECK * stain.blur) ** walls.ndim)[pieces]
    if not walls.any():
        return walls
    width = scipy.ndimage.distance_transform_edt(~walls, stain.steps)
    logs = np.log(width + stain.blur)
    peaks = skimage.morphology.local_maxima(skimage.morphology.reconstruction(logs - np.log(NECK), logs))
    rooms = skimage.segmentation.watershed(-width, skimage.measure.label(peaks), mask=~walls)
    inside = (seeds > 0) & (rooms > 0)
    if not inside.any():
        return inside
    overlap = scipy.sparse.csr_matrix((np.ones(inside.sum()), (seeds[inside], rooms[inside]))).tocoo()
    much = overlap.data >= overlap.max(1).toarray().ravel()[overlap.row] / 4
    owners, held = overlap.row[much], overlap.col[much]
    # Where too much of a wall is missing, the room leaks. Then the cell is what its seed can see, as far as most of it.
    hidden = _behind(walls, seeds, territories)
    rings = (territories, np.minimum(stain.away / stain.blur, MOST_RINGS - 1).astype(np.intp))
    flat, shape = np.ravel_multi_index(rings, (seeds.max() + 1, MOST_RINGS)).ravel(), (-1, MOST_RINGS)
    blocked, pixels = (
        np.bincount(flat, w, (seeds.max() + 1) * MOST_RINGS).reshape(shape) for w in (hidden.ravel(), None)
    )
    reach = (blocked > LEAKING * pixels).argmax(1) * stain.blur  # 0 for a seed with no wall round it
    depth = np.array(scipy.ndimage.mean(stain.away, rooms, held))
    roomy = depth > stain.blur  # the rest are seeds in a stained cytoplasm
    if not roomy.any():
        return ~np.isin(rooms, held) & ~walls
    leaks = (scipy.ndimage.mean(hidden, rooms, held) > LEAKING) | (depth > OVERSIZE * np.median(depth[roomy]))
    reach[reach > OVERSIZE * np.median(reach[owners[roomy]])] = 0
    in_sight = np.isin(rooms, held[leaks]) & ~hidden & (stain.away <= 1.3 * reach[territories])
    window = stain.window(2)
    in_sight = scipy.ndimage.grey_opening(in_sight | walls, window)  # less the beams through the gaps
    return ~(np.isin(rooms, held[~leaks]) | in_sight | walls)


def _behind(walls: Mask, seeds: Ints, territories: Ints) -> Mask:
    """Whether a wall lies on the straight line from each pixel to the middle of its seed."""
    where = np.nonzero(seeds)
    sizes = np.bincount(seeds[where]).clip(1)
    points = np.indices(walls.shape, np.float32)
    inward = np.array([np.bincount(seeds[where], axis) / sizes for axis in where], np.float32)[:, territories] - points
    length, hidden = np.maximum(abs(inward).max(0), 1), walls
    for power in range(int(np.log2(length.max())) + 1):  # each round doubles the length of line that has been seen
        hidden = hidden | hidden[tuple(np.rint(points + inward * np.minimum(2**power / length, 1)).astype(np.intp))]
    return hidden


def _without_holes(unstained: Mask, territories: Ints, stain: Stain) -> Mask:
    """Less the specks, and the patches that one cell surrounds, such as vacuoles."""
    patches, count = scipy.ndimage.label(unstained)
    owners = territories[unstained]
    lowest, highest = np.full(count + 1, owners.max(initial=0)), np.zeros(count + 1, owners.dtype)
    np.minimum.at(lowest, patches[unstained], owners)
    np.maximum.at(highest, patches[unstained], owners)
    outside = lowest < highest
    outside[patches[~scipy.ndimage.binary_erosion(territories > 0)]] = True  # it reaches the frame or the mask's edge
    outside &= np.bincount(patches.ravel()) * stain.steps.prod() > (2 * stain.blur) ** patches.ndim
    return outside[patches] & unstained
