"""Figures of segmentations, drawn with matplotlib (the ``plot`` extra). Nothing here shows or saves a figure."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from skregion.evaluation._faces import border_faces
from skregion.evaluation._input import channels_last

if TYPE_CHECKING:
    from skregion import Segmentation

__all__ = ["borders", "classes", "phases", "score_against_noise", "slices"]

_COLOR = "#ffb000"  # shows on black, on white and on grey
_TINT = 0.45  # the opacity of a class's colour over the image
_PANEL = 3.0  # inches
_CLIPPED = 0.5  # percent of the pixels at each end of the grey scale, so that outliers do not darken the rest
_SAMPLE = 1 << 20  # pixels that are enough to find those ends


def borders(
    image: Any,
    segmentation: Any,
    *,
    discriminability: bool = False,
    channel_axis: int | str | None = "auto",
    color: Any = _COLOR,
    linewidth: float = 1.2,
    ax: Axes | None = None,
) -> Axes:
    """Draw a 2-D image with the borders of its regions, exactly between the pixels.

    Parameters
    ----------
    image : array_like
        Its contrast is stretched. Three or four channels are shown as RGB, and any other number as their mean.
    segmentation : Segmentation or array_like of int
        A result of `skregion.analyze`, or labels. 0 is a label like any other, so excluded areas are outlined too.
    discriminability : bool, default False
        Colour each border by its evidence, minus its log p-value, and add a colour bar. Needs a `Segmentation`.
    channel_axis : int, None or "auto"
        With "auto", an image that has one axis more than the labels has channels last.
    color, linewidth
        The style of the lines.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from skregion import datasets
    >>> ax = borders(*datasets.disc())
    >>> plt.close(ax.figure)
    """
    labels = _labels(segmentation, 2, "borders draws 2-D labels; use slices for a volume")
    if discriminability and not hasattr(segmentation, "borders"):
        raise TypeError("Labels alone have no discriminability. Pass the result of skregion.analyze.")
    picture = _picture(image, labels.shape, channel_axis)
    ax = ax or plt.subplots(layout="constrained")[1]
    lines = _draw(ax, picture, labels, color, linewidth)
    if discriminability and len(segmentation.borders["label_a"]):
        evidence = _evidence(labels, segmentation.borders)
        low, high = evidence.min(), evidence.max()
        lines.set(array=evidence, edgecolor=None, cmap=plt.get_cmap("spring").with_extremes(bad="white"))
        lines.set_norm(LogNorm(10 ** np.floor(np.log10(low)), 10 ** np.floor(np.log10(high) + 1)))
        ax.figure.colorbar(lines, ax=ax, label="discriminability, \N{MINUS SIGN}log p")
    return ax


def classes(image: Any, labels: Any, *, channel_axis: int | str | None = "auto", ax: Axes | None = None) -> Axes:
    """Draw a 2-D image tinted by its classes, with each one's share in a legend.

    Parameters
    ----------
    image, channel_axis, ax
        As for `borders`.
    labels : array_like of int
        As from `skregion.Segmentation.classes`. 0 is not tinted, and does not count. The colours repeat after ten.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import skregion
    >>> image, _ = skregion.datasets.disc()
    >>> ax = classes(image, skregion.analyze(image).classes())
    >>> plt.close(ax.figure)
    """
    if hasattr(labels, "classes"):
        raise TypeError("A Segmentation holds regions. Pass its classes(), or draw the regions with borders.")
    labels = _labels(labels, 2, "classes draws 2-D labels; pass one slice of a volume")
    picture, palette = _picture(image, labels.shape, channel_axis), plt.get_cmap("tab10")
    names, sizes = np.unique(labels[labels != 0], return_counts=True)
    tints = palette(names.searchsorted(labels) % palette.N)
    tints[..., 3] = _TINT * (labels != 0)
    ax = ax or plt.subplots(layout="constrained")[1]
    ax.imshow(picture)
    ax.imshow(tints)
    ax.set(xticks=[], yticks=[])
    shares = [f"{name}: {size / sizes.sum():.1%}" for name, size in zip(names, sizes, strict=True)]
    handles = [Patch(color=palette(k % palette.N), label=share) for k, share in enumerate(shares)]
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def phases(
    image: Any, segmentation: Segmentation, *, channel_axis: int | str | None = "auto", columns: int = 5
) -> Figure:
    """Draw a 2-D image, and beside it the regions after each phase, as in the paper's Figure 1.

    Parameters
    ----------
    image, channel_axis
        As for `borders`.
    segmentation : Segmentation
        From ``skregion.analyze(image, history=True)``.
    columns : int, default 5
        The most panels in a row.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import skregion
    >>> image, _ = skregion.datasets.disc()
    >>> figure = phases(image, skregion.analyze(image, history=True))
    >>> plt.close(figure)
    """
    if not getattr(segmentation, "history", None):
        raise ValueError("No phases were recorded. Pass the result of skregion.analyze(image, history=True).")
    labels = _labels(segmentation, 2, "phases draws 2-D labels; use slices on each phase of a volume")
    picture = _picture(image, labels.shape, channel_axis)
    panels = [("image", picture, np.zeros_like(labels))]
    for name, state in segmentation.history:
        count = len(np.unique(state[state != 0]))
        panels.append((f"{name}: {count} region{'' if count == 1 else 's'}", picture, state))
    return _panels(panels, columns)


def slices(
    volume: Any,
    segmentation: Any,
    *,
    axis: int = 0,
    indices: Sequence[int] | None = None,
    channel_axis: int | str | None = "auto",
    spacing: Sequence[float] = (1, 1, 1),
    columns: int = 4,
) -> Figure:
    """Draw slices of a volume with the borders of its regions, all on one grey scale.

    Parameters
    ----------
    volume, segmentation, channel_axis
        As for `borders`, with three spatial axes.
    axis : int, default 0
        The spatial axis to cut across.
    indices : sequence of int, optional
        The slices to draw; by default four, evenly spread.
    spacing : sequence of float
        The sides of a voxel, which give the slices their true proportions.
    columns : int, default 4
        The most panels in a row.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from skregion import datasets
    >>> figure = slices(*datasets.mosaic((16, 32, 32)))
    >>> [ax.get_title() for ax in figure.axes]
    ['slice 2', 'slice 6', 'slice 10', 'slice 14']
    >>> plt.close(figure)
    """
    labels = _labels(segmentation, 3, "slices draws 3-D labels; use borders for a 2-D image")
    axis = np.lib.array_utils.normalize_axis_index(axis, 3)
    picture = _picture(volume, labels.shape, channel_axis)
    if indices is None:
        indices = sorted({labels.shape[axis] * eighths // 8 for eighths in (1, 3, 5, 7)})
    height, width = np.delete(spacing, axis)
    panels = [(f"slice {index}", picture.take(index, axis), labels.take(index, axis)) for index in indices]
    return _panels(panels, columns, aspect=height / width)


def score_against_noise(
    results: Any, noise: Sequence[float], *, score: str = "size_boundary_error", ax: Axes | None = None
) -> Axes:
    """Draw each method's mean score against the noise, as in the paper's Figure 5.

    Parameters
    ----------
    results : list of dict, or pandas.DataFrame
        Rows from `skregion.evaluation.compare`.
    noise : sequence of float
        The noise of each image that was compared. Images with equal noise are averaged, and their range is shaded.
    score : str, default "size_boundary_error"
        The column to draw.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default, in a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from skregion import datasets, evaluation
    >>> noise = [8, 32]
    >>> images, truths = zip(*(datasets.shapes((48, 48), noise=level) for level in noise))
    >>> rows = evaluation.compare(images, truths, methods=["split_and_merge"], progress=False)
    >>> ax = score_against_noise(rows, noise)
    >>> plt.close(ax.figure)
    """
    rows = results.to_dict("records") if hasattr(results, "to_dict") else list(results)
    if not rows or score not in rows[0]:
        raise ValueError(f"The results have no column {score!r}. Choose from {list(rows[0]) if rows else []}.")
    if (needed := max(row["image"] for row in rows) + 1) > len(noise):
        raise ValueError(f"noise has {len(noise)} values for {needed} images. Give one for each, repeats included.")
    by_image = list(noise)
    curves: dict[str, dict[float, list[float]]] = {}
    for row in rows:
        curves.setdefault(row["method"], {}).setdefault(by_image[row["image"]], []).append(row[score])

    ax = ax or plt.subplots(layout="constrained")[1]
    lines = []
    for method, curve in curves.items():
        levels = sorted(curve)
        mean, low, high = ([summary(curve[level]) for level in levels] for summary in (np.mean, np.min, np.max))
        style: dict[str, Any] = {"color": "black", "linewidth": 2.5, "zorder": 3} if method == "skregion" else {}
        lines += ax.plot(levels, mean, marker="o", markersize=4, label=method, **style)
        ax.fill_between(levels, low, high, color=lines[-1].get_color(), alpha=0.12, linewidth=0)
    ax.set(xlabel="noise", ylabel=score.replace("_", " "))
    for text in ax.legend(lines, list(curves), frameon=False).get_texts():
        text.set_parse_math(False)  # a method's name is plain text
    return ax


def _labels(segmentation: Any, ndim: int, advice: str) -> np.ndarray:
    labels = np.asarray(getattr(segmentation, "labels", segmentation))
    if labels.ndim != ndim:
        raise ValueError(f"The labels have shape {labels.shape}, but {advice}.")
    return labels


def _picture(image: Any, shape: tuple[int, ...], channel_axis: Any) -> np.ndarray:
    """The image as 8-bit RGBA, transparent where it is NaN, infinite or masked."""
    if channel_axis == "auto":
        channel_axis = -1 if np.ndim(image) == len(shape) + 1 else None
    values, shown = channels_last(np.ma.masked_invalid(image), channel_axis, None)
    if shown.shape != shape:
        raise ValueError(f"The image has shape {np.shape(image)} but the labels have {shape}. Check channel_axis.")
    values = values[..., :3] if values.shape[-1] in (3, 4) else values.mean(axis=-1, keepdims=True)
    picture = np.zeros((*shape, 4), np.uint8)
    if shown.any():
        sample = values[shown][:: shown.size // _SAMPLE + 1]
        low, high = np.percentile(sample, [_CLIPPED, 100 - _CLIPPED])
        if low == high:
            low, high = sample.min(), sample.max()
        picture[..., :3] = np.rint(255 * np.clip((values - low) / (high - low), 0, 1)) if high > low else 128
        picture[..., 3] = 255 * shown
    return picture


def _faces(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The border faces, those of label 0 included."""
    return border_faces(np.where(labels == 0, int(labels.max()) + 1, labels.astype(np.int64)))


