"""Define the tree that the in-page engine gathers (inpage/tree.js), and functions for reading it.

A node is a line of text or an element. An element is a dict with a `role`, and may also have these keys:

    name, value, children    what it is called, what it holds, and the nodes inside it
    ref                      the id, such as `e12`, by which an agent's code can find it
    acts                     true for a control, which is anything that a person can operate
    mark                     why a control may be out of reach, such as `covered` or `offscreen`
    cell                     true for a cell of a table
    folded                   how many options of a select were left out
    note                     a remark by the runtime, which is not part of the page
"""

from collections.abc import Iterator, Sequence
from typing import Any

Element = dict[str, Any]
Node = Element | str


def note(text: str) -> Element:
    """Return an element that holds a remark by the runtime, to be printed at its place in the tree."""
    return {"role": "note", "note": text}


def elements_in(nodes: Sequence[Node]) -> Iterator[Element]:
    """Yield every element in the tree, at any depth and in no particular order."""
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if isinstance(node, dict):
            yield node
            waiting += node.get("children", ())


def by_ref(nodes: Sequence[Node]) -> dict[str, Element]:
    return {element["ref"]: element for element in elements_in(nodes) if "ref" in element}


def role_of(node: Node) -> str:
    return "text" if isinstance(node, str) else str(node["role"])
