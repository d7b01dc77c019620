"""Write tables as CSV that a spreadsheet opens without changing or running any of their text."""

import csv
import io
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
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
    write_text(Path(path), [format_rows(zip(table)), format_rows(table.values())], overwrite)


def as_cell(word: str) -> str:
    """Return what a table holds for `word`."""
    return (f"'{word}" if _NOT_TEXT.fullmatch(word) else word).encode(errors="backslashreplace").decode()


def format_rows(columns: Iterable[Any], guard: Callable[[str], str] = as_cell) -> str:
    """Return the lines that hold these columns."""
    lists = [column.tolist() if isinstance(column, np.ndarray) else list(column) for column in columns]
    words = {cell: guard(cell) for column in lists for cell in set(column) if isinstance(cell, str)}
    if any(word != cell for word, cell in words.items()):
        lists = [[words.get(cell, cell) for cell in column] for column in lists]
    # In many languages a spreadsheet also splits cells at semicolons, unless they are quoted.
    quoting: Any = csv.QUOTE_NONNUMERIC if any(";" in word or "\t" in word for word in words) else csv.QUOTE_MINIMAL
    csv.writer(stream := io.StringIO(newline=""), quoting=quoting).writerows(zip(*lists, strict=True))
    return stream.getvalue()


def write_text(path: Path, parts: Sequence[str], overwrite: bool) -> None:
    """Write the formatted parts of a table, all or none."""
    encoding = "utf-8" if all(part.isascii() for part in parts) else "utf-8-sig"
    with staged(path, overwrite) as draft, draft.open("w", newline="", encoding=encoding) as stream:
        stream.writelines(parts)
