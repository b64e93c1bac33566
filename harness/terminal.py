"""Show text and tables. Pages and models write some of it, so no escape code or markup takes effect."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~#&!$]")
_PIPED_WIDTH = 120


class Grid(NamedTuple):
    """A table. A cell may have further lines, which are shown as less important."""

    header: list[str]
    rows: list[list[str]]


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], joint: str = ", ", most: int = 10) -> str:
    return joint.join([*names[:most], *[f"and {len(names) - most:,} more"] * (len(names) > most)])


def note(text: str) -> None:
    """To standard error. A closed terminal or pipe must not cost an episode."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def say(text: str, style: str = "", indent: int = 0) -> None:
    console, line = _console(), Text(printable(text), style)
    if console.is_terminal and indent:
        console.print(Padding.indent(line, indent))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=not console.is_terminal or "/" in text)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=_PIPED_WIDTH)


def print_grid(grid: Grid) -> None:
    """Without a header, it is an indented list of names and words. With one, its columns hold figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    if not grid.header:
        table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for index, name in enumerate(grid.header):
        table.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    _console().print(table)


def markdown_text(text: str) -> str:
    # The zero-width space keeps a name from mentioning someone in a pull request.
    return _MARKUP.sub(r"\\\g<0>", printable(text)).replace("@", "@\u200b").replace("\n", "<br>")


def markdown_bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def markdown_grid(grid: Grid) -> str:
    if not grid.rows:
        return ""
    rows = [list(map(markdown_text, row)) for row in (grid.header, *grid.rows)]
    first, *widths = (max(3, *map(len, column)) for column in zip(*rows, strict=True))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    lines = (" | ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in rows)
    return "\n".join(f"| {line} |" for line in lines)
