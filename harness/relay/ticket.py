"""A relayed episode between its commands: a private folder, named by a short id, and a host process."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from bimode.runtime.home import check_private

from ..config import Experiment
from ..errors import BimodeError, UsageError
from ..record import Key

MAX_REQUEST_BYTES = 16_000_000


def _tickets() -> Path:
    # Not the system's temp folder: that differs between shells, and on macOS is too long for a socket.
    folder = Path(f"/tmp/bimode-episodes-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    check_private(str(folder))
    return folder


class Ticket(BaseModel):
    id: str
    key: Key
    experiment: Experiment
    out: Path
    cwd: Path
    idle_s: float

    @classmethod
    def issue(cls, key: Key, experiment: Experiment, out: Path, idle_s: float) -> Self:
        ticket = cls(
            id=secrets.token_hex(4),
            key=key,
            experiment=experiment,
            out=out.resolve(),
            cwd=Path.cwd(),
            idle_s=idle_s,
        )
        ticket.folder.mkdir()
        (ticket.folder / "ticket.json").write_text(ticket.model_dump_json())
        return ticket

    @classmethod
    def find(cls, name: str) -> Self:
        path = _tickets() / name / "ticket.json"
        if not re.fullmatch(r"[0-9a-f]{8}", name) or not path.is_file():
            raise UsageError(f"No episode {name!r} is open. It has been answered or abandoned, or never was.")
        return cls.model_validate_json(path.read_bytes())

    @property
    def folder(self) -> Path:
        return _tickets() / self.id

    @property
    def begun(self) -> bool:
        return (self.folder / "socket").exists()

    def begin(self) -> None:
        """Start the host. It is handed a socket that listens already, so requests queue until it is ready."""
        with socket.socket(socket.AF_UNIX) as listener, (self.folder / "log").open("w") as log:
            listener.bind(str(self.folder / "socket"))
            listener.listen()
            subprocess.Popen(
                [sys.executable, "-P", "-m", "bimode.harness.relay.host", self.id, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.cwd,
                start_new_session=True,
            )

    def ask(self, op: str, **values: str) -> str:
        if not self.begun:
            raise UsageError(f"This episode has not begun. Run: bimode episode brief {self.id}")
        request = json.dumps({"op": op, **values}).encode() + b"\n"
        if len(request) > MAX_REQUEST_BYTES:
            raise UsageError(f"A call or an answer may have at most {MAX_REQUEST_BYTES:,} bytes.")
        try:
            with socket.socket(socket.AF_UNIX) as link:
                link.connect(str(self.folder / "socket"))
                link.sendall(request)
                reply = json.loads(link.makefile("rb").readline())
        except (OSError, ValueError) as error:
            log = self.folder / "log"
            last_words = log.read_text()[-500:] if log.exists() else ""
            self.discard()
            raise BimodeError(f"Episode {self.id} has ended unexpectedly. {last_words}") from error
        if reply.get("failed"):
            raise BimodeError(reply["text"])
        return str(reply["text"])

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
