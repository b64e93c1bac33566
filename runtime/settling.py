"""Wait until a tab has finished what it was doing.

The watcher in each document (inpage/activity.js) knows of timers and changes to the DOM. Requests are
followed here.
"""

import asyncio
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playwright.async_api import Error, Frame, Page, Request, Response

from .inpage import ask_watcher
from .masking import shown_url

LIMIT_S = 3.0
LONGEST_S = 2 * LIMIT_S
QUIET_S = 0.02
"""Time for a page to take in a response, or to send the request that follows from it."""
FOLLOWS_S = 1.5
"""A request this soon after an input, or after another like it, is taken to follow from that."""
_AFTER_BEAT_S = 0.5
_POLL_S = 0.005
_FRAME_S = 0.1
_SUBFRAME_S = 0.3
_AWAITED = frozenset(("document", "script", "stylesheet", "xhr", "fetch"))
_STREAMS = ("text/event-stream", "multipart/x-mixed-replace", "audio/", "video/")
_MOST_ENDPOINTS = 256
_MOST_IN_A_ROW = 32


@dataclass
class _Flight:
    endpoint: str
    frame: Frame
    navigates: bool
    start: float = field(default_factory=time.monotonic)
    answer: float | None = None
    end: float | None = None


@dataclass
class _Report:
    """What the watchers of a tab's documents say, on our clock."""

    busy: str | None = None
    inputs: list[float] = field(default_factory=list)
    beats: list[float] = field(default_factory=list)
    """When a slow interval timer fired."""
    born: dict[Frame, float] = field(default_factory=dict)


