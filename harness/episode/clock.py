"""The episode's clock, which makes every time measurement. timing.py splits the result into parts."""

import bisect
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from bimode.runtime.journal import JournalEntry

from ..record import Call, Round
from ..timing import Span, call_spans, covered_s, overlap_s


class Clock:
    """Measures the time from the brief to the answer.

    Entering a `with` block restarts it, so that an agent can leave out its own set-up. Points in time
    (`at_s`) follow the wall clock, like the runtime's journal and other agents' logs. Durations exclude
    bimode's own bookkeeping, except while the agent's code is running.
    """

    def __init__(self, read_journal: Callable[[], Sequence[JournalEntry]]) -> None:
        self._read_journal = read_journal
        self._measures_thinking = True
        self._leaving_out = threading.Lock()
        self._thinking_s: float | None = None
        self.__enter__()

    def __enter__(self) -> None:
        self.began = time.time()
        self._ended: float | None = None
        self._left_out_s = self._last_call_end_s = 0.0
        self._left_out: list[Span] = []

    def __exit__(self, *exception: object) -> None:
        self._ended = self._ended or time.time()

    def _at_s(self) -> float:
        return (self._ended or time.time()) - self.began

    def elapsed_s(self) -> float:
        return self._at_s() - self._left_out_s

    def leave_out(self, since: float, until: float, busy: Sequence[Span] = ()) -> None:
        """Take a period off the clock, except for the parts in which code ran or the agent was `busy`."""
        until = min(until, self._ended or until)
        running = [(entry.start, entry.end or until) for entry in self._read_journal()]
        with self._leaving_out:
            counted = itertools.takewhile(lambda span: span[1] > since, reversed(self._left_out))
            kept = [span for span in (*running, *busy, *counted) if span[1] > since]
            if until > since:
                self._left_out_s += until - since - overlap_s([(since, until)], kept)
                bisect.insort(self._left_out, (since, until), key=lambda span: span[1])

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """Take the block off the clock. This is for bimode's own work while the agent waits."""
        since = time.time()
        try:
            yield
        finally:
            self.leave_out(since, time.time())

    @contextmanager
    def timing(self, call: Call) -> Iterator[None]:
        """Time a tool call that bimode makes."""
        self.begin(call)
        yield
        self.end(call, time.time())

    def begin(self, call: Call) -> None:
        if self._measures_thinking:
            call.think_s = max(0.0, self.elapsed_s() - self._last_call_end_s)
        call.at_s = self._at_s()

    def end(self, call: Call, moment: float) -> None:
        """Set a call's duration. A call that outlasts the episode is cut off at the episode's end."""
        end_s = min(moment - self.began, self._at_s())
        call.duration_s = max(0.0, end_s - (call.at_s or 0))
        self._last_call_end_s = max(self._last_call_end_s, end_s - self._left_out_s)

    def set_thinking_time(self, seconds: float | None) -> None:
        """Stop measuring the thinking time, and report `seconds` in its place.

        This is for an episode without a live model. A replay passes the recording's time, and a script passes
        None.
        """
        self._measures_thinking, self._thinking_s = False, seconds

    def read(self, calls: Sequence[Call]) -> dict[str, float | None]:
        """Return the episode's `time_s` and `model_s`."""
        tool_s = covered_s(call_spans(calls))
        model_s = max(0.0, self.elapsed_s() - tool_s) if self._measures_thinking else self._thinking_s
        return {"time_s": tool_s + (model_s or 0), "model_s": model_s}

    def code_is_running(self) -> bool:
        return any(entry.end is None for entry in self._read_journal())

    def rounds(self) -> list[Round]:
        return [
            Round(
                code=entry.code,
                language=entry.language,
                front_end=entry.front_end,
                space=entry.space,
                status=entry.status,
                at_s=entry.start - self.began,
                exec_s=None if entry.end is None else entry.end - entry.start,
            )
            for entry in self._read_journal()
        ]
