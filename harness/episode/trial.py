"""Try tasks in the real browser without a model: set-up, start page, checks, solution and tear-down."""

import json
import subprocess
import warnings
from collections.abc import Iterator, Sequence

from bimode.tasks import Check, Instance, Outcome, SetupError, Task
from bimode.tasks.declared import TeardownWarning

from ..experiment import Experiment
from ..record import Key
from .browser import Browser
from .play import run_checks, set_up
from .running import Events, RunningEpisode

_VISIT = "response = await page.goto({url!r})\nprint(response.status)"


def try_task(task: Task, seed: int | None, browser: Browser) -> list[Check]:
    """What was found, step by step."""
    findings: list[Check] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TeardownWarning)
        try:
            findings.extend(_steps(task, seed, browser))
        except SetupError as error:
            findings.append(
                Check(("set-up", "start-url", "checks", "solution")[len(findings)], False, str(error))
            )
    problems = dict.fromkeys(str(w.message) for w in caught if w.category is TeardownWarning)
    return [*findings, Check("tear-down", not problems, "; ".join(problems) or "done")]


def _steps(task: Task, seed: int | None, browser: Browser) -> Iterator[Check]:
    experiment = Experiment()
    job = experiment.job(Key(task.name, seed, 1, "heredoc"))
    with set_up(job, task, browser, Events(job.blank(), None), experiment.budget) as episode:
        instance = episode.instance
        parts = [f"file {name}" for name in instance.files] + [f"secret {name}" for name in instance.secrets]
        yield Check(
            "set-up", True, ", ".join(["done", *parts, *["saved login"] * bool(instance.storage_state)])
        )
        status = int(_run(episode, [_VISIT.format(url=instance.start_url)]))
        outcome, _ = browser.outcome("", episode.scratch)
        # Where it ended shows a login that has expired.
        yield Check("start-url", status < 400, f"HTTP {status} at {outcome.pages[0].url}")
        yield _judge_untouched(instance, outcome)
    if "python" in instance.solutions:
        with set_up(job, task, browser, Events(job.blank(), None), experiment.budget) as episode:
            answer, hide = _run(episode, episode.instance.solutions["python"]), episode.placeholders.hide
            checks = run_checks(episode.instance, browser.outcome(answer, episode.scratch)[0])
            wrong = [hide(f"{check.name} failed ({check.detail})") for check in checks if not check.passed]
            yield Check(
                "solution", not wrong, "; ".join([f"answered {json.dumps(hide(answer)[:200])}", *wrong])
            )


def _judge_untouched(instance: Instance, outcome: Outcome) -> Check:
    checks = run_checks(instance, outcome)
    failing = sum(not check.passed for check in checks)
    if checks and not failing and not instance.rubrics:
        return Check(
            "checks", False, "all pass when the start page is only opened. Add one that needs the work"
        )
    rubrics = f"; {len(instance.rubrics)} left to a judge" if instance.rubrics else ""
    return Check(
        "checks", bool(checks or rubrics), f"{failing} of {len(checks)} fail before any work{rubrics}"
    )


def _run(episode: RunningEpisode, steps: Sequence[str]) -> str:
    """The last line that the last step prints."""
    command, printed = ["bimode-browser", "python"], ""
    for step in steps:
        done = subprocess.run(
            command, input=step, cwd=episode.scratch, env=episode.env, capture_output=True, text=True
        )
        if done.returncode:
            raise SetupError(episode.placeholders.hide(done.stdout + done.stderr).strip()[-600:])
        printed = done.stdout
        episode.instance.wait_idle()
    return printed.strip().rpartition("\n")[2]
