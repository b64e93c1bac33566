"""Format a value as a CSV cell, and parse a cell however a spreadsheet program has formatted it."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import Any, get_args

import pandas as pd

from ..metrics import COUNTS, LABELS, RATES
from ..record import LARGEST, Source, Status
from ..terminal import printable
from .dialect import CACHE_WRITES

NUMBERS = (*LABELS, CACHE_WRITES)
_KEYS = ("seed", "repeat", "replay_of")
_CHOICES = {"source": get_args(Source), "status": get_args(Status), "token_source": ("provider", "estimated")}
# A spreadsheet that is set to split on semicolons or tabs starts a new cell after one.
_CELL_START, _FORMULA = r"(?:^|(?<=[;\t\r\n]))", r"(?=['\" ]*[=+\-@＝＋－＠\t\r])"
_FORMULA_START, _GUARD = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")
_STATUSES = dict.fromkeys(("ok", "complete", "completed", "finished"), "done")
_STATUSES |= dict.fromkeys(("timeout", "timed out", "timed_out", "max_steps", "max_turns"), "limit")
_TRUTH_VALUES = dict.fromkeys(("true", "yes", "y", "pass", "passed", "wahr", "vrai", "verdadero"), 1.0)
_TRUTH_VALUES |= dict.fromkeys(("false", "no", "n", "fail", "failed", "falsch", "faux", "falso"), 0.0)
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_DECORATION = re.compile(r"[\s'’$]|usd")
_AMBIGUOUS_NUMBER = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\+?\d{1,3}(_\d{2,3})*_\d{3}(\.\d*)?")
_OTHER_MARK = {".": ",", ",": "."}


def write_cell(value: Any) -> str:
    """Format a value for a CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(value, str):
        return _FORMULA_START.sub("'", printable(value))
    if pd.isna(value):
        return ""
    return str(int(value)) if value == int(value) else repr(float(value))


def read_cell(name: str, cell: str, mark: str | None, delimiter: str) -> Any:
    """Parse a cell of the column `name`, where `mark` is the decimal mark if it is known.

    The message of a ValueError is written to follow the cell's text, as in "'x' is not a number".
    """
    if name in _KEYS and re.fullmatch(r"-?\d{1,18}", cell):
        return int(cell)
    if name in NUMBERS or name in _KEYS:
        cell = unicodedata.normalize("NFKC", cell)
        whole = name in (*COUNTS, *_KEYS, CACHE_WRITES)
        number = _read_number(name, cell, mark, delimiter=delimiter, whole=whole)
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
    if name == "status":
        cell = _STATUSES.get(cell.lower(), cell)
    if name in _CHOICES and cell.lower() not in _CHOICES[name]:
        raise ValueError(f"must be one of {', '.join(_CHOICES[name])}. {_mapping_advice(name)}")
    if name in _CHOICES or name == "flags":
        return cell.lower()
    return _GUARD.sub("", cell)


def _mapping_advice(name: str) -> str:
    return f"Say what it means with --value {name}:OURS=THEIRS"


def _is_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY


def decimal_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that these cells use, or None if they do not show it or disagree."""
    proven = set()
    for cell in cells:
        if "." in cell or "," in cell:
            text = _DECORATION.sub("", cell.lower())
            last = text[max(text.rfind("."), text.rfind(","))]
            if not _AMBIGUOUS_NUMBER.fullmatch(text):
                proven.add(_OTHER_MARK[last] if text.count(last) > 1 else last)
    return proven.pop() if len(proven) == 1 else None


def _read_number(name: str, cell: str, mark: str | None, *, delimiter: str, whole: bool) -> float | None:
    """Parse a number that may have a currency sign, thousands separators or a percent sign."""
    if _is_empty(cell):
        return None
    text, rate = _DECORATION.sub("", cell.lower()), name in RATES
    if rate and text in _TRUTH_VALUES:
        return _TRUTH_VALUES[text]
    scale = 100 if rate and text.endswith("%") else 1
    text = text.removesuffix("%") if rate else text
    if "." in text or "," in text:
        mark = decimal_mark([text]) or mark or _likely_mark(text, delimiter, whole)
        text = text.replace(_OTHER_MARK[mark], "_").replace(mark, ".")
    try:
        value = float(text) / scale
    except ValueError:
        value = math.nan
    if math.isnan(value) or ("_" in text and not _GROUPED.fullmatch(text)):
        advice = _mapping_advice(name) if rate else "Correct it, or leave the cell empty if it is unknown"
        raise ValueError(f"is not a number. {advice}")
    if not 0 <= value <= (1 if rate else LARGEST):
        raise ValueError(f"is out of range: it must be from 0 to {'1' if rate else '1e15'}")
    return value


def _likely_mark(text: str, delimiter: str, whole: bool) -> str:
    """Choose the decimal mark of a number such as 1.234, when nothing else in the file shows it.

    Raises ValueError unless the delimiter or the kind of column makes one reading clearly the usual one.
    """
    seen = text[-4]
    if (delimiter, seen) == (",", "."):
        return seen
    if whole and not text.endswith("000"):
        return _OTHER_MARK[seen]
    if not whole and (delimiter, seen) == (";", ","):
        return seen
    raise ValueError(
        f"is ambiguous: {seen!r} could mark decimals or thousands. Save it without thousands separators, "
        "or with another number of decimals"
    )
