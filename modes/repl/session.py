"""The REPL's connection to the daemon. Its namespace lives as long as this does."""

import ast
import asyncio
import codeop
import warnings
from collections.abc import Callable
from contextlib import suppress

from bimode.runtime import client, wire
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.wire import Message

from ..heredoc import RUNTIME_LOST, SLACK_S, TOO_LONG
from ..options import WrongUsage


class Session:
    def __init__(self, request: Message) -> None:
        self.language: str = request["language"]
        self.on_output: Callable[[str], None] = lambda text: None
        self._request = request
        self._link: client.Client | None = None
        self._reply: asyncio.Future[Message | None] | None = None
        self._started = False
        self._lost = False

    def open(self) -> None:
        """Fails at once if there is no browser, or if this front end is not allowed."""
        reply = client.ask(Home(), self._request | {"op": "open"})
        if reply["status"] == "refused":
            raise WrongUsage(reply["reason"])

    def _connected(self) -> client.Client:
        if self._link is None:
            self._link = client.connect(Home())
            asyncio.get_running_loop().add_reader(self._link.fileno(), self._on_readable)
        return self._link

    def _disconnect(self) -> None:
        if self._link:
            asyncio.get_running_loop().remove_reader(self._link.fileno())
            self._link.close()
            self._link, self._lost = None, True
        if self._reply and not self._reply.done():
            self._reply.set_result(None)

    def _receive(self) -> Message | None:
        """Take one message, and return it unless it is output."""
        message = self._connected().receive(SLACK_S)
        if "status" in message:
            return message
        if message["stream"]:
            self.on_output(message["text"])
        else:
            self._started = True
        return None

    def _on_readable(self) -> None:
        try:
            if (message := self._receive()) and self._reply and not self._reply.done():
                self._reply.set_result(message)
        except (OSError, EOFError):
            self._disconnect()

    async def run(self, code: str) -> None:
        if len(code.encode(errors="replace")) > wire.MAX_CODE_BYTES:
            self.on_output(f"[bimode] {TOO_LONG}\n")
            return
        self._started, reply = False, None
        try:
            for _attempt in range(3):  # Until the code has started, it is safe to try the next daemon.
                if (reply := await self._submit(code)) or self._started:
                    break
        except Unavailable as error:
            reply = {"reason": str(error)}
        if reason := (reply or {"reason": RUNTIME_LOST}).get("reason"):
            self.on_output(f"[bimode] {reason}\n")

    async def _submit(self, code: str) -> Message | None:
        link = self._connected()
        if self._lost:
            self.on_output("[bimode] The daemon has restarted, and this REPL's variables are lost.\n")
            self._lost = False
        self._reply = asyncio.get_running_loop().create_future()
        try:
            link.send(self._request | {"code": code})
            return await asyncio.wait_for(self._reply, self._request["timeout"] + SLACK_S)
        except OSError:  # TimeoutError is one.
            self._disconnect()
            return None

    def interrupt(self) -> None:
        if self._link:
            with suppress(OSError):
                self._link.send({"op": "interrupt"})

    def _query(self, op: str, text: str) -> object:
        try:
            self._connected().send(self._request | {"op": op, "text": text})
            while not (reply := self._receive()):
                pass
            return reply.get("value")
        except (OSError, EOFError, Unavailable):
            self._disconnect()
            return None

    def complete(self, word: str) -> list[str]:
        names = self._query("complete", word)
        return names if isinstance(names, list) else []

    def is_ready_to_run(self, code: str, paste: str) -> bool:
        """Whether Enter runs `code`, which ends in `paste` if it did not end in typing."""
        if len(code) > wire.MAX_CODE_BYTES:
            return True
        if not self._is_whole(code):
            if paste.strip():  # It was sent as a program, and not typed as the first of several lines.
                self._query("unfinished", code)
            return False
        last_line = code.rpartition("\n")[2]
        line_by_line = "\n" in code and "\n" not in paste
        is_indented = bool(last_line.strip()) and last_line[0] in " \t"
        # As at Python's own prompt, a typed block goes on until a blank line.
        return not (self.language == "python" and line_by_line and is_indented and _ends_in_block(code))

    def _is_whole(self, code: str) -> bool:
        if self.language == "python":
            return _is_whole_python(code)
        return self._query("is_whole", code) is not False


def _ends_in_block(code: str) -> bool:
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError):
        return any(hasattr(last, "body") or hasattr(last, "cases") for last in ast.parse(code).body[-1:])
    return False


def _is_whole_python(code: str) -> bool:
    """Code with a syntax error is whole: running it is what shows the error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            ast.parse(code)
        except SyntaxError:
            compiler = codeop.CommandCompiler()
            compiler.compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
            with suppress(SyntaxError, ValueError, OverflowError):
                return compiler(code, symbol="exec") is not None
        except (ValueError, RecursionError, MemoryError):
            pass
    return True
