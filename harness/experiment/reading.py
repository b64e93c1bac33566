"""Make one experiment from flags, a file and the run being replayed, in that order of precedence.

The three are merged as plain data, and validated once. A mistake is traced back to its flag or its line.
"""

import itertools
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from bimode.tasks import SuiteError
from bimode.tasks.declared.document import Document
from bimode.tasks.suites import is_folder
from bimode.tasks.validation import Keys, first_fault

from ..errors import UsageError
from ..storage.folder import RunFolder
from . import SUITE_SUFFIXES, Experiment
from .arms import BUNDLED
from .programs import PROGRAMS
from .settings import AGENTS, NAMED, Player

Data = dict[str, Any]

_OF_A_PLAYER = ("agent", "model", "base_url", "command", "options")
_KEYS = [*(key for key in Experiment.model_fields if key != "own_arms"), *_OF_A_PLAYER, "from"]
_INHERITED = ("suite", "level", "arms", "own_arms", "agents", "budget", "baseline", "primary_metric")
"""What a replay takes from the run that it replays. Not the judge, which costs money."""
_BOTH_SPELLINGS = (
    "To play bundled arms beside your own, drop `arms = [...]` and give each an empty table: [arms.heredoc]."
)


def read_experiment(path: Path | None, flags: Data, default_out: Path | None = None) -> Experiment:
    """`flags` has the experiment file's keys, with None for each flag that was not given."""
    document = _open(path) if path else None
    file = _in_the_file(document) if document else {}
    flags = _anchored({key: value for key, value in flags.items() if value is not None}, Path.cwd())

    def mistake(keys: Keys, cause: str) -> Exception:
        flag, keys = flags.get(str(keys[0])), ["arms" if keys[0] == "own_arms" else keys[0], *keys[1:]]
        if document and (
            flag is None or (isinstance(flag, dict) and keys[-1] not in flag and keys[0] in file)
        ):
            return document.error(keys, cause)
        name = (
            "-".join(key for key in keys if isinstance(key, str))
            .replace("_", "-")
            .replace("judge-model", "judge")
        )
        return UsageError(f"--{name}: {cause}")

    players = [_external_player(file, flags)] if flags.get("external") else _players(file, flags)
    try:
        experiment = Experiment.model_validate(
            {"out": default_out or _fresh_folder()} | _merged(file, flags, players)
        )
    except ValidationError as error:
        keys, cause = first_fault(error, Experiment, _KEYS)
        if keys[0] == "players":  # Back to where it was written.
            name, key = players[int(keys[1])]["name"], "from" if keys[2] == "recordings" else keys[2]
            in_table = key not in flags and key in file.get("players", {}).get(name, {})
            keys = ["players", name, key] if in_table else [key]
        elif cause.startswith("unknown key. Choose") and len(keys) > 1 and keys[-1] in _KEYS:
            cause = "this key belongs at the top of the file, above the first [table]."
        raise mistake(keys, cause) from error
    for key in ("tasks", "arms"):
        if key in file | flags and not getattr(experiment, key):
            raise mistake([key], "names nothing. Give at least one name, or leave it out.")
    for name in dict.fromkeys([*file.get("own_arms", ()), *experiment.arms]):
        try:
            experiment.arm(name)
        except UsageError as error:
            raise mistake(
                ["own_arms", name] if name in experiment.own_arms else ["arms"], str(error)
            ) from error
    for name in experiment.agents.keys() & {*AGENTS, *PROGRAMS}:
        raise mistake(["agents", name], "this is a bundled agent's name, and reports would confuse the two.")
    _refuse_unknown_agents(experiment, mistake, file)
    if "arms" not in file | flags and experiment.players[0].source != "replayed":
        experiment = _with_a_repl_for_every_player(experiment)
    chose_both = "baseline" in flags or ("baseline" in file and "arms" not in flags)
    if not chose_both and experiment.baseline not in experiment.arms:  # Fewer arms have been chosen since.
        experiment = experiment.model_copy(update={"baseline": None})
    _refuse_contradictions(experiment)
    return experiment


