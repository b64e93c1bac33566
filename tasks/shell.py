"""Run a suite's own shell commands. Nothing from an agent or a page is ever put into the line."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from bimode.tasks.task import SetupError

_TAIL_CHARACTERS = 1000
_READ_BYTES = 2**16
_CANNOT_RUN = (126, 127)


class TeardownWarning(UserWarning):
    """A tear-down command failed. The episode still counts."""


@dataclass(frozen=True)
class Shell:
    """Where and how one episode's commands run."""

    folder: Path
    timeout: float
    variables: Mapping[str, str]
    secrets: Mapping[str, str]

    def start(self, command: str, log: IO[bytes], **variables: str) -> subprocess.Popen[bytes]:
        """It leads a group of its own. `log` is a file, since a server would hold a pipe open."""
        return subprocess.Popen(
            command,
            shell=True,
            cwd=self.folder,
            env={**os.environ, **self.variables, **variables},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def tail(self, log: IO[bytes]) -> str:
        start = max(0, os.fstat(log.fileno()).st_size - _READ_BYTES)
        output = os.pread(log.fileno(), _READ_BYTES, start).decode(errors="replace")
        for name, value in self.secrets.items():
            output = output.replace(value, f"${name}")
        return output.strip()[-_TAIL_CHARACTERS:]

    def run(self, label: str, command: str, **variables: str) -> tuple[int, str]:
        """The exit status and the end of the output. SetupError if the command cannot run or hangs."""
        with tempfile.TemporaryFile() as log:
            process = self.start(command, log, **variables)
            try:
                status = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                raise SetupError(
                    f"{label} `{command}` ran for over {self.timeout:g} s. Raise command_timeout, or fix it."
                ) from None
            finally:
                if process.poll() is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            output = self.tail(log)
        if status in _CANNOT_RUN:
            raise SetupError(f"{label} `{command}` could not be run: {output}")
        return status, output

    def require(self, label: str, command: str) -> None:
        status, output = self.run(label, command)
        if status:
            raise SetupError(f"{label} `{command}` exited with status {status}. {output}".strip())
