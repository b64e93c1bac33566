"""Read an agent's answer in any reasonable spelling, without giving credit to one that hedges."""

import ast
import json
import math
import re
import unicodedata
from collections.abc import Mapping

MAX_CHARACTERS = 20_000
"""Only the end of a longer answer is read. Real ones have a few hundred characters."""

_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_FIGURE = re.compile(rf"(?<![\w.])(-?)\$?({_NUMBER})(?:([km])\b)?", re.IGNORECASE)
_MONEY = re.compile(rf"(?:\$|USD)\s*({_NUMBER})|(?<![\d,.])({_NUMBER})\s*(?:USD|dollars)", re.IGNORECASE)
_SCALES = {"": 1, "k": 1_000, "m": 1_000_000}
_MAX_DEPTH = 20
_MAX_OPENINGS = 500


def read_json(answer: str) -> object:
    """The last JSON object or list in `answer`, bare, fenced or amid prose; else None.

    Python's spelling (single quotes, trailing commas) is read too. An object wins over a list, which in
    prose is often just a footnote mark.
    """
    text = answer[-MAX_CHARACTERS:]
    found: list[object] = []
    end = 0
    for opening in list(re.finditer(r"[\[{]", text))[-_MAX_OPENINGS:]:
        if opening.start() >= end and (parsed := _value_at(text, opening.start())):
            found.append(parsed[0])
            end = parsed[1]
    objects: list[object] = [value for value in found if isinstance(value, dict)]
    return (objects or found or [None])[-1]


def _value_at(text: str, start: int) -> tuple[object, int] | None:
    try:
        return json.JSONDecoder().raw_decode(text, start)
    except (ValueError, RecursionError):
        pass
    depth = 0
    for bracket in re.compile(r"[\[\]{}]").finditer(text, start):
        depth += 1 if bracket[0] in "[{" else -1
        if depth > _MAX_DEPTH:
            break
        if depth == 0:
            source = text[start : bracket.end()].translate(str.maketrans("“”‘’", "\"\"''"))
            try:
                return ast.literal_eval(source), bracket.end()
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                break
    return None


def field(value: object, *names: str) -> object:
    """What a mapping holds under the first of `names` that it has, whatever the key's case and spacing."""
    if not isinstance(value, Mapping):
        return None
    entries = {squash(key): entry for key, entry in value.items()}
    return next((entries[squash(name)] for name in names if squash(name) in entries), None)


def numbers(text: str) -> list[float]:
    """Every figure in `text`: `$2,431`, `2431.00`, `4.5%`, `12.4K`."""
    figures = _FIGURE.findall(text[-MAX_CHARACTERS:].replace("−", "-"))
    return [
        round(float(sign + digits.replace(",", "")) * _SCALES[scale.lower()], 9)
        for sign, digits, scale in figures
    ]


def number(value: object) -> float | None:
    """The one figure that `value` is or states; None if it has none, or several that differ."""
    if isinstance(value, float):
        return value
    figures = set(numbers(str(value))) if isinstance(value, str | int) else set()
    return figures.pop() if len(figures) == 1 else None


def amount(answer: str, *names: str) -> float | None:
    """A sum of money: the JSON field of one of `names`, else the one sum or the one figure in the prose."""
    if (stated := field(read_json(answer), *names)) is not None:
        return number(stated)
    sums = {number(before or after) for before, after in _MONEY.findall(answer[-MAX_CHARACTERS:])}
    return sums.pop() if len(sums) == 1 else number(answer)


def close(value: object, expected: float, tolerance: float = 0.005) -> bool:
    """Whether `value` states `expected`. The default allows what rounds to the same two decimals."""
    figure = number(value)
    return figure is not None and math.isclose(figure, expected, rel_tol=0, abs_tol=tolerance)


def squash(value: object) -> str:
    """Only the letters and digits, in one case: `JR-1042` and `jr 1042` come out the same."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", str(value)).casefold()))


def names_only(answer: str, key: str, expected: str, pattern: str) -> bool:
    """Whether the JSON field `key`, or else the prose, names `expected` and nothing else like `pattern`."""
    stated = field(read_json(answer), key)
    text = answer if stated is None else str(stated)
    named = re.findall(pattern, re.sub("[‐‑–]", "-", text), re.IGNORECASE)
    return {squash(name) for name in named} == {squash(expected)}
