"""An image file whose header has been read, and the way from its stored array to frames that `segment` takes."""

import contextlib
import functools
import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._calibration import Calibration, same_grid

# For each EXIF orientation, the stored axes to reverse. From 5 on, rows and columns then change places.
_REVERSED = {2: "X", 3: "YX", 4: "Y", 6: "Y", 7: "YX", 8: "X"}
# The side of a lazy chunk for 1, 2 and 3 spatial axes: a few million pixels.
_CHUNK_SIDE = {1: 2**22, 2: 2048, 3: 128}
# The chunk for a file in strips, which a narrower one would decode again and again.
_STRIP_CHUNK = {"Z": 8, "Y": 512, "X": -1}
#: How the files of labels name the program that wrote them.
CREATOR = "skregion"
#: NetCDF's library is not safe for threads, and two within GDAL's driver for it can wait for each other for ever.
NETCDF_LOCK = threading.Lock()


class RefusedError(ValueError):
    """A file cannot be read exactly, for the cause that is named."""


@contextlib.contextmanager
def naming_damage(name: str = "the file") -> Iterator[None]:
    """Give one form to the many errors with which the formats' libraries meet a broken file."""
    try:
        yield
    except RefusedError, ImportError, MemoryError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise RefusedError(f"{name} is truncated or damaged ({cause})") from error


class SeveralImagesError(RefusedError):
    """A file holds several images, and none was chosen."""

    def __init__(self, message: str, count: int = 0) -> None:
        super().__init__(message)
        self.count = count


