"""Find a table's header line, and match its headings to our columns."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from bimode.base.errors import UsageError

from ..metrics import METRICS
from ..terminal import join_first
from .dialect import OUR_COLUMNS, Dialect, letters

_MAX_HEADER_LINE = 100
_IN_MILLISECONDS = {letters(name.removesuffix("_s") + "_ms"): name for name in METRICS if name.endswith("_s")}


class HeadingError(UsageError):
    """A table lacks a heading that is needed, or that the user named."""


class Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    columns: list[str]
    """Our column name for each cell, or an empty string if we have no such column."""

    @classmethod
    def of(cls, line: int, delimiter: str, cells: list[str], dialect: Dialect) -> Self:
        present = set(map(letters, cells))
        names = {key: name for key, name in _IN_MILLISECONDS.items() if letters(name) not in present}
        names = {key: name for key, name in (names | OUR_COLUMNS).items() if name not in dialect.headings}
        names |= {letters(theirs): name for name, theirs in dialect.headings.items()}
        return cls(line, delimiter, cells, [names.get(letters(cell), "") for cell in cells])

    def repeated_by(self, row: list[str]) -> bool:
        return all(letters(a) == letters(b) for a, b in zip(row, self.cells, strict=False))

    def advice(self) -> str:
        found = join_first([cell.strip()[:40] for cell in self.cells if cell.strip()], limit=40)
        return f"Line {self.line} has: {found}. Say which is which with --column NAME=THEIRS."

    def check(self, path: Path, dialect: Dialect) -> None:
        if "arm" not in self.columns:
            raise HeadingError(f"{path} has no column {dialect.headings.get('arm', 'arm')}. {self.advice()}")
        if twice := [name for name in self.columns if name and self.columns.count(name) > 1]:
            raise UsageError(f"{path}, line {self.line}: two columns are named {twice[0]}. Remove one.")
        if absent := [theirs for name, theirs in dialect.headings.items() if name not in self.columns]:
            raise HeadingError(f"{path} has no column {absent[0]}. {self.advice()}")


def find_header(path: Path, text: str, dialect: Dialect) -> Header:
    """Return the first line with a task and an arm column, or else the line that looks most like a header."""
    candidates = list(_candidates(text, dialect))
    if not candidates:
        raise HeadingError(
            f"{path} has no header in its first {_MAX_HEADER_LINE} lines. "
            "A table needs the column arm and one metric, such as rounds."
        )
    complete = (header for header in candidates if {"task", "arm"} <= set(header.columns))
    header = next(complete, None) or max(candidates, key=_likeness)
    header.check(path, dialect)
    return header


def _likeness(header: Header) -> tuple[int, int]:
    """Score a line as a header.

    A header has more known columns, and more words, than a title or a data row.
    """
    return sum(map(bool, header.columns)), sum(cell.strip()[:1].isalpha() for cell in header.cells)


def _candidates(text: str, dialect: Dialect) -> Iterator[Header]:
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _MAX_HEADER_LINE), 1):
        for delimiter in ",;\t|":
            if delimiter in line:
                cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
                yield Header.of(number, delimiter, cells, dialect)
