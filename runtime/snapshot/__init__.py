"""Take a snapshot of a tab as text: gather the tree of every frame, render it, and note what is left out."""

import asyncio
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import Error, Page

from ..api_error import ApiError
from ..redaction import display_url, redact_logins
from ..scope import Scope
from ..settling import MAX_SETTLE_S, SETTLE_TIMEOUT_S, Activity
from .changes import changed_lines
from .gather import Gatherer, GatherOptions, RefCounter, Tree
from .history import History, regions_of
from .nodes import Node, by_ref
from .render import NOTHING_SHOWN, quote, render
from .search import SearchQuery, TreeSearch

__all__ = ["RefCounter", "SnapshotOptions", "Snapshotter", "timeout_to_seconds"]

DEFAULT_TIMEOUT_MS = 30_000
MAX_ELEMENTS_PER_FRAME = 20_000
"""The limit on a snapshot's size, unless the caller gives a timeout and so asks for all that fits in it."""
MAX_ELEMENTS_OUTSIDE_SCOPE = 2_000
"""When a page's first snapshot is scoped, the rest of the page is remembered too, up to this size."""
_REST_OF_PAGE_TIMEOUT_S = 1.0
_NAVIGATING_TIMEOUT_S = 0.5
_RETRY_PAUSE_S = 0.02


@dataclass(frozen=True)
class SnapshotOptions:
    """The arguments that the agent's code passed to `page.snapshot`."""

    scope: str | None = None
    find: SearchQuery | None = None
    viewport: bool = False
    changes: bool = False
    urls: bool = False
    settle: bool = True
    timeout: float | None = None

    @property
    def is_filtered(self) -> bool:
        return self.find is not None or self.viewport

    def gather_options(self) -> GatherOptions:
        # A filtered snapshot has no element limit: it must see the end of a long page, and its text is short.
        is_limited = self.timeout is None and not self.is_filtered
        return GatherOptions(
            max_elements=MAX_ELEMENTS_PER_FRAME if is_limited else None,
            lists_all_options=self.find is not None,
            on_screen=self.viewport,
            is_shown=self.find is None,
        )


