"""An agent program as data: how to start it, point it at the model proxy, and give it an MCP server."""

import shlex
import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, JsonValue

from .settings import Settings

ApiName = Literal["chat", "responses", "messages", "gemini"]


def _words(text: str) -> str:
    shlex.split(text)  # Raises if a quote is left open.
    return text


def _in_its_home(path: str) -> str:
    if not PurePosixPath(path).name or path.startswith(("/", "~")) or ".." in path.split("/"):
        raise ValueError("must be a file below the program's home, such as .config/agent.json")
    return path


Words = Annotated[str, AfterValidator(_words)]


class Addition(Settings):
    """What a program is given beside its command. Every text may hold placeholders."""

    args: Words = ""
    env: dict[str, str] = Field(default_factory=dict)
    files: dict[Annotated[str, AfterValidator(_in_its_home)], str | dict[str, JsonValue]] = Field(
        default_factory=dict
    )
    """By their path in its home. A table is written as JSON."""


class ProgramSettings(Addition):
    command: Words = Field(min_length=1)
    install: str = ""
    provider: Literal["openai", "anthropic", "google"] | None = None
    """Whose a model is, if its name has no prefix."""
    tty: bool = False
    """Its own tools can keep a program running in a terminal."""
    apis: dict[ApiName, Addition] = Field(default_factory=dict)
    """Those that it speaks, each with what chooses it. With none, it takes any."""
    mcp: Addition | None = None
    """What gives it the tools of an arm such as `code-tool`. None if it does not speak MCP."""


PROGRAMS = {
    name: ProgramSettings(**table)
    for name, table in tomllib.loads(Path(__file__).with_name("agents.toml").read_text("utf-8")).items()
}
