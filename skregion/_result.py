"""What `analyze` returns."""

from __future__ import annotations

import dataclasses
import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._core.arrays import Floats
from ._core.image import check_min_size
from ._measure.moments import Sums
from ._measure.table import Table, means_of, sum_labels, tabulate
from ._regions.confidence.posterior import Doubt, weigh_borders
from ._regions.engine.significance import border_measures, log_p_values
from ._regions.pipeline.hierarchy import Hierarchy
from ._regions.pipeline.options import check_n_segments, check_probability
from ._regions.pipeline.solve import Solution
from ._regions.request import Request
from ._tiling.local import Source
from ._tiling.partition import Packed, Partition
from .models import Model, Noise

if TYPE_CHECKING:
    from skimage.graph import RAG

    from ._classes.find import Classifier


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """The labels of an image and everything behind them, as `analyze` returns it.

    Attributes
    ----------
    labels : ndarray of intp
        As from `segment`.
    borders : dict of ndarray
        One entry for each pair of touching regions: ``label_a`` and the higher ``label_b``; ``length``, the sum of the
        pixel faces between them in the units of `spacing`; ``discriminability``, the log p-value of their being one
        region, without allowance for how they were found; ``magic_number``, the fewest pixels whose side of the
        border can be told; and ``probability``, the judge's chance that it is an edge and not shading or texture.
    model : skregion.models.Model
        The family that was used, fitted to the image. Its ``name`` says what "auto" chose.
    noise : skregion.models.Noise
        The noise that was measured.
    history : tuple of (str, ndarray)
        If asked for, each phase's name ("seed", "judge", "creep", "merge" or "refine") and the labels
        after it.

    Examples
    --------
    >>> import numpy as np, skregion
    >>> image = np.random.default_rng(0).normal(np.repeat([0, 8, 30], 20), 1, (40, 60))
    >>> result = skregion.analyze(image)
    >>> result
    <Segmentation of (40, 60) into 3 regions, gaussian model>
    >>> result.borders["length"]
    array([40., 40.])
    >>> result.cut(2)[0, ::20]
    array([1, 1, 2])
    """

    labels: NDArray[np.intp]
    borders: Table
    model: Model
    noise: Noise
    history: tuple[tuple[str, NDArray[np.intp]], ...]
    _hierarchy: Hierarchy
    _partition: Partition
    _request: Request

    def __repr__(self) -> str:
        return f"<Segmentation of {self.labels.shape} into {self.n_regions} regions, {self.model.name} model>"

    @property
    def n_regions(self) -> int:
        """The number of regions."""
        return self._partition.count

    @functools.cached_property
    def regions(self) -> Table:
        """One entry for each region, computed on first use: the columns of `measure`, and two kinds of standard error.

        ``size_error`` is in pixels, and comes from the doubt about the region's borders. ``mean_error``, or
        ``mean_error-i`` with channels, comes from that and from its noise. 1.645 of them to each side make a 90%
        interval. Like `confidence`, they take it that the regions are the right ones.
        """
        table = tabulate(self._sums, self._hierarchy.image, self._request.spacing)
        table["size_error"], size = self._doubt.size_errors[1:], table["size"]
        samples = np.maximum(1, size / self.noise.correlation_area)
        names = [name for name in table if name.startswith("deviation")]
        noises, shifts = self.noise.deviation * self._doubt.noisy, self._doubt.mean_shifts[1:].T
        for name, noise, shift in zip(names, noises, shifts, strict=True):
            # The image's noise makes up for the degree of freedom that the mean took, a single pixel's only one.
            deviation = np.hypot(table[name], noise / np.sqrt(size))
            table[name.replace("deviation", "mean_error")] = np.hypot(deviation / np.sqrt(samples), shift)
        return table

    @property
    def confidence(self) -> NDArray[np.float32]:
        """For each pixel, the chance that it lies on the right side of its border, or NaN if it is excluded.

        It is computed on first use. It takes it that the regions are the right ones and that their borders are smooth
        steps, so a region that was missed lowers it nowhere. It is the data's verdict: markers do not raise it.
        """
        return self._doubt.confidence.reshape(self.labels.shape)

    @functools.cached_property
    def _doubt(self) -> Doubt:
        hierarchy = self._hierarchy
        return weigh_borders(hierarchy.image, hierarchy.problem, self._partition, self._means, hierarchy.run)

    @functools.cached_property
    def _sums(self) -> Sums:
        image, run = self._hierarchy.image, self._hierarchy.run
        # Painted anew, since the user may have edited `labels` in place.
        return sum_labels(self._partition.paint(run).reshape(image.spatial_shape), image, run)

    @functools.cached_property
    def _means(self) -> Floats:
        """(1 + regions, channels), with NaN for label 0."""
        return np.pad(means_of(self._sums.value).T, ((1, 0), (0, 0)), constant_values=np.nan)

    @property
    def mean_image(self) -> Floats:
        """The image with each pixel replaced by its region's mean, and NaN where it is excluded."""
        axis = self._hierarchy.image.channel_axis
        return self._means[:, 0][self.labels] if axis is None else np.moveaxis(self._means[self.labels], -1, axis)

    def cut(
        self, n_segments: int | None = None, *, probability: float | None = None, min_size: int | None = None
    ) -> NDArray[np.intp]:
        """Cut the merge tree, which is built on first use and kept.

        Parameters
        ----------
        n_segments : int, optional
            The number of regions wanted.
        probability : float, optional
            Instead, keep the borders whose probability is above this, from 0 to 1. The default regions are the cut at
            0.5. Below that, small pieces need more, so that large regions are divided first.
        min_size : int, optional
            Regions of fewer pixels join their likeliest neighbour.

        Returns
        -------
        ndarray of intp
            The labels that `segment` gives with these options, and the others as they were given to `analyze`.
        """
        request, hierarchy = self._request, self._hierarchy
        if n_segments is not None:
            check_n_segments(n_segments)
            request = request._replace(n_segments=n_segments)
        if probability is not None:
            check_probability(probability, n_segments)
            request = request._replace(n_segments=hierarchy.count_above(probability))
        if min_size is not None:
            check_min_size(min_size)
            request = request._replace(constraints=request.constraints._replace(min_size=min_size))
        return request.partition(hierarchy).paint(hierarchy.run).reshape(self.labels.shape)

    def classes(self, n_classes: int | None = None) -> NDArray[np.intp]:
        """Sort the pixels into classes, such as the phases of a material or kinds of land cover.

        This is `segment_classes`, with the mask and the spacing that were given to `analyze`.

        Parameters
        ----------
        n_classes : int, optional
            How many there are. By default it is found, up to 16.

        Returns
        -------
        ndarray of intp
            Classes from 1, darkest first, and 0 where a pixel is excluded.

        Raises
        ------
        ValueError
            If the image has fewer distinct values than `n_classes`.

        Examples
        --------
        >>> import numpy as np, skregion
        >>> image = np.random.default_rng(0).normal(np.repeat([9, 0, 9, 20], 20), 1, (40, 80))
        >>> skregion.analyze(image).classes()[0, 10::20]
        array([2, 1, 2, 3])
        """
        return self._classifier(n_classes).labels()

    def fractions(self, n_classes: int | None = None) -> Table:
        """Measure the share of the image that each of the `classes` takes, with its error.

        Parameters
        ----------
        n_classes : int, optional
            As for `classes`.

        Returns
        -------
        dict of ndarray
            One entry for each class: ``label``, ``size`` in pixels, ``fraction`` of the pixels that are not excluded,
            and its standard error ``fraction_error``. 1.645 of those to each side make a 90% interval. It comes from
            the doubt about the borders, and about the level at which one class ends and the next begins. It leaves out
            how another field of view would differ.

        Examples
        --------
        >>> import numpy as np, skregion
        >>> image = np.random.default_rng(0).normal(np.repeat([0, 2, 0, 0], 25), 1, (100, 100))
        >>> table = skregion.analyze(image).fractions()
        >>> table["fraction"].round(2), table["fraction_error"].round(2)
        (array([0.75, 0.25]), array([0.01, 0.01]))
        """
        return self._classifier(n_classes).fractions()

    def objects(self, bright: bool | None = None, split: bool = True, min_size: int | None = None) -> NDArray[np.intp]:
        """Find the objects on a background, such as nuclei, grains or pores.

        This is `segment_objects`, with the mask, the spacing and the markers that were given to `analyze`.

        Parameters
        ----------
        bright : bool, optional
            Keep only those that are brighter than their surroundings, or only the darker ones. By default both.
        split : bool, default True
            Whether objects that touch are told apart.
        min_size : int, optional
            Objects of fewer pixels are left out. By default, specks far smaller than the typical object are.

        Returns
        -------
        ndarray of intp
            Objects from 1, and 0 for the background and the excluded pixels.

        Examples
        --------
        >>> import numpy as np, skregion
        >>> y, x = np.ogrid[:60, :90]
        >>> cells = (np.hypot(y - 30, x - 32) < 15) | (np.hypot(y - 30, x - 58) < 15)
        >>> result = skregion.analyze(np.random.default_rng(0).normal(10 * cells, 1))
        >>> int(result.objects().max()), int(result.objects(split=False).max())
        (2, 1)
        """
        from ._objects.options import select_objects

        check_min_size(min_size)
        return select_objects(self._source(self._request.constraints.markers), bright, split, min_size)

    def _source(self, markers: Any = None) -> Source:
        image = self._hierarchy.image
        return Source(
            image._replace(arrays=image.arrays._replace(init=markers)), getattr(self._hierarchy.run, "count", 1)
        )

    def _classifier(self, n_classes: int | None) -> Classifier:
        from ._classes.find import classify

        return classify(self._source(), n_classes)

    def rag(self) -> RAG:
        """Build the region adjacency graph, for the functions of `skimage.graph`.

        Returns
        -------
        skimage.graph.RAG
            Nodes have ``labels``, ``pixel count``, ``mean color`` and ``total color``. Edges have the distance between
            the means as ``weight``, as from `skimage.graph.rag_mean_color`, and the other columns of `borders`.
        """
        from skimage.graph import RAG

        graph = RAG()
        for label, size in enumerate(self.regions["size"].tolist(), 1):
            mean = self._means[label].copy()
            colours = {"mean color": mean, "total color": size * mean}
            graph.add_node(label, {"labels": [label], "pixel count": size, **colours})
        columns = dict(self.borders)
        first, second = columns.pop("label_a"), columns.pop("label_b")
        columns["weight"] = np.linalg.norm(self._means[first] - self._means[second], axis=1)
        for a, b, *row in zip(*(column.tolist() for column in (first, second, *columns.values())), strict=True):
            graph.add_edge(a, b, dict(zip(columns, row, strict=True)))
        return graph


