"""A whole run, from a resolved experiment to its report and exit status."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from bimode.runtime import chromium

from ..agents import make_agent
from ..analysis.metrics import count, show_value
from ..arms import find_arm
from ..config import Experiment
from ..errors import BimodeError, UsageError, require_extra
from ..judge import Judge
from ..manifest import describe
from ..prices import Prices
from ..record import Manifest
from .archive import pack_suite
from .coordinator import Coordinator
from .ledger import Ledger, claim
from .plan import MAX_LINES, Plan, label, make_plan
from .preview import headline, preview
from .progress import Progress, printable, say
from .reproduction import compare_with_recordings
from .resolve import Logistics
from .seat import LocalSeat, Seat, Terms

BUNDLED_JOBS = 4
"""The recorded model mostly waits for pages, so its replays need less than a core each."""


def run(experiment: Experiment, logistics: Logistics, dry: bool = False) -> int:
    """Returns the exit status."""
    plan = make_plan(experiment)
    _check_agents(plan, logistics.max_cost, dry)
    manifest = describe(experiment, list(plan.tasks.values()), plan.keys())
    ledger = Ledger(logistics.out, say)
    resuming = ledger.earlier(manifest) is not None
    for note in plan.notes:
        say(note)
    if dry:
        print(f"Dry run: {headline(plan)}")
        if resuming:
            ledger.read()
            print(f"{logistics.out} has {len(ledger.finished)} of them already.")
        for text in preview(plan, logistics.max_cost):
            print(printable(text))
        return 0
    with ExitStack() as stack:
        terms = Terms(experiment, manifest.tasks, manifest.briefs)
        new_seat = _on_cluster(stack, terms, manifest, logistics) if logistics.ray else None
        if not new_seat:
            chromium.find()
            bundled = plan.replay and not experiment.players[0].recordings
            manifest.jobs = logistics.jobs or (BUNDLED_JOBS if bundled else 1)
        manifest.jobs = min(manifest.jobs, len(plan.pairs))
        held = stack.enter_context(claim(logistics.out))
        ledger.open(manifest)
        say(f"{headline(plan)}; {count(manifest.jobs, 'job')}; folder: {logistics.out}")
        if resuming:
            say(f"Resuming: {len(ledger.finished)} finished, {len(ledger.errors)} in error to play again.")
        again = f"Run the same command with --out {logistics.out}"
        try:
            with Progress(ledger, len(manifest.plan)) as progress:
                new_seat = new_seat or partial(LocalSeat, terms, [held])
                coordinator = Coordinator(plan, ledger, progress, new_seat, logistics.max_cost)
                coordinator.run(manifest.jobs)
        except BimodeError:
            if ledger.finished:
                say(f"Stopped, with {count(len(ledger.finished), 'episode')} kept. {again} to resume.")
            raise
        if coordinator.signals:
            say(f"Stopped at {len(ledger.finished)} of {len(manifest.plan)} episodes. {again} to resume.")
            return 128 + coordinator.signals[0]
        return _conclude(plan, ledger, bool(coordinator.waiting), again)


def _check_agents(plan: Plan, cap: float | None, dry: bool) -> None:
    """Making an agent tries its settings, and costs nothing."""
    experiment = plan.experiment
    if judge := experiment.judge:
        if cap and not Prices(experiment.prices, judge.base_url).known(judge.model):
            raise _uncapped(f"the judge {judge.model}")
        if not dry:
            Judge(experiment)
    if plan.replay:
        return
    for player, name in ((player, name) for player in experiment.players for name in experiment.arms):
        playing = find_arm(name, experiment).played_by(player)
        if playing.agent == "replay":
            raise UsageError(f"Arm {name} cannot be replayed beside arms that are played. Use --from.")
        try:
            agent = make_agent(playing, experiment)
        except UsageError as error:
            if not dry or cap:
                raise
            # The plan can still be read on a machine that has no key.
            if (note := f"A real run would stop here: {error}") not in plan.notes:
                plan.notes.append(note)
            continue
        if cap and not agent.has_known_cost():
            raise _uncapped(" ".join(filter(None, (playing.agent, playing.model))))


def _uncapped(who: str) -> UsageError:
    return UsageError(
        f"--max-cost cannot be kept, because what {who} costs is not known. Give the model's price in the "
        'experiment file, under [prices."MODEL"]; a command must also report its usage. '
        "Or limit the run by its seeds and budgets."
    )


def _on_cluster(
    stack: ExitStack, terms: Terms, manifest: Manifest, logistics: Logistics
) -> Callable[[], Seat]:
    require_extra("ray", "ray")
    from .cluster import RaySeat, connected

    terms = replace(terms, suite_archive=pack_suite(terms.experiment.suite))
    manifest.cores = stack.enter_context(connected(logistics.ray or ""))
    manifest.jobs = logistics.jobs or max(1, manifest.cores)
    return partial(RaySeat, terms)


def _conclude(plan: Plan, ledger: Ledger, capped: bool, again: str) -> int:
    from ..report import publish  # Slow to import, and a run that is stopped does not need it.

    fine = not ledger.errors
    if ledger.finished or ledger.errors:
        publish(ledger.folder.path, plan.experiment.baseline)
    if plan.replay:
        reproduced, text = compare_with_recordings(plan, ledger.folder)
        print(f"\n{printable(text)}", flush=True)
        fine = fine and reproduced
    if capped:
        done = f"{len(ledger.finished)} of {len(plan.keys())} episodes"
        spent = show_value("cost_usd", ledger.spending.total)
        if unpriced := ledger.spending.unpriced:
            say(f"Stopped at {done}: {label(unpriced)} has no known cost. Leave out --max-cost to go on.")
            fine = False
        else:
            say(f"The cost cap stopped the run at {done} and {spent}. {again} and a higher --max-cost.")
    if ledger.errors:
        say(f"{count(len(ledger.errors), 'episode')} ended in an error. {again} to play them again.")
        for key, reason in list(ledger.errors.items())[:MAX_LINES]:
            say(f"  {label(key)}: {' '.join(reason.split())[:300]}")
    return 0 if fine else 1
