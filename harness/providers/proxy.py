"""The model proxy: a local endpoint that adds the user's key to a program's requests and meters them."""

import re
from collections.abc import AsyncIterator, Collection
from typing import Self
from urllib.parse import quote

import httpx2
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

from ..errors import warn_once
from ..loopback_server import LoopbackServer, read_body
from .account import Account
from .apis import api_at
from .meter import LAST_REPLIES_S, Meter
from .services import Route
from .upstream import Upstream
from .wire import CLIENT_HAS_LEFT, end_to_end_headers

DUMMY_KEY = "bimode-adds-the-real-key"
MAX_REQUEST_BYTES = 128 * 2**20
_KEY_HEADERS = ("authorization", "x-api-key", "x-goog-api-key", "api-key")
_NOT_FORWARDED = {"host", "connection", "keep-alive", "content-length", "transfer-encoding", "expect"}
_NOT_FORWARDED |= {"accept-encoding", "upgrade", "te", "proxy-authorization", "proxy-connection"}
_FREE_TO_GET = re.compile(r"/models(/[^/]+)?/?$")
_FREE_TO_POST = re.compile(r"(/messages/count_tokens|/responses/input_tokens|:countTokens)$")


class ModelProxy:
    """The model proxy of one program, which runs for the duration of a `with` block.

    `own_keys` are keys that the program was given. A request that carries one is forwarded with that key.
    """

    def __init__(
        self, route: Route, upstream: Upstream, account: Account, own_keys: Collection[str] = ()
    ) -> None:
        self.meter = Meter(upstream, account)
        self._route = route
        self._own_keys = own_keys
        self._base_url = httpx2.URL(route.base_url.rstrip("/"))
        self._server = LoopbackServer(self._handle, _wrong_address(), LAST_REPLIES_S, self.meter.aclose)
        self.port = self._server.port

    def url(self, port: int | None = None) -> str:
        """Return the base URL for the program.

        In a sandbox, `port` is the port that is forwarded to the proxy.
        """
        return self._server.url(port) + self._base_url.path.rstrip("/")

    def __enter__(self) -> Self:
        self.meter.warm_up()
        self._server.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.stop()

    async def _handle(self, request: Request, path: str) -> Response:
        root = without_version(self._base_url.path.rstrip("/"))
        if not f"{path}/".startswith(f"{root}/") or ".." in path.split("/"):
            return _wrong_address()
        body = await read_body(request, MAX_REQUEST_BYTES)
        if body is None:
            return _error(413, f"A request may have at most {MAX_REQUEST_BYTES >> 20} MiB.")
        try:
            answer = await self.meter.handle_async_request(self._forwarded(request, path, body))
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
        response.raw_headers = [
            (name.encode(), value.encode()) for name, value in end_to_end_headers(answer.headers)
        ]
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
            headers_with_a_key = [name for name in _KEY_HEADERS if name in headers]
            for name in headers_with_a_key or [self._route.service.key_header]:
                headers[name] = f"Bearer {self._route.key}" if name == "authorization" else self._route.key
        extensions = {CLIENT_HAS_LEFT: request.is_disconnected}
        return httpx2.Request(request.method, url, headers=headers, content=body, extensions=extensions)


def without_version(base_url: str) -> str:
    """Remove a final `/v1` or `/v1beta`, which Anthropic's and Google's clients add by themselves."""
    return re.sub(r"/v1(beta)?$", "", base_url)


def _gets_the_key(method: str, path: str) -> bool:
    """Return whether the proxy adds the user's key to this request.

    Only requests that are metered or free get it, so the agent cannot use the rest of the account.
    """
    if method == "GET":
        return bool(_FREE_TO_GET.search(path))
    return method == "POST" and bool(api_at(method, path) or _FREE_TO_POST.search(path))


async def _body_of(answer: httpx2.Response) -> AsyncIterator[bytes]:
    try:
        async for chunk in answer.aiter_bytes():
            yield chunk
    finally:
        await answer.aclose()


def _error(status: int, message: str) -> Response:
    return JSONResponse({"type": "error", "error": {"type": "bimode_proxy", "message": message}}, status)


def _wrong_address() -> Response:
    return _error(404, "Use the address in BIMODE_BASE_URL.")
