"""Write and read the journal, which lists as JSON lines each round (piece of code) that the runtime ran.

A round is written when it starts and again when it ends, so a round that crashes the daemon is still counted.
"""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path


@dataclass
class JournalEntry:
    """One round in the journal. Its status stays `crashed` unless the round ends and sets another."""

    space: str
    front_end: str
    language: str
    code: str
    start: float = field(default_factory=time.time)
    end: float | None = None
    status: str = "crashed"
    id: str = field(default_factory=lambda: os.urandom(8).hex())


@contextmanager
def recording(path: str | None, entry: JournalEntry) -> Iterator[None]:
    """Write `entry` to the journal at `path` before the `with` block, and again with its end time after."""
    _append(path, entry)
    try:
        yield
    finally:
        entry.end = time.time()
        with suppress(OSError):  # The code has already run, so a failed write must not hide its result.
            _append(path, entry)


def _append(path: str | None, entry: JournalEntry) -> None:
    if not path:
        return
    line = json.dumps(vars(entry)) + "\n"
    if _is_socket(path):  # The listener stores the journal where the agent's code cannot change it.
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(path)
            connection.sendall(line.encode())
    else:
        with open(path, "a") as file:
            file.write(line)


@cache
def _is_socket(path: str) -> bool:
    return Path(path).is_socket()
