"""The one-shot front end: read a program, run it in a fresh namespace, and exit."""

import os
import sys

from bimode.runtime import client, wire
from bimode.runtime.home import Home, Unavailable
from bimode.runtime.wire import Message

from .options import Options, WrongUsage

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
    home = Home()
    started = False
    for _attempt in range(3):  # Until the code has started, it is safe to try the next daemon.
        link = client.connect(home)
        try:
            link.send(request)
        except OSError:
            continue
        while reply := _next_message(link, request["timeout"] + SLACK_S):
            if "status" in reply:
                if "reason" in reply:
                    print(f"bimode-browser: {reply['reason']}", file=sys.stderr)
                return wire.EXIT_STATUS[reply["status"]]
            if reply["stream"]:
                stream = sys.stdout if reply["stream"] == 1 else sys.stderr
                stream.buffer.write(reply["text"].encode(errors="replace"))
                stream.flush()
            else:
                started = True
        link.close()
        if started:
            raise Unavailable(RUNTIME_LOST)
    raise Unavailable(f"The daemon keeps ending. Its log is {home.file('log')}.")


def _next_message(link: client.Client, timeout: float) -> Message | None:
    try:
        return link.receive(timeout)
    except (OSError, EOFError):
        return None
