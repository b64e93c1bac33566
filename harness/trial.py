"""Try tasks in the real browser without a model: set-up, start page, checks, solution and tear-down."""

import json
import subprocess
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bimode.modes.registry import MODES
from bimode.runtime.home import Unavailable
from bimode.tasks import Check, FinalPage, Instance, Outcome, SetupError, Task
from bimode.tasks.declared import TeardownWarning

from .errors import BimodeError
from .placeholders import Placeholders
from .slot import Slot

_VISIT = "response = await page.goto({url!r})\nprint(response.status)"


class _StepFailed(Exception):
    """Code raised in the browser. The message is the end of its output."""


def try_tasks(tasks: Sequence[Task], seed: int) -> Iterator[tuple[Task, list[Check]]]:
    """Each task with what was found, one at a time."""
    try:
        with Slot() as slot:
            for task in tasks:
                yield task, _try_task(task, seed if task.seeded else None, slot)
    except Unavailable as error:
        raise BimodeError(str(error)) from error


def _try_task(task: Task, seed: int | None, slot: Slot) -> list[Check]:
    findings: list[Check] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TeardownWarning)
        step = "set-up"
        try:
            with _staged(task, seed, slot) as trial:
                findings.append(Check(step, True, _inventory(trial.instance)))
                step = "start-url"
                url = trial.instance.start_url
                status = int(trial.play([_VISIT.format(url=url)]))
                outcome = trial.outcome("")
                # Where it ended shows a login that has expired.
                findings.append(Check(step, status < 400, f"HTTP {status} at {outcome.pages[0].url}"))
                step = "checks"
                findings.append(_judge_untouched(trial.instance, outcome))
            if "python" in trial.instance.solutions:
                step = "solution"
                with _staged(task, seed, slot) as trial:
                    answer = trial.play(trial.instance.solutions["python"])
                    checks = trial.instance.check(trial.outcome(answer))
                    wrong = [f"{check.name} failed ({check.detail})" for check in checks if not check.passed]
                    detail = "; ".join(
                        [f"answered {json.dumps(trial.without_secrets(answer)[:200])}", *wrong]
                    )
                    findings.append(Check(step, not wrong, trial.without_secrets(detail)))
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


class _Trial:
    """An instance with the browser, environment and scratch folder that an episode would have."""

    def __init__(self, instance: Instance, slot: Slot, scratch: Path) -> None:
        self.instance, self._slot, self._scratch = instance, slot, scratch
        for name, content in instance.files.items():
            (scratch / name).write_bytes(content)
        status = slot.prepare(MODES["heredoc"], instance, slot.folder / "journal.jsonl")
        if "reason" in status:
            raise SetupError(status["reason"])

    def play(self, steps: Sequence[str]) -> str:
        """The last line that the last step prints."""
        env, printed = {**self._slot.env, **self.instance.secrets}, ""
        for step in steps:
            done = subprocess.run(
                ["bimode-browser", "python"],
                input=step,
                cwd=self._scratch,
                env=env,
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise _StepFailed(self.without_secrets(done.stdout + done.stderr).strip()[-600:])
            printed = done.stdout
            self.instance.wait_idle()
        return printed.strip().rpartition("\n")[2]

    def outcome(self, answer: str) -> Outcome:
        state = self._slot.final_state(screenshot=False)
        pages = [FinalPage(**page) for page in state["pages"]]
        return Outcome(answer, pages, self._scratch, partial(self._slot.context, state))

    def without_secrets(self, text: str) -> str:
        return Placeholders(None, {}, self.instance.secrets).hide(text)


@contextmanager
def _staged(task: Task, seed: int | None, slot: Slot) -> Iterator[_Trial]:
    with task.setup(seed) as instance, tempfile.TemporaryDirectory(dir=slot.folder) as scratch:
        yield _Trial(instance, slot, Path(scratch))
