"""Read the microscopes' own formats: Nikon's ND2 with nd2, Zeiss's CZI with czifile, and Leica's LIF with liffile."""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ._axes import FOREIGN, SEPARATE
from ._calibration import from_lengths
from ._image import ImageFile, RefusedError, Samples, choose

# Nikon's letter for stage positions, and Leica's for wavelengths and further channels. The rest are like ours.
_LETTERS = {"P": SEPARATE, "λ": "C", "Λ": "C", "C0": "C", "C1": "C"}
# Leica's numbers for the axes that have a length.
_LEICA_AXES = {"1": "X", "2": "Y", "3": "Z"}


def _describe(path: Path, sizes: dict[str, int], dtype: Any, read: Any, steps: Any, names: Any) -> ImageFile:
    """Describe an image with `steps` in micrometres. All three libraries decode a plane at a time."""
    axes = "".join(axis if axis in "TZYXCS" else _LETTERS.get(axis, FOREIGN) for axis in sizes)
    lengths = from_lengths({a: (abs(step), "um") for a, step in steps.items() if a in "YX" or sizes.get(a, 1) > 1})
    samples = Samples(alpha=3, doubtful_alpha=True) if sizes.get("S") == 4 else Samples()
    piece = math.prod(sizes.get(axis, 1) for axis in "YXS")
    file = ImageFile(path, axes, tuple(sizes.values()), np.dtype(dtype), piece, read, lengths, samples)
    return replace(file, channel_names=tuple(names), _axis_names=tuple(sizes))


def _by_planes(sizes: dict[str, int], index: Any, read: Callable[..., Any]) -> Any:
    """Gather `index`, with a `read` that takes the slices within a plane, and its place along the axes before it."""
    index = (slice(None),) * len(sizes) if index is ... else index
    outer = list(sizes)[: -2 - ("S" in sizes)]
    places = itertools.product(*(range(sizes[axis])[span] for axis, span in zip(outer, index, strict=False)))
    planes = [np.array(read(index[len(outer) :], **dict(zip(outer, place, strict=True)))) for place in places]
    return np.reshape(planes, np.broadcast_to(0, tuple(sizes.values()))[index].shape)


def read_nd2(path: Path, series: int | None) -> ImageFile:
    """Describe a recording, whose stage positions are separate images."""
    import nd2

    with nd2.ND2File(path) as file:
        sizes, dtype, channels = dict(file.sizes), file.dtype, file.metadata.channels or []
        loops = [axis for axis in sizes if axis not in "CYXS"]
        planned, stored = math.prod(sizes[axis] for axis in loops), file.attributes.sequenceCount
        steps = {"Z": next((loop.parameters.stepUm for loop in file.experiment if loop.type == "ZStackLoop"), 0)}
    if stored < planned:  # nd2 would fill in black planes
        sizes[loops[0]] = sizes[loops[0]] * stored // planned
        if not sizes[loops[0]]:
            raise RefusedError(f"the recording was stopped after {stored} of {planned} planes, with no image complete")
    for volume in [channel.volume for channel in channels[:1]]:  # where it knows no size, nd2 reports 1
        stated = zip("XY", volume.axesCalibration, volume.axesCalibrated, volume.axesInterpretation, strict=False)
        steps |= {axis: step for axis, step, known, kind in stated if known and kind == "distance"}
    read = functools.partial(_read_nd2, path, tuple(map(slice, sizes.values())))
    notes = (f"stopped after {stored} of {planned} planes",) * (stored < planned)
    return replace(_describe(path, sizes, dtype, read, steps, [each.channel.name for each in channels]), notes=notes)


def _read_nd2(path: Path, complete: tuple[slice, ...], index: Any) -> Any:
    import nd2

    with nd2.ND2File(path) as file:
        return file.to_dask(wrapper=False)[complete][index].compute(scheduler="synchronous")


