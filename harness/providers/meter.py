"""The path that every model request takes: check the budget, send it, retry an outage, and record the reply.

The llm agent and the judge use a meter as their HTTP transport. An agent program reaches it through proxy.py.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import httpx2

from bimode.base.errors import BimodeError

from ..errors import EpisodeError, warn_once
from ..record import Usage
from .account import Account, Exchange
from .apis import WireFormat, api_at
from .conversation import Json, Reply, Request
from .endings import UNANSWERED, outcome
from .upstream import Outage, Upstream
from .wire import (
    EVENT_STREAM,
    client_has_left,
    end_to_end_headers,
    is_stream,
    json_objects,
    network_failure,
    read_reply,
    read_request,
    read_streamed_reply,
)

MAX_FAILURES_IN_A_ROW = 10
"""A program may handle rejected requests itself, but this many in a row end the episode."""
LAST_REPLIES_S = 3
"""When an episode ends, how long to wait for unfinished replies, whose last event states their usage."""


class Meter(httpx2.AsyncBaseTransport):
    """An HTTP transport that measures model requests, and reports them to an account.

    With `buffers_streams`, a stream reaches the client only once it is complete, so a broken one can be
    retried.
    """

    def __init__(self, upstream: Upstream, account: Account, buffers_streams: bool = False) -> None:
        self.upstream = upstream
        self.client = upstream.client()
        self.stopped_by: Exception | None = None
        """The error that ended the episode. Once it is set, every further request raises it."""
        self.last: Exchange | None = None
        """The latest exchange of the main conversation."""
        self.pending_requests = 0
        """How many requests are still waiting for their reply to begin."""
        self._account = account
        self._buffers_streams = buffers_streams
        self._failures_in_a_row = 0
        self._has_seen_tools = False
        self._has_taken_a_turn = False
        self._streams: set[asyncio.Task[None]] = set()

    def outcome(self, reply: Reply) -> Exception | None:
        """Return the exception to raise if the conversation ends with this reply, or None if it is usable."""
        name = self.upstream.model or "The agent's model"
        return outcome(reply, name, not self._has_taken_a_turn, self.upstream.has_answered)

    def warm_up(self) -> None:
        """Import the price list now, so that the first request does not wait for it."""
        import_module("genai_prices.data")

    async def handle_async_request(self, outgoing: httpx2.Request) -> httpx2.Response:
        if self.stopped_by:
            raise self.stopped_by
        arrived, api = time.time(), api_at(outgoing.method, outgoing.url.path)
        await outgoing.aread()
        outgoing.extensions |= {"timeout": self.client.timeout.as_dict()}
        if api is None:
            return await self.client.send(outgoing, stream=True)
        self.pending_requests += 1
        try:
            with self._stopping_on_error():
                request = read_request(api, outgoing)
                if request.tools and not self._has_seen_tools:
                    self._has_seen_tools, self._has_taken_a_turn = True, False
                self._account.admit(request, arrived)
                return await self._send_with_retries(api, outgoing, request, arrived)
        finally:
            self.pending_requests -= 1

    @contextmanager
    def _stopping_on_error(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.stopped_by = self.stopped_by or error
            raise

    async def _send_with_retries(
        self, api: WireFormat, outgoing: httpx2.Request, request: Request, arrived: float
    ) -> httpx2.Response:
        """Send the request, and retry it after an outage until the tries run out.

        Failed tries and pauses are taken off the clock, and a lasting outage raises. A side request is
        different, because the agent does not wait for it: the clock keeps running, and its last error
        response is returned.
        """
        is_main = self._is_main(request)
        lost_since = arrived
        tries = 0

        async def try_once() -> httpx2.Response:
            nonlocal lost_since, tries
            if tries and await client_has_left(outgoing):
                return httpx2.Response(408)
            tries += 1
            if is_main:
                self._account.leave_out(lost_since, time.time())
            lost_since = time.time()
            return await self._send(api, outgoing, Exchange(request, is_main, began=lost_since))

        try:
            return await self.upstream.retrying()(try_once)
        except Outage as outage:
            if not is_main:
                return self._copy_for_client(outage.response)
            self._account.leave_out(lost_since, time.time())
            raise self._error_after(outage, tries) from None

    async def _send(self, api: WireFormat, outgoing: httpx2.Request, exchange: Exchange) -> httpx2.Response:
        """Send the request once, and record the result. Raises Outage if it is worth trying again."""
        response = httpx2.Response(502)
        network_error = None
        try:
            async with asyncio.timeout(self.upstream.timeout_s):
                response = await self.client.send(outgoing, stream=True)
                can_stream = response.is_success and is_stream(response, exchange.request)
                if can_stream and not self._buffers_streams and not await client_has_left(outgoing):
                    return self._stream_to_client(api, response, exchange)
                await response.aread()
            exchange.reply = read_reply(api, response, exchange.request)
        except (httpx2.RequestError, TimeoutError) as error:
            await response.aclose()
            response = httpx2.Response(502)
            network_error = error
            exchange.reply = network_failure(error)
        if await client_has_left(outgoing):
            exchange.reply.ending = "outage"
            exchange.reply.reason = "the program stopped waiting for its reply"
            self._record(exchange, response.headers)
            return httpx2.Response(408)
        self._record(exchange, response.headers)
        if exchange.reply.ending == "outage":
            raise Outage(exchange.reply.reason, response, network_error)
        self._stop_if_fatal(exchange, response.status_code)
        return self._copy_for_client(response)

    def _error_after(self, outage: Outage, tries: int) -> Exception:
        """Return the exception for an outage that has outlasted every retry.

        A server that was never reached stops the run. Any other outage ends only the episode.
        """
        name = self.upstream.model or "The agent's model"
        is_unreachable = isinstance(outage.network_error, httpx2.ConnectError | httpx2.ProxyError)
        if is_unreachable and not self.upstream.has_answered:
            return BimodeError(f"{name} cannot be reached: {outage}\nCheck the base URL and the network.")
        return EpisodeError("provider", f"{name} failed on try {tries}: {outage}")

    def _stop_if_fatal(self, exchange: Exchange, status: int) -> None:
        """Raise if the reply shows that the model cannot be used, or too many requests in a row have failed.

        Other failures are left to the program, which may recover by shortening its context or renewing its
        login.
        """
        is_refused_side_request = status in (401, 403, 404) and not exchange.request.tools
        may_renew_login = status == 401 and self.upstream.uses_own_login
        is_fatal = exchange.reply.ending == "unusable" and not (is_refused_side_request or may_renew_login)
        keeps_failing = self._failures_in_a_row >= MAX_FAILURES_IN_A_ROW
        if (is_fatal or keeps_failing) and (error := self.outcome(exchange.reply)):
            raise error

    def _record(self, exchange: Exchange, headers: httpx2.Headers) -> None:
        exchange.ended = time.time()
        request, reply = exchange.request, exchange.reply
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
            self.upstream.has_answered = True
            self._failures_in_a_row = 0
        # `exchange.is_main` may be out of date: a side request can be sent before the first one with tools.
        if self._is_main(request):
            self.last = exchange
            self._has_taken_a_turn |= not is_unanswered
        if self.upstream.prices and not (is_unanswered or reply.usage):
            warn_once(
                "The server reported no usage for a request, so tokens are estimated and there is no cost. "
                "A stream of Chat Completions has usage only with `stream_options.include_usage`."
            )
        self._account.record(exchange)

    def _is_main(self, request: Request) -> bool:
        """Return whether the request belongs to the main conversation, and is not a side request.

        A side request is one without tools, once any request has offered tools.
        """
        return bool(request.tools) or not self._has_seen_tools

    def _copy_for_client(self, response: httpx2.Response) -> httpx2.Response:
        content = response.content
        if not response.is_success:  # An error may quote the key.
            content = self.upstream.redact(response.text).encode()
        return httpx2.Response(
            response.status_code, headers=end_to_end_headers(response.headers), content=content
        )

    def _stream_to_client(
        self, api: WireFormat, response: httpx2.Response, exchange: Exchange
    ) -> httpx2.Response:
        """Pass a stream on as it arrives.

        It is read to its end even if the client leaves, to get the usage.
        """
        chunks: asyncio.Queue[bytes | None] = asyncio.Queue()

        async def queued() -> AsyncIterator[bytes]:
            while (chunk := await chunks.get()) is not None:
                yield chunk

        task = asyncio.create_task(self._read_stream(api, response, exchange, chunks))
        self._streams.add(task)
        task.add_done_callback(self._streams.discard)
        return httpx2.Response(
            response.status_code, headers=end_to_end_headers(response.headers), content=queued()
        )

    async def _read_stream(
        self,
        api: WireFormat,
        response: httpx2.Response,
        exchange: Exchange,
        chunks: asyncio.Queue[bytes | None],
    ) -> None:
        """Queue the stream's chunks, and record the reply before the client gets its last event."""

        async def passed_on_once_read() -> AsyncIterator[bytes]:
            async for chunk in response.aiter_bytes():
                yield chunk
                chunks.put_nowait(chunk)

        def record() -> None:
            exchange.reply = read_streamed_reply(api, events)
            with self._stopping_on_error():
                self._record(exchange, response.headers)
                self._stop_if_fatal(exchange, response.status_code)

        events: list[Json] = []
        copy = httpx2.Response(200, headers={"content-type": EVENT_STREAM}, content=passed_on_once_read())
        copy.request = response.request
        with suppress(Exception):  # `record` has kept it in `stopped_by`.
            try:
                with suppress(httpx2.RequestError):
                    async for event in httpx2.EventSource(copy, max_event_size=None):
                        parsed = json_objects([event])
                        events += parsed
                        has_last_type = any(each.get("type") in api.last_events for each in parsed)
                        if (has_last_type or event.data == "[DONE]") and not exchange.ended:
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
