"""An image file whose header has been read, and the way from its stored array to frames that `segment` takes."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ._calibration import Calibration
from ._samples import Samples

# For each EXIF orientation, the stored axes to reverse. From 5 on, rows and columns then change places.
_REVERSED = {2: "X", 3: "YX", 4: "Y", 6: "Y", 7: "YX", 8: "X"}
_TRANSPOSED = (5, 6, 7, 8)
# The side of a lazy chunk for 1, 2 and 3 spatial axes: a few million pixels.
_CHUNK_SIDE = {1: 2**22, 2: 2048, 3: 128}


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An image on disk, as `open_image` returns it. No pixel is decoded until `frames` is called.

    Attributes
    ----------
    path : pathlib.Path
        The file.
    axes : str
        A letter for each stored axis: T (time), Z, Y, X, C (channel) or S (a pixel's samples, such as RGB).
    stored_shape : tuple of int
        The length of each of those.
    dtype : numpy.dtype
        The stored type.
    calibration : Calibration
        Pixel size and position, for `write_labels`.
    piece : int
        The number of values that must be decoded together: a tile, a strip, or the whole of a PNG.

    Examples
    --------
    >>> import pathlib, skimage
    >>> from skregion.io import open_image
    >>> file = open_image(pathlib.Path(skimage.data_dir) / "coffee.png")
    >>> file.spatial_axes, file.shape, file.n_channels, file.n_frames
    ('YX', (400, 600), 3, 1)
    """

    path: Path
    axes: str
    stored_shape: tuple[int, ...]
    dtype: np.dtype[Any]
    piece: int
    _read: Callable[[Any], Any] = field(repr=False)  # picklable; takes slices, or ... for everything
    calibration: Calibration = field(default_factory=Calibration)
    _samples: Samples = field(default_factory=Samples, repr=False)
    _orientation: int = field(default=1, repr=False)

    def _length(self, letters: str) -> int:
        return math.prod(n for axis, n in zip(self.axes, self.stored_shape, strict=True) if axis in letters)

    def _stored_axis(self, axis: str) -> str:
        return {"Y": "X", "X": "Y"}.get(axis, axis) if self._orientation in _TRANSPOSED else axis

    @property
    def spatial_axes(self) -> str:
        """``"ZYX"``, ``"YX"`` or ``"X"``. A stack of one slice is a plane."""
        return "Z" * (self._length("Z") > 1) + "".join(axis for axis in "YX" if axis in self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one frame's labels, the right way up."""
        return tuple(self._length(self._stored_axis(axis)) for axis in self.spatial_axes)

    @property
    def n_frames(self) -> int:
        """The number of points in time."""
        return self._length("T")

    @property
    def n_channels(self) -> int:
        """The number of channels in a frame."""
        return self._length("C") * self._samples.values(np.zeros((1, self._length("S")), self.dtype)).shape[-1]

    @property
    def divisible(self) -> bool:
        """Whether a part of the image can be decoded without the rest."""
        return self.piece < math.prod(self.stored_shape)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The `spacing` to give `skregion.segment`."""
        return self.calibration.spacing(self.spatial_axes)

    def frames(self, *, lazy: bool = False) -> Iterator[tuple[Any, Any]]:
        """Decode the image, and yield each point in time.

        Parameters
        ----------
        lazy : bool
            Yield Dask arrays, whose chunks are read by whichever worker needs them.

        Yields
        ------
        image : array of shape ``(*shape, n_channels)``
            The values, in the file's own type. Grey images too have a last axis of channels.
        mask : bool array of shape `shape`, or None
            False at transparent and nodata pixels.
        """
        stored = self._open_lazily() if lazy else self._read(...)
        backwards = _REVERSED.get(self._orientation, "")
        stored = stored[tuple(slice(None, None, -1 if axis in backwards else None) for axis in self.axes)]
        missing = "".join(axis for axis in "TZYXCS" if axis not in self.axes)
        order = [(self.axes + missing).index(self._stored_axis(axis)) for axis in "TZYXCS"]
        stored = stored[(..., *[None] * len(missing))].transpose(order)
        space = tuple(slice(None) if axis in self.spatial_axes else 0 for axis in "ZYX")
        for time in range(self.n_frames):
            frame = stored[(time, *space)]
            valid = self._samples.valid(frame)
            yield self._samples.values(frame).reshape(*self.shape, -1), None if valid is None else valid.all(axis=-1)

    def _open_lazily(self) -> Any:
        import dask.array as da

        side = _CHUNK_SIDE[len(self.shape)]
        chunks = tuple({"T": 1, "C": -1, "S": -1}.get(axis, side) for axis in self.axes)
        stored = _Stored(self.stored_shape, self.dtype, len(self.axes), self._read)
        return da.from_array(stored, chunks, name=False, fancy=False, meta=np.empty((0,) * stored.ndim, self.dtype))


@dataclass(frozen=True)
class _Stored:
    """The array that Dask slices. It holds no open file, so it can be sent to other processes."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    ndim: int
    read: Callable[[Any], Any]

    def __getitem__(self, index: Any) -> Any:
        return np.array(self.read(index), dtype=self.dtype)
