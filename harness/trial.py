"""Try tasks in the real browser without a model: set-up, start page, checks, solution and tear-down."""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bimode.runtime import client, lifecycle
from bimode.runtime.home import Home, Unavailable
from bimode.tasks import Check, FinalPage, Instance, Outcome, SetupError, Task
from bimode.tasks.declared import TeardownWarning

from .errors import BimodeError

_VISIT = "response = await page.goto({url!r})\nprint(response.status)"


class _StepFailed(Exception):
    """Code raised in the browser. The message is the end of its output."""


def try_tasks(tasks: Sequence[Task], seed: int) -> Iterator[tuple[Task, list[Check]]]:
    """Each task with what was found, one at a time."""
    with tempfile.TemporaryDirectory(prefix="bimode-check-") as folder:
        home = Home(folder)
        try:
            for task in tasks:
                yield task, _try_task(task, seed if task.seeded else None, home)
        except Unavailable as error:
            raise BimodeError(str(error)) from error
        finally:
            lifecycle.stop(home)


def _try_task(task: Task, seed: int | None, home: Home) -> list[Check]:
    findings: list[Check] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TeardownWarning)
        step = "set-up"
        try:
            with _staged(task, seed, home) as stage:
                findings.append(Check(step, True, _inventory(stage.instance)))
                step = "start-url"
                url = stage.instance.start_url
                status = int(stage.play([_VISIT.format(url=url)]))
                outcome = stage.outcome("")
                # Where it ended shows a login that has expired.
                findings.append(Check(step, status < 400, f"HTTP {status} at {outcome.pages[0].url}"))
                step = "checks"
                findings.append(_judge_untouched(stage.instance, outcome))
            if "python" in stage.instance.solutions:
                step = "solution"
                with _staged(task, seed, home) as stage:
                    answer = stage.play(stage.instance.solutions["python"])
                    checks = stage.instance.check(stage.outcome(answer))
                    wrong = [f"{check.name} failed ({check.detail})" for check in checks if not check.passed]
                    detail = "; ".join([f"answered {json.dumps(answer[:200])}", *wrong])
                    findings.append(Check(step, not wrong, stage.without_secrets(detail)))
        except (SetupError, _StepFailed) as error:
            findings.append(Check(step, False, str(error)))
    problems = dict.fromkeys(str(w.message) for w in caught if w.category is TeardownWarning)
    return [*findings, Check("tear-down", not problems, "; ".join(problems) or "done")]


def _inventory(instance: Instance) -> str:
    parts = [f"file {name}" for name in instance.files] + [f"secret {name}" for name in instance.secrets]
    return ", ".join(["done", *parts, *(["saved login"] if instance.storage_state else [])])


def _judge_untouched(instance: Instance, outcome: Outcome) -> Check:
    checks = instance.check(outcome)
    failing = sum(not check.passed for check in checks)
    if checks and not failing and not instance.rubrics:
        return Check(
            "checks", False, "all pass when the start page is only opened. Add one that needs the work"
        )
    rubrics = f"; {len(instance.rubrics)} left to a judge" if instance.rubrics else ""
    return Check(
        "checks", bool(checks or rubrics), f"{failing} of {len(checks)} fail before any work{rubrics}"
    )


class _Stage:
    """An instance with a clean browser and a scratch folder."""

    def __init__(self, instance: Instance, home: Home, scratch: Path) -> None:
        self.instance, self._home, self._scratch = instance, home, scratch
        for name, content in instance.files.items():
            (scratch / name).write_bytes(content)
        context = {"storage_state": str(instance.storage_state)} if instance.storage_state else {}
        reply = client.ask(home, {"op": "reset", "rules": {"context": context}})
        if reply["status"] != "ok":
            raise SetupError(reply["reason"])

    def play(self, steps: Sequence[str]) -> str:
        """The last line that the last step prints."""
        command = [str(Path(sys.executable).with_name("bimode-browser")), "python"]
        env = {
            **os.environ,
            **self.instance.secrets,
            "BIMODE_HOME": self._home.path,
            "BIMODE_SPACE": "default",
        }
        for step in steps:
            done = subprocess.run(
                command, input=step, cwd=self._scratch, env=env, capture_output=True, text=True
            )
            if done.returncode:
                raise _StepFailed(self.without_secrets(done.stdout + done.stderr).strip()[-600:])
            self.instance.wait_idle()
        return done.stdout.strip().rpartition("\n")[2]

    def outcome(self, answer: str) -> Outcome:
        state = client.ask(self._home, {"op": "final_state", "screenshot": False})
        return Outcome(answer, [FinalPage(**page) for page in state["pages"]], self._scratch)

    def without_secrets(self, text: str) -> str:
        for name, value in self.instance.secrets.items():
            text = text.replace(value, f"${name}")
        return text


@contextmanager
def _staged(task: Task, seed: int | None, home: Home) -> Iterator[_Stage]:
    with task.setup(seed) as instance, tempfile.TemporaryDirectory(prefix="bimode-scratch-") as scratch:
        yield _Stage(instance, home, Path(scratch))
