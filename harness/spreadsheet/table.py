"""Format a table of episodes as the text of episodes.csv, and read any tool's table from CSV or JSON."""

import csv
import io
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bimode.base.errors import UsageError
from bimode.base.nesting import TOO_DEEP, is_too_deep
from bimode.base.text import decode, read_bytes

from ..metrics import LABELS
from ..record import COLUMNS
from .cells import NUMBERS, decimal_mark, read_cell, write_cell
from .dialect import CACHE_WRITES, Dialect
from .headings import Header, find_header

MAX_BYTES = 100 * 2**20
MAX_JSON_KEYS = 10_000
SUFFIXES = (".csv", ".jsonl", ".ndjson")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BUNDLED_ARM = re.compile(r"(heredoc|repl|commands)(-.*)?")

Row = dict[str, Any]
Cells = dict[str, list[str]]
"""The text of each cell, by our name for its column."""


def write_csv(table: pd.DataFrame) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows(map(write_cell, row) for row in table[list(COLUMNS)].itertuples(index=False))
    return text.getvalue()


def read_table(path: Path, dialect: Dialect) -> list[Row]:
    """Return the rows of a table, with the columns that bimode knows. Other columns are ignored."""
    text = _decode(path, dialect.encoding)
    is_json = path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*(\[\s*)?\{\s*"', text)
    read = _read_json if is_json else _read_csv
    header, lines, cells = read(path, text, dialect)
    file_mark = decimal_mark(cell for name in cells if name in NUMBERS for cell in cells[name])
    columns: dict[str, list[Any]] = {}
    for name, column in cells.items():
        mark = (decimal_mark(column) if name in NUMBERS else None) or file_mark
        scale = dialect.scale(name, header.cells[header.columns.index(name)])
        values = {}
        for cell in dict.fromkeys(column):
            try:
                value = read_cell(
                    name, dialect.values.get((name, cell.lower()), cell), mark, header.delimiter
                )
            except ValueError as error:
                line = lines[column.index(cell)]
                raise UsageError(f"{path}, line {line}: {name} {cell[:60]!r} {error}.") from None
            values[cell] = value * scale if value and scale != 1 else value
        columns[name] = [values[cell] for cell in column]
    for name in {"task", "arm", "model", "agent"} & columns.keys():
        columns[name] = _one_spelling(columns[name])
    measured = any(value is not None for name in columns if name in LABELS for value in columns[name])
    if not measured and "error" not in columns.get("status", []):
        needed = ", ".join(LABELS)
        raise UsageError(f"{path} has no values for any metric. It needs one of: {needed}. {header.advice()}")
    records = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    _refuse_duplicates(path, records, lines)
    for line, record in zip(lines, records, strict=True):
        if dialect.input_excludes_cache:
            _add_cache_to_input(record)
        _refuse_more_cache_than_input(record, f"{path}, line {line}")
    return records


def _decode(path: Path, encoding: str | None) -> str:
    data = read_bytes(path, MAX_BYTES)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    try:
        text = decode(data, encoding=encoding)
    except LookupError:
        raise UsageError(f"--encoding {encoding}: there is no such encoding. Try cp1252.") from None
    except UnicodeError as error:
        raise UsageError(
            f"{path} is not {encoding or 'UTF-8'} text ({error}). Save it as UTF-8, or name its encoding: "
            "--encoding cp1252 for Windows in western Europe and the Americas, cp1251 for Cyrillic."
        ) from None
    return unicodedata.normalize("NFC", text).rstrip("\x1a\0").replace("\ufeff", "")


def _read_json(path: Path, text: str, dialect: Dialect) -> tuple[Header, list[int], Cells]:
    """Read one JSON object a line, or a JSON list of objects. In a list, positions serve as line numbers."""
    numbered: list[tuple[int, Any]]
    if text.lstrip().startswith("["):
        numbered = list(enumerate(_parse_json(path, text, 1), 1))
    else:
        lines = enumerate(text.split("\n"), 1)
        numbered = [(number, _parse_json(path, line, number)) for number, line in lines if line.strip()]
    if not numbered:
        raise UsageError(f"{path} has no episodes.")
    for number, value in numbered:
        if not isinstance(value, dict):
            raise UsageError(f"{path}, line {number}: not a JSON object. Give one object for each episode.")
    rows = [dict(_flattened(value)) for _, value in numbered]
    keys = list(dict.fromkeys(key for row in rows for key in row))
    if len(keys) > MAX_JSON_KEYS:
        raise UsageError(f"{path} has more than {MAX_JSON_KEYS:,} different keys, which is the limit.")
    header = Header.of(numbered[0][0], ",", keys, dialect)
    header.check(path, dialect)
    named = zip(header.columns, keys, strict=True)
    cells = {name: [row.get(key, "") for row in rows] for name, key in named if name}
    return header, [number for number, _ in numbered], cells


def _parse_json(path: Path, text: str, line: int) -> Any:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}"
        raise UsageError(f"{place}: not JSON: {error.msg}. Give one JSON object a line.") from None
    except ValueError as error:
        raise UsageError(f"{path}, line {line}: {error}") from None
    except RecursionError:
        raise UsageError(f"{path}, line {line}: {TOO_DEEP}.") from None
    if is_too_deep(value):
        raise UsageError(f"{path}, line {line}: {TOO_DEEP}.")
    return value


def _flattened(data: Row, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value as the text of a cell.

    A nested value gets a dotted key, such as `usage.input_tokens`.
    """
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            text = " ".join(map(str, value)) if isinstance(value, list) else str(value)
            # JSON can hold a lone surrogate, which cannot be written to a file.
            yield prefix + key, "" if value is None else text.strip().encode(errors="replace").decode()


def _read_csv(path: Path, text: str, dialect: Dialect) -> tuple[Header, list[int], Cells]:
    header = find_header(path, text, dialect)
    start, delimiter, width = header.line, header.delimiter, len(header.cells)
    source = islice(io.StringIO(text, newline=""), start, None)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    lines, rows = [], []
    try:
        for raw in reader:
            row = [cell.strip() for cell in raw] + [""] * (width - len(raw))
            if not any(row) or (row[0].startswith(("#", "```")) and not any(row[1:])):
                continue
            if header.repeated_by(row):
                continue
            if any(row[width:]):
                raise UsageError(
                    f"{path}, line {start + reader.line_num}: {len(row)} cells under {width} headings. "
                    f"Put quotes round any value that holds {delimiter!r}."
                )
            lines.append(start + reader.line_num)
            rows.append(row)
    except csv.Error as error:
        raise UsageError(f"{path}, line {start + reader.line_num}: {error}. Is a quote unclosed?") from error
    if not rows:
        raise UsageError(f"{path} has a header but no episodes.")
    return header, lines, {name: [row[i] for row in rows] for i, name in enumerate(header.columns) if name}


def _one_spelling(names: list[str | None]) -> list[str | None]:
    """Give names that differ only in letter case, width or a final full stop their commonest spelling.

    A name that looks like a bundled arm's is always put in lower case.
    """
    uses = Counter(name for name in names if name)
    plain = {name: unicodedata.normalize("NFKC", name).lower().removesuffix(".") for name in uses}
    spelling: dict[str, str] = {}
    for name in sorted(uses, key=lambda name: (uses[name], name == plain[name], name)):
        spelling[plain[name]] = plain[name] if _BUNDLED_ARM.fullmatch(plain[name]) else name
    return [spelling[plain[name]] if name else None for name in names]


def _refuse_duplicates(path: Path, records: list[Row], lines: list[int]) -> None:
    """Raise UsageError if two rows are the same episode, which would count as more evidence."""
    seen: dict[tuple[Any, ...], int] = {}
    for line, record in zip(lines, records, strict=True):
        if record.get("repeat") is not None and record.get("status") != "error":
            key = tuple(
                record.get(name) for name in ("task", "seed", "repeat", "arm", "agent", "model", "player")
            )
            if seen.setdefault(key, line) != line:
                raise UsageError(
                    f"{path}, lines {seen[key]} and {line}: the same task, seed, repeat, arm and player. "
                    "Remove one, or give it another repeat or player."
                )


def _add_cache_to_input(record: Row) -> None:
    if record.get("input_tokens") is None:
        return
    record["input_tokens"] += (record.get("cached_tokens") or 0) + (record.get(CACHE_WRITES) or 0)
    record["tokens"] = None  # It may exclude the cache too, so it is worked out from its parts.


def _refuse_more_cache_than_input(record: Row, place: str) -> None:
    cache = (record.get("cached_tokens") or 0) + (record.get(CACHE_WRITES) or 0)
    for whole in ("input_tokens", "tokens"):
        if record.get(whole) is not None and record[whole] < cache:
            raise UsageError(
                f"{place}: {whole} is {record[whole]:,.0f}, less than the {cache:,.0f} cached tokens "
                "that are a part of it. If input_tokens leaves out the cache, as Anthropic's does, add "
                f"--input-excludes-cache, and name any cache writes with --column {CACHE_WRITES}=THEIRS."
            )
