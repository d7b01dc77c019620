"""Turn files into layers: the reader of labels, the images of ``skregion view``, and the sample."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from skregion.io import ImageFile, open_image

#: What napari makes a layer from: the data, the keywords, and the kind of layer.
LayerData = tuple[Any, dict[str, Any], str]
#: The key in an image layer's metadata of the array that is False at the file's transparent and nodata pixels.
VALID = "skregion_valid"
#: The colours of channels, in turn.
COLOURS = ("green", "magenta", "cyan", "yellow", "red", "blue")
#: The units of a `Calibration` that napari knows, as it spells them.
UNITS = {unit: unit for unit in ("pm", "nm", "um", "mm", "cm", "m", "km", "inch", "ft")} | {"Å": "angstrom"}


def get_reader(path: str | list[str]) -> Callable[[Any], list[LayerData]] | None:
    """Return a reader if the file says that it holds labels, and None for any other."""
    if isinstance(path, list):
        return None
    try:
        file = open_image(path)
    except OSError, ValueError, ImportError:  # another plug-in may know better
        return None
    return (lambda _: layers_of(file)) if file.holds_labels else None


def layers_of(file: ImageFile) -> list[LayerData]:
    """Decode a file into layers at its own scale: labels, a colour picture, or an image for each channel."""
    if len(file.shape) < 2:
        raise ValueError(f"{file.path.name} holds a signal, and napari shows images only")
    images, masks = zip(*file.frames(), strict=True)
    timed = file.n_frames > 1
    data = np.stack(images) if timed else images[0]
    name = Path(file.path.name.removesuffix(".gz")).stem.removesuffix(".ome")
    axes, steps = "T" * timed + file.spatial_axes, file.calibration.pixel_size
    # Slices whose distance is unknown are drawn as far apart as the pixels, which is how they are segmented too.
    place: dict[str, Any] = {
        "scale": [1.0 if axis == "T" else steps.get(axis, steps.get("X", 1.0)) for axis in axes],
        "axis_labels": list(axes.lower()),
    }
    if file.calibration.steps(file.spatial_axes) and file.calibration.unit in UNITS:
        place["units"] = ["pixel" if axis == "T" else UNITS[file.calibration.unit] for axis in axes]
    if file.holds_labels and file.n_channels == 1:
        return [(np.require(data[..., 0], requirements="W"), {"name": name, **place}, "labels")]
    if masks[0] is not None:
        place["metadata"] = {VALID: np.stack(masks) if timed else masks[0]}
    if file.n_channels == 1:
        return [(data[..., 0], {"name": name, "rgb": False, **place}, "image")]
    if file.n_channels == 3 and "S" in file.axes and data.dtype == np.uint8:
        return [(data, {"name": name, "rgb": True, **place}, "image")]
    place |= {"rgb": False, "blending": "additive"}
    return [
        (data[..., k], {"name": f"{name} {channel}", "colormap": COLOURS[k % len(COLOURS)], **place}, "image")
        for k, channel in enumerate(file.channel_names or range(file.n_channels))
    ]


def sample() -> list[LayerData]:
    """scikit-image's photograph of coins, which is installed with it."""
    import skimage.data

    return [(skimage.data.coins(), {"name": "coins"}, "image")]
