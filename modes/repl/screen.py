"""Write the REPL's output, with marks that let a program tell the code's output from echo and redraws.

A program that drives the REPL passes a secret in BIMODE_REPL_MARK, and every mark contains that secret. The
REPL hides it from the code, so no output can imitate a mark. A mark is an OSC escape sequence, which a real
terminal ignores. The marks are:

    out, end           around a piece of output
    ready;N            N bytes of input have been dealt with, and the prompt is empty
    more;N             the same, but the code so far is unfinished
"""

import os
import sys

MARK_VARIABLE = "BIMODE_REPL_MARK"
PROMPT = ">>> "
MORE_PROMPT = "... "
MARK_END = "\x07"


def mark_start(secret: str) -> str:
    return f"\x1b]bimode;{secret};"


class ReplScreen:
    def __init__(self) -> None:
        self._secret = os.environ.pop(MARK_VARIABLE, None)
        self._mid_line = False

    def _mark(self, word: str) -> str:
        return f"{mark_start(self._secret)}{word}{MARK_END}" if self._secret else ""

    def echo(self, text: str) -> None:
        """Write text that is not the code's output, such as a prompt."""
        sys.stdout.buffer.write(text.encode(errors="replace"))
        sys.stdout.flush()

    def output(self, text: str) -> None:
        """Write the code's output, between the marks `out` and `end`."""
        if text:
            self.echo(self._mark("out") + text + self._mark("end"))
            self._mid_line = not text.endswith("\n")

    def end_line(self) -> None:
        if self._mid_line:
            self.echo("\n")
            self._mid_line = False

    def mark_waiting(self, bytes_read: int, more: bool) -> None:
        """Write the mark that says the REPL awaits input. `more` means that the code is unfinished."""
        state = "more" if more else "ready"
        self.echo(self._mark(f"{state};{bytes_read}"))
