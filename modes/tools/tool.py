"""What a tool is, and what the tools share so that neither favours its mode."""

import copy
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from bimode.runtime import wire
from bimode.runtime.output import STDOUT, Cap

from ..repl.screen import PROMPT

DEFAULT_WAIT_S = wire.DEFAULT_TIMEOUT_S + 30
"""Longer than the executor's timeout, so that the executor's message is what an agent sees."""
LONGEST_WAIT_S = 900
MAX_OUTPUT = wire.DEFAULT_MAX_OUTPUT + 10_000
"""Above the executor's cap, so that its output is not cut twice."""
NO_OUTPUT = "[no output]\n"
"""Some providers refuse an empty result, and a model cannot tell one from a lost one."""

_OURS = ("[bimode] ", "[dialog] ", NO_OUTPUT.strip())
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[@-Z\\-_])?")


class Missing(Exception):
    """A program that a mode needs is not installed, or does not start. The message says what to do."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


def unchecked_arguments(parameters: dict[str, Any]) -> type[Arguments]:
    """For a tool that publishes this JSON Schema, and checks its arguments itself."""

    class Unchecked(Arguments):
        model_config = ConfigDict(extra="allow")

        @classmethod
        def model_json_schema(cls, *given: Any, **more: Any) -> dict[str, Any]:
            return copy.deepcopy(parameters)

    return Unchecked


class Result(NamedTuple):
    text: str
    control: bool = False
    """The call only started, polled, interrupted or ended a REPL."""
    is_error: bool = False
    """An MCP server has marked it so."""


class Tool(Protocol):
    name: str
    description: str
    has_timer: bool
    """A call lasts until a timer runs out, even if the code has finished."""

    @property
    def arguments(self) -> type[Arguments]: ...

    def call(self, arguments: Mapping[str, Any], longest_s: float = LONGEST_WAIT_S) -> Result:
        """Raises pydantic's ValidationError if the arguments are malformed."""

    def close(self) -> None:
        """End every process that the tool started. May be called from another thread during a call."""


def schema(tool: Tool) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments, without the titles that would only cost tokens."""
    full = tool.arguments.model_json_schema()
    full.pop("title", None)
    for name, field in full.get("properties", {}).items():
        if field is True:  # Any value will do, which providers take only as an empty schema.
            full["properties"][name] = {}
        elif field:
            field.pop("title", None)
    return full


def last_printed(output: str) -> str:
    """The last line that the code itself printed, which is a scripted solution's answer."""
    lines = output.rstrip().removesuffix(PROMPT.rstrip()).splitlines()
    return next(
        (line for line in reversed(lines) if line.strip() and not line.startswith(_OURS)), ""
    ).rstrip()


class Capture:
    """Output as an agent should read it: capped, and free of escape codes."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._cap = Cap(MAX_OUTPUT, lambda stream, text: self._pieces.append(text))

    def write(self, text: str) -> None:
        self._cap.write(STDOUT, text)

    def text(self, last_line: str = "") -> str:
        self._cap.finish()
        text = ESCAPES.sub("", "".join(self._pieces))
        return text + ("\n" if last_line and text and not text.endswith("\n") else "") + last_line
