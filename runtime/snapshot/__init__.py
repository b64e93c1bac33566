"""A tab as text: gather its tree from every frame, write it out, and say what is missing."""

import asyncio
import time
from dataclasses import dataclass

from playwright.async_api import Error, Page

from ..masking import shown_url, without_logins
from ..mistake import Mistake
from ..settling import LIMIT_S, Activity
from .changes import changes
from .gather import Gathering, Numbers, Tree
from .render import quote, render

__all__ = ["Camera", "Numbers", "View", "seconds"]

DEFAULT_TIMEOUT_MS = 30_000
MOST_ELEMENTS = 20_000
"""Of one frame, unless the caller gives a timeout and so asks for all that fits in it."""
REMEMBERED_SCOPES = 8
_LEAVING_S = 0.5
_RETRY_S = 0.02


@dataclass(frozen=True)
class View:
    """The arguments of `page.snapshot`."""

    scope: str | None = None
    changes: bool = False
    urls: bool = False
    settle: bool = True
    timeout: float | None = None


class Camera:
    """Takes one tab's snapshots, and remembers the last of each scope."""

    def __init__(self, page: Page, activity: Activity, numbers: Numbers) -> None:
        self._page, self._activity, self._numbers = page, activity, numbers
        self._earlier: dict[str | None, Tree] = {}

    async def take(self, view: View) -> str:
        limit = seconds(view.timeout, DEFAULT_TIMEOUT_MS)
        deadline = time.monotonic() + limit
        busy = await self._activity.settle(min(LIMIT_S, limit / 2)) if view.settle else None
        if destination := self._activity.destination():
            # The browser holds back every call to a tab until its navigation has been answered.
            deadline = min(deadline, time.monotonic() + _LEAVING_S)
        try:
            tree = await self._gather(view, deadline)
        except TimeoutError:
            if destination:
                return f"{self._heading('')}\n{_still_busy(f'it is waiting for {destination}')}"
            raise Mistake(
                f"The page did not answer in {limit:g} s: it is very large, or a script of its own is stuck. "
                "Give the snapshot a longer timeout, or close the tab."
            ) from None
        before = self._earlier.pop(view.scope, None)
        self._earlier[view.scope] = tree
        if len(self._earlier) > REMEMBERED_SCOPES:
            del self._earlier[next(iter(self._earlier))]
        lines = render(tree.nodes, view.urls) or ["[nothing is shown]"]
        if view.changes and before and before.document == tree.document:
            lines = changes(render(before.nodes, view.urls), lines)
        return "\n".join([self._heading(tree.title), *([_still_busy(busy)] if busy else []), *lines])

    async def _gather(self, view: View, deadline: float) -> Tree:
        most = MOST_ELEMENTS if view.timeout is None else None
        while True:
            try:
                return await Gathering(self._numbers, most, deadline).tab(self._page, view.scope)
            except Error as error:
                if not any(sign in error.message for sign in ("context was destroyed", "page navigated")):
                    raise
                await asyncio.sleep(_RETRY_S)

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
