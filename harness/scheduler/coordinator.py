"""Hand blocks of episodes to workers, and store what comes back.

Only the coordinator writes the run folder.
"""

import math
import queue
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bimode.base.errors import BimodeError

from ..errors import warn_once
from ..record import NO_ROUNDS, OTHER_BROWSER, REFUSED, Episode, ErrorKind, Key
from ..terminal import note
from .progress import Progress
from .schedule import Block, Schedule
from .state import RunState
from .worker import Crashed, Exited, Message, NewEvents, Ready, SpendingQuery, Warned, Worker

MAX_LOSSES = 3
"""After its worker has died this many times, an episode is left as an error."""
MAX_EPISODES_WITHOUT_BROWSER = 3
NO_WORKER_S = 600
SHUTDOWN_S = 40


class Coordinator:
    """Plays a schedule.

    One worker plays all the arms of a block in a row, so that they meet the same machine and load.
    """

    def __init__(
        self, schedule: Schedule, state: RunState, progress: Progress, new_worker: Callable[[], Worker]
    ) -> None:
        self._schedule = schedule
        self._state = state
        self._progress = progress
        self._new_worker = new_worker
        self._cap = schedule.experiment.max_cost
        self._graded: set[Key] = set()
        """The episodes that have been sent to the judge since this process started."""
        self._stages = schedule.stages()
        self.waiting: deque[Block] = deque()
        self.signals: list[int] = []
        self._workers: set[Worker] = set()
        self._idle: deque[Worker] = deque()
        self._playing: dict[Worker, Block] = {}
        """The rest of each busy worker's block. The first key is the episode being played."""
        self._messages: queue.Queue[tuple[Worker, Message]] = queue.Queue(maxsize=16)
        self._losses: Counter[Key] = Counter()
        self._failed_starts = 0
        self._shutting_down = False
        self._browsing = {(key.player, key.arm) for key in state.finished}
        """The players and arms that have run browser code, or that have episodes from before a resume."""
        self._episodes_without_browser: Counter[tuple[str, str]] = Counter()

    def _needs_work(self, key: Key) -> bool:
        to_grade = key in self._state.ungraded and key not in self._graded and self._schedule.experiment.judge
        return key not in self._state.finished or bool(to_grade)

    def _next_stage(self) -> None:
        """Queue the unfinished episodes of the next stage that has any."""
        while not self.waiting and (stage := next(self._stages, None)):
            for block in stage:
                if unfinished := [key for key in block if self._needs_work(key)]:
                    self.waiting.append(unfinished)

    def run(self, jobs: int) -> None:
        with self._deferring_signals():
            try:
                self._work(jobs)
            finally:
                self._shut_down()

    @contextmanager
    def _deferring_signals(self) -> Iterator[None]:
        """Collect signals in `signals`, to be handled between messages and never in the middle of a write."""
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
        last_busy, warned = time.monotonic(), False
        while True:
            if not (self.signals or self._playing or self.waiting):
                self._next_stage()
                for _ in range(min(jobs, len(self.waiting)) - len(self._workers)):
                    self._add_worker()
            if not self.signals:
                self._start_blocks()
            elif self.signals != [signal.SIGINT] or not self._schedule.is_paid():
                return
            elif self._playing and not warned:
                note("Stopping when the running episodes end. Press Ctrl-C again to drop them.")
                warned = True
            if not self._playing and (self.signals or not self.waiting or not self._affordable()):
                return
            if self._playing:
                last_busy = time.monotonic()
            elif time.monotonic() - last_busy > NO_WORKER_S:
                raise BimodeError(f"No worker has started for {NO_WORKER_S} s. Has the cluster a free CPU?")
            self._take_message()

    def _add_worker(self) -> None:
        worker = self._new_worker()
        self._workers.add(worker)

        def listen() -> None:
            message: Message = Ready()
            while not isinstance(message, Exited):
                try:
                    message = worker.receive()
                except Exception as error:  # Else the run would wait for this worker for ever.
                    message = Exited(f"The worker could not be heard: {error!r}")
                self._messages.put((worker, message))

        threading.Thread(target=listen, daemon=True).start()

    def _affordable(self) -> bool:
        committed = [key for block in self._playing.values() for key in block]
        return self._cap is None or self._state.spending.allows(self._cap, self.waiting[0], committed)

    def _dollars_left(self) -> float:
        return math.inf if self._cap is None else self._cap - self._state.spending.total

    def _start_blocks(self) -> None:
        while self._idle and self.waiting and self._affordable():
            together = (self.waiting[0], *self._playing.values())
            if self._playing and any(self._schedule.tasks[block[0].task].exclusive for block in together):
                return
            self._play_next(self._idle.popleft(), self.waiting.popleft())

    def _play_next(self, worker: Worker, block: Block) -> None:
        if block and self._dollars_left() <= 0:
            self.waiting.appendleft(block)
            self._idle.append(worker)
        elif block and not self.signals and not self._shutting_down:
            key, self._playing[worker] = block[0], block
            if key in self._state.ungraded:
                self._graded.add(key)
                worker.send(self._state.folder.episode(key))
            else:
                job = self._schedule.job(key)
                self._state.begin(key)
                worker.send(job)
        else:
            self._idle.append(worker)

    def _take_message(self) -> None:
        try:
            worker, message = self._messages.get(timeout=0.2)
        except queue.Empty:
            return
        match message:
            case Ready():
                self._failed_starts = 0
                self._idle.append(worker)
            case NewEvents(events):
                self._state.step(self._playing[worker][0], events)
                self._progress.refresh()
            case SpendingQuery(grading_usd):
                if grading_usd:
                    self._state.spending.note_grading(self._playing[worker][0], grading_usd)
                worker.send(self._dollars_left())
            case Episode() as episode:
                block = self._playing.pop(worker)
                self._state.finish(episode)
                if episode.key in self._state.ungraded and self._needs_work(episode.key):
                    self._play_next(worker, block)  # It is safely stored, and now goes to the judge.
                elif self._is_cut_by_the_cap(episode):
                    self._progress.ended(episode)
                    self._play_next(worker, block)
                else:
                    self._progress.ended(episode)
                    self._stop_if_never_browsing(episode)
                    self._play_next(worker, block[1:])
            case Crashed(reason):
                block = self._playing.pop(worker)
                self._fail(block[0], "runtime", reason)
                self._play_next(worker, block[1:])
            case Warned(warning):
                warn_once(warning)
            case Exception() as error:
                raise error
            case Exited(reason):
                self._workers.remove(worker)
                if not self._shutting_down:
                    self._replace(worker, reason)

    def _is_cut_by_the_cap(self, episode: Episode) -> bool:
        """Return whether the cost cap interrupted the episode or its grading."""
        is_unfinished = episode.error_kind == "cost-cap" or (
            episode.ungraded and self._schedule.experiment.judge
        )
        return bool(is_unfinished) and self._dollars_left() <= 0

    def _stop_if_never_browsing(self, episode: Episode) -> None:
        """Stop the run if an arm's first episodes all ran no browser code, since the rest would be wasted."""
        arm, unseen = (episode.player, episode.arm), OTHER_BROWSER in episode.flags
        if (
            episode.source != "live"
            or arm in self._browsing
            or episode.error_kind not in (None, "agent-start")
        ):
            return
        if not (NO_ROUNDS in episode.flags or episode.error_kind or (unseen and not episode.success)):
            self._browsing.add(arm)
            return
        self._episodes_without_browser[arm] += 1
        if self._episodes_without_browser[arm] >= MAX_EPISODES_WITHOUT_BROWSER and self.waiting:
            raise BimodeError(
                f"The first {MAX_EPISODES_WITHOUT_BROWSER} episodes of {episode.arm} ran no browser code, "
                "so the rest would say nothing about it. "
                f"In the last, {episode.key.label}, {_why_no_browser(episode)}"
            )

    def _fail(self, key: Key, kind: ErrorKind, reason: str) -> None:
        blank = self._schedule.job(key).blank()
        self._progress.ended(self._state.abandon(key, kind, reason, blank) or blank)

    def _replace(self, worker: Worker, reason: str) -> None:
        """Handle a worker that has died: queue its episodes again, and start another worker."""
        if block := self._playing.pop(worker, None):
            self._fail(block[0], "worker-lost", reason)
            self._losses[block[0]] += 1
            remaining = block if self._losses[block[0]] < MAX_LOSSES else block[1:]
            if remaining:
                self.waiting.appendleft(remaining)
        elif worker in self._idle:
            self._idle.remove(worker)
        else:
            self._failed_starts += 1
            if self._failed_starts >= MAX_LOSSES + len(self._workers):
                raise BimodeError(f"Workers keep ending before they can play. {reason}")
        if self.waiting and not self.signals:
            self._add_worker()

    def _shut_down(self) -> None:
        """Dismiss the workers, keeping any episode that finishes meanwhile.

        Errors are ignored here, so that they do not hide the error that stopped the run.
        """
        self._shutting_down, deadline = True, time.monotonic() + SHUTDOWN_S
        for worker in self._workers:
            worker.dismiss()
        while self._workers and time.monotonic() < deadline:
            with suppress(Exception):
                self._take_message()
        for block in self._playing.values():
            with suppress(BimodeError):  # The partial file is still there for a resume.
                self._state.abandon(block[0], "interrupted", "The run was stopped during this episode.")


def _why_no_browser(episode: Episode) -> str:
    if REFUSED in episode.flags:
        return (
            "the agent sent code through the other mode, which is refused. Does its own prompt ask for that?"
        )
    if episode.reason:
        return f"it ended so: {episode.reason[:500]}"
    if episode.calls:
        return f"its last tool call gave: {episode.calls[-1].output[:500]}"
    return f"the agent used none of bimode's tools, and answered: {episode.answer!r:.500}"
