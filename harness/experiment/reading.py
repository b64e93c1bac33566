"""Build one experiment from flags, a file and the run being replayed, in that order of precedence.

The three are merged as plain data and validated once. An error names the flag or the line that caused it.
"""

import itertools
from collections.abc import Callable
from datetime import datetime
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from bimode.base.document import Document
from bimode.base.errors import UsageError
from bimode.base.validation import Keys, Problem, first_problem
from bimode.tasks.suites import is_folder

from ..storage.folder import RunFolder
from . import Experiment
from .agents import AGENTS, NAMED, PROGRAMS, Player
from .file import Data, as_list, open_experiment_file, resolve_paths, settings_in

_PLAYER_KEYS = ("agent", "model", "base_url", "command", "options")
_KEYS = [*(key for key in Experiment.model_fields if key != "own_arms"), *_PLAYER_KEYS, "from"]
_INHERITED = ("suite", "level", "arms", "own_arms", "agents", "budget", "baseline", "primary_metric")
"""The settings that a replay takes from the run that it replays.

The judge is left out, since it costs money.
"""


def read_experiment(path: Path | None, flags: Data, default_out: Path | None = None) -> Experiment:
    """Merge the flags with the experiment file at `path`, if any, and return the validated experiment.

    `flags` uses the keys of the experiment file, with None for each flag that was not given. Raises
    UsageError if a setting is wrong.
    """
    document = open_experiment_file(path) if path else None
    file = settings_in(document) if document else {}
    flags = resolve_paths({key: value for key, value in flags.items() if value is not None}, Path.cwd())
    error_at = partial(_error_at, document, file, flags)
    players = [_external_player(file, flags)] if flags.get("external") else _players(file, flags)
    settings = {"out": default_out or _fresh_folder()} | _merged(file, flags, players)
    try:
        experiment = Experiment.model_validate(settings)
    except ValidationError as error:
        raise error_at(*_problem_as_written(error, file, flags, players)) from error
    given = file | flags
    for key in ("tasks", "arms"):
        if key in given and not getattr(experiment, key):
            raise error_at([key], "names nothing. Give at least one name, or leave it out.")
    for name in dict.fromkeys([*file.get("own_arms", ()), *experiment.arms]):
        try:
            experiment.arm(name)
        except UsageError as error:
            keys = ["own_arms", name] if name in experiment.own_arms else ["arms"]
            raise error_at(keys, str(error)) from error
    for name in experiment.agents.keys() & {*AGENTS, *PROGRAMS}:
        raise error_at(["agents", name], "this is a bundled agent's name, and reports would confuse the two.")
    _refuse_unknown_agents(experiment, error_at, file)
    if "arms" not in given and experiment.players[0].source != "replayed":
        experiment = _with_a_repl_for_every_player(experiment)
    # A baseline that was inherited, or that --arms has since left out, is dropped and is no error.
    baseline_is_explicit = "baseline" in flags or ("baseline" in file and "arms" not in flags)
    if not baseline_is_explicit and experiment.baseline not in experiment.arms:
        experiment = experiment.model_copy(update={"baseline": None})
    _refuse_contradictions(experiment)
    return experiment


def _error_at(document: Document | None, file: Data, flags: Data, keys: Keys, cause: str) -> UsageError:
    """Build an error that points to where the setting at `keys` came from: a line of the file, or a flag."""
    flag = flags.get(str(keys[0]))
    if keys[0] == "own_arms":
        keys = ["arms", *keys[1:]]
    only_the_file_has_it = isinstance(flag, dict) and keys[-1] not in flag and keys[0] in file
    if document and (flag is None or only_the_file_has_it):
        return document.error(keys, cause)
    name = "-".join(key for key in keys if isinstance(key, str)).replace("_", "-")
    return UsageError(f"--{name.replace('judge-model', 'judge')}: {cause}")


def _problem_as_written(error: ValidationError, file: Data, flags: Data, players: list[Data]) -> Problem:
    """Translate a problem in the merged settings back to the keys that the user wrote."""
    keys, cause = first_problem(error, Experiment, _KEYS)
    if keys[0] == "players":
        name = players[int(keys[1])]["name"]
        key = "from" if keys[2] == "recordings" else keys[2]
        in_table = key not in flags and key in file.get("players", {}).get(name, {})
        keys = ["players", name, key] if in_table else [key]
    elif cause.startswith("unknown key. Choose") and len(keys) > 1 and keys[-1] in _KEYS:
        cause = "this key belongs at the top of the file, above the first [table]."
    return Problem(keys, cause)


def _refuse_unknown_agents(
    experiment: Experiment, error_at: Callable[[Keys, str], Exception], file: Data
) -> None:
    known = [*AGENTS, *experiment.programs()]
    tables = {("players", player.name): player.agent for player in experiment.players}
    tables |= {("own_arms", name): arm.agent for name, arm in experiment.own_arms.items() if arm.agent}
    for (kind, name), agent in tables.items():
        if agent not in known:
            is_in_table = str(file.get(kind, {}).get(name, {}).get("agent")).lower() == agent
            keys = [kind, name, "agent"] if is_in_table else ["agent"]
            raise error_at(keys, f"There is no agent {agent!r}. Choose from {', '.join(known)}.")


