"""The lines that differ between two snapshots, in one pass. `difflib` takes quadratic time on a table."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence

from ..masking import shortened
from .nodes import Element, Node, by_ref
from .render import NOTHING_SHOWN, render

NO_CHANGE = "(no change)"
LONGEST_CONTEXT = 120
_RECURRING = 8


def changed_lines(before: Sequence[Node], after: Sequence[Node], urls: bool) -> list[str]:
    """A dialog changes the mark of every control behind it, which one line is enough to say."""
    was, now = by_ref(before), by_ref(after)
    flipped = [ref for ref in was.keys() & now.keys() if _is_blocked(was[ref]) != _is_blocked(now[ref])]
    marks: dict[str, str | None] = {}
    summary = []
    for is_blocked, state in ((True, "now out of reach"), (False, "in reach again")):
        refs = [ref for ref in flipped if _is_blocked(now[ref]) == is_blocked]
        if len(refs) > 1:
            marks |= {ref: now[ref].get("mark") for ref in refs}
            summary.append(f"[the page has {len(refs)} other controls that are {state}]")
    plain = render(after, urls) or [NOTHING_SHOWN]
    lines = changes(render(_with_marks(before, marks) if marks else before, urls), plain)
    if lines == plain:
        return plain
    return summary if summary and lines == [NO_CHANGE] else lines + summary


def _is_blocked(element: Element) -> bool:
    return element.get("mark") in ("covered", "inert")


def _with_marks(nodes: Sequence[Node], marks: Mapping[str, str | None]) -> list[Node]:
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
    """What went (`-`) and came (`+`), with one unchanged line around it; or `after`, if that is no longer."""
    edits = list(_edits(before, after))
    lines: list[str] = []
    last = None
    for index, edit in enumerate(edits):
        if any(near[0] != " " for near in edits[max(0, index - 1) : index + 2]):
            if last not in (None, index - 1):
                lines.append("...")
            lines.append(shortened(edit, LONGEST_CONTEXT) if edit[0] == " " else edit)
            last = index
    lines = lines or [NO_CHANGE]
    return min(list(after), lines, key=lambda choice: len("\n".join(choice)))


class _Side:
    """One snapshot's lines, and how far off each text next comes."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines, self._at = lines, 0
        self._places: defaultdict[str, deque[int]] = defaultdict(deque)
        for index, line in enumerate(lines):
            self._places[line].append(index)

    def peek(self) -> str | None:
        return self._lines[self._at] if self._at < len(self._lines) else None

    def take(self) -> str:
        line = self._lines[self._at]
        self._places[line].popleft()
        self._at += 1
        return line

    def distance(self, line: str, other: "_Side") -> float:
        """A line that recurs is a poor sign of where the other side has got to, and so counts as further."""
        places = self._places.get(line)
        if not places:
            return float("inf")
        return (places[0] - self._at) * (1 if len(places) == len(other._places[line]) == 1 else _RECURRING)


def _edits(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    old, new = _Side(before), _Side(after)
    while (went := old.peek(), came := new.peek()) != (None, None):
        if went == came:
            old.take()
            yield f" {new.take()}"
        elif came is None or (went is not None and old.distance(came, new) <= new.distance(went, old)):
            yield f"-{old.take()}"
        else:
            yield f"+{new.take()}"