def slices_of(load: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[[Any], Any]:
    """Return a function that can be pickled, and that takes slices of what `load` returns."""
    return functools.partial(_slice, functools.partial(load, *arguments, **options))


def _slice(load: Callable[[], Any], index: Any) -> Any:
    return load()[index]


def choose(count: int, series: int | None, what: str = "separate images", otherwise: str = "") -> int:
    """Return which of `count` images to take."""
    if series is None and count > 1:
        raise SeveralImagesError(f"it holds {count} {what}; choose one, as in series=0{otherwise}", count)
    if not 0 <= (series or 0) < count:
        raise RefusedError(f"there is no series {series}; the last is {count - 1}" if count else "it holds no image")
    return series or 0


@dataclass(frozen=True, eq=False)
class Samples:
    """The meaning of a pixel's samples. Methods take NumPy or Dask arrays with the samples last."""

    alpha: int | None = None  # which sample is opacity
    doubtful_alpha: bool = False  # the file's writer calls any fourth channel opacity
    nodata: tuple[float, ...] = ()
    limits: tuple[float, ...] = ()  # the least and the greatest value that is not missing
    palette: NDArray[Any] | None = None  # for each index a row of red, green and blue, or of one grey
    white_is_zero: bool = False
    cmyk: bool = False
    scale: Any = 1.0  # one number, or one for each sample
    offset: Any = 0.0

    def valid(self, stored: Any) -> Any:
        """Return where pixels are neither transparent nor nodata; None if the file has no way to exclude any."""
        valid = None if self.alpha is None else stored[..., self.alpha] != 0
        if self.limits:
            valid = ((self.limits[0] <= stored) & (stored <= self.limits[1])).all(axis=-1)
        for nodata in self.nodata:
            # A float band holds the nodata value rounded to its own precision.
            with np.errstate(over="ignore"):
                rounded = stored.dtype.type(nodata) if stored.dtype.kind == "f" else nodata
            bands = self._without_alpha(stored)
            present = ~np.isnan(bands) if np.isnan(nodata) else bands != rounded
            # Eight bits have no value to spare: a dark pixel may well be 0 in one band.
            present = present.any(axis=-1) if stored.dtype.itemsize == 1 else present.all(axis=-1)
            valid = present if valid is None else valid & present
        return valid

    def values(self, stored: Any) -> Any:
        """Return measurements or colours, without opacity."""
        if np.any(self.scale != 1) or np.any(self.offset != 0):
            with np.errstate(over="ignore", invalid="ignore"):  # nodata may be the largest float
                stored = stored * np.asarray(self.scale, float) + self.offset
        values = self._without_alpha(stored)
        if values.dtype.kind == "c":
            with np.errstate(over="ignore"):
                return values.real**2 + values.imag**2
        if self.palette is not None:
            index = values[..., :1].astype(np.uint16)
            if isinstance(index, np.ndarray):
                return self.palette[index[..., 0]]
            return index.map_blocks(
                Samples(palette=self.palette).values, chunks=(*index.chunks[:-1], self.palette.shape[1:])
            )
        if self.white_is_zero:
            return -values if values.dtype.kind == "f" else ~values
        if self.cmyk:
            full = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
            light = (full - values[..., :3]).astype(np.float32) * (full - values[..., 3:4]) / full
            return (light + 0.5).astype(values.dtype) if full > 1 else light
        return values

    def _without_alpha(self, stored: Any) -> Any:
        return stored if self.alpha is None else stored[..., [k for k in range(stored.shape[-1]) if k != self.alpha]]


def as_palette(colours: Any) -> NDArray[Any]:
    """Return a row for each index: one value if all are grey, and in 8 bits if they were only widened to 16."""
    if colours.itemsize == 2 and colours.max() > 255 and ((colours % 257 == 0).all() or (colours % 256 == 0).all()):
        colours = (colours >> 8).astype(np.uint8)
    return colours[:, :1] if (colours == colours[:, :1]).all() else colours


@dataclass(frozen=True, eq=False)
class ImageFile:
    """An image on disk, as `open_image` returns it. Its pixels are decoded when `frames` is called.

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
    channel_names : tuple of str
        The names of the channels or bands, if the file gives a different one to each; otherwise empty.
    holds_labels : bool
        Whether the file says that it holds labels: skregion's own say so, and so do all OME-Zarr labels.
    notes : tuple of str
        What was assumed or converted in reading it, such as an unnamed axis taken as depth.
    companions : tuple of pathlib.Path
        Other files that belong to the image: a header, a world file, a DICOM series' slices.

    Examples
    --------
    >>> import skimage, skregion
    >>> file = skregion.io.open_image(f"{skimage.data_dir}/coffee.png")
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
    channel_names: tuple[str, ...] = ()
    holds_labels: bool = False
    notes: tuple[str, ...] = ()
    companions: tuple[Path, ...] = field(default=(), repr=False)
    _read_valid: Callable[[Any], Any] | None = field(default=None, repr=False)  # as `_read`, for a mask kept apart
    _in_strips: bool = field(default=False, repr=False)  # a piece that is decoded spans all the columns
    _axis_names: tuple[str, ...] = field(default=(), repr=False)  # the file's own words, for messages

    def _length(self, letters: str) -> int:
        return math.prod(n for axis, n in zip(self.axes, self.stored_shape, strict=True) if axis in letters)

    def _stored_axis(self, axis: str) -> str:
        return {"Y": "X", "X": "Y"}.get(axis, axis) if 5 <= self._orientation <= 8 else axis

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
        return self._length("C") * self._pixel.size

    @property
    def _pixel(self) -> Any:
        """The values that one pixel's samples become."""
        return self._samples.values(np.zeros((1, self._length("S")), self.dtype))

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
            The values, in the file's own type unless it rescales them. Complex values become their power. Grey images
            too have a last axis of channels.
        mask : bool array of shape `shape`, or None
            False at transparent, masked and nodata pixels.
        """
        stored = self._arranged(self._read, self.dtype, lazy)
        unmasked = self._read_valid and self._arranged(self._read_valid, np.dtype(bool), lazy)
        for time in range(self.n_frames):
            valid = self._samples.valid(stored[time])
            if unmasked is not None:
                valid = unmasked[time].all(axis=-1) & (True if valid is None else valid)
            values = self._samples.values(stored[time]).reshape(*self.shape, -1)
            yield values, None if valid is None else valid.all(axis=-1)

    def _arranged(self, read: Callable[[Any], Any], dtype: np.dtype[Any], lazy: bool) -> Any:
        """What `read` gives, upright and with the axes time, space, channels and samples."""
        sides = {"T": 1, "C": -1, "S": -1} | (_STRIP_CHUNK if self._in_strips else {})
        chunks = tuple(sides.get(axis, _CHUNK_SIDE[len(self.shape)]) for axis in self.axes)
        source = Sliced(self.stored_shape, dtype, read)
        stored = source.lazily(chunks) if lazy else source[...].reshape(self.stored_shape)
        backwards = _REVERSED.get(self._orientation, "")
        stored = stored[tuple(slice(None, None, -1 if axis in backwards else None) for axis in self.axes)]
        order = sorted(range(len(self.axes)), key=lambda k: "TZYXCS".index(self._stored_axis(self.axes[k])))
        return stored.transpose(order).reshape(self.n_frames, *self.shape, self._length("C"), self._length("S"))


@dataclass(frozen=True)
class Sliced:
    """An array whose slices a function reads. It holds no open file, so it can be sent to other processes."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[Any], Any]

    ndim = property(lambda self: len(self.shape))

    def __getitem__(self, index: Any) -> Any:
        with naming_damage():
            return np.array(self.read(index), dtype=self.dtype, copy=None if index is ... else True)

    def lazily(self, chunks: tuple[int, ...]) -> Any:
        import dask.array as da

        return da.from_array(self, chunks, name=False, fancy=False, meta=np.empty((0,) * self.ndim, self.dtype))


def stack(parts: list[ImageFile]) -> ImageFile:
    """Join images as channels, if they lie on one grid."""
    first = next((part for part in parts if part.calibration.on_map or part.calibration.direction), parts[0])
    for part in parts:
        ours, theirs = ((each.n_frames,) * (each.n_frames > 1) + each.shape for each in (first, part))
        if ours != theirs or not same_grid(first.calibration, part.calibration, first.shape):
            cause = f"has the shape {theirs}, not {ours}" if ours != theirs else "has another position"
            grids = f"{part.path.name} is not on the grid of {first.path.name}"
            raise RefusedError(f"{grids}: it {cause}; resample it first")
    n_channels = sum(part.n_channels for part in parts)
    axes, shape = f"T{first.spatial_axes}C", (first.n_frames, *first.shape, n_channels)
    dtype = np.result_type(*(part._pixel for part in parts))
    piece = max(part.piece * (1 if part.divisible else n_channels) for part in parts)
    # The channels have their own names if those tell them apart, or else their files'.
    by_file = [[p.path.stem + f"-{k}" * (p.n_channels > 1) for k in range(p.n_channels)] for p in parts]
    own = [part.channel_names or names for part, names in zip(parts, by_file, strict=True)]
    choices = (tuple(name for names in choice for name in names) for choice in (own, by_file))
    names = next((names for names in choices if len(set(names)) == len(names)), ())
    file = _Stack(parts[0].path, axes, shape, dtype, piece, first._read, first.calibration, parts=tuple(parts))
    notes = tuple(dict.fromkeys(note for part in parts for note in part.notes))
    companions = tuple(path for part in parts for path in (part.path, *part.companions))
    return replace(file, channel_names=names, notes=notes, companions=companions)


@dataclass(frozen=True, eq=False)
class _Stack(ImageFile):
    parts: tuple[ImageFile, ...] = field(default=(), repr=False)

    def frames(self, *, lazy: bool = False) -> Iterator[tuple[Any, Any]]:
        for frame in zip(*(part.frames(lazy=lazy) for part in self.parts), strict=True):
            images, masks = zip(*frame, strict=True)
            masks = tuple(mask for mask in masks if mask is not None)
            yield np.concatenate(images, axis=-1), np.stack(masks).all(axis=0) if masks else None
