"""Offer an episode's tools to another process, as JSON over HTTP on loopback."""

import json
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from ..errors import CostCapReached, OutOfBudget
from .running import RunningEpisode
from .tool_client import MAX_REQUEST_BYTES


class ToolServer(ThreadingHTTPServer):
    """GET lists the tools. POST `{"name": ..., "arguments": ...}` calls one, and gives `{"output": ...}`."""

    def __init__(self, episode: RunningEpisode, after_call: Callable[[], None] = lambda: None) -> None:
        """The agent gets no output if `after_call` raises, and so has nothing to ask its model about."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.episode, self.after_call = episode, after_call
        # It runs shell commands, so another user of this machine, or a web page, must not guess the address.
        self.secret = secrets.token_hex(16)
        self.failure: Exception | None = None
        """What a call raised, for the thread that plays the episode to raise in turn."""

    def url(self, port: int | None = None) -> str:
        """`port` is one that leads to this server's, as in a sandbox."""
        return f"http://127.0.0.1:{port or self.server_port}/{self.secret}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.episode.end_calls()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ToolServer

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        if self._admitted():
            self._send(HTTPStatus.OK, self.server.episode.tool_definitions())

    def do_POST(self) -> None:
        if not self._admitted():
            return None
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= MAX_REQUEST_BYTES:
                raise ValueError(f"a call may have at most {MAX_REQUEST_BYTES:,} bytes")
            asked = json.loads(self.rfile.read(length))
            name, arguments, said = str(asked["name"]), asked.get("arguments", {}), asked.get("said") or ""
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            problem = f'Send JSON such as {{"name": "shell", "arguments": {{"command": "ls"}}}}: {error!r}'
            return self._send(HTTPStatus.BAD_REQUEST, {"error": problem})
        try:
            given = arguments if isinstance(arguments, dict | str) else json.dumps(arguments)
            call = self.server.episode.call(name, given, said=str(said))
            self.server.after_call()
        except Exception as error:
            self.server.failure = error
            is_over = isinstance(error, OutOfBudget | CostCapReached)
            status = HTTPStatus.GONE if is_over else HTTPStatus.INTERNAL_SERVER_ERROR
            return self._send(status, {"error": f"The episode is over: {error}."})
        shown = [self.server.episode.images[name].model_dump() for name in call.images]
        is_error = call.malformed or call.is_error
        result = {"output": call.output, "malformed": call.malformed, "is_error": is_error, "images": shown}
        return self._send(HTTPStatus.OK, result)

    def _admitted(self) -> bool:
        admitted = secrets.compare_digest(self.path.encode(), f"/{self.server.secret}".encode())
        if not admitted:
            self._send(HTTPStatus.NOT_FOUND, {"error": "Use the address in BIMODE_TOOLS_URL."})
        return admitted

    def _send(self, status: HTTPStatus, data: object) -> None:
        body = json.dumps(data).encode()
        with suppress(ConnectionError):  # The agent may have been stopped during the call.
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
