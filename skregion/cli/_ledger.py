"""The tables of a whole batch, which are kept on disk as it goes, so that they outlive any interruption."""

import collections
import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..io._table import as_cell, format_rows, write_text


class Rows(NamedTuple):
    """One input's part of a table."""

    columns: tuple[str, ...]
    text: str

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> Rows:
        """Format a table whose first columns are ``file`` and ``frame``."""
        return cls(tuple(map(as_cell, table)), format_rows(table.values()))

    def under(self, columns: tuple[str, ...]) -> str:
        """Return the text for a header that has more columns."""
        if columns == self.columns:
            return self.text
        rows = list(csv.DictReader(io.StringIO(self.text, newline=""), self.columns))
        return format_rows(([row.get(name) for row in rows] for name in columns), guard=str)


class Ledger:
    """A CSV file to which each input's rows are appended when it is finished, and which is sorted at the end.

    Its first columns are ``file``, ``frame`` and `column`, and its rows follow the order of `inputs`.
    """

    def __init__(self, path: Path, inputs: Iterable[Path], column: str, *, resume: bool, overwrite: bool) -> None:
        self.path, self._overwrite = path, overwrite
        self._order = {_key(source): position for position, source in enumerate(inputs)}
        self._rows: dict[str, Rows] = {}  # in the file's order
        self._columns: tuple[str, ...] = ()  # the file's header; empty until this run has written it
        self._ascii = True
        if resume and path.exists():
            self._read(column)
            self._overwrite = True

    def __contains__(self, source: Path) -> bool:
        return _key(source) in self._rows

    def add(self, source: Path, rows: Rows) -> None:
        """Put an input's rows on disk."""
        known = self._rows.pop(_key(source), None)
        self._rows[_key(source)] = rows
        # New columns need a new header, and the first letter outside ASCII a byte order mark.
        if known or not set(rows.columns) <= set(self._columns) or (self._ascii and not rows.text.isascii()):
            self._rewrite()
        else:
            with self.path.open("a", newline="", encoding="utf-8") as stream:
                stream.write(rows.under(self._columns))

    def close(self) -> None:
        """Put the rows in the order of the inputs."""
        if list(self._rows) != sorted(self._rows, key=self._order.__getitem__):
            self._rewrite()

    def _rewrite(self) -> None:
        self._rows = dict(sorted(self._rows.items(), key=lambda item: self._order[item[0]]))
        names = dict.fromkeys(name for rows in self._rows.values() for name in rows.columns)
        columns = tuple(sorted(names, key=lambda name: name == "unit"))
        parts = [format_rows(zip(columns)), *(rows.under(columns) for rows in self._rows.values())]
        write_text(self.path, parts, self._overwrite)
        self._columns, self._ascii, self._overwrite = columns, all(map(str.isascii, parts)), True

    def _read(self, column: str) -> None:
        """Take up the rows that an earlier run wrote. Anything else is refused, since it would be lost."""
        remedy = "move it away, and --resume will measure the finished labels again"
        foreign = ValueError(f"{self.path} is not as skregion wrote it; {remedy}")
        lines = io.StringIO(self.path.read_bytes().decode("utf-8-sig", "replace"), newline="").readlines()
        reader = csv.reader(lines)
        try:
            columns = tuple(next(reader, ()))
            ends = [reader.line_num]
            records = []
            for cells in reader:
                records.append((cells, "".join(lines[ends[-1] : reader.line_num])))
                ends.append(reader.line_num)
        except csv.Error:
            raise foreign from None
        if lines and columns[:3] != ("file", "frame", column):
            raise foreign
        records = [(cells, text) for cells, text in records if any(cells)]
        if records and not lines[-1].endswith("\n"):  # the run was killed as it wrote: measure its last inputs again
            cut = {cells[0] for cells, _ in records[-2:]}
            records = [(cells, text) for cells, text in records if cells[0] not in cut]
        if any(len(cells) != len(columns) for cells, _ in records):
            raise foreign
        texts = collections.defaultdict(list)
        for cells, text in records:
            texts[cells[0]].append(text)
        for key, parts in texts.items():
            if key not in self._order:
                raise ValueError(f"{self.path} has rows for {key}, which is not among the inputs; {remedy}")
            self._rows[key] = Rows(columns, "".join(parts))


def _key(source: Path) -> str:
    return as_cell(str(source))
