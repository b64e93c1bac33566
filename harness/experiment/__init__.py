"""The experiment: which tasks, arms and players to play, how often, and within what budgets."""

import os
from dataclasses import dataclass
from pathlib import Path
from tempfile import gettempdir
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo, field_validator

from bimode.base.hosts import addresses_of

from ..metrics import METRICS
from ..record import Episode, Key
from .agents import PROGRAMS, AgentName, Player, ProgramSettings
from .arms import Arm, ArmSettings, resolve_arm
from .settings import Budget, JudgeSettings, Price, Settings

MAX_SEEDS = 100_000
MAX_JOBS = 1024
SUITE_SUFFIXES = (".toml", ".yaml", ".yml", ".json")
SANDBOX_KEYS = ("allow_read", "allow_host", "no_sandbox")


def _parse_names(value: object) -> list[str]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise ValueError('must be a list of names, such as ["a", "b"]')
    return list(dict.fromkeys(name.strip() for name in names if name.strip()))


def _parse_seeds(value: object) -> tuple[int, ...]:
    """Expand a list of seeds and ranges, such as `1-5,9`."""
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    seeds: list[int] = []
    for part in filter(None, text.replace("–", "-").replace(" ", "").split(",")):
        first, dash, last = part.partition("-")
        if not dash:
            last = first
        if not (first.isdecimal() and last.isdecimal() and int(first) <= int(last)):
            raise ValueError(f"Cannot read {part!r} as seeds. Write them as 3, 1-5 or 1,4,9")
        if len(seeds) + int(last) - int(first) >= MAX_SEEDS:
            raise ValueError(f"A run takes at most {MAX_SEEDS:,} seeds")
        seeds += range(int(first), int(last) + 1)
    if not seeds:
        raise ValueError("No seeds were given. Write them as 3, 1-5 or 1,4,9")
    return tuple(dict.fromkeys(seeds))


def _check_metric(name: str) -> str:
    if name not in METRICS:
        raise ValueError(f"no such metric. Choose from {', '.join(METRICS)}")
    return name


def _check_shareable(path: str) -> str:
    if not os.path.exists(path):
        raise ValueError(f"there is no file or folder {path}")
    if Path(path).resolve() in {Path(each).resolve() for each in ("/", "/tmp", gettempdir(), Path.home())}:
        raise ValueError(f"the whole of {path} is never shared. Name the file or folder in it that is needed")
    return path


def _check_host(host: str) -> str:
    addresses_of(host)
    return host


Names = Annotated[tuple[str, ...], BeforeValidator(_parse_names)]


@dataclass(frozen=True)
class Job:
    """One episode to play, with everything about it resolved."""

    key: Key
    arm: Arm
    player: Player
    recording: Episode | None = None

    def blank(self) -> Episode:
        """Return the episode's record as it is before anything has happened."""
        player = self.player
        return Episode(**self.key._asdict(), agent=player.agent, model=player.model, source=player.source)


class Experiment(Settings):
    suite: str = "core"
    level: str | None = None
    tasks: Names = ()
    sample: int | None = Field(default=None, gt=0)
    sample_seed: int | None = None
    own_arms: dict[str, ArmSettings] = Field(default_factory=dict)
    arms: Names = ("heredoc", "repl")
    seeds: Annotated[tuple[int, ...], BeforeValidator(_parse_seeds)] | None = None
    """None means every recorded seed in a replay, and seed 1 otherwise."""
    repeats: int = Field(default=1, gt=0)
    order_seed: int = 0
    """Seeds the shuffle that decides the order of play."""
    players: tuple[Player, ...] = (Player(),)
    agents: dict[AgentName, ProgramSettings] = Field(
        default_factory=dict, exclude_if=lambda agents: not agents
    )
    """The user's own agent programs."""
    budget: Budget = Budget()
    prices: dict[str, Price] = Field(default_factory=dict)
    judge: JudgeSettings | None = None
    baseline: str | None = None
    primary_metric: Annotated[str, AfterValidator(_check_metric)] = "rounds"

    # What the sandbox lets through. The manifest records these, and a resume may change them.
    allow_read: tuple[Annotated[str, AfterValidator(_check_shareable)], ...] = ()
    allow_host: Annotated[
        tuple[Annotated[str, AfterValidator(_check_host)], ...], BeforeValidator(_parse_names)
    ] = ()
    no_sandbox: bool = False

    # Where and how fast it is played. The manifest leaves these out, so a resume may change them.
    out: Path = Field(default=Path("results"), exclude=True)
    jobs: int | None = Field(default=None, gt=0, le=MAX_JOBS, exclude=True)
    max_cost: float | None = Field(default=None, gt=0, allow_inf_nan=False, exclude=True)
    ray: str | None = Field(default=None, exclude=True)

    _arms: dict[str, Arm] = PrivateAttr(default_factory=dict)

    @field_validator("arms", "baseline")
    @classmethod
    def _lower_case_bundled_arms(cls, given: tuple[str, ...] | str | None, info: ValidationInfo) -> object:
        """Accept a bundled arm's name in any letter case. The user's own arms keep their spelling."""

        def normalised(name: str) -> str:
            return name if name in info.data.get("own_arms", ()) else name.lower()

        if isinstance(given, tuple):
            return tuple(dict.fromkeys(map(normalised, given)))
        return normalised(given) if given else given

    def arm(self, name: str) -> Arm:
        """Return the arm with this name. It is resolved on first use and then cached."""
        if name not in self._arms:
            self._arms[name] = resolve_arm(name, self.own_arms)
        return self._arms[name]

    def programs(self) -> dict[str, ProgramSettings]:
        """Return the bundled agent programs and the user's own, by name."""
        return PROGRAMS | self.agents

    def lacks(self, player: Player, arm: str) -> str | None:
        """Return what the arm needs and the player's agent lacks: `tty`, `tools` or None."""
        reached_by = self.arm(arm).mode.reached_by
        if program := self.programs().get(player.agent):
            has = {"shell": True, "tty": program.tty, "tools": program.mcp is not None}
            return None if has[reached_by] else reached_by
        takes_no_tools = (
            player.options.get("own_tools") and "mcp_config" not in (player.command or "").lower()
        )
        return reached_by if reached_by == "tools" and takes_no_tools else None

    def job(self, key: Key) -> Job:
        arm, player = self.arm(key.arm), next(p for p in self.players if p.name == key.player)
        return Job(key, arm, player.model_copy(update=arm.player_changes))
