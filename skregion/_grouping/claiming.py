"""Let the classes claim pixels from the regions of other classes.

Each pixel starts in the class of its region, its owner. Where it looks nearly as much like another class, that rival
contests it, and a small network decides. The network sees where the pixel and its surroundings lie on the line from the
owner's centre (0) to the rival's (1), and how noisy, mottled and blurred the two classes are along that line. So it can
tell a thin part from noise, from relief, and from the ramp of a blurred border.
``examples/benchmarks/fit_classes.py`` fits it, to simulated scenes alone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.arrays import Floats, Indices, Ints, Singles
from .._core.jit import kernel
from .clustering import nearest
from .network import fitted
from .scene import Scene
from .views import Views, squared

#: A pixel is contested from this share of the way to its rival. Raising it saves time, and loses faint claims.
CONTESTED = 0.35
#: No pixel is contested between classes whose centres are closer than this many deviations of the rougher one's noise.
LEAST_GAP = 0.5
#: The deviation of the Gaussian that weighs a pixel's neighbours, in pixels.
NEAR = 1.5
#: The deviation of the Gaussian that shows the relief within regions, in pixels.
WIDE = 4.0
#: Each class's covariances are drawn towards those of all by this many pixels.
PRIOR_PIXELS = 20
#: Added to each share, and to each variance over a squared gap between centres, so that it has a logarithm.
LEAST = 0.002
#: Places on the line count as at most this far from its middle, for a hot pixel says no more than a bright one.
FURTHEST = 2.5
#: The network takes this many pixels at a time, so that its units stay in the processor's cache.
BATCH = 4096


class Contests(NamedTuple):
    cells: Indices  #: the flat indices of the contested pixels
    pairs: Indices  #: each one's owner times the number of classes, plus its rival
    of_pixels: Singles  #: (features, cells)
    of_pairs: Singles  #: (pairs, features)


def claim(scene: Scene, views: Views, centres: Floats, owners: Indices) -> Indices:
    """Each pixel's class from 0, given the (classes, channels) `centres` and the class of each region."""
    classes, network = owners[scene.labels], fitted("claiming")
    cells, pairs, of_pixels, of_pairs = find_contests(scene, views, centres, owners)
    hidden, biases = network.hidden[: len(of_pixels)], network.bias + of_pairs @ network.hidden[len(of_pixels) :]
    for start in range(0, len(cells), BATCH):
        batch = slice(start, start + BATCH)
        odds = network._replace(hidden=hidden, bias=biases.take(pairs[batch], 0)).log_odds(of_pixels[:, batch].T)
        classes.put(cells[batch][odds > 0], pairs[batch][odds > 0] % len(centres))
    return classes


def find_contests(scene: Scene, views: Views, centres: Floats, owners: Indices) -> Contests:
    count, labels, levels = len(centres), scene.labels.ravel(), centres.astype(np.float32)
    ways = levels[None] - levels[:, None]
    gaps = (ways**2).sum(2) + np.float32(1e-6)
    ways /= gaps[..., None]
    rivals, places = np.zeros(len(labels), np.int32), np.zeros(len(labels), np.float32)
    local = (views.raw + views.fine).reshape(len(views.raw), -1) / 2
    _find_rivals(local, labels, owners, levels, gaps, rivals, places)

    of_pairs = _describe_pairs(scene, views.at(scene.sample), centres, owners[labels[scene.sample]], ways)
    distinct = (of_pairs[:, :2].max(1) < -2 * np.log(LEAST_GAP)).reshape(count, count)
    cells = np.flatnonzero(places > CONTESTED)
    cells = cells[distinct[owners[labels[cells]], rivals[cells]]]
    regions, rivals, leaning = labels[cells], rivals[cells], places > 0.5
    here, own = views.at(cells), owners[regions]
    pairs, claims = own * count + rivals, regions * count + rivals
    way, start, gap = ways.reshape(count**2, -1).T.take(pairs, 1), levels.T.take(own, 1), gaps.take(pairs)
    relief = scene.blur(views.soft - views.flat_soft, WIDE).reshape(len(way), -1).take(cells, 1)
    along = [np.einsum("cn,cn->n", each, way) for each in (*(view - start for view in here), relief)]
    variances = [
        scene.means(squared(views.fine - views.flat_fine)[None])[0].take(regions),  # of the region's detail
        scene.blur(squared(views.fine - views.soft), NEAR).take(cells),  # of the edges nearby
        squared(here.flat - here.flat_soft),  # of the regions nearby
        squared(here.fine - levels.T.take(rivals, 1)),  # from the rival, off the line too
    ]
    of_pixels = [
        *(each.clip(0.5 - FURTHEST, 0.5 + FURTHEST) for each in along),
        *(np.log(each / gap + np.float32(LEAST)) for each in variances),
        np.sqrt(np.bincount(claims, leaning[cells])[claims] / scene.sizes[regions]),
        scene.blur(leaning.reshape(scene.labels.shape), NEAR).take(cells),
        (np.log(np.maximum(scene.sizes, 1)) / scene.labels.ndim)[regions],
        scene.interior.take(cells),
    ]
    return Contests(cells, pairs, np.array(of_pixels, np.float32), of_pairs)


