"""The one path of every request to a model: admit it, send it, retry an outage, and record the reply.

A client library uses it as its transport, and a program reaches it through proxy.py.
"""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import NoReturn

import httpx2

from ..errors import BimodeError, EpisodeError, warn_once
from ..record import Usage
from .apis import Api, api_at
from .conversation import Json, Reply, Request
from .endings import UNANSWERED, failure, outcome
from .upstream import Upstream, back_off

MOST_FAILURES_IN_A_ROW = 10
"""Of those that a program is left to deal with."""
LAST_REPLIES_S = 3
"""How long a reply that nobody waits for any more may take to state its usage."""
CLIENT_HAS_LEFT = "bimode.client_has_left"
"""A request's extension: a coroutine function that says whether its client has stopped waiting."""
EVENT_STREAM = "text/event-stream"
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_OF_ONE_CONNECTION = {"connection", "keep-alive", "transfer-encoding", "content-encoding", "content-length"}


@dataclass
class Exchange:
    """One try of one request. Its moments are on the wall clock."""

    request: Request
    is_main: bool
    """False for a request with no tools beside a conversation that has them, such as one for a title."""
    began: float
    ended: float = 0
    reply: Reply = field(default_factory=Reply)
    usage: Usage = field(default_factory=Usage)


class Account:
    """Whoever pays for the requests. What a method raises ends all further requests."""

    def admit(self, request: Request, arrived: float) -> None:
        """Before a request is sent."""

    def record(self, exchange: Exchange) -> None:
        """After each try, however it ended, and before the client has the end of the reply."""

    def leave_out(self, since: float, until: float) -> None:
        """This time was ours or an outage's, and not the model's."""


class Bill(Account):
    """For requests that belong to no episode."""

    def __init__(self) -> None:
        self.cost_usd: float | None = 0.0
        """None once a request's cost is not known."""

    def record(self, exchange: Exchange) -> None:
        cost = exchange.usage.cost_usd
        if cost is None and not exchange.usage.failed:
            self.cost_usd = None
        elif self.cost_usd is not None:
            self.cost_usd += cost or 0


