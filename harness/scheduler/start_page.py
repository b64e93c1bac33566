"""Open a task's start page in a real browser, without an agent, to find problems before anything is spent."""

import json
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from typing import Any
from urllib.parse import urlsplit

from bimode.tasks import SetupError, Task

from ..episode.active import ActiveEpisode
from ..episode.events import EventLog
from ..episode.play import set_up
from ..episode.sandboxing import Needs
from ..experiment import Experiment, Job
from ..experiment.agents import Player
from ..record import Key
from ..storage.redaction import Redactor

_VISIT = """
import json
response = await page.goto(url)
await page.snapshot()  # It waits for a page that sends us on by script.
fields = [await field.get_attribute("type") for field in await page.locator("input:visible").all()]
print(json.dumps({"status": response.status if response else 200, "url": page.url, "fields": fields}))
"""

_LOG_OUT = 'await page.context.clear_cookies(); await page.evaluate("localStorage.clear()")'

_LOGIN_PLACE = re.compile(r"log[_-]?[io]n|sign[_-]?[io]n|\b(sso|o?auth\w*|sessions?/new)\b", re.I)


def passes_untouched(task: Task, seed: int | None, experiment: Experiment) -> bool:
    """Return whether the task passes as soon as its start page is opened.

    A task that fails to set up does not.
    """
    with suppress(SetupError), set_up_without_agent(task, seed, experiment) as episode:
        open_start_page(episode)
        checks = episode.instance.run_checks(episode.outcome("")[0])
        return bool(checks) and all(check.passed for check in checks) and not episode.instance.rubrics
    return False


def login_problem(task: Task, seed: int | None, experiment: Experiment) -> str:
    """Return why the task's saved login does not work, or an empty string if it does."""
    try:
        with set_up_without_agent(task, seed, experiment) as episode:
            return find_login_problem(episode, open_start_page(episode))
    except SetupError as error:
        return str(error)


def set_up_without_agent(
    task: Task, seed: int | None, experiment: Experiment
) -> AbstractContextManager[ActiveEpisode]:
    job = Job(Key(task.name, seed, 1, "heredoc"), experiment.arm("heredoc"), Player(agent="reference"))
    return set_up(job, task, experiment, EventLog(job.blank(), None, Redactor()), Needs())


def open_start_page(episode: ActiveEpisode, first: str = "") -> dict[str, Any]:
    """Run the code `first`, and open the start page. Returns its status, URL and input types."""
    code = f"{first}\nurl = {episode.instance.start_url!r}\n{_VISIT}"
    return dict(json.loads(run_steps(episode, [code])))


def find_login_problem(episode: ActiveEpisode, landed: dict[str, Any]) -> str:
    """Return a message if the browser has landed on a login page, and otherwise an empty string.

    A page may also ask a logged-in user for a password. So it counts only if it is the same after logging
    out.
    """
    start, end = _host_and_path(episode.instance.start_url), _host_and_path(landed["url"])
    sent_to_log_in = start != end and _LOGIN_PLACE.search(end)
    if not (landed["status"] in (401, 403) or "password" in landed["fields"] or sent_to_log_in):
        return ""
    logged_out = open_start_page(episode, _LOG_OUT)
    is_same_place = _host_and_path(logged_out["url"]) == end
    if not is_same_place or any(logged_out[part] != landed[part] for part in ("status", "fields")):
        return ""
    login, url = episode.instance.storage_state, episode.redactor.redact(landed["url"].partition("?")[0])
    page = f"a login page, {url} (HTTP {landed['status']})"
    if episode.instance.login_code:
        return f"after the login code, the start URL is still {page}. Check its password and its last step."
    return f"the saved login {login} lands on {page}. Save it again."


def _host_and_path(url: str) -> str:
    parts = urlsplit(url)
    return parts.netloc + parts.path


def run_steps(episode: ActiveEpisode, steps: Sequence[str]) -> str:
    """Run each step as a heredoc, and return the last line that the last one prints."""
    printed = ""
    for step in steps:
        try:
            printed = episode.sandbox.run_code(step, episode.env)
        except SetupError as error:
            raise SetupError(episode.redactor.redact(str(error))) from error
        episode.instance.wait_idle()
    return printed.strip().rpartition("\n")[2]
