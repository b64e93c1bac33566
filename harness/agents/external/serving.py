"""Answer a program's model requests with given turns, in whichever API the program speaks."""

import asyncio
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx2

from ...estimates import BYTES_PER_TOKEN, estimate_tokens
from ...providers.apis import CHAT, WireFormat, api_at
from ...providers.conversation import Json, Reply, Request, ToolCall
from ...providers.wire import EVENT_STREAM, client_has_left, read_request
from ...record import AskedCall, Turn, Usage


class ServedTurns(httpx2.AsyncBaseTransport):
    """An HTTP transport that gets each reply from `next_turn`, one request at a time.

    `next_turn` may block. `stop` must make it return or raise.
    """

    def __init__(self, next_turn: Callable[[Request], Turn], stop: Callable[[], None] = lambda: None) -> None:
        self._next_turn, self._stop = next_turn, stop
        self._thread, self._one_at_a_time = ThreadPoolExecutor(1), asyncio.Lock()
        self._undelivered: tuple[Request, Turn] | None = None

    async def handle_async_request(self, incoming: httpx2.Request) -> httpx2.Response:
        api = api_at(incoming.method, incoming.url.path)
        if not (api and api.write_reply):
            return httpx2.Response(404, json={"error": {"message": "An external model only takes turns."}})
        request = read_request(api, incoming)
        async with self._one_at_a_time:
            # A program that times out sends the same request again, and the model answers it once.
            if self._undelivered and self._undelivered[0].messages == request.messages:
                turn, self._undelivered = self._undelivered[1], None
            else:
                turn = await asyncio.wrap_future(self._thread.submit(self._next_turn, request))
            if await client_has_left(incoming):
                self._undelivered = request, turn
        body = api.write_reply(_reply(turn, request), request)
        if not request.wants_stream:
            return httpx2.Response(200, json=body)
        return httpx2.Response(200, headers={"content-type": EVENT_STREAM}, text="".join(_events(api, body)))

    async def aclose(self) -> None:
        self._stop()
        self._thread.shutdown()


def _reply(turn: Turn, request: Request) -> Reply:
    """Build the reply to a request.

    It has estimated usage, because programs use that to compact their context.
    """
    written = estimate_tokens(turn.model_dump_json(include={"said", "calls"}))
    usage = Usage(input_tokens=request.size_bytes // BYTES_PER_TOKEN, output_tokens=written)
    return Reply(turn.said, calls=[_as_offered(call, request.tools) for call in turn.calls], usage=usage)


def _as_offered(call: AskedCall, tools: list[Json]) -> ToolCall:
    """Look up the call's tool in the request, to learn its namespace and whether it takes free text."""
    offered: list[tuple[str | None, Json]] = [(None, tool) for tool in tools]
    offered += [(group.get("name"), tool) for group in tools for tool in group.get("tools") or ()]
    for namespace, tool in offered:
        name = tool.get("name")
        if name and call.tool in (name, f"{namespace}.{name}", f"{namespace}__{name}"):
            is_free_text = tool.get("type") == "custom"
            return ToolCall(name, call.arguments, is_free_text=is_free_text, namespace=namespace)
    return ToolCall(call.tool, call.arguments)


def _events(api: WireFormat, body: Json) -> Iterator[str]:
    assert api.split
    for event in api.split(body):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"
    if api is CHAT:
        yield "data: [DONE]\n\n"
