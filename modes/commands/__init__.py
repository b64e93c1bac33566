"""Run single commands such as `bimode-browser click e12`, which do one browser action each.

A command is sent to the Python executor as a call to `actions.perform`, with its arguments as literals.
"""

import os

from .. import heredoc
from ..options import Options
from .grammar import parse

_SHELL_SAFE_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789@%+=:,./-_")


def _quote(word: str) -> str:
    """Quote a word for the shell. Importing `shlex` would make a command start slower than a heredoc."""
    if word and _SHELL_SAFE_CHARACTERS.issuperset(word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


def run(command: str, words: list[str]) -> int:
    if command == "commands":
        with open(os.path.join(os.path.dirname(__file__), "reference.md"), encoding="utf-8") as file:
            print(file.read(), end="")
        return 0
    parsed = parse(command, words)
    options = Options(parsed.limits)
    if "--timeout" in parsed.limits:
        parsed.flags["timeout"] = str(options.timeout)
    code = (
        f"from {__name__}.actions import perform\n"
        f"await perform(globals(), {command!r}, {parsed.target!a}, {parsed.values!a}, {parsed.flags!a})"
    )
    line = " ".join(map(_quote, [command, *words]))
    return heredoc.submit(options.request("command", "python") | {"code": code, "command": line})
