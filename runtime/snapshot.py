"""Turn Playwright's accessibility tree into a compact text: all the text, and every control with its ref."""

import difflib
import json
from collections.abc import Iterator, Sequence
from typing import Any

Node = dict[str, Any] | str

_CONTROLS = frozenset(
    "button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio "
    "scrollbar searchbox slider spinbutton switch tab textbox treeitem".split()
)
# These say nothing unless they have a name, so their children take their place.
_WRAPPERS = frozenset(
    "generic none presentation paragraph list rowgroup group strong emphasis code time subscript "
    "superscript separator img image figure term definition".split()
)
_CELLS = frozenset(("cell", "gridcell", "columnheader", "rowheader"))
# Their refs let a later snapshot be scoped to them.
_REGIONS = frozenset("main form dialog alertdialog table grid iframe region feed search tabpanel".split())
_STATES = ("checked", "disabled", "expanded", "pressed", "selected", "invalid", "required")


def render(nodes: Sequence[Node], editable: frozenset[str], urls: bool) -> str:
    """`editable` holds the refs of elements that take input though they have no role."""
    return "\n".join(_Renderer(urls, editable).lines(nodes, ""))


def changes(before: str, after: str) -> str:
    """The lines that went (`-`) and came (`+`), with one unchanged line around them."""
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=1, lineterm=""))[3:]
    return "\n".join("..." if line.startswith("@@") else line for line in lines) or "(no change)"


def roleless_refs(nodes: Sequence[Node]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, dict):
            if node["role"] == "generic" and "ref" in node:
                yield node["ref"]
            yield from roleless_refs(node.get("children", ()))


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _children(node: dict[str, Any]) -> list[Node]:
    return [node["text"]] if "text" in node else node.get("children", [])


class _Renderer:
    def __init__(self, urls: bool, editable: frozenset[str]) -> None:
        self._urls = urls
        self._editable = editable

    def lines(self, nodes: Sequence[Node], indent: str) -> list[str]:
        # A label's text is also its control's name, and once is enough.
        names = [node.get("name") if isinstance(node, dict) and self._acts(node) else None for node in nodes]
        lines = []
        for index, node in enumerate(nodes):
            own = self._node(node, indent)
            if not (len(own) == 1 and own[0].strip() in names[max(0, index - 1) : index + 2]):
                lines += own
        return lines

    def _node(self, node: Node, indent: str) -> list[str]:
        if isinstance(node, str):
            return [indent + node] if node else []
        role, children = node["role"], _children(node)
        head = self._head(node)
        if head == role and role in _WRAPPERS | {"text"}:
            return self.lines(children, indent)
        if role == "row" and (cells := self._cells(children)) is not None:
            return [f"{indent}{head}: {' | '.join(cells)}"]
        inner = self.lines(children, indent + " ")
        if len(inner) == 1:
            return [f"{indent}{head}: {inner[0].lstrip()}"]
        only = children[0] if len(children) == 1 else None
        if head == "listitem" and isinstance(only, dict) and only["role"] == "article":
            return self._node(only, indent)
        return [indent + head, *inner]

    def _cells(self, nodes: Sequence[Node]) -> list[str] | None:
        """A row's cells as one line each, if they are plain enough."""
        cells = []
        for node in nodes:
            if isinstance(node, str) or node["role"] not in _CELLS or self._acts(node) or self._states(node):
                return None
            inner = self.lines(_children(node), "")
            name = node.get("name", "")
            if name and name not in " ".join(inner):
                inner.insert(0, name)
            cells.append(" ".join(line.strip() for line in inner))
        return cells or None

    def _acts(self, node: dict[str, Any]) -> bool:
        role = node["role"]
        if role in _CONTROLS or node.get("cursor") == "pointer" or node.get("ref") in self._editable:
            return True
        return role == "gridcell" and not node.get("children")

    def _states(self, node: dict[str, Any]) -> list[str]:
        states = [(state, node[state]) for state in _STATES if node.get(state)]
        return [f"[{state}]" if value is True else f"[{state}={value}]" for state, value in states]

    def _head(self, node: dict[str, Any]) -> str:
        role, acts = node["role"], self._acts(node)
        if role == "heading":
            role = f"h{node.get('level', '')}"
        elif role == "generic" and acts:
            role = "editable" if node.get("ref") in self._editable else "clickable"
        words = [role]
        if node.get("name"):
            words.append(_quote(node["name"]))
        # A <summary> is a generic with a name.
        if "ref" in node and (acts or role in _REGIONS or (role == "generic" and node.get("name"))):
            words.append(f"[{node['ref']}]")
        words += self._states(node)
        if node.get("placeholder"):
            words.append(f"[placeholder={_quote(node['placeholder'])}]")
        if self._urls and node.get("url"):
            words.append(f"<{node['url']}>")
        return " ".join(words)
