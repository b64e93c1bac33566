"""The server that WebArena-Infinity's `docs/environment-protocol.md` asks of an application.

The page holds the state, and sends all of it after each change. A verifier reads the last copy.
"""

import asyncio
import json
from collections.abc import AsyncIterator
from itertools import count
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

SERVED_FOLDERS = ("js", "css")
"""With index.html, these are the application. Beside them lie its tasks, verifiers and solutions."""


class Contract:
    def __init__(self, folder: Path) -> None:
        self.state: bytes | None = None
        self._seed: bytes | None = None
        self._arrivals, self._newest = count(1), 0
        self._listeners: set[asyncio.Queue[str]] = set()
        self._page = folder / "index.html"
        routes: list[BaseRoute] = [
            Route("/", self._index),
            Route("/index.html", self._index),
            Route("/api/state", self._read),
            Route("/api/state", self._write, methods=["PUT"]),
            Route("/api/reset", self._reset, methods=["POST"]),
            Route("/api/events", self._events),
        ]
        served = [name for name in SERVED_FOLDERS if (folder / name).is_dir()]
        routes += [Mount(f"/{name}", StaticFiles(directory=folder / name)) for name in served]
        self.app = Starlette(routes=routes)

    async def _index(self, request: Request) -> Response:
        return FileResponse(self._page)

    async def _read(self, request: Request) -> Response:
        if self.state is None:
            return JSONResponse({"error": "No page has sent its state yet."}, 404)
        return Response(self.state, media_type="application/json")

    async def _write(self, request: Request) -> Response:
        # A page sends without waiting, on several connections, so an earlier state may finish later.
        arrival, state = next(self._arrivals), await request.body()
        try:
            json.loads(state)
        except (ValueError, RecursionError):
            return JSONResponse({"error": "The state is not JSON."}, 400)
        if arrival > self._newest:
            self.state, self._seed, self._newest = state, self._seed or state, arrival
        return JSONResponse({"status": "ok"})

    async def _reset(self, request: Request) -> Response:
        self.state = self._seed
        for listener in self._listeners:
            listener.put_nowait("reset")
        return JSONResponse({"status": "ok"})

    async def _events(self, request: Request) -> Response:
        async def stream() -> AsyncIterator[str]:
            self._listeners.add(messages := asyncio.Queue[str]())
            try:
                yield ": open\n\n"
                while True:
                    yield f"data: {await messages.get()}\n\n"
            finally:
                self._listeners.remove(messages)

        return StreamingResponse(stream(), media_type="text/event-stream")
