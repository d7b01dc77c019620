"""Write tables as CSV that a spreadsheet opens without changing or running any of their text."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ._staging import staged

# Text that a spreadsheet would take for a formula, a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"\s*[=+\-@].*|[\t\r].*|[\d\s.,:/%-]*\d[\d\s.,:/%-]*(e[+-]?\d+)?|true|false"
    r"|(jan|feb|mar|march|apr|april|may|jun|june|jul|july|aug|sep|sept|oct|nov|dec)[ -]?\d+",
    re.IGNORECASE | re.DOTALL,
)


def write_table(path: str | os.PathLike[str], table: Mapping[str, Any], *, overwrite: bool = False) -> None:
    """Write columns, such as those of `skregion.measure`, as CSV in UTF-8.

    Text that a spreadsheet would take for a formula, a number or a date is written after an apostrophe. If any text is
    not ASCII, the file begins with a byte order mark, without which Excel would misread it.

    Parameters
    ----------
    path : path-like
        The file to write.
    table : dict of 1-D arrays
        The columns by name. None leaves a cell empty.
    overwrite : bool
        Whether an existing file may be replaced.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(f"{folder}/regions.csv", {"label": [1, 2], "mean": [0.5, 7.25]})
    ...     pathlib.Path(folder, "regions.csv").read_text().split()
    ['label,mean', '1,0.5', '2,7.25']
    """
    columns = [column.tolist() if isinstance(column, np.ndarray) else list(column) for column in table.values()]
    words = {cell for column in (table, *columns) for cell in set(column) if isinstance(cell, str)}
    guarded = {word: f"'{word}" for word in words if _NOT_TEXT.fullmatch(word)}
    names, *columns = ([guarded.get(cell, cell) for cell in each] if guarded else each for each in (table, *columns))
    encoding = "utf-8" if all(word.isascii() for word in words) else "utf-8-sig"
    # In many languages a spreadsheet also splits cells at semicolons, unless they are quoted.
    quoting: Any = csv.QUOTE_NONNUMERIC if any(";" in word or "\t" in word for word in words) else csv.QUOTE_MINIMAL
    with (
        staged(Path(path), overwrite) as draft,
        draft.open("w", newline="", encoding=encoding, errors="backslashreplace") as stream,
    ):
        writer = csv.writer(stream, quoting=quoting)
        writer.writerow(names)
        writer.writerows(zip(*columns, strict=True))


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
