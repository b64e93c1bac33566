"""Run a copy of an application for one episode, and end it whatever happens."""

import http.client
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil

from bimode.base.watchdog import Watchdog
from bimode.tasks.shell import Shell
from bimode.tasks.task import SetupError

GRACE_S = 5
_POLL_S = 0.05


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Application(NamedTuple):
    shell: Shell
    """Its commands know the copy's port and folder."""
    require_running: Callable[[], None]
    """Raises SetupError if the copy has ended, since no agent could pass without it."""


@contextmanager
def run_application(command: str, ready: str, port: int, shell: Shell) -> Iterator[Application]:
    """Enters once the path `ready` answers."""
    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="bimode-app-", ignore_cleanup_errors=True)
        )
        own = {"BIMODE_PORT": str(port), "BIMODE_APP_DIR": folder}
        shell = replace(shell, variables={**shell.variables, **own})
        log = stack.enter_context(tempfile.TemporaryFile())
        process = shell.start(command, log, PYTHONUNBUFFERED="1")
        watchdog = Watchdog(group=process.pid, grace_s=GRACE_S, folder=Path(folder))
        stack.callback(watchdog.cancel)
        stack.callback(_end, process)

        def with_log(what: str) -> str:
            return f"The application `{command}` {what} Its log ends:\n{shell.tail(log) or '(nothing)'}"

        if not _wait_for(lambda: process.poll() is not None or _answers(port, ready), shell.timeout):
            raise SetupError(
                with_log(f"did not answer at {ready} on 127.0.0.1:$BIMODE_PORT within {shell.timeout:g} s.")
            )
        if process.returncode is not None:
            raise SetupError(
                with_log(f"exited with status {process.returncode}. It must stay in the foreground.")
            )

        def require_running() -> None:
            if process.poll() is not None:
                raise SetupError(with_log(f"ended during the episode, with status {process.returncode}."))

        yield Application(shell, require_running)


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    return met


def _answers(port: int, path: str) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=GRACE_S)
    with suppress(OSError, http.client.HTTPException), closing(connection):
        connection.request("GET", path)
        return connection.getresponse().status < 500
    return False


def _end(process: subprocess.Popen[bytes]) -> None:
    """It is asked first, so that one which runs a container or a database can stop that."""
    family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group that has only zombies.
            os.killpg(process.pid, number)
        _wait_for(lambda: process.poll() is not None and not any(map(_lives, family)), GRACE_S)
        for member in family:  # It may have left the group.
            with suppress(psutil.Error):
                member.kill()


def _lives(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
