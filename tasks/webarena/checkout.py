"""Read the tasks of a checkout, or of one application's folder."""

from importlib.util import find_spec
from pathlib import Path

from pydantic import BaseModel, Field

from bimode.base.errors import how_to_install
from bimode.tasks.task import SuiteError
from bimode.tasks.task_list import of_level, read_task_list
from bimode.tasks.webarena.task import Application, ArenaTask

TASK_FILE = "real-tasks.json"


class _Entry(BaseModel):
    id: str = Field(pattern=r"^\w[\w-]*$")
    difficulty: str
    instruction: str = Field(min_length=1)
    verify: str


def load_checkout(folder: Path, level: str | None = None) -> list[ArenaTask]:
    """Only the applications directly under `apps/` count. Those further down are copies for ablations."""
    found = (sorted(folder.glob(place + TASK_FILE)) for place in ("", "*/", "apps/*/"))
    if not (files := next(filter(None, found), None)):
        raise SuiteError(
            f"{folder} is neither a checkout of WebArena-Infinity nor one of its applications: it has no "
            f"{TASK_FILE}. For a suite of your own, give the path of its .toml or .yaml file."
        )
    if find_spec("requests") is None:
        raise SuiteError(f"WebArena-Infinity's verifiers need an extra. {how_to_install('webarena')}")
    return of_level([task for file in files for task in _tasks_of(file)], level, folder)


def _tasks_of(file: Path) -> list[ArenaTask]:
    application, tasks = Application(file.parent.resolve()), []
    if not (application.folder / "index.html").is_file():
        raise SuiteError(f"{file.parent} has no index.html. Is the checkout whole?")
    for number, entry in enumerate(read_task_list(file, _Entry, "id", "WebArena-Infinity's"), 1):
        if not (verifier := application.folder / entry.verify).is_file():
            raise SuiteError(f"{file}: task {number}, verify: there is no file {verifier}.")
        name = f"{application.folder.name}.{entry.id}"
        tasks.append(ArenaTask(name, entry.difficulty, entry.instruction, verifier, application))
    return tasks
