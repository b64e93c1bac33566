"""Wait until a tab has settled, which means that it has finished loading and reacting to the last input.

The watcher script in each document (inpage/activity.js) reports timers and changes to the DOM. This module
tracks the tab's network requests, and combines the two.
"""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playwright.async_api import Error, Frame, Page, Request, Response

from .inpage import ask_watcher
from .redaction import display_url

SETTLE_TIMEOUT_S = 3.0
MAX_SETTLE_S = 2 * SETTLE_TIMEOUT_S
"""The limit on the whole wait, when new documents keep restarting the timeout."""
QUIET_S = 0.02
"""The time that a page gets to process a response, or to send the request that follows from it."""
CAUSE_WINDOW_S = 1.5
"""A request this soon after an input, or after a request to the same endpoint, counts as caused by it."""
_HEARTBEAT_WINDOW_S = 0.5
_CLOCK_ERROR_S = 0.1
"""How far a time reported by a page may be off, once it is converted to the daemon's clock."""
_POLL_S = 0.005
_ANIMATION_FRAME_TIMEOUT_S = 0.1
_REPORT_TIMEOUT_S = 0.3
_AWAITED_RESOURCE_TYPES = frozenset(("document", "script", "stylesheet", "xhr", "fetch"))
_STREAM_CONTENT_TYPES = ("text/event-stream", "multipart/x-mixed-replace", "audio/", "video/")
_MAX_ENDPOINTS = 256
_MAX_HISTORY = 32


@dataclass
class _TrackedRequest:
    endpoint: str
    """The method and the URL, without the query."""
    frame: Frame
    is_pending_navigation: bool
    start: float = field(default_factory=time.monotonic)
    response_at: float | None = None
    end: float | None = None

    def started_soon_after(self, moments: list[float], window_s: float) -> bool:
        return any(-_CLOCK_ERROR_S < self.start - moment < window_s for moment in moments)


@dataclass
class _WatcherReport:
    """The combined report of the watchers in a tab's frames, with times converted to `time.monotonic`."""

    busy: str | None = None
    """The reason why a document is busy, or None if all are idle."""
    inputs: list[float] = field(default_factory=list)
    """The times of recent inputs, such as clicks and key presses."""
    heartbeats: list[float] = field(default_factory=list)
    """The times at which a slow interval timer fired."""
    document_starts: dict[Frame, float] = field(default_factory=dict)
    """The time at which each frame's current document was created."""

    def document_start(self, frame: Frame) -> float:
        return self.document_starts.get(frame, 0)


