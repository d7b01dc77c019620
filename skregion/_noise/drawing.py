"""Tell a drawing, whose pieces of equal value are its regions, from an image that needs statistics.

Chance leaves specks: lone pixels that continue neither a line nor a period. A drawing has next to none, at the scale
of its own pixels, and its borders are not the contours of a smooth surface.
"""

from collections.abc import Iterable
from itertools import product

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.signedinteger]  # one number from 0 up for each distinct value

_EXCLUDED, _OUTSIDE = -1, -2  # the codes of pixels that have no value
_SPREAD = np.arange(128) * (np.sqrt(5) - 1) / 2 % 1  # golden-ratio sample positions, in step with no period
_WINDOW = np.arange(6)
_BUSY_WINDOWS = 40  # two values can make only 32 different busy windows
_FEW_LEVELS = 10  # a longer staircase is a ramp
_MAX_ENLARGEMENT = 8  # larger blocks are a mosaic
_MAX_DOTS = 10  # fewer than a noisy patch of 4 x 4 pixels leaves
_SPECKS_PER_FACE = 0.004  # random bits leave 0.01 or more for each border face; text and line art leave fewer


def is_drawing(values: NDArray[np.float64]) -> bool:
    """Say whether the pieces of equal value are the regions of an image.

    Parameters
    ----------
    values : ndarray of shape (channels, *spatial)
        One to three spatial axes. Excluded pixels are NaN in every channel; at least one pixel is valid.

    Returns
    -------
    bool
        True for flat shapes, lines and periodic patterns; False for noise, ramps and photographs.

    Examples
    --------
    >>> is_drawing(np.eye(16)[None])
    True
    >>> is_drawing(np.random.default_rng(0).poisson(0.2, (1, 16, 16)).astype(float))
    False
    """
    if _is_busy(values):
        return False
    codes, palette = _encode(values)
    if len(palette) == 1:
        return True
    original = _undo_enlargement(codes)
    borders = [_borders(original, axis) for axis in range(original.ndim)]
    if _is_shaded(original, palette, borders):
        return False
    specks, faces = _specks(original), sum(np.count_nonzero(border) for border in borders)
    pixels = np.count_nonzero(original >= 0)
    # One dot may be meant, or a few blocks. More need an outline to stand beside, and must be fewer than flipping 1%
    # of the pixels makes. None are meant where there are half as many borders as among random bits.
    outline = faces - 2 * original.ndim * specks
    dots = max(1 if original.size == codes.size else 3, min(outline / 4, pixels / 300, _MAX_DOTS))
    crowded = faces > max(original.ndim * pixels / 4, 16)
    return bool(specks <= (0 if crowded else dots) + _SPECKS_PER_FACE * faces)


def _is_busy(values: NDArray[np.float64]) -> bool:
    """Say whether a sample of short windows holds many different ones whose value changes at most steps."""
    flat = values.reshape(len(values), -1)
    masked = np.isnan(flat[0].min())
    flat = flat[:, ~np.isnan(flat[0])] if masked else flat
    starts = (_SPREAD * (flat.shape[1] - len(_WINDOW))).astype(np.intp)
    if starts.max() < _BUSY_WINDOWS:
        return False
    windows = flat[:, starts[:, None] + _WINDOW]
    changes = (windows[..., 1:] != windows[..., :-1]).any(axis=0).sum(axis=1)
    busy = windows.transpose(1, 0, 2)[changes >= 3] + 0.0  # -0.0 becomes 0.0
    if masked and len(_distinct(busy[:, 0].ravel())) <= 2 * _FEW_LEVELS:  # gaps scramble a pattern of a few values
        return False
    rows = busy.ravel().view(f"V{busy.itemsize * len(values) * len(_WINDOW)}")
    return len(set(rows.tolist())) > _BUSY_WINDOWS


