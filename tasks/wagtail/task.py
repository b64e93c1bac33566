"""The `Task` of an editor's job: a copy of the site and a server for each episode, already logged in."""

import fcntl
import inspect
import json
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import jinja2
from platformdirs import user_cache_path

from bimode.tasks.application import free_port, run_application
from bimode.tasks.server import Visit
from bimode.tasks.shell import Shell
from bimode.tasks.site.base import digest, seeded, to_json
from bimode.tasks.site.solutions import STEP_MARK
from bimode.tasks.task import Check, Instance, Outcome
from bimode.tasks.wagtail.content import NOW, Page, arts_centre
from bimode.tasks.wagtail.database import Changes, Key, read_state

HERE = Path(__file__).parent
READY = "/static/wagtailadmin/images/favicon.ico"
_PROGRAM = f"{shlex.quote(sys.executable)} -P -m {__package__}.project"
_BUILD_S, _START_S = 900, 120


class Job(ABC):
    """A folder with `prompt.md` and `solutions/`. `plant` puts the job's cases into the seed's content."""

    name: ClassVar[str]
    description: ClassVar[str]

    def __init__(self, seed: int) -> None:
        self.random = seeded("wagtail", self.name, seed)
        self.content = arts_centre(self.random)
        self.files: dict[str, bytes] = {}
        self.given = self.plant()

    @abstractmethod
    def plant(self) -> Mapping[str, Any]:
        """Returns what the prompt states. The solution receives the same, so it never holds the answer."""

    @abstractmethod
    def checks(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> Sequence[Check]: ...

    def data_hash(self) -> str:
        return digest([self.content, self.given])

    def grade(self, changes: Changes, answer: str, visits: Sequence[Visit]) -> list[Check]:
        return [*self.checks(changes, answer, visits), changes.collateral()]


def key(page: Page) -> Key:
    return Key("page", page.id)


class WagtailTask:
    seeded = True
    exclusive = False
    needs_network = False
    can_pass_untouched = False

    def __init__(self, job: type[Job]) -> None:
        self.job, self.name, self.description = job, job.name, job.description
        self._folder = Path(inspect.getfile(job)).parent

    def fingerprint(self) -> str:
        job = self.job(0)
        checks = [check.name for check in job.grade(Changes({}, {}), "", ())]
        return digest([job.content, self._prompt(), checks])

    @contextmanager
    def setup(self, seed: int | None) -> Iterator[Instance]:
        job, port = self.job(seed or 0), free_port()
        origin = f"http://127.0.0.1:{port}"
        given = json.loads(to_json({"start_url": f"{origin}/admin/", **job.given}))
        with TemporaryDirectory(prefix="bimode-content-") as inputs:
            Path(inputs, "content.json").write_text(to_json(job.content), encoding="utf-8")
            shell = Shell(Path(inputs), _START_S, {"BIMODE_BUILT": str(_built())}, {})
            with run_application(f"exec {_PROGRAM} serve", READY, port, shell) as running:
                folder = Path(running.shell.variables["BIMODE_APP_DIR"])
                before = read_state(folder / "site.db")

                def visits() -> list[Visit]:
                    lines = (folder / "visits.jsonl").read_text().splitlines()
                    return [visit for line in lines if (visit := Visit(**json.loads(line))).path != READY]

                def check(outcome: Outcome) -> Sequence[Check]:
                    running.require_running()
                    after = read_state(folder / "site.db")
                    return job.grade(Changes(before, after), outcome.answer, visits())

                prompt = jinja2.Template(self._prompt(), undefined=jinja2.StrictUndefined)
                yield Instance(
                    prompt=prompt.render(given, today=f"{NOW.day} {NOW:%B %Y}").strip(),
                    start_url=given["start_url"],
                    check=check,
                    data_hash=job.data_hash(),
                    files=job.files,
                    solutions=self._solutions(given),
                    origin=origin,
                    storage_state=folder / "login.json",
                    bypassed_browser=lambda: not all(visit.from_browser for visit in visits()),
                )

    def _prompt(self) -> str:
        return "\n".join(
            (folder / "prompt.md").read_text(encoding="utf-8") for folder in (HERE, self._folder)
        )

    def _solutions(self, given: Mapping[str, Any]) -> dict[str, list[str]]:
        """Each step begins with the shared helpers, and with what stands above its file's first mark."""
        shared = (HERE / "solutions" / "admin.py").read_text(encoding="utf-8")
        own, *steps = STEP_MARK.split((self._folder / "solutions" / "python.py").read_text(encoding="utf-8"))
        return {"python": [f"given = {dict(given)!r}\n{shared}{own}{step}" for step in steps]}


def _built() -> Path:
    """An empty database and the static files. They take half a minute to make, so they are made once."""
    models = (HERE / "project" / "models.py").read_text(encoding="utf-8")
    cache = user_cache_path("bimode-wagtail", ensure_exists=True)
    built = cache / digest([version("wagtail"), version("django"), models])
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists():
            with TemporaryDirectory(dir=cache) as name:
                (work := Path(name, "work")).mkdir()
                variables = dict.fromkeys(("BIMODE_APP_DIR", "BIMODE_BUILT"), str(work))
                Shell(work, _BUILD_S, variables, {}).require(
                    "Building Wagtail's site with", f"{_PROGRAM} build"
                )
                work.rename(built)
    return built
