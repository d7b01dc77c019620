"""Stained cells of another make than `skregion.datasets.stained_cells`."""

import numpy as np
from scipy import ndimage as ndi
from skimage.segmentation import find_boundaries


def culture(
    seed, stain, *, side=200, count=14, radius=18, noise=0.1, blur=1.0, variety=0.25, shading=0.0, lobes=0.1,
    nucleus=1.0,
    fading=0, texture=0, inside=0, gaps=0, thick=1, points=False, unstained=0, unseeded=0, seam=0,
):  # fmt: skip
    """Lobed cells that flatten where they meet. The stain's contrast is about 1. Returns the image, seeds and truth."""
    rng, centres = np.random.default_rng(seed), np.empty((0, 2))
    apart = min(1.3 * radius, 0.7 * side / count**0.5)
    while len(centres) < count:
        centre = rng.uniform(4, side - 4, 2)
        if (np.hypot(*(centres - centre).T) > apart).all():
            centres = np.vstack([centres, centre])
    y, x = np.indices((side, side))[:, None] - centres.T[..., None, None]
    size, turn, waves = rng.uniform([0.8, 0, 2], [1.25, 7, 6], (count, 3)).T[..., None, None]
    depth = np.hypot(y, x) / size / (1 + lobes * np.cos(waves.astype(int) * np.arctan2(y, x) + turn)) / radius
    truth = np.where(depth.min(0) < 1, depth.argmin(0) + 1, 0)
    nuclei = truth * (np.take_along_axis(np.hypot(y, x), depth.argmin(0)[None], 0)[0] < 0.28 * apart)

    def field(width):
        values = ndi.gaussian_filter(rng.normal(size=truth.shape), width)
        return (values - values.mean()) / values.std()

    level = np.append(0, rng.lognormal(0, variety, count) * (np.arange(count) >= unstained))[truth]
    body = level * np.exp(texture * field(2)) * (1 - fading * depth.min(0).clip(0, 1)) * np.where(nuclei, nucleus, 1)
    if stain == "membrane":
        rim = find_boundaries(truth * (level > 0), mode="inner" if thick == 0 else "thick")
        rim = ndi.binary_dilation(rim, iterations=thick - 1) if thick > 1 else rim
        body = inside * body + 1.5 * rim * np.exp(variety * field(10)) * (
            field(3) < np.quantile(field(3), 1 - gaps) + 9 * (not gaps)
        )
    else:
        body *= 1 - seam * find_boundaries(truth, mode="inner")
    light = 1 + shading * field(side / 3) / 2
    image = (0.5 + ndi.gaussian_filter(body, blur)) * light + rng.normal(0, noise, truth.shape)
    seeds = nuclei
    if points:
        seeds = np.zeros_like(truth)
        seeds[tuple(centres.astype(int).T)] = np.arange(count) + 1
    truth = np.where(truth <= unstained, seeds, truth)
    return image, *(np.where(labels > count - unseeded, 0, labels) for labels in (seeds, truth))


def overlaps(cells, truth):
    """Each cell's intersection over union."""
    return np.array(
        [((cells == k) & (truth == k)).sum() / ((cells == k) | (truth == k)).sum() for k in np.unique(truth[truth > 0])]
    )
