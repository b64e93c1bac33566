"""A worker as the coordinator sees it: it takes one job at a time, and sends messages back."""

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


class Terms(NamedTuple):
    """What a worker is told once. With each `Job`, it is all that a machine with no shared disk needs."""

    experiment: Experiment
    fingerprints: dict[str, str]
    suite_archive: bytes | None = None


class Ready(NamedTuple):
    """The worker can take its first job."""


class Stepped(NamedTuple):
    events: list[Event]


class AsksWhatIsLeft(NamedTuple):
    """The worker waits to be sent the dollars that are left under the run's cost cap."""

    grading_usd: float = 0
    """What the judge has spent so far on the episode that it is grading."""


class Warned(NamedTuple):
    message: str


class Crashed(NamedTuple):
    """The episode raised something that nobody expected. The worker can go on."""

    reason: str


class Gone(NamedTuple):
    """Always a worker's last message."""

    reason: str


Message = Ready | Stepped | AsksWhatIsLeft | Episode | Warned | Crashed | Exception | Gone
"""An `Episode` has ended. An exception means that none can be played, as with a wrong key."""


class Worker(Protocol):
    def send(self, job: Job | Episode | float) -> None:
        """A job is to be played, and an episode to be judged. A number answers `AsksWhatIsLeft`."""

    def receive(self) -> Message:
        """Wait for the next message. Called from a thread of its own."""

    def dismiss(self) -> None:
        """Make the worker drop what it is doing, clean up and go."""


class LocalWorker:
    """A process on this machine. It ends when its lifeline closes, which happens however we end."""

    def __init__(
        self, terms: Terms, keep_open: Sequence[int] = (), env: dict[str, str] | None = None
    ) -> None:
        ours, theirs = socket.socketpair()
        lifeline, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        with theirs, os.fdopen(lifeline):
            handed = [theirs.fileno(), lifeline]
            # Its own session keeps a terminal's Ctrl-C from it: the coordinator decides what that means.
            self._process = subprocess.Popen(
                [sys.executable, "-P", *PROGRAM, *map(str, handed)],
                stdin=subprocess.DEVNULL,
                pass_fds=[*handed, *keep_open],
                env=env,
                start_new_session=True,
            )
        self._connection = Connection(ours.detach())
        self.send(terms)

    def send(self, job: Job | Episode | float | Terms) -> None:
        with suppress(OSError):  # `receive` reports a worker that has gone.
            self._connection.send(job)

    def receive(self) -> Message:
        try:
            message: Message = self._connection.recv()
        except (EOFError, OSError):
            message = Gone(f"The worker process ended with status {self._process.wait()}.")
            self.dismiss()
        return message

    def dismiss(self) -> None:
        self._lifeline.close()
