"""Tell a failure of the machine, which is not scored, from one that the agent caused."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from bimode.base.errors import BimodeError

from ..errors import EpisodeError, OutOfBudget
from ..sandbox.outside import Sandbox

MIN_FREE_BYTES = 16 * 2**20
_ENDS_PROCESSES = re.compile(r"\b(p?kill|killall|killpg|terminate)\b|Browser\.(close|crash)|browsercrash")


def require_disk_space(folder: Path) -> None:
    """Raise BimodeError, which stops the run, if the disk that holds `folder` is nearly full.

    A browser on a full disk fails in ways that look like the agent's fault.
    """
    if (free := shutil.disk_usage(folder).free) < MIN_FREE_BYTES:
        raise BimodeError(
            f"The disk of {folder} is full: {free >> 20} MiB are left. "
            "Free some space, or set TMPDIR. Earlier episodes are intact."
        )


def check_machine_fault(sandbox: Sandbox, sent: Iterable[str]) -> None:
    """Raise if the disk is full, or if the sandbox or the browser has died and the episode cannot go on.

    A process cannot learn who killed it, so the agent is blamed only if a text that it `sent` looks as if it
    kills processes. Then a dead sandbox raises OutOfBudget, and a dead browser raises nothing. If the agent
    is not blamed, either raises EpisodeError.
    """
    require_disk_space(sandbox.folder.parent)
    if not (sandbox.has_ended or sandbox.browser_was_lost):
        return
    if not any(map(_ENDS_PROCESSES.search, sent)):
        what = "sandbox" if sandbox.has_ended else "browser"
        raise EpisodeError("runtime", f"The {what} was killed, or crashed, during the episode.")
    if sandbox.has_ended:
        raise OutOfBudget("the agent ended its own sandbox")
