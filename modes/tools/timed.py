"""Provide a terminal tool that waits and echoes as Codex's does, to measure the cost of that alone.

Codex cannot tell that a REPL has answered. Each call lasts until its timer runs out or the process exits, and
returns whatever the terminal showed, echo included. The times are those of openai-codex 0.167.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from ..repl.screen import PROMPT
from .terminal import Pty, TerminalArguments, TerminalTool
from .tool import MAX_WAIT_S, Result, Tool

WRITE_S = 0.25
POLL_S = 5.0
START_S = 10.0
MAX_TIMER_S = 30.0
MAX_POLL_S = 300.0


class TimedArguments(TerminalArguments):
    timeout: float = Field(
        WRITE_S,
        ge=0,
        description=f"Seconds to wait for output, {MAX_TIMER_S:g} at most. "
        f"Unless it is given, start waits {START_S:g}. A poll waits {POLL_S:g} to {MAX_POLL_S:g}.",
    )


def timer_s(given: TimedArguments) -> float:
    """Return how many seconds a call with these arguments waits, by Codex's rules."""
    if given.action == "start" and "timeout" not in given.model_fields_set:
        return START_S
    if given.action in ("poll", "write") and not given.input:
        return min(max(given.timeout, POLL_S), MAX_POLL_S)
    return min(max(given.timeout, WRITE_S), MAX_TIMER_S)


class _TimedPty(Pty):
    shows_echo = True

    def collect(self, timeout: float) -> str:
        with self._changed:
            exited = self._changed.wait_for(lambda: self.exit_status is not None, timeout)
            capture = self._take_capture()
        exit_message = self._prompt_if_ready() if exited else None
        return capture.text(exit_message or "")


class TimedTerminalTool(TerminalTool):
    arguments = TimedArguments
    has_timer = True
    pty_class = _TimedPty

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        timeout = timer_s(TimedArguments.model_validate(arguments))
        return super().call({**arguments, "timeout": timeout}, max_wait_s)


def needs_poll(tool: Tool, output: str) -> bool:
    """Return whether a scripted agent must poll, because the tool's timer ran out before the prompt came."""
    return tool.has_timer and not output.endswith(PROMPT) and "[the REPL exited" not in output
