"""Clean up after this process however it ends, even by SIGKILL."""

import os
import subprocess
from pathlib import Path

_SCRIPT = Path(__file__).with_suffix(".sh")


class Watchdog:
    """A small shell that waits for a pipe to close, and then ends a process group and removes a folder.

    The kernel closes the pipe when its owner dies. The watchdog is a process and not a thread, so it also
    works when Python is stuck in C code.
    """

    def __init__(
        self,
        *,
        group: int | None = None,
        grace_s: float = 0,
        folder: Path | None = None,
        lifeline: int = subprocess.PIPE,
    ) -> None:
        """The group gets `grace_s` seconds between SIGTERM and SIGKILL.

        `lifeline` is the read end of the pipe to watch. By default it is a new pipe from this process.
        """
        self._process = subprocess.Popen(
            ["/bin/sh", _SCRIPT, str(group or ""), f"{grace_s:g}", folder or ""],
            stdin=lifeline,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            # A watchdog for our own group stays in it, so that it ends when we kill the group ourselves.
            start_new_session=group != os.getpgrp(),
        )

    def clean_up_now(self) -> None:
        """Have the watchdog do its work, and wait until it has finished."""
        self._process.communicate(b"orderly\n")

    def cancel(self) -> None:
        """End the watchdog without any clean-up."""
        self._process.kill()
        self._process.communicate()
