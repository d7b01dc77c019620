"""The accuracy and the time of `skregion.grow`, `skregion.track` and the optional columns of `skregion.measure`."""

import sys

import numpy as np
import skimage
import tables
from scipy import ndimage

import skregion
from skregion import datasets

sys.path.append(str(tables.ROOT))
from tests import films, stains

#: None of these was used in development.
SEEDS = range(100, 104)
CULTURES = {
    "half covered": {},
    "nearly covered": {"crowding": 1},
    "confluent": {"crowding": 2},
    "4 photons a pixel": {"photons": 4},
    "a volume with thick slices": {"shape": (20, 72, 72), "radius": 16, "spacing": (3, 1, 1)},
}
FILMS = {
    "30% covered": {},
    "55% covered": {"crowding": 0.55},
    "4% missed in each frame": {"missed": 0.04},
    "drift of 2 radii a frame": {"drift": 14},
    "steps of a radius": {"speed": 7, "persistence": 0.8, "crowding": 0.15},
    "volumes with thick slices": {"shape": (24, 80, 80), "spacing": (3, 1, 1), "n_frames": 8, "crowding": 0.2},
}


def _watershed(nuclei, image, stain, spacing):
    """The usual recipe, told which stain it has: a watershed from the nuclei, within Otsu's threshold."""
    smooth = ndimage.gaussian_filter(image.astype(float), 1 / np.array(spacing or 1))
    mask = ndimage.binary_fill_holes((smooth > skimage.filters.threshold_otsu(smooth)) | (nuclei > 0))
    height = smooth if stain == "membrane" else ndimage.distance_transform_edt(nuclei == 0, spacing)
    return skimage.segmentation.watershed(height, nuclei, mask=mask)


def grown():
    rows = []
    for name, options in CULTURES.items():
        scores, spacing = {}, options.get("spacing")
        for seed in SEEDS:
            image, nuclei, truth = datasets.stained_cells(**{"shape": (192, 192), **options}, seed=seed)
            for channel, stain in ((1, "cytoplasm"), (2, "membrane")):
                ours = skregion.grow(nuclei, image[..., channel], spacing=spacing)
                for method, cells in (
                    ("grow", ours),
                    ("recipe", _watershed(nuclei, image[..., channel], stain, spacing)),
                ):
                    scores.setdefault(f"{stain}: {method}", []).extend(stains.overlaps(cells, truth))
        rows.append({"culture": name} | {column: f"{np.mean(values):.2f}" for column, values in scores.items()})
    tables.write("grow", rows)


def tracked():
    rows = []
    for name, options in FILMS.items():
        counts = 0
        for seed in SEEDS:
            _, truth, lineage = datasets.film(**options, seed=seed)
            result = skregion.track(films.shuffled(truth), spacing=options.get("spacing"))
            counts = counts + films.score(*result, truth, np.append(0, lineage["parent"]))
        row = {"film": name}
        for event, (right, true, found) in zip(("links", "divisions"), counts, strict=True):
            row |= {
                event: f"{true:,}",
                f"{event} found": f"{right / true:.1%}",
                f"false {event}": f"{1 - right / found:.1%}",
            }
        rows.append(row)
    tables.write("track", rows)


def _spots(side, frames):
    """A film of side x side discs that wander about the points of a lattice."""
    rng, film = np.random.default_rng(0), np.zeros((frames, 14 * side + 40, 14 * side + 40), np.int32)
    places, disc = np.indices((side, side)).reshape(2, -1).T * 14.0 + 26, np.argwhere(skimage.morphology.disk(3)) - 3
    for frame in film:
        places += rng.normal(0, 1, places.shape)
        frame[tuple((places.astype(int)[:, None] + disc).T)] = rng.permutation(side**2) + 1
    return film


def cost():
    labels = _spots(317, 1)[0]
    image, nuclei, _ = datasets.stained_cells((256, 256))
    large = np.tile(image[..., 1], (4, 4)), skimage.measure.label(np.tile(nuclei, (4, 4)))
    small, short, long = _spots(10, 20), _spots(100, 3), _spots(100, 12)
    values, hull = ["sum", "median", "intensity_max"], ["solidity", "feret_diameter_max"]
    calls = {
        "``measure``, 100,000 objects in 20 megapixels": lambda: skregion.measure(labels, labels),
        "with ``parents``, sum, median and maximum": lambda: skregion.measure(
            labels, labels, parents=labels, properties=values
        ),
        "with solidity and Feret's diameter": lambda: skregion.measure(labels, labels, properties=hull),
        f"``grow``, {tables.dimensions((256, 256))}, cytoplasm": lambda: skregion.grow(nuclei, image[..., 1]),
        f"``grow``, {tables.dimensions((256, 256))}, membrane": lambda: skregion.grow(nuclei, image[..., 2]),
        f"``grow``, {tables.dimensions((1024, 1024))}, cytoplasm": lambda: skregion.grow(large[1], large[0]),
        "``track``, 100 objects, 20 frames": lambda: skregion.track(small),
        "``track``, 10,000 objects, 3 frames": lambda: skregion.track(short),
        "``track``, 10,000 objects, 12 frames": lambda: skregion.track(long),
    }
    skregion.measure(skregion.grow(nuclei, image[..., 2]), nuclei, properties=hull)  # to compile
    rows = [{"call": name, "seconds": tables.rounded(tables.seconds(call, budget=0.5))} for name, call in calls.items()]
    tables.write("cells_cost", rows)
