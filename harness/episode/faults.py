"""Tell a fault of the machine's, which must not be scored, from one that the agent brought about."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from ..errors import BimodeError, EpisodeError, OutOfBudget
from ..sandbox.outside import Sandbox

LEAST_FREE_BYTES = 16 * 2**20
_ENDS_PROCESSES = re.compile(r"\b(p?kill|killall|killpg|terminate)\b|Browser\.(close|crash)|browsercrash")


def require_disk_space(folder: Path) -> None:
    """A browser on a full disk fails in ways that look like the agent's."""
    if (free := shutil.disk_usage(folder).free) < LEAST_FREE_BYTES:
        raise BimodeError(
            f"The disk of {folder} is full: {free >> 20} MiB are left. "
            "Free some space, or set TMPDIR. Earlier episodes are intact."
        )


def raise_machine_fault(sandbox: Sandbox, sent: Iterable[str]) -> None:
    """No process can learn who killed it. So a loss is the agent's only if what it `sent` ends processes."""
    require_disk_space(sandbox.folder.parent)
    if not (sandbox.has_ended or sandbox.browser_was_lost):
        return
    if not any(map(_ENDS_PROCESSES.search, sent)):
        what = "sandbox" if sandbox.has_ended else "browser"
        raise EpisodeError("runtime", f"The {what} was killed, or crashed, during the episode.")
    if sandbox.has_ended:
        raise OutOfBudget("the agent ended its own sandbox")
