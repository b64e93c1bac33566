"""Write a gathered tree as compact text: all the text, and every control with its ref and its state."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ..masking import as_text, without_logins
from .nodes import Element, Node, by_ref, elements_in, role_of

LONGEST_JOINED_LINE = 400
LEAST_IN_A_RUN = 3
NOTHING_SHOWN = "[nothing is shown]"

_FIELDS = frozenset(("textbox", "searchbox", "editable", "combobox", "listbox", "spinbutton"))
_STATES = (
    "checked disabled expanded pressed selected invalid required readonly multiple scrollable type "
    "sort merged"
).split()
# These are gathered only in case they turn out to take a click, or to keep lines together or apart.
_SILENT = frozenset(
    "generic paragraph list rowgroup group strong emphasis code time img figure term definition lines".split()
)
_ITEMS = frozenset(("listitem", "article", "item"))
"""One of many, which is written on one line if it is short. An `item` is one that has no role."""
_BARS = frozenset(("tablist", "toolbar", "search", "navigation", "radiogroup", "heading", "row"))
_KEEP_THEIR_LINES = frozenset(("listitem", "article", "lines", "row", "note", "option"))
_NOTHING_IF_EMPTY = frozenset("listitem status alert log banner navigation complementary contentinfo".split())
_LIKE_OURS = re.compile(r"\[(f\d+)?e\d+\]|^\[(bimode|the |this |no match|\d+ match)")


class _Written(NamedTuple):
    node: Node
    lines: list[str]


def render(nodes: Sequence[Node], urls: bool) -> list[str]:
    return _lines(_Renderer(urls).write(nodes))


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


def _lines(written: Sequence[_Written]) -> list[str]:
    """In a run of things that are only `clickable`, the first says so for all."""
    lines = []
    for is_run, group in groupby(written, _is_short_clickable):
        run = [line for each in group for line in each.lines]
        if is_run and len(run) >= LEAST_IN_A_RUN:
            run[1:] = [line.removeprefix("clickable ") for line in run[1:]]
        lines += run
    return lines


def _is_short_clickable(written: _Written) -> bool:
    node, lines = written
    if isinstance(node, str) or len(lines) > 1:
        return False
    return node["role"] == "generic" and "acts" in node and "children" in node


def _indented(lines: Sequence[str]) -> list[str]:
    return [f" {line}" for line in lines]


def _joined(written: Sequence[_Written]) -> str | None:
    """The nodes on one line, or None if that would be long or would blur where one of them ends."""
    line, separator, items_with_refs = "", "", 0
    for index, (node, lines) in enumerate(written):
        if len(lines) > 1 or lines[0].startswith(" "):
            return None
        line += separator + lines[0]
        separator = "; "
        if isinstance(node, str):
            continue
        items_with_refs += node["role"] == "item" and bool(by_ref([node]))
        if node["role"] in _KEEP_THEIR_LINES or items_with_refs > 1:
            return None
        if "ref" in node:
            if (node.get("children") or "value" in node) and index < len(written) - 1:
                return None
            separator = " "
    return line if len(line) <= LONGEST_JOINED_LINE else None


def _with_icons_together(written: list[_Written]) -> list[_Written]:
    """Neighbouring buttons that are named by a symbol share their role and their mark."""
    together = []
    for shared, group in groupby(written, _icon_heading):
        run = list(group)
        if shared and len(run) > 1:
            icons = [f"{quote(node['name'])} [{node['ref']}]" for node, _ in run if isinstance(node, dict)]
            run = [_Written(run[0].node, [" ".join([shared, *icons])])]
        together += run
    return together


def _icon_heading(written: _Written) -> str | None:
    node = written.node
    if isinstance(node, str) or node["role"] != "button" or re.search(r"\w", node.get("name", "unnamed")):
        return None
    if node.get("children") or node.keys() - {"role", "name", "ref", "acts", "mark", "children"}:
        return None
    return f"buttons [{node['mark']}]" if "mark" in node else "buttons"


def _without_repeats(node: Element) -> Element:
    """The element, with its name or its children left out if the other says the same."""
    role, children, name = node["role"], node.get("children", []), node.get("name")
    if not name:
        is_plain_heading = role == "heading" and len(children) == 1 and isinstance(children[0], str)
        return node | {"name": children[0], "children": []} if is_plain_heading else node
    if role in _FIELDS:  # What is in it is its value.
        return node
    if node.get("acts"):
        words = _words(children)
        if words is not None and (_squeezed(words) == _squeezed(name) or _terms(words) <= _terms(name)):
            return node | {"children": []}
    elif "dialog" not in role and any(_is_heading(child, name) for child in children[:4]):
        return {key: value for key, value in node.items() if key != "name"}
    return node | {"children": children[1:]} if children[:1] == [name] else node


def _is_heading(node: Node, text: str) -> bool:
    if isinstance(node, str) or node["role"] != "heading":
        return False
    return _squeezed(_words(node.get("children", ())) or "") == _squeezed(text)


class _Renderer:
    def __init__(self, urls: bool) -> None:
        self._urls = urls

    def write(self, nodes: Sequence[Node]) -> list[_Written]:
        """The lines of each node that has any. A wrapper that says nothing gives way to its children."""
        # A label's text is also its control's name, and once is enough.
        names = [node.get("name") if isinstance(node, dict) and node.get("acts") else None for node in nodes]
        written = []
        for index, node in enumerate(nodes):
            if isinstance(node, dict) and node.keys() == {"role", "name"} and node["role"] == "generic":
                node = node["name"]  # An icon with a title.
            if isinstance(node, dict):
                written += self._element(_without_repeats(node))
            elif node not in names[max(0, index - 1) : index + 2]:
                written.append(_Written(node, [_text(node)]))
        if sum(name is not None and not name[:1].isalnum() for name in names) > 1:
            return _with_icons_together(written)
        return written

    def _element(self, node: Element) -> list[_Written]:
        role, children, head = node["role"], node.get("children", []), self._head(node)
        if "note" in node:
            return [_Written(node, [f"[{node['note']}]"])]
        if role == "row" and (cells := self._cells(children)) is not None:
            return [_Written(node, [f"{head}: {' | '.join(cells)}"])]
        if not children and "ref" in node and "value" not in node and "folded" not in node:
            return [_Written(node, [head])]
        inner = self.write(children)
        is_bare = head == role
        if not inner and (head in _NOTHING_IF_EMPTY or re.fullmatch(r"h\d", head)):
            return []
        if is_bare and role in _ITEMS:
            return self._item(node, inner)
        if is_bare and role == "lines":
            return [_Written(node, _lines(inner))]
        if is_bare and role in _SILENT:
            return inner

        lines = _lines(inner)
        if "value" in node:
            value = node["value"]
            lines.insert(0, quote(value) if value.startswith(" ") else _text(value))
        elif len(lines) > 1 and (node.get("acts") or role in _BARS or role in _ITEMS or role == "generic"):
            lines = [line] if role not in _FIELDS and (line := _joined(inner)) else lines
        if folded := node.get("folded"):
            more = f"[{folded} more options: a snapshot of this ref lists them]"
            lines = [f"{lines[0]} {more}"] if len(lines) == 1 else [*lines, more]
        if len(lines) == 1:
            return [_Written(node, [f"{head}: {lines[0].lstrip()}"])]
        return [_Written(node, [head, *_indented(lines)])]

    def _item(self, node: Element, inner: list[_Written]) -> list[_Written]:
        """An item on one line needs no word to say where it begins."""
        if len(inner) == 1 and isinstance(inner[0].node, dict):
            return [_Written(node, inner[0].lines)]
        holds_items = node["role"] == "item" and any(role_of(each.node) == "item" for each in inner)
        if not holds_items and (line := _joined(inner)):
            return [_Written(node, [line])]
        if node["role"] == "item" or not inner:
            return inner
        first, *rest = inner
        if len(first.lines) == 1 and all(role_of(each.node) == "listitem" for each in rest):
            return [_Written(node, [*first.lines, *_indented(_lines(rest))])]
        return [_Written(node, [node["role"], *_indented(_lines(inner))])]

    def _cells(self, nodes: Sequence[Node]) -> list[str] | None:
        """A row's cells, each on one line. None if it has no cells, or holds another table."""
        cells: list[str] = []
        for node in nodes:
            if isinstance(node, dict) and "cell" in node:
                if any(inner["role"] == "row" for inner in elements_in(node.get("children", ()))):
                    return None
                cells.append(self._cell(node))
            elif cells:
                cells[-1] = " ".join([cells[-1], *map(str.strip, _lines(self.write([node])))])
            else:
                return None
        return cells or None

    def _cell(self, node: Element) -> str:
        if not node["role"].endswith(("cell", "header", "generic")):  # Such as a `<td>` that is a button.
            parts = _lines(self.write([node]))
        else:
            parts = _lines(self.write([_escape_bars(child) for child in node.get("children", ())]))
            name = node.get("name", "")
            if name and name not in " ".join(parts):
                parts.insert(0, _text(name))
            parts += self._attributes(node)
        return " ".join(part.strip() for part in parts if part.strip() not in _ITEMS)

    def _head(self, node: Element) -> str:
        role = node["role"]
        if role == "heading":
            role = f"h{node['level']}"
        elif role == "generic" and "ref" in node:
            role = "clickable" if node.get("acts") else "area"
        elif role == "generic" and "name" in node:
            role = ""
        name = quote(node["name"]) if "name" in node else ""
        return " ".join(filter(None, [role, name, *self._attributes(node)]))

    def _attributes(self, node: Element) -> list[str]:
        """The ref, and all else that is written in brackets."""
        words = [f"[{node['ref']}]"] if "ref" in node else []
        words += [_state(state, node[state]) for state in _STATES if state in node]
        if "mark" in node:
            words.append(f"[{node['mark']}]")
        words += [f"[{key}={quote(node[key])}]" for key in ("placeholder", "hint") if key in node]
        if self._urls and "url" in node:
            words.append(f"<{as_text(without_logins(node['url']))}>")
        return words


def _escape_bars(node: Node) -> Node:
    """A bar in a cell's text would pass for the start of the next column, so it is written as `\\|`."""
    if isinstance(node, str):
        return node.replace("|", "\\|")
    if "children" in node and "name" not in node:
        return node | {"children": [_escape_bars(child) for child in node["children"]]}
    return node


def _state(state: str, value: str | bool) -> str:
    if isinstance(value, bool):
        return f"[{state}]"
    return f"[{state}={value if re.fullmatch(r'[a-z-]+', value) else quote(value)}]"
