"""The protocol between the coordinator and a worker, and the worker that is a process on this machine."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple, Protocol

from ..experiment import Experiment, Job
from ..record import Episode, Event

PROGRAM = ["-m", f"{__package__}.worker_process"]


class WorkerSetup(NamedTuple):
    """What a worker is sent when it starts. With this and each `Job`, it needs no disk in common with us."""

    experiment: Experiment
    fingerprints: dict[str, str]
    suite_archive: bytes | None = None


class Ready(NamedTuple):
    """The worker can take its first job."""


class NewEvents(NamedTuple):
    """The events of the running episode's latest step, for the coordinator to save."""

    events: list[Event]


class SpendingQuery(NamedTuple):
    """The worker asks how many dollars are left under the run's cost cap, and waits for the answer."""

    grading_usd: float = 0
    """What the judge has spent so far on the episode that it is grading."""


class Warned(NamedTuple):
    message: str


class Crashed(NamedTuple):
    """The episode raised an unexpected exception. The worker can take another job."""

    reason: str


class Exited(NamedTuple):
    """The worker has ended. This is always its last message."""

    reason: str


Message = Ready | NewEvents | SpendingQuery | Episode | Warned | Crashed | Exception | Exited
"""What a worker sends. An `Episode` is a finished record.

An exception, such as for a wrong key, stops the run.
"""


class Worker(Protocol):
    """Plays or grades one episode at a time."""

    def send(self, job: Job | Episode | float) -> None:
        """Send a job to play, an episode to grade, or the number that answers a `SpendingQuery`."""

    def receive(self) -> Message:
        """Wait for the next message. The coordinator calls this from a separate thread."""

    def dismiss(self) -> None:
        """Make the worker drop what it is doing, clean up and exit."""


class LocalWorker:
    """A process on this machine.

    It ends when the lifeline pipe closes, which happens even if we are killed.
    """

    def __init__(
        self, setup: WorkerSetup, keep_open: Sequence[int] = (), env: dict[str, str] | None = None
    ) -> None:
        ours, theirs = socket.socketpair()
        lifeline, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        with theirs, os.fdopen(lifeline):
            handed = [theirs.fileno(), lifeline]
            # A new session shields the worker from Ctrl-C. The coordinator decides what to do about that.
            self._process = subprocess.Popen(
                [sys.executable, "-P", *PROGRAM, *map(str, handed)],
                stdin=subprocess.DEVNULL,
                pass_fds=[*handed, *keep_open],
                env=env,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self.send(setup)

    def send(self, job: Job | Episode | float | WorkerSetup) -> None:
        with suppress(OSError):  # `receive` reports a worker that has gone.
            self._connection.send(job)

    def receive(self) -> Message:
        try:
            message: Message = self._connection.recv()
        except (EOFError, OSError):
            message = Exited(f"The worker process ended with status {self._process.wait()}.")
            self.dismiss()
        return message

    def dismiss(self) -> None:
        self._lifeline.close()
