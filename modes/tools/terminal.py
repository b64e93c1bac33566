"""The terminal tool: keep a REPL on a pty, paste code into it, and return as soon as it is ready again."""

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
from ..repl.loop import LEAVING
from ..repl.screen import MARK_END, MARK_VARIABLE, MORE_PROMPT, PROMPT, mark_start
from .tool import DEFAULT_WAIT_S, LONGEST_WAIT_S, Arguments, Capture, Result

_STATES = {"ready": PROMPT, "more": MORE_PROMPT + "[the code is unfinished: write the rest, or interrupt]"}


class TerminalArguments(Arguments):
    action: Literal["start", "write", "poll", "interrupt"]
    input: str = Field("", description="The code to write. Enter is pressed after it.")
    timeout: float = Field(DEFAULT_WAIT_S, ge=0, description="Seconds to wait at most.")


class Pty:
    """One REPL process. A thread reads it without pause, so neither side ever blocks the other."""

    shows_echo = False

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        secret = secrets.token_hex(16)
        self._mark = mark_start(secret)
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
        self._sent = 0
        self._state: tuple[str, int] | None = None
        self._in_output = True  # Until the first mark, anything it says is a reason why it cannot start.
        self.exit_status: int | None = None
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        decoder, pending = codecs.getincrementaldecoder("utf-8")("replace"), ""
        with suppress(OSError):
            while data := os.read(self._child.child_fd, 1 << 16):
                with self._changed:
                    pending = self._sort(pending + decoder.decode(data))
                    self._changed.notify_all()
        self._child.wait()
        with self._changed:
            self._child.close()
            self.exit_status = self._child.exitstatus or -(self._child.signalstatus or 0)
            self._changed.notify_all()

    def _sort(self, text: str) -> str:
        """Keep the output and obey the marks. Returns an ending that may be half a mark, or half a CRLF."""
        while True:
            before, found, after = text.partition(self._mark)
            word, whole, rest = after.partition(MARK_END)
            if not found:
                cut = text.rfind("\x1b")
                half = (
                    text[cut:]
                    if cut >= 0 and self._mark.startswith(text[cut:])
                    else "\r" * text.endswith("\r")
                )
                before = text[: len(text) - len(half)]
            if self._in_output or self.shows_echo:
                self._capture.write(before.replace("\r\n", "\n"))
            if not whole:
                return text[len(before) :]
            kind, _, count = word.partition(";")
            self._in_output = kind == "out"
            if count:
                self._state = kind, int(count)
            text = rest

    def send(self, text: str) -> None:
        data = text.encode(errors="replace")
        self._sent += len(data)
        with suppress(OSError):  # It has exited, which `collect` reports.
            while data:
                data = data[self._child.send(data) :]

    def _prompt(self) -> str | None:
        if self.exit_status is not None:
            return f"[the REPL exited with status {self.exit_status}]"
        return _STATES[self._state[0]] if self._state and self._state[1] >= self._sent else None

    def wait_until_ready(self, timeout: float) -> None:
        with self._changed:
            self._changed.wait_for(self._prompt, timeout)

    def collect(self, timeout: float) -> str:
        """The output so far, once the REPL has dealt with all that was sent."""
        with self._changed:
            prompt = self._changed.wait_for(self._prompt, timeout)
            capture, self._capture = self._capture, Capture()
        return capture.text(prompt or "[still running: poll for more, or interrupt]")

    def close(self) -> None:
        if self.exit_status is None and self._child.pid:
            with suppress(ProcessLookupError):
                os.kill(self._child.pid, signal.SIGKILL)
        self._reader.join(5)


def as_paste(code: str) -> str:
    # Code that holds the end mark itself goes as two pastes, split inside the mark.
    split_mark = PASTE_END[:1] + PASTE_END + PASTE_START + PASTE_END[1:]
    return PASTE_START + code.replace(PASTE_END, split_mark) + PASTE_END + ENTER


class Terminal:
    name = "terminal"
    description = "Start the REPL, write code to it, poll it or interrupt it, and return its output."
    arguments = TerminalArguments
    has_timer = False
    pty = Pty

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._command, self._cwd, self._env = command, cwd, env
        self._pty: Pty | None = None

    def call(self, arguments: Mapping[str, Any], longest_s: float = LONGEST_WAIT_S) -> Result:
        given = TerminalArguments.model_validate(arguments)
        writes = given.action == "write" or bool(given.input)  # Code is never dropped, whatever the action.
        control = not writes or given.input.strip() in (*LEAVING, "")
        running = self._pty is not None and self._pty.exit_status is None
        if given.action == "start" and not running:
            self._cwd.mkdir(parents=True, exist_ok=True)
            self._pty = self.pty(self._command, self._cwd, self._env)
        elif given.action == "start" and not writes:
            return Result("The REPL is running already.", control)
        if self._pty is None:
            return Result('No REPL is running. Use the action "start" first.', control)
        if given.action == "interrupt":
            self._pty.send(INTERRUPT)
        if writes:
            if given.action == "interrupt" or not running:
                self._pty.wait_until_ready(longest_s)
            self._pty.send(as_paste(given.input))
        return Result(self._pty.collect(min(given.timeout, longest_s)), control)

    def close(self) -> None:
        if self._pty:
            self._pty.close()
