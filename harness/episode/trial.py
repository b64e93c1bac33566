"""Try tasks in the real browser without a model: set-up, start page, checks, solution and tear-down."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bimode.tasks import Check, Instance, Outcome, SetupError, Task
from bimode.tasks.declared import TeardownWarning
from bimode.tasks.declared.task import DeclaredTask

from ..errors import warn_once
from ..experiment import Experiment, Job
from ..experiment.settings import Player
from ..record import Key
from ..storage.redaction import Placeholders
from ..terminal import some
from .access import Needs
from .play import run_checks, set_up
from .running import Events, RunningEpisode

MOST_LINES = 60
_VISIT = """
import json
response = await page.goto(url)
await page.snapshot()  # It waits for a page that sends us on by script.
fields = [await field.get_attribute("type") for field in await page.locator("input:visible").all()]
print(json.dumps({"status": response.status if response else 200, "url": page.url, "fields": fields}))
"""
_LOG_OUT = 'await page.context.clear_cookies(); await page.evaluate("localStorage.clear()")'
_LOGIN_PLACE = re.compile(r"log[_-]?[io]n|sign[_-]?[io]n|\b(sso|o?auth\w*|sessions?/new)\b", re.I)


def try_task(task: Task, seed: int | None, experiment: Experiment) -> list[Check]:
    """What was found, step by step."""
    findings: list[Check] = []
    before = _shared_files(task)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TeardownWarning)
        try:
            findings.extend(_steps(task, seed, experiment))
        except SetupError as error:
            findings.append(
                Check(("set-up", "start-url", "checks", "solution")[len(findings)], False, str(error))
            )
    if written := sorted(str(path) for path, time in _shared_files(task).items() if before.get(path) != time):
        warn_once(
            f"{task.name} wrote {some(written)} in the suite's folder, which every episode shares. "
            "One episode's changes would reach the next. Keep the application's data in $BIMODE_APP_DIR."
        )
    problems = dict.fromkeys(str(w.message) for w in caught if w.category is TeardownWarning)
    return [*findings, Check("tear-down", not problems, "; ".join(problems) or "done")]


def _shared_files(task: Task) -> dict[Path, int]:
    return task.shared_files() if isinstance(task, DeclaredTask) else {}


def passes_untouched(task: Task, seed: int | None, experiment: Experiment) -> bool:
    """Whether only opening the start page passes. A task that breaks here is left to its episodes."""
    with suppress(SetupError), _set_up(task, seed, experiment) as episode:
        _visit(episode)
        checks = run_checks(episode.instance, episode.outcome("")[0])
        return bool(checks) and all(check.passed for check in checks) and not episode.instance.rubrics
    return False


def login_problem(task: Task, seed: int | None, experiment: Experiment) -> str:
    """Why the task's saved login does not work, if it does not."""
    try:
        with _set_up(task, seed, experiment) as episode:
            return _login_problem(episode, _visit(episode))
    except SetupError as error:
        return str(error)


def _set_up(task: Task, seed: int | None, experiment: Experiment) -> AbstractContextManager[RunningEpisode]:
    job = Job(Key(task.name, seed, 1, "heredoc"), experiment.arm("heredoc"), Player(agent="reference"))
    return set_up(job, task, experiment, Events(job.blank(), None, Placeholders()), Needs())


def _visit(episode: RunningEpisode, first: str = "") -> dict[str, Any]:
    code = f"{first}\nurl = {episode.instance.start_url!r}\n{_VISIT}"
    return dict(json.loads(_run(episode, [code])))


def _login_problem(episode: RunningEpisode, landed: dict[str, Any]) -> str:
    """A page may ask a user for a password too. It is a login page if a stranger gets the same one."""
    start, end = (urlsplit(url)[1:3] for url in (episode.instance.start_url, landed["url"]))
    sent_to_log_in = start != end and _LOGIN_PLACE.search("".join(end))
    if not (landed["status"] in (401, 403) or "password" in landed["fields"] or sent_to_log_in):
        return ""
    stranger = _visit(episode, _LOG_OUT)
    if (stranger["status"], urlsplit(stranger["url"])[1:3], stranger["fields"]) != (
        landed["status"],
        end,
        landed["fields"],
    ):
        return ""
    login, url = episode.instance.storage_state, episode.placeholders.redact(landed["url"].partition("?")[0])
    page = f"a login page, {url} (HTTP {landed['status']})"
    if episode.instance.login_code:
        return f"after the login code, the start URL is still {page}. Check its password and its last step."
    return f"the saved login {login} lands on {page}. Save it again."


def _steps(task: Task, seed: int | None, experiment: Experiment) -> Iterator[Check]:
    with _set_up(task, seed, experiment) as episode:
        instance = episode.instance
        parts = [f"file {name}" for name in instance.files] + [f"secret {name}" for name in instance.secrets]
        has_login = instance.storage_state or instance.login_code
        if has_login:
            parts.append("saved login")
        yield Check("set-up", True, ", ".join(["done", *parts]))
        landed = _visit(episode)
        outcome, _ = episode.outcome("")
        untouched = _judge_untouched(instance, outcome)
        problem = _login_problem(episode, landed) if has_login else ""
        where = problem or f"HTTP {landed['status']} at {landed['url']}"
        yield Check("start-url", landed["status"] < 400 and not problem, where)
        yield untouched
    if "python" in instance.solutions:
        with _set_up(task, seed, experiment) as episode:
            yield _try_solution(episode)


def _try_solution(episode: RunningEpisode) -> Check:
    redact = episode.placeholders.redact
    try:
        answer = _run(episode, episode.instance.solutions["python"])
        checks = run_checks(episode.instance, episode.outcome(answer)[0])
    except SetupError as error:
        return Check("solution", False, f"{redact(str(error))}\n{_page_shown(episode)}")
    detail = f"answered {json.dumps(redact(answer)[:200])}"
    if wrong := [redact(f"{check.name} failed ({check.detail})") for check in checks if not check.passed]:
        return Check("solution", False, f"{'; '.join([detail, *wrong])}\n{_page_shown(episode)}")
    return Check("solution", True, detail)


def _page_shown(episode: RunningEpisode) -> str:
    try:
        page = episode.sandbox.run_code("print(page.url); print(await page.snapshot())", episode.env)
    except SetupError as error:
        page = f"a page that cannot be read: {error}"
    lines = episode.placeholders.redact(page).splitlines()
    cut = [f"({len(lines) - MOST_LINES} more lines)"] if len(lines) > MOST_LINES else []
    return "It ended at " + "\n".join([*lines[:MOST_LINES], *cut])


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
    printed = ""
    for step in steps:
        try:
            printed = episode.sandbox.run_code(step, episode.env)
        except SetupError as error:
            raise SetupError(episode.placeholders.redact(str(error))) from error
        episode.instance.wait_idle()
    return printed.strip().rpartition("\n")[2]
