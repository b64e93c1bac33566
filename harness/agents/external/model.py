"""Treat whoever runs `bimode episode` as a model: we show it a text, and its next command is its reply."""

import socket
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Self

from ...errors import EpisodeError, OutOfBudget
from ...record import Turn
from .handle import POLL_S, EpisodeHandle, ExternalCommand


class ExternalModel:
    """The external model, as the episode's process sees it.

    It listens for `bimode episode` commands until its `with` block ends. A command that brings a turn stays
    connected until it is sent the next text.
    """

    def __init__(self, handle: EpisodeHandle) -> None:
        self.handle = handle
        self._listener = socket.create_server(str(handle.socket_path), family=socket.AF_UNIX)
        self._listener.settimeout(POLL_S)
        self._waiting: Connection | None = None
        self._first = self._latest = ""
        self._has_replied = False
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop_waiting()
        self._listener.close()
        if self._waiting:
            self._waiting.close()

    def stop_waiting(self) -> None:
        """Make an `ask` on another thread raise, because the episode is over."""
        self._closed.set()

    def ask(self, shown: str) -> Turn:
        """Show a text to the model, and wait for its next turn.

        Raises if the episode is abandoned or over, or if no turn arrives within the handle's `idle_s`.
        """
        self._first, self._latest = self._first or shown, shown
        if self._waiting:
            _send(self._waiting, shown)
            self._waiting = None
        idle_since = time.monotonic()
        while time.monotonic() - idle_since < self.handle.idle_s and not self._closed.is_set():
            self.raise_if_abandoned()
            with suppress(OSError, EOFError):  # No command has come yet, or its sender has gone.
                connection = Connection(self._listener.accept()[0].detach())
                command = ExternalCommand.model_validate_json(connection.recv_bytes())
                if command.turn:
                    self._waiting, self._has_replied = connection, True
                    return command.turn
                _send(connection, self._first if command.show == "brief" else self._latest)
        raise self._given_up(f"abandoned: no command for {self.handle.idle_s:g} s")

    def raise_if_abandoned(self) -> None:
        if self.handle.is_abandoned:
            raise self._given_up("abandoned")

    def _given_up(self, reason: str) -> Exception:
        """Return the error for an abandoned episode.

        Once the model has replied, abandoning counts as a failure. Otherwise the model could abandon the
        episodes that go badly, and they would not be scored.
        """
        return OutOfBudget(reason) if self._has_replied else EpisodeError("agent-start", reason)


def _send(connection: Connection, text: str) -> None:
    with connection, suppress(OSError):  # The command may have been stopped. `show` prints the text again.
        connection.send_bytes(text.encode(errors="replace"))
