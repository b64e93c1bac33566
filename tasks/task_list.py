"""Read a JSON list of tasks that another benchmark publishes, and pick from it by level."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from bimode.base.text import read_text
from bimode.base.validation import first_problem
from bimode.tasks.task import SuiteError


class _Graded(Protocol):
    @property
    def level(self) -> str: ...


Entry = TypeVar("Entry", bound=BaseModel)
Graded = TypeVar("Graded", bound=_Graded)


def read_task_list(path: Path, kind: type[Entry], key: str, whose: str) -> list[Entry]:
    """No two entries may have the same `key`. `whose` names the benchmark, in the possessive."""
    try:
        data = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SuiteError(f"{path}:{error.lineno}: not JSON: {error.msg} (column {error.colno}).") from error
    except RecursionError as error:
        raise SuiteError(f"{path}: nested too deeply to be {whose} list of tasks.") from error
    if not isinstance(data, list) or not data:
        raise SuiteError(f"{path}: expected {whose} list of tasks. Write your own suite as TOML or YAML.")
    entries: dict[str, Entry] = {}
    for number, each in enumerate(data, 1):
        try:
            entry = kind.model_validate(each)
        except ValidationError as error:
            keys, cause = first_problem(error, kind)
            place = ", ".join([f"task {number}", *map(str, keys)])
            raise SuiteError(f"{path}: {place}: {cause} Is this in {whose} format?") from error
        if entries.setdefault(each[key], entry) is not entry:
            raise SuiteError(f"{path}: task {number}: the {key} {each[key]} is used twice. Remove one.")
    return list(entries.values())


def of_level(tasks: Sequence[Graded], level: str | None, origin: Path) -> list[Graded]:
    """Those of one level, or of several (`easy,medium`). None is all."""
    levels = {task.level.lower() for task in tasks}
    wanted = levels if level is None else {part.strip().lower() for part in level.split(",")}
    if unknown := wanted - levels:
        raise SuiteError(
            f"{origin}: no task has the level {min(unknown)!r}. Choose from {', '.join(sorted(levels))}."
        )
    return [task for task in tasks if task.level.lower() in wanted]


def summary(level: str, request: str) -> str:
    """A task's line in a listing."""
    words = request.split()
    ellipsis = "…" if len(words) > 14 else ""
    return f"({level}) {' '.join(words[:14])}{ellipsis}"