def summarise(hierarchy: Hierarchy, solution: Solution, request: Request, history: bool) -> Segmentation:
    partition = request.partition(hierarchy)
    labels = partition.paint(hierarchy.run)
    borders, shape = _border_table(hierarchy, partition), hierarchy.image.spatial_shape
    phases = [(name, _assemble(parts, labels.shape).reshape(shape)) for name, parts in solution.history]
    if history and not (solution.problem.published and phases and len(partition.pieces) == 1):
        last = "merge" if solution.problem.published else "refine"  # as published, only the tiles were still to join
        phases.append((last, solution.partition.paint(hierarchy.run).reshape(shape)))
    model, labels = solution.problem.model, labels.reshape(shape)
    return Segmentation(labels, borders, model, solution.problem.noise, tuple(phases), hierarchy, partition, request)


def _assemble(parts: list[Packed], shape: tuple[int, ...]) -> NDArray[np.intp]:
    from skimage.measure import label

    labels, count = np.empty(shape, np.intp), 0
    for part in parts:
        # A tile's regions were numbered with its halo, so some lie outside its core and some are joined only there.
        local = label(part.unpack(np.arange(math.prod(s.stop - s.start for s in part.block) + 1)), connectivity=1)
        labels[part.window], count = np.where(local > 0, local + count, 0), count + local.max()
    return labels


def _border_table(hierarchy: Hierarchy, partition: Partition) -> Table:
    problem, (table, pairs, sums) = hierarchy.problem, partition.graph
    order = np.lexsort(pairs.T[::-1])
    evidence, magic_numbers = border_measures(problem.rules(), table, pairs[order])
    judged, probabilities = hierarchy.probabilities(partition)
    return {
        "label_a": pairs[order, 0].astype(np.intp),
        "label_b": pairs[order, 1].astype(np.intp),
        "length": sums[order, 0] * (hierarchy.image.face_areas[0] / problem.face_areas[0]),
        "discriminability": log_p_values(evidence, problem.model.dof),
        "magic_number": magic_numbers,
        "probability": probabilities[np.lexsort(judged.T[::-1])],
    }
