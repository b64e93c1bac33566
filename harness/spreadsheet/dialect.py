"""Describe how another tool's table differs from ours in its headings, values, units and encoding."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from bimode.base.errors import UsageError
from bimode.base.validation import suggest

from ..metrics import METRICS
from ..record import COLUMNS

CACHE_WRITES = "cache_write_tokens"
"""An extra column. It is read only so that it can be added to an input count that excludes the cache."""
_UNITS: dict[str, dict[str, float]] = {
    "seconds": {"s": 1, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60},
    "usd": {"usd": 1, "cents": 0.01},
}
_SPELLINGS = {"msec": "ms", "millis": "ms", "milliseconds": "ms", "mins": "min", "minutes": "min"}
_SPELLINGS |= {"micros": "us", "microseconds": "us", "nanos": "ns", "nanoseconds": "ns"}


def letters(heading: str) -> str:
    """Normalise a heading by dropping its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", heading.lower()) or heading.strip()


OUR_COLUMNS = {letters(column): column for column in (*COLUMNS, CACHE_WRITES)}


@dataclass(frozen=True)
class Dialect:
    headings: Mapping[str, str] = field(default_factory=dict)
    """Maps our column name to the heading that the table uses for it."""
    values: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """Maps a column and the table's value, in lower case, to our value."""
    units: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    input_excludes_cache: bool = False

    @classmethod
    def from_flags(
        cls,
        columns: Iterable[str] | None = None,
        values: Iterable[str] | None = None,
        units: Iterable[str] | None = None,
        encoding: str | None = None,
        input_excludes_cache: bool = False,
    ) -> Self:
        return cls(
            _headings(columns or ()),
            dict(map(_value, values or ())),
            dict(map(_unit, units or ())),
            encoding,
            input_excludes_cache,
        )

    def scale(self, column: str, heading: str) -> float:
        """Return the factor that converts a column to seconds or dollars.

        A heading such as `duration_ms` gives its own unit.
        """
        known = _units_of(column)
        if column in self.units:
            return known[self.units[column]]
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower())
        return known.get(_SPELLINGS.get(words[-1], words[-1]), 1) if words else 1


def _units_of(column: str) -> dict[str, float]:
    return _UNITS.get(METRICS[column].unit, {}) if column in METRICS else {}


def _our_column(name: str, flag: str) -> str:
    if (column := OUR_COLUMNS.get(letters(name))) is None:
        advice = suggest(name, COLUMNS, len(COLUMNS))
        raise UsageError(f"{flag}: bimode has no column {name}. Ours comes first. {advice}")
    return column


def _headings(options: Iterable[str]) -> dict[str, str]:
    headings: dict[str, str] = {}
    for option in options:
        name, _, theirs = (part.strip() for part in option.partition("="))
        if not (name and theirs):
            raise UsageError(f"--column {option}: write our name and then theirs, as in arm=condition.")
        column = _our_column(name, f"--column {option}")
        if column in headings or letters(theirs) in map(letters, headings.values()):
            raise UsageError(f"--column {option}: {column} or {theirs} is named twice. Name each once.")
        headings[column] = theirs
    return headings


def _value(option: str) -> tuple[tuple[str, str], str]:
    if not (found := re.fullmatch(r"([^:]+):([^=]*)=(.*)", option)):
        raise UsageError(
            f"--value {option}: write our column, our word and theirs, as in status:limit=killed."
        )
    name, ours, theirs = (part.strip() for part in found.groups())
    return (_our_column(name, f"--value {option}"), theirs.lower()), ours


def _unit(option: str) -> tuple[str, str]:
    name, _, unit = (part.strip().lower() for part in option.partition("="))
    column, unit = _our_column(name, f"--unit {option}"), _SPELLINGS.get(unit, unit)
    if unit not in _units_of(column):
        times, costs = (", ".join(units) for units in _UNITS.values())
        raise UsageError(f"--unit {option}: a time may be in {times}, and cost_usd in {costs}.")
    return column, unit
