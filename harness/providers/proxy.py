"""A model endpoint on loopback for one program. It adds the user's key, and meters each request."""

import asyncio
import re
import secrets
import socket
import threading
from collections.abc import AsyncIterator, Collection
from typing import Self
from urllib.parse import quote

import httpx2
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route as Path

from ..errors import warn_once
from .apis import api_at
from .meter import CLIENT_HAS_LEFT, LAST_REPLIES_S, Account, Meter, end_to_end
from .services import Route
from .upstream import Upstream

DUMMY_KEY = "bimode-adds-the-real-key"
MAX_REQUEST_BYTES = 128 * 2**20
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_NOT_FORWARDED = {"host", "connection", "keep-alive", "content-length", "transfer-encoding", "expect"}
_NOT_FORWARDED |= {"accept-encoding", "upgrade", "te", "proxy-authorization", "proxy-connection"}
_FREE_TO_GET = re.compile(r"/models(/[^/]+)?/?$")
_FREE_TO_POST = re.compile(r"(/messages/count_tokens|/responses/input_tokens|:countTokens)$")
_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]


class ModelProxy:
    """Use it in a `with`. `own_keys` are those that the program was given, which it may send as they are."""

    def __init__(
        self, route: Route, upstream: Upstream, account: Account, own_keys: Collection[str] = ()
    ) -> None:
        self.meter = Meter(upstream, account)
        self._route, self._own_keys = route, own_keys
        self._base_url = httpx2.URL(route.base_url.rstrip("/"))
        # It spends the user's money, so another user of this machine, or a web page, must not guess it.
        self._secret = secrets.token_hex(16)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._listener.getsockname()[1]
        app = Starlette(routes=[Path("/{path:path}", self._handle, methods=_METHODS)])
        config = uvicorn.Config(
            app,
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            server_header=False,
            date_header=False,
            timeout_keep_alive=24 * 3600,  # A client may send on a connection just as it is closed.
            timeout_graceful_shutdown=LAST_REPLIES_S,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def url(self, port: int | None = None) -> str:
        """It stands for the route's base URL. `port` is one that leads to the proxy's, as in a sandbox."""
        return f"http://127.0.0.1:{port or self.port}/{self._secret}{self._base_url.path.rstrip('/')}"

    def __enter__(self) -> Self:
        self.meter.warm_up()
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()

    async def _serve(self) -> None:
        try:
            await self._server.serve([self._listener])
        finally:
            await self.meter.aclose()

    async def _handle(self, request: Request) -> Response:
        secret, _, rest = request.path_params["path"].partition("/")
        path, below = f"/{rest}", without_version(self._base_url.path.rstrip("/"))
        is_below = f"{path}/".startswith(f"{below}/") and ".." not in path.split("/")
        if not (secrets.compare_digest(secret.encode(), self._secret.encode()) and is_below):
            return _error(404, "Use the address in BIMODE_BASE_URL.")
        body = bytearray()
        async for piece in request.stream():
            body += piece
            if len(body) > MAX_REQUEST_BYTES:
                return _error(413, f"A request may have at most {MAX_REQUEST_BYTES >> 20} MiB.")
        try:
            answer = await self.meter.handle_async_request(self._forwarded(request, path, bytes(body)))
        except Exception as error:
            if self.meter.stopped_by:
                return _error(400, "The episode is over.")
            return _error(502, self.meter.upstream.redact(f"The request was not answered: {error!r}"))
        if answer.status_code in (401, 403) and self._route.key and not _gets_the_key(request.method, path):
            warn_once(
                f"The model proxy cannot measure the agent's {request.method} {path}, and sent it with no "
                f"key. To allow it, pass {self._route.key_variable} with BIMODE_PASS_ENV."
            )
        response = StreamingResponse(_body_of(answer), answer.status_code)
        response.raw_headers = [(name.encode(), value.encode()) for name, value in end_to_end(answer.headers)]
        return response

    def _forwarded(self, request: Request, path: str, body: bytes) -> httpx2.Request:
        headers = httpx2.Headers(
            [pair for pair in request.headers.raw if pair[0].decode() not in _NOT_FORWARDED]
        )
        url = self._base_url.copy_with(path=quote(path, safe="/:@"), query=request.url.query.encode() or None)
        sent = [url.params.get("key", ""), *(headers.get(name, "") for name in _KEY_HEADERS)]
        has_its_own = any(value.removeprefix("Bearer ") in self._own_keys for value in sent if value)
        if self._route.key and not has_its_own and _gets_the_key(request.method, path):
            if "key" in url.params:
                url = url.copy_remove_param("key")
            for name in [name for name in _KEY_HEADERS if name in headers] or [
                self._route.service.key_header
            ]:
                headers[name] = f"Bearer {self._route.key}" if name == "authorization" else self._route.key
        extensions = {CLIENT_HAS_LEFT: request.is_disconnected}
        return httpx2.Request(request.method, url, headers=headers, content=body, extensions=extensions)


def without_version(base_url: str) -> str:
    """Anthropic's and Google's clients add the version to the path themselves."""
    return re.sub(r"/v1(beta)?$", "", base_url)


def _gets_the_key(method: str, path: str) -> bool:
    """Only what is measured or free does. The rest of an account, such as its files, is not the agent's."""
    is_free = (_FREE_TO_GET if method == "GET" else _FREE_TO_POST).search(path) and method in ("GET", "POST")
    return bool(api_at(method, path) or is_free)


async def _body_of(answer: httpx2.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in answer.aiter_bytes():
            yield chunk
    finally:
        await answer.aclose()


def _error(status: int, message: str) -> Response:
    return JSONResponse({"type": "error", "error": {"type": "bimode_proxy", "message": message}}, status)
