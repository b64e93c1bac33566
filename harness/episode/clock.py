"""The episode's one clock. Nothing else writes a time; timing.py splits what it measured."""

import bisect
import itertools
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from bimode.runtime.journal import Entry

from ..record import Call, Round
from ..timing import Span, call_spans, covered_s, shared_s


class Clock:
    """It runs from the brief to the answer. An agent with set-up of its own plays inside `with clock:`.

    Moments (`at_s`) are on the wall clock, as the runtime's journal and other agents' logs have them.
    Lengths leave out our own bookkeeping, except while the agent's code is running.
    """

    def __init__(self, read_journal: Callable[[], Sequence[Entry]]) -> None:
        self._read_journal = read_journal
        self._measures_thinking, self._leaving_out = True, threading.Lock()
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
        """The time between these moments was ours or a provider's, except where the agent was `busy`."""
        until = min(until, self._ended or until)
        running = [(entry.start, entry.end or until) for entry in self._read_journal()]
        with self._leaving_out:
            counted = itertools.takewhile(lambda span: span[1] > since, reversed(self._left_out))
            kept = [span for span in (*running, *busy, *counted) if span[1] > since]
            if until > since:
                self._left_out_s += until - since - shared_s([(since, until)], kept)
                bisect.insort(self._left_out, (since, until), key=lambda span: span[1])

    @contextmanager
    def stopped(self) -> Iterator[None]:
        """For our own work while the agent waits for it."""
        since = time.time()
        try:
            yield
        finally:
            self.leave_out(since, time.time())

    @contextmanager
    def timing(self, call: Call) -> Iterator[None]:
        """Time a call that we make."""
        self.begin(call)
        yield
        self.end(call, time.time())

    def begin(self, call: Call) -> None:
        if self._measures_thinking:
            call.think_s = max(0.0, self.elapsed_s() - self._last_call_end_s)
        call.at_s = self._at_s()

    def end(self, call: Call, moment: float) -> None:
        """One that outlasts the episode ends with it."""
        end_s = min(moment - self.began, self._at_s())
        call.duration_s = max(0.0, end_s - (call.at_s or 0))
        self._last_call_end_s = max(self._last_call_end_s, end_s - self._left_out_s)

    def borrow_thinking(self, seconds: float | None) -> None:
        """No model thinks in this episode. A recording's time stands in, or none does."""
        self._measures_thinking, self._thinking_s = False, seconds

    def read(self, calls: Sequence[Call]) -> dict[str, float | None]:
        tool_s = covered_s(call_spans(calls))
        model_s = max(0.0, self.elapsed_s() - tool_s) if self._measures_thinking else self._thinking_s
        return {"time_s": tool_s + (model_s or 0), "model_s": model_s}

    def code_is_running(self) -> bool:
        return any(entry.end is None for entry in self._read_journal())

    def rounds(self) -> list[Round]:
        return [
            Round(
                **{
                    name: getattr(entry, name)
                    for name in ("code", "language", "front_end", "space", "status")
                },
                at_s=entry.start - self.began,
                exec_s=None if entry.end is None else entry.end - entry.start,
            )
            for entry in self._read_journal()
        ]
