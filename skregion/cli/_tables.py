"""The columns of the command's tables: those of `skregion.measure`, in the file's own units and names."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import skregion

from ..io import Calibration, ImageFile
from ..io._calibration import parse_crs
from ..io._pieces import true_areas
from ._inputs import with_channels

Table = dict[str, Any]

# A column whose name ends in the number of a channel, or of two.
_BY_CHANNEL = re.compile(r"(covariance-\d+|mean|deviation|sum|median|intensity_\w+|\w+_weighted[\w-]*)-(\d+)")


def scale(file: ImageFile) -> tuple[tuple[float, ...] | None, str]:
    """Return the steps that the tables are measured in, and their unit."""
    ground = file.calibration.on_ground(file.shape)
    steps = ground.steps(file.spatial_axes)
    return steps, ground.unit if steps else "pixel"


def tabulate(file: ImageFile, labels: Any, image: Any, **extras: Any) -> Table:
    """Measure one frame of `file`, with the `extras` of `skregion.measure`."""
    steps, unit = scale(file)
    table = skregion.measure(labels, **with_channels(image), spacing=steps, **extras)
    # The product of the steps is a pixel's area only on a grid that is neither sheared nor curved.
    areas = true_areas(labels, table, file.calibration)
    if not np.allclose(ratio := areas / table["area"], 1, rtol=1e-9, atol=0):
        table |= {name: column * ratio for name, column in table.items() if name.startswith("area")}
        table["equivalent_diameter_area"] *= ratio ** (1 / labels.ndim)
    return table | _on_map(table, file.calibration, steps or (1,) * labels.ndim) | {"unit": _repeated(unit, table)}


def _on_map(table: Table, calibration: Calibration, steps: tuple[float, ...]) -> Table:
    if len(steps) < 2 or not (calibration.transform or calibration.gcps):
        return {}
    rows, columns = (table[f"centroid-{axis}"] / steps[axis] for axis in range(len(steps))[-2:])
    x, y = calibration.to_map(rows, columns) if len(rows) else (rows, columns)
    return {"map_x": np.asarray(x), "map_y": np.asarray(y), "crs": _repeated(_crs_name(calibration.crs), table)}


@functools.cache
def _crs_name(crs: str) -> str:
    """A code such as EPSG:32633 if there is one, or else PROJ's line."""
    if not crs:
        return ""
    code = parse_crs(crs).to_authority()
    return ":".join(code) if code else parse_crs(crs).to_proj4().replace("+", "")


def _repeated(word: str, table: Table) -> Any:
    return np.full(len(table["label"]), word, object)


def join_tables(tables: Sequence[Mapping[str, Any]], **keys: Sequence[Any]) -> dict[str, Any]:
    """Stack tables, after columns that hold one of `keys` for each. A column that a table lacks is None in its rows."""
    counts = [len(table["label"]) for table in tables]
    joined = {
        name: np.repeat(np.array(values, int if isinstance(values, range) else object), counts)
        for name, values in keys.items()
    }
    for name in dict.fromkeys(name for table in tables for name in table):
        parts = [table[name] if name in table else np.full(n, None) for table, n in zip(tables, counts, strict=True)]
        joined[name] = np.concatenate(parts)
    return joined


def with_fractions(table: Table, fractions: Table) -> Table:
    """Add the columns of `fractions`, and an empty row for each of its classes that `table` lacks."""
    if not np.isin(table["label"], fractions["label"]).all():
        raise ValueError("its stored labels have other classes than this run's fit; delete them, or leave out --resume")
    lacking = np.setdiff1d(fractions["label"], table["label"])
    if len(lacking):
        rows = {"label": lacking, "size": 0 * lacking, "area": 0.0 * lacking}
        table = join_tables([table, rows | {"unit": _repeated(table["unit"][0], rows)}])
        order = np.argsort(table["label"])
        table = {name: column[order] for name, column in table.items()}
    return table | fractions


def present(table: Table) -> Table:
    """Return the rows that have pixels, with numbers in columns of their own types again."""
    kept = table["size"] > 0
    return table if kept.all() else {name: np.array(column[kept].tolist()) for name, column in table.items()}


def unit_last(table: Table) -> Table:
    """Move the column ``unit`` to the end."""
    return dict(sorted(table.items(), key=lambda item: item[0] == "unit"))


def by_name(table: Table, file: ImageFile) -> Table:
    """Put the channels' names, if they have any, in place of their numbers."""
    names = file.channel_names if file.n_channels > 1 else ()

    def rename(column: str) -> str:
        if not (names and (match := _BY_CHANNEL.fullmatch(column))):
            return column
        start = re.sub(r"(?<=covariance-)\d+", lambda number: names[int(number[0])], match[1])
        return f"{start}-{names[int(match[2])]}"

    return {rename(name): column for name, column in table.items()}


def by_number_and_name(table: Table, file: ImageFile) -> Table:
    """Return the columns that number the channels, and then the named ones."""
    named = {name: column for name, column in by_name(table, file).items() if not name.startswith("covariance")}
    return unit_last(table | named)
