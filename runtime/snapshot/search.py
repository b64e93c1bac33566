"""Cut a tree down to the matches of a text or a pattern, each with its row or its section."""

import time
from collections.abc import Mapping, Sequence

import regex

from ..mistake import Mistake
from .nodes import Element, Node, elements_in, note, role_of
from .render import render

MOST_MATCHES = 50
LARGEST_ROW = 40
"""In nodes. Of a larger row or card, only the part that matches is shown."""
MOST_LINES_OF_A_CARD = 4
"""What has no role to say that it is a row may be a whole pane, and is told by its length."""
LONGEST_SECTION = 10
TIME_LIMIT_S = 2.0
_ROWS = frozenset(("row", "listitem", "article", "lines", "heading", "alert", "status"))
_MAY_BE_ROWS = frozenset(("item", "group"))
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}

Wanted = str | Mapping[str, str]
"""A text, or a pattern's `source` and `flags`."""


class Search:
    def __init__(self, wanted: Wanted, urls: bool) -> None:
        self._pattern = _compiled(wanted)
        self._keys = ("name", "value", "placeholder", "hint", *(["url"] if urls else []))
        self._count = 0
        self._deadline = 0.0

    def narrow(self, nodes: Sequence[Node]) -> list[Node]:
        """A note of how many matches there are, and then those matches under what holds them."""
        self._count, self._deadline = 0, time.monotonic() + TIME_LIMIT_S
        try:
            kept = self._among(nodes)
        except TimeoutError:
            raise Mistake(
                f"The pattern took over {TIME_LIMIT_S:g} s to search. Give a simpler one."
            ) from None
        if self._count > MOST_MATCHES:
            summary = f"the first {MOST_MATCHES} of {self._count} matches"
        else:
            summary = {0: "no match", 1: "1 match"}.get(self._count, f"{self._count} matches")
        return [note(summary), *kept]

    def _among(self, nodes: Sequence[Node]) -> list[Node]:
        kept: dict[int, Node] = {}
        heading = None
        for index, node in enumerate(nodes):
            if role_of(node) == "heading":
                heading = index
            before = self._count
            if (found := self._within(node)) is None:
                continue
            kept[index] = found
            if self._count > before:
                for near in _context(nodes, index, heading):
                    kept.setdefault(near, nodes[near])
        return [kept[index] for index in sorted(kept)]

    def _within(self, node: Node) -> Node | None:
        """What to show of the node. Notes stay, since one may say why something was not found."""
        if isinstance(node, str):
            return node if self._matches(node) and self._has_room() else None
        if "note" in node:
            return node
        if _may_be_row(node):
            if not any(self._matches(text) for each in elements_in([node]) for text in self._texts(each)):
                return node if any("note" in each for each in elements_in([node])) else None
            if node["role"] in _ROWS or len(render([node], urls=False)) <= MOST_LINES_OF_A_CARD:
                return node if self._has_room() else None
        is_named = any(self._matches(node[key]) for key in self._keys if key in node) and self._has_room()
        children = self._among(node.get("children", ()))
        if is_named and not children:
            return node if _size(node) <= LARGEST_ROW else node | {"children": []}
        return node | {"children": children} if children else None

    def _texts(self, element: Element) -> list[str]:
        lines = [child for child in element.get("children", ()) if isinstance(child, str)]
        return [*lines, *(element[key] for key in self._keys if key in element)]

    def _matches(self, text: str) -> bool:
        return bool(self._pattern.search(text, timeout=max(0.001, self._deadline - time.monotonic())))

    def _has_room(self) -> bool:
        """Count a match, and say whether it is among those that are shown."""
        self._count += 1
        return self._count <= MOST_MATCHES


def _compiled(wanted: Wanted) -> "regex.Pattern[str]":
    if isinstance(wanted, str):
        if not wanted.strip():
            raise Mistake("The text to find is empty.")
        return regex.compile(r"\s+".join(map(regex.escape, wanted.split())), regex.IGNORECASE)
    try:
        return regex.compile(wanted["source"], sum(_FLAGS.get(letter, 0) for letter in wanted["flags"]))
    except regex.error as error:
        raise Mistake(f"The pattern to find is no regular expression: {error}.") from None


def _size(element: Element) -> int:
    return sum(len(each.get("children", ())) for each in elements_in([element]))


def _may_be_row(element: Element) -> bool:
    """Whether it is shown whole if any of it matches. A select's other options are not wanted."""
    is_whole = element["role"] in _ROWS | _MAY_BE_ROWS or element.get("acts")
    if not is_whole or element["role"] in ("combobox", "listbox"):
        return False
    return _size(element) <= LARGEST_ROW or (element["role"] == "row" and not _holds_rows(element))


def _holds_rows(element: Element) -> bool:
    return any(each["role"] == "row" for each in elements_in(element.get("children", ())))


def _context(nodes: Sequence[Node], index: int, heading: int | None) -> list[int]:
    """The siblings that say what the match at `index` belongs to."""
    role = role_of(nodes[index])
    near = [] if heading is None else [heading]
    if role == "heading":
        for after in range(index + 1, min(len(nodes), index + 1 + LONGEST_SECTION)):
            if role_of(nodes[after]) == "heading" or not _is_small(nodes[after]):
                break
            near.append(after)
    elif role == "row":
        near += [first for first in range(min(index, 3)) if _is_row_of_headings(nodes[first])]
    elif role == "text" and index + 1 < len(nodes):  # A label is followed by its value or its control.
        following = nodes[index + 1]
        if role_of(following) not in _ROWS | _MAY_BE_ROWS and _is_small(following):
            near.append(index + 1)
    return near


def _is_small(node: Node) -> bool:
    return isinstance(node, str) or _size(node) <= LONGEST_SECTION


def _is_row_of_headings(node: Node) -> bool:
    return isinstance(node, dict) and any(
        role_of(cell) == "columnheader" for cell in node.get("children", ())
    )
