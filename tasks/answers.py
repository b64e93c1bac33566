"""Read an agent's answer in any reasonable spelling, without giving credit to one that hedges."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import pairwise

from bimode.base.json_in_text import PLAIN_PUNCTUATION, objects_in
from bimode.tasks.figures import UNSPACED, Figure, figures

MAX_CHARACTERS = 20_000
"""Only the end of a longer answer is read. Real ones have a few hundred characters."""

_NEAR = 40
"""How many characters beside a figure or an object may qualify it."""
_OFFERED = re.compile(r"(\n|```\w*|\b(answer|result|mine)( is)?)[ \t:*`]*\Z", re.IGNORECASE)
_SECOND_THOUGHT = re.compile(r"\b(or|perhaps|maybe|actually|instead|sorry|correct\w*|wrong)\b", re.IGNORECASE)
_BOUND_BEFORE = re.compile(
    r"(\b(not|than|over|under|above|below|at least|at most|up to)|n['’]t|(?<![-=\w])[<>]=?|[≤≥≠])[ *]*\Z",
    re.IGNORECASE,
)
_BOUND_AFTER = re.compile(r"\+|[ *]+or (more|less|fewer|higher|lower)\b", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"[ ,*(]*(or( maybe| perhaps)?|to|[-–/])[ *+]*", re.IGNORECASE)


def read_json(answer: str, *names: str) -> object:
    """The JSON object with one of the keys `names`, bare, fenced or amid prose. None if several differ."""
    found = _objects_with(answer, names)
    return found[0] if found and all(each == found[0] for each in found) else None


def _objects_with(answer: str, names: Sequence[str]) -> list[object]:
    """One that opens a line or is called the answer wins over a remark, unless that takes it back."""
    text = "\n" + answer[-MAX_CHARACTERS:].lstrip("\ufeff")
    found = [each for each in objects_in(text) if field(each.value, *names) is not None]
    offered = [value for value, start, _ in found if _OFFERED.search(text, max(0, start - _NEAR), start)]
    wavers = any(_SECOND_THOUGHT.search(text, first.end, then.start) for first, then in pairwise(found))
    return offered if offered and not wavers else [value for value, _, _ in found]


def field(value: object, *names: str) -> object:
    """What a mapping holds under the first of `names` that it has, whatever the key's case and spacing."""
    if not isinstance(value, Mapping):
        return None
    entries = {squash(key): entry for key, entry in value.items()}
    return next((entries[squash(name)] for name in names if squash(name) in entries), None)


def figure(answer: str, *names: str, money: bool = False) -> Figure:
    """The one figure in the JSON field of one of `names`, or else in the prose."""
    stated = [field(found, *names) for found in _objects_with(answer, names)]
    return _only([each for value in stated or [answer] for each in _claims(value, money and not stated)])


def amount(answer: str, *names: str) -> Figure:
    """The same where money was asked for: in prose, a sum wins over figures that have no currency."""
    return figure(answer, *names, money=True)


def number(value: object) -> float | None:
    """The one figure that `value` is or states; None if it has none, or is unclear."""
    return (value if isinstance(value, Figure) else _only(_claims(value))).value


def _claims(value: object, money: bool = False) -> list[Figure]:
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300:
        return [Figure(float(value))]
    if not isinstance(value, str):
        return []
    text = value[-MAX_CHARACTERS:]
    found = list(figures(text))
    if len(found) == 1 and re.fullmatch(r"[\s*$]*\(\W*[\d,. ]+\)[\s*.]*", text):
        return [Figure(None, "a figure in brackets, which may mean that it is negative")]
    kept = {each for each in found if each.money and money} or set(found)
    for first, then in pairwise(found):
        if kept & {first, then} and _ALTERNATIVE.fullmatch(text, first.end, then.start):
            kept |= {first, then}
    return [_unless_bound(each, text) for each in found if each in kept]


def _unless_bound(found: Figure, text: str) -> Figure:
    before = _BOUND_BEFORE.search(text, max(0, found.start - _NEAR), found.start)
    if bound := before or _BOUND_AFTER.match(text, found.end):
        return Figure(None, f"{found} with {bound[0].strip(' *')!r}, which does not state it")
    return found


def _only(found: Sequence[Figure]) -> Figure:
    distinct = list({each[:2]: each for each in found}.values())
    if len(distinct) > 1:
        return Figure(None, f"several figures: {'; '.join(map(str, distinct[:5]))}")
    return distinct[0] if distinct else Figure(None, "no figure")


def close(value: object, expected: float, tolerance: float = 0.005) -> bool:
    """Whether `value` states `expected`. The default allows what rounds to the same two decimals."""
    stated = number(value)
    return stated is not None and math.isclose(stated, expected, rel_tol=0, abs_tol=tolerance)


def fold(text: str) -> str:
    """In one case and width, with plain quotes and hyphens, and without bold type or invisible marks."""
    return unicodedata.normalize("NFKC", text).casefold().translate(PLAIN_PUNCTUATION).replace("**", "")


def squash(value: object) -> str:
    """Only the letters and digits, in one case: `JR-1042` and `jr 1042` come out the same."""
    return "".join(filter(str.isalnum, fold(str(value))))


def names_only(answer: str, key: str, expected: str, pattern: str) -> bool:
    """Whether the JSON field `key`, or else the prose, names `expected` and nothing else like `pattern`."""
    text = "\n".join(str(field(found, key)) for found in _objects_with(answer, [key])) or answer
    named = re.findall(pattern, re.sub(f"[{UNSPACED}]", " ", fold(text)), re.IGNORECASE)
    return {squash(name) for name in named} == {squash(expected)}


def lacks(text: str, part: str) -> str:
    """Why `part` does not stand in `text` as whole words and whole figures. Empty if it does."""
    text, part, reason = fold(text), fold(part), "it is not there"
    own = {each.value for each in figures(part)} - {None}
    others = (each for each in figures(text) if each.value not in own) if re.search(r"\d", part) else ()
    inside_a_figure = {at for each in others for at in range(each.start + 1, each.end)}
    words = r"\s+".join(map(re.escape, part.split())) or "(?!)"
    for found in re.finditer(f"(?=({words}))", text):
        start, end = found.span(1)
        if not any(at in inside_a_figure or _inside_a_word(text, at) for at in (start, end)):
            return ""
        reason = f"it is only part of a longer word or figure, in {text[max(0, start - 12) : end + 12]!r}"
    return reason


def _inside_a_word(text: str, at: int) -> bool:
    if not 0 < at < len(text):
        return False
    pair = text[at - 1 : at + 1]
    if unicodedata.category(pair[1]).startswith("M") or pair.isnumeric():
        return True
    if re.compile(r"(?<=\bnon-)\w|(?<=n)'t\b").match(text, at):  # These turn a word into its opposite.
        return True
    return not re.search(f"[{UNSPACED}]", pair) and all(unicodedata.category(c)[0] in "LMN" for c in pair)
