"""Offer an episode's tools to an agent program, as JSON over HTTP."""

import json
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Self

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from ..errors import CostCapReached, OutOfBudget
from ..loopback_server import LoopbackServer, read_body
from .active import ActiveEpisode
from .tool_client import MAX_REQUEST_BYTES

_SHUTDOWN_S = 1


class ToolServer:
    """The HTTP server for an episode's tools, which runs for the duration of a `with` block.

    GET lists the tools. POST with `{"name": ..., "arguments": ...}` calls one, and returns `{"output": ...}`.
    """

    def __init__(self, episode: ActiveEpisode, after_call: Callable[[], None] = lambda: None) -> None:
        """`after_call` runs after each tool call, before the output is sent.

        If it raises, the agent gets an error in place of the output, and so makes no further model request.
        """
        self.failure: Exception | None = None
        """The exception that a call raised. The thread that plays the episode raises it again."""
        self._episode = episode
        self._after_call = after_call
        self._server = LoopbackServer(self._handle, _wrong_address(), _SHUTDOWN_S)
        self.port = self._server.port
        self.url = self._server.url

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._episode.end_calls()
        self._server.stop()

    async def _handle(self, request: Request, path: str) -> Response:
        if path != "/":
            return _wrong_address()
        if request.method != "POST":
            return _json(HTTPStatus.OK, self._episode.tool_definitions())
        try:
            asked = json.loads(await _body_of(request))
            name, arguments, said = str(asked["name"]), asked.get("arguments", {}), asked.get("said") or ""
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            problem = f'Send JSON such as {{"name": "shell", "arguments": {{"command": "ls"}}}}: {error!r}'
            return _json(HTTPStatus.BAD_REQUEST, {"error": problem})
        return await run_in_threadpool(self._call, name, arguments, str(said))

    def _call(self, name: str, arguments: Any, said: str) -> Response:
        try:
            given = arguments if isinstance(arguments, dict | str) else json.dumps(arguments)
            call = self._episode.call(name, given, said=said)
            self._after_call()
        except Exception as error:
            self.failure = error
            is_over = isinstance(error, OutOfBudget | CostCapReached)
            status = HTTPStatus.GONE if is_over else HTTPStatus.INTERNAL_SERVER_ERROR
            return _json(status, {"error": f"The episode is over: {error}."})
        result = {
            "output": call.output,
            "malformed": call.malformed,
            "is_error": call.malformed or call.is_error,
            "images": [self._episode.images[image_id].model_dump() for image_id in call.images],
        }
        return _json(HTTPStatus.OK, result)


async def _body_of(request: Request) -> bytes:
    body = await read_body(request, MAX_REQUEST_BYTES)
    if body is None:
        raise ValueError(f"a call may have at most {MAX_REQUEST_BYTES:,} bytes")
    return body


def _wrong_address() -> Response:
    return _json(HTTPStatus.NOT_FOUND, {"error": "Use the address in BIMODE_TOOLS_URL."})


def _json(status: HTTPStatus, data: object) -> Response:
    """Build a JSON response.

    Starlette's JSONResponse would fail on a lone surrogate, which a page's text can hold.
    """
    return Response(json.dumps(data), status, media_type="application/json")
