"""Split the gap between two arms into steps.

A ladder is a list of arms that each differ from the next in one thing.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np
from pydantic import BaseModel

from bimode.base.errors import UsageError

from .comparison import reason_to_withhold
from .effects import Change, as_change
from .loading import arm_named
from .pairs import ArmEpisodes, PlayerEpisodes, TaskSample
from .ratios import product_ratio

BUNDLED_LADDER = ("heredoc-batched", "heredoc", "repl", "repl-timer", "repl-timer-stepwise")
_CAUSES = dict(zip(pairwise(BUNDLED_LADDER), ("advice", "mode", "waiting", "advice"), strict=True))
MIN_LADDER_ARMS = 3
_LADDER_METRICS = ("rounds", "tool_calls", "tool_s")


class Step(BaseModel):
    arm: str
    baseline: str
    cause: str
    """What differs between the two arms. For the user's own arms, this is just their two names."""
    changes: dict[str, Change]


class Ladder(BaseModel):
    """The gap between a ladder's first and last arms, split into steps for one player.

    All steps are measured on the same pairs, so their ratios multiply to the whole gap.
    """

    model: str | None
    steps: list[Step]
    """Each arm compared with the next one."""
    whole: Step
    causes: dict[str, dict[str, Change]]
    """The combined change of the steps that share a cause, by cause and then by metric."""


def find_ladder_arms(played: list[str], named: Sequence[str] = ()) -> list[str]:
    """Return the `named` arms, or else an unbroken part of the bundled ladder that the run has played."""
    if not named:
        groups = groupby(BUNDLED_LADDER, lambda arm: arm in played)
        unbroken = [list(arms) for was_played, arms in groups if was_played]
        return next((arms for arms in unbroken if len(arms) >= MIN_LADDER_ARMS), [])
    arms = [arm_named(name.strip(), played) for name in named]
    if len(set(arms)) < len(arms) or len(arms) < MIN_LADDER_ARMS:
        raise UsageError(
            f"--ladder needs {MIN_LADDER_ARMS} or more different arms, with commas, in their order."
        )
    return arms


def measure_ladder(player: PlayerEpisodes, arms: Sequence[str]) -> Ladder | None:
    """Measure each step. Returns None unless the player played all the arms on shared, comparable pairs."""
    if not arms or not set(arms) <= set(player.arms):
        return None
    sides = {arm: ArmEpisodes(player.arms[arm]) for arm in arms}
    values = {}
    for metric in _LADDER_METRICS:
        is_withheld = any(reason_to_withhold(metric, *two) for two in pairwise(sides.values()))
        if not is_withheld and (shared := _shared(sides, metric)):
            values[metric] = shared
    if not values:
        return None

    def together(*steps: tuple[str, str]) -> dict[str, Change]:
        return {metric: _change(tasks, steps) for metric, tasks in values.items()}

    def step(arm: str, baseline: str, cause: str) -> Step:
        return Step(arm=arm, baseline=baseline, cause=cause, changes=together((arm, baseline)))

    steps = [step(*two, _CAUSES.get(two, " against ".join(two))) for two in pairwise(arms)]
    causes = {
        cause: together(*((each.arm, each.baseline) for each in steps if each.cause == cause))
        for cause in dict.fromkeys(each.cause for each in steps)
    }
    return Ladder(model=player.model, steps=steps, whole=step(arms[0], arms[-1], "all"), causes=causes)


def _shared(sides: dict[str, ArmEpisodes], metric: str) -> dict[str, dict[str, list[float]]]:
    """Return the values of the pairs that every arm has, by task and then by arm."""
    means, tasks = {arm: each.means(metric) for arm, each in sides.items()}, {}
    for task in sorted(set.intersection(*map(set, means.values()))):
        common = set.intersection(*(set(each[task]) for each in means.values()))
        if paired := sorted(pair for pair in common if pair[0] != "row"):
            tasks[task] = {arm: [each[task][pair] for pair in paired] for arm, each in means.items()}
    return tasks


def _change(tasks: dict[str, dict[str, list[float]]], steps: Sequence[tuple[str, str]]) -> Change:
    samples = [
        [TaskSample(task, np.array(arms[arm]), np.array(arms[base])) for task, arms in tasks.items()]
        for arm, base in steps
    ]
    return as_change(product_ratio(samples), sum(sample.pairs for sample in samples[0]))