def _with_a_repl_for_every_player(experiment: Experiment) -> Experiment:
    """Swap the default `repl` arm for `repl-tmux` if any player's agent has no tty."""
    if not any(experiment.lacks(player, "repl") for player in experiment.players):
        return experiment
    return experiment.model_copy(update={"arms": ("heredoc", "repl-tmux")})


def _merged(file: Data, flags: Data, players: list[Data]) -> Data:
    merged: Data = {}
    recordings, agent = players[0]["recordings"], str(players[0].get("agent", "replay"))
    if isinstance(recordings, str) and agent.lower() == "replay":
        config = RunFolder(Path(recordings)).manifest().config
        merged = {key: config[key] for key in _INHERITED if config.get(key) is not None}
        if "suite" in file | flags:
            merged.pop("level", None)
        else:
            _refuse_untrusted_suite(str(merged.get("suite", "")), Path(recordings))
    for key, value in (*file.items(), *flags.items()):
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            is_another_judge = key == "judge" and "model" in value  # It must not inherit the old server.
            if not is_another_judge:
                value = merged[key] | value
        elif key in ("allow_read", "allow_host") and key in merged:  # A flag adds to the file's.
            value = [*as_list(merged[key]), *as_list(value)]
        merged[key] = value
    merged = {
        key: value
        for key, value in merged.items()
        if key not in (*_PLAYER_KEYS, "from", "external", "configured_as")
    }
    return merged | {"players": players}


def _refuse_untrusted_suite(suite: str, recordings: Path) -> None:
    """Refuse a suite that may have come with someone else's run folder, since its commands run unsandboxed.

    A manifest that bimode wrote on this machine names the suite by its absolute, resolved path.
    """
    if suite.lower().endswith((".toml", ".yaml", ".yml")) or is_folder(suite):
        path = Path(suite).expanduser().resolve()
        if str(path) != suite or path.is_relative_to(recordings):
            raise UsageError(
                f"{recordings} names the suite {suite}, whose commands would run as you. "
                "Read it, and then name it with --suite."
            )


def _players(file: Data, flags: Data) -> list[Data]:
    """Return the settings of each player.

    Flags override a player's table, which overrides the top of the file.
    """

    def player_settings(table: Data) -> Data:
        return {key: table[key] for key in _PLAYER_KEYS if key in table}

    named = flags.get("agent", "replay" if "from" in flags else "").lower()
    agent = AGENTS.get(named, NAMED) if named else None
    shared, tables = player_settings(file), file.get("players", {})
    # These agents ignore the file's players, so that a paid experiment can be tried for free.
    if agent and (agent.source != "live" or not agent.path):
        shared, tables = {}, {}
    if "players" in flags or "model" in flags:
        tables = flags.get("players", {})
    recordings = flags.get("from") or (file.get("from") if not agent or "recordings" in agent.takes else None)
    return [
        shared | table | player_settings(flags) | {"name": name, "recordings": recordings}
        for name, table in (tables or {"": {}}).items()
    ]


def _external_player(file: Data, flags: Data) -> Data:
    """Return the settings of a program that an external model plays through.

    The file's command, options and model are used only if the file names the same agent as the flags.
    """
    is_same = str(file.get("agent")).lower() == flags["agent"].lower()
    own: Data = {key: file[key] for key in ("command", "options") if is_same and key in file}
    own["configured_as"] = file.get("model") if is_same else None
    given = {
        key: flags[key] for key in ("agent", "model", "command", "configured_as", "external") if key in flags
    }
    return own | given | {"name": "", "recordings": None}


def _refuse_contradictions(experiment: Experiment) -> None:
    for player in experiment.players:
        _refuse_unused_settings(player)
    if len(experiment.players) > 1 and any(player.source == "replayed" for player in experiment.players):
        raise UsageError("A replay takes its players from the recordings. Give every player another agent.")
    if experiment.baseline and experiment.baseline not in experiment.arms:
        arms = ", ".join(experiment.arms)
        raise UsageError(f"The baseline {experiment.baseline!r} is not among this run's arms: {arms}.")


def _refuse_unused_settings(player: Player) -> None:
    who = f"Player {player.name}: " if player.name not in ("", player.model) else ""
    takes, why = player.kind.takes, f"the agent is {player.agent}"
    if player.recordings and "recordings" not in takes:
        raise UsageError(f"{who}--from names a run to replay, and {why}. Leave one out.")
    if "agent" not in player.model_fields_set:
        why = "the default is to replay recordings"
    elif "model" not in takes:
        why = f"the {player.agent} agent calls no model"
    for key in ("command", "model", "base_url"):
        if getattr(player, key) is not None and key not in takes:
            fits = " or ".join(name for name, kind in AGENTS.items() if kind.path and key in kind.takes)
            raise UsageError(
                f"{who}--{key.replace('_', '-')} needs --agent {fits} (`agent` in a file): {why}."
            )


def _fresh_folder() -> Path:
    stamp = f"{datetime.now():%Y%m%d-%H%M%S}"
    paths = (Path("results", stamp if number == 1 else f"{stamp}-{number}") for number in itertools.count(1))
    return next(path for path in paths if not path.exists())