class Activity:
    """Tracks one tab's network requests, and decides which of them are worth waiting for.

    A slow response is worth waiting for and a long poll is not. The difference is that a long poll starts
    again with no input.
    """

    def __init__(self, page: Page) -> None:
        self._page = page
        self._open: dict[Request, _TrackedRequest] = {}
        self._history: dict[str, deque[_TrackedRequest]] = {}
        """The latest requests to each endpoint. The endpoint that was used longest ago comes first."""
        self._unanswered: deque[str] = deque(maxlen=_MAX_ENDPOINTS)
        """The endpoints that never answered an earlier document, and so are unlikely to answer this one."""
        self._recently_ended: deque[_TrackedRequest] = deque(maxlen=_MAX_HISTORY)

    def on_request(self, request: Request) -> None:
        if request.resource_type not in _AWAITED_RESOURCE_TYPES:
            return
        url = urlsplit(request.url)._replace(query="", fragment="").geturl()
        endpoint = f"{request.method} {display_url(url)}"
        tracked = _TrackedRequest(endpoint, request.frame, request.is_navigation_request())
        self._open[request] = tracked
        history = self._history.pop(endpoint, None) or deque(maxlen=_MAX_HISTORY)
        history.append(tracked)
        self._history[endpoint] = history
        if len(self._history) > _MAX_ENDPOINTS:
            oldest_endpoint = next(iter(self._history))
            del self._history[oldest_endpoint]
        if len(self._open) > _MAX_ENDPOINTS:
            oldest_request = next(iter(self._open))
            del self._open[oldest_request]

    def on_response(self, response: Response) -> None:
        if tracked := self._open.get(response.request):
            tracked.response_at = time.monotonic()
            tracked.is_pending_navigation = False  # From here on, the new document reports if it is loading.
            if response.headers.get("content-type", "").startswith(_STREAM_CONTENT_TYPES):
                self.on_request_ended(response.request)

    def on_request_ended(self, request: Request) -> None:
        if tracked := self._open.pop(request, None):
            tracked.end = time.monotonic()
            if tracked.end - tracked.start < SETTLE_TIMEOUT_S:
                self._recently_ended.append(tracked)
                with suppress(ValueError):
                    self._unanswered.remove(tracked.endpoint)
            elif request.failure and not tracked.is_pending_navigation:
                self._unanswered.append(tracked.endpoint)

    def pending_navigation(self) -> str | None:
        """Return the endpoint that the tab is navigating to, if its server has not answered yet."""
        for tracked in self._open.values():
            if self._navigates_tab(tracked):
                return tracked.endpoint
        return None

    def _navigates_tab(self, tracked: _TrackedRequest) -> bool:
        return tracked.is_pending_navigation and tracked.frame is self._page.main_frame

    async def settle(self, timeout_s: float, max_total_s: float) -> str | None:
        """Wait for the tab to settle. Return None if it did, and otherwise the reason why it is still busy.

        A new document that arrives during the wait restarts `timeout_s`, up to `max_total_s` in all.
        """
        start = time.monotonic()
        deadline = start + timeout_s
        max_request_age_s = max(timeout_s, SETTLE_TIMEOUT_S)
        report = _WatcherReport()
        while not self._page.is_closed():
            asked_at = time.monotonic()
            try:
                report_timeout_s = max(deadline - asked_at, _REPORT_TIMEOUT_S)
                report = await asyncio.wait_for(self._ask_watchers(), report_timeout_s)
            except TimeoutError:
                report.busy = "it is not responding"
            document_start = report.document_start(self._page.main_frame)
            if document_start > start:
                deadline = min(document_start + timeout_s, start + max_total_s)
            self._forget_abandoned_requests(report)
            awaited = self._requests_to_await(report, max_request_age_s, ended_since=asked_at - QUIET_S)
            if not (awaited or report.busy):
                break
            if time.monotonic() >= deadline:
                return f"it is waiting for {awaited[0].endpoint}" if awaited else report.busy
            await asyncio.sleep(_POLL_S)
            next_report_at = min(deadline, time.monotonic() + _REPORT_TIMEOUT_S)
            while any(tracked.end is None for tracked in awaited) and time.monotonic() < next_report_at:
                await asyncio.sleep(_POLL_S)
        for tracked in self._open.values():
            if self._may_still_deliver(tracked, report):
                return f"it is waiting for {tracked.endpoint}"
        return None

    async def _ask_watchers(self) -> _WatcherReport:
        main_frame = self._page.main_frame
        report = _WatcherReport()

        async def add_report_of(frame: Frame) -> None:
            try:
                async with asyncio.timeout(None if frame is main_frame else _REPORT_TIMEOUT_S):
                    reply = await ask_watcher(frame, "report")
            except TimeoutError:  # The snapshot itself mentions a frame that does not answer.
                return
            except Error as error:
                if "context was destroyed" in error.message:
                    report.busy = "it is loading"
                return
            if reply:
                now = time.monotonic()
                report.busy = report.busy or reply["busy"]
                report.inputs += [now - ms_ago / 1000 for ms_ago in reply["inputs"]]
                report.heartbeats += [now - ms_ago / 1000 for ms_ago in reply["beats"]]
                report.document_starts[frame] = now - reply["born"] / 1000

        # No animation frame comes in a hidden window or with scripts off.
        with suppress(Error, TimeoutError):
            await asyncio.wait_for(ask_watcher(main_frame, "nextFrame"), _ANIMATION_FRAME_TIMEOUT_S)
        await asyncio.gather(*(add_report_of(frame) for frame in self._page.frames if frame.url))
        return report

    def _forget_abandoned_requests(self, report: _WatcherReport) -> None:
        """Stop tracking the requests of documents that are gone, since their end is not always reported."""
        for request, tracked in list(self._open.items()):
            document_start = report.document_start(tracked.frame) - _CLOCK_ERROR_S
            is_from_old_document = tracked.start < document_start and not tracked.is_pending_navigation
            if tracked.frame.is_detached() or is_from_old_document:
                del self._open[request]
                if document_start - tracked.start > SETTLE_TIMEOUT_S and request.resource_type != "document":
                    self._unanswered.append(tracked.endpoint)

    def _requests_to_await(
        self, report: _WatcherReport, max_age_s: float, ended_since: float
    ) -> list[_TrackedRequest]:
        """Return the requests that keep the tab busy, including those that ended only a moment ago."""
        oldest_start = time.monotonic() - max_age_s

        def is_awaited(tracked: _TrackedRequest) -> bool:
            if self._navigates_tab(tracked):
                return True
            if self._is_background(tracked, report):
                return False
            return self._series_start(tracked, report) > oldest_start

        just_ended = [
            tracked for tracked in self._recently_ended if tracked.end and tracked.end > ended_since
        ]
        return [tracked for tracked in (*self._open.values(), *just_ended) if is_awaited(tracked)]

    def _is_background(self, tracked: _TrackedRequest, report: _WatcherReport) -> bool:
        """Return whether a request is a known long poll, or one that a heartbeat timer keeps repeating."""
        if tracked.endpoint in self._unanswered:
            return True
        if not tracked.started_soon_after(report.heartbeats, _HEARTBEAT_WINDOW_S):
            return False
        is_repeat = any(other.start < tracked.start for other in self._history.get(tracked.endpoint, ()))
        return is_repeat and not tracked.started_soon_after(report.inputs, CAUSE_WINDOW_S)

    def _series_start(self, tracked: _TrackedRequest, report: _WatcherReport) -> float:
        """Return the time at which the page began to repeat this request by itself.

        A series is a run of requests to one endpoint, each soon after the last and with no input between
        them. A request that is not a repeat is a series of one. The result is 0 if the series fills the
        whole history, since it may then be of any age.
        """
        start = tracked.start
        history = self._history.get(tracked.endpoint, ())
        document_start = report.document_start(tracked.frame) - _CLOCK_ERROR_S
        earlier_requests = [other for other in history if other.start < start]
        for earlier in reversed(earlier_requests):
            moments = (earlier.start, earlier.response_at, earlier.end)
            last_active = max(moment for moment in moments if moment and moment <= start)
            gap_s = start - last_active
            if gap_s > CAUSE_WINDOW_S or earlier.start < document_start:
                return start
            if gap_s > QUIET_S and any(last_active < moment <= start for moment in report.inputs):
                return start
            start = earlier.start
        return 0 if len(history) == _MAX_HISTORY else start

    def _may_still_deliver(self, tracked: _TrackedRequest, report: _WatcherReport) -> bool:
        """Return whether a request that is too slow to wait for should still be mentioned to the agent.

        That is so if an input or the page load caused the request, because its response may yet change the
        page.
        """
        causes = [*report.inputs, report.document_start(tracked.frame)]
        has_cause = tracked.started_soon_after(causes, CAUSE_WINDOW_S)
        is_first_of_series = self._series_start(tracked, report) == tracked.start
        is_recent = time.monotonic() - tracked.start < 5 * SETTLE_TIMEOUT_S
        return has_cause and is_first_of_series and is_recent and tracked.endpoint not in self._unanswered