def read_czi(path: Path, series: int | None) -> ImageFile:
    """Describe one scene. czifile joins a mosaic's tiles, and what none covers is excluded."""
    import czifile

    with czifile.CziFile(path, squeeze=False) as file:
        scene = list(file.scenes)[choose(len(file.scenes), series, "scenes")]
        image = file.scenes[scene]
        sizes, first = dict(image.sizes), dict(zip(image.dims, image.start, strict=True)).get("C", 0)
        steps = {axis: step * 1e6 for axis, step in image.coord_scales.items() if axis in "ZYX"}
        names, read = list(image.channels)[first : first + sizes.get("C", 1)], functools.partial(_read_czi, path, scene)
        whole = sum(entry.shape[-3:-1] == image.shape[-3:-1] for entry in image.directory_entries)
        found = _describe(path, sizes, image.dtype, functools.partial(read, False), steps, names)
    return found if whole == math.prod(image.shape[:-3]) else replace(found, _read_valid=functools.partial(read, True))


def _read_czi(path: Path, scene: int, valid: bool, index: Any) -> Any:
    import czifile

    def read(window: tuple[slice, ...], **place: Any) -> Any:
        place = {axis: at + image.start[k] for k, (axis, at) in enumerate(place.items())}
        spans = [range(n)[span] for n, span in zip(image.shape[-3:], window, strict=True)]
        top, left = (span.start + at for span, at in zip(spans, image.start[-3:-1], strict=False))
        covered = np.zeros(tuple(map(len, spans)), bool)
        for entry in image.directory_entries:
            if entry.start[:-3] == tuple(place.values()):
                (y0, x0), (y1, x1) = np.maximum(0, np.subtract([entry.start[-3:-1], entry.stop[-3:-1]], (top, left)))
                covered[y0:y1, x0:x1] = True
        if valid or not covered.any():
            return covered
        plane = image(roi=(left, top, covered.shape[1], covered.shape[0]), **place).asarray(maxworkers=1)
        return plane[..., window[2]].reshape(covered.shape)

    with czifile.CziFile(path, squeeze=False) as file:
        image = file.scenes[scene]
        return _by_planes(dict(image.sizes), index, read)


def read_lif(path: Path, series: int | None) -> ImageFile:
    """Describe one image of a project, or one tile of a tile scan."""
    import liffile

    with liffile.LifFile(path) as file:
        images: list[tuple[int, Any]] = [(k, image) for k, image in enumerate(file.images) if not image.is_flim]
        tiles = [(k, image, tile) for k, image in images for tile in range(image.sizes.get("M", 1))]
        listed = ", ".join(image.name for _, image in images[:4]) + ", ..." * (len(images) > 4)
        number, image, tile = tiles[choose(len(tiles), series, f"images or tiles ({listed})")]
        stated, steps = image.xml_element.find("Data/Image/ImageDescription"), {}
        for axis in stated.iterfind(".//DimensionDescription[@Unit='m']"):  # from the first centre to the last
            if axis.get("DimID") in _LEICA_AXES and (n := int(axis.get("NumberOfElements")) - 1):
                steps[_LEICA_AXES[axis.get("DimID")]] = float(axis.get("Length")) * 1e6 / n
        channels = sorted(stated.iter("ChannelDescription"), key=lambda channel: int(channel.get("BytesInc")))
        names = [each.findtext("ChannelProperty[Key='DyeName']/Value") or each.get("LUTName") for each in channels]
        names = [name.removeprefix("Leica/") for name in names if "S" not in image.sizes]
        sizes = {axis: n for axis, n in image.sizes.items() if axis != "M"}
        read = functools.partial(_read_lif, path, number, {"M": tile} if "M" in image.sizes else {}, sizes)
        return _describe(path, sizes, image.dtype, read, steps, names)


def _read_lif(path: Path, number: int, tile: dict[str, int], sizes: dict[str, int], index: Any) -> Any:
    import liffile

    with liffile.LifFile(path) as file:
        image: Any = file.images[number]
        return _by_planes(sizes, index, lambda window, **place: image.frame(**place, **tile)[window])
