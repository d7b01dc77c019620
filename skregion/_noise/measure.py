"""Measure an image's noise before anything is known of its regions."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .blocks import BLOCK, block_moments, block_shape, without_flat_blocks
from .channels import channel_basis
from .differences import finest_variance
from .outliers import despike
from .repeats import find_repeats, interpolated
from .shading import Shading, fit_shading
from .units import Units, find_units

Floats = NDArray[np.float64]

#: No noise is taken to be under this share of the image's spread, where sums of squares would lose it to rounding.
LEAST_NOISE = 1e-7
#: Beyond this kurtosis, noise has more outliers than a Gaussian's tails allow for.
HEAVY_TAILS = 3.4
#: Outliers meet by chance if they are over this share of the pixels.
COMMON_OUTLIERS = 0.002
#: The most touching outliers that are mended, by whether they are that common.
LARGEST_SPIKE = {False: 2, True: 5}


class Sample(NamedTuple):
    """What is read of an image to measure its noise. Excluded pixels are NaN."""

    patches: Floats  #: (channels, patches, *spatial)
    thumbnail: Floats  #: (channels, *cells) means of cells that cover the image
    cell: tuple[int, ...]  #: the shape of those cells
    lowest: Floats  #: of each channel in the whole image
    highest: Floats


@dataclasses.dataclass(frozen=True, eq=False)
class Noise:
    """The noise that was measured on an image.

    Its correlation in space is measured within regions, so it is known only once there are some. `Model.fit` comes
    before that, and sees white noise at the finest scale: ``correlation_area`` is 1, and ``deviation`` is what shows
    between adjacent pixels. ``Segmentation.noise`` is complete, except for a drawing or with ``as_published=True``.

    Attributes
    ----------
    deviation : ndarray of shape (channels,)
        Its standard deviation, in the image's units.
    correlation_area : float
        The pixels that one independent sample covers: 1 for white noise.
    correlation_lengths : tuple of float
        The same along each axis that is longer than one pixel.
    stripes : tuple of float
        For each of those axes, the share of the noise's variance that comes from an offset of each line or slice
        across it. Like the correlation, it is known only once there are regions.
    skewness, kurtosis : float
        Of the typical small block; 0 and about 3 for Gaussian noise.
    quantum : float
        The step between the values of quantised noise, in deviations, or 0.
    outliers : float
        The share of pixels that are hot or dead.
    ties : float
        The share of adjacent pixels that are equal.
    shading : callable or None
        A smooth field that is common to all regions and is taken out, if there is one.
    sample : Sample
        The patches that all this was measured on.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> noise = skregion.analyze(np.random.default_rng(0).normal(100, 5, (128, 128))).noise
    >>> noise.deviation.round(), noise.correlation_area
    (array([5.]), 1.0)
    """

    deviation: Floats
    correlation_area: float
    correlation_lengths: tuple[float, ...]
    stripes: tuple[float, ...]
    skewness: float
    kurtosis: float
    quantum: float
    ties: float
    outliers: float
    shading: Shading | None
    sample: Sample = dataclasses.field(repr=False)
    units: Units = dataclasses.field(repr=False)
    whitening: Floats = dataclasses.field(repr=False)
    strengths: Floats = dataclasses.field(repr=False)
    visible: float = dataclasses.field(repr=False)
    repeats: NDArray[np.intp] = dataclasses.field(repr=False)

    @property
    def channels(self) -> int:
        """The number of independent channels that `whiten` gives."""
        return len(self.whitening)

    @property
    def ndim(self) -> int:
        """The number of spatial axes that are longer than one pixel."""
        return len(self.correlation_lengths)

    @property
    def heavy_tails(self) -> bool:
        """Whether outliers are more common than in Gaussian noise."""
        return self.kurtosis > HEAVY_TAILS

    @property
    def floor(self) -> float:
        """The variance, in units of the noise's, that Gaussian families add to each region's.

        It divides the evidence of a difference in variance by ``1 + floor``. Heavy tails, and flat patches of equal
        values each make a region's variance less sure than the Gaussian has it.
        """
        return 2 * max(0.0, self.kurtosis - 3) + 2 * self.ties

    def whiten(self, values: Floats) -> Floats:
        """Turn `values`, channels first, into centred channels with independent noise of deviation 1."""
        return self.units(interpolated(values, self.repeats), self.whitening)

    def standardize(self, values: Floats, coordinates: tuple[NDArray[np.intp], ...] | None) -> Floats:
        """Whiten a tile, mend its hot and dead pixels and, if its `coordinates` are given, take out the shading."""
        white = self.whiten(values)
        despike(white, self.quantum, LARGEST_SPIKE[self.outliers > COMMON_OUTLIERS])
        if self.shading is not None and coordinates is not None:
            white -= self.shading(coordinates)
        return white


def measure_noise(sample: Sample) -> Noise:
    """Measure the noise on a sample of an image."""
    units = find_units(sample.patches, sample.lowest, sample.highest)
    patches, spread = without_flat_blocks(units(sample.patches)), units.spread
    repeats = find_repeats(patches, spread > 0)
    whitening, deviation, strengths, visible = channel_basis(patches, units, repeats)
    patches = interpolated(patches, repeats)
    white = (whitening @ patches.reshape(len(patches), -1)).reshape(-1, *patches.shape[1:])
    least = LEAST_NOISE * float(np.linalg.norm(whitening * spread, axis=1).max()) or 1.0
    unit = max(least, math.sqrt(finest_variance(white)))
    white /= unit
    steps = np.concatenate([np.abs(np.diff(white[0], axis=axis)).ravel() for axis in range(1, white.ndim - 1)])
    steps = steps[~np.isnan(steps)]
    ties = np.count_nonzero(steps == 0) / max(1, len(steps))
    quantum = float(steps.min(where=steps > 0, initial=np.inf)) if 0 < ties < 1 else 0.0
    images = white.reshape(-1, *white.shape[2:])
    outliers = despike(images, quantum, LARGEST_SPIKE[False]) / max(1000, int(np.count_nonzero(~np.isnan(white))))
    if outliers > COMMON_OUTLIERS:
        despike(images, quantum, LARGEST_SPIKE[True])
    skewness, kurtosis = _shape(white)
    return Noise(
        deviation=unit / math.sqrt(visible) * deviation / np.abs(np.where(spread > 0, units.factor, 1)),
        correlation_area=1.0,
        correlation_lengths=(1.0,) * len(sample.cell),
        stripes=(0.0,) * len(sample.cell),
        skewness=skewness,
        kurtosis=kurtosis,
        quantum=quantum,
        outliers=float(outliers),
        ties=float(ties),
        shading=fit_shading(units(sample.thumbnail, whitening / unit, exact=False), sample.cell),
        sample=sample,
        units=units,
        strengths=strengths,
        visible=visible,
        repeats=repeats,
        whitening=whitening / unit,
    )


def _shape(white: Floats) -> tuple[float, float]:
    """The median skewness and kurtosis of small blocks."""
    moments = block_moments(white, block_shape(white.shape[2:], BLOCK))
    usable = moments.usable
    if not usable.any():
        return 0.0, 3.0
    # The kurtosis of n Gaussian values has a median of about 3 - 12 / n.
    return float(np.median(moments.skewness[usable])), float(
        np.median(moments.kurtosis[usable] + 12 / moments.size[usable])
    )
