"""Hand pairs to seats, and put all that comes back on the books. Only this thread writes the run folder."""

import queue
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..arms import find_arm
from ..errors import BimodeError
from ..notices import warn_once
from ..record import Episode, ErrorKind, Key
from .ledger import Ledger
from .plan import Pair, Plan
from .progress import Progress, say
from .seat import Crashed, Event, Finished, Gone, Job, Ready, Refused, Seat, Stepped, Warned

MAX_LOSSES = 3
"""How often one episode may lose its worker before it is left as an error."""
NO_SEAT_S = 600
LEAVING_S = 40


class Coordinator:
    """A seat plays a pair's arms one after the other, so they share a machine and meet much the same load."""

    def __init__(
        self, plan: Plan, ledger: Ledger, progress: Progress, new_seat: Callable[[], Seat], cap: float | None
    ) -> None:
        self._plan, self._ledger, self._progress = plan, ledger, progress
        self._new_seat, self._cap = new_seat, cap
        left = ([key for key in pair if key not in ledger.finished] for pair in plan.pairs)
        self.waiting = deque(filter(None, left))
        self.signals: list[int] = []
        self._seats: set[Seat] = set()
        self._idle: deque[Seat] = deque()
        self._playing: dict[Seat, Pair] = {}
        """What is left of each seat's pair. The first is being played."""
        self._events: queue.Queue[tuple[Seat, Event]] = queue.Queue(maxsize=16)
        self._losses: Counter[Key] = Counter()
        self._false_starts = 0
        self._leaving = False

    def run(self, jobs: int) -> None:
        with self._noting_signals():
            try:
                self._work(min(jobs, len(self.waiting)))
            finally:
                self._leave()

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """They are acted on between events, so that none falls in the middle of a write."""
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under nohup.
            numbers.append(signal.SIGHUP)
        before = {n: signal.signal(n, lambda number, _: self.signals.append(number)) for n in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _work(self, jobs: int) -> None:
        for _ in range(jobs):
            self._add_seat()
        staffed, warned = time.monotonic(), False
        while True:
            if not self.signals:
                self._start_pairs()
            elif self.signals != [signal.SIGINT] or not self._plan.is_paid():
                return
            elif self._playing and not warned:
                say("Stopping when the running episodes end. Press Ctrl-C again to drop them.")
                warned = True
            if not self._playing and (self.signals or not self.waiting or not self._affordable()):
                return
            if self._playing:
                staffed = time.monotonic()
            elif time.monotonic() - staffed > NO_SEAT_S:
                raise BimodeError(f"No worker has started for {NO_SEAT_S} s. Has the cluster a free CPU?")
            self._take_event()

    def _add_seat(self) -> None:
        seat = self._new_seat()
        self._seats.add(seat)

        def listen() -> None:
            event: Event = Ready()
            while not isinstance(event, Gone):
                try:
                    event = seat.receive()
                except Exception as error:  # Else the run would wait for this seat for ever.
                    event = Gone(f"The worker could not be heard: {error!r}")
                self._events.put((seat, event))

        threading.Thread(target=listen, daemon=True).start()

    def _affordable(self) -> bool:
        committed = [key for pair in self._playing.values() for key in pair]
        return self._cap is None or self._ledger.spending.allows(self._cap, self.waiting[0], committed)

    def _start_pairs(self) -> None:
        while self._idle and self.waiting and self._affordable():
            together = (self.waiting[0], *self._playing.values())
            if self._playing and any(self._plan.tasks[pair[0].task].exclusive for pair in together):
                return
            self._play_next(self._idle.popleft(), self.waiting.popleft())

    def _play_next(self, seat: Seat, pair: Pair) -> None:
        if pair and not self.signals and not self._leaving:
            job = Job(pair[0], self._plan.recording(pair[0]))
            self._ledger.begin(job.key)
            self._playing[seat] = pair
            seat.send(job)
        else:
            self._idle.append(seat)

    def _take_event(self) -> None:
        try:
            seat, event = self._events.get(timeout=0.2)
        except queue.Empty:
            return
        match event:
            case Ready():
                self._false_starts = 0
                self._idle.append(seat)
            case Stepped(partial):
                self._ledger.note(partial)
                self._progress.refresh()
            case Finished(episode):
                pair = self._playing.pop(seat)
                self._ledger.finish(episode)
                self._progress.ended(episode)
                self._play_next(seat, pair[1:])
            case Crashed(reason):
                pair = self._playing.pop(seat)
                self._fail(pair[0], "runtime", reason)
                self._play_next(seat, pair[1:])
            case Warned(message):
                warn_once(message)
            case Refused(error):
                raise error
            case Gone(reason):
                self._seats.remove(seat)
                if not self._leaving:
                    self._replace(seat, reason)

    def _fail(self, key: Key, kind: ErrorKind, reason: str) -> None:
        experiment = self._plan.experiment
        player = next((each for each in experiment.players if each.name == key.player), experiment.players[0])
        if not self._plan.replay:
            player = find_arm(key.arm, experiment).played_by(player)
        source = {"replay": "replayed", "reference": "scripted"}.get(player.agent, "live")
        blank = Episode.model_validate(key._asdict() | {"agent": player.agent, "source": source})
        self._progress.ended(self._ledger.abandon(key, kind, reason, blank) or blank)

    def _replace(self, seat: Seat, reason: str) -> None:
        if pair := self._playing.pop(seat, None):
            self._fail(pair[0], "worker-lost", reason)
            self._losses[pair[0]] += 1
            if again := pair if self._losses[pair[0]] < MAX_LOSSES else pair[1:]:
                self.waiting.appendleft(again)
        elif seat in self._idle:
            self._idle.remove(seat)
        else:
            self._false_starts += 1
            if self._false_starts >= MAX_LOSSES + len(self._seats):
                raise BimodeError(f"Workers keep ending before they can play. {reason}")
        if self.waiting and not self.signals:
            self._add_seat()

    def _leave(self) -> None:
        """An episode that finishes meanwhile is kept. An error here would hide the one that stopped us."""
        self._leaving, deadline = True, time.monotonic() + LEAVING_S
        for seat in self._seats:
            seat.dismiss()
        while self._seats and time.monotonic() < deadline:
            with suppress(Exception):
                self._take_event()
        for pair in self._playing.values():
            with suppress(BimodeError):  # The partial file is still there for a resume.
                self._ledger.abandon(pair[0], "interrupted", "The run was stopped during this episode.")
