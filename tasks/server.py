"""Serve one episode's site on loopback, and keep the server's own record of what reached it."""

import asyncio
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import uvicorn
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

QUIET_S = 0.2
"""A site is idle after this long without a request, so no page may wait longer before it sends one."""
IDLE_LIMIT_S = 5.0


@dataclass(frozen=True)
class Visit:
    """One request."""

    method: str
    path: str
    query: str
    from_browser: bool

    @classmethod
    def of(cls, scope: Scope) -> Self:
        headers = Headers(scope=scope)
        # Playwright's `page.request` sends the browser's user agent and cookies, but no Sec-Fetch headers.
        from_browser = "sec-fetch-site" in headers or "Chrome/" in headers.get("user-agent", "")
        return cls(scope["method"], scope["path"], scope["query_string"].decode("latin-1"), from_browser)


class Server:
    """An ASGI wrapper that logs visits and knows when the site is idle."""

    def __init__(self, app: ASGIApp, origin: str) -> None:
        self.origin = origin
        self.visits: list[Visit] = []
        self._app = app
        self._open_requests = 0
        self._changed = threading.Condition()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.visits.append(Visit.of(scope))
        # A stream stays open on an idle site.
        is_work = int(Headers(scope=scope).get("accept") != "text/event-stream")
        self._count(+is_work)
        try:
            await self._app(scope, receive, send)
        finally:
            self._count(-is_work)

    def _count(self, step: int) -> None:
        with self._changed:
            self._open_requests += step
            self._changed.notify_all()

    def wait_idle(self) -> None:
        deadline = time.monotonic() + IDLE_LIMIT_S
        with self._changed:
            while (self._changed.wait(QUIET_S) or self._open_requests) and time.monotonic() < deadline:
                pass

    def bypassed_browser(self) -> bool:
        return any(not visit.from_browser for visit in self.visits)


class _Uvicorn(uvicorn.Server):
    """Stops at once; the stock server polls and pauses for 0.2 s an episode."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = threading.Event()

    async def main_loop(self) -> None:
        await asyncio.to_thread(self.stop.wait)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.abort()


@contextmanager
def serve(app: ASGIApp) -> Iterator[Server]:
    """Serve `app` on a free port, in a thread, until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Accepted sockets inherit this. Without it a response in two writes waits 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = Server(app, f"http://127.0.0.1:{listener.getsockname()[1]}")
        config = uvicorn.Config(
            server, interface="asgi3", lifespan="off", ws="none", log_config=None, log_level="critical"
        )
        runner = _Uvicorn(config)
        thread = threading.Thread(target=runner.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            runner.stop.set()
            thread.join(5)
