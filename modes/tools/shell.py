"""The shell tool: run one command to its end."""

import codecs
import os
import select
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from bimode.runtime.processes import signal_group

from .tool import DEFAULT_WAIT_S, LONGEST_WAIT_S, Arguments, Capture, Result

LONGEST_ARGUMENT = 100_000
"""Linux refuses an argument past 128 KiB, so a longer command is run from a file."""


class ShellArguments(Arguments):
    command: str
    timeout: float = Field(DEFAULT_WAIT_S, gt=0, description="Seconds to wait at most.")


class Shell:
    name = "shell"
    description = "Run a shell command to its end, and return its output."
    arguments = ShellArguments
    has_timer = False

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self._cwd, self._env = cwd, env
        self._groups: list[int] = []

    def call(self, arguments: Mapping[str, Any], longest_s: float = LONGEST_WAIT_S) -> Result:
        given = ShellArguments.model_validate(arguments)
        command, timeout = given.command.encode(errors="replace"), min(given.timeout, longest_s)
        if len(command) <= LONGEST_ARGUMENT and b"\0" not in command:
            return self._run([b"-c", command], timeout)
        with tempfile.NamedTemporaryFile(suffix=".sh") as script:
            script.write(command)
            script.flush()
            return self._run([os.fsencode(script.name)], timeout)

    def _run(self, words: list[bytes], timeout: float) -> Result:
        self._cwd.mkdir(parents=True, exist_ok=True)  # An earlier command may have removed it.
        process = subprocess.Popen(
            [b"bash", *words],
            executable=shutil.which("bash") or "/bin/sh",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self._cwd,
            env=self._env,
            start_new_session=True,
        )
        self._groups.append(process.pid)
        capture = Capture()
        if _collect(process, capture, time.monotonic() + timeout):
            ending = f"[exit status {process.returncode}]" if process.returncode else ""
        else:
            signal_group(process.pid)
            ending = f"[the command was stopped after {timeout:g} s]"
        # Only a group that still has members may be signalled later: an empty one's number can be reused.
        self._groups = [group for group in self._groups if signal_group(group, 0)]
        return Result(capture.text(ending))

    def close(self) -> None:
        while self._groups:
            signal_group(self._groups.pop())


def _collect(process: "subprocess.Popen[bytes]", capture: Capture, deadline: float) -> bool:
    """Read until the shell exits, though a background job may hold the pipe open. False if time ran out."""
    assert process.stdout
    exited, exit_end = os.pipe()

    def wait() -> None:
        process.wait()
        os.close(exit_end)

    threading.Thread(target=wait, daemon=True).start()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with process.stdout as output, open(exited, "rb") as exit_signal:
        watched = [output, exit_signal]
        while (left := deadline - time.monotonic()) > 0:
            ready = select.select(watched, [], [], left)[0]
            if output in ready:
                data = os.read(output.fileno(), 1 << 20)
                capture.write(decoder.decode(data, final=not data))
                if not data:
                    watched.remove(output)
            if exit_signal in ready:
                return True
    return False
