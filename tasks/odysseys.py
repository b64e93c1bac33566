"""Load the published task file of the Odysseys benchmark: live-web tasks that are graded by rubric."""

import hashlib
import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from .task import Instance, Rubric, SuiteError
from .text import read_text
from .validation import first_fault


class _Rubric(BaseModel):
    requirement: str = Field(min_length=1)
    verification: str = ""


class OdysseysTask(BaseModel):
    """One entry of the file."""

    name: str = Field(alias="task_id", pattern=r"^\w[\w.-]*$")
    request: str = Field(alias="confirmed_task", min_length=1)
    website: str = Field(pattern=r"^https?://\S+$")
    level: str
    rubrics: dict[str, _Rubric] = Field(min_length=1)
    categories: list[str] = []

    seeded: ClassVar[bool] = False
    exclusive: ClassVar[bool] = False
    needs_network: ClassVar[bool] = True

    @property
    def description(self) -> str:
        return f"({self.level}) {' '.join(self.request.split()[:14])}…"

    def fingerprint(self) -> str:
        asked = json.dumps(self.model_dump(include={"request", "website", "rubrics"}), sort_keys=True)
        return hashlib.sha256(asked.encode()).hexdigest()[:16]

    def setup(self, seed: int | None) -> AbstractContextManager[Instance]:
        instance = Instance(
            prompt=f"{self.request}\n\nStart at {self.website}",
            start_url=self.website,
            check=lambda outcome: (),
            data_hash=self.fingerprint(),
            rubrics=[Rubric(name, r.requirement, r.verification) for name, r in self.rubrics.items()],
        )
        return nullcontext(instance)


def load_odysseys(path: Path, level: str | None = None) -> list[OdysseysTask]:
    """The file's tasks, or those of one level or several (`easy,medium`)."""
    tasks = _parse(path)
    seen: set[str] = set()
    for number, task in enumerate(tasks, 1):
        if task.name in seen:
            raise SuiteError(f"{path}: task {number}: the task_id {task.name} is used twice. Remove one.")
        seen.add(task.name)
    if level is None:
        return tasks
    levels = {task.level.lower() for task in tasks}
    wanted = {part.strip().lower() for part in level.split(",")}
    if unknown := wanted - levels:
        raise SuiteError(
            f"{path}: no task has the level {min(unknown)!r}. Choose from {', '.join(sorted(levels))}."
        )
    return [task for task in tasks if task.level.lower() in wanted]


def _parse(path: Path) -> list[OdysseysTask]:
    try:
        entries = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise SuiteError(f"{path}:{error.lineno}: not JSON: {error.msg} (column {error.colno}).") from error
    except RecursionError as error:
        raise SuiteError(f"{path}: nested too deeply to be Odysseys' list of tasks.") from error
    if not isinstance(entries, list) or not entries:
        raise SuiteError(f"{path}: expected Odysseys' list of tasks. Write your own suite as TOML or YAML.")
    try:
        return TypeAdapter(list[OdysseysTask]).validate_python(entries)
    except ValidationError as error:
        (index, *keys), cause = first_fault(error, OdysseysTask)
        place = ", ".join([f"task {int(index) + 1}", *map(str, keys)])
        raise SuiteError(f"{path}: {place}: {cause} Is this Odysseys' published file?") from error
