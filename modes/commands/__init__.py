"""One command a step. Each is sent to the Python executor as a call, with its arguments as data."""

import os

from .. import heredoc
from ..options import Options
from .grammar import parse

_PLAIN = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./-_")


def _quote(word: str) -> str:
    """As `shlex.quote` does, whose import would make a command slower to start than a heredoc."""
    return word if word and _PLAIN.issuperset(word) else "'" + word.replace("'", "'\\''") + "'"


def run(command: str, words: list[str]) -> int:
    if command == "commands":
        with open(os.path.join(os.path.dirname(__file__), "reference.md"), encoding="utf-8") as file:
            print(file.read(), end="")
        return 0
    step = parse(command, words)
    options = Options(step.limits)
    if "--timeout" in step.limits:
        step.flags["timeout"] = str(options.timeout)
    code = (
        f"from {__name__}.actions import perform\n"
        f"await perform(globals(), {command!r}, {step.target!a}, {step.values!a}, {step.flags!a})"
    )
    line = " ".join(map(_quote, [command, *words]))
    return heredoc.submit(options.request("command", "python") | {"code": code, "command": line})
