"""Find the lines that differ between two snapshots.

This uses its own one-pass diff, because `difflib` takes quadratic time on a table with many equal lines.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence

from ..redaction import truncate
from .nodes import Element, Node, by_ref
from .render import NOTHING_SHOWN, render

NO_CHANGE = "(no change)"
MAX_CONTEXT_CHARS = 120
_REPEATED_LINE_PENALTY = 8


def changed_lines(before: Sequence[Node], after: Sequence[Node], urls: bool) -> list[str]:
    """Return the lines that show how the tree `after` differs from the tree `before`.

    A dialog that opens or closes changes the mark of every control behind it. Those changes are summarised in
    one line and left out of the diff.
    """
    old_elements = by_ref(before)
    new_elements = by_ref(after)
    flipped = [
        ref
        for ref in old_elements.keys() & new_elements.keys()
        if _is_blocked(old_elements[ref]) != _is_blocked(new_elements[ref])
    ]
    marks: dict[str, str | None] = {}
    summary = []
    for is_blocked, state in ((True, "now out of reach"), (False, "in reach again")):
        refs = [ref for ref in flipped if _is_blocked(new_elements[ref]) == is_blocked]
        if len(refs) > 1:
            marks |= {ref: new_elements[ref].get("mark") for ref in refs}
            summary.append(f"[the page has {len(refs)} other controls that are {state}]")
    full_snapshot = render(after, urls) or [NOTHING_SHOWN]
    if marks:
        before = _with_marks(before, marks)
    lines = changes(render(before, urls), full_snapshot)
    if lines == full_snapshot:
        return full_snapshot
    if summary and lines == [NO_CHANGE]:
        return summary
    return lines + summary


def _is_blocked(element: Element) -> bool:
    return element.get("mark") in ("covered", "inert")


def _with_marks(nodes: Sequence[Node], marks: Mapping[str, str | None]) -> list[Node]:
    """Return a copy of the tree in which the elements with the given refs have the given marks."""
    copies: list[Node] = []
    for node in nodes:
        if isinstance(node, dict):
            node = node | {"mark": marks.get(node.get("ref", ""), node.get("mark"))}
            if not node["mark"]:
                del node["mark"]
            if "children" in node:
                node["children"] = _with_marks(node["children"], marks)
        copies.append(node)
    return copies


def changes(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Return a diff of removed (`-`) and added (`+`) lines, with one line of context around each change.

    If the diff would be at least as long as `after`, return `after` itself.
    """
    edits = list(_edits(before, after))
    lines: list[str] = []
    last_shown = None
    for index, edit in enumerate(edits):
        neighbourhood = edits[max(0, index - 1) : index + 2]
        if all(line.startswith(" ") for line in neighbourhood):
            continue
        if last_shown is not None and last_shown != index - 1:
            lines.append("...")
        is_context = edit.startswith(" ")
        lines.append(truncate(edit, MAX_CONTEXT_CHARS) if is_context else edit)
        last_shown = index
    lines = lines or [NO_CHANGE]
    if len("\n".join(lines)) < len("\n".join(after)):
        return lines
    return list(after)


class _LineCursor:
    """Steps through the lines of one snapshot, and can tell how far ahead a given line next occurs."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        self._position = 0
        self._positions: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, line in enumerate(lines):
            self._positions[line].append(index)

    def peek(self) -> str | None:
        return self._lines[self._position] if self._position < len(self._lines) else None

    def take(self) -> str:
        line = self._lines[self._position]
        self._positions[line].popleft()
        self._position += 1
        return line

    def distance(self, line: str, other: "_LineCursor") -> float:
        """Return how many lines ahead `line` next occurs, or infinity if it does not occur again.

        A line that occurs more than once on either side is weak evidence of a match, so it counts as further
        away.
        """
        positions = self._positions.get(line)
        if not positions:
            return float("inf")
        lines_ahead = positions[0] - self._position
        is_unique = len(positions) == 1 and len(other._positions[line]) == 1
        return lines_ahead if is_unique else lines_ahead * _REPEATED_LINE_PENALTY


def _edits(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    """Yield every line of both snapshots, prefixed with ` ` if kept, `-` if removed and `+` if added.

    Where the two differ, this advances on the side that reaches the other side's line sooner.
    """
    old = _LineCursor(before)
    new = _LineCursor(after)
    while True:
        old_line = old.peek()
        new_line = new.peek()
        if old_line is None and new_line is None:
            return
        if old_line is None:
            yield f"+{new.take()}"
        elif new_line is None:
            yield f"-{old.take()}"
        elif old_line == new_line:
            old.take()
            yield f" {new.take()}"
        elif old.distance(new_line, new) <= new.distance(old_line, old):
            yield f"-{old.take()}"
        else:
            yield f"+{new.take()}"
