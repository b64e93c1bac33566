"""Kill processes together with all the processes that they started."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from .home import Home

if TYPE_CHECKING:
    import psutil

_EXIT_TIMEOUT_S = 3


def signal_group(group: int, number: int = signal.SIGKILL) -> bool:
    """Send a signal to a process group, and return whether the group had any member to receive it."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


def kill_trees(roots: Iterable["psutil.Process"]) -> None:
    """Kill each process and its descendants, in whatever group, and wait until they are dead."""
    import psutil

    targets: set[psutil.Process] = set()
    for root in roots:
        with suppress(psutil.Error):
            targets |= {root, *root.children(recursive=True)}
    for process in targets:
        with suppress(psutil.Error):
            process.kill()
    # psutil's wait_procs is no use here: it would reap this process's own children, and would wait in vain
    # for zombies that belong to other parents.
    deadline = time.monotonic() + _EXIT_TIMEOUT_S
    for process in targets:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)


def kill_processes_using(home: Home) -> None:
    """Kill every other process that has this home in BIMODE_HOME.

    That includes the home's daemon, which inherits the environment of the process that started it.
    """
    import psutil

    users = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get("BIMODE_HOME") == home.path:
                users.append(process)
    kill_trees(users)
