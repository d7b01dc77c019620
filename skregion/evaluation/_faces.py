"""Where the regions of a label image touch."""

import numpy as np


def border_faces(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flat indices of the pixels on the two sides of every face between two different labels, neither of them 0."""
    before, after = [], []
    for axis in range(labels.ndim):
        rows = np.moveaxis(labels, axis, 0)
        is_border = np.zeros(labels.shape, bool)
        np.moveaxis(is_border, axis, 0)[:-1] = (rows[:-1] != rows[1:]) & (rows[:-1] != 0) & (rows[1:] != 0)
        before.append(np.flatnonzero(is_border))
        after.append(before[-1] + is_border.strides[axis])
    return np.concatenate(before), np.concatenate(after)