class Snapshotter:
    """Takes the snapshots of one tab, and remembers them so that a later snapshot can show only changes."""

    def __init__(self, page: Page, activity: Activity, ref_counter: RefCounter) -> None:
        self._page = page
        self._activity = activity
        self._ref_counter = ref_counter
        self._history = History()

    async def take(self, options: SnapshotOptions, element_wait_s: float) -> str:
        """Wait for the page to settle, and return its snapshot.

        `element_wait_s` is how long to wait for the scope, if there is one, to match an element.
        """
        search = None if options.find is None else TreeSearch(options.find, options.urls)
        timeout_s = timeout_to_seconds(options.timeout, max(DEFAULT_TIMEOUT_MS, 2000 * element_wait_s))
        deadline = time.monotonic() + timeout_s
        busy = None
        if options.settle:
            half_s = timeout_s / 2  # The other half of the time is kept for gathering.
            busy = await self._activity.settle(min(SETTLE_TIMEOUT_S, half_s), min(MAX_SETTLE_S, half_s))
        if destination := self._activity.pending_navigation():
            # The browser holds back every call to a tab until its navigation has been answered.
            deadline = min(deadline, time.monotonic() + _NAVIGATING_TIMEOUT_S)
        try:
            gatherer, tree = await self._gather(options, deadline, element_wait_s)
        except TimeoutError:
            if destination:
                reason = f"it is waiting for {destination}"
                return f"{self._heading('')}\n{_still_busy_note(reason)}"
            raise ApiError(
                f"The page did not answer in {timeout_s:g} s: "
                "it is very large, or a script of its own is stuck. "
                "Give the snapshot a longer timeout, or close the tab."
            ) from None
        if search:
            tree = tree._replace(nodes=search.narrow(tree.nodes))
            await gatherer.mark_shown(by_ref(tree.nodes))
        before = await self._remember(options, tree)
        lines = [self._heading(tree.title)]
        if busy:
            lines.append(_still_busy_note(busy))
        if options.viewport:
            lines.append(_off_screen_note(gatherer.off_screen))
        if options.changes and before is not None:
            lines += changed_lines(before, tree.nodes, options.urls)
        else:
            lines += render(tree.nodes, options.urls) or [NOTHING_SHOWN]
        return "\n".join(lines)

    async def nodes_on_screen(self) -> list[Node]:
        """Return the nodes that are on screen, for the runtime's own use.

        They do not count as shown to the agent.
        """
        gather_options = GatherOptions(on_screen=True, is_shown=False)
        gatherer = Gatherer(self._ref_counter, gather_options, time.monotonic() + DEFAULT_TIMEOUT_MS / 1000)
        tree = await gatherer.tree(Scope(self._page.main_frame))
        await gatherer.mark_shown(())
        return tree.nodes

    async def _gather(
        self, options: SnapshotOptions, deadline: float, element_wait_s: float
    ) -> tuple[Gatherer, Tree]:
        """Gather the tab's tree, and start again whenever a navigation interrupts the gathering."""
        while True:
            gatherer = Gatherer(self._ref_counter, options.gather_options(), deadline)
            time_left = deadline - time.monotonic()
            try:
                async with asyncio.timeout(time_left):
                    wait_s = max(0.001, min(element_wait_s, 0.8 * time_left))
                    scope = await Scope.find(self._page, options.scope, wait_s)
                tree = await gatherer.tree(scope)
                if scope.frame is not self._page.main_frame:
                    tree = tree._replace(title=await self._page.title(), outside=0)
                return gatherer, tree
            except Error as error:
                if not any(phrase in error.message for phrase in ("context was destroyed", "page navigated")):
                    raise
                await asyncio.sleep(_RETRY_PAUSE_S)

    async def _remember(self, options: SnapshotOptions, tree: Tree) -> list[Node] | None:
        """Store a new tree in the history. Return the nodes that it replaces, or None if there are none."""
        if options.scope is None and not options.is_filtered:
            return self._history.replace_page(tree)
        before = self._history.replace_view(repr((options.scope, options.find, options.viewport)), tree)
        if options.is_filtered:
            return before
        if not self._history.knows_page(tree.document) and 0 < tree.outside <= MAX_ELEMENTS_OUTSIDE_SCOPE:
            await self._remember_rest_of_page(tree)
            return before
        return self._history.replace_regions(tree) or before

    async def _remember_rest_of_page(self, part: Tree) -> None:
        """Gather and remember the page around a scoped snapshot.

        Without this, `changes=True` after a snapshot of only `main` would show the whole page as new.
        """
        gather_options = GatherOptions(
            MAX_ELEMENTS_PER_FRAME, skipped=list(regions_of(part.nodes)), is_shown=False
        )
        gatherer = Gatherer(self._ref_counter, gather_options, time.monotonic() + _REST_OF_PAGE_TIMEOUT_S)
        with suppress(Error, TimeoutError):
            self._history.replace_page(await gatherer.tree(Scope(self._page.main_frame)))
            self._history.replace_regions(part)

    def _heading(self, title: str) -> str:
        return f"page {quote(redact_logins(title))} {display_url(self._page.url)}"


def timeout_to_seconds(timeout: object, default_ms: float) -> float:
    """Convert a Playwright-style timeout, which is in milliseconds with 0 for no limit, to seconds."""
    if timeout is None:
        return default_ms / 1000
    if isinstance(timeout, bool) or not isinstance(timeout, int | float) or not timeout >= 0:
        raise ApiError(f"timeout is a number of milliseconds, not {timeout!r}.")
    if timeout == 0:
        return 86_400  # A day is as good as no limit.
    return timeout / 1000


def _still_busy_note(reason: str) -> str:
    return f"[the page is still busy: {reason}]"


def _off_screen_note(off_screen: Mapping[str, Counter[str]]) -> str:
    """Return the note that says how many controls and words are off screen, and on which sides."""
    parts = []
    for side, wording in (("above", "above"), ("below", "below"), ("beside", "to the side")):
        amounts = []
        for plural, count in off_screen.get(side, Counter()).items():
            if count == 1:
                amounts.append(f"1 {plural.removesuffix('s')}")
            elif count:
                amounts.append(f"{count:,} {plural}")
        if amounts:
            parts.append(f"{' and '.join(amounts)} {wording}")
    if not parts:
        return "[the screen shows all of it]"
    return f"[the screen only, without {'; '.join(parts)}]"
