"""A whole run, from its plan to its report and exit status."""

import hashlib
import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from bimode.runtime import chromium

from ..analysis.metrics import show_value
from ..errors import BimodeError, UsageError, require_extra
from ..terminal import note, plural, printable, some
from .coordinator import Coordinator
from .plan import Plan
from .preflight import Preflight, passing_untouched
from .progress import Progress, in_one_line
from .state import RunState
from .worker import LocalWorker, Terms, Worker


def run(plan: Plan, dry: bool = False, conclude: Callable[[RunState, bool, str], int] | None = None) -> int:
    """Returns the exit status. `conclude` takes the place of the report and the last words."""
    experiment, out = plan.experiment, plan.experiment.out
    preflight = Preflight(plan)
    if preflight.problems and not dry:
        raise UsageError(preflight.problems[0])
    state = RunState(out)
    plan.leave_out(state.tasks_left_out())
    manifest = plan.manifest()
    files = (path for agent in preflight.agents.values() for path in agent.files)
    manifest.files = {str(path): hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in files}
    resuming = state.earlier(manifest) is not None
    for text in [*plan.notes, *preflight.destinations()]:
        note(text)
    if dry:
        # The plan can still be read on a machine that has no key.
        for problem in dict.fromkeys([*preflight.problems, *preflight.unplayable()]):
            note(f"A real run would {'stop here' if plan.is_paid() else 'meet this'}: {problem}")
        print(f"Dry run: {plan.headline()}")
        if resuming:
            state.read()
            print(f"{out} has {len(state.finished)} of them already.")
        for text in plan.preview():
            print(printable(text))
        return 0
    with ExitStack() as stack:
        terms, jobs = Terms(experiment, manifest.tasks), plan.default_jobs
        new_worker: Callable[[], Worker] | None = None
        if experiment.ray:
            require_extra("ray")
            from .cluster import connected

            new_worker, manifest.cores = stack.enter_context(connected(experiment.ray, terms))
            jobs = max(1, manifest.cores)
        else:
            chromium.find()
        manifest.jobs = min(experiment.jobs or jobs, len(plan.blocks))
        stack.enter_context(state.folder.locked(wait=False))
        # A killed run's workers may still be tearing a task down, which must not meet our set-up.
        held = stack.enter_context(state.folder.locked(".workers"))
        state.open(manifest)
        if len(state.finished) < len(plan.keys) or (state.ungraded and experiment.judge):
            if plan.is_paid():
                preflight.try_tasks()
            if plan.is_paid() and not resuming:
                plan.leave_out(passing_untouched(plan))
                manifest.plan, manifest.left_out = plan.keys, plan.left_out
                state.folder.write_manifest(manifest)
            if state.spending.total < (experiment.max_cost or math.inf):
                state.spending.settled += preflight.try_models()
        note(f"{plan.headline()}; {plural(manifest.jobs, 'job')}; folder: {out}")
        if resuming:
            note(f"Resuming: {len(state.finished)} finished, {len(state.errors)} in error to play again.")
        again = f"Run the same command with --out {out}"
        try:
            with Progress(state, len(plan.keys)) as progress:
                coordinator = Coordinator(
                    plan, state, progress, new_worker or partial(LocalWorker, terms, [held])
                )
                coordinator.run(manifest.jobs)
        except BimodeError:
            if state.finished:
                note(f"Stopped, with {plural(len(state.finished), 'episode')} kept. {again} to resume.")
            raise
        if coordinator.signals:
            note(f"Stopped at {len(state.finished)} of {len(plan.keys)} episodes. {again} to resume.")
            return 128 + coordinator.signals[0]
        return (conclude or partial(_conclude, plan))(state, bool(coordinator.waiting), again)


def _conclude(plan: Plan, state: RunState, capped: bool, again: str) -> int:
    from ..report import publish  # Slow to import, and a run that is stopped does not need it.

    if state.finished or state.errors:
        publish(state.folder.path, plan.experiment.baseline)
    errors = {key: why for key, why in state.errors.items() if not (capped and key in state.cut_by_the_cap)}
    fine = plan.verify(state.folder) and not errors
    if capped:
        done = f"{len(state.finished)} of {len(plan.keys)} episodes"
        spent = show_value("cost_usd", state.spending.total)
        if unpriced := state.spending.unpriced:
            note(f"Stopped at {done}: {unpriced.label} has no known cost. Leave out --max-cost to go on.")
            fine = False
        else:
            note(f"The cost cap stopped the run at {done} and {spent}. {again} and a higher --max-cost.")
    if errors:
        note(f"{plural(len(errors), 'episode')} ended in an error. {again} to play them again.")
        note("  " + some([f"{key.label}: {in_one_line(why)}" for key, why in errors.items()], "\n  "))
    if state.ungraded and not plan.experiment.judge:
        note("Some tasks have rubrics and the config names no judge, so their episodes are unscored.")
    elif state.ungraded and not capped:
        note(f"The judge left {plural(len(state.ungraded), 'episode')} ungraded. {again} to grade them.")
        note("  " + some([f"{key.label}: {why[:300]}" for key, why in state.ungraded.items()], "\n  "))
        fine = False
    return 0 if fine else 1
