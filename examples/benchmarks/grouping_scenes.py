"""Simulated scenes whose classes or objects are known. Each function takes a seed, and gives an image and its truth."""

from functools import partial

import numpy as np
from scipy import ndimage as ndi
from scipy.spatial import KDTree


def between(rng, low, high):
    """A number whose logarithm is uniform."""
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def field(rng, shape, sigma):
    """Smooth noise of deviation 1."""
    smooth = ndi.gaussian_filter(rng.normal(size=shape), sigma, mode="wrap")
    return (smooth - smooth.mean()) / smooth.std()


def vignette(rng, shape):
    """Falls from 1 at a random point to 0 at the pixel furthest from it."""
    squares = sum((x / n - rng.uniform()) ** 2 for x, n in zip(np.indices(shape), shape, strict=True))
    light = np.exp(-squares / squares.max())
    return (light - light.min()) / np.ptp(light)


def phases(seed, shape=(160, 160), step=(2, 10), noise="gaussian", channels=0, fine=False, **flaws):
    """Two to five classes of unequal shares, as cells or as winding patches, about `step` deviations apart.

    The `flaws` are ``blur`` in pixels; ``shading``, ``mottling`` and each patch's own ``offset``, in steps; and the
    share of the light that is lost to ``dimming``.
    """
    rng, count = np.random.default_rng(seed), 2 + seed % 4
    if seed // 4 % 2:
        fields = [field(rng, shape, max(shape) / 24 + 2) + rng.uniform(0, 0.7) for _ in range(count)]
        truth = np.argmax(fields, 0)
    else:
        sites = rng.uniform(0, shape, (rng.integers(2 * count, 40), len(shape)))
        kinds = np.r_[np.arange(count), rng.choice(count, len(sites) - count, p=rng.dirichlet([3] * count))]
        truth = kinds[KDTree(sites).query(np.moveaxis(np.indices(shape), 0, -1))[1]]
    if fine:  # cracks about two pixels wide, and specks
        curve = field(rng, shape, 14)
        truth[abs(curve) < 0.9 * np.linalg.norm(np.gradient(curve), axis=0)] = 0
        truth[ndi.binary_dilation(rng.random(shape) < 0.003, np.ones((3,) * len(shape)))] = count - 1
    step, levels = between(rng, *step), np.cumsum(rng.uniform(1, 1.6, count))
    if channels:  # distinct colours, darkest first
        colours = np.cumsum(rng.dirichlet([0.7] * channels, count) ** 0.5 * np.diff(levels, prepend=0)[:, None], 0)
        return rng.normal(step * colours[truth]) + rng.normal(size=(*shape, 1)) / 2, truth + 1
    clean = levels[truth] + flaws.get("mottling", 0) * field(rng, shape, 2)
    for k in range(count):
        patches, number = ndi.label(truth == k)
        clean += np.r_[0, rng.normal(0, flaws.get("offset", 0), number)][patches]
    light = vignette(rng, shape)
    clean = ndi.gaussian_filter(clean, flaws.get("blur", 0)) * (1 - flaws.get("dimming", 0) * (1 - light))
    clean += flaws.get("shading", 0) * light
    image = {
        "gaussian": lambda: rng.normal(step * clean),
        "correlated": lambda: step * clean + field(rng, shape, 1),
        "photons": lambda: rng.poisson((step * clean / 2) ** 2),
        "speckle": lambda: rng.gamma(4, np.exp(step * clean / 2) / 4),
        "variance": lambda: rng.normal(0.05 * clean * 2**clean, 2**clean),
    }[noise]()
    return image, truth + 1


