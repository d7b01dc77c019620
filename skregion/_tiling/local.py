"""Work that looks at one tile at a time, done at once on an image in memory, or left to Dask for one that is not."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._core.arrays import Floats, Indices
from .._core.image import Crop, Image, Window, check_finite, check_image
from .._core.pyramid import lattice, pick, spaced
from .._core.xarray import unwrap
from .tiling import Threads, Tiling, shape_of

#: A progress bar appears on a terminal once the tiles have taken this many seconds.
PATIENCE = 2
#: If under this share of a sample's pixels are included, the image is searched for a better sample.
SPARSE = 0.25
#: That search notes about this many included pixels in each tile.
LANDMARKS = 256


class Source:
    """A checked image, and the means to run tasks on it. Markers or strokes travel as its ``init``."""

    def __init__(self, image: Image, n_jobs: int | None = None, lazy: bool = False) -> None:
        self.image, self.threads, self.lazy = image, Threads(n_jobs), lazy
        self.shape, self.channels = image.shape, len(image.arrays.data)
        #: A pixel's length along each axis, over the least. It is long where its face is small.
        self.steps: Floats = image.face_areas.max() / image.face_areas
        self.given = unwrap(None, None)
        #: (pixels, axes): where some included pixels lie, once `focus` has looked for them.
        self.landmarks: Indices = np.zeros((0, len(self.shape)), np.intp)

    @classmethod
    def of(cls, image: Any, channel_axis: Any, mask: Any, spacing: Any, n_jobs: int | None, **labels: Any) -> Source:
        """Check what a user gave. `labels` is at most one integer image, under the name that errors should use."""
        ((name, marks),) = labels.items() or [("", None)]
        given = unwrap(image, channel_axis)
        mask, marks = given.companion(mask, "mask"), given.companion(marks, name)
        if lazy := getattr(given.image, "chunks", None) is not None:
            from .dask import as_dask

            given, mask, marks = given._replace(image=as_dask(given.image)), as_dask(mask), as_dask(marks)
        else:  # NumPy would drop the masks of Dask's masked arrays
            mask, marks = (each.compute() if hasattr(each, "dask") else each for each in (mask, marks))
        checked = check_image(given.image, given.channel_axis, mask, spacing, None, lazy=lazy)
        if marks is not None:
            marks = marks if lazy else np.ma.filled(marks, 0)
            if marks.shape != checked.spatial_shape:
                raise ValueError(
                    f"{name} has shape {marks.shape}; it must have the image's spatial shape, {checked.spatial_shape}"
                )
            if marks.dtype.kind not in "biu":
                raise TypeError(f"{name} has dtype {marks.dtype}; pass integers, with 0 where nothing is said")
            checked = checked._replace(arrays=checked.arrays._replace(init=marks.reshape(checked.shape)))
        source = cls(checked, n_jobs, lazy)
        source.given = given
        return source

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(*arguments)``, which for Dask is delayed. So may the arguments be, and lists of them."""
        if not self.lazy:
            return function(*arguments)
        import dask

        return dask.delayed(_Opaque(function), pure=False)(*arguments)

    def task(self, function: Callable[..., Any], window: Window, *arguments: Any) -> Any:
        """`call` a function on the `Crop` of a window."""
        return self.call(functools.partial(_on_crop, function), list(self.image.crop(window)), *arguments)

    def map(self, function: Callable[..., Any], windows: Sequence[Window], *arguments: Any) -> list[Any]:
        """``function(crop, index, *arguments)`` for each window."""
        if not self.lazy:
            return self._each(lambda index: self.task(function, windows[index], index, *arguments), len(windows))
        return [self.task(function, window, index, *arguments) for index, window in enumerate(windows)]

    def now(self, value: Any) -> Any:
        """The result of `call` or `map`, computed if it was delayed."""
        if not self.lazy:
            return value
        import dask

        return dask.compute(value)[0]

    def assemble(self, tiling: Tiling, core: Callable[[int], Any], dtype: Any, trailing: tuple[int, ...] = ()) -> Any:
        """One array in the user's shape, from ``core(index)`` of each tile, which has `trailing` axes after its own."""
        shape = (*self.image.spatial_shape, *trailing)
        if not self.lazy:
            out = np.empty((*self.shape, *trailing), dtype)
            self._each(lambda index: out.__setitem__(tiling.tiles[index].core, core(index)), len(tiling.tiles))
            return out.reshape(shape)
        import dask.array as da

        blocks = np.empty([len(edges) - 1 for edges in tiling.edges] + [1] * len(trailing), object)
        for index, tile in enumerate(tiling.tiles):
            blocks[(*tile.position, *[0] * len(trailing))] = da.from_delayed(
                core(index), (*shape_of(tile.core), *trailing), dtype
            )
        chunks = [sizes for axis, sizes in enumerate(self.given.image.chunks) if axis != self.image.channel_axis]
        return da.block(blocks.tolist()).reshape(shape).rechunk((*chunks, *trailing))

    def windows(self, side: int, count: int) -> list[Window]:
        """About so many windows of this side, spread evenly over the image, or over the part that `focus` found."""
        if len(self.landmarks):
            corners = np.unique(self.landmarks // side, axis=0) * side
            return [
                tuple(
                    slice(max(0, min(k, n - side)), min(k + side, n)) for k, n in zip(corner, self.shape, strict=True)
                )
                for corner in corners[spaced(len(corners), count)].tolist()
            ]
        cells, spans = [max(1, n // side) for n in self.shape], []
        for places, total, length in zip(lattice(cells, count), cells, self.shape, strict=True):
            starts = (2 * places + 1) * length // (2 * total) - min(length, side) // 2
            spans.append([slice(start, start + min(length, side)) for start in starts.tolist()])
        return list(itertools.product(*spans))

    def focus(self, sample: Sequence[Window]) -> None:
        """If these windows are mostly excluded, read the whole image, so that `windows` lie on its data from now on."""
        if shape_of(sample[0]) == self.shape or np.mean(self.now(self.map(_share_included, sample))) >= SPARSE:
            return
        cores = [tile.core for tile in Tiling(self.shape).tiles]
        found = zip(self.now(self.map(_some_included, cores)), cores, strict=True)
        self.landmarks = np.concatenate([places + [span.start for span in core] for places, core in found])

    def _each(self, function: Callable[[int], Any], count: int) -> list[Any]:
        if count <= 1:
            return [function(index) for index in range(count)]
        from tqdm import tqdm

        with tqdm(total=count, unit="tile", leave=False, disable=None, delay=PATIENCE) as bar:
            return self.threads(lambda index: (function(index), bar.update())[0], [(k,) for k in range(count)])


def read(crop: Crop) -> Floats:
    """(channels, *spatial), with NaN where a pixel is excluded."""
    values = crop.read()
    check_finite(values)
    return values


def _share_included(crop: Crop, _: int) -> float:
    return float(np.mean(~np.isnan(crop.read()[0])))


def _some_included(crop: Crop, _: int) -> Indices:
    included = ~np.isnan(crop.read()[0])
    return np.stack(np.unravel_index(pick(included, LANDMARKS), included.shape), 1)


def _on_crop(function: Callable[..., Any], arrays: list[Any], *arguments: Any) -> Any:
    return function(Crop(*arrays), *arguments)


class _Opaque:
    """Hides what a function holds from Dask, which would search it for collections."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.__name__ = function, "skregion"

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)
