"""An image in the form that the baselines work on."""

from __future__ import annotations

from typing import Any

import numpy as np


def channels_last(image: Any, channel_axis: Any, mask: Any) -> tuple[np.ndarray, np.ndarray]:
    """Float values with a last axis of channels and 0 where excluded, and which pixels are included."""
    array = np.asarray(image)
    if array.dtype.kind not in "biuf" or array.size == 0:
        raise ValueError(f"The image must be a non-empty array of real numbers; got {array.dtype}, {array.shape}.")
    values: np.ndarray = np.ma.filled(np.ma.asarray(image, float), np.nan)
    if channel_axis == "auto":
        channel_axis = -1 if values.ndim >= 3 and values.shape[-1] <= 4 else None
    values = values[..., None] if channel_axis is None else np.moveaxis(values, channel_axis, -1)
    if not 2 <= values.ndim <= 4:
        raise ValueError(f"The image has {values.ndim - 1} spatial axes, not 1 to 3. Check channel_axis.")
    included = ~np.isnan(values).any(axis=-1)
    if mask is not None:
        if np.shape(mask) != included.shape:
            raise ValueError(f"mask has shape {np.shape(mask)}. Give it the image's spatial shape, {included.shape}.")
        included &= np.asarray(mask, bool)
    if np.isinf(values[included]).any():
        raise ValueError("The image holds infinity. Exclude those pixels with a mask, or set them to NaN.")
    return np.where(included[..., None], values, 0), included
