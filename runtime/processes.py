"""End processes together with all that they started."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from .home import Home

if TYPE_CHECKING:
    import psutil

_LONGEST_WAIT_S = 3


def signal_group(group: int, number: int = signal.SIGKILL) -> bool:
    """Whether the process group had a member."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


def kill_trees(roots: Iterable["psutil.Process"]) -> None:
    """Kill each process and its descendants, in whatever group, and wait until they are dead."""
    import psutil

    doomed: set[psutil.Process] = set()
    for root in roots:
        with suppress(psutil.Error):
            doomed |= {root, *root.children(recursive=True)}
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
    # Not psutil's wait_procs, which would reap our own children and wait in vain for others' zombies.
    deadline = time.monotonic() + _LONGEST_WAIT_S
    for process in doomed:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)


def kill_users_of(home: Home) -> None:
    """Kill every other process that was started with this home. A daemon keeps its environment."""
    import psutil

    users = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get("BIMODE_HOME") == home.path:
                users.append(process)
    kill_trees(users)
