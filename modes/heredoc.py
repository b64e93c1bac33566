"""The one-shot front end: read a program, run it in a fresh namespace, and exit."""

import os
import sys

from bimode.runtime import client, wire
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.wire import Message

from .options import Options, WrongUsage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bimode.runtime.output import Sink

SLACK_S = 90.0
"""How long past the code's own timeout the daemon may be silent, a cold start included."""
TOO_LONG = f"The code is longer than {wire.MAX_CODE_BYTES:,} bytes. Put data in a file and read it."
RUNTIME_LOST = "The browser or its daemon ended while the code ran. The next call restarts it."


def run(language: str, options: Options) -> int:
    if os.isatty(0):
        print("Reading code until Ctrl-D. For a prompt, use `bimode-browser repl`.", file=sys.stderr)
    data = sys.stdin.buffer.read(wire.MAX_CODE_BYTES + 1)
    if len(data) > wire.MAX_CODE_BYTES:
        raise WrongUsage(TOO_LONG)
    try:
        code = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise WrongUsage(f"Line {line} of the code is not UTF-8. Save it as UTF-8.") from None
    return submit(options.request("heredoc", language) | {"code": code.removeprefix("\ufeff")})


def submit(request: Message) -> int:
    """Run one round, copy its output to ours, and return the exit status."""
    reply = Connection(Home()).run(request, _copy)
    if "reason" in reply:
        print(f"bimode-browser: {reply['reason']}", file=sys.stderr)
    return wire.EXIT_STATUS[reply["status"]]


def _copy(number: int, text: str) -> None:
    stream = sys.stdout if number == 1 else sys.stderr
    stream.buffer.write(text.encode(errors="replace"))
    stream.flush()


class Connection:
    """A namespace lives as long as its connection: one round for a heredoc, and many for the code tool."""

    def __init__(self, home: Home, env: dict[str, str] | None = None) -> None:
        self._home, self._env = home, env
        self._link: client.Client | None = None
        self._runs = 0

    def run(self, request: Message, sink: "Sink") -> Message:
        """Returns the daemon's last reply. Raises Unavailable if there is none."""
        started = False
        for _attempt in range(3):  # Until the code has started, it is safe to try the next daemon.
            if self._link is None and self._runs:
                sink(2, "[bimode] The daemon has restarted, and the variables are lost.\n")
                self._runs = 0
            link = self._link = self._link or client.connect(self._home, self._env)
            self._send(request)
            while reply := _next_message(link, request["timeout"] + SLACK_S):
                if "status" in reply:
                    self._runs += 1
                    return reply
                if reply["stream"]:
                    sink(reply["stream"], reply["text"])
                else:
                    started = True
            self.close()
            if started:
                raise Unavailable(RUNTIME_LOST)
        raise Unavailable(f"The daemon keeps ending. Its log is {self._home.file('log')}.")

    def _send(self, message: Message) -> None:
        try:
            if link := self._link:
                link.send(message)
        except OSError:  # The reply that never comes tells of it.
            pass

    def interrupt(self) -> None:
        self._send({"op": "interrupt"})

    def close(self) -> None:
        """During a round, this interrupts it."""
        self.interrupt()
        link, self._link = self._link, None
        if link:
            link.close()


def _next_message(link: client.Client, timeout: float) -> Message | None:
    try:
        return link.receive(timeout)
    except (OSError, EOFError):
        return None
