"""A relayed episode between its commands: a private folder, named by a short id, and a host process."""

import fcntl
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Client
from pathlib import Path
from typing import IO, Any, Literal, Self

from pydantic import BaseModel, Field

from bimode.runtime.home import check_private

from ...episode.tool_client import MAX_REQUEST_BYTES
from ...errors import BimodeError, UsageError
from ...record import Key, Turn
from ...storage.files import write_atomically

POLL_S = 0.02


def _tickets() -> Path:
    # Not the system's temp folder, which differs between shells.
    folder = Path(f"/tmp/bimode-episodes-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    check_private(str(folder))
    return folder


class Command(BaseModel):
    """What one `bimode episode` command sends to the host: a turn, or the wish to be shown a text again."""

    turn: Turn | None = None
    show: Literal["brief", "latest"] = "latest"


class Ticket(BaseModel):
    """The host holds a lock on `result` for life, and writes its last word there."""

    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    key: Key
    experiment: dict[str, Any]
    out: Path
    idle_s: float
    cwd: Path = Field(default_factory=Path.cwd)

    @classmethod
    def find(cls, name: str) -> Self:
        path = _tickets() / name / "ticket"
        if not re.fullmatch(r"[0-9a-f]{8}", name) or not path.is_file():
            raise UsageError(f"No episode {name!r} is open. It has been answered or abandoned, or never was.")
        return cls.model_validate_json(path.read_bytes())

    @property
    def folder(self) -> Path:
        return _tickets() / self.id

    @property
    def begun(self) -> bool:
        return (self.folder / "result").exists()

    @property
    def socket_path(self) -> Path:
        """The host listens there while the episode is played."""
        return self.folder / "socket"

    @property
    def is_abandoned(self) -> bool:
        return (self.folder / "abandoned").exists()

    def save(self) -> None:
        write_atomically(self.folder / "ticket", self.model_dump_json())

    def mark_abandoned(self) -> None:
        with suppress(FileNotFoundError):  # It has ended already.
            (self.folder / "abandoned").touch()

    def begin(self) -> None:
        with (self.folder / "result").open("w") as result, (self.folder / "log").open("w") as log:
            fcntl.flock(result, fcntl.LOCK_EX)
            subprocess.Popen(
                [sys.executable, "-P", "-m", "bimode.harness.running.host", self.id, str(result.fileno())],
                pass_fds=[result.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.cwd,
                start_new_session=True,
            )

    def send(self, command: Command | None) -> str:
        """What the host shows next, or its last word if the episode is over. None abandons it."""
        if not self.begun:
            raise UsageError(f"This episode has not begun. Run: bimode episode brief {self.id}")
        data = json.dumps(command.model_dump()).encode() if command else b""
        if len(data) > MAX_REQUEST_BYTES:
            raise UsageError(f"A call or an answer may have at most {MAX_REQUEST_BYTES:,} bytes.")
        with (self.folder / "result").open() as result:  # Opened first, since the host clears the folder.
            if command is None:
                self.mark_abandoned()
            while command and not _unlocked(result):
                with suppress(OSError, EOFError), Client(str(self.socket_path)) as host:
                    host.send_bytes(data)
                    return host.recv_bytes().decode()
                time.sleep(POLL_S)  # It is not listening yet, or not any more.
            fcntl.flock(result, fcntl.LOCK_SH)
            return self._last_word(result.read())

    def _last_word(self, result: str) -> str:
        if not result:
            log = self.folder / "log"
            last_words = log.read_text()[-500:] if log.exists() else ""
            self.discard()
            raise BimodeError(f"Episode {self.id} has ended unexpectedly. {last_words}")
        text, failed = json.loads(result)
        if failed:
            raise BimodeError(text)
        return str(text)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _unlocked(file: IO[str]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False
