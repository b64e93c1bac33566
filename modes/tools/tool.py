"""Define the interface of a tool, and the limits that all tools share so that none favours its mode."""

import copy
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from pydantic import BaseModel, ConfigDict

from bimode.runtime import wire
from bimode.runtime.output import OutputCap

from ..repl.screen import PROMPT

DEFAULT_WAIT_S = wire.DEFAULT_TIMEOUT_S + 30
"""A tool waits longer than the executor's timeout, so that the agent sees the executor's own message."""
MAX_WAIT_S = 900
MAX_OUTPUT = wire.DEFAULT_MAX_OUTPUT + 10_000
"""A tool's output limit is above the executor's, so that no output is cut twice."""
NO_OUTPUT = "[no output]\n"
"""Stands in for an empty result, which some providers refuse and a model could take for a lost one."""

_RUNTIME_PREFIXES = ("[bimode] ", "[dialog] ", NO_OUTPUT.strip())
ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[@-Z\\-_])?")


class MissingProgram(Exception):
    """A program that a mode needs is not installed, or does not start. The message says what to do."""


# Pydantic copies a model's docstring into the schema that an agent sees, so these models have none.
class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


def unchecked_arguments(parameters: dict[str, Any]) -> type[Arguments]:
    """Return an arguments model that accepts anything, and publishes `parameters` as its JSON Schema.

    This is for a tool that validates its arguments itself.
    """

    class Unchecked(Arguments):
        model_config = ConfigDict(extra="allow")

        @classmethod
        def model_json_schema(cls, *given: Any, **more: Any) -> dict[str, Any]:
            return copy.deepcopy(parameters)

    return Unchecked


class Result(NamedTuple):
    text: str
    control: bool = False
    """True if the call ran no code: it only started, polled, interrupted or ended a REPL."""
    is_error: bool = False
    """True if an MCP server marked the result as an error."""


class Tool(Protocol):
    name: str
    description: str
    has_timer: bool
    """True if a call lasts until a timer runs out, even when the code has finished sooner."""

    @property
    def arguments(self) -> type[Arguments]: ...

    def call(self, arguments: Mapping[str, Any], max_wait_s: float = MAX_WAIT_S) -> Result:
        """Run the tool for at most `max_wait_s`. Raises pydantic's ValidationError for bad arguments."""

    def close(self) -> None:
        """Kill every process that the tool started. Another thread may call this during a call."""


def schema(tool: Tool) -> dict[str, Any]:
    """Return the JSON Schema of a tool's arguments, without the titles, which would only cost tokens."""
    full = tool.arguments.model_json_schema()
    full.pop("title", None)
    for name, field in full.get("properties", {}).items():
        # `true` allows any value, but providers accept that only when it is written as an empty schema.
        if field is True:
            full["properties"][name] = {}
        elif field:
            field.pop("title", None)
    return full


def last_printed(output: str) -> str:
    """Return the last line that the code itself printed. A scripted solution gives its answer that way."""
    lines = output.rstrip().removesuffix(PROMPT.rstrip()).splitlines()
    for line in reversed(lines):
        if line.strip() and not line.startswith(_RUNTIME_PREFIXES):
            return line.rstrip()
    return ""


class Capture:
    """Collects a tool's output for an agent to read: limited in length, and with escape codes removed."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._cap = OutputCap(MAX_OUTPUT, lambda stream, text: self._pieces.append(text))

    def write(self, text: str) -> None:
        self._cap.write(wire.STDOUT, text)

    def text(self, last_line: str = "") -> str:
        """Return the collected output, followed by `last_line` on a line of its own."""
        self._cap.finish()
        text = ESCAPES.sub("", "".join(self._pieces))
        if last_line and text and not text.endswith("\n"):
            text += "\n"
        return text + last_line
