"""A tab as text: gather its tree from every frame, write it out, and say what is missing."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import Error, Page

from ..masking import shown_url, without_logins
from ..mistake import Mistake
from ..scope import Scope
from ..settling import LIMIT_S, LONGEST_S, Activity
from .changes import changed_lines
from .gather import Extent, Gathering, Numbers, Tree
from .history import History, regions_of
from .nodes import Node, by_ref
from .render import NOTHING_SHOWN, quote, render
from .search import Search, Wanted

__all__ = ["Camera", "Numbers", "View", "seconds"]

DEFAULT_TIMEOUT_MS = 30_000
MOST_ELEMENTS = 20_000
"""Of one frame, unless the caller gives a timeout and so asks for all that fits in it."""
MOST_AROUND_A_PART = 2_000
"""Elements. If a part is the first that is shown of a page, a rest of this size is noted for `changes`."""
_REST_S = 1.0
_LEAVING_S = 0.5
_RETRY_S = 0.02


@dataclass(frozen=True)
class View:
    """The arguments of `page.snapshot`."""

    scope: str | None = None
    find: Wanted | None = None
    viewport: bool = False
    changes: bool = False
    urls: bool = False
    settle: bool = True
    timeout: float | None = None

    @property
    def is_filtered(self) -> bool:
        return self.find is not None or self.viewport

    def extent(self) -> Extent:
        """A filter must see the end of a long page too, and what it shows is short."""
        is_limited = self.timeout is None and not self.is_filtered
        return Extent(
            most_elements=MOST_ELEMENTS if is_limited else None,
            unfolds=self.find is not None,
            on_screen=self.viewport,
            is_shown=self.find is None,
        )


class Camera:
    """Takes one tab's snapshots."""

    def __init__(self, page: Page, activity: Activity, numbers: Numbers) -> None:
        self._page, self._activity, self._numbers = page, activity, numbers
        self._history = History()

    async def take(self, view: View, element_wait_s: float) -> str:
        search = None if view.find is None else Search(view.find, view.urls)
        limit = seconds(view.timeout, max(DEFAULT_TIMEOUT_MS, 2000 * element_wait_s))
        deadline = time.monotonic() + limit
        waits = min(LIMIT_S, limit / 2), min(LONGEST_S, limit / 2)
        busy = await self._activity.settle(*waits) if view.settle else None
        if destination := self._activity.destination():
            # The browser holds back every call to a tab until its navigation has been answered.
            deadline = min(deadline, time.monotonic() + _LEAVING_S)
        try:
            gathering, tree = await self._gather(view, deadline, element_wait_s)
        except TimeoutError:
            if destination:
                return f"{self._heading('')}\n{_still_busy(f'it is waiting for {destination}')}"
            raise Mistake(
                f"The page did not answer in {limit:g} s: it is very large, or a script of its own is stuck. "
                "Give the snapshot a longer timeout, or close the tab."
            ) from None
        if search:
            tree = tree._replace(nodes=search.narrow(tree.nodes))
            await gathering.show(by_ref(tree.nodes))
        before = await self._remember(view, tree)
        lines = [self._heading(tree.title)]
        if busy:
            lines.append(_still_busy(busy))
        if view.viewport:
            lines.append(_beyond_the_screen(gathering.beyond))
        if view.changes and before is not None:
            lines += changed_lines(before, tree.nodes, view.urls)
        else:
            lines += render(tree.nodes, view.urls) or [NOTHING_SHOWN]
        return "\n".join(lines)

    async def glance(self) -> list[Node]:
        """What is on screen, for the runtime's own use: it does not count as shown."""
        extent = Extent(on_screen=True, is_shown=False)
        gathering = Gathering(self._numbers, extent, time.monotonic() + DEFAULT_TIMEOUT_MS / 1000)
        tree = await gathering.tree(Scope(self._page.main_frame))
        await gathering.show(())
        return tree.nodes

    async def _gather(self, view: View, deadline: float, element_wait_s: float) -> tuple[Gathering, Tree]:
        while True:
            gathering, left = Gathering(self._numbers, view.extent(), deadline), deadline - time.monotonic()
            try:
                async with asyncio.timeout(left):
                    wait_s = max(0.001, min(element_wait_s, 0.8 * left))
                    scope = await Scope.find(self._page, view.scope, wait_s)
                tree = await gathering.tree(scope)
                if scope.frame is not self._page.main_frame:
                    tree = tree._replace(title=await self._page.title(), outside=0)
                return gathering, tree
            except Error as error:
                if not any(sign in error.message for sign in ("context was destroyed", "page navigated")):
                    raise
                await asyncio.sleep(_RETRY_S)

    async def _remember(self, view: View, tree: Tree) -> list[Node] | None:
        """Returns what the same view showed before, if that is known."""
        if view.scope is None and not view.is_filtered:
            return self._history.replace_page(tree)
        before = self._history.replace_view(repr((view.scope, view.find, view.viewport)), tree)
        if view.is_filtered:
            return before
        if not self._history.knows_page(tree.document) and 0 < tree.outside <= MOST_AROUND_A_PART:
            await self._remember_rest(tree)
            return before
        return self._history.replace_regions(tree) or before

    async def _remember_rest(self, part: Tree) -> None:
        """So that the page's `changes` after a snapshot of `main` are changes, and not the whole page."""
        extent = Extent(MOST_ELEMENTS, skipped=list(regions_of(part.nodes)), is_shown=False)
        gathering = Gathering(self._numbers, extent, time.monotonic() + _REST_S)
        with suppress(Error, TimeoutError):
            self._history.replace_page(await gathering.tree(Scope(self._page.main_frame)))
            self._history.replace_regions(part)

    def _heading(self, title: str) -> str:
        return f"page {quote(without_logins(title))} {shown_url(self._page.url)}"


def seconds(timeout: object, default_ms: float) -> float:
    """A timeout as Playwright takes it: in milliseconds, with 0 for none."""
    if timeout is None:
        return default_ms / 1000
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout >= 0:
        raise Mistake(f"timeout is a number of milliseconds, not {timeout!r}.")
    return timeout / 1000 or 86_400


def _still_busy(reason: str) -> str:
    return f"[the page is still busy: {reason}]"


def _beyond_the_screen(beyond: Mapping[str, Counter[str]]) -> str:
    sides = []
    for side in ("above", "below", "beside"):
        counts = [(things, count) for things, count in beyond.get(side, Counter()).items() if count]
        amounts = [
            f"{count:,} {things.removesuffix('s') if count == 1 else things}" for things, count in counts
        ]
        if amounts:
            sides.append(f"{' and '.join(amounts)} {'to the side' if side == 'beside' else side}")
    return f"[the screen only, without {'; '.join(sides)}]" if sides else "[the screen shows all of it]"
