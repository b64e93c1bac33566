"""Receive the runtime's journal outside the sandbox, where the agent can add rounds but not remove any."""

import json
import math
import select
import socket
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from bimode.runtime.journal import JournalEntry

from .channel import MAX_MESSAGE_BYTES

POLL_S = 0.05
_ENTRY = TypeAdapter(JournalEntry)


class Journal:
    """Collects the journal's entries from a Unix socket, and keeps them in memory.

    The daemon connects to the socket once for each line that it writes.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX, backlog=1024)
        self._listener.setblocking(False)
        self._unfinished: dict[socket.socket, bytearray] = {}
        self._entries: dict[str, JournalEntry] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)
        self._reader.start()

    def entries(self) -> list[JournalEntry]:
        """Read everything sent so far, and return each round once, in the order in which they began."""
        with self._lock:
            with suppress(OSError):  # None is waiting.
                while True:
                    connection, _ = self._listener.accept()
                    connection.setblocking(False)
                    self._unfinished[connection] = bytearray()
            for connection in list(self._unfinished):
                self._read(connection)
            return list(self._entries.values())

    def _read(self, connection: socket.socket) -> None:
        line = self._unfinished[connection]
        try:
            while len(line) < MAX_MESSAGE_BYTES and (piece := connection.recv(2**16)):
                line += piece
        except BlockingIOError:
            return
        except OSError:
            line.clear()
        del self._unfinished[connection]
        connection.close()
        with suppress(ValueError, RecursionError):  # A kill may have cut it short.
            self._add(_ENTRY.validate_python(json.loads(line)))

    def _add(self, entry: JournalEntry) -> None:
        """Store a round when it begins, and complete it when it ends. A later line cannot change its code."""
        if not math.isfinite(entry.start + (entry.end or 0)):
            return
        begun = self._entries.setdefault(entry.id, entry)
        if begun.end is None and entry.end is not None:
            self._entries[entry.id] = replace(begun, end=entry.end, status=entry.status, space=entry.space)

    def _keep_reading(self) -> None:
        """Read in the background, since the daemon would block on sending a long program that nobody reads.

        It polls for new connections. Waking for each one would take a core from the round that has just
        begun.
        """
        while not self._closed.is_set():
            with self._lock:
                unfinished = list(self._unfinished)
            with suppress(OSError, ValueError):  # Another thread has closed one since.
                select.select(unfinished, [], [], POLL_S)
            self.entries()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            for each in (self._listener, *self._unfinished):
                each.close()
            self._unfinished.clear()
