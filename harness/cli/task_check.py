"""Try a task in a real browser without a model: `bimode tasks --check`."""

import json
import warnings
from collections.abc import Iterator
from pathlib import Path

from bimode.tasks import Check, Instance, Outcome, SetupError, Task
from bimode.tasks.declared import TeardownWarning
from bimode.tasks.declared.task import DeclaredTask

from ..episode.active import ActiveEpisode
from ..errors import warn_once
from ..experiment import Experiment
from ..scheduler.start_page import find_login_problem, open_start_page, run_steps, set_up_without_agent
from ..terminal import join_first

MAX_PAGE_LINES = 60
_STEPS = ("set-up", "start-url", "checks", "solution")


def try_task(task: Task, seed: int | None, experiment: Experiment) -> list[Check]:
    """Return the result of each step: set-up, start page, checks, solution and tear-down."""
    results: list[Check] = []
    before = _shared_files(task)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TeardownWarning)
        try:
            results.extend(_steps(task, seed, experiment))
        except SetupError as error:
            results.append(Check(_STEPS[len(results)], False, str(error)))
    if written := sorted(str(path) for path, time in _shared_files(task).items() if before.get(path) != time):
        warn_once(
            f"{task.name} wrote {join_first(written)} in the suite's folder, which every episode shares. "
            "One episode's changes would reach the next. Keep the application's data in $BIMODE_APP_DIR."
        )
    problems = dict.fromkeys(str(w.message) for w in caught if w.category is TeardownWarning)
    return [*results, Check("tear-down", not problems, "; ".join(problems) or "done")]


def _shared_files(task: Task) -> dict[Path, int]:
    return task.shared_files() if isinstance(task, DeclaredTask) else {}


def _steps(task: Task, seed: int | None, experiment: Experiment) -> Iterator[Check]:
    with set_up_without_agent(task, seed, experiment) as episode:
        instance = episode.instance
        parts = [f"file {name}" for name in instance.files] + [f"secret {name}" for name in instance.secrets]
        has_login = instance.storage_state or instance.login_code
        if has_login:
            parts.append("saved login")
        yield Check("set-up", True, ", ".join(["done", *parts]))
        landed = open_start_page(episode)
        outcome, _ = episode.outcome("")
        untouched = _check_untouched(instance, outcome)
        problem = find_login_problem(episode, landed) if has_login else ""
        where = problem or f"HTTP {landed['status']} at {landed['url']}"
        yield Check("start-url", landed["status"] < 400 and not problem, where)
        yield untouched
    if "python" in instance.solutions:
        with set_up_without_agent(task, seed, experiment) as episode:
            yield _try_solution(episode)


def _try_solution(episode: ActiveEpisode) -> Check:
    redact = episode.redactor.redact
    try:
        answer = run_steps(episode, episode.instance.solutions["python"])
        checks = episode.instance.run_checks(episode.outcome(answer)[0])
    except SetupError as error:
        return Check("solution", False, f"{redact(str(error))}\n{_page_shown(episode)}")
    detail = f"answered {json.dumps(redact(answer)[:200])}"
    if wrong := [redact(f"{check.name} failed ({check.detail})") for check in checks if not check.passed]:
        return Check("solution", False, f"{'; '.join([detail, *wrong])}\n{_page_shown(episode)}")
    return Check("solution", True, detail)


def _page_shown(episode: ActiveEpisode) -> str:
    try:
        page = episode.sandbox.run_code("print(page.url); print(await page.snapshot())", episode.env)
    except SetupError as error:
        page = f"a page that cannot be read: {error}"
    lines = episode.redactor.redact(page).splitlines()
    cut = [f"({len(lines) - MAX_PAGE_LINES} more lines)"] if len(lines) > MAX_PAGE_LINES else []
    return "It ended at " + "\n".join([*lines[:MAX_PAGE_LINES], *cut])


def _check_untouched(instance: Instance, outcome: Outcome) -> Check:
    checks = instance.run_checks(outcome)
    failing = sum(not check.passed for check in checks)
    if checks and not failing and not instance.rubrics:
        return Check(
            "checks", False, "all pass when the start page is only opened. Add one that needs the work"
        )
    rubrics = f"; {len(instance.rubrics)} left to a judge" if instance.rubrics else ""
    return Check(
        "checks", bool(checks or rubrics), f"{failing} of {len(checks)} fail before any work{rubrics}"
    )
