"""Gather a tab's tree from the in-page engine of each frame (inpage/tree.js), and give its elements refs."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from playwright.async_api import Error, Frame

from ..redaction import display_url
from ..scope import Scope
from .nodes import Element, Node, elements_in, note

FRAME_TIMEOUT_S = 2.0
_TRUNCATED_NOTE = (
    "the rest of this long page is left out: take a snapshot of a part, "
    "or give a timeout for as much as fits in it"
)
_PDF = "a PDF, whose text a snapshot cannot show: take a screenshot, or save it with `page.request.get(url)`"


class RefCounter:
    """Hands out the numbers for refs, such as the 12 in `e12`.

    No number is used twice, so a ref from another tab, space or document finds nothing.
    """

    def __init__(self) -> None:
        self._next = 1

    def reserve(self, count: int) -> int:
        """Reserve `count` consecutive numbers, and return the first."""
        first = self._next
        self._next += count
        return first


class Tree(NamedTuple):
    nodes: list[Node]
    title: str
    document: float
    """Identifies the document: the value changes when the frame loads another."""
    outside: int
    """How many of the document's elements lie outside the scope."""


@dataclass(frozen=True)
class GatherOptions:
    """The options that say how much of a page to gather."""

    max_elements: int | None = None
    lists_all_options: bool = False
    """If true, list every option of a select, however many it has."""
    on_screen: bool = False
    skipped: Sequence[str] = ()
    """The refs of regions whose contents are not needed."""
    is_shown: bool = True
    """True if the agent will see the whole tree. If false, `Gatherer.mark_shown` says which refs it saw."""


class Gatherer:
    """Gathers the tree for one snapshot, including the trees of nested frames."""

    def __init__(self, ref_counter: RefCounter, gather_options: GatherOptions, deadline: float) -> None:
        self._ref_counter = ref_counter
        self._options = gather_options
        self._deadline = deadline
        self._scopes: list[Scope] = []
        self.off_screen: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each side of the screen, the number of `controls` and `words` that were left out there."""

    def _time_left(self) -> float:
        return self._deadline - time.monotonic()

    async def tree(self, scope: Scope) -> Tree:
        """Return the tree of `scope`. Raises TimeoutError if its frame does not answer by the deadline."""
        return await self._gather_frame(scope, self._time_left())

    async def mark_shown(self, refs: Collection[str]) -> None:
        """Tell the engine in each frame which refs the agent was shown, when it saw only part of the tree.

        An action on a ref is refused if the element has changed since it was last shown.
        """
        for scope in self._scopes:
            with suppress(Error, TimeoutError):  # If the frame has gone or hangs, its refs no longer matter.
                async with asyncio.timeout(FRAME_TIMEOUT_S):
                    await scope.ask("show", refs=list(refs))

    async def _gather_frame(self, scope: Scope, timeout_s: float, bounds: object = None) -> Tree:
        """Gather one frame's tree. `bounds` is the part of the frame that its parent has on screen."""
        gather_options = self._options
        async with asyncio.timeout(timeout_s):
            reply = await scope.ask(
                "gather",
                milliseconds=1000 * timeout_s,
                mostElements=gather_options.max_elements,
                unfolds=gather_options.lists_all_options,
                onScreen=gather_options.on_screen,
                bounds=bounds,
                skipped=gather_options.skipped,
            )
            first = self._ref_counter.reserve(reply["unnamed"])
            refs = await scope.ask("number", first=first, isShown=gather_options.is_shown)
        self._scopes.append(scope)
        for side, counts in reply["beyond"].items():
            self.off_screen[side].update(counts)
        nodes: list[Node] = reply["nodes"]
        frames = []
        # The engine sent an index in place of each ref, because new refs could not be numbered until now.
        for node in elements_in(nodes):
            if "ref" in node:
                node["ref"] = refs[node["ref"]]
            if node["role"] == "iframe":
                frames.append(node)
        await asyncio.gather(*(self._fill_iframe(scope.frame, node) for node in frames))
        if reply["type"] == "application/pdf":
            nodes = [note(f"this is {_PDF}")]
        elif reply["cut"]:
            nodes.append(note(_TRUNCATED_NOTE))
        return Tree(nodes, reply["title"], reply["document"], reply["outside"])

    async def _fill_iframe(self, parent: Frame, node: Element) -> None:
        """Put an iframe's own tree under the iframe's node, or else a note that says why it is missing."""
        timeout_s = min(FRAME_TIMEOUT_S, self._time_left())
        frame = None
        try:
            async with asyncio.timeout(timeout_s):
                if element := await parent.query_selector(f"aria-ref={node['ref']}"):
                    frame = await element.content_frame()
                    await element.dispose()
            if frame is None or not frame.url:
                node["children"] = [note("this frame has not loaded: scroll to it, or look again later")]
                return
            node["children"] = (await self._gather_frame(Scope(frame), timeout_s, node.get("bounds"))).nodes
        except (TimeoutError, Error):
            where = f"open {display_url(frame.url)} in a tab" if frame else "scroll to it"
            node["children"] = [note(f"this frame did not answer in time: look again later, or {where}")]
        if mark := node.get("mark"):  # If the frame is covered, for example, so is every control in it.
            for inner in elements_in(node["children"]):
                if inner.get("acts"):
                    inner.setdefault("mark", mark)
