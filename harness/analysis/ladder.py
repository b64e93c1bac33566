"""Split the gap between two arms into steps, along a ladder of arms that each change one thing."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
from pydantic import BaseModel

from ..errors import UsageError
from ..terminal import plural
from .comparison import reason_to_withhold
from .effects import Change, as_change
from .metrics import LABELS, show_change, show_interval
from .pairs import Cohort, Side, TaskSample
from .ratios import product_ratio
from .run import arm_named

RUNGS = ("heredoc-batched", "heredoc", "repl", "repl-timer", "repl-timer-stepwise")
_CAUSES = dict(zip(pairwise(RUNGS), ("advice", "mode", "waiting", "advice"), strict=True))
FEWEST_RUNGS = 3
METRICS = ("rounds", "tool_calls", "tool_s")


class Step(BaseModel):
    arm: str
    baseline: str
    cause: str
    """What differs between the two. Of a user's own arms only the names are known."""
    changes: dict[str, Change]


class Ladder(BaseModel):
    """All its figures are on the pairs that every rung has, so the steps' ratios multiply to the whole."""

    model: str | None
    steps: list[Step]
    """Each rung against the next."""
    whole: Step
    causes: dict[str, dict[str, Change]]
    """The steps that share a cause, taken together."""

    @property
    def title(self) -> str:
        return f"{self.whole.arm} against {self.whole.baseline}" + (f" ({self.model})" if self.model else "")

    @property
    def headline(self) -> str:
        gaps = [
            f"{show_change(metric, c.change)} in {LABELS[metric]} ({show_interval(metric, c.low, c.high)})"
            for metric, c in self.whole.changes.items()
        ]
        pairs = min(c.pairs for c in self.whole.changes.values())
        return f"From end to end, over {plural(pairs, 'pair')}: {', '.join(gaps)}."


def find_rungs(arms: list[str], named: Sequence[str] = ()) -> list[str]:
    """Those that were named, or else the longest stretch of the bundled ladder that the run has."""
    if not named:
        stretches = [list(rungs) for present, rungs in groupby(RUNGS, arms.__contains__) if present]
        return next((rungs for rungs in stretches if len(rungs) >= FEWEST_RUNGS), [])
    rungs = [arm_named(name.strip(), arms) for name in named]
    if len(set(rungs)) < max(len(rungs), FEWEST_RUNGS):
        raise UsageError(
            f"--ladder needs {FEWEST_RUNGS} or more different arms, with commas, in their order."
        )
    return rungs


def climb(cohort: Cohort, rungs: Sequence[str]) -> Ladder | None:
    """None unless this model played every rung, with pairs in common that may get a verdict."""
    if not rungs or not set(rungs) <= set(cohort.arms):
        return None
    sides = {rung: Side(cohort.arms[rung]) for rung in rungs}
    values = {
        metric: shared
        for metric in METRICS
        if not any(reason_to_withhold(metric, *two) for two in pairwise(sides.values()))
        and (shared := _shared(sides, metric))
    }
    if not values:
        return None

    def together(*steps: tuple[str, str]) -> dict[str, Change]:
        return {metric: _change(tasks, steps) for metric, tasks in values.items()}

    def step(arm: str, baseline: str, cause: str) -> Step:
        return Step(arm=arm, baseline=baseline, cause=cause, changes=together((arm, baseline)))

    steps = [step(*two, _CAUSES.get(two, " against ".join(two))) for two in pairwise(rungs)]
    causes = {
        cause: together(*((each.arm, each.baseline) for each in steps if each.cause == cause))
        for cause in dict.fromkeys(each.cause for each in steps)
    }
    return Ladder(model=cohort.model, steps=steps, whole=step(rungs[0], rungs[-1], "all"), causes=causes)


def _shared(sides: dict[str, Side], metric: str) -> dict[str, dict[str, list[float]]]:
    """By task and then by rung, the values of the seeds or repeats that every rung has."""
    means, tasks = {rung: each.means(metric) for rung, each in sides.items()}, {}
    for task in sorted(set.intersection(*map(set, means.values()))):
        common = set.intersection(*(set(each[task]) for each in means.values()))
        if paired := sorted(pair for pair in common if pair[0] != "row"):
            tasks[task] = {rung: [each[task][pair] for pair in paired] for rung, each in means.items()}
    return tasks


def _change(tasks: dict[str, dict[str, list[float]]], steps: Sequence[tuple[str, str]]) -> Change:
    samples = [
        [TaskSample(task, np.array(rungs[arm]), np.array(rungs[base])) for task, rungs in tasks.items()]
        for arm, base in steps
    ]
    return as_change(product_ratio(samples), sum(sample.pairs for sample in samples[0]))