PHASES = {
    "plain": phases,
    "faint": partial(phases, step=(0.8, 1.5)),
    "colour": partial(phases, channels=3),
    "cracks and specks": partial(phases, step=(2.5, 6), fine=True),
    "blurred": partial(phases, step=(3, 30), blur=1.2),
    "shaded": partial(phases, shading=3),
    "vignetted": partial(phases, step=(4, 20), dimming=0.5),
    "unequal patches": partial(phases, step=(3, 20), offset=0.08),
    "mottled": partial(phases, step=(4, 20), mottling=0.2, blur=0.7),
    "correlated noise": partial(phases, step=(3, 10), noise="correlated"),
    "photons": partial(phases, step=(1.5, 4), noise="photons"),
    "speckle": partial(phases, step=(1.2, 2.5), noise="speckle"),
    "variance": partial(phases, noise="variance"),
    "signal": partial(phases, shape=(4000,)),
    "volume": partial(phases, shape=(36, 36, 36), step=(1.5, 6)),
}


def arrangement(rng, shape, count, width):
    """Classes from 0 whose parts are about `width` pixels across.

    They are winding patches, layers, inclusions in a matrix, cells or coated grains.
    """
    roughness = rng.choice([0, 0.15, 0.4])

    def relief():
        return field(rng, shape, width / 3) + roughness * field(rng, shape, max(0.6, width / 12))

    kind, shares = rng.integers(5), rng.dirichlet([1.2] * count) + 0.04
    shares /= shares.sum()
    if kind == 0:
        return np.argmax([relief() + 0.6 * np.log(share) for share in shares], 0)
    if kind == 1:
        return np.digitize(heights := relief(), np.quantile(heights, shares.cumsum()[:-1]))
    if kind == 4:
        truth = np.zeros(shape, int)
        for k in range(1, count):
            heights = field(rng, shape, max(1.5, width / between(rng, 3, 10)))
            truth[heights > np.quantile(heights, 1 - between(rng, 0.06, 0.45) / max(3, count))] = k
        return truth
    sites = rng.uniform(0, shape, (int(np.clip(np.prod(np.divide(shape, 2 * width)), 3 * count, 1500)), len(shape)))
    distances, owners = KDTree(sites).query(np.moveaxis(np.indices(shape), 0, -1))
    if kind == 2:
        return np.r_[np.arange(count), rng.choice(count, len(sites) - count, p=shares)][owners]
    heights = distances * rng.lognormal(0, 0.2, len(sites))[owners] + 0.1 * width * relief()
    return np.digitize(heights, np.quantile(heights, shares.cumsum()[:-1]))


def specimen(seed):
    """Two to eight classes, from a pixel to a third of the image across, with a random choice of real flaws."""
    rng = np.random.default_rng([2, seed])
    shape = [(3000,), *[(32, 36, 36)] * 3, *[(144, 144)] * 5, (256, 256)][seed % 10]
    count, channels = rng.choice([2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8]), rng.choice([1, 1, 3])
    width = between(rng, *[(10, 150), (4, 60), (2, 16)][len(shape) - 1])
    truth = arrangement(rng, shape, count, width)

    def flaw(most, chance=0.4):
        return most * rng.uniform(0.2, 1) * (rng.random() < chance)

    if flaw(1, 0.25):  # specks
        truth[field(rng, shape, between(rng, 0.8, 2.5)) > rng.uniform(1.8, 2.8)] = rng.integers(count)
    if flaw(1, 0.15):  # cracks
        curve = field(rng, shape, 12)
        slope = np.linalg.norm(np.reshape(np.gradient(curve), (-1, *shape)), axis=0)
        truth[abs(curve) < rng.uniform(0.5, 1.5) * slope] = rng.integers(count)
    truth = np.unique(truth, return_inverse=True)[1].reshape(shape)
    colours = np.cumsum(rng.dirichlet([1.5] * channels, count) ** 0.5 * rng.uniform(1, 2, (count, 1)), 0)
    clean = (rng.permutation(colours) if flaw(1, 0.5) else colours)[truth]

    def tinted(plane):
        return plane[..., None] * rng.normal(1, 0.5 * (channels > 1), channels) / np.sqrt(channels)

    def blurred(planes, sigma):
        return ndi.gaussian_filter(planes, sigma, axes=range(len(shape)))

    halo = clean - blurred(clean, between(rng, 2, 12))
    clean += rng.choice([-0.3, 1, 1]) * (flaw(2, 0.35) * rng.uniform(0, 1, (count, 1)))[truth] * halo  # glow or fringes
    # Grain, mottling and relief, which differ between the classes.
    for sigma, most in (between(rng, 0.6, 2), 0.5), (between(rng, 2, 6), 0.5), (between(rng, 6, 20), 0.6):
        clean += tinted(field(rng, shape, sigma) * (flaw(most) * rng.uniform(0.2, 1, count))[truth])
    offset = flaw(0.25)
    for k in range(count):
        patches, number = ndi.label(truth == k)
        clean += tinted(np.r_[0, rng.normal(0, offset, number)][patches])
    clean = blurred(clean, flaw(min(2.5, 0.4 + width / 10), 0.75))
    noise = rng.normal(size=clean.shape)
    noise = blurred(noise, flaw(1.3, 0.3))
    noise *= (np.exp(flaw(0.6, 0.25) * rng.normal(size=count)) / noise.std())[truth][..., None]
    if width > 30 and flaw(1, 0.15):  # classes that differ mostly in their noise
        image = flaw(1, 0.5) * clean + noise * (between(rng, 1.8, 4) ** rng.permutation(count))[truth][..., None]
    else:
        image = between(rng, max(1, 8 / width), 25) * clean + noise
    return image[..., 0] if channels == 1 else image, truth + 1