def _refuse_unknown_agents(
    experiment: Experiment, mistake: Callable[[Keys, str], Exception], file: Data
) -> None:
    known = [*AGENTS, *experiment.programs()]
    tables = {("players", player.name): player.agent for player in experiment.players}
    tables |= {("own_arms", name): arm.agent for name, arm in experiment.own_arms.items() if arm.agent}
    for (kind, name), agent in tables.items():
        if agent not in known:
            is_in_table = str(file.get(kind, {}).get(name, {}).get("agent")).lower() == agent
            keys = [kind, name, "agent"] if is_in_table else ["agent"]
            raise mistake(keys, f"There is no agent {agent!r}. Choose from {', '.join(known)}.")


def _with_a_repl_for_every_player(experiment: Experiment) -> Experiment:
    """The default arms. An agent that has no tty reaches the REPL through tmux."""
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
            _refuse_a_suite_that_came_along(str(merged.get("suite", "")), Path(recordings))
    for key, value in (*file.items(), *flags.items()):
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            # Another judge is not to be looked for on the first one's server.
            value = value if key == "judge" and "model" in value else merged[key] | value
        elif key in ("allow_read", "allow_host") and key in merged:  # A flag adds to the file's.
            value = [*_listed(merged[key]), *_listed(value)]
        merged[key] = value
    merged = {
        key: value
        for key, value in merged.items()
        if key not in (*_OF_A_PLAYER, "from", "external", "configured_as")
    }
    return merged | {"players": players}


def _refuse_a_suite_that_came_along(suite: str, recordings: Path) -> None:
    """A suite's commands run outside the sandbox. A true manifest names it by its whole, real path."""
    if suite.lower().endswith((".toml", ".yaml", ".yml")) or is_folder(suite):
        path = Path(suite).expanduser().resolve()
        if str(path) != suite or path.is_relative_to(recordings):
            raise UsageError(
                f"{recordings} names the suite {suite}, whose commands would run as you. "
                "Read it, and then name it with --suite."
            )


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _players(file: Data, flags: Data) -> list[Data]:
    def said(table: Data) -> Data:
        return {key: table[key] for key in _OF_A_PLAYER if key in table}

    named = flags.get("agent", "replay" if "from" in flags else "").lower()
    agent = AGENTS.get(named, NAMED) if named else None
    shared, tables = said(file), file.get("players", {})
    # So that a paid experiment's file can be tried for nothing, or relayed.
    if agent and (agent.source != "live" or not agent.path):
        shared, tables = {}, {}
    if "players" in flags or "model" in flags:
        tables = flags.get("players", {})
    recordings = flags.get("from") or (file.get("from") if not agent or "recordings" in agent.takes else None)
    return [
        shared | table | said(flags) | {"name": name, "recordings": recordings}
        for name, table in (tables or {"": {}}).items()
    ]


def _external_player(file: Data, flags: Data) -> Data:
    """A program whose model is whoever runs `bimode episode`. A file for the same agent sets it up."""
    is_same = str(file.get("agent")).lower() == flags["agent"].lower()
    own: Data = {key: file[key] for key in ("command", "options") if is_same and key in file}
    own["configured_as"] = file.get("model") if is_same else None
    given = {
        key: flags[key] for key in ("agent", "model", "command", "configured_as", "external") if key in flags
    }
    return own | given | {"name": "", "recordings": None}


def _refuse_contradictions(experiment: Experiment) -> None:
    for player in experiment.players:
        _refuse_idle_settings(player)
    if len(experiment.players) > 1 and any(player.source == "replayed" for player in experiment.players):
        raise UsageError("A replay takes its players from the recordings. Give every player another agent.")
    if experiment.baseline and experiment.baseline not in experiment.arms:
        arms = ", ".join(experiment.arms)
        raise UsageError(f"The baseline {experiment.baseline!r} is not among this run's arms: {arms}.")


