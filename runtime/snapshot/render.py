"""Render a gathered tree as compact text that has all of the page's text, and every control with its ref."""

import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ..redaction import escape_control_chars, redact_logins
from .nodes import Element, Node, by_ref, elements_in, role_of

MAX_JOINED_LINE_CHARS = 400
MIN_CLICKABLE_RUN = 3
NOTHING_SHOWN = "[nothing is shown]"

_FIELD_ROLES = frozenset(("textbox", "searchbox", "editable", "combobox", "listbox", "spinbutton"))
_STATES = (
    "checked disabled expanded pressed selected invalid required readonly multiple scrollable type "
    "sort merged"
).split()
# These roles are not printed. They are gathered only in case they take clicks, or to group or separate lines.
_UNPRINTED_ROLES = frozenset(
    "generic paragraph list rowgroup group strong emphasis code time img figure term definition lines".split()
)
_ITEM_ROLES = frozenset(("listitem", "article", "item"))
"""A member of a list, which is printed on one line if it is short. `item` is a member with no ARIA role."""
_ONE_LINE_ROLES = frozenset(("tablist", "toolbar", "search", "navigation", "radiogroup", "heading", "row"))
_NEVER_JOINED_ROLES = frozenset(("listitem", "article", "lines", "row", "note", "option"))
_OMITTED_IF_EMPTY = frozenset("listitem status alert log banner navigation complementary contentinfo".split())
_LOOKS_LIKE_REF_OR_NOTE = re.compile(r"\[(f\d+)?e\d+\]|^\[(bimode|the |this |no match|\d+ match)")


class _Rendered(NamedTuple):
    node: Node
    lines: list[str]


def render(nodes: Sequence[Node], urls: bool) -> list[str]:
    return _flatten(_Renderer(urls).render_nodes(nodes))


def quote(text: str) -> str:
    return escape_control_chars(json.dumps(text, ensure_ascii=False))


def _page_text(text: str) -> str:
    """Return page text for printing, quoted if it has several lines or could be taken for a ref or a note."""
    return quote(text) if "\n" in text or _LOOKS_LIKE_REF_OR_NOTE.search(text) else escape_control_chars(text)


def _without_spaces(text: str) -> str:
    return "".join(text.split())


def _tokens(text: str) -> set[str]:
    return set(re.findall(r"\w+|[^\w\s]", text))


def _plain_text(nodes: Sequence[Node]) -> str | None:
    """Return all the text in the nodes as one string, or None if any of them has a ref or a value."""
    words = []
    for node in nodes:
        if isinstance(node, str):
            words.append(node)
            continue
        if "ref" in node or "value" in node:
            return None
        inner = _plain_text(node.get("children", ()))
        if inner is None:
            return None
        words.append(inner or node.get("name", ""))
    return " ".join(words)


def _flatten(rendered: Sequence[_Rendered]) -> list[str]:
    """Return the lines of the rendered nodes.

    In a run of `clickable` elements, only the first has that word.
    """
    lines = []
    for is_run, group in groupby(rendered, _is_short_clickable):
        run = [line for each in group for line in each.lines]
        if is_run and len(run) >= MIN_CLICKABLE_RUN:
            run[1:] = [line.removeprefix("clickable ") for line in run[1:]]
        lines += run
    return lines


def _is_short_clickable(rendered: _Rendered) -> bool:
    node, lines = rendered
    if isinstance(node, str) or len(lines) > 1:
        return False
    return node["role"] == "generic" and "acts" in node and "children" in node


def _indented(lines: Sequence[str]) -> list[str]:
    return [f" {line}" for line in lines]


def _join_on_one_line(rendered: Sequence[_Rendered]) -> str | None:
    """Join the nodes on one line. Return None if the line would be too long, or hide where a node ends."""
    line = ""
    separator = ""
    items_with_refs = 0
    for index, (node, lines) in enumerate(rendered):
        if len(lines) > 1 or lines[0].startswith(" "):
            return None
        line += separator + lines[0]
        separator = "; "
        if isinstance(node, str):
            continue
        if node["role"] == "item" and by_ref([node]):
            items_with_refs += 1
        if node["role"] in _NEVER_JOINED_ROLES or items_with_refs > 1:
            return None
        if "ref" in node:
            has_content = node.get("children") or "value" in node
            if has_content and index < len(rendered) - 1:  # What follows would read as more of its content.
                return None
            separator = " "
    return line if len(line) <= MAX_JOINED_LINE_CHARS else None


