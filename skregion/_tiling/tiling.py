"""Cut an image into tiles, and run a function over them."""

import itertools
import math
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from .._core.image import Window

#: By number of axes: the most pixels in a tile, and the quadtree level whose cells tiles start on. One such cell
#: is also the halo that a tile sees of its neighbours.
TILE_PIXELS = {1: 2**20, 2: 2**20, 3: 2**21}
COARSE_HEIGHT = {1: 8, 2: 4, 3: 3}

#: ``run(function, jobs)`` returns ``[function(*job) for job in jobs]``, by whatever means.
Runner = Callable[[Callable[..., Any], Sequence[tuple[Any, ...]]], list[Any]]


class Tile(NamedTuple):
    position: tuple[int, ...]
    core: Window
    padded: Window  #: with the halo

    @property
    def inner(self) -> Window:
        """Index the core in an array that holds the padded tile."""
        return within(self.core, self.padded)


class Tiling:
    def __init__(self, shape: tuple[int, ...], pixels: int | None = None, halo: int | None = None) -> None:
        """By default, the tiles are those of regions."""
        self.shape, self.height = shape, COARSE_HEIGHT[len(shape)]
        self.halo = halo = halo or 2**self.height
        counts = [1] * len(shape)
        while math.prod(n / count for n, count in zip(shape, counts, strict=True)) > (
            pixels or TILE_PIXELS[len(shape)]
        ):
            counts[max(range(len(shape)), key=lambda axis: shape[axis] / counts[axis])] += 1
        self.edges = [
            [n * k // count // halo * halo for k in range(count)] + [n] for n, count in zip(shape, counts, strict=True)
        ]
        self.tiles = []
        for position in itertools.product(*map(range, counts)):
            core = tuple(slice(edges[k], edges[k + 1]) for k, edges in zip(position, self.edges, strict=True))
            padded = tuple(
                slice(max(0, s.start - halo), min(n, s.stop + halo)) for s, n in zip(core, shape, strict=True)
            )
            self.tiles.append(Tile(position, core, padded))
        self.index = {tile.position: index for index, tile in enumerate(self.tiles)}

    def cells(self, window: Window) -> Window:
        """The coarse cells that cover a window."""
        return tuple(slice(s.start // self.halo, -(-s.stop // self.halo)) for s in window)


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(s.stop - s.start for s in window)


def within(window: Window, outer: Window) -> Window:
    """Index `window` in an array that holds `outer`."""
    return tuple(slice(s.start - o.start, s.stop - o.start) for s, o in zip(window, outer, strict=True))


def overlap(first: Window, second: Window) -> Window:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


class Threads:
    """A `Runner` with `n_jobs` counted as joblib counts them."""

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs is None and "joblib" in sys.modules:  # otherwise nobody can have called `joblib.parallel_config`
            from joblib.parallel import get_active_backend

            _, n_jobs = get_active_backend()
        self.count = n_jobs or 1
        if self.count < 0:
            import joblib

            self.count = max(1, joblib.cpu_count() + 1 + self.count)

    def __call__(self, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> list[Any]:
        if min(self.count, len(jobs)) <= 1:
            return list(itertools.starmap(function, jobs))
        pool = ThreadPoolExecutor(self.count)
        try:
            return list(pool.map(lambda job: function(*job), jobs))
        finally:  # on Ctrl-C, drop the tiles that have not begun
            pool.shutdown(cancel_futures=True)
