"""A seat: one job of a run, as the coordinator sees it. It takes an episode at a time and reports events."""

import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Protocol

from ..config import Experiment
from ..record import Episode, Key


@dataclass(frozen=True)
class Terms:
    """What a worker is told once. With each `Job`, it is all that a machine with no shared disk needs."""

    experiment: Experiment
    fingerprints: dict[str, str]
    briefs: dict[str, str]
    suite_archive: bytes | None = None


@dataclass(frozen=True)
class Job:
    key: Key
    recording: Episode | None = None


@dataclass(frozen=True)
class Ready:
    """The worker can take its first job."""


@dataclass(frozen=True)
class Stepped:
    partial: Episode


@dataclass(frozen=True)
class Finished:
    episode: Episode


@dataclass(frozen=True)
class Warned:
    message: str


@dataclass(frozen=True)
class Crashed:
    """The episode raised something that nobody expected. The worker can go on."""

    reason: str


@dataclass(frozen=True)
class Refused:
    """No episode can be played, as with a wrong key. The run must stop."""

    error: Exception


@dataclass(frozen=True)
class Gone:
    """Always a seat's last event."""

    reason: str


Event = Ready | Stepped | Finished | Warned | Crashed | Refused | Gone


class Seat(Protocol):
    def send(self, job: Job) -> None: ...

    def receive(self) -> Event:
        """Wait for the next event. Called from a thread of its own."""

    def dismiss(self) -> None:
        """Ask the worker to drop what it is doing, clean up and go."""


class LocalSeat:
    """A worker process on this machine. It cleans up and ends when we do, however we end."""

    def __init__(
        self, terms: Terms, keep_open: Sequence[int] = (), env: dict[str, str] | None = None
    ) -> None:
        self._socket, theirs = socket.socketpair()
        with theirs:
            # Its own session keeps a terminal's Ctrl-C from it: the coordinator decides what that means.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), *keep_open],
                env=env,
                start_new_session=True,
            )
        self._connection = Connection(self._socket.dup().detach())
        with suppress(OSError):
            self._connection.send(terms)

    def send(self, job: Job) -> None:
        with suppress(OSError):  # `receive` reports a worker that has gone.
            self._connection.send(job)

    def receive(self) -> Event:
        try:
            event: Event = self._connection.recv()
        except (EOFError, OSError):
            self._socket.close()
            return Gone(f"The worker process ended with status {self._process.wait()}.")
        return event

    def dismiss(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