def _merge_icon_buttons(rendered: list[_Rendered]) -> list[_Rendered]:
    """Print neighbouring buttons whose names are symbols on one line, with their role and mark once."""
    merged = []
    for prefix, group in groupby(rendered, _icon_button_prefix):
        run = list(group)
        if prefix and len(run) > 1:
            icons = [f"{quote(node['name'])} [{node['ref']}]" for node, _ in run if isinstance(node, dict)]
            run = [_Rendered(run[0].node, [" ".join([prefix, *icons])])]
        merged += run
    return merged


def _icon_button_prefix(rendered: _Rendered) -> str | None:
    """Return the start of the shared line for a plain button named by a symbol, and otherwise None."""
    node = rendered.node
    if isinstance(node, str) or node["role"] != "button" or re.search(r"\w", node.get("name", "unnamed")):
        return None
    if node.get("children") or node.keys() - {"role", "name", "ref", "acts", "mark", "children"}:
        return None
    return f"buttons [{node['mark']}]" if "mark" in node else "buttons"


def _without_repeats(node: Element) -> Element:
    """Return the element without its name or without its children, where the two say the same thing."""
    role = node["role"]
    children = node.get("children", [])
    name = node.get("name")
    if not name:
        if role == "heading" and len(children) == 1 and isinstance(children[0], str):
            return node | {"name": children[0], "children": []}
        return node
    if role in _FIELD_ROLES:  # The content of a field is its value, which always has to be shown.
        return node
    if node.get("acts"):
        if _only_repeats_name(children, name):
            return node | {"children": []}
    elif "dialog" not in role and any(_is_heading_with_text(child, name) for child in children[:4]):
        return {key: value for key, value in node.items() if key != "name"}
    if children and children[0] == name:
        return node | {"children": children[1:]}
    return node


def _only_repeats_name(children: Sequence[Node], name: str) -> bool:
    """Return whether a control's children are plain text that adds nothing to the control's name."""
    text = _plain_text(children)
    if text is None:
        return False
    return _without_spaces(text) == _without_spaces(name) or _tokens(text) <= _tokens(name)


def _is_heading_with_text(node: Node, text: str) -> bool:
    if isinstance(node, str) or node["role"] != "heading":
        return False
    return _without_spaces(_plain_text(node.get("children", ())) or "") == _without_spaces(text)


def _prefers_one_line(node: Element) -> bool:
    role = node["role"]
    if role in _FIELD_ROLES:
        return False
    return bool(node.get("acts")) or role in _ONE_LINE_ROLES or role in _ITEM_ROLES or role == "generic"


