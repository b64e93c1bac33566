"""Proxy objects for the tools and programs that run inside a sandbox."""

import pkgutil
import threading
from collections.abc import Mapping
from concurrent.futures import Future, wait
from contextlib import suppress
from types import NoneType
from typing import Any

from pydantic import BaseModel

from bimode.modes.tools.tool import MAX_WAIT_S, Arguments, Result, unchecked_arguments
from bimode.runtime.home import Unavailable

from .process import ANSWER_S, InsideProcess, SandboxEnded


class ToolDescription(BaseModel):
    number: int
    name: str
    description: str
    has_timer: bool
    model: str
    """The import path of the pydantic class of the tool's arguments."""
    parameters: dict[str, Any]


class OpenedTools(BaseModel):
    tools: list[ToolDescription]
    env: dict[str, str]
    instructions: str


class InsideTool:
    def __init__(self, process: InsideProcess, tool: ToolDescription) -> None:
        self.name, self.description, self.has_timer = tool.name, tool.description, tool.has_timer
        self._process, self._number = process, tool.number
        self.arguments: type[Arguments] = unchecked_arguments(tool.parameters)
        if tool.model.startswith("bimode.modes.") and "<locals>" not in tool.model:
            self.arguments = pkgutil.resolve_name(tool.model)

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        timeout = 2 * max_wait_s + ANSWER_S  # A terminal may wait for its REPL, and then for the code.
        try:
            return self._process.ask(
                Result, "call_tool", self._number, arguments, max_wait_s, timeout=timeout
            )
        except Unavailable:
            self.arguments.model_validate(arguments)  # If the arguments were at fault, raise that error.
            raise

    def close(self) -> None:
        with suppress(SandboxEnded):
            self._process.ask(NoneType, "close_tool", self._number)


class SandboxProcess:
    def __init__(self, process: InsideProcess, pid: int) -> None:
        self._process, self._pid = process, pid
        self._status: Future[int] = Future()
        threading.Thread(target=self._wait_for_status, daemon=True).start()

    def _wait_for_status(self) -> None:
        try:
            self._status.set_result(self._process.ask(int, "wait_for_program", self._pid, timeout=None))
        except SandboxEnded as error:
            self._status.set_exception(error)

    def wait(self, timeout: float | None) -> int | None:
        """Return the program's exit status, or None if it is still running after `timeout` seconds."""
        return self._status.result() if wait([self._status], timeout).done else None

    def end(self) -> None:
        """Kill the program and everything that it started."""
        with suppress(SandboxEnded):
            self._process.ask(NoneType, "end_program", self._pid)