def _draw(ax: Axes, picture: np.ndarray, labels: np.ndarray, color: Any, linewidth: float) -> LineCollection:
    before, after = (np.column_stack(np.unravel_index(side, labels.shape)[::-1]) for side in _faces(labels))
    middle, half = (before + after) / 2, (after - before)[:, ::-1] / 2
    segments: Any = np.stack([middle - half, middle + half], axis=1)
    lines = LineCollection(segments, colors=color, linewidths=linewidth, capstyle="projecting")
    ax.imshow(picture)
    ax.add_collection(lines, autolim=False)
    ax.set(xticks=[], yticks=[])
    return lines


def _evidence(labels: np.ndarray, table: dict[str, np.ndarray]) -> np.ma.MaskedArray:
    """Minus the discriminability at each border face, at least 1, and masked beside excluded pixels."""

    def key(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.minimum(a, b).astype(np.int64) * (labels.max() + 1) + np.maximum(a, b)

    known, wanted = key(table["label_a"], table["label_b"]), key(*(labels.flat[side] for side in _faces(labels)))
    order = np.argsort(known)
    rows = order[np.searchsorted(known, wanted, sorter=order)]
    return np.ma.masked_where(known[rows] != wanted, np.clip(-table["discriminability"][rows], 1, 1e30))


def _panels(panels: list[tuple[str, np.ndarray, np.ndarray]], columns: int, aspect: float = 1) -> Figure:
    if columns < 1 or not panels:
        raise ValueError(f"Got {len(panels)} panels in {columns} columns. Ask for at least one of each.")
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    height, width = panels[0][2].shape
    panel_height = _PANEL * np.clip(aspect * height / width, 0.25, 2) + 0.3
    figure = plt.figure(figsize=(columns * _PANEL, rows * panel_height), layout="constrained")
    for position, (title, picture, labels) in enumerate(panels, start=1):
        ax = figure.add_subplot(rows, columns, position, title=title)
        _draw(ax, picture, labels, _COLOR, 0.9)
        ax.set_aspect(aspect)
    return figure
