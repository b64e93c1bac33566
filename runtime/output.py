"""Limit the length of a stream of output by cutting out its middle, using bounded memory."""

from collections import deque
from collections.abc import Callable

from .wire import STDOUT

Sink = Callable[[int, str], None]
"""A function that receives output: the number of the stream (STDOUT or STDERR), and the text."""


class OutputCap:
    """Passes at most `limit` characters on to `sink`, half from the start and half from the end.

    The start is passed on as it is written. The end is held back until `finish` is called.
    """

    def __init__(self, limit: int, sink: Sink) -> None:
        self.total = 0
        self._sink = sink
        self._head_room = limit - limit // 2
        self._tail_room = limit // 2
        self._tail: deque[tuple[int, str]] = deque()
        self._tail_chars = 0
        self._cut_chars = 0

    def write(self, stream: int, text: str) -> None:
        self.total += len(text)
        head = text[: self._head_room]
        rest = text[self._head_room :]
        if head:
            self._head_room -= len(head)
            self._sink(stream, head)
        if rest:
            self._tail.append((stream, rest))
            self._tail_chars += len(rest)
        while self._tail_chars > self._tail_room:
            excess = self._tail_chars - self._tail_room
            oldest_stream, oldest = self._tail.popleft()
            dropped = min(excess, len(oldest))
            self._tail_chars -= dropped
            self._cut_chars += dropped
            if dropped < len(oldest):
                self._tail.appendleft((oldest_stream, oldest[dropped:]))

    def finish(self) -> None:
        """Pass on the end of the output, after a note of how many characters were cut, if any were."""
        if self._cut_chars:
            stream = self._tail[0][0] if self._tail else STDOUT
            self._sink(stream, f"\n[... {self._cut_chars:,} characters of output cut ...]\n")
        while self._tail:
            self._sink(*self._tail.popleft())
        self._tail_chars = 0
        self._cut_chars = 0
