"""Provide the terminal tool, which runs a REPL on a pty, pastes code into it and waits for its prompt."""

import codecs
import os
import secrets
import signal
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import pexpect
from pydantic import Field

from ..repl.keyboard import ENTER, INTERRUPT, PASTE_END, PASTE_START
from ..repl.loop import EXIT_COMMANDS
from ..repl.screen import MARK_END, MARK_VARIABLE, MORE_PROMPT, PROMPT, mark_start
from .tool import DEFAULT_WAIT_S, MAX_WAIT_S, Arguments, Capture, Result

_PROMPT_BY_STATE = {
    "ready": PROMPT,
    "more": MORE_PROMPT + "[the code is unfinished: write the rest, or interrupt]",
}


class TerminalArguments(Arguments):
    action: Literal["start", "write", "poll", "interrupt"]
    input: str = Field("", description="The code to write. Enter is pressed after it.")
    timeout: float = Field(DEFAULT_WAIT_S, ge=0, description="Seconds to wait at most.")


class Pty:
    """One REPL process on a pseudo-terminal.

    A thread reads its output all the time, so the REPL never blocks on a full buffer while code is being
    written to it.
    """

    shows_echo = False

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        secret = secrets.token_hex(16)
        self._mark_start = mark_start(secret)
        self._child: pexpect.spawn[bytes] = pexpect.spawn(
            command[0],
            list(command[1:]),
            cwd=str(cwd),
            env={**env, MARK_VARIABLE: secret},
            dimensions=(50, 200),
        )
        self._child.delaybeforesend = None
        self._child.ptyproc.delayafterclose = 0  # type: ignore[attr-defined]
        self._changed = threading.Condition()
        self._capture = Capture()
        self._bytes_sent = 0
        self._state: tuple[str, int] | None = None
        """The last `ready` or `more` mark, with the number of input bytes that the REPL had handled."""
        # Keep what comes before the first mark, since it can only be the reason why the REPL cannot start.
        self._in_output = True
        self.exit_status: int | None = None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        pending = ""
        with suppress(OSError):
            while data := os.read(self._child.child_fd, 1 << 16):
                with self._changed:
                    pending = self._process_output(pending + decoder.decode(data))
                    self._changed.notify_all()
        self._child.wait()
        with self._changed:
            self._child.close()
            self.exit_status = self._child.exitstatus or -(self._child.signalstatus or 0)
            self._changed.notify_all()

    def _process_output(self, text: str) -> str:
        """Capture the code's output in `text`, and update the state from the marks (see repl/screen.py).

        Returns the end of the text if that may be half of a mark or of a CRLF. The caller passes it in again
        with the next read.
        """
        while True:
            before, mark_found, after = text.partition(self._mark_start)
            word, mark_complete, rest = after.partition(MARK_END)
            if not mark_found:
                before = text.removesuffix(self._incomplete_ending(text))
            if self._in_output or self.shows_echo:
                self._capture.write(before.replace("\r\n", "\n"))
            if not mark_complete:
                return text[len(before) :]
            kind, _, count = word.partition(";")
            self._in_output = kind == "out"
            if count:
                self._state = kind, int(count)
            text = rest

    def _incomplete_ending(self, text: str) -> str:
        """Return the end of `text` that could be the start of a mark or of a CRLF. It may be empty."""
        last_escape = text.rfind("\x1b")
        if last_escape >= 0 and self._mark_start.startswith(text[last_escape:]):
            return text[last_escape:]
        return "\r" if text.endswith("\r") else ""

    def send(self, text: str) -> None:
        data = text.encode(errors="replace")
        self._bytes_sent += len(data)
        with suppress(OSError):  # The REPL has exited, and `collect` will report that.
            while data:
                written = self._child.send(data)
                data = data[written:]

    def _prompt_if_ready(self) -> str | None:
        """Return the prompt or exit message that ends a result, or None if the REPL is still busy."""
        if self.exit_status is not None:
            return f"[the REPL exited with status {self.exit_status}]"
        if self._state is None:
            return None
        kind, bytes_handled = self._state
        return _PROMPT_BY_STATE[kind] if bytes_handled >= self._bytes_sent else None

    def _take_capture(self) -> Capture:
        capture = self._capture
        self._capture = Capture()
        return capture

    def wait_until_ready(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(self._prompt_if_ready, timeout)

    def collect(self, timeout: float) -> str:
        """Wait up to `timeout` for the REPL to handle all its input, and return its new output."""
        with self._changed:
            prompt = self._changed.wait_for(self._prompt_if_ready, timeout)
            capture = self._take_capture()
        return capture.text(prompt or "[still running: poll for more, or interrupt]")

    def close(self) -> None:
        if self.exit_status is None and self._child.pid:
            with suppress(ProcessLookupError):
                os.kill(self._child.pid, signal.SIGKILL)
        self._reader.join(5)


def as_paste(code: str) -> str:
    """Return the input that pastes `code` into the REPL and presses Enter."""
    # If the code contains the end-of-paste marker, send it as two pastes that are split inside the marker.
    split_mark = PASTE_END[:1] + PASTE_END + PASTE_START + PASTE_END[1:]
    return PASTE_START + code.replace(PASTE_END, split_mark) + PASTE_END + ENTER


class TerminalTool:
    name = "terminal"
    description = "Start the REPL, write code to it, poll it or interrupt it, and return its output."
    arguments = TerminalArguments
    has_timer = False
    pty_class = Pty

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._command = command
        self._cwd = cwd
        self._env = env
        self._pty: Pty | None = None

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        given = TerminalArguments.model_validate(arguments)
        # Input is written whatever the action is, so that no code is silently dropped.
        has_code = given.action == "write" or bool(given.input)
        is_control = not has_code or given.input.strip() in (*EXIT_COMMANDS, "")
        was_running = self._pty is not None and self._pty.exit_status is None
        if given.action == "start" and not was_running:
            self._cwd.mkdir(parents=True, exist_ok=True)
            self._pty = self.pty_class(self._command, self._cwd, self._env)
        elif given.action == "start" and not has_code:
            return Result("The REPL is running already.", is_control)
        if self._pty is None:
            return Result('No REPL is running. Use the action "start" first.', is_control)
        if given.action == "interrupt":
            self._pty.send(INTERRUPT)
        if has_code:
            if given.action == "interrupt" or not was_running:
                self._pty.wait_until_ready(max_wait_s)
            self._pty.send(as_paste(given.input))
        return Result(self._pty.collect(min(given.timeout, max_wait_s)), is_control)

    def close(self) -> None:
        if self._pty:
            self._pty.close()
