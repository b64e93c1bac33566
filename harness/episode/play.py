"""Play one episode from set-up to grade. Every run, local or on a cluster, and every relay uses this."""

import json
import os
import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import cast
from urllib.parse import urlsplit

import psutil

from bimode.modes.tools.tool import Missing
from bimode.runtime.home import Unavailable
from bimode.tasks import Check, Instance, Outcome, SetupError, Task
from bimode.tasks.deadline import deadline

from ..errors import Declined, EpisodeError, OutOfBudget
from ..experiment import Experiment, Job
from ..experiment.settings import Budget
from ..record import BYPASSED, UNJUDGED, Episode, Ungraded
from ..storage.hiding import Placeholders
from .browser import Browser, refuse_unplayable
from .conduct import report_conduct
from .counting import count
from .lent import lend
from .running import JOURNAL, SCRATCH, Agent, Events, RunningEpisode, Save


def play(
    job: Job, task: Task, agent: Agent, experiment: Experiment, browser: Browser, save: Save | None = None
) -> Episode:
    """`save` gets the new events after each step. A BimodeError means that the run must stop."""
    events, definitions = Events(job.blank(), save), ""
    events.add(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        node=os.environ.get("BIMODE_NODE") or socket.gethostname(),
    )
    try:
        with set_up(job, task, browser, events, experiment.budget) as episode:
            definitions = json.dumps(episode.tool_definitions())
            _grade(episode, _perform(episode, agent))
            report_conduct(episode, experiment)
    except EpisodeError as error:
        events.add(status="error", error_kind=error.kind, reason=str(error))
    except (SetupError, Unavailable) as error:
        kind = "task-setup" if isinstance(error, SetupError) else "runtime"
        events.add(status="error", error_kind=kind, reason=str(error))
    record = events.record()
    count(record, definitions, journalled=job.arm.mode.has_rounds and record.time_s is not None)
    return record


@contextmanager
def set_up(
    job: Job, task: Task, browser: Browser, events: Events, budget: Budget
) -> Iterator[RunningEpisode]:
    """The task's site, a cleared browser, a scratch directory and the mode's tools."""
    mode = job.arm.mode
    with (
        task.setup(job.key.seed) as instance,
        tempfile.TemporaryDirectory(prefix="e", dir=browser.folder, ignore_cleanup_errors=True) as name,
        ExitStack() as stack,
    ):
        folder, scratch = Path(name), Path(name, SCRATCH)
        # A suite file's served folder has a new port each time too, though its browser may go elsewhere.
        paths = {"scratch": scratch, "home": browser.folder}
        login = cast(dict[str, str], instance.browser_options.get("http_credentials", {}))
        secrets = {"basic_auth": login.get("password", ""), **instance.secrets}
        events.placeholders = Placeholders(instance.origin or instance.start_url, paths, secrets)
        brief = mode.brief(instance.prompt, job.player.own_tools)
        events.add(data_hash=instance.data_hash, brief=brief)
        if instance.login_code:
            instance = browser.log_in(instance, folder / "login.json")
        browser.prepare(mode, instance, folder / JOURNAL)
        scratch.mkdir()
        for file, content in instance.files.items():
            (scratch / file).write_bytes(content)
        refuse_unplayable(mode, instance, scratch)
        offer = (
            {"proxy": browser.fence.url, "site": urlsplit(instance.origin).netloc} if instance.origin else {}
        )
        inspect = browser.outcome if mode.browser == "runtime" else _nothing_to_see
        if mode.browser == "lent":
            lent = stack.enter_context(lend(instance, browser.fence.url, folder, browser.own_env()))
            offer["cdp"], inspect = lent.address, lent.outcome
        try:
            session = stack.enter_context(mode.open(scratch, browser.env | dict(instance.secrets), offer))
        except Missing as error:
            raise EpisodeError("agent-start", str(error)) from error
        yield RunningEpisode(job, brief, instance, session, folder, budget, events, inspect)


def _nothing_to_see(answer: str, scratch: Path) -> tuple[Outcome, None]:
    return Outcome(answer, (), scratch), None


def _perform(episode: RunningEpisode, agent: Agent) -> str | None:
    before, answer = psutil.cpu_times(), None
    if episode.job.player.source == "scripted":
        episode.clock.borrow_thinking(None)
    try:
        with episode.clock:
            answer = agent.play(episode)
    except OutOfBudget as limit:
        episode.report(status="limit", reason=str(limit))
    except Declined as declined:
        episode.report(flags=[declined.flag], reason=str(declined))
    finally:
        after = psutil.cpu_times()
        if total := sum(after) - sum(before):
            episode.report(load=round(1 - (after.idle - before.idle) / total, 3))
        episode.report(answer=answer, **episode.clock.read(episode.calls))
    return answer


def _grade(episode: RunningEpisode, answer: str | None) -> None:
    outcome, screenshot = episode.inspect(answer or "", episode.scratch)
    episode.report(pages=[vars(page) for page in outcome.pages], screenshot=screenshot)
    episode.report(journal=episode.clock.rounds())
    if episode.instance.bypassed_browser():
        episode.report(flags=[BYPASSED])
    episode.report(checks=[vars(check) for check in run_checks(episode.instance, outcome)])
    if rubrics := [vars(rubric) for rubric in episode.instance.rubrics]:
        episode.report(flags=[UNJUDGED], ungraded=Ungraded(task=episode.instance.prompt, rubrics=rubrics))


def run_checks(instance: Instance, outcome: Outcome) -> Sequence[Check]:
    with deadline(instance.check_timeout, f"The task's checks ran for over {instance.check_timeout:g} s."):
        return list(instance.check(outcome))
