"""Print errors with only the agent's own lines in the traceback, and none from bimode or a library."""

import asyncio
import logging
import os
import sys
import sysconfig
import traceback
from contextlib import suppress
from types import FrameType
from typing import Any

from ..redaction import redact_logins

AGENT_FILE_PREFIX = "<code "
_LIBRARY_PATHS = (
    "<frozen",
    os.path.dirname(os.path.dirname(__file__)),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    # Libraries may also come from the user's site folder, or from one that a .pth file names.
    *(folder for folder in sys.path if folder.endswith(("site-packages", "dist-packages"))),
)
_HINTS = {
    "asyncio.run() cannot be called": "The code already runs in an event loop: write `await main()`.",
    "'coroutine' object": "A call is missing its `await`.",
}


def is_in_agent_code(frame: FrameType | None) -> bool:
    """Return whether any frame on this stack belongs to the agent's code."""
    frames = traceback.walk_stack(frame) if frame else ()
    return any(each.f_code.co_filename.startswith(AGENT_FILE_PREFIX) for each, _ in frames)


def write_stderr(text: str) -> None:
    with suppress(Exception):  # The code may have closed or replaced the stream.
        sys.stderr.write(text)


def print_error(error: BaseException) -> None:
    summary = traceback.TracebackException.from_exception(error)
    _remove_library_frames(summary)
    hints = [f"Hint: {hint}\n" for phrase, hint in _HINTS.items() if phrase in str(summary)]
    write_stderr(redact_logins("".join([*summary.format(), *hints]).replace("playwright._impl._errors.", "")))


def _remove_library_frames(summary: traceback.TracebackException) -> None:
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(_LIBRARY_PATHS)]
    for link in ("__cause__", "__context__"):
        if linked := getattr(summary, link):
            _remove_library_frames(linked)
            if not linked.stack:  # The linked exception was raised and handled inside a library.
                setattr(summary, link, None)
    for member in summary.exceptions or ():
        _remove_library_frames(member)


class _ListenerErrorHandler(logging.Handler):
    """Prints the errors that Playwright logs when one of the code's event listeners raises."""

    def emit(self, record: logging.LogRecord) -> None:
        write_stderr(f"{record.getMessage()}\n")
        if record.exc_info and record.exc_info[1]:
            print_error(record.exc_info[1])


def report_background_errors(loop: asyncio.AbstractEventLoop) -> None:
    """Arrange for errors in the code's background tasks and event listeners to be printed."""

    def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        frames = traceback.extract_tb(error.__traceback__) if isinstance(error, Exception) else []
        if error and any(frame.filename.startswith(AGENT_FILE_PREFIX) for frame in frames):
            write_stderr("Error in a background task:\n")
            print_error(error)

    loop.set_exception_handler(report)
    logger = logging.getLogger("playwright")
    logger.addHandler(_ListenerErrorHandler())
    logger.propagate = False
