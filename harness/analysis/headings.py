"""Find a CSV's header, and say which of our columns each of its headings is."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bimode.tasks.validation import suggest

from ..errors import UsageError
from ..record import COLUMNS
from ..terminal import some

_WITHIN = 100

Headings = Mapping[str, str]
"""For some of our columns, the heading that a table has in its place."""


class HeadingError(UsageError):
    """A table lacks a heading that is needed, or that the user named."""


class Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]
    columns: list[str]
    """Our name for each cell, or nothing."""

    def repeated_by(self, row: list[str]) -> bool:
        return all(_letters(a) == _letters(b) for a, b in zip(row, self.cells, strict=False))

    def advice(self) -> str:
        found = some([cell.strip()[:40] for cell in self.cells if cell.strip()], most=40)
        return f"Line {self.line} has: {found}. Say which is which with --column NAME=THEIRS."


def _letters(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.lower()) or heading.strip()


_OURS = {_letters(column): column for column in COLUMNS}


def parse_headings(options: Iterable[str]) -> Headings:
    """Each option is `NAME=THEIRS`."""
    headings: dict[str, str] = {}
    for option in options:
        name, _, theirs = (part.strip() for part in option.partition("="))
        if not (name and theirs):
            raise UsageError(f"--column {option}: write our name and then theirs, as in arm=condition.")
        if (column := _OURS.get(_letters(name))) is None:
            advice = suggest(name, COLUMNS, len(COLUMNS))
            raise UsageError(f"--column {option}: bimode has no column {name}. Ours comes first. {advice}")
        if column in headings or _letters(theirs) in map(_letters, headings.values()):
            raise UsageError(f"--column {option}: {column} or {theirs} is named twice. Name each once.")
        headings[column] = theirs
    return headings


def find_header(path: Path, text: str, headings: Headings) -> Header:
    """The first line with a task and an arm."""
    closest = None
    for header in _candidates(text, headings):
        if {"task", "arm"} <= set(header.columns):
            place = f"{path}, line {header.line}"
            if twice := [name for name in header.columns if name and header.columns.count(name) > 1]:
                raise UsageError(f"{place}: two columns are named {twice[0]}. Remove one.")
            if absent := [theirs for name, theirs in headings.items() if name not in header.columns]:
                raise HeadingError(f"{path} has no column {absent[0]}. {header.advice()}")
            return header
        closest = max(closest or header, header, key=_likeness)
    task, arm = (headings.get(name, name) for name in ("task", "arm"))
    advice = closest.advice() if closest else "A CSV needs those two and one metric, such as rounds."
    raise HeadingError(
        f"{path} has no header with the columns {task} and {arm} in its first {_WITHIN} lines. {advice}"
    )


def _likeness(header: Header) -> int:
    """A header has more cells that are words than a title or a row has."""
    return sum(cell.strip()[:1].isalpha() for cell in header.cells)


def _candidates(text: str, headings: Headings) -> Iterator[Header]:
    names = {letters: name for letters, name in _OURS.items() if name not in headings}
    names |= {_letters(theirs): name for name, theirs in headings.items()}
    for number, line in enumerate(islice(io.StringIO(text, newline=""), _WITHIN), 1):
        for delimiter in ",;\t|":
            if delimiter in line:
                cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
                yield Header(number, delimiter, cells, [names.get(_letters(cell), "") for cell in cells])
