"""Provide the shell tool, which runs one command until it exits and returns its output."""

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

from .tool import DEFAULT_WAIT_S, MAX_WAIT_S, Arguments, Capture, Result

MAX_ARGUMENT_BYTES = 100_000
"""Linux refuses an argument past 128 KiB, so a longer command is run from a file."""


class ShellArguments(Arguments):
    command: str
    timeout: float = Field(DEFAULT_WAIT_S, gt=0, description="Seconds to wait at most.")


class ShellTool:
    name = "shell"
    description = "Run a shell command to its end, and return its output."
    arguments = ShellArguments
    has_timer = False

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self._cwd = cwd
        self._env = env
        self._process_groups: list[int] = []

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        given = ShellArguments.model_validate(arguments)
        command = given.command.encode(errors="replace")
        timeout = min(given.timeout, max_wait_s)
        if len(command) <= MAX_ARGUMENT_BYTES and b"\0" not in command:
            return self._run([b"-c", command], timeout)
        with tempfile.NamedTemporaryFile(suffix=".sh") as script:
            script.write(command)
            script.flush()
            return self._run([os.fsencode(script.name)], timeout)

    def _run(self, words: list[bytes], timeout: float) -> Result:
        self._cwd.mkdir(parents=True, exist_ok=True)  # An earlier command may have removed the folder.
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
        self._process_groups.append(process.pid)
        capture = Capture()
        if _read_until_exit(process, capture, time.monotonic() + timeout):
            ending = f"[exit status {process.returncode}]" if process.returncode else ""
        else:
            signal_group(process.pid)
            ending = f"[the command was stopped after {timeout:g} s]"
        # Forget the process groups that are empty now, because their ids can be reused by unrelated
        # processes.
        self._process_groups = [group for group in self._process_groups if signal_group(group, 0)]
        return Result(capture.text(ending))

    def close(self) -> None:
        while self._process_groups:
            signal_group(self._process_groups.pop())


def _read_until_exit(process: "subprocess.Popen[bytes]", capture: Capture, deadline: float) -> bool:
    """Copy the shell's output to `capture` until the shell exits.

    Return False if the deadline comes first. The end of the output is no sign that the shell has exited,
    because a background job may hold the pipe open. So a thread waits for the exit, and signals it by closing
    a second pipe.
    """
    assert process.stdout
    exit_read, exit_write = os.pipe()

    def wait() -> None:
        process.wait()
        os.close(exit_write)

    threading.Thread(target=wait, daemon=True).start()
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with process.stdout as output, open(exit_read, "rb") as exit_signal:
        watched = [output, exit_signal]
        while (time_left := deadline - time.monotonic()) > 0:
            ready = select.select(watched, [], [], time_left)[0]
            if output in ready:
                data = os.read(output.fileno(), 1 << 20)
                capture.write(decoder.decode(data, final=not data))
                if not data:
                    watched.remove(output)
            if exit_signal in ready:
                return True
    return False
