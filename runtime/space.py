"""Implement a task space: one isolated browser context with numbered tabs, one of which is current."""

import asyncio
import itertools
import re
import time
from collections import deque
from contextlib import suppress
from typing import Any

from playwright.async_api import BrowserContext, Download, Error, Frame, Page, Request, Response

from . import chromium
from .api_error import ApiError
from .events import SpaceEvents
from .internals import guid
from .redaction import display_url, redact_logins
from .snapshot import RefCounter
from .tab import ERROR_PAGE, Tab

NAVIGATION_TIMEOUT_MS = 30_000
TITLE_TIMEOUT_S = 2.0
BLANK = "about:blank"


class Space:
    def __init__(
        self,
        name: str,
        context: BrowserContext,
        ref_counter: RefCounter,
        element_timeout_ms: float,
        is_attached: bool,
    ) -> None:
        self.name = name
        self.context = context
        self.is_attached = is_attached
        """True for an attached browser's own profile. Its tabs are left alone until the code selects them."""
        self.dialogs = "dismiss"
        self.prompt_text: str | None = None
        """The text with which an accepted `prompt()` is answered. None means the prompt's default."""
        self.options: dict[str, Any] = {}
        self.closed = False
        self._tabs: dict[Page, Tab] = {}
        self._tab_numbers = itertools.count(1)
        self._ref_counter = ref_counter
        self._recent: list[Tab] = []
        """The tabs that have been current, in that order. The last one is current now."""
        self._closed_tab_ids: deque[str] = deque(maxlen=100)
        self._events = SpaceEvents()
        self._last_tab_or_download_at = 0.0
        self._opening_lock = asyncio.Lock()
        self.set_element_timeout(element_timeout_ms)
        for page in context.pages:
            self._add_tab(page)
        self._events = SpaceEvents()  # The tabs that were open already are not reported as new.
        context.on("page", self._add_tab)
        context.on("request", self._on_request)
        context.on("response", self._on_response)
        context.on("requestfinished", self._on_finished)
        context.on("requestfailed", self._on_failed)

    def set_element_timeout(self, milliseconds: float) -> None:
        """Set how long a locator waits for its element. A navigation always gets at least as long."""
        self.element_timeout_ms = milliseconds
        self._navigation_timeout_ms = max(milliseconds, NAVIGATION_TIMEOUT_MS)
        self.context.set_default_timeout(milliseconds)
        self.context.set_default_navigation_timeout(self._navigation_timeout_ms)

    @property
    def pages(self) -> list[Page]:
        return list(self._tabs)

    def _add_tab(self, page: Page) -> None:
        tab = Tab(next(self._tab_numbers), page, self._ref_counter)
        self._tabs[page] = tab
        tab.is_watched = not self.is_attached
        self._events.record_opened(tab.number)
        self._last_tab_or_download_at = time.monotonic()

        def on_close(_: Page) -> None:
            del self._tabs[page]
            self._recent = [other for other in self._recent if other is not tab]
            self._closed_tab_ids.append(guid(page))
            self._events.record_closed(tab.number)

        def on_crash(_: Page) -> None:
            tab.crashed = True

        def on_navigated(frame: Frame) -> None:
            has_moved = tab.on_frame_navigated(frame)
            if has_moved and tab.is_watched:
                self._events.record_navigation(tab.number)

        def on_download(download: Download) -> None:
            self._events.record_download(download.suggested_filename)
            self._last_tab_or_download_at = time.monotonic()

        page.on("close", on_close)
        page.on("crash", on_crash)
        page.on("framenavigated", on_navigated)
        page.on("download", on_download)
        page.on("pageerror", lambda error: self._events.record_script_error(tab.number, error))

    def _tab_of(self, request: Request) -> Tab | None:
        # A service worker's request has no frame, and nor has the first request of a new tab.
        with suppress(Error):
            return self._tabs.get(request.frame.page)
        return None

    def _on_request(self, request: Request) -> None:
        if tab := self._tab_of(request):
            tab.on_request(request)

    def _on_response(self, response: Response) -> None:
        tab = self._tab_of(response.request)
        if tab:
            tab.activity.on_response(response)
        is_reported = tab.is_watched if tab else not self.is_attached
        if is_reported:
            self._events.record_response(response)

    def _on_finished(self, request: Request) -> None:
        if tab := self._tab_of(request):
            tab.activity.on_request_ended(request)

    def _on_failed(self, request: Request) -> None:
        if tab := self._tab_of(request):
            tab.on_request_failed(request)

    async def report_events(self, acted_on: str | None) -> list[str]:
        """Return the lines that say what has happened in this space since the last report.

        `acted_on` is the Playwright id of the tab that the code last acted on.
        """
        acted_tab = self.by_identity(acted_on)
        if acted_tab:
            effect = await acted_tab.wait_for_input_effect(lambda: self._last_tab_or_download_at)
            if effect == "idle wheel":
                self._events.record_idle_wheel()
            self._events.record_action(acted_tab.number)
        current = await self.current()
        events = self._events
        self._events = SpaceEvents(previously_acted_on=acted_tab.number if acted_tab else None)
        return events.summary({tab.number: page for page, tab in self._tabs.items()}, current.number)

    async def close_crashed(self) -> list[str]:
        """Close the tabs whose renderer died, and return their URLs."""
        crashed = [tab for tab in self._tabs.values() if tab.crashed]
        for tab in crashed:
            await self._discard(tab)
        return [display_url(tab.page.url) for tab in crashed]

    async def _discard(self, tab: Tab) -> None:
        """Close a tab without reporting to the agent that it opened or closed."""
        await tab.page.close()
        self._events.forget(tab.number)

    async def _new_tab(self) -> Tab:
        tab = self._tabs[await self.context.new_page()]
        await tab.watch()
        return tab

    async def current(self) -> Tab:
        """Return the current tab. If the space has none, choose or open one, so that `page` always works."""
        async with self._opening_lock:
            if not self._recent:
                if self._tabs and not self.is_attached:
                    self._recent.append(list(self._tabs.values())[-1])
                else:
                    self._recent.append(await self._new_tab())
                    self._events.forget(self._recent[-1].number)
        return self._recent[-1]

    async def place(self) -> dict[str, Any]:
        """Return the ids and settings that a worker needs to use this space and its current tab.

        This is the `place` in the messages to a worker, which has its own connection to the browser.
        """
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
        """Return the tab with this Playwright id, or None if it is not in this space."""
        return next((tab for page, tab in self._tabs.items() if guid(page) == identity), None)

    async def find(self, wanted: int | str | None) -> Tab:
        """Return the tab with this number or Playwright id, or the current tab if `wanted` is None."""
        if wanted is None:
            return await self.current()
        is_identity = str(wanted).startswith("page@")
        # A worker can learn of a new tab before the daemon does, so wait a while for an unknown id.
        may_be_new = is_identity and wanted not in self._closed_tab_ids
        attempts = 200 if may_be_new else 1
        for _ in range(attempts):
            for page, tab in self._tabs.items():
                if str(wanted) in (str(tab.number), guid(page)):
                    return tab
            await asyncio.sleep(0.01)
        open_tabs = [tab.number for tab in self._tabs.values()]
        if is_identity:
            raise ApiError(
                f"That tab has closed, or is in another space. Space {self.name!r} has tabs {open_tabs}."
            )
        raise ApiError(f"Space {self.name!r} has no tab {wanted}. Its tabs are {open_tabs}.")

    async def switch_tab(self, tab: int | str) -> None:
        await self._make_current(await self.find(tab))

    async def _make_current(self, tab: Tab) -> None:
        self._recent = [*(other for other in self._recent if other is not tab), tab]
        await tab.watch()
        if chromium.headed() or chromium.attached_to():
            await tab.page.bring_to_front()

    async def open_or_reuse_tab(self, url: str, wait: bool, timeout: float | None = None) -> None:
        """Make a tab that shows `url` current.

        If no tab shows it yet, load it in the current tab if that is blank or shows the browser's error page,
        and otherwise in a new tab.
        """
        if not re.match(r"[a-z][a-z0-9+.-]*://|about:|data:|blob:", url, re.IGNORECASE):
            raise ApiError(f"{url!r} is not a full URL. Start it with https:// or http://.")
        for page, tab in self._tabs.items():
            # The code may pass back a URL as the runtime printed it, with its login redacted.
            spellings = (page.url.removesuffix("/"), redact_logins(page.url).removesuffix("/"))
            if url.removesuffix("/") in spellings:
                await self._make_current(tab)
                if wait:
                    await page.wait_for_load_state("load", timeout=timeout)
                return
        tab = await self.current()
        needs_new_tab = tab.page.url not in (BLANK, ERROR_PAGE)
        if needs_new_tab:
            tab = await self._new_tab()
        try:
            await tab.page.goto(url, wait_until="load" if wait else "commit", timeout=timeout)
        except Error as error:
            if needs_new_tab:
                await self._discard(tab)
            elif "net::" in error.message:
                await tab.wait_for_error_page()
            raise
        await self._make_current(tab)

    async def close_tab(self, tab: int | str | None) -> None:
        found = await self.find(tab)
        await found.page.close()

    async def list_tabs(self) -> list[dict[str, Any]]:
        current = await self.current()

        async def describe(tab: Tab) -> dict[str, Any]:
            title = "(not responding)"
            with suppress(TimeoutError, Error):
                title = await asyncio.wait_for(tab.page.title(), TITLE_TIMEOUT_S)
            return {
                "id": tab.number,
                "url": redact_logins(tab.page.url),
                "title": redact_logins(title),
                "current": tab is current,
            }

        return list(await asyncio.gather(*map(describe, self._tabs.values())))
