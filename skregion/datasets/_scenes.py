"""Scenes that each show one kind of layout or noise."""

import numpy as np
import scipy  # SciPy and scikit-image load their subpackages on first use
import skimage

type Scene = tuple[np.ndarray, np.ndarray]
type Shape = tuple[int, ...]
type Seed = int | np.random.Generator | None

_GREY = 128.0  # the background of the paper's Figure 3


def disc(
    shape: Shape = (128, 128), *, step: float = 15, noise: float = 9, radius: float | None = None, seed: Seed = 0
) -> Scene:
    """The paper's Figure 1: a central disc, `step` above its background, in Gaussian noise of deviation `noise`.

    The paper gives no `radius`; by default it is a quarter of the shortest side.

    Examples
    --------
    >>> image, truth = disc()
    >>> image.shape, np.unique(truth).tolist()
    ((128, 128), [1, 2])
    """
    points = _coordinates(shape)
    radius = min(shape) / 4 if radius is None else radius
    inside = np.linalg.norm(points - np.divide(shape, 2), axis=-1) <= radius
    return _gaussian_scene(inside, step, noise, np.random.default_rng(seed))


def faint_disc(
    shape: Shape = (128, 128), *, step: float = 4, noise: float = 32, radius: float | None = None, seed: Seed = 0
) -> Scene:
    """The paper's Figure 3: a `disc` that is `step` darker than its background, too faint to see.

    Examples
    --------
    >>> np.unique(faint_disc(noise=0)[0]).tolist()
    [124.0, 128.0]
    """
    return disc(shape, step=-step, noise=noise, radius=radius, seed=seed)


def shapes(shape: Shape = (128, 128), *, step: float = 32, noise: float = 16, seed: Seed = 0) -> Scene:
    """A rectangle, a triangle, an L and a star, each `step` above or below the background.

    It stands in for the paper's Figure 6: raise the deviation `noise` for a sweep like that of Figure 5.

    Examples
    --------
    >>> sweep = [shapes(noise=noise) for noise in (8, 16, 32, 64)]
    >>> int(sweep[0][1].max())
    5
    """
    _check_shape(shape, picture=True)
    angles = np.arange(10) * np.pi / 5
    star = 0.73 + np.tile([0.23, 0.12], 5)[:, None] * np.column_stack([-np.cos(angles), np.sin(angles)])
    polygons = [
        (1, [(0.10, 0.08), (0.10, 0.43), (0.38, 0.43), (0.38, 0.08)]),
        (-1, [(0.06, 0.70), (0.36, 0.94), (0.44, 0.53)]),
        (-1, [(0.52, 0.09), (0.52, 0.24), (0.76, 0.24), (0.76, 0.45), (0.91, 0.45), (0.91, 0.09)]),
        (1, star),
    ]
    levels = np.zeros(shape, np.intp)
    for level, corners in polygons:
        levels[skimage.draw.polygon2mask(shape, np.multiply(corners, shape))] = level
    return _gaussian_scene(_without_crumbs(levels, 4), step, noise, np.random.default_rng(seed))


