"""Load a list of rubric-graded tasks in the format of the Odysseys benchmark.

The makers of ego-browser publish their tasks in the same format, with more fields for attachments, logins and
local sites.
"""

import hashlib
import json
import os
import re
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from bimode.base.hosts import is_loopback
from bimode.tasks.saved_login import require_saved_login
from bimode.tasks.task import Instance, Rubric, SetupError
from bimode.tasks.task_list import of_level, read_task_list, summary

SITES_VARIABLE = "BENCHMARK_SITES_ORIGIN"
"""Names the server of the local sites. The makers' own harness reads the same variable."""
ATTACHMENTS_FOLDER = "attachments"
LOGINS_FOLDER = "logins"


def _file_name(name: str) -> str:
    if name in ("", "..") or Path(name).name != name or not name.isprintable():
        raise ValueError("must be the name of a file in the folder attachments, and not a path")
    return name


class _Table(BaseModel):
    # An unknown field could change what a task asks or needs, so it is refused and not dropped.
    model_config = ConfigDict(extra="forbid")


class _Rubric(_Table):
    requirement: str = Field(min_length=1)
    verification: str = ""

    # These record how the authors checked the rubric, and have no effect on grading.
    llm_verified: object = None
    agent_satisfied: object = None
    validation_note: object = None


class _Entry(_Table):
    task_id: str = Field(pattern=r"^\w[\w.-]*$")
    confirmed_task: str = Field(min_length=1)
    level: str
    rubrics: dict[str, _Rubric] = Field(min_length=1)
    website: str | None = Field(None, pattern=r"^https?://\S+$")
    local_site: str | None = Field(None, pattern=r"^\w[\w.-]*$")
    attachments: list[Annotated[str, AfterValidator(_file_name)]] = []
    requires_login: bool = False
    login_platforms: list[str] = []
    is_search_only: Literal[False] = False
    """The format does not say what true would mean, and no published task has it."""

    # These describe the task to a reader. Neither the agent nor the judge is shown them.
    categories: object = None
    num_categories: object = None
    reference_length: object = None
    site_mode: object = None
    site_count: object = None
    note: object = None

    @model_validator(mode="after")
    def _has_one_site(self) -> Self:
        if (self.website is None) == (self.local_site is None):
            raise ValueError("a task needs exactly one of website and local_site")
        return self


class OdysseysTask:
    """One entry of the list. Its attachments and its saved login are looked for in `folder`, the list's."""

    seeded = False
    exclusive = False
    can_pass_untouched = False

    def __init__(self, entry: _Entry, folder: Path) -> None:
        self.name = entry.task_id
        self.level = entry.level
        self.description = summary(entry.level, entry.confirmed_task)
        self._entry = entry
        self._attachments = folder / ATTACHMENTS_FOLDER
        self._login = folder / LOGINS_FOLDER / f"{self.name}.json" if entry.requires_login else None
        self._sites = os.environ.get(SITES_VARIABLE, "").strip().rstrip("/")
        self.start_url = entry.website or f"{self._sites}/{entry.local_site}"

    @property
    def needs_network(self) -> bool:
        if self._entry.website:
            return True
        return self._has_sites() and not is_loopback(urlsplit(self._sites).hostname or "")

    def _has_sites(self) -> bool:
        return bool(re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d+)?", self._sites))

    def files_beside_list(self) -> list[Path]:
        """Return the task's attachments and its saved login, if it has them."""
        files = [self._attachments / name for name in self._entry.attachments]
        if self._login:
            files.append(self._login)
        return files

    def lacks(self) -> list[str]:
        """Describe each thing that the task needs and has not been given."""
        lacking = []
        if self._login and not self._login.is_file():
            platforms = " and ".join(self._entry.login_platforms) or "its site"
            lacking.append(f"a login to {platforms}, saved as logins/{self._login.name} beside the list")
        if self._entry.local_site and not self._has_sites():
            lacking.append(
                f"the local site {self._entry.local_site}, with {SITES_VARIABLE} set to its server's origin, "
                "such as http://127.0.0.1:3000"
            )
        for name in self._entry.attachments:
            path = self._attachments / name
            # A link in someone else's checkout could hand one of the user's own files to the agent.
            if not path.is_file() or path.is_symlink() or self._attachments.is_symlink():
                lacking.append(f"attachments/{name} beside the list, as a file and not a link")
        return lacking

    def fingerprint(self) -> str:
        entry = self._entry
        graded = {"requirement", "verification"}
        asked: dict[str, object] = {
            "request": entry.confirmed_task,
            "website": entry.website or entry.local_site,
            "rubrics": {name: rubric.model_dump(include=graded) for name, rubric in entry.rubrics.items()},
        }
        if files := self._files():
            asked["files"] = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]

    def setup(self, seed: int | None) -> AbstractContextManager[Instance]:
        if lacking := self.lacks():
            raise SetupError(f"{self.name} needs {'; and '.join(lacking)}.")
        entry, files = self._entry, self._files()
        paragraphs = [entry.confirmed_task, f"Start at {self.start_url}"]
        if files:
            paragraphs.append(f"Files in your working directory: {', '.join(files)}")
        instance = Instance(
            prompt="\n\n".join(paragraphs),
            start_url=self.start_url,
            check=lambda outcome: (),
            data_hash=self.fingerprint(),
            files=files,
            rubrics=[Rubric(name, r.requirement, r.verification) for name, r in entry.rubrics.items()],
            storage_state=require_saved_login(self._login) if self._login else None,
        )
        return nullcontext(instance)

    def _files(self) -> dict[str, bytes]:
        try:
            return {name: (self._attachments / name).read_bytes() for name in self._entry.attachments}
        except OSError as error:
            raise SetupError(f"{self.name}: {error.filename} cannot be read: {error.strerror}.") from error


def load_odysseys(path: Path, level: str | None = None) -> list[OdysseysTask]:
    """Return the file's tasks, or those of one level or several (`easy,medium`)."""
    entries = of_level(read_task_list(path, _Entry, "task_id", "Odysseys'"), level, path)
    return [OdysseysTask(entry, path.absolute().parent) for entry in entries]
