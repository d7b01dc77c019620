"""Part and join objects as markers say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage as ndi
from scipy.special import expit
from skimage.measure import label
from skimage.segmentation import watershed

from .._core.arrays import Ints, Singles
from .._core.graph import unite

#: The chance of an outline is rounded to this many steps, so that a cut runs midway where there is none to follow.
_STEPS = 6


def obey_markers(labels: Ints, markers: NDArray[Any], outline: Singles) -> Ints:
    """Part each object that holds unlike markers, along the log-odds of an `outline`. Then join those that hold the
    same marker, if they touch or one stroke runs through both.

    Where a stroke lies on the background, it gets the negative of its label, so that it can be followed across a seam.
    """
    tags = np.zeros(labels.shape, np.int32)
    tags[markers != 0] = 1 + np.unique(markers[markers != 0], return_inverse=True)[1]
    marked, boxes, count = (tags > 0) & (labels > 0), ndi.find_objects(labels), int(labels.max())
    owners = np.unique([labels[marked], tags[marked]], axis=1)[0]
    for owner in np.flatnonzero(np.bincount(owners) > 1):
        box = boxes[owner - 1]
        inside = labels[box] == owner
        parts = watershed(
            np.round(_STEPS * expit(outline[box])), tags[box] * inside, mask=inside, connectivity=labels.ndim
        )
        labels[box][inside] = count + 1 + np.unique(parts[inside], return_inverse=True)[1]
        count = int(labels[box].max())
    held = np.zeros(count + 1, np.int32)
    held[labels[marked]] = tags[marked]
    # An object and the strokes that meet it, or touch it and are like it, are one connected piece of its marker.
    pieces = label(np.where(tags > 0, tags, held[labels]), connectivity=labels.ndim)
    pairs = np.stack([labels[marked], count + pieces[marked]], 1).astype(np.int32)
    groups = unite(count + 1 + int(pieces.max()), pairs)
    return np.where((tags > 0) & (labels == 0), -groups[count + pieces], groups[labels])