def lines(shape: Shape = (128, 128), *, step: float = 64, noise: float = 8, seed: Seed = 0) -> Scene:
    """After the paper's Figure 7: a strip of stripes two pixels apart, blocks, and lines 1, 2 and 3 pixels wide.

    All are `step` above the background, in Gaussian noise of deviation `noise`.

    Examples
    --------
    >>> image, truth = lines()
    >>> truth[64, 8:14].tolist()
    [2, 1, 3, 1, 4, 1]
    """
    _check_shape(shape, picture=True)
    height, width = shape
    levels = np.zeros(shape, np.intp)
    rows = slice(height // 16, height - height // 16)
    levels[rows, width // 16 : width // 4 : 2] = 1
    for top, side in [(0.08, 0.24), (0.42, 0.16), (0.68, 0.09), (0.86, 0.05)]:
        levels[int(top * height) : int((top + side) * height), int(0.35 * width) : int((0.35 + side) * width)] = 1
    for thickness, left in enumerate([0.70, 0.79, 0.88], start=1):
        levels[rows, int(left * width) : int(left * width) + thickness] = 1
    return _gaussian_scene(levels, step, noise, np.random.default_rng(seed))


def blobs(shape: Shape = (128, 128), *, size: float = 8, step: float = 20, noise: float = 10, seed: Seed = 0) -> Scene:
    """Two winding phases `step` apart, in Gaussian noise of deviation `noise`.

    They are the two signs of white noise smoothed by a Gaussian of deviation `size` pixels.

    Examples
    --------
    >>> volume, truth = blobs((32, 48, 48), size=5)
    >>> truth.shape
    (32, 48, 48)
    """
    _check_shape(shape)
    rng = np.random.default_rng(seed)
    field = _smooth_noise(shape, size, rng)
    phases = _without_crumbs((field > np.median(field)).astype(np.intp), size ** len(shape) / 2)
    return _gaussian_scene(phases, step, noise, rng)


def mosaic(
    shape: Shape = (128, 128), *, n_regions: int = 12, step: float = 20, noise: float = 10, seed: Seed = 0
) -> Scene:
    """Voronoi cells on levels `step` apart, in Gaussian noise of deviation `noise`.

    Examples
    --------
    >>> volume, truth = mosaic((32, 32, 32), n_regions=6)
    >>> int(truth.max())
    6
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    return rng.normal(_GREY + step * levels, noise), truth


def speckle(
    shape: Shape = (128, 128), *, n_regions: int = 12, ratio: float = 2, looks: float = 4, seed: Seed = 0
) -> Scene:
    """Radar intensity: levels a factor of `ratio` apart, times gamma noise with mean 1 and variance ``1 / looks``.

    Examples
    --------
    >>> bool(speckle(looks=1)[0].min() > 0)
    True
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    return float(ratio) ** levels * rng.gamma(looks, 1 / looks, shape), truth


def photons(
    shape: Shape = (128, 128), *, n_regions: int = 12, ratio: float = 2, count: float = 2, seed: Seed = 0
) -> Scene:
    """Poisson counts: the darkest level expects `count` a pixel, and each next one `ratio` times as many.

    Examples
    --------
    >>> int(photons()[0].min())
    0
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    return rng.poisson(count * float(ratio) ** levels), truth


def correlated(
    shape: Shape = (128, 128),
    *,
    n_regions: int = 12,
    step: float = 20,
    noise: float = 10,
    sigma: float = 1,
    seed: Seed = 0,
) -> Scene:
    """A `mosaic` whose noise is smoothed over `sigma` pixels and still has deviation `noise`. Its edges stay sharp.

    Examples
    --------
    >>> image, truth = correlated(sigma=2)
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    return _GREY + step * levels + noise * _smooth_noise(shape, sigma, rng), truth


def blurred(
    shape: Shape = (128, 128),
    *,
    n_regions: int = 12,
    step: float = 20,
    noise: float = 4,
    sigma: float = 1.5,
    seed: Seed = 0,
) -> Scene:
    """A `mosaic` that is blurred by a Gaussian of deviation `sigma` pixels before the noise is added.

    Examples
    --------
    >>> image, truth = blurred(sigma=3)
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    return rng.normal(scipy.ndimage.gaussian_filter(_GREY + step * levels.astype(float), sigma), noise), truth


def shaded(
    shape: Shape = (128, 128),
    *,
    n_regions: int = 12,
    step: float = 20,
    noise: float = 4,
    shading: float = 80,
    seed: Seed = 0,
) -> Scene:
    """A `mosaic` under uneven light, which falls by about `shading` from the first corner to the opposite one.

    Examples
    --------
    >>> image, truth = shaded(shading=200)
    """
    image, truth = mosaic(shape, n_regions=n_regions, step=step, noise=noise, seed=seed)
    return image - shading * np.mean((_coordinates(shape) / shape) ** 2, axis=-1), truth


def hot_pixels(
    shape: Shape = (128, 128),
    *,
    n_regions: int = 12,
    step: float = 20,
    noise: float = 10,
    share: float = 0.01,
    value: float = 1000,
    seed: Seed = 0,
) -> Scene:
    """A `mosaic` in which each pixel is stuck at `value` with probability `share`. The truth ignores them.

    Examples
    --------
    >>> float(hot_pixels()[0].max())
    1000.0
    """
    rng = np.random.default_rng(seed)
    image, truth = mosaic(shape, n_regions=n_regions, step=step, noise=noise, seed=rng)
    return np.where(rng.random(shape) < share, value, image), truth


def variance_only(
    shape: Shape = (128, 128), *, n_regions: int = 12, ratio: float = 2, noise: float = 4, seed: Seed = 0
) -> Scene:
    """Cells of one mean: the calmest level has deviation `noise`, and each next one `ratio` times as much.

    Examples
    --------
    >>> round(variance_only()[0].mean())
    128
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    return rng.normal(_GREY, noise * float(ratio) ** levels), truth


def colour(
    shape: Shape = (128, 128), *, n_regions: int = 12, step: float = 30, noise: float = 15, seed: Seed = 0
) -> Scene:
    """RGB cells of equal brightness, with channels last. Neighbouring colours are at least `step` apart.

    Each channel has its own Gaussian noise of deviation `noise`.

    Examples
    --------
    >>> image, truth = colour()
    >>> image.shape, truth.shape
    ((128, 128, 3), (128, 128))
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    n_hues = max(levels.max() + 1, 2)
    hues = np.cos(2 * np.pi * (np.arange(n_hues)[:, None] / n_hues - np.arange(3) / 3))
    return rng.normal(_GREY + step / np.linalg.norm(hues[1] - hues[0]) * hues[levels], noise), truth


def textures(shape: Shape = (256, 256), *, n_regions: int = 5, noise: float = 20, seed: Seed = 0) -> Scene:
    """Cells of one mean and one deviation, `noise`, that differ in the direction or the size of their grain.

    Examples
    --------
    >>> round(textures()[0].std())
    20
    """
    levels, truth, rng = _cells(shape, n_regions, seed)
    image = np.empty(shape)
    for level in range(levels.max() + 1):
        # Streaks along each axis in turn, then round grains, then the same again twice as coarse.
        octave, axis = divmod(level, len(shape) + 1)
        sigma = np.where(np.arange(len(shape)) == axis, 2.0, 0.3) * 2**octave
        image[levels == level] = _smooth_noise(shape, sigma, rng)[levels == level]
    return _GREY + noise * image, truth


def _check_shape(shape: Shape, picture: bool = False) -> None:
    if np.ndim(shape) != 1 or not 1 <= len(shape) <= 3 or min(shape) < 1:
        raise ValueError(f"shape must hold 1 to 3 positive lengths, such as (128, 128); got {shape!r}.")
    if picture and (len(shape) != 2 or min(shape) < 48):
        raise ValueError(f"This scene needs two axes of at least 48 pixels; got {shape!r}. mosaic takes any shape.")


def _coordinates(shape: Shape) -> np.ndarray:
    """The centre of every pixel, along a last axis."""
    _check_shape(shape)
    return np.moveaxis(np.indices(shape), 0, -1) + 0.5


def _pieces(levels: np.ndarray) -> np.ndarray:
    return skimage.measure.label(levels, background=int(levels.min()) - 1, connectivity=1).astype(np.intp)


def _gaussian_scene(levels: np.ndarray, step: float, noise: float, rng: np.random.Generator) -> Scene:
    levels = levels.astype(np.intp)
    return rng.normal(_GREY + step * levels, noise), _pieces(levels)


def _smooth_noise(shape: Shape, sigma: float | np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stationary Gaussian noise of unit variance."""
    impulse = np.zeros(shape)
    impulse.flat[0] = 1
    field, response = (
        scipy.ndimage.gaussian_filter(source, sigma, mode="wrap") for source in (rng.standard_normal(shape), impulse)
    )
    return field / np.linalg.norm(response)


def _without_crumbs(levels: np.ndarray, smallest: float) -> np.ndarray:
    """Give pieces of fewer than `smallest` pixels, such as sampling breaks off a sharp tip, to their neighbours."""
    pieces = _pieces(levels)
    sizes = np.bincount(pieces.ravel())
    return _regrow(levels, sizes[pieces] >= min(smallest, sizes.max()))


def _regrow(levels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Flood the other pixels from the `kept` ones, across faces, so that no new piece arises."""
    if kept.all():
        return levels
    base = levels.min() - 1
    return skimage.segmentation.watershed(np.zeros(levels.shape), (levels - base) * kept, connectivity=1) + base


def _cells(shape: Shape, n_regions: int, seed: Seed) -> tuple[np.ndarray, np.ndarray, np.random.Generator]:
    """Each pixel's level (0, 1, ...) and Voronoi cell, and the generator for the noise."""
    points = _coordinates(shape).reshape(-1, len(shape))
    if not 1 <= n_regions <= len(points):
        raise ValueError(f"n_regions must be from 1 to the number of pixels, {len(points)}; got {n_regions}.")
    rng = np.random.default_rng(seed)
    sites = rng.choice(len(points), n_regions, replace=False)
    pieces = _pieces(scipy.spatial.KDTree(points[sites]).query(points)[1].reshape(shape))
    truth = _pieces(_regrow(pieces, np.isin(pieces, pieces.flat[sites])))

    neighbours: list[set[int]] = [set() for _ in range(n_regions + 1)]
    for axis in range(truth.ndim):
        rows = np.moveaxis(truth, axis, 0)
        differ = rows[1:] != rows[:-1]
        for a, b in zip(rows[1:][differ].tolist(), rows[:-1][differ].tolist(), strict=True):
            neighbours[max(a, b)].add(min(a, b))
    levels = [0]
    for earlier in neighbours[1:]:
        levels.append(min(set(range(len(earlier) + 1)) - {levels[cell] for cell in earlier}))
    return np.array(levels)[truth], truth, rng
