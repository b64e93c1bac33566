"""Play one episode from set-up to grade. Every run, local or on a cluster, and every relay uses this."""

import json
import os
import socket
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import psutil

from bimode.modes.products import ProductMode
from bimode.runtime import journal
from bimode.runtime.home import Unavailable
from bimode.tasks import FinalPage, Outcome, SetupError, Task

from .agents.agent import Agent
from .arms import find_arm
from .config import Experiment
from .counting import count
from .judge import Judge
from .keys import user_keys, without_keys
from .record import CheckResult, Episode, Key, Page, Round
from .slot import Slot
from .stage import EpisodeError, OutOfBudget, Stage
from .unseen import product_environment


def play(
    key: Key,
    task: Task,
    agent: Agent,
    experiment: Experiment,
    slot: Slot,
    on_progress: Callable[[Episode], None] | None = None,
) -> Episode:
    """`on_progress` gets the partial record after each step. A BimodeError means that the run must stop."""
    episode = Episode(**key._asdict(), agent=agent.name, model=agent.model, source=agent.source)
    episode.started = datetime.now(UTC).isoformat(timespec="seconds")
    episode.node = os.environ.get("BIMODE_NODE") or socket.gethostname()
    stage = None
    try:
        with _staged(episode, task, experiment, slot, on_progress) as stage:
            judge = Judge(experiment) if stage.instance.rubrics else None
            _perform(stage, agent)
            _grade(stage, slot)
            if judge:
                judge.grade(stage)
    except (EpisodeError, SetupError, Unavailable) as error:
        episode.status, episode.reason = "error", without_keys(str(error), user_keys())
        if isinstance(error, EpisodeError):
            episode.error_kind = error.kind
        else:
            episode.error_kind = "task-setup" if isinstance(error, SetupError) else "runtime"
    if stage is None:
        return episode
    record = stage.record()
    count(record, json.dumps(stage.tool_definitions()), journalled=not isinstance(stage.mode, ProductMode))
    return record


@contextmanager
def _staged(
    episode: Episode,
    task: Task,
    experiment: Experiment,
    slot: Slot,
    on_progress: Callable[[Episode], None] | None,
) -> Iterator[Stage]:
    mode = find_arm(episode.arm, experiment).mode
    with ExitStack() as stack:
        instance = stack.enter_context(task.setup(episode.seed))
        temporary = tempfile.TemporaryDirectory(prefix="e", dir=slot.folder, ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(temporary))
        episode.data_hash = instance.data_hash
        status = slot.prepare(mode, instance, folder / "journal.jsonl")
        if "reason" in status:
            raise SetupError(status["reason"])

        def progress(stage: Stage) -> None:
            if on_progress:
                on_progress(stage.record())

        env = slot.env
        if isinstance(mode, ProductMode):
            env = stack.enter_context(product_environment(mode, instance, slot, folder))
        stage = Stage(episode, mode, instance, folder, env, experiment.budget, progress)
        stack.callback(stage.close)
        stage.scratch.mkdir()
        for name, content in instance.files.items():
            (stage.scratch / name).write_bytes(content)
        yield stage


def _perform(stage: Stage, agent: Agent) -> None:
    episode, before = stage.episode, psutil.cpu_times()
    stage.start_clock()
    try:
        episode.answer = agent.play(stage)
    except OutOfBudget as limit:
        episode.status, episode.reason = "limit", str(limit)
    finally:
        after = psutil.cpu_times()
        if total := sum(after) - sum(before):
            episode.load = round(1 - (after.idle - before.idle) / total, 3)
        tools_s = sum(call.duration_s or 0 for call in episode.calls)
        if episode.time_s is None:  # A replay has set its own.
            episode.time_s = stage.elapsed_s()
            episode.model_s = None if agent.source == "scripted" else max(0.0, episode.time_s - tools_s)


def _grade(stage: Stage, slot: Slot) -> None:
    episode, instance = stage.episode, stage.instance
    state = slot.final_state()
    if isinstance(stage.mode, ProductMode):  # Our browser stood idle, and its blank tab is not the agent's.
        state |= {"pages": [], "screenshot": None}
    episode.pages = [Page(**page) for page in state["pages"]]
    episode.screenshot = state["screenshot"]
    episode.journal = [
        Round(
            **{name: getattr(entry, name) for name in ("code", "language", "front_end", "space", "status")},
            at_s=entry.start - stage.began,
            exec_s=None if entry.end is None else entry.end - entry.start,
        )
        for entry in journal.read(stage.folder / "journal.jsonl")
    ]
    if instance.bypassed_browser():
        episode.flags.append("bypassed-browser")
    pages = [FinalPage(**page) for page in state["pages"]]
    outcome = Outcome(episode.answer or "", pages, stage.scratch, partial(slot.context, state))
    episode.checks += [
        CheckResult(name=c.name, passed=c.passed, detail=c.detail) for c in instance.check(outcome)
    ]
