"""Show errors with the agent's own lines, and none of ours or of a library's."""

import asyncio
import logging
import os
import sys
import sysconfig
import traceback
from contextlib import suppress
from types import FrameType
from typing import Any

from ..masking import without_logins

AGENT_FILE = "<code "
_NOT_THE_AGENTS = (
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
    frames = traceback.walk_stack(frame) if frame else ()
    return any(each.f_code.co_filename.startswith(AGENT_FILE) for each, _ in frames)


def say(text: str) -> None:
    with suppress(Exception):  # The code may have closed or replaced the stream.
        sys.stderr.write(text)


def show(error: BaseException) -> None:
    summary = traceback.TracebackException.from_exception(error)
    _prune(summary)
    hints = [f"Hint: {hint}\n" for sign, hint in _HINTS.items() if sign in str(summary)]
    say(without_logins("".join([*summary.format(), *hints]).replace("playwright._impl._errors.", "")))


def _prune(summary: traceback.TracebackException) -> None:
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(_NOT_THE_AGENTS)]
    for link in ("__cause__", "__context__"):
        if linked := getattr(summary, link):
            _prune(linked)
            if not linked.stack:  # It was raised and handled inside a library.
                setattr(summary, link, None)
    for member in summary.exceptions or ():
        _prune(member)


class _ListenerErrors(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"{record.getMessage()}\n")
        if record.exc_info and record.exc_info[1]:
            show(record.exc_info[1])


def report_background_errors(loop: asyncio.AbstractEventLoop) -> None:
    def report(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception")
        frames = traceback.extract_tb(error.__traceback__) if isinstance(error, Exception) else []
        if error and any(frame.filename.startswith(AGENT_FILE) for frame in frames):
            say("Error in a background task:\n")
            show(error)

    loop.set_exception_handler(report)
    logger = logging.getLogger("playwright")
    logger.addHandler(_ListenerErrors())
    logger.propagate = False
