"""Parse the HTTP requests and responses that pass through a meter. Malformed ones never raise."""

import json
from contextlib import suppress

import httpx2

from .apis import WireFormat
from .conversation import Json, Reply, Request
from .endings import failure

CLIENT_HAS_LEFT = "bimode.client_has_left"
"""The key of a request extension: a coroutine function that says whether the client has stopped waiting."""

EVENT_STREAM = "text/event-stream"

MALFORMED_DATA = (ValueError, LookupError, TypeError, AttributeError, RecursionError)

_HOP_BY_HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding", "content-encoding", "content-length"}


async def client_has_left(outgoing: httpx2.Request) -> bool:
    return CLIENT_HAS_LEFT in outgoing.extensions and bool(await outgoing.extensions[CLIENT_HAS_LEFT]())


def end_to_end_headers(headers: httpx2.Headers) -> list[tuple[str, str]]:
    """Return a response's headers, without those that only describe how its body was transferred to us."""
    return [(name, value) for name, value in headers.multi_items() if name not in _HOP_BY_HOP_HEADERS]


def read_request(api: WireFormat, outgoing: httpx2.Request) -> Request:
    """Parse a request.

    A malformed one gives an empty `Request`. It is still sent, so that the server can say what is wrong.
    """
    request, content = Request(), outgoing.content
    with suppress(*MALFORMED_DATA, httpx2.DecodingError):
        if encoding := outgoing.headers.get("content-encoding"):
            content = httpx2.Response(200, headers={"content-encoding": encoding}, content=content).content
        request = api.read_request(json.loads(content), outgoing.url.path)
    request.model = request.model if isinstance(request.model, str) else None
    request.size_bytes = len(content)
    return request


def is_stream(response: httpx2.Response, request: Request) -> bool:
    kind: str | None = response.headers.get("content-type")  # ChatGPT's server may state none.
    return request.wants_stream if kind is None else kind.lower().startswith(EVENT_STREAM)


def read_reply(api: WireFormat, response: httpx2.Response, request: Request) -> Reply:
    if not response.is_success:
        reply = failure(response.status_code, response.text or response.reason_phrase)
        with suppress(*MALFORMED_DATA):  # Some servers bill a request that has failed, and say so.
            reply.usage = api.read_reply(response.json()).usage
        return reply
    if is_stream(response, request):
        response.headers["content-type"] = EVENT_STREAM
        return read_streamed_reply(api, json_objects(list(httpx2.EventSource(response, max_event_size=None))))
    try:
        return api.read_reply(response.json())
    except MALFORMED_DATA:
        return Reply(ending="rejected", reason=f"its reply is not in the API's format: {response.text[:300]}")


def read_streamed_reply(api: WireFormat, events: list[Json]) -> Reply:
    with suppress(*MALFORMED_DATA):
        if api.join:
            return api.read_reply(api.join(events))
    return Reply(ending="rejected", reason=f"its stream is not in the API's format: {str(events[-1:])[:300]}")


def json_objects(events: list[httpx2.ServerSentEvent]) -> list[Json]:
    found = []
    for event in events:
        with suppress(ValueError, RecursionError):  # Such as `[DONE]`.
            found.append(json.loads(event.data))
    return [each for each in found if isinstance(each, dict)]


def network_failure(error: Exception) -> Reply:
    hung = isinstance(error, TimeoutError | httpx2.TimeoutException)
    return Reply(
        ending="outage", reason="no reply came in time" if hung else f"the connection failed: {error}"
    )