class Meter(httpx2.AsyncBaseTransport):
    """With `holds_streams`, a stream is handed over only once it is whole, so a broken one is retried too."""

    def __init__(self, upstream: Upstream, account: Account, holds_streams: bool = False) -> None:
        self.upstream, self.client = upstream, upstream.client()
        self.stopped_by: Exception | None = None
        self.last: Exchange | None = None
        """The latest of the main conversation."""
        self.awaited = 0
        """How many requests have not begun to be answered. Their time may yet turn out to be an outage's."""
        self._account, self._holds_streams = account, holds_streams
        self._failures_in_a_row = 0
        self._has_seen_tools = self._has_taken_a_turn = False
        self._streams: set[asyncio.Task[None]] = set()

    def outcome(self, reply: Reply) -> Exception | None:
        """What to raise if the conversation ends with this reply."""
        name = self.upstream.model or "The agent's model"
        return outcome(reply, name, not self._has_taken_a_turn, self.upstream.has_answered)

    def warm_up(self) -> None:
        """Import what reads and prices usage now, so that no request waits for it."""
        import_module("genai_prices.data")

    async def handle_async_request(self, asked: httpx2.Request) -> httpx2.Response:
        if self.stopped_by:
            raise self.stopped_by
        arrived, api = time.time(), api_at(asked.method, asked.url.path)
        await asked.aread()
        asked.extensions |= {"timeout": self.client.timeout.as_dict()}
        if api is None:
            return await self.client.send(asked, stream=True)
        self.awaited += 1
        try:
            with self._stopping_on_error():
                request = read_request(api, asked)
                if request.tools and not self._has_seen_tools:
                    self._has_seen_tools, self._has_taken_a_turn = True, False
                self._account.admit(request, arrived)
                return await self._answered(api, asked, request, arrived)
        finally:
            self.awaited -= 1

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.stopped_by = self.stopped_by or error
            raise

    async def _answered(
        self, api: Api, asked: httpx2.Request, request: Request, since: float
    ) -> httpx2.Response:
        is_main, tries = bool(request.tools) or not self._has_seen_tools, 0
        # Nothing waits for a side request, so its outage takes no time from the agent.
        leave_out = self._account.leave_out if is_main else lambda since, until: None
        while True:
            leave_out(since, time.time())
            exchange, error, response = Exchange(request, is_main, time.time()), None, httpx2.Response(502)
            try:
                async with asyncio.timeout(self.upstream.timeout_s):
                    response = await self.client.send(asked, stream=True)
                    is_passed_on = (
                        response.is_success and _is_stream(response, request) and not self._holds_streams
                    )
                    if is_passed_on and not await client_has_left(asked):
                        return self._passed_on(api, response, exchange)
                    await response.aread()
                exchange.reply = _read_reply(api, response, request)
            except (httpx2.RequestError, TimeoutError) as lost:
                await response.aclose()
                error, exchange.reply, response = lost, _outage(lost), httpx2.Response(502)
            if await client_has_left(asked):
                exchange.reply.ending, exchange.reply.reason = (
                    "outage",
                    "the program stopped waiting for its reply",
                )
                self._record(exchange, response.headers)
                return httpx2.Response(408)
            self._record(exchange, response.headers)
            if exchange.reply.ending != "outage":
                self._stop_if_hopeless(exchange, response.status_code)
                return self._handed_over(response)
            since, tries = exchange.began, tries + 1
            if not self.upstream.may_retry(tries, error):
                if not is_main:
                    return self._handed_over(response)
                leave_out(since, time.time())
                self._give_up(exchange.reply, tries, error)
            await back_off(tries, response.headers)
            if await client_has_left(asked):
                return httpx2.Response(408)

    def _give_up(self, reply: Reply, tries: int, error: Exception | None) -> NoReturn:
        name = self.upstream.model or "The agent's model"
        if isinstance(error, httpx2.ConnectError | httpx2.ProxyError) and not self.upstream.has_answered:
            raise BimodeError(
                f"{name} cannot be reached: {reply.reason}\nCheck the base URL and the network."
            )
        raise EpisodeError("provider", f"{name} failed on try {tries}: {reply.reason}")

    def _stop_if_hopeless(self, exchange: Exchange, status: int) -> None:
        """A program may shorten its context, renew its login, or do without a side request."""
        reply = exchange.reply
        may_recover = status in (401, 403, 404) and not exchange.request.tools
        may_recover |= status == 401 and self.upstream.takes_a_login
        is_hopeless = reply.ending == "unusable" and not may_recover
        if (is_hopeless or self._failures_in_a_row >= MOST_FAILURES_IN_A_ROW) and (
            error := self.outcome(reply)
        ):
            raise error

    def _record(self, exchange: Exchange, headers: httpx2.Headers) -> None:
        exchange.ended, request, reply = time.time(), exchange.request, exchange.reply
        is_unanswered = reply.ending in UNANSWERED
        if reply.ending not in ("answer", "calls"):
            reply.reason = self.upstream.redact(reply.reason)
        stated = reply.usage if reply.usage and self.upstream.prices else Usage()
        usage = stated.model_copy(
            update={
                "asked_for": request.model,
                "tier": stated.tier or headers.get("x-gemini-service-tier", "").lower() or None,
                "size_bytes": request.size_bytes,
                "failed": is_unanswered,
            }
        )
        exchange.usage = (
            self.upstream.prices.priced(usage, self.upstream.model) if self.upstream.prices else usage
        )
        if is_unanswered:
            self._failures_in_a_row += 1
        else:
            self.upstream.has_answered, self._failures_in_a_row = True, 0
            self._has_taken_a_turn |= self._is_still_main(exchange)
        if self._is_still_main(exchange):
            self.last = exchange
        if self.upstream.prices and not (is_unanswered or reply.usage):
            warn_once(
                "The server reported no usage for a request, so tokens are estimated and there is no cost. "
                "A stream of Chat Completions has usage only with `stream_options.include_usage`."
            )
        self._account.record(exchange)

    def _is_still_main(self, exchange: Exchange) -> bool:
        """A side request may have been sent before the first one that offered tools."""
        return bool(exchange.request.tools) or not self._has_seen_tools

    def _handed_over(self, response: httpx2.Response) -> httpx2.Response:
        content = response.content
        if not response.is_success:  # An error may quote the key.
            content = self.upstream.redact(response.text).encode()
        return httpx2.Response(response.status_code, headers=end_to_end(response.headers), content=content)

    def _passed_on(self, api: Api, response: httpx2.Response, exchange: Exchange) -> httpx2.Response:
        """The stream is read to its end even if the client leaves, since the end has the usage."""
        chunks: asyncio.Queue[bytes | None] = asyncio.Queue()

        async def queued() -> AsyncIterator[bytes]:
            while (chunk := await chunks.get()) is not None:
                yield chunk

        task = asyncio.create_task(self._follow(api, response, exchange, chunks))
        self._streams.add(task)
        task.add_done_callback(self._streams.discard)
        return httpx2.Response(response.status_code, headers=end_to_end(response.headers), content=queued())

    async def _follow(
        self, api: Api, response: httpx2.Response, exchange: Exchange, chunks: asyncio.Queue[bytes | None]
    ) -> None:
        async def passed_on_once_read() -> AsyncIterator[bytes]:
            async for chunk in response.aiter_bytes():
                yield chunk
                chunks.put_nowait(chunk)

        def record() -> None:
            exchange.reply = _joined_reply(api, events)
            with self._stopping_on_error():
                self._record(exchange, response.headers)
                self._stop_if_hopeless(exchange, response.status_code)

        events: list[Json] = []
        copy = httpx2.Response(200, headers={"content-type": EVENT_STREAM}, content=passed_on_once_read())
        copy.request = response.request
        with suppress(Exception):  # It is in `stopped_by`.
            try:
                with suppress(httpx2.RequestError):
                    async for event in httpx2.EventSource(copy, max_event_size=None):
                        events += (parsed := _objects([event]))
                        is_last = event.data == "[DONE]" or any(
                            e.get("type") in api.last_events for e in parsed
                        )
                        if is_last and not exchange.ended:
                            record()
            finally:
                try:
                    if not exchange.ended:
                        record()
                finally:
                    chunks.put_nowait(None)
                    await response.aclose()

    async def aclose(self) -> None:
        if self._streams:
            _, unfinished = await asyncio.wait(self._streams, timeout=LAST_REPLIES_S)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)
        await self.client.aclose()


