"""Find the JSON objects in a model's text, which may have prose or a code fence around them."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

PLAIN_PUNCTUATION = str.maketrans("‘’‚ʼ“”„‐‑‒–−", "''''\"\"\"-----", "`\xad\u200b\u200e\u200f\u2060\ufeff")
"""For `str.translate`: straightens quotes and dashes, and drops backticks and invisible characters."""
_MAX_DEPTH = 20
_MAX_OPENING_BRACES = 500


class FoundObject(NamedTuple):
    value: object
    start: int
    end: int


def objects_in(text: str, *, nested: bool = False) -> Iterator[FoundObject]:
    """Yield each outermost object in order. With `nested`, also yield the objects inside them."""
    end = 0
    for brace in list(re.finditer(r"\{", text))[-_MAX_OPENING_BRACES:]:
        if brace.start() < end and not nested:
            continue
        if found := _object_at(text, brace.start()):
            end = found.end
            yield found


def _object_at(text: str, start: int) -> FoundObject | None:
    """Parse JSON, or else Python's spelling (single quotes, trailing commas), or else typographic quotes."""
    with suppress(ValueError, RecursionError):
        value, end = json.JSONDecoder().raw_decode(text, start)
        return FoundObject(value, start, end)
    depth = 0
    for bracket in re.compile(r"[\[\]{}]").finditer(text, start):
        depth += 1 if bracket[0] in "[{" else -1
        if depth == 0:
            source = text[start : bracket.end()]
            for spelling in (source, source.translate(PLAIN_PUNCTUATION)):
                with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                    return FoundObject(ast.literal_eval(spelling), start, bracket.end())
        if not 0 < depth <= _MAX_DEPTH:
            break
    return None
