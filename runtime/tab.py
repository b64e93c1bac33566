"""One tab as the daemon follows it: what it is doing, where it has gone, and its snapshots."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import Error, Frame, Page, Request

from .inpage import WATCHER, ask_watcher
from .settling import Activity
from .snapshot import Camera, Numbers

LOOSE_ENDS_S = 1.5
ERROR_PAGE = "chrome-error://chromewebdata/"


class Tab:
    def __init__(self, number: int, page: Page, numbers: Numbers) -> None:
        self.number, self.page = number, page
        self.activity = Activity(page)
        self.camera = Camera(page, self.activity, numbers)
        self.crashed = False
        self.is_watched = False
        self.last_arrival = 0.0
        """When a navigation last came to an end: a page, a download or a failure."""
        self._url = page.url
        self._is_replacing = False
        self._awaits_error_page = False

    async def watch(self) -> None:
        """For a tab whose context does not put the watcher into every document."""
        if not self.is_watched:
            self.is_watched = True
            await self.page.add_init_script(WATCHER)
            with suppress(TimeoutError):
                present = asyncio.gather(
                    *(each.evaluate(WATCHER) for each in self.page.frames), return_exceptions=True
                )
                await asyncio.wait_for(present, LOOSE_ENDS_S)

    def _navigates(self, request: Request) -> bool:
        return request.is_navigation_request() and request.frame is self.page.main_frame

    def began(self, request: Request) -> None:
        self.activity.began(request)
        self._is_replacing |= self._navigates(request)

    def failed(self, request: Request) -> None:
        self.activity.ended(request)
        if self._navigates(request) and not self.activity.destination():
            # A cancelled navigation, as a download's is, leaves the old page in place.
            self._is_replacing = self._awaits_error_page = request.failure != "net::ERR_ABORTED"
            if not self._awaits_error_page and not request.existing_response:
                self.last_arrival = time.monotonic()

    def has_moved(self, frame: Frame) -> bool:
        """Take note of a frame's navigation. A page that only rewrites its history has not moved."""
        if frame is not self.page.main_frame:
            return False
        moved = self._is_replacing or frame.url != self._url
        self._url, self._is_replacing, self._awaits_error_page = frame.url, False, False
        self.last_arrival = time.monotonic()
        return moved

    async def after_failure(self) -> None:
        """A navigation fails before its error page arrives, which would then interrupt the next one."""
        await _until(
            lambda: not (self._awaits_error_page or self.activity.destination()) or self.page.is_closed()
        )

    async def tie_loose_ends(self, last_opening: Callable[[], float]) -> str | None:
        """A click returns before we hear of the tab, download or navigation that it set off.

        Returns the kind of what the last input did, if the page has noted one.
        """
        asked, departure = time.monotonic(), None
        with suppress(TimeoutError):
            async with asyncio.timeout(LOOSE_ENDS_S):
                try:
                    departure = await ask_watcher(self.page.main_frame, "departure")
                except Error as error:
                    departure = {"kind": "closing", "ago": 0} if "closed" in error.message else None
                if departure and departure["kind"] != "idle wheel" and departure["ago"] < 1000 * LOOSE_ENDS_S:
                    since, kind = asked - departure["ago"] / 1000, departure["kind"]
                    await _until(
                        lambda: (
                            self.page.is_closed()
                            or (kind != "closing" and max(self.last_arrival, last_opening()) > since)
                        )
                    )
        return str(departure["kind"]) if departure else None


async def _until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + LOOSE_ENDS_S
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.005)
