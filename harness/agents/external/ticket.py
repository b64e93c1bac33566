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
from pathlib import Path
from typing import IO, Any, Self

from pydantic import BaseModel, Field

from bimode.runtime.home import check_private

from ...episode.tool_client import MAX_REQUEST_BYTES, ask
from ...errors import BimodeError, UsageError
from ...record import Key
from ...storage.files import write_atomically

POLL_S = 0.02


def _tickets() -> Path:
    # Not the system's temp folder, which differs between shells.
    folder = Path(f"/tmp/bimode-episodes-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    check_private(str(folder))
    return folder


class Ticket(BaseModel):
    """The host posts an `offer`, with the brief and its tool server. The agent posts an `ending`.

    The host holds a lock on `result` for life, and writes its last word there.
    """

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

    def post(self, name: str, data: object) -> None:
        write_atomically(self.folder / name, json.dumps(data))

    def posted(self, name: str) -> Any:
        with suppress(FileNotFoundError):
            return json.loads((self.folder / name).read_bytes())
        return None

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

    def ask(self, call: dict[str, str] | None = None, ending: dict[str, str] | None = None) -> str:
        """The brief, a call's output, or the host's last word if the episode is over."""
        if not self.begun:
            raise UsageError(f"This episode has not begun. Run: bimode episode brief {self.id}")
        if len(json.dumps(call or ending)) > MAX_REQUEST_BYTES:
            raise UsageError(f"A call or an answer may have at most {MAX_REQUEST_BYTES:,} bytes.")
        with (self.folder / "result").open() as result:  # Opened first, since the host clears the folder.
            while not _unlocked(result):
                if not (offer := self.posted("offer")):
                    time.sleep(POLL_S)
                    continue
                if not (call or ending):
                    return str(offer["brief"])
                if ending:
                    self.post("ending", ending)
                with suppress(OSError):
                    if call and "output" in (reply := ask(offer["url"], call)):
                        return str(reply["output"])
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
