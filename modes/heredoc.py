"""Implement the heredoc front end: read a program from stdin, run it in a new namespace, and exit."""

import os
import sys

from bimode.runtime import client, wire
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.wire import Message

from .options import Options, WrongUsage

TYPE_CHECKING = False  # Importing `typing` would slow down every call.
if TYPE_CHECKING:
    from bimode.runtime.output import Sink

REPLY_MARGIN_S = 90.0
"""How long past the code's own timeout a client waits for the daemon. This allows for a cold start."""
CODE_TOO_LONG = f"The code is longer than {wire.MAX_CODE_BYTES:,} bytes. Put data in a file and read it."
RUNTIME_LOST = "The browser or its daemon ended while the code ran. The next call restarts it."


def run(language: str, options: Options) -> int:
    if os.isatty(0):
        print("Reading code until Ctrl-D. For a prompt, use `bimode-browser repl`.", file=sys.stderr)
    data = sys.stdin.buffer.read(wire.MAX_CODE_BYTES + 1)
    if len(data) > wire.MAX_CODE_BYTES:
        raise WrongUsage(CODE_TOO_LONG)
    has_utf16_mark = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        code = data.decode("utf-16" if has_utf16_mark else "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WrongUsage(f"Line {line} of the code is not UTF-8. Save it as UTF-8.") from None
    return submit(options.request("heredoc", language) | {"code": code.removeprefix("\ufeff")})


def submit(request: Message) -> int:
    """Run one round, copy its output to this process's stdout and stderr, and return the exit status."""
    reply = BlockingConnection(Home()).run(request, _write_output)
    if "reason" in reply:
        print(f"bimode-browser: {reply['reason']}", file=sys.stderr)
    return wire.EXIT_STATUS[reply["status"]]


def _write_output(number: int, text: str) -> None:
    stream = sys.stdout if number == wire.STDOUT else sys.stderr
    stream.buffer.write(text.encode(errors="replace"))
    stream.flush()


class BlockingConnection:
    """A connection to the daemon that runs rounds of code, and blocks until each has ended.

    The variables last as long as the connection: one round for a heredoc, and many for the code tool.
    """

    def __init__(self, home: Home, env: dict[str, str] | None = None) -> None:
        self._home = home
        self._env = env
        self._client: client.Client | None = None
        self._rounds_run = 0

    def run(self, request: Message, sink: "Sink") -> Message:
        """Run one round, pass its output to `sink`, and return the daemon's final reply.

        Raises Unavailable if the daemon dies while the code runs, or keeps dying before it starts.
        """
        started = False
        for _attempt in range(3):  # Until the code has started, it is safe to retry with a new daemon.
            if self._client is None and self._rounds_run:
                sink(wire.STDERR, "[bimode] The daemon has restarted, and the variables are lost.\n")
                self._rounds_run = 0
            daemon = self._client or client.connect(self._home, self._env)
            self._client = daemon
            self._send(request)
            while reply := _next_message(daemon, request["timeout"] + REPLY_MARGIN_S):
                if "status" in reply:
                    self._rounds_run += 1
                    return reply
                if reply["stream"] == wire.CODE_STARTED:
                    started = True
                else:
                    sink(reply["stream"], reply["text"])
            self.close()
            if started:
                raise Unavailable(RUNTIME_LOST)
        raise Unavailable(f"The daemon keeps ending. Its log is {self._home.file('log')}.")

    def _send(self, message: Message) -> None:
        try:
            if daemon := self._client:
                daemon.send(message)
        except OSError:  # `run` notices the lost connection when it waits for the reply.
            pass

    def interrupt(self) -> None:
        self._send({"op": "interrupt"})

    def close(self) -> None:
        """Close the connection, and interrupt the round if one is running."""
        self.interrupt()
        daemon = self._client
        self._client = None
        if daemon:
            daemon.close()


def _next_message(daemon: client.Client, timeout: float) -> Message | None:
    try:
        return daemon.receive(timeout)
    except (OSError, EOFError):
        return None