def ellipsoids(rng, shape, radius, cover, touching, elongation, variety, squeeze):
    """Labels, and each pixel's distance from its object's centre over that object's radius in its direction.

    Up to ``0.15 + squeeze`` of a new object may overlap others. They share that out, and so flatten each other.
    """
    ndim, labels, reach = len(shape), np.zeros(shape, int), np.full(shape, np.inf)
    grid, centres = np.moveaxis(np.indices(shape), 0, -1), []
    aligned = rng.choice([0, 0, 5])  # how strongly they prefer one direction
    waviness = rng.choice([0, 0.05, 0.05, 0.1])  # of the outline, over the radius
    squareness = rng.choice([2, 2, 2, 2, 2.5, 4, 20])  # the exponent of a superellipse
    for _ in range(900):
        if (labels > 0).mean() > cover:
            break
        size, centre = radius * np.exp(rng.normal(0, variety)), rng.uniform(0, shape)
        axes = elongation ** np.linspace(0, rng.uniform(0.2, 1), ndim)
        axes *= size / axes.prod() ** (1 / ndim)
        turn = np.linalg.qr(np.eye(ndim) * aligned + rng.normal(size=(ndim, ndim)))[0]
        if centres and rng.random() < touching:
            (other, other_size), way = centres[rng.integers(len(centres))], rng.normal(size=ndim)
            centre = other + turn @ (way / np.linalg.norm(way) * axes) * (1 + other_size / size) * rng.uniform(
                0.7 - squeeze / 3, 1
            )
        if (centre < 0).any() or (centre > shape).any():
            continue
        box = tuple(slice(max(0, int(c - 1.5 * axes.max())), int(c + 1.5 * axes.max()) + 2) for c in centre)
        scaled = (grid[box] - centre) @ turn / axes
        scaled[..., axes.argmin()] += (
            rng.normal(0, 6 * waviness) * (1 - axes.min() / axes.max()) * scaled[..., axes.argmax()] ** 2
        )
        own = np.linalg.norm(scaled, squareness, axis=-1)
        own *= 1 + waviness * np.sin(scaled @ rng.normal(0, 2, ndim) + rng.uniform(0, 7))
        crowded = (own < 1) & (labels[box] > 0) if touching else (own < 1.4) & (reach[box] < 1.4)
        if crowded.sum() > (0.15 + squeeze) * bool(touching) * (own < 1).sum() or (reach[box][own < 1] < 0.4).any():
            continue
        centres.append((centre, size))
        labels[box][(own < 1) & (own < reach[box])] = len(centres)
        reach[box] = np.minimum(reach[box], own)
    return labels, reach


