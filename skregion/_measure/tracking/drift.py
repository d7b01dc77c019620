"""A first estimate of the stage's drift and of the objects' own steps, before any is linked."""

import numpy as np
import scipy

from ..._core.arrays import Floats
from .film import Film

#: Two objects coincide when they lie within about this share of the distance between neighbours.
COINCIDENCE = 0.2
#: The most cells of the grid on which frames are correlated.
MOST_CELLS = 2**17


def first_guess(film: Film) -> tuple[Floats, float]:
    """The stage's position in each frame, and the deviation along one axis of a step that is left without it."""
    shifts, distances = [np.zeros(len(film.field))], []
    for time in range(1, len(film.clock)):
        earlier, later = film.place[film.frame(time - 1)], film.place[film.frame(time)]
        shifts.append(_shift(earlier, later, film.field))
        fewer, more = sorted([earlier + shifts[-1], later], key=len)
        distances.append(scipy.spatial.KDTree(more).query(fewer)[0])
    return np.cumsum(shifts, axis=0), float(np.median(np.concatenate(distances)))


def _shift(earlier: Floats, later: Floats, field: Floats) -> Floats:
    """The shift under which most objects coincide, if that is more than chance would add to those without one."""
    if min(len(earlier), len(later)) < 2:
        return np.zeros(len(field))
    apart = np.median(scipy.spatial.KDTree(later).query(later, [2])[0])
    cell = max(COINCIDENCE * apart, (field.prod() / MOST_CELLS) ** (1 / len(field)))
    # Half a field of padding leaves room for shifts of up to that.
    shape = [scipy.fft.next_fast_len(int(1.5 * length / cell) + 8, real=True) for length in field]
    spectra = []
    for points in (earlier, later):
        counts = np.zeros(shape, np.float32)
        np.add.at(counts, tuple((points / cell).astype(int).T), 1)
        spectra.append(scipy.fft.rfftn(counts))
    product = spectra[0].conj() * spectra[1]
    # Less a wide blur, which is what any two frames of this density share.
    narrow, wide = (scipy.ndimage.fourier_gaussian(product, sigma, shape[-1]) for sigma in (1, 3))
    coincident = scipy.fft.irfftn(narrow - wide, shape) * (2 * np.pi) ** (len(field) / 2)
    lags = np.meshgrid(*(scipy.fft.fftfreq(n, 1 / n) * cell for n in shape), indexing="ij", sparse=True)
    # The further one searches, the higher the best that chance gives: as the root of the log of the cells searched.
    chance = max(1, coincident.std(), np.sqrt(len(later) / 10))
    searched = len(field) / 2 * np.log1p(sum(lag**2 for lag in lags) / (2 * cell) ** 2)
    peak = np.unravel_index(np.argmax(coincident - chance * np.sqrt(searched)), shape)
    shift = np.array([lag.ravel()[k] for lag, k in zip(lags, peak, strict=True)])
    tree = scipy.spatial.KDTree(later)
    (still, count), (moved, more) = (_refined(start, earlier, tree, cell) for start in (0 * shift, shift))
    return moved if more > count + 1 else still  # some shift makes any one pair coincide


def _refined(shift: Floats, earlier: Floats, later: scipy.spatial.KDTree, cell: float) -> tuple[Floats, float]:
    """Move a shift to the middle of the pairs that nearly coincide under it, and count those."""
    for _ in range(2):
        rest = later.data[later.query(earlier + shift)[1]] - earlier - shift
        close = np.linalg.norm(rest, axis=1) <= 2 * cell
        shift = shift + (np.median(rest[close], axis=0) if close.sum() > 2 else 0)
    return shift, np.exp(-((rest / cell) ** 2).sum(1) / 2).sum()