class _Renderer:
    def __init__(self, urls: bool) -> None:
        self._urls = urls

    def render_nodes(self, nodes: Sequence[Node]) -> list[_Rendered]:
        """Render each node that has something to show.

        A wrapper with nothing to add is replaced by its children.
        """
        control_names = [
            node.get("name") if isinstance(node, dict) and node.get("acts") else None for node in nodes
        ]
        rendered = []
        for index, node in enumerate(nodes):
            if isinstance(node, dict) and node.keys() == {"role", "name"} and node["role"] == "generic":
                node = node["name"]  # This is an icon with a title, which is printed as plain text.
            if isinstance(node, dict):
                rendered += self._element(_without_repeats(node))
                continue
            # A label's text is also the name of the control beside it, and is printed only once.
            neighbouring_names = control_names[max(0, index - 1) : index + 2]
            if node not in neighbouring_names:
                rendered.append(_Rendered(node, [_page_text(node)]))
        symbol_names = [name for name in control_names if name is not None and not name[:1].isalnum()]
        if len(symbol_names) > 1:
            return _merge_icon_buttons(rendered)
        return rendered

    def _element(self, node: Element) -> list[_Rendered]:
        role = node["role"]
        children = node.get("children", [])
        label = self._label(node)
        if "note" in node:
            return [_Rendered(node, [f"[{node['note']}]"])]
        if role == "row":
            cells = self._cells(children)
            if cells is not None:
                return [_Rendered(node, [f"{label}: {' | '.join(cells)}"])]
        if not children and "ref" in node and "value" not in node and "folded" not in node:
            return [_Rendered(node, [label])]
        inner = self.render_nodes(children)
        is_bare = label == role  # The element has no name, ref or state to print.
        if not inner and (label in _OMITTED_IF_EMPTY or re.fullmatch(r"h\d", label)):
            return []
        if is_bare and role in _ITEM_ROLES:
            return self._item(node, inner)
        if is_bare and role == "lines":
            return [_Rendered(node, _flatten(inner))]
        if is_bare and role in _UNPRINTED_ROLES:
            return inner

        lines = _flatten(inner)
        if "value" in node:
            value = node["value"]
            lines.insert(0, quote(value) if value.startswith(" ") else _page_text(value))
        elif len(lines) > 1 and _prefers_one_line(node):
            joined = _join_on_one_line(inner)
            if joined:
                lines = [joined]
        if folded := node.get("folded"):
            more = f"[{folded} more options: a snapshot of this ref lists them]"
            if len(lines) == 1:
                lines[0] += f" {more}"
            else:
                lines.append(more)
        if len(lines) == 1:
            return [_Rendered(node, [f"{label}: {lines[0].lstrip()}"])]
        return [_Rendered(node, [label, *_indented(lines)])]

    def _item(self, node: Element, inner: list[_Rendered]) -> list[_Rendered]:
        """Render a member of a list.

        Its role is printed only if that is needed to show where the member starts.
        """
        if len(inner) == 1 and isinstance(inner[0].node, dict):
            return [_Rendered(node, inner[0].lines)]
        holds_items = node["role"] == "item" and any(role_of(each.node) == "item" for each in inner)
        line = None if holds_items else _join_on_one_line(inner)
        if line:
            return [_Rendered(node, [line])]
        if node["role"] == "item" or not inner:
            return inner
        first, *rest = inner
        if len(first.lines) == 1 and all(role_of(each.node) == "listitem" for each in rest):
            return [_Rendered(node, [*first.lines, *_indented(_flatten(rest))])]
        return [_Rendered(node, [node["role"], *_indented(_flatten(inner))])]

    def _cells(self, nodes: Sequence[Node]) -> list[str] | None:
        """Return the text of each cell in a row, or None if the row has no cells or holds another table."""
        cells: list[str] = []
        for node in nodes:
            if isinstance(node, dict) and "cell" in node:
                if any(inner["role"] == "row" for inner in elements_in(node.get("children", ()))):
                    return None
                cells.append(self._cell(node))
            elif cells:  # Anything between two cells is added to the cell before it.
                extra = [line.strip() for line in _flatten(self.render_nodes([node]))]
                cells[-1] = " ".join([cells[-1], *extra])
            else:
                return None
        return cells or None

    def _cell(self, node: Element) -> str:
        # The cell has a role of its own, as a `<td>` that is a button does.
        if not node["role"].endswith(("cell", "header", "generic")):
            parts = _flatten(self.render_nodes([node]))
        else:
            parts = _flatten(self.render_nodes([_escape_pipes(child) for child in node.get("children", ())]))
            name = node.get("name", "")
            if name and name not in " ".join(parts):
                parts.insert(0, _page_text(name))
            parts += self._attributes(node)
        return " ".join(part.strip() for part in parts if part.strip() not in _ITEM_ROLES)

    def _label(self, node: Element) -> str:
        """Return the start of an element's line: its role, its name, and its ref and states."""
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
        """Return the bracketed words for an element: its ref, states, mark, placeholder, hint and URL."""
        words = [f"[{node['ref']}]"] if "ref" in node else []
        words += [_state(state, node[state]) for state in _STATES if state in node]
        if "mark" in node:
            words.append(f"[{node['mark']}]")
        words += [f"[{key}={quote(node[key])}]" for key in ("placeholder", "hint") if key in node]
        if self._urls and "url" in node:
            words.append(f"<{escape_control_chars(redact_logins(node['url']))}>")
        return words


def _escape_pipes(node: Node) -> Node:
    """Write each `|` in a cell's text as `\\|`, so that it is not read as the start of the next column."""
    if isinstance(node, str):
        return node.replace("|", "\\|")
    if "children" in node and "name" not in node:
        return node | {"children": [_escape_pipes(child) for child in node["children"]]}
    return node


def _state(state: str, value: str | bool) -> str:
    if isinstance(value, bool):
        return f"[{state}]"
    if re.fullmatch(r"[a-z-]+", value):
        return f"[{state}={value}]"
    return f"[{state}={quote(value)}]"
