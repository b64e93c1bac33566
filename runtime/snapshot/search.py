"""Implement `snapshot(find=...)`, which keeps only the matches, each with its row or its section."""

import time
from collections.abc import Mapping, Sequence

import regex

from ..api_error import ApiError
from .nodes import Element, Node, elements_in, note, role_of
from .render import render

MAX_MATCHES = 50
MAX_ROW_NODES = 40
"""A row or card with more nodes than this is not shown whole: only the part that matches is."""
MAX_CARD_LINES = 4
"""An element with no row role counts as a card only up to this length, since it could be a whole pane."""
MAX_SECTION_NODES = 10
TIME_LIMIT_S = 2.0
_ROW_ROLES = frozenset(("row", "listitem", "article", "lines", "heading", "alert", "status"))
_CARD_ROLES = frozenset(("item", "group"))
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL, "x": regex.VERBOSE}

SearchQuery = str | Mapping[str, str]
"""What to search for: a text, or a regular expression given as its `source` and `flags`."""


class TreeSearch:
    def __init__(self, query: SearchQuery, urls: bool) -> None:
        self._pattern = _compile(query)
        self._searched_keys = ["name", "value", "placeholder", "hint"]
        if urls:
            self._searched_keys.append("url")
        self._count = 0
        self._deadline = 0.0

    def narrow(self, nodes: Sequence[Node]) -> list[Node]:
        """Return a note with the number of matches, followed by the matches inside their ancestors."""
        self._count = 0
        self._deadline = time.monotonic() + TIME_LIMIT_S
        try:
            kept = self._filter_siblings(nodes)
        except TimeoutError:
            raise ApiError(
                f"The pattern took over {TIME_LIMIT_S:g} s to search. Give a simpler one."
            ) from None
        if self._count > MAX_MATCHES:
            summary = f"the first {MAX_MATCHES} of {self._count} matches"
        elif self._count > 1:
            summary = f"{self._count} matches"
        elif self._count == 1:
            summary = "1 match"
        else:
            summary = "no match"
        return [note(summary), *kept]

    def _filter_siblings(self, nodes: Sequence[Node]) -> list[Node]:
        """Return the siblings that contain a match, and the siblings that give those matches context."""
        kept: dict[int, Node] = {}
        heading = None
        for index, node in enumerate(nodes):
            if role_of(node) == "heading":
                heading = index
            count_before = self._count
            found = self._filter_node(node)
            if found is None:
                continue
            kept[index] = found
            if self._count > count_before:
                for sibling in _context_indexes(nodes, index, heading):
                    kept.setdefault(sibling, nodes[sibling])
        return [kept[index] for index in sorted(kept)]

    def _filter_node(self, node: Node) -> Node | None:
        """Return the part of a node to show, or None if nothing in it matches.

        The runtime's notes are always kept, because one may explain why something was not found.
        """
        if isinstance(node, str):
            return node if self._matches(node) and self._count_match() else None
        if "note" in node:
            return node
        if _may_be_row(node):
            elements = list(elements_in([node]))
            if not any(self._has_match(element) for element in elements):
                has_note = any("note" in element for element in elements)
                return node if has_note else None
            if node["role"] in _ROW_ROLES or len(render([node], urls=False)) <= MAX_CARD_LINES:
                return node if self._count_match() else None
        matches_itself = any(self._matches(node[key]) for key in self._searched_keys if key in node)
        is_shown_match = matches_itself and self._count_match()
        children = self._filter_siblings(node.get("children", ()))
        if is_shown_match and not children:
            return node if _size(node) <= MAX_ROW_NODES else node | {"children": []}
        return node | {"children": children} if children else None

    def _has_match(self, element: Element) -> bool:
        """Return whether an element's own text or attributes match, ignoring its child elements."""
        texts = [child for child in element.get("children", ()) if isinstance(child, str)]
        texts += [element[key] for key in self._searched_keys if key in element]
        return any(self._matches(text) for text in texts)

    def _matches(self, text: str) -> bool:
        return bool(self._pattern.search(text, timeout=max(0.001, self._deadline - time.monotonic())))

    def _count_match(self) -> bool:
        """Count one more match, and return whether it is within the limit of matches that are shown."""
        self._count += 1
        return self._count <= MAX_MATCHES


def _compile(query: SearchQuery) -> "regex.Pattern[str]":
    if isinstance(query, str):
        if not query.strip():
            raise ApiError("The text to find is empty.")
        return regex.compile(r"\s+".join(map(regex.escape, query.split())), regex.IGNORECASE)
    try:
        return regex.compile(query["source"], sum(_FLAGS.get(letter, 0) for letter in query["flags"]))
    except regex.error as error:
        raise ApiError(f"The pattern to find is no regular expression: {error}.") from None


def _size(element: Element) -> int:
    """Return the number of nodes below an element, at any depth."""
    return sum(len(each.get("children", ())) for each in elements_in([element]))


def _may_be_row(element: Element) -> bool:
    """Return whether an element may be shown whole when any part of it matches, as a table row is.

    A select never is, because its other options are not of interest.
    """
    is_unit = element["role"] in _ROW_ROLES | _CARD_ROLES or element.get("acts")
    if not is_unit or element["role"] in ("combobox", "listbox"):
        return False
    return _size(element) <= MAX_ROW_NODES or (element["role"] == "row" and not _holds_rows(element))


def _holds_rows(element: Element) -> bool:
    return any(each["role"] == "row" for each in elements_in(element.get("children", ())))


def _context_indexes(nodes: Sequence[Node], index: int, heading: int | None) -> list[int]:
    """Return the indexes of the siblings that show what the match at `index` belongs to.

    These are the heading before it, the section after a matching heading, the header rows of a table, or the
    value after a label.
    """
    role = role_of(nodes[index])
    context = [] if heading is None else [heading]
    if role == "heading":
        for after in range(index + 1, min(len(nodes), index + 1 + MAX_SECTION_NODES)):
            if role_of(nodes[after]) == "heading" or not _is_small(nodes[after]):
                break
            context.append(after)
    elif role == "row":
        context += [first for first in range(min(index, 3)) if _is_row_of_headings(nodes[first])]
    elif role == "text" and index + 1 < len(nodes):  # A label is followed by its value or its control.
        following = nodes[index + 1]
        if role_of(following) not in _ROW_ROLES | _CARD_ROLES and _is_small(following):
            context.append(index + 1)
    return context


def _is_small(node: Node) -> bool:
    return isinstance(node, str) or _size(node) <= MAX_SECTION_NODES


def _is_row_of_headings(node: Node) -> bool:
    return isinstance(node, dict) and any(
        role_of(cell) == "columnheader" for cell in node.get("children", ())
    )
