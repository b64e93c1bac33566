"""Connect the REPL to the daemon, and decide when the code that has been entered is ready to run."""

import ast
import asyncio
import codeop
import warnings
from collections.abc import Callable
from contextlib import suppress

from bimode.runtime import client, wire
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.wire import Message

from ..heredoc import CODE_TOO_LONG, REPLY_MARGIN_S, RUNTIME_LOST
from ..options import WrongUsage


class ReplConnection:
    """The REPL's connection to the daemon.

    The REPL's variables last as long as this connection does. Unlike the heredoc's connection, it reads in
    the event loop, so background output appears at the prompt.
    """

    def __init__(self, request: Message) -> None:
        self.language: str = request["language"]
        self.on_output: Callable[[str], None] = lambda text: None
        self._request = request
        self._client: client.Client | None = None
        self._reply: asyncio.Future[Message | None] | None = None
        self._code_started = False
        self._variables_lost = False

    def open(self) -> None:
        """Check that the REPL can run code.

        Raises an error if there is no browser, or the REPL is not allowed.
        """
        reply = client.ask(Home(), self._request | {"op": "open"})
        if reply["status"] == "refused":
            raise WrongUsage(reply["reason"])

    def _ensure_connected(self) -> client.Client:
        if self._client is None:
            self._client = client.connect(Home())
            asyncio.get_running_loop().add_reader(self._client.fileno(), self._on_readable)
        return self._client

    def _disconnect(self) -> None:
        if self._client:
            asyncio.get_running_loop().remove_reader(self._client.fileno())
            self._client.close()
            self._client = None
            self._variables_lost = True
        if self._reply and not self._reply.done():
            self._reply.set_result(None)

    def _receive(self) -> Message | None:
        """Read one message from the daemon. Return it if it is a reply, and None if it was only output."""
        message = self._ensure_connected().receive(REPLY_MARGIN_S)
        if "status" in message:
            return message
        if message["stream"] == wire.CODE_STARTED:
            self._code_started = True
        else:
            self.on_output(message["text"])
        return None

    def _on_readable(self) -> None:
        try:
            message = self._receive()
            if message and self._reply and not self._reply.done():
                self._reply.set_result(message)
        except (OSError, EOFError):
            self._disconnect()

    async def run(self, code: str) -> None:
        if len(code.encode(errors="replace")) > wire.MAX_CODE_BYTES:
            self.on_output(f"[bimode] {CODE_TOO_LONG}\n")
            return
        self._code_started = False
        reply = None
        try:
            for _attempt in range(3):  # Until the code has started, it is safe to retry with a new daemon.
                reply = await self._submit(code)
                if reply or self._code_started:
                    break
        except Unavailable as error:
            reply = {"reason": str(error)}
        reason = reply.get("reason") if reply else RUNTIME_LOST
        if reason:
            self.on_output(f"[bimode] {reason}\n")

    async def _submit(self, code: str) -> Message | None:
        """Send the code, and return the daemon's final reply, or None if the connection is lost."""
        daemon = self._ensure_connected()
        if self._variables_lost:
            self.on_output("[bimode] The daemon has restarted, and this REPL's variables are lost.\n")
            self._variables_lost = False
        self._reply = asyncio.get_running_loop().create_future()
        try:
            daemon.send(self._request | {"code": code})
            return await asyncio.wait_for(self._reply, self._request["timeout"] + REPLY_MARGIN_S)
        except OSError:  # This includes TimeoutError.
            self._disconnect()
            return None

    def interrupt(self) -> None:
        if self._client:
            with suppress(OSError):
                self._client.send({"op": "interrupt"})

    def _query(self, op: str, text: str) -> object:
        """Send the daemon a request about `text` that runs no code, and block until its answer arrives."""
        try:
            self._ensure_connected().send(self._request | {"op": op, "text": text})
            reply = None
            while not reply:
                reply = self._receive()
            return reply.get("value")
        except (OSError, EOFError, Unavailable):
            self._disconnect()
            return None

    def complete(self, word: str) -> list[str]:
        names = self._query("complete", word)
        return names if isinstance(names, list) else []

    def is_ready_to_run(self, code: str, paste: str) -> bool:
        """Return whether Enter should run `code`, and not start a new line.

        `paste` is the text that was pasted just before Enter, or "" if the code ended in typing.
        """
        if len(code) > wire.MAX_CODE_BYTES:
            return True
        if not self._is_whole(code):
            if paste.strip():  # Pasted code was meant to be complete, so the journal records it as a failure.
                self._query("unfinished", code)
            return False
        if self.language != "python":
            return True
        # As at Python's own prompt, a block that is typed line by line goes on until a blank line.
        last_line = code.rpartition("\n")[2]
        is_typed_by_line = "\n" in code and "\n" not in paste
        is_indented = bool(last_line.strip()) and last_line[0] in " \t"
        return not (is_typed_by_line and is_indented and _ends_in_block(code))

    def _is_whole(self, code: str) -> bool:
        if self.language == "python":
            return _is_whole_python(code)
        return self._query("is_whole", code) is not False


def _ends_in_block(code: str) -> bool:
    """Return whether the last statement of some Python code is a compound one, such as `for` or `match`."""
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError):
        statements = ast.parse(code).body
        if statements:
            return hasattr(statements[-1], "body") or hasattr(statements[-1], "cases")
    return False


def _is_whole_python(code: str) -> bool:
    """Return whether Python code needs no further lines.

    Code with a real syntax error counts as whole, because running it is what shows the user the error.
    """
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
