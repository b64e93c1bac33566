"""Load the published task file of the Odysseys benchmark: live-web tasks that are graded by rubric."""

import hashlib
import json
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import ClassVar

from pydantic import BaseModel, Field

from bimode.tasks.task import Instance, Rubric
from bimode.tasks.task_list import of_level, read_task_list, summary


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
    can_pass_untouched: ClassVar[bool] = False

    @property
    def description(self) -> str:
        return summary(self.level, self.request)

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
    return of_level(read_task_list(path, OdysseysTask, "task_id", "Odysseys'"), level, path)
