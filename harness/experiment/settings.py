"""The parts of an experiment: budgets, prices, players and the judge."""

import re
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bimode.tasks.validation import first_fault

from ..errors import UsageError
from ..record import Source


class AgentKind(NamedTuple):
    path: str
    """Its class under bimode.harness. It is imported only when it plays, since some need an extra."""
    source: Source
    takes: tuple[str, ...] = ()
    """The settings of a player that it can use."""
    own_tools: bool = False
    """It brings its own tools."""

    @property
    def is_program(self) -> bool:
        return self.path.startswith("agents.programs.")


AGENTS = {
    "replay": AgentKind("agents.replay:Replay", "replayed", ("recordings",)),
    "reference": AgentKind("agents.reference:Reference", "scripted"),
    "llm": AgentKind("agents.llm:Llm", "live", ("model", "base_url")),
    "codex": AgentKind("agents.programs.codex:Codex", "live", ("model", "base_url"), own_tools=True),
    "command": AgentKind("agents.programs.command:Command", "live", ("model", "base_url", "command")),
    "relay": AgentKind("", "live", ("model",)),  # `bimode episode` plays it, and no run does.
}
NAMED = AgentKind("agents.programs.named:Named", "live", ("model", "base_url"), own_tools=True)
"""The kind of any other name: that of a program which is described as data."""


def _base_url(url: str) -> str:
    """It is stored in the manifest, so it may not carry a key."""
    if not re.fullmatch(r"https?://[^\s/]+(/\S*)?", url, re.I):
        raise ValueError("must look like http://127.0.0.1:8080/v1")
    parts = urlsplit(url)
    _ = parts.port  # Raises if it is no number.
    if parts.username or parts.password or parts.query:
        raise ValueError("may hold no login or query. Put the key in an environment variable")
    return url


BaseUrl = Annotated[str, AfterValidator(_base_url)]
AgentName = Annotated[str, AfterValidator(str.lower)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


Options = TypeVar("Options", bound=Settings)


class Budget(Settings):
    """What one episode may use. One that runs out has the status `limit`, and has failed."""

    tool_calls: int = Field(default=100, gt=0)
    model_calls: int | None = Field(default=None, gt=0)
    tokens: int | None = Field(default=None, gt=0)
    time_s: float = Field(default=1800, gt=0)
    cost_usd: float | None = Field(default=None, gt=0)


class Price(Settings):
    """US dollars a million tokens. Cache reads and writes cost the same as input unless they are given."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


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
    """Whoever runs `bimode episode` answers the program's requests, and `model` names who that is."""
    configured_as: str | None = Field(default=None, exclude_if=lambda model: model is None)
    """With an external model, the one that the program is told it has."""

    @property
    def kind(self) -> AgentKind:
        return AGENTS.get(self.agent, NAMED)

    @property
    def source(self) -> Source:
        return "replayed" if self.external and self.recordings else self.kind.source

    @property
    def own_tools(self) -> bool:
        """Its brief speaks of a shell and a tty in general, not of bimode's tools."""
        return self.kind.own_tools or bool(self.options.get("own_tools"))

    def options_as(self, kind: type[Options]) -> Options:
        try:
            return kind.model_validate(self.options)
        except ValidationError as error:
            raise UsageError(f"The {self.agent} agent's option {first_fault(error, kind)}") from error


class JudgeSettings(Settings):
    """The model that grades rubrics."""

    model: str
    base_url: BaseUrl | None = None
    api_key_env: str | None = None
