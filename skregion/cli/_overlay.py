"""A picture of the borders on the image, for a quick look."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from ..io._image import CREATOR
from ..plot import _picture

# A smaller image is enlarged towards the first, so that borders are thin; a larger one is thinned to the second.
_SMALLEST, _LARGEST = 768, 2048
_BORDER, _EXCLUDED = (255, 220, 0), (40, 40, 110)


def write_overlay(path: Path, image: Any, labels: Any, background: bool = False) -> None:
    """Draw an image with channels last, or a volume's middle slice, as PNG. With `background`, label 0 is shown too."""
    stride = math.ceil(max(labels.shape[-2:]) / _LARGEST)
    view = (labels.shape[0] // 2,) * (labels.ndim == 3) + (slice(None, None, stride),) * min(labels.ndim, 2)
    labels = np.atleast_2d(labels[view])
    values = np.asarray(image[view], dtype=np.float64).reshape(*labels.shape, -1)
    shown = (labels > 0) | background
    picture = _picture(np.where(shown[..., None], values, np.nan), labels.shape, -1)[..., :3]
    picture[~shown] = _EXCLUDED
    zoom = max(1, _SMALLEST // max(labels.shape))
    picture, labels = (array.repeat(zoom, axis=0).repeat(zoom, axis=1) for array in (picture, labels))
    picture[1:][labels[1:] != labels[:-1]] = _BORDER
    picture[:, 1:][labels[:, 1:] != labels[:, :-1]] = _BORDER
    maker = PngImagePlugin.PngInfo()
    maker.add_text("Software", CREATOR)  # so that a later run does not take it for a specimen
    Image.fromarray(picture).save(path, format="PNG", pnginfo=maker)