def _encode(values: NDArray[np.float64]) -> tuple[Codes, NDArray[np.intp]]:
    """Return each pixel's code, and for each code the rank of its value in every channel."""
    flat = values.reshape(len(values), -1)
    valid = ~np.isnan(flat[0])
    starts = np.flatnonzero(np.r_[True, (flat[:, 1:] != flat[:, :-1]).any(axis=0) & (valid[1:] | valid[:-1])])
    kept = valid[starts]
    heads = starts[kept]
    code = np.zeros(len(heads), np.intp)
    palette = np.zeros((1, 0), np.intp)
    for channel in flat:
        levels, rank = _rank(channel[heads])
        pairs, code = _rank(code * len(levels) + rank) if len(palette) > 1 else (np.arange(len(levels)), rank)
        palette = np.column_stack([palette[pairs // len(levels)], pairs % len(levels)])
    runs = np.full(len(starts), _EXCLUDED, np.min_scalar_type(-len(palette) - 1))
    runs[kept] = code
    return np.repeat(runs, np.diff(starts, append=len(valid))).reshape(values.shape[1:]).squeeze(), palette


def _distinct(items: NDArray) -> NDArray:
    """Return the distinct items in order, quicker than ``np.unique`` where there are few."""
    ordered = np.sort(items)
    return np.r_[ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]]


def _rank(items: NDArray) -> tuple[NDArray, NDArray[np.intp]]:
    """Return the distinct items in order, and each item's place among them."""
    levels = _distinct(items)
    return levels, np.searchsorted(levels, items)


def _borders(codes: Codes, axis: int) -> NDArray[np.bool_]:
    """Mark the faces across an axis that part two different values; that axis comes first in the result."""
    lines = np.moveaxis(codes, axis, 0)
    return (lines[1:] != lines[:-1]) & (lines[1:] >= 0) & (lines[:-1] >= 0)


def _undo_enlargement(codes: Codes) -> Codes:
    """Keep one pixel of each block, along the axes where all borders lie on a lattice."""
    cuts = [np.flatnonzero(_borders(codes, axis).any(axis=tuple(range(1, codes.ndim)))) for axis in range(codes.ndim)]
    if np.prod([len(cut) + 1 for cut in cuts]) < 16 or sum(len(cut) > 0 for cut in cuts) < min(codes.ndim, 2):
        return codes  # a few blocks, or bars, fall on a lattice by design
    for axis, cut in enumerate(cuts):
        factor = int(np.gcd.reduce(np.diff(cut)))
        if len(cut) >= 3 and 2 <= factor <= _MAX_ENLARGEMENT:
            starts = np.r_[0, cut[0] % factor + 1 : codes.shape[axis] : factor]
            codes = np.maximum.reduceat(codes, starts, axis)  # a partly excluded block keeps its value
    return codes


def _is_shaded(codes: Codes, palette: NDArray[np.intp], borders: list[NDArray[np.bool_]]) -> bool:
    """Say whether the values sample a smooth surface: they change at most pixels, or by one level at a time."""
    levels = palette.max() + 1
    if levels < 4:
        return False
    pairs = []
    for axis, border in enumerate(borders):
        lines = np.moveaxis(codes, axis, 0)
        if levels > 2 * _FEW_LEVELS and np.count_nonzero(border) > np.count_nonzero(lines[1:] >= 0) / 2:
            return True
        before, after = lines[:-1][border], lines[1:][border]
        pairs.append(np.minimum(before, after) * np.int64(len(palette)) + np.maximum(before, after))
    outlines, outline_of_face = _rank(np.concatenate(pairs))
    low, high = np.divmod(outlines, len(palette))
    gentle = np.abs(palette[low] - palette[high]).max(axis=1) <= 1
    if gentle.sum() < 0.9 * (levels - 1) or gentle[outline_of_face].mean() < 0.9:
        return False
    if levels > _FEW_LEVELS:
        return True
    # Nested convex shapes also step one level at a time, but no line meets one of their outlines three times.
    meetings = (
        np.sort(np.flatnonzero(border) % border[:1].size * len(outlines) + np.searchsorted(outlines, pair))
        for border, pair in zip(borders, pairs, strict=True)
    )
    return any((met[2:] == met[:-2]).any() for met in meetings)


def _specks(codes: Codes) -> float:
    """Count the pixels that equal no face neighbour and continue neither a line nor a period."""
    padded = np.pad(codes, 2, constant_values=_OUTSIDE)
    offsets = np.array(list(product(range(-2, 3), repeat=codes.ndim)))
    distance, reach = np.abs(offsets).sum(axis=1), np.abs(offsets).max(axis=1)

    def around(chosen: NDArray[np.bool_]) -> list[Codes]:
        return [padded[*map(slice, corner, corner + codes.shape, strict=True)] for corner in offsets[chosen] + 2]

    def count(flags: Iterable[NDArray[np.bool_]]) -> NDArray[np.uint8]:
        return sum((flag.view(np.uint8) for flag in flags), np.zeros(codes.shape, np.uint8))

    lone = (codes >= 0) & (count(other == codes for other in around(distance == 1)) == 0)
    if not lone.any():
        return 0.0
    chequered = count((other != codes) & (other >= 0) for other in around(distance == 2)) == 0
    touching = count(other == codes for other in around(reach == 1))
    beyond = count(other == codes for other in around(reach == 2))
    on_line = (touching == 2) | ((touching == 1) & (beyond > 0))
    specks = lone & ~chequered & ~on_line
    if specks.any():
        specks &= _repeats(codes, lone) < 2
    # Excluded neighbours and the image's corners may hide the rest of a piece, so they weaken the evidence.
    outside = count(other == _OUTSIDE for other in around(distance == 1))[specks]
    hidden = count(other == _EXCLUDED for other in around(distance == 1))[specks] + outside * (outside > 1)
    return float(np.sum((1 - hidden / (2 * codes.ndim)) ** 2))


def _repeats(codes: Codes, lone: NDArray[np.bool_]) -> NDArray[np.int32]:
    """Count how often the gap repeats in the evenly spaced rows of equal lone pixels through each pixel."""
    total = np.zeros(codes.shape, np.int32)
    for axis in range(codes.ndim):
        marked = np.moveaxis(lone, axis, -1)
        code = np.moveaxis(codes, axis, -1)[marked]
        order = np.argsort(code, kind="stable")
        gaps = np.diff(np.flatnonzero(marked)[order] + code[order] * np.int64(2 * codes.size))
        lengths = np.diff(np.flatnonzero(np.r_[True, gaps[1:] != gaps[:-1], True]))
        repeats = np.repeat(lengths - 1, lengths)[: len(gaps)]
        found = np.empty(len(code), np.int32)
        found[order] = np.maximum(np.r_[0, repeats], np.r_[repeats, 0])
        np.moveaxis(total, axis, -1)[marked] += found
    return total
