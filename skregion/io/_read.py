"""Open a file with the reader for its format."""

import functools
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from .._extras import naming_extras
from ._axes import APPENDED, SEPARATE, UNNAMED, name_axes, rename_axes, take_series
from ._calibration import same_grid
from ._formats import function_of, reader_for
from ._image import ImageFile, SeveralImagesError, naming_damage, stack


def open_image(
    path: str | os.PathLike[str],
    *,
    channel_axis: int | Literal["auto"] | None = "auto",
    axes: str | None = None,
    series: int | None = None,
) -> ImageFile:
    """Read the header of a picture, a microscope's file, a map, a medical volume or a stored array.

    :ref:`what-is-read` lists the formats, and what is taken from each.

    Parameters
    ----------
    path : path-like
        The file, a Zarr folder, or a folder of DICOM slices.
    channel_axis : int, None or "auto"
        As in `skregion.segment`, for a file that does not name its axes: ``.npy``, a bare Zarr array or TIFF stack.
    axes : str, optional
        One of T, Z, Y, X and C for each stored axis, in place of what the file says. S in place of C keeps a last
        sample that is tagged as opacity from being data.
    series : int, optional
        Which image to take, from 0, where there are several: a TIFF's images or stage positions, a microscope's scenes
        or tiles, the variables of a NetCDF file or Zarr group, a folder's DICOM series.

    Returns
    -------
    ImageFile
        Its ``frames`` method decodes the pixels.

    Raises
    ------
    OSError
        If the file cannot be opened.
    ValueError
        If it is no image, is truncated, or leaves its axes in doubt.
    ImportError
        If the format needs an extra that is not installed.

    Examples
    --------
    >>> import pathlib, skimage
    >>> [(image, mask)] = open_image(pathlib.Path(skimage.data_dir) / "coins.png").frames()
    >>> image.shape, image.dtype.name, mask
    ((303, 384, 1), 'uint8', None)
    """
    file = _describe(Path(path), series)
    if series is None and file._axis_names[:1] == (APPENDED,) and channel_axis != "auto":
        file = replace(file, axes=file.axes.replace(SEPARATE, UNNAMED))  # a stack after all
    if series is not None or axes is None or len(axes) != len(file.axes):
        file = take_series(file, series)
    return _checked(name_axes(file, channel_axis) if axes is None else rename_axes(file, axes.upper()))


def open_stack(
    paths: Sequence[str | os.PathLike[str]],
    *,
    channel_axis: int | Literal["auto"] | None = "auto",
    axes: str | None = None,
    series: int | None = None,
) -> ImageFile:
    """Open files that lie on one grid as the channels of one image.

    Parameters
    ----------
    paths : list of path-like
        The files, in the order of the channels. One that holds several images, such as a NetCDF file's variables,
        gives all of them unless `series` is set.
    channel_axis, axes, series
        As in `open_image`, for each file.

    Returns
    -------
    ImageFile
        A pixel is excluded if any file excludes it. A channel without a name of its own is named after its file.

    Raises
    ------
    ValueError
        If the files differ in shape or position. Nothing is resampled.

    Examples
    --------
    >>> import skimage
    >>> file = open_stack([f"{skimage.data_dir}/camera.png", f"{skimage.data_dir}/brick.png"])
    >>> file.shape, file.channel_names
    ((512, 512), ('camera', 'brick'))
    """
    parts = []
    for path in paths:
        opened = functools.partial(open_image, path, channel_axis=channel_axis, axes=axes)
        try:
            try:
                parts.append(opened(series=series))
            except SeveralImagesError as several:
                parts += [opened(series=k) for k in range(several.count)]
        except ValueError as error:
            raise ValueError(f"{Path(path).name}: {error}") from error
    if not parts:
        raise ValueError("paths is empty; name at least one file")
    return _checked(stack(parts))


def open_beside(path: Path, image: ImageFile) -> ImageFile:
    """Open a mask or labels that must lie on the pixels of `image`, whose shape says what a bare array's axes are."""
    file = _describe(path, None)
    layouts = {image.shape: image.spatial_axes, (image.n_frames, *image.shape): f"T{image.spatial_axes}"}
    named = set(file.axes) <= set("TZYXC") and file.shape == image.shape
    if file.stored_shape in layouts and not named:
        file = rename_axes(file, layouts[file.stored_shape])
    else:
        bare = set(file.axes) == {UNNAMED} and file.stored_shape[:-1] in layouts
        file = name_axes(take_series(file, None), -1 if bare else None)
    if file.shape != image.shape or file.n_frames not in (1, image.n_frames):
        theirs, ours = ((f.n_frames,) * (f.n_frames > 1) + f.shape for f in (file, image))
        raise ValueError(f"{path.name} has the shape {theirs}, but the image has {ours}")
    if not same_grid(image.calibration, file.calibration, image.shape):
        raise ValueError(f"{path.name} has the image's shape but another position; resample it onto the image's grid")
    # Masks are often stored with white as zero (tifffile's default for bool), and mean their numbers.
    return _checked(replace(file, _samples=replace(file._samples, white_is_zero=False)))


def _describe(path: Path, series: int | None) -> ImageFile:
    path = path.absolute()  # workers have working folders of their own
    path.stat()  # which raises if there is none
    read = function_of(name := reader_for(path), "read")
    with naming_extras(), naming_damage():
        file = read(path, series)
    # A bare array of complex numbers does not say that it is radar, whose power is wanted.
    if file.dtype.kind not in ("biuf" if "npy" in name else "biufc") or not file.stored_shape or 0 in file.stored_shape:
        raise ValueError(f"an array of {file.dtype} and shape {file.stored_shape} is no image; save real pixel values")
    steps = {file._stored_axis(axis): step for axis, step in file.calibration.pixel_size.items()}
    calibration = replace(file.calibration, pixel_size=steps)
    notes = file.notes + ("complex values taken as power",) * (file.dtype.kind == "c")
    return replace(file, dtype=file.dtype.newbyteorder("="), calibration=calibration, notes=notes)


def _checked(file: ImageFile) -> ImageFile:
    """Drop names that would not tell the channels apart, or could be mistaken for their numbers."""
    names = tuple(name.strip() for name in file.channel_names)
    usable = set(map(str.casefold, names)) - {"", *map(str, range(len(names) + 1))}
    return replace(file, channel_names=names if len(usable) == len(names) == file.n_channels else ())
