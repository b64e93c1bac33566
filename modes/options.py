"""Parse the flags that every front end takes.

Importing argparse would make each heredoc half again as slow.
"""

from bimode.runtime import client, wire
from bimode.runtime.wire import Message


class WrongUsage(Exception):
    """The command line or its input is wrong. The message says how."""


class Options:
    """The values of --timeout and --max-output."""

    def __init__(self, arguments: list[str]) -> None:
        self.timeout = wire.DEFAULT_TIMEOUT_S
        self.max_output = wire.DEFAULT_MAX_OUTPUT
        words = iter(arguments)
        for word in words:
            flag, has_value, value = word.partition("=")
            if flag == "--timeout":
                text = value if has_value else next(words, "")
                self.timeout = _parse_number(flag, text, 0.001, 86_400)
            elif flag == "--max-output":
                text = value if has_value else next(words, "")
                self.max_output = int(_parse_number(flag, text, 100, wire.MAX_OUTPUT_CEILING))
            elif word != "-":
                raise WrongUsage(f"Unexpected {word!r}. Code goes on stdin; see `bimode-browser --help`.")

    def request(self, front_end: str, language: str) -> Message:
        """Return a request to run a round, complete except for its `code`."""
        limits = {"timeout": self.timeout, "max_output": self.max_output}
        return {"op": "run", "front_end": front_end, "language": language, **limits, **client.caller()}


def _parse_number(flag: str, text: str, minimum: float, maximum: float) -> float:
    try:
        number = float(text)
    except ValueError:
        number = None
    if number is None or not minimum <= number <= maximum:
        raise WrongUsage(f"{flag} takes a number from {minimum:g} to {maximum:,}, not {text!r}.")
    return number
