"""`--dry-run`: the plan and the exact briefs, as text."""

from collections.abc import Iterator

from bimode.tasks import SetupError, Task
from bimode.tasks.declared import DeclaredTask

from ..analysis.metrics import count
from ..arms import find_arm
from .plan import Plan, label

MAX_PAIRS = 40


def headline(plan: Plan) -> str:
    experiment, keys = plan.experiment, plan.keys()
    played = {key.arm for key in keys}
    arms = ", ".join(arm for arm in experiment.arms if arm in played)
    players = ", ".join(" ".join(filter(None, (each.agent, each.model))) for each in experiment.players)
    return (
        f"{count(len(keys), 'episode')} of {count(len(plan.tasks), 'task')}; arms: {arms}; agent: {players}"
    )


def preview(plan: Plan, cap: float | None) -> Iterator[str]:
    experiment = plan.experiment
    limits = ", ".join(f"{name} {limit:g}" for name, limit in experiment.budget if limit is not None)
    yield f"Budget of an episode: {limits}"
    if experiment.budget.cost_usd and not plan.replay:
        yield f"If every episode spends its budget: ${experiment.budget.cost_usd * len(plan.keys()):,.2f}"
    yield f"Cost cap of the run: {f'${cap:g}' if cap else 'none'}"
    yield "\nOrder of play, a pair a line:"
    for first, *rest in plan.pairs[:MAX_PAIRS]:
        yield ", then ".join([f"  {label(first)}", *(key.arm for key in rest)])
    if len(plan.pairs) > MAX_PAIRS:
        yield f"  and {len(plan.pairs) - MAX_PAIRS:,} more"
    yield "\nThe briefs, at each task's first seed. A local site's port differs in every episode."
    shown = set()
    for pair in plan.pairs:
        if new := [key for key in pair if (key.task, key.arm) not in shown]:
            shown |= {(key.task, key.arm) for key in new}
            prompt = "" if plan.replay else _prompt(plan.tasks[new[0].task], new[0].seed)
            for key in sorted(new, key=lambda key: experiment.arms.index(key.arm)):
                recording = plan.recording(key)
                brief = recording.brief if recording else find_arm(key.arm, experiment).mode.brief(prompt)
                yield f"\n===== {label(key)} =====\n{brief}"


def _prompt(task: Task, seed: int | None) -> str:
    if isinstance(task, DeclaredTask):  # Its set-up commands may change a real system.
        return task.preview(seed)
    try:
        with task.setup(seed) as instance:
            return instance.prompt
    except SetupError as error:
        return f"(The task could not be set up: {error})"
