"""Answer a program's requests with turns that bimode is given, in whichever API the program speaks."""

import asyncio
import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import httpx2

from ...estimates import BYTES_PER_TOKEN, estimate_tokens
from ...providers.apis import CHAT, Api, api_at
from ...providers.conversation import Json, Reply, Request, ToolCall
from ...providers.meter import EVENT_STREAM, client_has_left, read_request
from ...record import AskedCall, Turn, Usage


class ServedTurns(httpx2.AsyncBaseTransport):
    """`next_turn` may take its time, and gets one request after another. `stop` must cut it short."""

    def __init__(self, next_turn: Callable[[Request], Turn], stop: Callable[[], None] = lambda: None) -> None:
        self._next_turn, self._stop = next_turn, stop
        self._thread, self._one_at_a_time = ThreadPoolExecutor(1), asyncio.Lock()
        self._undelivered: tuple[Request, Turn] | None = None

    async def handle_async_request(self, asked: httpx2.Request) -> httpx2.Response:
        api = api_at(asked.method, asked.url.path)
        if not (api and api.write_reply):
            return httpx2.Response(404, json={"error": {"message": "An external model only takes turns."}})
        request = read_request(api, asked)
        async with self._one_at_a_time:
            # A program that tires of waiting sends the same request again, and the model answers it once.
            if self._undelivered and self._undelivered[0].messages == request.messages:
                turn, self._undelivered = self._undelivered[1], None
            else:
                turn = await asyncio.wrap_future(self._thread.submit(self._next_turn, request))
            if await client_has_left(asked):
                self._undelivered = request, turn
        body = api.write_reply(_reply(turn, request), request)
        if not request.wants_stream:
            return httpx2.Response(200, json=body)
        return httpx2.Response(200, headers={"content-type": EVENT_STREAM}, text="".join(_events(api, body)))

    async def aclose(self) -> None:
        self._stop()
        self._thread.shutdown()


def _reply(turn: Turn, request: Request) -> Reply:
    """A program shortens its context by the usage, so it gets an estimate. No record keeps that."""
    written = estimate_tokens(turn.model_dump_json(include={"said", "calls"}))
    usage = Usage(input_tokens=request.size_bytes // BYTES_PER_TOKEN, output_tokens=written)
    return Reply(turn.said, calls=[_as_offered(asked, request.tools) for asked in turn.calls], usage=usage)


def _as_offered(asked: AskedCall, tools: list[Json]) -> ToolCall:
    """The request says whether a tool takes free text, and whether it is in a namespace."""
    offered: list[tuple[str | None, Json]] = [(None, tool) for tool in tools]
    offered += [(group.get("name"), tool) for group in tools for tool in group.get("tools") or ()]
    for namespace, tool in offered:
        name = tool.get("name")
        if name and asked.tool in (name, f"{namespace}.{name}", f"{namespace}__{name}"):
            return ToolCall(name, asked.arguments, "", tool.get("type") == "custom", namespace)
    return ToolCall(asked.tool, asked.arguments)


def _events(api: Api, body: Json) -> Iterator[str]:
    assert api.split
    for event in api.split(body):
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"
    if api is CHAT:
        yield "data: [DONE]\n\n"
