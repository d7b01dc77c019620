"""An image in the form that the baselines work on."""

from __future__ import annotations

from typing import Any

import numpy as np


def channels_last(image: Any, channel_axis: Any, mask: Any) -> tuple[np.ndarray, np.ndarray]:
    """Float values with a last axis of channels and 0 where excluded, and which pixels are included."""
    values: np.ndarray = np.ma.filled(np.ma.asarray(image, float), np.nan)
    if channel_axis == "auto":
        channel_axis = -1 if values.ndim >= 3 and values.shape[-1] <= 4 else None
    values = values[..., None] if channel_axis is None else np.moveaxis(values, channel_axis, -1)
    included = ~np.isnan(values).any(axis=-1)
    if mask is not None:
        included &= np.asarray(mask, bool)
    return np.where(included[..., None], values, 0), included
