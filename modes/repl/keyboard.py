"""Read the terminal as keys and pastes. Text that arrives in a burst is a paste, bracketed or not."""

import asyncio
import codecs
import os
import re
import termios
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"
ENTER, INTERRUPT, END_OF_INPUT = "\r", "\x03", "\x04"

QUIET_S = 0.02
# A tty hands over long input in pieces of 1,024 to 4,096 bytes, so after a full piece more is likely.
FULL_PIECE_BYTES, QUIET_AFTER_FULL_PIECE_S = 1000, 0.25
_NOT_TEXT = re.compile(r"\x1b\[[0-9;]*[~A-Za-z]|\x1bO[A-Z]|\x1b.?|[\x00-\x08\x0e-\x1f\x7f]", re.DOTALL)


class Stroke(NamedTuple):
    text: str
    pasted: bool = False


@contextmanager
def raw_terminal() -> Iterator[None]:
    """Raw for the REPL's whole life: in canonical mode, a line sent while code runs is cut at 4,095 bytes."""
    if not os.isatty(0):
        yield
        return
    saved, raw = termios.tcgetattr(0), termios.tcgetattr(0)
    raw[0] &= ~(termios.ICRNL | termios.INLCR | termios.IGNCR | termios.IXON | termios.IXOFF)
    raw[3] &= ~(termios.ICANON | termios.ECHO | termios.ISIG | termios.IEXTEN)
    raw[6][termios.VMIN], raw[6][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSANOW, raw)
    try:
        yield
    finally:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, saved)


class Keyboard:
    def __init__(self) -> None:
        self.strokes: deque[Stroke] = deque()
        self.bytes_read = 0
        self.ended = False
        self.on_strokes: Callable[[], None] = lambda: None
        self.on_interrupt: Callable[[], None] | None = None
        """While set, Ctrl-C calls it and drops what was typed ahead, as a terminal does."""
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unread = ""
        self._paste: list[str] | None = None
        self._burst: list[str] = []
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        try:
            self._loop.add_reader(0, self._read)
        except OSError:
            # A file cannot be waited for, and need not be. epoll and kqueue refuse it differently.
            while not self.ended:
                self._read()

    @property
    def idle(self) -> bool:
        """Whether all that has been read has also been taken."""
        return not (self.strokes or self._unread or self._burst or self._paste is not None)

    def _read(self) -> None:
        try:
            data = os.read(0, 1 << 16)
        except OSError:
            data = b""
        self.bytes_read += len(data)
        self._unread += self._decoder.decode(data)
        if self._timer:
            self._timer.cancel()
        if not data:
            self._loop.remove_reader(0)
            self.ended = True
            self._settle()
            return
        self._parse()
        if self._burst or self._unread:
            quiet = QUIET_AFTER_FULL_PIECE_S if len(data) >= FULL_PIECE_BYTES else QUIET_S
            self._timer = self._loop.call_later(quiet, self._settle)
        self.on_strokes()

    def _parse(self) -> None:
        while self._unread:
            if self._paste is not None:
                text, ended, rest = self._unread.partition(PASTE_END)
                if not ended:  # The end mark may be split between two reads.
                    text, rest = text[: -len(PASTE_END)], text[-len(PASTE_END) :]
                self._paste.append(text)
                self._unread = rest
                if not ended:
                    return
                self.strokes.append(Stroke(_plain_newlines("".join(self._paste)), pasted=True))
                self._paste = None
            elif not (key := _NOT_TEXT.search(self._unread)):
                self._take_text(self._unread)
                self._unread = ""
            elif len(rest := self._unread[key.start() :]) < len(PASTE_START) and PASTE_START.startswith(rest):
                return
            else:
                self._take_text(self._unread[: key.start()])
                self._end_burst()
                self._unread = self._unread[key.end() :]
                if key[0] == PASTE_START:
                    self._paste = []
                else:
                    self.press(key[0])

    def _take_text(self, text: str) -> None:
        if self._burst or len(text) > 100 or (len(text) > 1 and ("\n" in text or "\r" in text)):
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
        text = _plain_newlines("".join(self._burst))
        self._burst = []
        if body := text.removesuffix("\n"):
            self.strokes.append(Stroke(body, pasted=True))
        if text != body:
            self.strokes.append(Stroke(ENTER))

    def _settle(self) -> None:
        if self._paste is None:
            text, escape, rest = self._unread.partition("\x1b")
            self._unread = ""
            self._take_text(text)
            self._end_burst()
            if escape:
                self.strokes.append(Stroke(escape + rest))
        self.on_strokes()


def _plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
