"""Serve HTTP to an agent's program, on a loopback port and under a secret path."""

import asyncio
import secrets
import socket
import threading
from collections.abc import Awaitable, Callable

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

_METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]


class LoopbackServer:
    """A Starlette server on a thread of its own. The model proxy and the tool server are built on it.

    They spend the user's money and run shell commands. So every address starts with a random secret, which
    neither a web page nor another user of the machine can guess.
    """

    def __init__(
        self,
        handle: Callable[[Request, str], Awaitable[Response]],
        not_found: Response,
        shutdown_s: int,
        on_stop: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """Open the port, which is served once `start` is called.

        If a request's path starts with the secret, `handle` is called with the request and the rest of the
        path. Any other request is answered with `not_found`.
        """
        self._handle = handle
        self._not_found = not_found
        self._on_stop = on_stop
        self._secret = secrets.token_hex(16)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._listener.getsockname()[1]
        config = uvicorn.Config(
            Starlette(routes=[Route("/{path:path}", self._dispatch, methods=_METHODS)]),
            log_config=None,
            log_level="critical",
            lifespan="off",
            ws="none",
            server_header=False,
            date_header=False,
            timeout_keep_alive=24 * 3600,  # A client may send on a connection just as it is closed.
            timeout_graceful_shutdown=shutdown_s,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def url(self, port: int | None = None) -> str:
        """Return the secret address. In a sandbox, `port` is the port that is forwarded to this server."""
        return f"http://127.0.0.1:{port or self.port}/{self._secret}"

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Give running requests `shutdown_s` seconds to finish, and close the port."""
        self._server.should_exit = True
        self._thread.join()
        self._listener.close()

    async def _serve(self) -> None:
        try:
            await self._server.serve([self._listener])
        finally:
            if self._on_stop:
                await self._on_stop()

    async def _dispatch(self, request: Request) -> Response:
        secret, _, rest = request.path_params["path"].partition("/")
        if not secrets.compare_digest(secret.encode(), self._secret.encode()):
            return self._not_found
        return await self._handle(request, f"/{rest}")


async def read_body(request: Request, max_bytes: int) -> bytes | None:
    """Return the request's body, or None as soon as it exceeds `max_bytes`."""
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > max_bytes:
            return None
    return bytes(body)
