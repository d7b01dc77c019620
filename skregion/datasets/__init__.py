"""Seeded test images whose true regions are known.

Every generator returns ``(image, truth)``, and takes the same two arguments beside its own:

``shape``
    The spatial shape. `shapes` and `lines` draw pictures; the others also make signals and volumes.
``seed``
    Anything that `numpy.random.default_rng` takes. The same seed gives the same scene.

``image`` is ``float64`` (integer counts for `photons`) and is never clipped. ``truth`` is labelled as
`skregion.segment` labels: 1..K in raster order, each region one face-connected piece.

`mosaic` and the generators below it put different kinds of noise on the same cells for the same ``shape``,
``n_regions`` and ``seed``. The cells lie on a few levels, and neighbours never share one.

`simulate` draws the layout and the instrument at random too, `simulate_objects` does so for objects on a
background of 0, and `simulate_classes` for classes.
"""

from ._cultures import film, stained_cells
from ._materials import simulate_classes
from ._scenes import (
    blobs,
    blurred,
    colour,
    correlated,
    disc,
    faint_disc,
    hot_pixels,
    lines,
    mosaic,
    photons,
    shaded,
    shapes,
    speckle,
    textures,
    variance_only,
)
from ._simulate import simulate
from ._specimens import simulate_objects

__all__ = [
    "blobs",
    "blurred",
    "colour",
    "correlated",
    "disc",
    "faint_disc",
    "film",
    "hot_pixels",
    "lines",
    "mosaic",
    "photons",
    "shaded",
    "shapes",
    "simulate",
    "simulate_classes",
    "simulate_objects",
    "speckle",
    "stained_cells",
    "textures",
    "variance_only",
]  # fmt: skip
