"""What the user asks of the regions beyond the data: markers, and a least size."""

from typing import Any, NamedTuple

import numpy as np

from .._core.image import Image, check_min_size
from .._tiling.partition import Partition
from .._tiling.tiling import Runner
from .joining import join_likeliest
from .markers import obey_markers
from .pipeline.problem import Problem


class Constraints(NamedTuple):
    min_size: int | None
    markers: Any  #: in the checked image's shape, or None

    def apply(self, image: Image, problem: Problem, partition: Partition, run: Runner) -> Partition:
        """Obey the markers, then give the small regions to their likeliest neighbours, as far as the markers allow."""
        found, tags, least = partition, np.zeros(partition.count + 1, np.int32), self.min_size or 1
        if self.markers is not None:
            partition, tags = obey_markers(image, self.markers, problem, partition, run)
        if least > 1:
            lookup = join_likeliest(problem.rules(), partition.graph, tags, lambda sizes, _: sizes.min(1) < least - 0.5)
            partition = partition.renamed(lookup)
        return found if partition is found else partition.in_raster_order()


def check_constraints(image: Image, min_size: Any, markers: Any, *, lazy: bool = False) -> Constraints:
    """Check them against a checked image. With `lazy`, the markers are Dask's and stay so."""
    check_min_size(min_size)
    if markers is None:
        return Constraints(min_size, None)
    markers = markers if lazy or np.ma.isMaskedArray(markers) else np.asarray(markers)
    if markers.shape != image.spatial_shape:
        raise ValueError(
            f"markers has shape {markers.shape}; it must have the image's spatial shape, {image.spatial_shape}"
        )
    if markers.dtype.kind not in "biu":
        raise TypeError(f"markers has dtype {markers.dtype}; pass integers, with 0 where nothing is said")
    return Constraints(min_size, markers.reshape(image.shape))
