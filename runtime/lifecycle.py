"""Start, find and stop the daemon of a home folder, from another process."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from .home import Home, Unavailable

START_TIMEOUT_S = 60.0
STOP_TIMEOUT_S = 10.0
ClientT = TypeVar("ClientT")


def start(home: Home, env: dict[str, str] | None, connect: Callable[[Home], ClientT]) -> ClientT:
    """Start a daemon, call `connect` until it succeeds, and return the connection."""
    home.create()
    log = os.open(home.file("log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    command = [sys.executable, "-P", "-m", "bimode.runtime.daemon", home.path]
    env = dict(os.environ if env is None else env)
    for name in ("BIMODE_JOURNAL", "BIMODE_STORAGE_STATE", "BIMODE_PROFILE"):
        if env.get(name):  # The daemon runs in another directory, so it needs absolute paths.
            env[name] = os.path.abspath(os.path.expanduser(env[name]))
    daemon = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", env=env, start_new_session=True
    )
    os.close(log)
    # Reap the daemon when it exits, so that it does not stay a zombie under a long-lived caller.
    threading.Thread(target=daemon.wait, daemon=True).start()
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        with suppress(OSError, EOFError):
            return connect(home)
        if daemon.returncode:  # Status 0 means that another daemon won the race to start.
            break
        time.sleep(0.005)
    log_lines = Path(home.file("log")).read_text(errors="replace").strip().splitlines()
    last_line = log_lines[-1] if log_lines else ""
    raise Unavailable(f"The daemon did not start: {last_line}\nIts log is {home.file('log')}.")


def running_pid(home: Home) -> int | None:
    """Return the process id of the home's daemon, or None if none is running.

    The id is read from the lock file. A daemon holds that lock until it exits, so the id in a locked file is
    never stale.
    """
    with suppress(FileNotFoundError, NotADirectoryError, ValueError), open(home.file("lock")) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(lock.read())
    return None


def _signal_and_wait(home: Home, number: signal.Signals) -> bool:
    """Send the daemon a signal, and return whether the daemon is gone within STOP_TIMEOUT_S."""
    pid = running_pid(home)
    if pid is None:
        return True
    with suppress(ProcessLookupError):
        os.kill(pid, number)
    deadline = time.monotonic() + STOP_TIMEOUT_S
    while running_pid(home) == pid and time.monotonic() < deadline:
        time.sleep(0.01)
    return running_pid(home) != pid


def kill(home: Home) -> None:
    """Kill a daemon that does not answer. Its workers and its browser then exit by themselves."""
    _signal_and_wait(home, signal.SIGKILL)


def stop(home: Home) -> bool:
    """Stop the home's daemon, whatever its version, and return whether one was running."""
    was_running = running_pid(home) is not None
    if not _signal_and_wait(home, signal.SIGTERM):
        kill(home)
    with suppress(OSError):  # After a deliberate stop, the next daemon should not warn about lost spaces.
        os.unlink(home.open_spaces_file)
    return was_running
