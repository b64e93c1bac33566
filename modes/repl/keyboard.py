"""Read the terminal's input and split it into key presses and pastes.

Text counts as a paste if the terminal marks it as one (a bracketed paste), or if it arrives in a burst.
"""

import asyncio
import codecs
import os
import re
import termios
import tty
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

PASTE_START = "\x1b[200~"
PASTE_END = "\x1b[201~"
ENTER = "\r"
INTERRUPT = "\x03"
END_OF_INPUT = "\x04"

QUIET_S = 0.02
"""A burst of input is over when nothing more has arrived for this long."""
# A tty delivers long input in pieces of 1,024 to 4,096 bytes, so after a full piece more is likely to come.
FULL_PIECE_BYTES = 1000
QUIET_AFTER_FULL_PIECE_S = 0.25
_CONTROL_KEY = re.compile(r"\x1b\[[0-9;]*[~A-Za-z]|\x1bO[A-Z]|\x1b.?|[\x00-\x08\x0e-\x1f\x7f]", re.DOTALL)


class Stroke(NamedTuple):
    """One unit of input: a single key, or the whole text of a paste."""

    text: str
    pasted: bool = False


@contextmanager
def raw_terminal() -> Iterator[None]:
    """Put the terminal in raw mode for the duration of a `with` block.

    The REPL stays in raw mode even while code runs, because canonical mode would cut off a line that is sent
    in the meantime at 4,095 bytes.
    """
    if not os.isatty(0):
        yield
        return
    saved = termios.tcgetattr(0)
    raw = termios.tcgetattr(0)
    raw[tty.IFLAG] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON | termios.IXOFF)
    raw[tty.LFLAG] &= ~(termios.ICANON | termios.ECHO | termios.ISIG | termios.IEXTEN)
    raw[tty.CC][termios.VMIN] = 1
    raw[tty.CC][termios.VTIME] = 0
    termios.tcsetattr(0, termios.TCSANOW, raw)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, saved)


class Keyboard:
    """Reads stdin in the event loop, queues what it reads in `strokes`, and then calls `on_strokes`."""

    def __init__(self) -> None:
        self.strokes: deque[Stroke] = deque()
        self.bytes_read = 0
        self.ended = False
        self.on_strokes: Callable[[], None] = lambda: None
        self.on_interrupt: Callable[[], None] | None = None
        """If this is set, Ctrl-C calls it and discards any input that is queued, as a terminal does."""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unparsed = ""
        self._paste: list[str] | None = None
        """The pieces of a bracketed paste that has not ended yet, or None outside one."""
        self._burst: list[str] = []
        """The pieces of a burst of text that has not ended yet."""
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        try:
            self._loop.add_reader(0, self._read)
        except OSError:
            # Stdin is a regular file, which cannot be polled but can be read to its end at once. epoll and
            # kqueue refuse it with different errors.
            while not self.ended:
                self._read()

    @property
    def idle(self) -> bool:
        """True if the editor has consumed all the input that has been read."""
        return not (self.strokes or self._unparsed or self._burst or self._paste is not None)

    def _read(self) -> None:
        try:
            data = os.read(0, 1 << 16)
        except OSError:
            data = b""
        self.bytes_read += len(data)
        self._unparsed += self._decoder.decode(data)
        if self._timer:
            self._timer.cancel()
        if not data:
            self._loop.remove_reader(0)
            self.ended = True
            self._flush()
            return
        self._parse()
        if self._burst or self._unparsed:
            quiet = QUIET_AFTER_FULL_PIECE_S if len(data) >= FULL_PIECE_BYTES else QUIET_S
            self._timer = self._loop.call_later(quiet, self._flush)
        self.on_strokes()

    def _parse(self) -> None:
        """Turn the input into strokes. An ending that may be half a paste marker stays in `_unparsed`."""
        while self._unparsed:
            if self._paste is not None:
                text, end_marker, rest = self._unparsed.partition(PASTE_END)
                if not end_marker:  # The marker may be split between two reads, so hold back its length.
                    self._paste.append(text[: -len(PASTE_END)])
                    self._unparsed = text[-len(PASTE_END) :]
                    return
                self.strokes.append(Stroke(_normalise_newlines("".join([*self._paste, text])), pasted=True))
                self._paste = None
                self._unparsed = rest
                continue

            key = _CONTROL_KEY.search(self._unparsed)
            if not key:
                self._take_text(self._unparsed)
                self._unparsed = ""
                return
            from_key = self._unparsed[key.start() :]
            if len(from_key) < len(PASTE_START) and PASTE_START.startswith(from_key):
                return
            self._take_text(self._unparsed[: key.start()])
            self._end_burst()
            self._unparsed = self._unparsed[key.end() :]
            if key[0] == PASTE_START:
                self._paste = []
            else:
                self.press(key[0])

    def _take_text(self, text: str) -> None:
        """Queue text as single keys, or add it to the burst if it arrived faster than a person types."""
        has_line_break = len(text) > 1 and ("\n" in text or "\r" in text)
        if self._burst or len(text) > 100 or has_line_break:
            self._burst.append(text)
        else:
            self.strokes.extend(Stroke(ENTER if key == "\n" else key) for key in text)

    def press(self, key: str) -> None:
        if key == INTERRUPT and self.on_interrupt:
            self.strokes.clear()
            self.on_interrupt()
        else:
            self.strokes.append(Stroke(key))

    def _end_burst(self) -> None:
        """Queue the burst as one paste. A newline at its end counts as a press of Enter."""
        text = _normalise_newlines("".join(self._burst))
        self._burst = []
        if body := text.removesuffix("\n"):
            self.strokes.append(Stroke(body, pasted=True))
        if text != body:
            self.strokes.append(Stroke(ENTER))

    def _flush(self) -> None:
        """Queue the input that was held back in case more followed, now that nothing has."""
        if self._paste is None:
            text, escape, rest = self._unparsed.partition("\x1b")
            self._unparsed = ""
            self._take_text(text)
            self._end_burst()
            if escape:
                self.strokes.append(Stroke(escape + rest))
        self.on_strokes()


def _normalise_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
