"""What counts as one image and what as several, for the estimator and the scores."""

from typing import Any

import numpy as np


def is_collection(images: Any) -> bool:
    """A list or tuple of arrays is a collection. An array is one image, and so are nested lists of numbers."""
    return isinstance(images, list | tuple) and any(hasattr(item, "shape") and np.ndim(item) > 0 for item in images)


def as_list(images: Any) -> list[Any]:
    """The images of a collection, or a list of the one image."""
    return list(images) if is_collection(images) else [images]


def one_each(values: Any, count: int, name: str) -> list[Any]:
    """One mask (say) for each of `count` images, from a list of them or from one that all share."""
    listed = isinstance(values, list | tuple) and any(value is None for value in values)
    if not (listed or is_collection(values)):
        return [values] * count
    if len(values) != count:
        raise ValueError(f"{name} holds {len(values)} arrays for {count} image(s). Give one for each, or one for all.")
    return list(values)


def paired(first: Any, second: Any, names: str) -> tuple[list[Any], list[Any]]:
    """Two collections of one length, or two single images, as lists."""
    first, second = as_list(first), as_list(second)
    if len(first) != len(second):
        raise ValueError(
            f"{names} hold {len(first)} and {len(second)} images. Give one array each, or two lists of one length."
        )
    return first, second
