"""Print text and tables, and write them as Markdown.

Escape codes and markup in the text are made harmless.
"""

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
from tabulate import tabulate

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]<>|~#&!$]")
_PIPED_WIDTH = 120


class TextTable(NamedTuple):
    """A table of strings. In the HTML report, the lines of a cell after its first are shown in small type."""

    header: list[str]
    rows: list[list[str]]


def printable(text: str) -> str:
    """Replace control characters with their escaped spelling, so that a terminal does not act on them."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def join_first(names: Sequence[str], separator: str = ", ", limit: int = 10) -> str:
    """Join the first `limit` names, and say how many more there are."""
    shown = list(names[:limit])
    if len(names) > limit:
        shown.append(f"and {len(names) - limit:,} more")
    return separator.join(shown)


def note(text: str) -> None:
    """Print to standard error.

    A failure to write is ignored, so that a closed terminal does not end a run.
    """
    with suppress(OSError):
        print(printable(text), file=sys.stderr, flush=True)


def say(text: str, style: str = "", indent: int = 0) -> None:
    """Print a line of results to standard output, in one of Rich's styles."""
    console, line = _console(), Text(printable(text), style)
    if console.is_terminal and indent:
        console.print(Padding.indent(line, indent))
    else:
        console.print(Text(" " * indent) + line, soft_wrap=not console.is_terminal or "/" in text)


def _console() -> Console:
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=_PIPED_WIDTH)


def print_table(grid: TextTable) -> None:
    """Print a table with right-aligned figures. One without a header is printed as an indented list."""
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


def markdown_table(table: TextTable) -> str:
    if not table.rows:
        return ""
    header, *rows = ([markdown_text(cell) for cell in row] for row in (table.header, *table.rows))
    alignment = ["left"] + ["right"] * (len(header) - 1)
    return tabulate(rows, header, tablefmt="pipe", colalign=alignment, disable_numparse=True)
