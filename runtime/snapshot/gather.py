"""Gather a tab's tree from the engine in each of its frames (inpage/tree.js), and number its refs."""

import asyncio
import itertools
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from playwright.async_api import ElementHandle, Error, Frame, Page

from ..failures import stale
from ..inpage import ask_engine, holding
from ..masking import shown_url
from ..mistake import Mistake
from .render import Node

SCOPE_TIMEOUT_S = 8.0
FRAME_TIMEOUT_S = 2.0
_CUT = (
    "the rest of this long page is left out: take a snapshot of a part, "
    "or give a timeout for as much as fits in it"
)
_PDF = "a PDF, whose text a snapshot cannot show: take a screenshot, or save it with `page.request.get(url)`"
_tokens = itertools.count()


class Numbers:
    """No two elements get the same ref, so one from another tab, space or document finds nothing."""

    def __init__(self) -> None:
        self._next = 1

    def reserve(self, count: int) -> int:
        first, self._next = self._next, self._next + count
        return first


@dataclass(frozen=True)
class Tree:
    nodes: list[Node]
    title: str
    document: float
    """Differs between one document and the next."""


class Gathering:
    """Raises TimeoutError if the tab itself has not answered by the deadline."""

    def __init__(self, numbers: Numbers, most_elements: int | None, deadline: float) -> None:
        self._numbers, self._most_elements, self._deadline = numbers, most_elements, deadline

    def _left(self) -> float:
        return self._deadline - time.monotonic()

    async def tab(self, page: Page, scope: str | None) -> Tree:
        token = next(_tokens)
        if scope is None:
            return await self._frame(page.main_frame, token, self._left())
        async with asyncio.timeout(self._left()):
            element = await self._find(page, scope, token)
            try:
                frame = await element.owner_frame()
            finally:
                await element.dispose()
        tree = await self._frame(frame or page.main_frame, token, self._left(), is_scoped=True)
        return tree if frame is page.main_frame else Tree(tree.nodes, await page.title(), tree.document)

    async def _find(self, page: Page, scope: str, token: int) -> ElementHandle:
        by_ref = re.fullmatch(r"(?:aria-ref=)?((?:f\d+)?e\d+)( >> .*)?", scope, re.DOTALL)
        if by_ref:
            found, scope = 0, f"aria-ref={by_ref[1]}{by_ref[2] or ''}"
            with suppress(Error):  # Its frame has gone.
                found = await page.get_by_ref(by_ref[1]).count()
            if not found:
                raise Mistake(stale(by_ref[1]))
        wait = max(0.001, min(SCOPE_TIMEOUT_S, 0.8 * self._left()))
        try:
            return await holding(page, scope, token).element_handle(timeout=round(wait * 1000) or 1)
        except Error as error:
            if error.name == "TimeoutError":
                raise Mistake(f"The snapshot's scope, {scope}, matched nothing in {wait:.2g} s.") from None
            raise Error(re.sub(r" >> bimode=[\w%.-]+( >> nth=0)?", "", error.message)) from None

    async def _frame(self, frame: Frame, token: int, limit: float, is_scoped: bool = False) -> Tree:
        async with asyncio.timeout(limit):
            found = await ask_engine(
                frame,
                "gather",
                token=token,
                isScoped=is_scoped,
                mostElements=self._most_elements,
                milliseconds=1000 * limit,
            )
            refs = await ask_engine(frame, "show", token=token, first=self._numbers.reserve(found["unnamed"]))
        nodes: list[Node] = found["nodes"]
        frames = []
        for node in _each(nodes):
            if "ref" in node:
                node["ref"] = refs[node["ref"]]
            if node["role"] == "iframe":
                frames.append(node)
        await asyncio.gather(*(self._fill(frame, node) for node in frames))
        if found["type"] == "application/pdf":
            nodes = [_note(f"this is {_PDF}")]
        elif found["cut"]:
            nodes.append(_note(_CUT))
        return Tree(nodes, found["title"], found["document"])

    async def _fill(self, parent: Frame, node: dict[str, Any]) -> None:
        """Put a frame's own tree under its node, or else the reason why it is missing."""
        limit, frame = min(FRAME_TIMEOUT_S, self._left()), None
        try:
            async with asyncio.timeout(limit):
                if element := await parent.query_selector(f"aria-ref={node['ref']}"):
                    frame = await element.content_frame()
                    await element.dispose()
            if frame is None or not frame.url:
                node["children"] = [_note("this frame has not loaded: scroll to it, or look again later")]
                return
            node["children"] = (await self._frame(frame, next(_tokens), limit)).nodes
        except (TimeoutError, Error):
            where = f"open {shown_url(frame.url)} in a tab" if frame else "scroll to it"
            node["children"] = [_note(f"this frame did not answer in time: look again later, or {where}")]
        if mark := node.get("mark"):
            for inner in _each(node["children"]):
                if inner.get("acts"):
                    inner.setdefault("mark", mark)


def _note(text: str) -> Node:
    return {"role": "note", "note": text}


def _each(nodes: Sequence[Node]) -> Iterator[dict[str, Any]]:
    waiting = list(nodes)
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting += node.get("children", ())
