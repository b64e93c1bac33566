"""The tree that the engine in a page gathers (inpage/tree.js): lines of text, and elements with children."""

from collections.abc import Iterator, Sequence
from typing import Any

Element = dict[str, Any]
Node = Element | str


def note(text: str) -> Element:
    """Something that the runtime says of the page, in its place in the tree."""
    return {"role": "note", "note": text}


def elements_in(nodes: Sequence[Node]) -> Iterator[Element]:
    """Every element at any depth, in no order."""
    waiting = list(nodes)
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.get("children", ())


def by_ref(nodes: Sequence[Node]) -> dict[str, Element]:
    return {element["ref"]: element for element in elements_in(nodes) if "ref" in element}


def role_of(node: Node) -> str:
    return "text" if isinstance(node, str) else str(node["role"])
