"""Make one experiment from flags, a file and the run being replayed, in that order of precedence."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from ..arms import find_arm
from ..config import Experiment, Player
from ..errors import UsageError
from ..store import RunFolder
from .request import PlayerRequest, Request

WITHOUT_A_MODEL = ("replay", "reference")
_OF_A_PLAYER = set(PlayerRequest.model_fields)
_INHERITED = ("suite", "level", "arms", "own_arms", "budget", "baseline", "primary_metric")


@dataclass(frozen=True)
class Logistics:
    """Where and how fast a run goes. These are no part of the experiment, so a resume may change them."""

    out: Path
    jobs: int | None = None
    max_cost: float | None = None
    ray: str | None = None


def resolve(file: Request, flags: Request) -> tuple[Experiment, Logistics]:
    players = _players(file, flags)
    settings: dict[str, Any] = {}
    if recordings := players[0].recordings:
        config = RunFolder(Path(recordings)).manifest().config
        settings = {key: config[key] for key in _INHERITED if config.get(key) is not None}
        if file.suite or flags.suite:
            settings.pop("level", None)
    for request in (file, flags):
        said = request.model_dump(exclude_unset=True, exclude=_OF_A_PLAYER | {"players", "recordings"})
        for key, value in said.items():
            merges = key in ("budget", "own_arms")
            settings[key] = settings.get(key, {}) | value if merges else value
    out = settings.pop("out", None)
    logistics = Logistics(
        _near(Path(out)) if out else _fresh_folder(),
        *(settings.pop(key, None) for key in ("jobs", "max_cost", "ray")),
    )
    experiment = Experiment.model_validate(settings | {"players": players})
    return _with_known_arms(experiment, chose_baseline=bool(file.baseline or flags.baseline)), logistics


def _near(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _fresh_folder() -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    path, number = Path("results", stamp), 1
    while path.exists():
        path = Path("results", f"{stamp}-{(number := number + 1)}")
    return path


def _with_known_arms(experiment: Experiment, chose_baseline: bool) -> Experiment:
    def spelt(name: str) -> str:
        return name if name in experiment.own_arms else name.lower()

    arms = tuple(dict.fromkeys(find_arm(spelt(name), experiment).name for name in experiment.arms))
    baseline = experiment.baseline and spelt(experiment.baseline)
    if baseline and baseline not in arms:
        if chose_baseline:
            raise UsageError(f"The baseline {baseline!r} is not among this run's arms: {', '.join(arms)}.")
        baseline = None
    return experiment.model_copy(update={"arms": arms, "baseline": baseline})


def _players(file: Request, flags: Request) -> tuple[Player, ...]:
    def said(request: PlayerRequest) -> dict[str, Any]:
        return request.model_dump(include=_OF_A_PLAYER, exclude_none=True)

    agent = (flags.agent or ("replay" if flags.recordings else "")).lower()
    shared, tables = said(file), file.players or {}
    if agent in WITHOUT_A_MODEL:  # So that a paid experiment's file can be tried for nothing.
        shared, tables = {}, {}
    if flags.players or flags.model:
        tables = flags.players or {}
    recordings = flags.recordings or (file.recordings if agent in ("", "replay") else None)
    players = []
    for name, table in (tables or {"": PlayerRequest()}).items():
        settings = shared | said(table) | said(flags)
        _refuse_contradictions(
            settings, recordings, f"Player {name}: " if name in (file.players or {}) else ""
        )
        settings["agent"] = settings.get("agent", "replay").lower()
        players.append(Player(name=name, recordings=recordings, **settings))
    if len(players) > 1 and any(player.agent == "replay" for player in players):
        raise UsageError("A replay takes its players from the recordings. Give every player another agent.")
    return tuple(players)


def _refuse_contradictions(settings: dict[str, Any], recordings: str | None, who: str) -> None:
    agent = settings.get("agent", "").lower()
    for key in ("command", "model", "base_url"):
        flag = f"--{key.replace('_', '-')}"
        if key in settings and agent in ("", *WITHOUT_A_MODEL):
            fits = "--agent command" if key == "command" else "--agent llm, codex or command"
            problem = f"the {agent} agent calls no model" if agent else "the default is to replay recordings"
            raise UsageError(f"{who}{flag} needs {fits} (`agent` in a file): {problem}.")
    if "command" in settings and agent != "command":
        raise UsageError(f"{who}--command needs --agent command, and the agent is {agent}.")
    if recordings and agent not in ("", "replay"):
        raise UsageError(f"{who}--from names a run to replay, and the agent is {agent}. Leave one out.")
