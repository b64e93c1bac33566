"""Show how far a run is: a live bar on a terminal, and a plain line for each episode elsewhere."""

import sys
import time
from contextlib import suppress
from typing import Self

import rich.progress
from rich.console import Console

from ..record import Episode
from ..report.numbers import show_value
from ..terminal import note
from .state import RunState


def in_one_line(reason: str) -> str:
    """Put an error on one line, and cut out its middle if it is long.

    The end is kept, since it has a traceback's cause or a message's advice.
    """
    line = " ".join(reason.split())
    return line if len(line) <= 500 else f"{line[:150]} ... {line[-350:]}"


def outcome(episode: Episode) -> str:
    if episode.status != "done":
        return f"{episode.status} ({in_one_line(episode.reason)})"
    if episode.success is None:
        return "not graded"
    failed = ", ".join(check.name for check in episode.checks if not check.passed)
    return "passed" if episode.success else f"failed ({failed})"


class Progress:
    def __init__(self, state: RunState, total: int) -> None:
        self._state, self._total = state, total
        self._began, self._at_start = time.monotonic(), len(state.finished)
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=2,
            disable=not (sys.stderr.isatty() and Console(stderr=True).is_interactive),
        )
        self._task = self._bar.add_task("", total=total)
        self._ended = 0

    def __enter__(self) -> Self:
        self.refresh()
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._bar.disable:
            with suppress(OSError):
                self._bar.stop()

    def refresh(self) -> None:
        self._bar.update(self._task, completed=len(self._state.finished), description=self._status())

    def ended(self, episode: Episode) -> None:
        self._ended += 1
        self.refresh()
        line = f"{episode.key.label}: {outcome(episode)}"
        if self._bar.disable:
            note(f"{line} [{self._status()}]")
        elif not episode.success:
            note(line)

    def _status(self) -> str:
        state, done = self._state, len(self._state.finished)
        parts = [f"{done}/{self._total} done", f"{state.failed} failed"]
        if state.errors:
            parts.append(f"{len(state.errors)} in error")
        if spent := state.spending.total:
            parts.append(f"{'over ' if state.spending.unpriced else ''}{show_value('cost_usd', spent)} spent")
        elif state.spending.unpriced:
            parts.append("spend unknown")
        if self._ended and (left := self._total - self._at_start - self._ended) > 0:
            minutes, seconds = divmod(round((time.monotonic() - self._began) / self._ended * left), 60)
            parts.append(f"about {minutes // 60}:{minutes % 60:02}:{seconds:02} left")
        return ", ".join(parts)