def cells(seed, shape=(192, 192), radius=(5, 16), contrast=(4, 40), cover=(0.08, 0.35), touching=0.4, **options):
    """Objects that are bright for even seeds and dark for odd ones, about `contrast` deviations from the background.

    Each of these `options` is drawn from 0 to its value: the ``spread`` of the log of the objects' brightness and the
    ``variety`` of the log of their size; their ``mottling``, the darkening of their ``seams`` and how ``domed`` or
    ``hollow`` they are; their fine ``grain`` and dark ``cracks``, their ``elongation`` and how they ``squeeze`` each
    other; the background's ``shading`` and ``clutter``, and the ``halo`` of stray light; and the ``blur``.
    """
    rng = np.random.default_rng(seed)
    usual = {"spread": 0.3, "variety": 0.25, "mottling": 0.1, "seams": 0.4, "domed": 0.5, "blur": 1.5}
    drawn = dict.fromkeys(["shading", "clutter", "halo", "hollow", "grain", "squeeze", "cracks"], 0) | usual | options
    drawn = {name: most * rng.uniform(0.5 * (name in options), 1) for name, most in drawn.items()}
    radius, elongation = between(rng, *radius), 1 + drawn.get("elongation", rng.uniform(0, 1.2))
    truth, reach = ellipsoids(
        rng, shape, radius, rng.uniform(*cover), touching, elongation, drawn["variety"], drawn["squeeze"]
    )
    clean = np.r_[0, np.exp(rng.normal(0, drawn["spread"], truth.max()))][truth]
    clean *= np.exp(drawn["mottling"] * field(rng, shape, between(rng, 0.1, 0.3) * radius))
    clean *= 1 - drawn["domed"] * np.minimum(reach, 1) ** 3
    clean *= 1 - drawn["hollow"] * (1 - np.minimum(reach, 1) ** 3)
    clean *= np.exp(drawn["grain"] * field(rng, shape, 0.8))
    seams = ndi.grey_dilation(truth, 3) != ndi.grey_erosion(np.where(truth > 0, truth, truth.max()), 3)
    clean *= 1 - drawn["seams"] * seams
    if drawn["cracks"]:
        clean *= 1 - drawn["cracks"] * (abs(field(rng, shape, between(rng, 0.1, 0.4) * radius)) < rng.uniform(0.1, 0.3))
    clean += drawn["halo"] * ndi.gaussian_filter(clean, radius) + drawn["shading"] * vignette(rng, shape)
    clean += drawn["clutter"] * field(rng, shape, between(rng, 1.5, 10)) * (truth == 0)
    clean = ndi.gaussian_filter(clean, drawn["blur"] * min(1, radius / 8))
    noise = rng.normal(size=shape) if rng.random() < 0.75 else field(rng, shape, 0.7)
    dark = between(rng, 0.1, 1) if rng.random() < 0.5 else 1  # the background's share of the variance, as with photons
    noise *= np.sqrt(dark + (1 - dark) * clean.clip(0))
    return (-1) ** seed * between(rng, *contrast) * clean + noise, truth


CELLS = {
    "apart": partial(cells, touching=0),
    "touching": cells,
    "crowded": partial(cells, cover=(0.45, 0.65), touching=0.7, seams=0.6),
    "packed": partial(cells, cover=(0.25, 0.8), touching=0.9, seams=0.6, squeeze=0.5, elongation=2),
    "elongated": partial(cells, elongation=3),
    "many sizes": partial(cells, variety=0.6),
    "faint": partial(cells, contrast=(1, 2.5), radius=(7, 16)),
    "dim beside bright": partial(cells, spread=1.1, contrast=(15, 60)),
    "mottled": partial(cells, mottling=0.45),
    "uneven light": partial(cells, shading=3),
    "cluttered": partial(cells, clutter=0.15, halo=0.5, mottling=0.25),
    "volume": partial(cells, shape=(40, 48, 48), radius=(4, 8), cover=(0.05, 0.2)),
}
