"""An experiment: which tasks, arms and agents, how often, and within what budgets."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from .errors import UsageError

MAX_SEEDS = 100_000


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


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
    agent: str = "replay"
    model: str | None = None
    base_url: str | None = None
    command: str | None = None
    recordings: str | None = None
    """The run folder to replay, in place of the bundled recordings."""
    options: dict[str, Any] = Field(default_factory=dict)
    """Settings that only this kind of agent understands."""


class Judge(Settings):
    """The model that grades rubrics."""

    model: str
    base_url: str | None = None


class ProductSettings(Settings):
    """A browser tool with commands of its own."""

    executable: str
    manual: str
    """The file of its instructions: in its npm package, or else a path."""
    install: str = ""
    env: dict[str, str] = Field(default_factory=dict)


class ArmSettings(Settings):
    """A user's own arm: a parent or a product, and what differs from it."""

    parent: str | None = None
    product: ProductSettings | None = None
    brief: str | None = None
    """A Jinja template for the whole brief."""
    instructions: str | None = None
    waiting: Literal["prompt", "timer"] | None = None
    language: Literal["python", "javascript"] | None = None
    keep_variables: bool | None = None
    agent: str | None = None
    model: str | None = None
    base_url: str | None = None
    command: str | None = None


class Experiment(Settings):
    suite: str = "core"
    level: str | None = None
    tasks: tuple[str, ...] = ()
    arms: tuple[str, ...] = ("heredoc", "repl")
    own_arms: dict[str, ArmSettings] = Field(default_factory=dict)
    seeds: tuple[int, ...] | None = None
    """None is every recorded seed in a replay, and seed 1 otherwise."""
    repeats: int = Field(default=1, gt=0)
    order_seed: int = 0
    """Fixes the order of play."""
    players: tuple[Player, ...] = (Player(),)
    budget: Budget = Budget()
    prices: dict[str, Price] = Field(default_factory=dict)
    judge: Judge | None = None
    baseline: str | None = None
    primary_metric: str = "rounds"


def parse_seeds(text: str) -> tuple[int, ...]:
    """`1-5,9` as numbers."""
    seeds: list[int] = []
    for part in filter(None, text.replace("–", "-").replace(" ", "").split(",")):
        first, dash, last = part.partition("-")
        if not (first.isdecimal() and (last.isdecimal() and int(first) <= int(last) if dash else True)):
            raise UsageError(f"Cannot read {part!r} as seeds. Write them as 3, 1-5 or 1,4,9.")
        if len(seeds) + int(last or first) - int(first) >= MAX_SEEDS:
            raise UsageError(f"A run takes at most {MAX_SEEDS:,} seeds.")
        seeds += range(int(first), int(last or first) + 1)
    if not seeds:
        raise UsageError("No seeds were given. Write them as 3, 1-5 or 1,4,9.")
    return tuple(dict.fromkeys(seeds))
