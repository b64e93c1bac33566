"""Cap a stream of text in bounded memory: the head passes at once, and the tail when it ends."""

from collections import deque
from collections.abc import Callable

STDOUT, STDERR = 1, 2

Sink = Callable[[int, str], None]


class Cap:
    def __init__(self, limit: int, sink: Sink) -> None:
        self.total = 0
        self._sink = sink
        self._head_room = limit - limit // 2
        self._tail_room = limit // 2
        self._tail: deque[tuple[int, str]] = deque()
        self._held = 0
        self._cut = 0

    def write(self, stream: int, text: str) -> None:
        self.total += len(text)
        head, rest = text[: self._head_room], text[self._head_room :]
        if head:
            self._head_room -= len(head)
            self._sink(stream, head)
        if rest:
            self._tail.append((stream, rest))
            self._held += len(rest)
        while (excess := self._held - self._tail_room) > 0:
            oldest_stream, oldest = self._tail.popleft()
            dropped = min(excess, len(oldest))
            self._held -= dropped
            self._cut += dropped
            if dropped < len(oldest):
                self._tail.appendleft((oldest_stream, oldest[dropped:]))

    def finish(self) -> None:
        if self._cut:
            stream = self._tail[0][0] if self._tail else STDOUT
            self._sink(stream, f"\n[... {self._cut:,} characters of output cut ...]\n")
        while self._tail:
            self._sink(*self._tail.popleft())
        self._held = self._cut = 0
