"""Gather a tab's tree from the engine in each of its frames (inpage/tree.js), and number its refs."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from playwright.async_api import Error, Frame

from ..masking import shown_url
from ..scope import Scope
from .nodes import Element, Node, elements_in, note

FRAME_TIMEOUT_S = 2.0
_CUT = (
    "the rest of this long page is left out: take a snapshot of a part, "
    "or give a timeout for as much as fits in it"
)
_PDF = "a PDF, whose text a snapshot cannot show: take a screenshot, or save it with `page.request.get(url)`"


class Numbers:
    """No two elements get the same ref, so one from another tab, space or document finds nothing."""

    def __init__(self) -> None:
        self._next = 1

    def reserve(self, count: int) -> int:
        first, self._next = self._next, self._next + count
        return first


class Tree(NamedTuple):
    nodes: list[Node]
    title: str
    document: float
    """Differs between one document and the next."""
    outside: int
    """How many of the document's elements lie outside the scope."""


@dataclass(frozen=True)
class Extent:
    """How much to gather."""

    most_elements: int | None = None
    unfolds: bool = False
    """List every option of a select."""
    on_screen: bool = False
    skipped: Sequence[str] = ()
    """The refs of regions whose contents are not needed."""
    is_shown: bool = True
    """All of it will be shown, so every ref may act on its element as that is now."""


class Gathering:
    """Raises TimeoutError if the scope's own frame has not answered by the deadline."""

    def __init__(self, numbers: Numbers, extent: Extent, deadline: float) -> None:
        self._numbers, self._extent, self._deadline = numbers, extent, deadline
        self._scopes: list[Scope] = []
        self.beyond: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By the side of the screen that they lie on: how many `controls` and `words` were left out."""

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    async def tree(self, scope: Scope) -> Tree:
        return await self._frame(scope, self._left())

    async def show(self, refs: Collection[str]) -> None:
        """For an extent that is not all shown: say which refs were."""
        for scope in self._scopes:
            with suppress(Error, TimeoutError):  # The frame has gone, or hangs, and its refs with it.
                async with asyncio.timeout(FRAME_TIMEOUT_S):
                    await scope.ask("show", refs=list(refs))

    async def _frame(self, scope: Scope, limit: float, bounds: object = None) -> Tree:
        extent = self._extent
        async with asyncio.timeout(limit):
            found = await scope.ask(
                "gather",
                milliseconds=1000 * limit,
                mostElements=extent.most_elements,
                unfolds=extent.unfolds,
                onScreen=extent.on_screen,
                bounds=bounds,
                skipped=extent.skipped,
            )
            first = self._numbers.reserve(found["unnamed"])
            refs = await scope.ask("number", first=first, isShown=extent.is_shown)
        self._scopes.append(scope)
        for side, counts in found["beyond"].items():
            self.beyond[side].update(counts)
        nodes: list[Node] = found["nodes"]
        frames = []
        for node in elements_in(nodes):
            if "ref" in node:
                node["ref"] = refs[node["ref"]]
            if node["role"] == "iframe":
                frames.append(node)
        await asyncio.gather(*(self._fill(scope.frame, node) for node in frames))
        if found["type"] == "application/pdf":
            nodes = [note(f"this is {_PDF}")]
        elif found["cut"]:
            nodes.append(note(_CUT))
        return Tree(nodes, found["title"], found["document"], found["outside"])

    async def _fill(self, parent: Frame, node: Element) -> None:
        """Put a frame's own tree under its node, or else the reason why it is missing."""
        limit, frame = min(FRAME_TIMEOUT_S, self._left()), None
        try:
            async with asyncio.timeout(limit):
                if element := await parent.query_selector(f"aria-ref={node['ref']}"):
                    frame = await element.content_frame()
                    await element.dispose()
            if frame is None or not frame.url:
                node["children"] = [note("this frame has not loaded: scroll to it, or look again later")]
                return
            node["children"] = (await self._frame(Scope(frame), limit, node.get("bounds"))).nodes
        except (TimeoutError, Error):
            where = f"open {shown_url(frame.url)} in a tab" if frame else "scroll to it"
            node["children"] = [note(f"this frame did not answer in time: look again later, or {where}")]
        if mark := node.get("mark"):
            for inner in elements_in(node["children"]):
                if inner.get("acts"):
                    inner.setdefault("mark", mark)
