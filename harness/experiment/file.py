"""Load an experiment file as plain data, with its shorthands expanded and its paths made absolute."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

from bimode.base.document import Document
from bimode.base.errors import UsageError
from bimode.tasks.suites import is_folder

from ..command_paths import as_absolute_path
from . import SUITE_SUFFIXES
from .arms import BUNDLED

Data = dict[str, Any]

_ARMS_GIVEN_TWICE = (
    "To play bundled arms beside your own, drop `arms = [...]` and give each an empty table: [arms.heredoc]."
)


def open_experiment_file(path: Path) -> Document:
    if path.suffix.lower() != ".toml":
        hint = "A run folder goes after --out or --from" if path.is_dir() else "A suite goes after --suite"
        raise UsageError(f"{path} is not an experiment file, whose name ends in .toml. {hint}.")
    try:
        return Document(path)
    except UsageError as error:
        if "('arms'," in str(error):
            raise UsageError(f"{error} {_ARMS_GIVEN_TWICE}") from error
        raise


def settings_in(document: Document) -> Data:
    data = dict(document.data)
    folder = document.path.parent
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
    if isinstance(data.get("arms"), dict):
        data |= _expand_arm_tables(data["arms"])
    for table in (data, *players.values(), *data.get("own_arms", {}).values(), *programs.values()):
        if isinstance(table, dict):
            _resolve_command_paths(table, folder)
    return resolve_paths(data, folder)


def _expand_arm_tables(tables: Data) -> Data:
    """Turn `[arms.NAME]` tables into the list of arms to play and the definitions of the user's own."""
    own = {name: table for name, table in tables.items() if table != {} or name not in BUNDLED}
    names = list(tables)
    if own == tables:  # No bundled arm is listed, so the own arms are compared with their bundled parents.
        parents = [table.get("parent") for table in own.values() if isinstance(table, dict)]
        names = [name for name in parents if isinstance(name, str) and name in BUNDLED] + names
    return {"arms": names, "own_arms": own}


def resolve_paths(data: Data, folder: Path) -> Data:
    """Resolve the settings that are paths, relative to `folder`. Changes `data` and returns it."""
    for key in ("suite", "from", "out"):
        path = data.get(key)
        if not (path and isinstance(path, str)):
            continue
        if key == "suite" and not (path.lower().endswith(SUITE_SUFFIXES) or is_folder(path, folder)):
            continue  # It is the name of an installed suite.
        resolved = (folder / Path(path).expanduser()).resolve()
        if key == "out" and resolved.is_relative_to(Path.cwd()):  # Messages show it, so keep it short.
            resolved = resolved.relative_to(Path.cwd())
        data[key] = str(resolved)
    if paths := data.get("allow_read"):
        data["allow_read"] = [
            os.path.abspath(folder / os.path.expanduser(path)) if isinstance(path, str) else path
            for path in as_list(paths)
        ]
    return data


def _resolve_command_paths(table: Data, folder: Path) -> None:
    """Make the paths in a table's command, product and MCP server absolute, if they exist under `folder`."""

    def resolved(word: str) -> str:
        return as_absolute_path(word, folder) or word

    if isinstance(command := table.get("command"), str):
        with suppress(ValueError):  # The agent reports a command that cannot be split.
            words = shlex.split(command)
            resolved_words = [resolved(word) for word in words]
            if resolved_words != words:
                table["command"] = shlex.join(resolved_words)
    for name, keys in (("product", ("executable", "manual")), ("mcp", ("command", "args"))):
        program = table[name] if isinstance(table.get(name), dict) else {}
        for key in keys:
            given = program.get(key)
            if isinstance(given, list):
                program[key] = [resolved(word) if isinstance(word, str) else word for word in given]
            elif isinstance(given, str):
                program[key] = resolved(given)


def as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
