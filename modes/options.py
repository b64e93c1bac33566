"""The flags that every front end takes. Read by hand: importing argparse would slow each heredoc by half."""

from bimode.runtime import client, wire
from bimode.runtime.wire import Message


class WrongUsage(Exception):
    """The command line or its input is wrong. The message says how."""


class Options:
    def __init__(self, arguments: list[str]) -> None:
        self.timeout = wire.DEFAULT_TIMEOUT_S
        self.max_output = wire.DEFAULT_MAX_OUTPUT
        words = iter(arguments)
        for word in words:
            flag, has_value, value = word.partition("=")
            if flag == "--timeout":
                self.timeout = _number(flag, value if has_value else next(words, ""), 0.001, 86_400)
            elif flag == "--max-output":
                text = value if has_value else next(words, "")
                self.max_output = int(_number(flag, text, 100, wire.LARGEST_MAX_OUTPUT))
            elif word != "-":
                raise WrongUsage(f"Unexpected {word!r}. Code goes on stdin; see `bimode-browser --help`.")

    def request(self, front_end: str, language: str) -> Message:
        """All that a round needs but its code."""
        limits = {"timeout": self.timeout, "max_output": self.max_output}
        return {"op": "run", "front_end": front_end, "language": language, **limits, **client.caller()}


def _number(flag: str, text: str, least: float, most: float) -> float:
    try:
        number = float(text)
    except ValueError:
        number = least - 1
    if not least <= number <= most:
        raise WrongUsage(f"{flag} takes a number from {least:g} to {most:,}, not {text!r}.")
    return number
