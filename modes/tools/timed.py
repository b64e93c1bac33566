"""A terminal tool that waits and echoes as Codex's does, to measure what that alone costs.

Codex cannot tell that a REPL has answered. Each call lasts until its timer runs out or the process exits, and
returns whatever the terminal showed, echo included. The times are those of openai-codex 0.167.
"""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from ..repl.screen import PROMPT
from .terminal import Pty, Terminal, TerminalArguments
from .tool import LONGEST_WAIT_S, Capture, Result, Tool

WRITE_S, POLL_S, START_S, LONGEST_TIMER_S, LONGEST_POLL_S = 0.25, 5.0, 10.0, 30.0, 300.0


class TimedArguments(TerminalArguments):
    timeout: float = Field(
        WRITE_S,
        ge=0,
        description=f"Seconds to wait for output, {LONGEST_TIMER_S:g} at most. "
        f"Unless it is given, start waits {START_S:g}. A poll waits {POLL_S:g} to {LONGEST_POLL_S:g}.",
    )


def timer_s(given: TimedArguments) -> float:
    if given.action == "start" and "timeout" not in given.model_fields_set:
        return START_S
    if given.action in ("poll", "write") and not given.input:
        return min(max(given.timeout, POLL_S), LONGEST_POLL_S)
    return min(max(given.timeout, WRITE_S), LONGEST_TIMER_S)


class _TimedPty(Pty):
    shows_echo = True

    def collect(self, timeout: float) -> str:
        with self._changed:
            exited = self._changed.wait_for(lambda: self.exit_status is not None, timeout)
            capture, self._capture = self._capture, Capture()
        return capture.text((exited and self._prompt()) or "")


class TimedTerminal(Terminal):
    arguments = TimedArguments
    has_timer = True
    pty = _TimedPty

    def call(self, arguments: Mapping[str, Any], longest_s: float = LONGEST_WAIT_S) -> Result:
        return super().call(
            {**arguments, "timeout": timer_s(TimedArguments.model_validate(arguments))}, longest_s
        )


def needs_poll(tool: Tool, output: str) -> bool:
    """Whether a script must poll, as a model would, because the timer ran out before the prompt came."""
    return tool.has_timer and not output.endswith(PROMPT) and "[the REPL exited" not in output
