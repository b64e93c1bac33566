"""Start, find and end a home's daemon, from outside it."""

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
Connection = TypeVar("Connection")


def start(home: Home, env: dict[str, str] | None, reach: Callable[[Home], Connection]) -> Connection:
    """Start a daemon, and return what `reach` does once it stops raising."""
    home.create()
    log = os.open(home.file("log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    command = [sys.executable, "-P", "-m", "bimode.runtime.daemon", home.path]
    env = {**(os.environ if env is None else env)}
    for name in ("BIMODE_JOURNAL", "BIMODE_STORAGE_STATE", "BIMODE_PROFILE"):
        if env.get(name):  # The daemon does not share our directory.
            env[name] = os.path.abspath(os.path.expanduser(env[name]))
    daemon = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd="/", env=env, start_new_session=True
    )
    os.close(log)
    threading.Thread(target=daemon.wait, daemon=True).start()  # A long-lived caller must reap it.
    deadline = time.monotonic() + START_TIMEOUT_S
    while time.monotonic() < deadline:
        with suppress(OSError, EOFError):
            return reach(home)
        if daemon.returncode:  # Status 0 means that another daemon won the race to start.
            break
        time.sleep(0.005)
    last_words = Path(home.file("log")).read_text(errors="replace").strip().splitlines()[-1:]
    raise Unavailable(f"The daemon did not start: {''.join(last_words)}\nIts log is {home.file('log')}.")


def running_pid(home: Home) -> int | None:
    """The daemon holds the lock for life, so a locked file's number is never a stale one."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError), open(home.file("lock")) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return int(lock.read())
    return None


def _signal_and_wait(home: Home, number: signal.Signals) -> bool:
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
    """End a daemon that does not answer. Its workers and browser follow it by themselves."""
    _signal_and_wait(home, signal.SIGKILL)


def stop(home: Home) -> bool:
    """End the daemon, of whatever version, and say whether there was one."""
    was_running = running_pid(home) is not None
    if not _signal_and_wait(home, signal.SIGTERM):
        kill(home)
    with suppress(OSError):  # Stopping on purpose loses nothing that needs a warning.
        os.unlink(home.file("open.json"))
    return was_running
