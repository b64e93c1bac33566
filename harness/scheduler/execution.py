"""Execute a run: check it, play its schedule, write its report and choose the exit status."""

import hashlib
import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from bimode.base.errors import BimodeError, UsageError
from bimode.runtime import chromium

from ..errors import require_extra
from ..record import Manifest
from ..report.numbers import show_value
from ..terminal import join_first, note, plural, printable
from .coordinator import Coordinator
from .preflight import Preflight, passing_untouched
from .progress import Progress, in_one_line
from .schedule import Schedule
from .state import RunState
from .worker import LocalWorker, Worker, WorkerSetup

Conclude = Callable[[RunState, bool, str], int]
"""Reports a finished run, and returns the exit status.

Its arguments are the run's state, whether the cost cap stopped the run, and the advice on how to resume it.
"""


def execute(schedule: Schedule, dry: bool = False, conclude: Conclude | None = None) -> int:
    """Play the schedule, and return the exit status. `conclude` replaces the usual report."""
    experiment = schedule.experiment
    preflight = Preflight(schedule)
    if preflight.problems and not dry:
        raise UsageError(preflight.problems[0])
    state = RunState(experiment.out)
    schedule.leave_out(state.tasks_left_out())
    manifest = schedule.manifest()
    files = (path for agent in preflight.agents.values() for path in agent.files)
    manifest.files = {str(path): hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in files}
    resuming = state.earlier(manifest) is not None
    for text in [*schedule.notes, *preflight.destinations()]:
        note(text)
    if dry:
        _print_dry_run(schedule, preflight, state, resuming)
        return 0
    with ExitStack() as stack:
        setup = WorkerSetup(experiment, manifest.tasks)
        jobs = schedule.default_jobs
        new_worker: Callable[[], Worker] | None = None
        if experiment.ray:
            require_extra("ray")
            from .ray_workers import connected

            new_worker, manifest.cores = stack.enter_context(connected(experiment.ray, setup))
            jobs = max(1, manifest.cores)
        else:
            chromium.find()
        manifest.jobs = min(experiment.jobs or jobs, len(schedule.blocks))
        stack.enter_context(state.folder.locked(wait=False))
        # Workers inherit this lock. So a resume waits for a killed run's workers to tear their tasks down.
        workers_lock = stack.enter_context(state.folder.locked(".workers"))
        state.open(manifest)
        if len(state.finished) < len(schedule.keys) or (state.ungraded and experiment.judge):
            _check_before_spending(schedule, preflight, state, manifest, resuming)
        note(f"{schedule.headline()}; {plural(manifest.jobs, 'job')}; folder: {experiment.out}")
        if resuming:
            note(f"Resuming: {len(state.finished)} finished, {len(state.errors)} in error to play again.")
        new_worker = new_worker or partial(LocalWorker, setup, [workers_lock])
        return _play(schedule, state, new_worker, manifest.jobs, conclude or partial(_conclude, schedule))


def _print_dry_run(schedule: Schedule, preflight: Preflight, state: RunState, resuming: bool) -> None:
    """Print the schedule and the briefs, without playing anything.

    Problems are printed and not raised, so that the schedule can be read on a machine that has no key.
    """
    for problem in dict.fromkeys([*preflight.problems, *preflight.unplayable()]):
        note(f"A real run would {'stop here' if schedule.is_paid() else 'meet this'}: {problem}")
    print(f"Dry run: {schedule.headline()}")
    if resuming:
        state.read()
        print(f"{schedule.experiment.out} has {len(state.finished)} of them already.")
    for text in schedule.preview():
        print(printable(text))


def _check_before_spending(
    schedule: Schedule, preflight: Preflight, state: RunState, manifest: Manifest, resuming: bool
) -> None:
    if schedule.is_paid():
        preflight.try_tasks()
    if schedule.is_paid() and not resuming:
        schedule.leave_out(passing_untouched(schedule))
        manifest.plan = schedule.keys
        manifest.left_out = schedule.left_out
        state.folder.write_manifest(manifest)
    if state.spending.total < (schedule.experiment.max_cost or math.inf):
        state.spending.settled += preflight.try_models()


def _play(
    schedule: Schedule, state: RunState, new_worker: Callable[[], Worker], jobs: int, conclude: Conclude
) -> int:
    again = f"Run the same command with --out {schedule.experiment.out}"
    try:
        with Progress(state, len(schedule.keys)) as progress:
            coordinator = Coordinator(schedule, state, progress, new_worker)
            coordinator.run(jobs)
    except BimodeError:
        if state.finished:
            note(f"Stopped, with {plural(len(state.finished), 'episode')} kept. {again} to resume.")
        raise
    if coordinator.signals:
        note(f"Stopped at {len(state.finished)} of {len(schedule.keys)} episodes. {again} to resume.")
        return 128 + coordinator.signals[0]
    return conclude(state, bool(coordinator.waiting), again)


def _conclude(schedule: Schedule, state: RunState, capped: bool, again: str) -> int:
    from ..report.writing import publish  # Slow to import, and a run that is stopped does not need it.

    if state.finished or state.errors:
        publish(state.folder.path, schedule.experiment.baseline)
    errors = {key: why for key, why in state.errors.items() if not (capped and key in state.cut_by_the_cap)}
    succeeded = schedule.verify(state.folder) and not errors
    if capped:
        done = f"{len(state.finished)} of {len(schedule.keys)} episodes"
        spent = show_value("cost_usd", state.spending.total)
        if unpriced := state.spending.unpriced:
            note(f"Stopped at {done}: {unpriced.label} has no known cost. Leave out --max-cost to go on.")
            succeeded = False
        else:
            note(f"The cost cap stopped the run at {done} and {spent}. {again} and a higher --max-cost.")
    if errors:
        note(f"{plural(len(errors), 'episode')} ended in an error. {again} to play them again.")
        note("  " + join_first([f"{key.label}: {in_one_line(why)}" for key, why in errors.items()], "\n  "))
    if state.ungraded and not schedule.experiment.judge:
        note("Some tasks have rubrics and the config names no judge, so their episodes are unscored.")
    elif state.ungraded and not capped:
        note(f"The judge left {plural(len(state.ungraded), 'episode')} ungraded. {again} to grade them.")
        note("  " + join_first([f"{key.label}: {why[:300]}" for key, why in state.ungraded.items()], "\n  "))
        succeeded = False
    return 0 if succeeded else 1
