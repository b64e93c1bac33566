"""A task space: one isolated browser context, its numbered tabs, and which of them is current."""

import asyncio
import itertools
import re
import time
from collections import deque
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, Download, Error, Frame, Page, Request, Response

from . import chromium
from .internals import guid
from .masking import shown_url, without_logins
from .mistake import Mistake
from .news import News
from .snapshot import Numbers
from .tab import ERROR_PAGE, Tab

NAVIGATION_TIMEOUT_MS = 30_000
TITLE_TIMEOUT_S = 2.0
BLANK = "about:blank"


class Space:
    def __init__(
        self, name: str, context: BrowserContext, numbers: Numbers, element_timeout_ms: float, borrowed: bool
    ) -> None:
        self.name = name
        self.context = context
        self.borrowed = borrowed
        """It is an attached browser's profile, whose tabs are touched only when asked for."""
        self.dialogs = "dismiss"
        self.prompt_text: str | None = None
        """What an accepted `prompt()` is answered with, in place of its own default."""
        self.options: dict[str, Any] = {}
        self.closed = False
        self._tabs: dict[Page, Tab] = {}
        self._tab_numbers, self._ref_numbers = itertools.count(1), numbers
        self._recent: list[Tab] = []
        self._gone: deque[str] = deque(maxlen=100)
        self._news = News()
        self._last_opening = 0.0
        self._opening = asyncio.Lock()
        self.set_element_timeout(element_timeout_ms)
        for page in context.pages:
            self._adopt(page)
        self._news = News()
        context.on("page", self._adopt)
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_finished)
        context.on("requestfailed", self._on_failed)

    def set_element_timeout(self, milliseconds: float) -> None:
        """A navigation is never given less time than an element."""
        self.element_timeout_ms = milliseconds
        self._navigation_timeout_ms = max(milliseconds, NAVIGATION_TIMEOUT_MS)
        self.context.set_default_timeout(milliseconds)
        self.context.set_default_navigation_timeout(self._navigation_timeout_ms)

    @property
    def pages(self) -> list[Page]:
        return list(self._tabs)

    def _adopt(self, page: Page) -> None:
        tab = self._tabs[page] = Tab(next(self._tab_numbers), page, self._ref_numbers)
        tab.is_watched = not self.borrowed
        self._news.opened(tab.number)
        self._last_opening = time.monotonic()

        def forget(_: Page) -> None:
            del self._tabs[page]
            self._recent = [other for other in self._recent if other is not tab]
            self._gone.append(guid(page))
            self._news.closed(tab.number)

        def navigated(frame: Frame) -> None:
            if tab.has_moved(frame) and tab.is_watched:
                self._news.navigated(tab.number)

        def downloading(download: Download) -> None:
            self._news.downloading(download.suggested_filename)
            self._last_opening = time.monotonic()

        page.on("close", forget)
        page.on("crash", lambda _: setattr(tab, "crashed", True))
        page.on("framenavigated", navigated)
        page.on("download", downloading)
        page.on("pageerror", lambda error: self._news.threw(tab.number, error))

    def _tab_of(self, request: Request) -> Tab | None:
        with suppress(Error):  # A service worker's request has no frame, nor has a new tab's first.
            return self._tabs.get(request.frame.page)
        return None

    def _on_request(self, request: Request) -> None:
        if tab := self._tab_of(request):
            tab.began(request)

    def _on_response(self, response: Response) -> None:
        if tab := self._tab_of(response.request):
            tab.activity.answered(response)
        if tab.is_watched if tab else not self.borrowed:
            self._news.answered(response)

    def _on_finished(self, request: Request) -> None:
        if tab := self._tab_of(request):
            tab.activity.ended(request)

    def _on_failed(self, request: Request) -> None:
        if tab := self._tab_of(request):
            tab.failed(request)

    async def news(self, acted_on: str | None) -> list[str]:
        """What has happened since this was last called. `acted_on` is the tab that the code last acted on."""
        if tab := self.by_identity(acted_on):
            if await tab.tie_loose_ends(lambda: self._last_opening) == "idle wheel":
                self._news.wheel_moved_nothing()
            self._news.acted_on(tab.number)
        current = await self.current()
        news, self._news = self._news, News(acted_on_before=tab.number if tab else None)
        return news.lines({tab.number: page for page, tab in self._tabs.items()}, current.number)

    async def close_crashed(self) -> list[str]:
        """Close the tabs whose renderer died, and return their URLs."""
        crashed = [tab for tab in self._tabs.values() if tab.crashed]
        for tab in crashed:
            await self._discard(tab)
        return [shown_url(tab.page.url) for tab in crashed]

    async def _discard(self, tab: Tab) -> None:
        await tab.page.close()
        self._news.forget(tab.number)

    async def _new_tab(self) -> Tab:
        tab = self._tabs[await self.context.new_page()]
        await tab.watch()
        return tab

    async def current(self) -> Tab:
        """A space always has a current tab, so that `page` is always a real one."""
        async with self._opening:
            if not self._recent:
                if self._tabs and not self.borrowed:
                    self._recent.append(list(self._tabs.values())[-1])
                else:
                    self._recent.append(await self._new_tab())
                    self._news.forget(self._recent[-1].number)
        return self._recent[-1]

    async def place(self) -> dict[str, Any]:
        """What a worker needs to find this space and its current tab on its own connection."""
        tab = guid((await self.current()).page)
        return {
            "space": self.name,
            "context": guid(self.context),
            "tab": tab,
            "dialogs": self.dialogs,
            "prompt_text": self.prompt_text,
            "timeouts": [self.element_timeout_ms, self._navigation_timeout_ms],
        }

    def by_identity(self, identity: str | None) -> Tab | None:
        return next((tab for page, tab in self._tabs.items() if guid(page) == identity), None)

    async def find(self, wanted: int | str | None) -> Tab:
        """A tab by its number or its Playwright identity; None is the current one."""
        if wanted is None:
            return await self.current()
        is_identity = str(wanted).startswith("page@")
        # A worker can hear of a new tab before we do, so an identity that we lack may be on its way.
        for _ in range(200 if is_identity and wanted not in self._gone else 1):
            for page, tab in self._tabs.items():
                if str(wanted) in (str(tab.number), guid(page)):
                    return tab
            await asyncio.sleep(0.01)
        numbers = [tab.number for tab in self._tabs.values()]
        if is_identity:
            raise Mistake(
                f"That tab has closed, or is in another space. Space {self.name!r} has tabs {numbers}."
            )
        raise Mistake(f"Space {self.name!r} has no tab {wanted}. Its tabs are {numbers}.")

    async def switch_tab(self, tab: int | str) -> None:
        await self._make_current(await self.find(tab))

    async def _make_current(self, tab: Tab) -> None:
        self._recent = [*(other for other in self._recent if other is not tab), tab]
        await tab.watch()
        if chromium.headed() or chromium.attached_to():
            await tab.page.bring_to_front()

    async def open_or_reuse_tab(self, url: str, wait: bool, timeout: float | None = None) -> None:
        if not re.match(r"[a-z][a-z0-9+.-]*://|about:|data:|blob:", url, re.IGNORECASE):
            raise Mistake(f"{url!r} is not a full URL. Start it with https:// or http://.")
        for page, tab in self._tabs.items():
            if url.removesuffix("/") in (
                page.url.removesuffix("/"),
                without_logins(page.url).removesuffix("/"),
            ):
                await self._make_current(tab)
                if wait:
                    await page.wait_for_load_state("load", timeout=timeout)
                return
        tab = await self.current()
        fresh = tab.page.url not in (BLANK, ERROR_PAGE)
        if fresh:
            tab = await self._new_tab()
        try:
            await tab.page.goto(url, wait_until="load" if wait else "commit", timeout=timeout)
        except Error as error:
            if fresh:
                await self._discard(tab)
            elif "net::" in error.message:
                await tab.after_failure()
            raise
        await self._make_current(tab)

    async def close_tab(self, tab: int | str | None) -> None:
        await (await self.find(tab)).page.close()

    async def list_tabs(self) -> list[dict[str, Any]]:
        current = await self.current()

        async def describe(tab: Tab) -> dict[str, Any]:
            title = "(not responding)"
            with suppress(TimeoutError, Error):
                title = await asyncio.wait_for(tab.page.title(), TITLE_TIMEOUT_S)
            url, title = without_logins(tab.page.url), without_logins(title)
            return {"id": tab.number, "url": url, "title": title, "current": tab is current}

        return list(await asyncio.gather(*map(describe, self._tabs.values())))
