"""Know when a space's pages have stopped loading."""

import asyncio
import time

from playwright.async_api import BrowserContext, Request

QUIET_S = 0.1
"""Time for a page to draw a response, or to send the request that follows from it."""
LONGEST_WAIT_S = 3.0


class Traffic:
    def __init__(self, context: BrowserContext) -> None:
        self._open: set[Request] = set()
        self._last_end = 0.0
        context.on("request", lambda request: self._open.add(request))
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)

    def _ended(self, request: Request) -> None:
        self._open.discard(request)
        self._last_end = time.monotonic()

    async def settled(self) -> None:
        deadline = time.monotonic() + LONGEST_WAIT_S
        while self._open or time.monotonic() - self._last_end < QUIET_S:
            if time.monotonic() > deadline:
                self._open.clear()  # A request that a navigation dropped may never report its end.
                return
            await asyncio.sleep(0.01)