class Activity:
    """One tab's requests. A long poll is told from a slow answer by starting again with no input."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._open: dict[Request, _Flight] = {}
        self._flights: dict[str, deque[_Flight]] = {}
        self._unanswered: deque[str] = deque(maxlen=_MOST_ENDPOINTS)
        """Endpoints that an earlier document waited on in vain, as the next one will."""
        self._ended: deque[_Flight] = deque(maxlen=_MOST_IN_A_ROW)

    def began(self, request: Request) -> None:
        if request.resource_type not in _AWAITED:
            return
        address = urlsplit(request.url)
        endpoint = f"{request.method} {shown_url(address._replace(query='', fragment='').geturl())}"
        flight = self._open[request] = _Flight(endpoint, request.frame, request.is_navigation_request())
        earlier = self._flights.pop(endpoint, None) or deque(maxlen=_MOST_IN_A_ROW)
        earlier.append(flight)
        self._flights[endpoint] = earlier
        if len(self._flights) > _MOST_ENDPOINTS:
            del self._flights[next(iter(self._flights))]
        if len(self._open) > _MOST_ENDPOINTS:
            del self._open[next(iter(self._open))]

    def answered(self, response: Response) -> None:
        if flight := self._open.get(response.request):
            flight.answer = time.monotonic()
            flight.navigates = False  # From here on, the new document says whether it is loading.
            if response.headers.get("content-type", "").startswith(_STREAMS):
                self.ended(response.request)

    def ended(self, request: Request) -> None:
        if flight := self._open.pop(request, None):
            flight.end = time.monotonic()
            if flight.end - flight.start < LIMIT_S:
                self._ended.append(flight)
                with suppress(ValueError):
                    self._unanswered.remove(flight.endpoint)
            elif request.failure and not flight.navigates:
                self._unanswered.append(flight.endpoint)

    def destination(self) -> str | None:
        """Where the tab is going, if its server has yet to answer."""
        main = self._page.main_frame
        return next(
            (each.endpoint for each in self._open.values() if each.navigates and each.frame is main), None
        )

    async def settle(self, limit: float, longest: float) -> str | None:
        """None if the tab is at rest, and otherwise what it is still doing.

        A page that arrives during the wait gets the `limit` anew, up to `longest` in all.
        """
        start, report = time.monotonic(), _Report()
        deadline = start + limit
        patience = max(limit, LIMIT_S)
        while not self._page.is_closed():
            asked = time.monotonic()
            with suppress(TimeoutError):
                report.busy = "it is not responding"
                report = await asyncio.wait_for(self._report(), max(deadline - asked, _SUBFRAME_S))
            if (born := report.born.get(self._page.main_frame, 0)) > start:
                deadline = min(born + limit, start + longest)
            self._forget_dropped(report)
            awaited = self._awaited(report, patience, asked - QUIET_S)
            if not (awaited or report.busy):
                break
            if time.monotonic() >= deadline:
                return f"it is waiting for {awaited[0].endpoint}" if awaited else report.busy
            await asyncio.sleep(_POLL_S)
            until = min(deadline, time.monotonic() + _SUBFRAME_S)
            while any(flight.end is None for flight in awaited) and time.monotonic() < until:
                await asyncio.sleep(_POLL_S)
        slow = [each for each in self._open.values() if self._was_asked_for(each, report)]
        return f"it is waiting for {slow[0].endpoint}" if slow else None

    async def _report(self) -> _Report:
        main, report = self._page.main_frame, _Report()

        async def hear(frame: Frame) -> None:
            with suppress(TimeoutError):  # A frame that does not answer is the snapshot's to mention.
                try:
                    async with asyncio.timeout(None if frame is main else _SUBFRAME_S):
                        said = await ask_watcher(frame, "report")
                except Error as error:
                    if "context was destroyed" in error.message:
                        report.busy = "it is loading"
                    return
                if said:
                    now = time.monotonic()
                    report.busy = report.busy or said["busy"]
                    report.inputs += [now - ago / 1000 for ago in said["inputs"]]
                    report.beats += [now - ago / 1000 for ago in said["beats"]]
                    report.born[frame] = now - said["born"] / 1000

        with suppress(Error, TimeoutError):  # No frame is drawn in a hidden window, or with scripts off.
            await asyncio.wait_for(ask_watcher(main, "nextFrame"), _FRAME_S)
        await asyncio.gather(*(hear(frame) for frame in self._page.frames if frame.url))
        return report

    def _forget_dropped(self, report: _Report) -> None:
        """A request does not always report its end when its document goes."""
        for request, flight in list(self._open.items()):
            born = report.born.get(flight.frame, 0) - _FRAME_S
            if flight.frame.is_detached() or (flight.start < born and not flight.navigates):
                del self._open[request]
                if born - flight.start > LIMIT_S and request.resource_type != "document":
                    self._unanswered.append(flight.endpoint)

    def _awaited(self, report: _Report, patience: float, ended_since: float) -> list[_Flight]:
        oldest = time.monotonic() - patience
        fresh = [flight for flight in self._ended if flight.end and flight.end > ended_since]
        return [
            flight
            for flight in (*self._open.values(), *fresh)
            if (flight.navigates and flight.frame is self._page.main_frame)
            or (not self._is_background(flight, report) and self._series_start(flight, report) > oldest)
        ]

    def _is_background(self, flight: _Flight, report: _Report) -> bool:
        """Whether it is a long poll that an earlier document left open, or a repeated heartbeat."""
        if flight.endpoint in self._unanswered:
            return True
        if not any(-_FRAME_S < flight.start - at < _AFTER_BEAT_S for at in report.beats):
            return False
        is_repeat = any(each.start < flight.start for each in self._flights.get(flight.endpoint, ()))
        return is_repeat and not any(-_FRAME_S < flight.start - at < FOLLOWS_S for at in report.inputs)

    def _series_start(self, flight: _Flight, report: _Report) -> float:
        """When the page began to send this request again and again by itself."""
        start = flight.start
        remembered = self._flights.get(flight.endpoint, ())
        for each in reversed([each for each in remembered if each.start < start]):
            handover = max(at for at in (each.start, each.answer, each.end) if at and at <= start)
            is_another_document = each.start < report.born.get(flight.frame, 0) - _FRAME_S
            if start - handover > FOLLOWS_S or is_another_document:
                return start
            if start - handover > QUIET_S and any(handover < at <= start for at in report.inputs):
                return start
            start = each.start
        return 0 if len(remembered) == _MOST_IN_A_ROW else start

    def _was_asked_for(self, flight: _Flight, report: _Report) -> bool:
        """Whether a request that is no longer waited for may yet bring what an input or the load began."""
        causes = [*report.inputs, report.born.get(flight.frame, 0)]
        is_prompted = any(-_FRAME_S < flight.start - at < FOLLOWS_S for at in causes)
        is_first = self._series_start(flight, report) == flight.start
        is_recent = time.monotonic() - flight.start < 5 * LIMIT_S
        return is_prompted and is_first and is_recent and flight.endpoint not in self._unanswered
