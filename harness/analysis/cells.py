"""Read the numbers in a spreadsheet's cells, whichever marks it uses for decimals and thousands."""

import math
import re
from collections.abc import Iterable

_WORDS = dict.fromkeys(("true", "yes", "y", "pass", "passed", "wahr", "vrai", "verdadero"), 1.0)
_WORDS |= dict.fromkeys(("false", "no", "n", "fail", "failed", "falsch", "faux", "falso"), 0.0)
_EMPTY = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"}
_DECORATION = re.compile(r"[\s'’$]|usd")
_EITHER_WAY = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"\+?\d{1,3}(_\d{2,3})*_\d{3}(\.\d*)?")
_OTHER = {".": ",", ",": "."}


def is_empty(cell: str) -> bool:
    return cell.lower() in _EMPTY


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that these cells prove, if they prove exactly one."""
    proven = set()
    for cell in cells:
        if "." in cell or "," in cell:
            text = _DECORATION.sub("", cell.lower())
            last = text[max(text.rfind("."), text.rfind(","))]
            if not _EITHER_WAY.fullmatch(text):
                proven.add(_OTHER[last] if text.count(last) > 1 else last)
    return proven.pop() if len(proven) == 1 else None


def read_number(cell: str, mark: str | None, *, delimiter: str, whole: bool, rate: bool) -> float | None:
    """`mark` is the decimal mark, where known. A ValueError completes the sentence "<cell> ..."."""
    if is_empty(cell):
        return None
    text = _DECORATION.sub("", cell.lower())
    if rate and text in _WORDS:
        return _WORDS[text]
    scale = 100 if rate and text.endswith("%") else 1
    text = text.removesuffix("%") if rate else text
    if "." in text or "," in text:
        mark = decimal_mark([text]) or mark or _likely_mark(text, delimiter, whole)
        text = text.replace(_OTHER[mark], "_").replace(mark, ".")
    try:
        value = float(text) / scale
    except ValueError:
        value = math.nan
    if math.isnan(value) or ("_" in text and not _GROUPED.fullmatch(text)):
        raise ValueError("is not a number. Correct it, or leave the cell empty if it is unknown")
    if not 0 <= value <= (1 if rate else 1e15):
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
