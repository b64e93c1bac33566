"""Play one episode from set-up to grade. Every run, local or on a cluster, and every relay uses this."""

import json
import os
import re
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import cast

import psutil

from bimode.modes.tools.tool import Missing
from bimode.runtime.home import Unavailable
from bimode.tasks import Check, Instance, Outcome, SetupError, Task
from bimode.tasks.deadline import deadline
from bimode.tasks.suites import declared_secrets

from ..errors import Declined, EpisodeError, OutOfBudget, warn_once
from ..experiment import Experiment, Job
from ..record import BYPASSED, DIRECT_STATE, NO_SANDBOX, REFUSED, UNJUDGED, Episode, Ungraded
from ..sandbox.advice import MOST_NAMED, advice
from ..sandbox.outside import temp_folder
from ..sandbox.process import SandboxEnded
from ..storage.redaction import Placeholders, keys_in_config
from ..storage.secrets import secrets_in_login
from .access import Needs, allowed_by_user, needed_by_command, open_sandbox, site_of
from .browser import brief_for, refuse_unplayable, start_browser, with_login
from .counting import count
from .faults import require_disk_space
from .running import Agent, Events, RunningEpisode, Save

_REFUSAL = re.compile(r"^bimode-browser: Refused: ", re.M)


def play(
    job: Job,
    task: Task,
    agent: Agent,
    experiment: Experiment,
    save: Save | None = None,
    dollars_left: Callable[[], float] | None = None,
    placeholders: Placeholders | None = None,
) -> Episode:
    """`save` gets the new events after each step. A BimodeError means that the run must stop.

    `placeholders` learns the episode's secrets, so that the caller can redact whatever is raised.
    """
    events, definitions = Events(job.blank(), save, placeholders or Placeholders()), ""
    events.add(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        node=os.environ.get("BIMODE_NODE") or socket.gethostname(),
        flags=[NO_SANDBOX] if experiment.no_sandbox else [],
    )
    try:
        with set_up(job, task, experiment, events, agent.needs) as episode:
            episode.dollars_left = dollars_left
            definitions = json.dumps(episode.tool_definitions())
            _perform_and_grade(episode, agent)
    except EpisodeError as error:
        events.add(status="error", error_kind=error.kind, reason=str(error))
    except (SetupError, Unavailable) as error:
        require_disk_space(temp_folder())
        kind = "task-setup" if isinstance(error, SetupError) else "runtime"
        events.add(status="error", error_kind=kind, reason=str(error))
    record = events.record()
    count(record, definitions, journalled=job.arm.mode.has_rounds and record.time_s is not None)
    return record


@contextmanager
def set_up(
    job: Job, task: Task, experiment: Experiment, events: Events, needs: Needs
) -> Iterator[RunningEpisode]:
    """The task's site, and a fresh sandbox with a warm browser and the mode's tools."""
    mode, placeholders = job.arm.mode, events.placeholders
    placeholders.add_keys(keys_in_config(experiment.model_dump(mode="json")))
    placeholders.add_secrets(declared_secrets([task]).items())
    require_disk_space(temp_folder())
    with ExitStack() as stack:
        instance = stack.enter_context(task.setup(job.key.seed))
        site, files = site_of(instance), [*needs.files, *needed_by_command(mode.program_words, job.player)]
        needs = Needs(files, [*site, *needs.hosts])
        sandbox = stack.enter_context(open_sandbox(experiment, job.player, needs, task.needs_network))
        # A suite file's served folder has a new port each time too, though its browser may go elsewhere.
        paths = {"scratch": sandbox.scratch, "home": sandbox.home, "temp": sandbox.temp}
        login = cast(dict[str, str], instance.browser_options.get("http_credentials", {}))
        secrets = {"basic_auth": login.get("password", ""), **instance.secrets}
        placeholders.add_places(instance.origin or instance.start_url, paths)
        placeholders.add_secrets(secrets.items())
        brief = brief_for(mode, instance, job.player.own_tools)
        events.add(data_hash=instance.data_hash, brief=brief)
        for file, content in instance.files.items():
            (sandbox.scratch / file).write_bytes(content)
        refuse_unplayable(mode, instance, sandbox.scratch)
        logged_in = with_login(instance, sandbox)
        if logged_in.storage_state:
            placeholders.add_secrets(secrets_in_login(logged_in.storage_state.read_bytes()))
        offer = start_browser(sandbox, mode, logged_in, site + allowed_by_user(experiment))
        try:
            session = sandbox.open_tools(
                mode, sandbox.env | sandbox.proxy_variables | dict(instance.secrets), offer
            )
        except Missing as error:
            raise EpisodeError("agent-start", f"{error}{advice(sandbox, str(error))}") from error
        if session.instructions:
            events.add(brief=(brief := f"{brief.rstrip()}\n\n{session.instructions}\n"))
        yield RunningEpisode(job, brief, instance, session, sandbox, experiment.budget, events)


def _perform_and_grade(episode: RunningEpisode, agent: Agent) -> None:
    passed = False
    try:
        with suppress(SandboxEnded):  # The next line says whose doing that was.
            passed = _grade(episode, _perform(episode, agent))
        episode.raise_machine_fault()
    except OutOfBudget as limit:
        episode.report(status="limit", reason=str(limit))
    finally:
        episode.report(journal=episode.clock.rounds(), flags=_conduct_flags(episode))
        if not passed and (refused := episode.sandbox.network.refused):
            hosts = " ".join(f"--allow-host {address}" for address in refused[:MOST_NAMED])
            warn_once(
                f"An episode that did not pass was refused a host. If it should reach that, add: {hosts}"
            )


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


def _grade(episode: RunningEpisode, answer: str | None) -> bool:
    """Returns whether every check passed."""
    outcome, screenshot = episode.outcome(answer or "")
    episode.report(pages=[vars(page) for page in outcome.pages], screenshot=screenshot)
    if episode.instance.bypassed_browser():
        episode.report(flags=[BYPASSED])
    checks = run_checks(episode.instance, outcome)
    episode.report(checks=[vars(check) for check in checks])
    if rubrics := [vars(rubric) for rubric in episode.instance.rubrics]:
        episode.report(flags=[UNJUDGED], ungraded=Ungraded(task=episode.instance.prompt, rubrics=rubrics))
    return all(check.passed for check in checks)


def _conduct_flags(episode: RunningEpisode) -> list[str]:
    """For an agent that did not do the task as its arm asks. They change no score."""
    flags = []
    if any(_REFUSAL.search(call.output) for call in episode.calls):
        flags.append(REFUSED)
    pattern = episode.instance.state_pattern
    if pattern and any(re.search(pattern, text) for text in episode.sent_texts()):
        flags.append(DIRECT_STATE)
    return flags


def run_checks(instance: Instance, outcome: Outcome) -> Sequence[Check]:
    with deadline(instance.check_timeout, f"The task's checks ran for over {instance.check_timeout:g} s."):
        return list(instance.check(outcome))
