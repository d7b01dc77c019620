"""Show an image to the network at one scale, and bring its maps back to the image's pixels.

Every grid is laid out from the centre of the whole image. So tiles agree on it, and a flip keeps it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage as ndi

from .._core.arrays import Floats, Singles
from .._core.pyramid import block_means
from .inputs import components, network_inputs
from .network import network_for

#: Thicker slices count as this many of the finest pixels, which bounds how far they are enlarged.
THICKEST = 16
#: The log-odds of lying inside an object, below which a pixel is surely background.
SURE_HOLE = -2.5


class View(NamedTuple):
    """An image at one scale, with the network's maps of it."""

    scale: float  #: the width of one of its pixels, in the image's finest pixels
    factors: tuple[float, ...]  #: the same along each axis, in that axis's pixels; all are powers of 2
    starts: tuple[int, ...]  #: how many of the image's pixels it begins before the image does
    maps: Singles  #: (3, *spatial): the log-odds of inside, core and outline

    def to_image(self, array: NDArray[Any], shape: tuple[int, ...], smooth: bool = True) -> NDArray[Any]:
        """Resample the last axes of `array` to the image's pixels, by linear interpolation or by the nearest."""
        for axis, (factor, start, length) in enumerate(zip(self.factors, self.starts, shape, strict=True), -len(shape)):
            if factor != 1:
                array = _resample(array, axis, (np.arange(length) + start + 0.5) / factor - 0.5, smooth)
        return array

    def to_view(self, labels: NDArray[Any], other: View) -> NDArray[Any]:
        """Resample an array to the pixels of another view, by the nearest."""
        for axis, (length, factor, start) in enumerate(
            zip(other.maps.shape[1:], other.factors, other.starts, strict=True)
        ):
            places = (np.arange(length) + 0.5) * factor - start + self.starts[axis]
            labels = _resample(labels, axis, places / self.factors[axis] - 0.5, smooth=False)
        return labels


def view_at(values: Floats, scale: float, steps: Floats, centre: tuple[int, ...]) -> View:
    """Look at (channels, *spatial), whose pixels have these `steps` (the least is 1) and which holds this `centre`."""
    # The network knows objects that thick slices flatten to half of their width.
    steps = np.minimum(steps, THICKEST)
    factors = tuple(min(scale, 2.0 ** math.floor(math.log2(2 * scale / step) + 1e-3)) for step in steps)
    blocks = [max(1, int(factor)) for factor in factors]
    starts = tuple(-middle % block for middle, block in zip(centre, blocks, strict=True))
    if max(blocks) > 1:
        values = block_means(_padded(values, starts, blocks)[0], blocks)
    for axis, factor in enumerate(factors, 1):
        if factor < 1:
            places = (np.arange(values.shape[axis] / factor) + 0.5) * factor - 0.5
            smooth = _resample(values, axis, places, smooth=True)
            values = np.where(smooth == smooth, smooth, _resample(values, axis, places, smooth=False))
    network = network_for(len(steps))
    image, spread = components(values, network.components)
    middles = [int((middle + start) / factor) for middle, start, factor in zip(centre, starts, factors, strict=True)]
    image, inner = _padded(
        image, [-middle % (network.stride // 2) for middle in middles], [network.stride] * len(steps)
    )
    maps = network(network_inputs(image, spread))[inner]
    maps[0][np.isnan(values[0])] = -_SURE
    _close_doubtful_holes(maps[0])
    return View(scale, factors, starts, maps)


#: The log-odds of something certain.
_SURE = 10.0


def _close_doubtful_holes(inside: Singles) -> None:
    """A patch of background stays open only if the network is sure of some of it."""
    patches, count = ndi.label(inside <= 0)
    doubtful = np.bincount(patches[inside < SURE_HOLE], minlength=count + 1) == 0
    doubtful[0] = False
    if doubtful.any() and not doubtful[1:].all():
        inside[doubtful[patches]] = 0.1


def _padded(values: NDArray[Any], before: Any, multiples: list[int]) -> tuple[NDArray[Any], tuple[slice, ...]]:
    """Put so many excluded pixels `before` each axis, and enough after it to make a multiple. Also index the rest."""
    inner = (slice(None), *(slice(start, start + n) for start, n in zip(before, values.shape[1:], strict=True)))
    shape = [span.stop + -span.stop % multiple for span, multiple in zip(inner[1:], multiples, strict=True)]
    padded = np.full((len(values), *shape), np.nan, values.dtype)
    padded[inner] = values
    return padded, inner


def _resample(array: NDArray[Any], axis: int, places: Floats, smooth: bool) -> NDArray[Any]:
    places = places.clip(0, array.shape[axis] - 1)
    if not smooth:
        return array.take(places.round().astype(np.intp), axis)
    low, share = array.take(places.astype(np.intp), axis), (places % 1).astype(array.dtype)
    high = array.take(np.ceil(places).astype(np.intp), axis)
    high -= low
    high *= share.reshape(-1, *[1] * (array.ndim - 1 - axis % array.ndim))
    return np.add(low, high, out=low)