def _refuse_idle_settings(player: Player) -> None:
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


def _open(path: Path) -> Document:
    if path.suffix.lower() != ".toml":
        hint = "A run folder goes after --out or --from" if path.is_dir() else "A suite goes after --suite"
        raise UsageError(f"{path} is not an experiment file, whose name ends in .toml. {hint}.")
    try:
        return Document(path)
    except SuiteError as error:
        if "('arms'," in str(error):
            raise UsageError(f"{error} {_BOTH_SPELLINGS}") from error
        raise


def _in_the_file(document: Document) -> Data:
    """The file's settings, with its shorthands spelt out and its paths anchored."""
    data, folder = dict(document.data), document.path.parent
    if "own_arms" in data:
        raise document.error(["own_arms"], "unknown key. Write each arm as an [arms.NAME] table.")
    if isinstance(data.get("tasks"), list) and any(isinstance(task, dict) for task in data["tasks"]):
        raise document.error(["tasks"], f"this is a suite file. Run it with --suite {document.path}.")
    players = data.get("players", {})
    if not isinstance(players, dict) or not all(isinstance(table, dict) for table in players.values()):
        raise document.error(["players"], "must be a table, such as [players.NAME].")
    programs = data["agents"] if isinstance(data.get("agents"), dict) else {}
    if isinstance(data.get("judge"), str):
        data["judge"] = {"model": data["judge"]}
    if isinstance(tables := data.get("arms"), dict):
        own = {name: table for name, table in tables.items() if table != {} or name not in BUNDLED}
        # With no bundled arm beside them, they would have nothing to be compared with.
        parents = [table.get("parent") for table in own.values() if isinstance(table, dict) and own == tables]
        data |= {"arms": [*(name for name in parents if name in list(BUNDLED)), *tables], "own_arms": own}
    for table in (data, *players.values(), *data.get("own_arms", {}).values(), *programs.values()):
        if isinstance(table, dict):
            _anchor_programs(table, folder)
    return _anchored(data, folder)


def _anchored(data: Data, folder: Path) -> Data:
    """With its paths starting at `folder`."""
    for key in ("suite", "from", "out"):
        path = data.get(key)
        if not (path and isinstance(path, str)):
            continue
        if key != "suite" or path.lower().endswith(SUITE_SUFFIXES) or is_folder(path, folder):
            whole = (folder / Path(path).expanduser()).resolve()
            near = key == "out" and whole.is_relative_to(Path.cwd())  # It is only shown, so keep it short.
            data[key] = str(whole.relative_to(Path.cwd()) if near else whole)
    if paths := data.get("allow_read"):
        data["allow_read"] = [
            os.path.abspath(folder / os.path.expanduser(path)) if isinstance(path, str) else path
            for path in _listed(paths)
        ]
    return data


def _anchor_programs(table: Data, folder: Path) -> None:
    """A word of a command, or a product's file, is taken for a path if it is found beside the file."""

    def anchored(word: str) -> str:
        is_path = ("/" in word or Path(word).suffix) and os.path.exists(folder / word)
        return os.path.abspath(folder / word) if is_path else word

    if isinstance(command := table.get("command"), str):
        with suppress(ValueError):  # The agent says what is wrong with its command.
            words = shlex.split(command)
            if (found := [anchored(word) for word in words]) != words:
                table["command"] = shlex.join(found)
    for name, keys in (("product", ("executable", "manual")), ("mcp", ("command", "args"))):
        program = table[name] if isinstance(table.get(name), dict) else {}
        for key in keys:
            if isinstance(given := program.get(key), list):
                program[key] = [anchored(word) if isinstance(word, str) else word for word in given]
            elif isinstance(given, str):
                program[key] = anchored(given)
