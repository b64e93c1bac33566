"""Whoever runs `bimode episode`, as a model: it is shown a text, and its next command is its reply."""

import socket
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Self

from ...errors import EpisodeError, OutOfBudget
from ...record import Turn
from .ticket import POLL_S, Command, Ticket


class ExternalModel:
    """Use it in a `with`. Each command waits on its connection for what is to be shown next."""

    def __init__(self, ticket: Ticket) -> None:
        self.ticket = ticket
        self._listener = socket.create_server(str(ticket.socket_path), family=socket.AF_UNIX)
        self._listener.settimeout(POLL_S)
        self._waiting: Connection | None = None
        self._first = self._latest = ""
        self._has_replied, self._closed = False, threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop_waiting()
        self._listener.close()
        if self._waiting:
            self._waiting.close()

    def stop_waiting(self) -> None:
        """The episode is over, so an `ask` on another thread raises."""
        self._closed.set()

    def ask(self, shown: str) -> Turn:
        self._first, self._latest = self._first or shown, shown
        if self._waiting:
            _send(self._waiting, shown)
            self._waiting = None
        idle_since = time.monotonic()
        while time.monotonic() - idle_since < self.ticket.idle_s and not self._closed.is_set():
            self.raise_if_abandoned()
            with suppress(OSError, EOFError):  # None has come, or its sender has gone.
                connection = Connection(self._listener.accept()[0].detach())
                command = Command.model_validate_json(connection.recv_bytes())
                if command.turn:
                    self._waiting, self._has_replied = connection, True
                    return command.turn
                _send(connection, self._first if command.show == "brief" else self._latest)
        raise self._given_up(f"abandoned: no command for {self.ticket.idle_s:g} s")

    def raise_if_abandoned(self) -> None:
        if self.ticket.is_abandoned:
            raise self._given_up("abandoned")

    def _given_up(self, reason: str) -> Exception:
        """Giving up is a failure, or it would be a way to drop bad episodes. Never starting is not."""
        return OutOfBudget(reason) if self._has_replied else EpisodeError("agent-start", reason)


def _send(connection: Connection, text: str) -> None:
    with connection, suppress(OSError):  # The command may have been stopped. `show` prints the text again.
        connection.send_bytes(text.encode(errors="replace"))
