"""Track one tab in the daemon: its network activity, its navigations and its snapshots."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from playwright.async_api import Error, Frame, Page, Request

from .inpage import WATCHER_SCRIPT, ask_watcher
from .settling import Activity
from .snapshot import RefCounter, Snapshotter

EVENT_TIMEOUT_S = 1.5
ERROR_PAGE = "chrome-error://chromewebdata/"


class Tab:
    def __init__(self, number: int, page: Page, ref_counter: RefCounter) -> None:
        self.number = number
        self.page = page
        self.activity = Activity(page)
        self.snapshotter = Snapshotter(page, self.activity, ref_counter)
        self.crashed = False
        self.is_watched = False
        """True if the watcher script (inpage/activity.js) runs in this tab's documents."""
        self._last_navigation_end = 0.0
        """The time at which a navigation last ended, whether in a page, a download or a failure."""
        self._url = page.url
        self._is_loading_new_document = False
        self._awaits_error_page = False

    async def watch(self) -> None:
        """Inject the watcher script into this tab's present and future documents, if it is not there yet.

        Only the tabs of an attached browser need this. Any other context injects the script by itself.
        """
        if not self.is_watched:
            self.is_watched = True
            await self.page.add_init_script(WATCHER_SCRIPT)
            with suppress(TimeoutError):
                injections = asyncio.gather(
                    *(each.evaluate(WATCHER_SCRIPT) for each in self.page.frames), return_exceptions=True
                )
                await asyncio.wait_for(injections, EVENT_TIMEOUT_S)

    def _is_tab_navigation(self, request: Request) -> bool:
        return request.is_navigation_request() and request.frame is self.page.main_frame

    def on_request(self, request: Request) -> None:
        self.activity.on_request(request)
        if self._is_tab_navigation(request):
            self._is_loading_new_document = True

    def on_request_failed(self, request: Request) -> None:
        self.activity.on_request_ended(request)
        if self._is_tab_navigation(request) and not self.activity.pending_navigation():
            # A cancelled navigation, as a download's is, leaves the old page in place.
            was_cancelled = request.failure == "net::ERR_ABORTED"
            self._is_loading_new_document = not was_cancelled
            self._awaits_error_page = not was_cancelled
            if was_cancelled and not request.existing_response:
                self._last_navigation_end = time.monotonic()

    def on_frame_navigated(self, frame: Frame) -> bool:
        """Record a frame's navigation, and return whether the tab now has a new document or a new URL.

        The result is False for a subframe, and for a page that only rewrites its history entry.
        """
        if frame is not self.page.main_frame:
            return False
        moved = self._is_loading_new_document or frame.url != self._url
        self._url = frame.url
        self._is_loading_new_document = False
        self._awaits_error_page = False
        self._last_navigation_end = time.monotonic()
        return moved

    async def wait_for_error_page(self) -> None:
        """Wait for the browser's error page after a failed navigation.

        The failure is reported before that page arrives, and its arrival would interrupt the next navigation.
        """

        def has_arrived() -> bool:
            is_pending = self._awaits_error_page or self.activity.pending_navigation()
            return not is_pending or self.page.is_closed()

        await _wait_until(has_arrived)

    async def wait_for_input_effect(self, last_tab_or_download_at: Callable[[], float]) -> str | None:
        """Wait until the daemon has seen the new tab, download or navigation that the last input caused.

        A click returns before those events arrive. The result is the kind of effect that the page's watcher
        saw (`tab`, `navigation`, `closing` or `idle wheel`), or None if it saw none.
        """
        asked_at = time.monotonic()
        kind: str | None = None

        def has_seen_effect(caused_at: float) -> bool:
            if self.page.is_closed():
                return True
            return kind != "closing" and max(self._last_navigation_end, last_tab_or_download_at()) > caused_at

        with suppress(TimeoutError):
            async with asyncio.timeout(EVENT_TIMEOUT_S):
                effect = await self._last_input_effect()
                if effect is None:
                    return None
                kind = str(effect["kind"])
                age_s = effect["ago"] / 1000
                if kind != "idle wheel" and age_s < EVENT_TIMEOUT_S:
                    await _wait_until(lambda: has_seen_effect(asked_at - age_s))
        return kind

    async def _last_input_effect(self) -> Any:
        """Ask the watcher for the `kind` of effect that an input last had, and how many ms `ago` that was."""
        try:
            return await ask_watcher(self.page.main_frame, "departure")
        except Error as error:
            return {"kind": "closing", "ago": 0} if "closed" in error.message else None


async def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + EVENT_TIMEOUT_S
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
