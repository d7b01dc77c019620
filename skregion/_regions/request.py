"""The arrays of a call, and the options that act once the regions are found."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.image import Image, check_image
from .._core.xarray import Unwrapped
from .._tiling.partition import Partition
from .constraints import Constraints, check_constraints
from .pipeline.hierarchy import Hierarchy


class Request(NamedTuple):
    n_segments: int | None
    constraints: Constraints
    spacing: Any

    def partition(self, hierarchy: Hierarchy) -> Partition:
        """The regions that were asked for."""
        found = hierarchy.default if self.n_segments is None else hierarchy.cut(self.n_segments)
        return self.constraints.apply(hierarchy.image, hierarchy.problem, found, hierarchy.run)


def check_request(
    given: Unwrapped,
    mask: Any,
    spacing: Any,
    init: Any,
    markers: Any,
    n_segments: int | None,
    min_size: int | None,
    as_dask: Callable[[Any], Any] | None = None,
) -> tuple[Image, Request]:
    """Check an image and what goes with it. With `as_dask`, the arrays become Dask's and are not read."""
    arrays = map(given.companion, (mask, init, markers), ("mask", "init", "markers"), strict=True)
    mask, init, markers = arrays if as_dask is None else map(as_dask, arrays)
    image = check_image(given.image, given.channel_axis, mask, spacing, init, lazy=as_dask is not None)
    return image, Request(n_segments, check_constraints(image, min_size, markers, lazy=as_dask is not None), spacing)
