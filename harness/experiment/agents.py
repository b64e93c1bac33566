"""The agents that an experiment can name, and the player that puts an agent together with a model.

An agent is either a class, listed in `AGENTS`, or a named program, described by a table in agents.toml.
"""

import shlex
import tomllib
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, Field, JsonValue, ValidationError

from bimode.base.errors import UsageError
from bimode.base.validation import first_problem

from ..record import Source
from .settings import BaseUrl, Settings

ApiName = Literal["chat", "responses", "messages", "gemini"]


def _check_quotes(text: str) -> str:
    shlex.split(text)  # Raises if a quote is left open.
    return text


def _check_below_home(path: str) -> str:
    if not PurePosixPath(path).name or path.startswith(("/", "~")) or ".." in path.split("/"):
        raise ValueError("must be a file below the program's home, such as .config/agent.json")
    return path


Words = Annotated[str, AfterValidator(_check_quotes)]


class LaunchSettings(Settings):
    """Extra arguments, environment variables and files for a program. Any string may hold placeholders."""

    args: Words = ""
    env: dict[str, str] = Field(default_factory=dict)
    files: dict[Annotated[str, AfterValidator(_check_below_home)], str | dict[str, JsonValue]] = Field(
        default_factory=dict
    )
    """File contents, by their path below the program's home folder. A table is written as JSON."""


class ProgramSettings(LaunchSettings):
    """A named agent program: how to start it, point it at the model proxy and give it an MCP server."""

    command: Words = Field(min_length=1)
    install: str = ""
    provider: Literal["openai", "anthropic", "google"] | None = None
    """The provider to assume for a model whose name has no prefix."""
    tty: bool = False
    """True if the program's own tools can keep a process running in a terminal."""
    apis: dict[ApiName, LaunchSettings] = Field(default_factory=dict)
    """The APIs that the program speaks, each with the settings that select it. Empty means any API."""
    mcp: LaunchSettings | None = None
    """The settings that give the program an arm's tools through MCP. None if it does not speak MCP."""


PROGRAMS = {
    name: ProgramSettings(**table)
    for name, table in tomllib.loads(Path(__file__).with_name("agents.toml").read_text("utf-8")).items()
}


class AgentKind(NamedTuple):
    path: str
    """The agent's class, as `module:Class` under bimode.harness.

    It is imported late, since some need an extra.
    """
    source: Source
    takes: tuple[str, ...] = ()
    """The player settings that this agent uses."""
    own_tools: bool = False
    """True if the agent brings its own shell tools."""

    @property
    def is_program(self) -> bool:
        return self.path.startswith("agents.programs.")


AGENTS = {
    "replay": AgentKind("agents.replay:Replay", "replayed", ("recordings",)),
    "reference": AgentKind("agents.reference:Reference", "scripted"),
    "llm": AgentKind("agents.llm:Llm", "live", ("model", "base_url")),
    "codex": AgentKind("agents.programs.codex:Codex", "live", ("model", "base_url"), own_tools=True),
    "command": AgentKind("agents.programs.command:CommandAgent", "live", ("model", "base_url", "command")),
    "relay": AgentKind("", "live", ("model",)),  # `bimode episode` plays it, and no run does.
}

NAMED = AgentKind("agents.programs.named:NamedAgent", "live", ("model", "base_url"), own_tools=True)
"""The kind of every agent that is not in `AGENTS`: a program described by `ProgramSettings`."""

AgentName = Annotated[str, AfterValidator(str.lower)]

Options = TypeVar("Options", bound=Settings)


class Player(Settings):
    """An agent with its model. Each player's arms are compared with each other, never with another's."""

    name: str = ""
    agent: AgentName = "replay"
    model: str | None = None
    base_url: BaseUrl | None = None
    command: str | None = None
    recordings: str | None = None
    """The run folder to replay, in place of the bundled recordings."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Settings that only this kind of agent understands."""
    external: bool = Field(default=False, exclude_if=lambda external: not external)
    """True if an external model answers the program's requests through `bimode episode`.

    `model` is then the name of the external model.
    """
    configured_as: str | None = Field(default=None, exclude_if=lambda model: model is None)
    """With an external model, the model name that the program is configured with."""

    @property
    def kind(self) -> AgentKind:
        return AGENTS.get(self.agent, NAMED)

    @property
    def source(self) -> Source:
        return "replayed" if self.external and self.recordings else self.kind.source

    @property
    def own_tools(self) -> bool:
        """True if the brief should speak of a shell and a tty in general, and not name bimode's tools."""
        return self.kind.own_tools or bool(self.options.get("own_tools"))

    def options_as(self, kind: type[Options]) -> Options:
        """Validate `options` against the agent's own settings class."""
        try:
            return kind.model_validate(self.options)
        except ValidationError as error:
            raise UsageError(f"The {self.agent} agent's option {first_problem(error, kind)}") from error
