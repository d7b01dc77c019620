"""An image in the form that the baselines work on."""

from typing import Any

import numpy as np

from .._core.image import check_finite, check_image


def channels_last(image: Any, channel_axis: Any, mask: Any) -> tuple[np.ndarray, np.ndarray]:
    """Float values with a last axis of channels and 0 where excluded, and which pixels are included."""
    checked = check_image(image, channel_axis, mask, None, None)
    values = np.moveaxis(checked.arrays.read().reshape(-1, *checked.spatial_shape), 0, -1)
    check_finite(values)
    included = ~np.isnan(values[..., 0])
    return np.ascontiguousarray(np.where(included[..., None], values, 0)), included
