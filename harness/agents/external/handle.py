"""Let each `bimode episode` command find an external model's open episode and send it a turn.

Each open episode has a short id, a private folder of that name, and a background process that plays it
(scheduler/external_process.py).
"""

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

from bimode.base.errors import BimodeError, UsageError
from bimode.runtime.home import check_private

from ...episode.tool_client import MAX_REQUEST_BYTES
from ...record import Key, Turn
from ...storage.files import write_atomically

POLL_S = 0.02
_PROCESS_MODULE = "bimode.harness.scheduler.external_process"


def _handles_folder() -> Path:
    # Not the system's temp folder, which differs between shells.
    folder = Path(f"/tmp/bimode-episodes-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    check_private(str(folder))
    return folder


class ExternalCommand(BaseModel):
    """What one command sends to the episode's process: a turn, or else a request to show a text again."""

    turn: Turn | None = None
    show: Literal["brief", "latest"] = "latest"


class EpisodeHandle(BaseModel):
    """An open episode.

    Its process locks the file `result` while it lives, and writes its final message there.
    """

    id: str = Field(default_factory=lambda: secrets.token_hex(4))
    key: Key
    experiment: dict[str, Any]
    out: Path
    idle_s: float
    cwd: Path = Field(default_factory=Path.cwd)

    @classmethod
    def find(cls, name: str) -> Self:
        path = _handles_folder() / name / "episode.json"
        if not re.fullmatch(r"[0-9a-f]{8}", name) or not path.is_file():
            raise UsageError(f"No episode {name!r} is open. It has been answered or abandoned, or never was.")
        return cls.model_validate_json(path.read_bytes())

    @property
    def folder(self) -> Path:
        return _handles_folder() / self.id

    @property
    def begun(self) -> bool:
        return (self.folder / "result").exists()

    @property
    def socket_path(self) -> Path:
        """The socket on which the episode's process listens for commands."""
        return self.folder / "socket"

    @property
    def is_abandoned(self) -> bool:
        return (self.folder / "abandoned").exists()

    def save(self) -> None:
        write_atomically(self.folder / "episode.json", self.model_dump_json())

    def mark_abandoned(self) -> None:
        with suppress(FileNotFoundError):  # It has ended already.
            (self.folder / "abandoned").touch()

    def begin(self) -> None:
        """Start the episode's process."""
        with (self.folder / "result").open("w") as result, (self.folder / "log").open("w") as log:
            fcntl.flock(result, fcntl.LOCK_EX)
            subprocess.Popen(
                [sys.executable, "-P", "-m", _PROCESS_MODULE, self.id, str(result.fileno())],
                pass_fds=[result.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.cwd,
                start_new_session=True,
            )

    def send(self, command: ExternalCommand | None) -> str:
        """Send a command, and return the next text for the model or the final message.

        None abandons the episode.
        """
        if not self.begun:
            raise UsageError(f"This episode has not begun. Run: bimode episode brief {self.id}")
        data = json.dumps(command.model_dump()).encode() if command else b""
        if len(data) > MAX_REQUEST_BYTES:
            raise UsageError(f"A call or an answer may have at most {MAX_REQUEST_BYTES:,} bytes.")
        with (self.folder / "result").open() as result:  # Open it now: the folder is removed at the end.
            if command is None:
                self.mark_abandoned()
            while command and not _is_unlocked(result):
                with suppress(OSError, EOFError), Client(str(self.socket_path)) as connection:
                    connection.send_bytes(data)
                    return connection.recv_bytes().decode()
                time.sleep(POLL_S)  # It is not listening yet, or not any more.
            fcntl.flock(result, fcntl.LOCK_SH)
            return self._final_message(result.read())

    def _final_message(self, result: str) -> str:
        if not result:
            log = self.folder / "log"
            last_output = log.read_text()[-500:] if log.exists() else ""
            self.discard()
            raise BimodeError(f"Episode {self.id} has ended unexpectedly. {last_output}")
        text, failed = json.loads(result)
        if failed:
            raise BimodeError(text)
        return str(text)

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _is_unlocked(file: IO[str]) -> bool:
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False
