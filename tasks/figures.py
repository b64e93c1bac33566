"""Find the figures in a text, each with its sign, separators and scale, or the reason why it is unclear."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, where no space need follow a word."""

_POWERS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9, "trillion": 12}
_POWERS |= {"k": 3, "m": 6, "mn": 6, "mil": 6, "mio": 6, "millionen": 6, "b": 9, "bn": 9, "mrd": 9}
_POWERS |= {"百": 2, "千": 3, "천": 3, "万": 4, "萬": 4, "만": 4, "亿": 8, "億": 8, "억": 8}
_WIDE = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | str.maketrans(
    "‐‑‒–٫٬\xa0\u2009\u202f", "----.,   "
)

_LETTER = rf"[^\W\d_{UNSPACED}]"
_CURRENCY = r"(?:(?:US|CA|AU)?[$€£¥₹]|USD|EUR|GBP)"
_SCALE = (
    rf"(?:{'|'.join(name for name in _POWERS if name.isascii())})(?:(?<=[a-z]{{4}})s)?(?![^\W_{UNSPACED}])"
)
_SCALE += rf"|[{''.join(name for name in _POWERS if not name.isascii())}]"
# A repeated group is made atomic with `(?>...)`, since `*+` after a group is faulty before Python 3.11.5.
_FIGURE = re.compile(
    rf"""(?P<sign>(?<![\d%-])-|−\ ?|(?<=[:=]\ )-\ |\b(?:minus|negative)\ )?[*_]{{0,2}}
    (?:(?P<currency>{_CURRENCY})\ ?(?P<late_sign>[-−])?|(?<![^\W_{UNSPACED}])(?<!{_LETTER}-))
    (?P<digits>(?:\d{{1,3}}(?>(?:\ \d{{3}}(?!\d))+)|\d++|(?<![\w.])\.\d++)(?>(?:[.,'’]\d++)*))
    (?:e(?P<power>[-+]?\d{{1,2}})(?!\d))?(?!{_LETTER}++\d)
    (?P<scale>(?:[*_]{{0,2}}[\ -]?(?:{_SCALE})){{1,3}})?
    (?P<unit>\ ?(?:(?:[$€£¥₹]|USD|EUR|GBP)(?!\ ?\d)|dollars?\b|euros?\b))?""",
    re.IGNORECASE | re.VERBOSE,
)
_POINT = re.compile(r"(?:\d*|(?!0)\d{1,3}([,'’ ])(?:\d{2,3}\1)*\d{3})(?:\.\d+)?")
_COMMA = re.compile(r"(?:\d+|(?!0)\d{1,3}([.'’ ])(?:\d{3}\1)*\d{3})(?:,\d+)?")


class Figure(NamedTuple):
    value: float | None
    doubt: str = ""
    """Why it has no value."""
    money: bool = False
    start: int = 0
    end: int = 0

    def __str__(self) -> str:
        return self.doubt if self.value is None else f"{self.value:.15g}"


def figures(text: str) -> Iterator[Figure]:
    """Such as `-$2,431.50`, `1.234,5 €`, `4.5%` and `1.2 million`. A code such as `JR-1042` is none."""
    for found in _FIGURE.finditer(text.translate(_WIDE)):
        money = bool(found["currency"] or found["unit"])
        try:
            size = _digits(found, money).scaleb(_power(found, money))
            yield Figure(_sign(found) * float(size), "", money, *found.span())
        except ValueError as doubt:
            yield Figure(None, f"{found[0][:40]!r}, {doubt}", money, *found.span())


def _sign(found: re.Match[str]) -> int:
    text, (start, end) = found.string, found.span()
    before, after = text[max(0, start - 1) : start], text[end : end + 2]
    if found["sign"] == "- " or (found["sign"] == "-" and re.match(_LETTER, before)):
        raise ValueError("whose dash may or may not be a minus sign")
    if after.rstrip(" \n.") in ("-", "−"):
        raise ValueError("which a minus sign may follow")
    return -1 if found["sign"] or found["late_sign"] else 1


def _digits(found: re.Match[str], money: bool) -> Decimal:
    """A point marks decimals and a comma thousands, unless the figure can only be meant the other way."""
    digits, following = found["digits"], found.string[found.end("digits") : found.end("digits") + 1]
    if len(digits) > 40 or (following.isnumeric() and not following.isalpha()):  # 7½ or 10².
        raise ValueError("which is no plain figure")
    if re.search("€|eur", found[0].lower()) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", digits):
        raise ValueError("whose point may mark decimals or thousands")
    if _POINT.fullmatch(digits):
        return Decimal(re.sub(r"[,'’ ]", "", digits))
    if (other := _COMMA.fullmatch(digits)) and (other[1] or money or found["scale"] or digits[:2] == "0,"):
        return Decimal(re.sub(r"[.'’ ]", "", digits).replace(",", "."))
    raise ValueError("which may be one figure or several")


def _power(found: re.Match[str], money: bool) -> int:
    scale = found["scale"] or ""
    if not money and scale in (" m", "-m"):  # Metres.
        scale = ""
    elif not money and re.fullmatch("[ -][km]|[ -]?b", scale.lower()):
        raise ValueError("whose letter may be a scale or a unit")
    names = re.findall(r"[a-z]+|[^\W_]", scale.casefold())
    return int(found["power"] or 0) + sum(_POWERS.get(name.removesuffix("s"), 0) for name in names)
