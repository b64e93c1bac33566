"""Write a gathered tree as compact text: all the text, and every control with its ref and its state."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ..masking import as_text, without_logins

Node = dict[str, Any] | str

_CELLS = frozenset(("cell", "gridcell", "columnheader", "rowheader"))
_FIELDS = frozenset(("textbox", "searchbox", "editable", "combobox", "listbox", "spinbutton"))
_STATES = (
    "checked disabled expanded pressed selected invalid required readonly multiple scrollable type".split()
)
# These are gathered only in case they turn out to take a click.
_SILENT = frozenset(
    "generic paragraph list rowgroup group strong emphasis code time img figure term definition".split()
)
_NOTHING_IF_EMPTY = frozenset(("listitem", "status", "alert", "log", "banner", "navigation"))
_LIKE_OURS = re.compile(r"\[(f\d+)?e\d+\]|^\[(bimode|the |this )")


def render(nodes: Sequence[Node], urls: bool) -> list[str]:
    return _Renderer(urls).lines(nodes, "")


def quote(text: str) -> str:
    return as_text(json.dumps(text, ensure_ascii=False))


def _text(text: str) -> str:
    """Quoted if it has several lines, or could pass for a control or a note."""
    return quote(text) if "\n" in text or _LIKE_OURS.search(text) else as_text(text)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def _terms(text: str) -> set[str]:
    return set(re.findall(r"\w+|[^\w\s]", text))


def _words(nodes: Sequence[Node]) -> str | None:
    """All that the nodes say, or None if there is more to them than that."""
    words = []
    for node in nodes:
        if isinstance(node, str):
            words.append(node)
        elif "ref" in node or "value" in node or (inner := _words(node.get("children", ()))) is None:
            return None
        else:
            words.append(inner or node.get("name", ""))
    return " ".join(words)


class _Renderer:
    def __init__(self, urls: bool) -> None:
        self._urls = urls

    def lines(self, nodes: Sequence[Node], indent: str) -> list[str]:
        # A label's text is also its control's name, and once is enough.
        names = [node.get("name") if isinstance(node, dict) and node.get("acts") else None for node in nodes]
        lines = []
        for index, node in enumerate(nodes):
            if isinstance(node, dict) and node.keys() == {"role", "name"} and node["role"] == "generic":
                node = node["name"]  # An icon with a title.
            if not (isinstance(node, str) and node in names[max(0, index - 1) : index + 2]):
                lines += self._node(node, indent)
        return lines

    def _node(self, node: Node, indent: str) -> list[str]:
        if isinstance(node, str):
            return [indent + _text(node)]
        if "note" in node:
            return [f"{indent}[{node['note']}]"]
        node = self._without_repeats(node)
        role, children, head = node["role"], node.get("children", []), self._head(node)
        if head == role and role in _SILENT:
            return self.lines(children, indent)
        if role == "row" and (cells := self._cells(children)) is not None:
            return [f"{indent}{head}: {' | '.join(cells)}"]
        inner = [f"{indent} {_text(node['value'])}"] if "value" in node else []
        inner += self.lines(children, indent + " ")
        if folded := node.get("folded"):
            more = f"[{folded} more options: a snapshot of this ref lists them]"
            inner = [f"{inner[0]} {more}"] if len(inner) == 1 else [*inner, f"{indent} {more}"]
        if len(inner) == 1:
            return [f"{indent}{head}: {inner[0].lstrip()}"]
        only = children[0] if len(children) == 1 else None
        if head == "listitem" and isinstance(only, dict) and only["role"] == "article":
            return self._node(only, indent)
        return [indent + head, *inner] if inner or head not in _NOTHING_IF_EMPTY else []

    def _without_repeats(self, node: dict[str, Any]) -> dict[str, Any]:
        children, name = node.get("children", []), node.get("name")
        if not name:
            is_plain_heading = (
                node["role"] == "heading" and len(children) == 1 and isinstance(children[0], str)
            )
            return node | {"name": children[0], "children": []} if is_plain_heading else node
        if node["role"] in _FIELDS:  # What is in it is its value.
            return node
        words = _words(children) if node.get("acts") else None
        if words is not None and (_squeezed(words) == _squeezed(name) or _terms(words) <= _terms(name)):
            return node | {"children": []}
        return node | {"children": children[1:]} if children[:1] == [name] else node

    def _cells(self, nodes: Sequence[Node]) -> list[str] | None:
        """A row's cells as one line each, if they are plain enough."""
        cells = []
        for node in nodes:
            if isinstance(node, str) or node["role"] not in _CELLS or "ref" in node or self._states(node):
                return None
            inner = self.lines(node.get("children", ()), "")
            name = node.get("name", "")
            if name and name not in " ".join(inner):
                inner.insert(0, _text(name))
            parts = (line.strip().removeprefix("listitem: ") for line in inner)
            cells.append(" ".join(part for part in parts if part != "listitem"))
        return cells or None

    def _states(self, node: dict[str, Any]) -> list[str]:
        states = [(state, node[state]) for state in _STATES if state in node]
        return [
            f"[{state}]" if value is True else f"[{state}={value if _is_word(value) else quote(value)}]"
            for state, value in states
        ]

    def _head(self, node: dict[str, Any]) -> str:
        role = node["role"]
        if role == "heading":
            role = f"h{node['level']}"
        elif role == "generic" and "ref" in node:
            role = "clickable" if node.get("acts") else "area"
        words = [role]
        if "name" in node:
            words.append(quote(node["name"]))
        if "ref" in node:
            words.append(f"[{node['ref']}]")
        words += self._states(node)
        if "mark" in node:
            words.append(f"[{node['mark']}]")
        words += [f"[{key}={quote(node[key])}]" for key in ("placeholder", "hint") if key in node]
        if self._urls and "url" in node:
            words.append(f"<{as_text(without_logins(node['url']))}>")
        return " ".join(words)


def _is_word(value: str) -> bool:
    return bool(re.fullmatch(r"[a-z-]+", value))