@kernel
def _find_rivals(
    pixels: Singles, labels: Indices, owners: Indices, centres: Singles, gaps: Singles, rivals: Ints, places: Singles
) -> None:
    """Each pixel's nearest centre but its owner's, and its place on the line between them. `gaps` are squared."""
    for cell in range(len(labels)):
        if labels[cell]:
            own, to_owner, to_rival, rival = owners[labels[cell]], np.float32(0), np.float32(np.inf), 0
            for k in range(len(centres)):
                distance = np.float32(0)
                for channel in range(len(pixels)):
                    distance += (pixels[channel, cell] - centres[k, channel]) ** 2
                if k == own:
                    to_owner = distance
                elif distance < to_rival:
                    to_rival, rival = distance, k
            rivals[cell], places[cell] = rival, 0.5 + (to_owner - to_rival) / (2 * gaps[own, rival])


def _describe_pairs(scene: Scene, sample: Views, centres: Floats, owners: Indices, ways: Singles) -> Singles:
    """How the owner and the rival vary along their line, how common they are, and how the image is blurred.

    The first two features are the logs of the variances of their noise, over the squared gap between them.
    """
    raw, fine, soft, flat, flat_fine, flat_soft = sample
    count, likest, columns = len(centres), nearest(fine.T.astype(float), centres), []
    bands = raw - flat - (fine - flat_fine), fine - flat_fine - (soft - flat_soft), soft - flat_soft
    by_owner, by_likest = (np.equal.outer(range(count), each).astype(np.float32) for each in (owners, likest))
    strays = fine - centres.T.astype(np.float32).take(likest, 1)
    for residuals, groups in *((band, by_owner) for band in bands), (strays, by_likest):
        scatters = np.array([groups @ (row * residuals).T for row in residuals]).swapaxes(0, 1)
        sizes = groups.sum(1)[:, None, None]
        covariances = (scatters + PRIOR_PIXELS * scatters.sum(0) / len(owners)) / (sizes + PRIOR_PIXELS)
        of_owner = np.log(np.einsum("abi,aij,abj->ab", ways, covariances, ways).clip(0) + LEAST)
        columns += [of_owner, of_owner.T]
    for groups in by_owner, by_likest:
        shares = np.log(groups.mean(1) + LEAST)
        columns += [shares[:, None], shares]
    for misfit, ramp in (flat - raw, flat - flat_fine), (flat_fine - fine, flat_fine - flat_soft):
        columns.append(np.clip(np.vdot(misfit, ramp) / (np.vdot(ramp, ramp) + 1e-6), -1, 2))
    columns += [scene.interior.take(scene.sample).mean(), *np.equal(scene.labels.ndim, [1, 3])]
    return np.stack(np.broadcast_arrays(*columns), -1, dtype=np.float32).reshape(count**2, -1)
