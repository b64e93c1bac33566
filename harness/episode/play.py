"""Play one episode from set-up to grade. Local workers, Ray workers and external models all use this."""

import json
import os
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from typing import Protocol, cast

import psutil

from bimode.modes.tools.tool import MissingProgram
from bimode.runtime.home import Unavailable
from bimode.tasks import SetupError, Task
from bimode.tasks.suites import declared_secrets

from ..errors import Declined, EpisodeError, OutOfBudget, warn_once
from ..experiment import Experiment, Job
from ..record import BYPASSED, DIRECT_STATE, NO_SANDBOX, REFUSED, UNJUDGED, Episode, Ungraded
from ..sandbox.advice import MAX_SUGGESTIONS, advice
from ..sandbox.outside import sandbox_parent
from ..sandbox.process import SandboxEnded
from ..storage.redaction import Redactor, keys_in_config
from ..storage.secrets import secrets_in_login
from .active import ActiveEpisode
from .browser import brief_for, refuse_unplayable, start_browser, with_login
from .counting import count
from .events import EventLog, Save
from .faults import require_disk_space
from .sandboxing import Needs, allowed_by_user, needed_by_command, open_sandbox, site_of

_REFUSAL = re.compile(r"^bimode-browser: Refused: ", re.M)


class Actor(Protocol):
    """The part of an `Agent` (agents/agent.py) that an episode uses."""

    needs: Needs

    def play(self, episode: ActiveEpisode) -> str | None: ...


def play(
    job: Job,
    task: Task,
    agent: Actor,
    experiment: Experiment,
    save: Save | None = None,
    dollars_left: Callable[[], float] | None = None,
    redactor: Redactor | None = None,
) -> Episode:
    """Play the job and return its record. A BimodeError means that the whole run must stop.

    `save` receives the new events after each step. The episode's secrets are added to `redactor`, so that the
    caller can redact any exception.
    """
    events = EventLog(job.blank(), save, redactor or Redactor())
    definitions = ""
    events.add(
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        node=os.environ.get("BIMODE_NODE") or socket.gethostname(),
        flags=[NO_SANDBOX] if experiment.no_sandbox else [],
    )
    try:
        with set_up(job, task, experiment, events, agent.needs) as episode:
            episode.dollars_left = dollars_left
            definitions = json.dumps(episode.tool_definitions())
            _act_and_grade(episode, agent)
    except EpisodeError as error:
        events.add(status="error", error_kind=error.kind, reason=str(error))
    except (SetupError, Unavailable) as error:
        require_disk_space(sandbox_parent())
        kind = "task-setup" if isinstance(error, SetupError) else "runtime"
        events.add(status="error", error_kind=kind, reason=str(error))
    record = events.record()
    count(record, definitions, journalled=job.arm.mode.has_rounds and record.time_s is not None)
    return record


@contextmanager
def set_up(
    job: Job, task: Task, experiment: Experiment, events: EventLog, needs: Needs
) -> Iterator[ActiveEpisode]:
    """Start the task's site and a fresh sandbox with the mode's browser and tools, and yield the episode."""
    mode, redactor = job.arm.mode, events.redactor
    redactor.add_keys(keys_in_config(experiment.model_dump(mode="json")))
    redactor.add_secrets(declared_secrets([task]).items())
    require_disk_space(sandbox_parent())
    with ExitStack() as stack:
        instance = stack.enter_context(task.setup(job.key.seed))
        site, files = site_of(instance), [*needs.files, *needed_by_command(mode.program_words, job.player)]
        needs = Needs(files, [*site, *needs.hosts])
        sandbox = stack.enter_context(open_sandbox(experiment, job.player, needs, task.needs_network))

        paths = {"scratch": sandbox.scratch, "home": sandbox.home, "temp": sandbox.temp}
        login = cast(dict[str, str], instance.browser_options.get("http_credentials", {}))
        secrets = {"basic_auth": login.get("password", ""), **instance.secrets}
        redactor.add_places(instance.origin or instance.start_url, paths)
        redactor.add_secrets(secrets.items())
        brief = brief_for(mode, instance, job.player.own_tools)
        events.add(data_hash=instance.data_hash, brief=brief)
        for file, content in instance.files.items():
            (sandbox.scratch / file).write_bytes(content)
        refuse_unplayable(mode, instance, sandbox.scratch)
        logged_in = with_login(instance, sandbox)
        if logged_in.storage_state:
            redactor.add_secrets(secrets_in_login(logged_in.storage_state.read_bytes()))
        offer = start_browser(sandbox, mode, logged_in, site + allowed_by_user(experiment))
        try:
            session = sandbox.open_tools(
                mode, sandbox.env | sandbox.proxy_variables | dict(instance.secrets), offer
            )
        except MissingProgram as error:
            raise EpisodeError("agent-start", f"{error}{advice(sandbox, str(error))}") from error
        if session.instructions:
            brief = f"{brief.rstrip()}\n\n{session.instructions}\n"
            events.add(brief=brief)
        yield ActiveEpisode(job, brief, instance, session, sandbox, experiment.budget, events)


def _act_and_grade(episode: ActiveEpisode, agent: Actor) -> None:
    passed = False
    try:
        with suppress(SandboxEnded):  # `check_machine_fault` decides who is to blame.
            passed = _grade(episode, _let_agent_act(episode, agent))
        episode.check_machine_fault()
    except OutOfBudget as limit:
        episode.report(status="limit", reason=str(limit))
    finally:
        episode.report(journal=episode.clock.rounds(), flags=_conduct_flags(episode))
        if not passed and (refused := episode.sandbox.network.refused):
            hosts = " ".join(f"--allow-host {address}" for address in refused[:MAX_SUGGESTIONS])
            warn_once(
                f"An episode that did not pass was refused a host. If it should reach that, add: {hosts}"
            )


def _let_agent_act(episode: ActiveEpisode, agent: Actor) -> str | None:
    """Run the agent on the clock, and record its answer, its time and the machine's load."""
    before, answer = psutil.cpu_times(), None
    if episode.job.player.source == "scripted":
        episode.clock.set_thinking_time(None)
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


def _grade(episode: ActiveEpisode, answer: str | None) -> bool:
    """Run the checks and record them. Returns whether all of them passed."""
    outcome, screenshot = episode.outcome(answer or "")
    episode.report(pages=[vars(page) for page in outcome.pages], screenshot=screenshot)
    if episode.instance.bypassed_browser():
        episode.report(flags=[BYPASSED])
    checks = episode.instance.run_checks(outcome)
    episode.report(checks=[vars(check) for check in checks])
    if rubrics := [vars(rubric) for rubric in episode.instance.rubrics]:
        episode.report(flags=[UNJUDGED], ungraded=Ungraded(task=episode.instance.prompt, rubrics=rubrics))
    return all(check.passed for check in checks)


def _conduct_flags(episode: ActiveEpisode) -> list[str]:
    """Return the flags for an agent that did not work as its arm asks. They do not change the score."""
    flags = []
    if any(_REFUSAL.search(call.output) for call in episode.calls):
        flags.append(REFUSED)
    pattern = episode.instance.state_pattern
    if pattern and any(re.search(pattern, text) for text in episode.sent_texts()):
        flags.append(DIRECT_STATE)
    return flags