async def client_has_left(asked: httpx2.Request) -> bool:
    return CLIENT_HAS_LEFT in asked.extensions and bool(await asked.extensions[CLIENT_HAS_LEFT]())


def end_to_end(headers: httpx2.Headers) -> list[tuple[str, str]]:
    """A reply's headers, without those that describe how its body came to us."""
    return [(name, value) for name, value in headers.multi_items() if name not in _OF_ONE_CONNECTION]


def read_request(api: Api, asked: httpx2.Request) -> Request:
    """One that cannot be read is still sent, and its server says what is wrong with it."""
    request, content = Request(), asked.content
    with suppress(*_MISSHAPEN, httpx2.DecodingError):
        if encoding := asked.headers.get("content-encoding"):
            content = httpx2.Response(200, headers={"content-encoding": encoding}, content=content).content
        request = api.read_request(json.loads(content), asked.url.path)
    request.model = request.model if isinstance(request.model, str) else None
    request.size_bytes = len(content)
    return request


def _is_stream(response: httpx2.Response, request: Request) -> bool:
    kind: str | None = response.headers.get("content-type")  # ChatGPT's server may state none.
    return request.wants_stream if kind is None else kind.lower().startswith(EVENT_STREAM)


def _read_reply(api: Api, response: httpx2.Response, request: Request) -> Reply:
    if not response.is_success:
        reply = failure(response.status_code, response.text or response.reason_phrase)
        with suppress(*_MISSHAPEN):  # Some servers bill a request that has failed, and say so.
            reply.usage = api.read_reply(response.json()).usage
        return reply
    if _is_stream(response, request):
        response.headers["content-type"] = EVENT_STREAM
        return _joined_reply(api, _objects(list(httpx2.EventSource(response, max_event_size=None))))
    try:
        return api.read_reply(response.json())
    except _MISSHAPEN:
        return Reply(ending="rejected", reason=f"its reply is not in the API's format: {response.text[:300]}")


def _joined_reply(api: Api, events: list[Json]) -> Reply:
    with suppress(*_MISSHAPEN):
        if api.join:
            return api.read_reply(api.join(events))
    return Reply(ending="rejected", reason=f"its stream is not in the API's format: {str(events[-1:])[:300]}")


def _objects(events: list[httpx2.ServerSentEvent]) -> list[Json]:
    found = []
    for event in events:
        with suppress(ValueError, RecursionError):  # Such as `[DONE]`.
            found.append(json.loads(event.data))
    return [each for each in found if isinstance(each, dict)]


def _outage(error: Exception) -> Reply:
    hung = isinstance(error, TimeoutError | httpx2.TimeoutException)
    return Reply(
        ending="outage", reason="no reply came in time" if hung else f"the connection failed: {error}"
    )
