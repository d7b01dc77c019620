"""Join the bands of several files into one image."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ._calibration import same_grid
from ._image import ImageFile, SeveralImagesError
from ._read import open_image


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
    >>> import pathlib, skimage
    >>> folder = pathlib.Path(skimage.data_dir)
    >>> file = open_stack([folder / "camera.png", folder / "brick.png"])
    >>> file.shape, file.channel_names
    ((512, 512), ('camera', 'brick'))
    """
    parts = []
    for path in paths:
        try:
            try:
                parts.append(open_image(path, channel_axis=channel_axis, axes=axes, series=series))
            except SeveralImagesError as several:
                parts += [
                    open_image(path, channel_axis=channel_axis, axes=axes, series=k) for k in range(several.count)
                ]
        except ValueError as error:
            raise ValueError(f"{Path(path).name}: {error}") from error
    if not parts:
        raise ValueError("paths is empty; name at least one file")
    return stack(parts)


def stack(parts: list[ImageFile]) -> ImageFile:
    """Join images as channels, if they lie on one grid."""
    first = next((part for part in parts if part.calibration.on_map or part.calibration.direction), parts[0])
    for part in parts:
        ours, theirs = ((each.n_frames,) * (each.n_frames > 1) + each.shape for each in (first, part))
        if ours != theirs or not same_grid(first.calibration, part.calibration, first.shape):
            cause = f"has the shape {theirs}, not {ours}" if ours != theirs else "has another position"
            raise ValueError(f"{part.path.name} is not on the grid of {first.path.name}: it {cause}; resample it first")
    n_channels = sum(part.n_channels for part in parts)
    return _Stack(
        parts[0].path,
        f"T{first.spatial_axes}C",
        (first.n_frames, *first.shape, n_channels),
        np.result_type(*(part._pixel for part in parts)),
        max(part.piece * (1 if part.divisible else n_channels) for part in parts),
        first._read,
        first.calibration,
        channel_names=_names(parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        companions=tuple(path for part in parts for path in (part.path, *part.companions)),
        parts=tuple(parts),
    )


def _names(parts: list[ImageFile]) -> tuple[str, ...]:
    """The channels' own names if those tell them apart, or else their files'."""
    by_file = [
        [part.path.stem + (f"-{k}" if part.n_channels > 1 else "") for k in range(part.n_channels)] for part in parts
    ]
    own = [part.channel_names or names for part, names in zip(parts, by_file, strict=True)]
    choices = (tuple(name for names in choice for name in names) for choice in (own, by_file))
    return next((names for names in choices if len(set(names)) == len(names)), ())


@dataclass(frozen=True, eq=False)
class _Stack(ImageFile):
    parts: tuple[ImageFile, ...] = field(default=(), repr=False)

    def frames(self, *, lazy: bool = False) -> Iterator[tuple[Any, Any]]:
        for frame in zip(*(part.frames(lazy=lazy) for part in self.parts), strict=True):
            images, masks = zip(*frame, strict=True)
            masks = tuple(mask for mask in masks if mask is not None)
            yield np.concatenate(images, axis=-1), np.stack(masks).all(axis=0) if masks else None
