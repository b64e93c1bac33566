"""Write episodes.csv, and read it back after a spreadsheet has had its way with it."""

import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from bimode.tasks import SuiteError
from bimode.tasks.text import decode, read_bytes

from ..errors import UsageError
from ..record import COLUMNS, LARGEST, Source, Status
from .headings import Header, Headings, find_header
from .metrics import COUNTS, LABELS, RATES

MAX_BYTES = 100 * 2**20
_KEYS = ("seed", "repeat", "replay_of")
_CHOICES = {"source": get_args(Source), "status": get_args(Status), "token_source": ("provider", "estimated")}
# A spreadsheet that is set to split on semicolons or tabs starts a new cell after one.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"(?=['\" ]*[=+\-@＝＋－＠\t\r])"
_FORMULA_START, _GUARD = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_BUNDLED_ARM = re.compile(r"(heredoc|repl|commands)(-.*)?")
_WORDS = dict.fromkeys(("true", "yes", "y", "pass", "passed", "wahr", "vrai", "verdadero"), 1.0)
_WORDS |= dict.fromkeys(("false", "no", "n", "fail", "failed", "falsch", "faux", "falso"), 0.0)
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_DECORATION = re.compile(r"[\s'’$]|usd")
_EITHER_WAY = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\+?\d{1,3}(_\d{2,3})*_\d{3}(\.\d*)?")
_OTHER = {".": ",", ",": "."}


def write_csv(table: pd.DataFrame) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, row) for row in table[list(COLUMNS)].itertuples(index=False))
    return text.getvalue()


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return _FORMULA_START.sub("'", value)
    if pd.isna(value):
        return ""
    return str(int(value)) if value == int(value) else repr(float(value))


def read_csv(path: Path, headings: Headings) -> list[dict[str, Any]]:
    """The rows of a CSV, with the columns that bimode knows. Other columns are ignored."""
    text = _decode(path)
    header = find_header(path, text, headings)
    lines, rows = _body(path, text, header)
    cells = {name: [row[i] for row in rows] for i, name in enumerate(header.columns) if name}
    file_mark = _decimal_mark(cell for name in cells if name in LABELS for cell in cells[name])
    columns: dict[str, list[Any]] = {}
    for name, column in cells.items():
        mark = (_decimal_mark(column) if name in LABELS else None) or file_mark
        values = {}
        for cell in dict.fromkeys(column):
            try:
                values[cell] = _value(name, cell, mark, header.delimiter)
            except ValueError as error:
                line = lines[column.index(cell)]
                raise UsageError(f"{path}, line {line}: {name} {cell[:60]!r} {error}.") from None
        columns[name] = [values[cell] for cell in column]
    for name in {"task", "arm", "model", "agent"} & columns.keys():
        columns[name] = _one_spelling(columns[name])
    measured = any(value is not None for name in columns if name in LABELS for value in columns[name])
    if not measured and "error" not in columns.get("status", []):
        needed = ", ".join(LABELS)
        raise UsageError(f"{path} has no values for any metric. It needs one of: {needed}. {header.advice()}")
    records = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    _refuse_twins(path, records, lines)
    return records


def _decode(path: Path) -> str:
    try:
        data = read_bytes(path, MAX_BYTES)
    except SuiteError as error:
        raise UsageError(str(error)) from error
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UsageError(f"{path} is a workbook or an archive. Save the sheet as CSV.")
    try:
        text = decode(data)
    except UnicodeDecodeError:  # What Excel's plain "CSV" is in western Windows.
        text = decode(data, "replace", "cp1252")
    return unicodedata.normalize("NFC", text).rstrip("\x1a\0").replace("\ufeff", "")


def _body(path: Path, text: str, header: Header) -> tuple[list[int], list[list[str]]]:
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
    return lines, rows


def _value(name: str, cell: str, mark: str | None, delimiter: str) -> Any:
    if name in _KEYS and re.fullmatch(r"-?\d{1,18}", cell):
        return int(cell)
    if name in LABELS or name in _KEYS:
        cell = unicodedata.normalize("NFKC", cell)
        whole = name in COUNTS or name in _KEYS
        number = _read_number(cell, mark, delimiter=delimiter, whole=whole, rate=name in RATES)
        if number is None or name not in (*_KEYS, "success"):
            return number
        if not number.is_integer():
            raise ValueError("must be 1, 0, TRUE or FALSE" if name == "success" else "must be a whole number")
        return int(number)
    if name in ("task", "arm"):
        if not cell:
            raise ValueError("is empty. Every row needs a task and an arm; remove totals and footnotes")
    elif _is_empty(cell):
        return None
    if name in _CHOICES and cell.lower() not in _CHOICES[name]:
        raise ValueError(f"must be one of {', '.join(_CHOICES[name])}")
    if name in _CHOICES or name == "flags":
        return cell.lower()
    return _GUARD.sub("", cell)


def _one_spelling(names: list[str | None]) -> list[str | None]:
    """Names that differ only in letter case, width or a closing full stop take the commonest spelling."""
    uses = Counter(name for name in names if name)
    plain = {name: unicodedata.normalize("NFKC", name).lower().removesuffix(".") for name in uses}
    spelling: dict[str, str] = {}
    for name in sorted(uses, key=lambda name: (uses[name], name == plain[name], name)):
        spelling[plain[name]] = plain[name] if _BUNDLED_ARM.fullmatch(plain[name]) else name
    return [spelling[plain[name]] if name else None for name in names]


def _refuse_twins(path: Path, records: list[dict[str, Any]], lines: list[int]) -> None:
    """A row pasted twice would pass for more evidence."""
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


def _is_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY


def _decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove exactly one."""
    proven = set()
    for cell in cells:
        if "." in cell or "," in cell:
            text = _DECORATION.sub("", cell.lower())
            last = text[max(text.rfind("."), text.rfind(","))]
            if not _EITHER_WAY.fullmatch(text):
                proven.add(_OTHER[last] if text.count(last) > 1 else last)
    return proven.pop() if len(proven) == 1 else None


def _read_number(cell: str, mark: str | None, *, delimiter: str, whole: bool, rate: bool) -> float | None:
    """`mark` is the decimal mark, where known. A ValueError completes the sentence "<cell> ..."."""
    if _is_empty(cell):
        return None
    text = _DECORATION.sub("", cell.lower())
    if rate and text in _WORDS:
        return _WORDS[text]
    scale = 100 if rate and text.endswith("%") else 1
    text = text.removesuffix("%") if rate else text
    if "." in text or "," in text:
        mark = _decimal_mark([text]) or mark or _likely_mark(text, delimiter, whole)
        text = text.replace(_OTHER[mark], "_").replace(mark, ".")
    try:
        value = float(text) / scale
    except ValueError:
        value = math.nan
    if math.isnan(value) or ("_" in text and not _GROUPED.fullmatch(text)):
        raise ValueError("is not a number. Correct it, or leave the cell empty if it is unknown")
    if not 0 <= value <= (1 if rate else LARGEST):
        raise ValueError(f"is out of range: it must be from 0 to {'1' if rate else '1e15'}")
    return value


def _likely_mark(text: str, delimiter: str, whole: bool) -> str:
    """For a number such as 1.234 in a file that proves nothing: decide only where custom is firm."""
    seen = text[-4]
    if (delimiter, seen) == (",", "."):
        return seen
    if whole and not text.endswith("000"):
        return _OTHER[seen]
    if not whole and (delimiter, seen) == (";", ","):
        return seen
    raise ValueError(
        f"is ambiguous: {seen!r} could mark decimals or thousands. Save it without thousands separators, "
        "or with another number of decimals"
    )
