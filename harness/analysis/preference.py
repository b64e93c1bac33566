"""Whether an arm that takes less may be preferred for it. Failures, errors and blanks must never pay."""

from typing import Literal

from .effects import ALPHA, measure
from .metrics import RATES
from .pairs import Side, TaskSample, pair_up

MUCH_LOWER = 0.10
"""A success rate that is lower by more than this is a warning, whether or not it may be chance."""
SUSPECT_P = 0.10
"""A lower success rate is a warning at this two-sided p already."""
LOST_TASK_DROP, LOST_TASK_EPISODES = 0.75, 3
ROUNDING = 1e-9

Obstacle = Literal["errors", "blanks", "unknown success", "lower success", "failures", "split"]


def lost_tasks(arm: Side, other: Side) -> list[str]:
    """The tasks that the other arm nearly always solves, and this one hardly ever."""
    return [
        task
        for task, ours in arm.tallies.items()
        if (theirs := other.tallies.get(task))
        and min(ours.episodes, theirs.episodes) >= LOST_TASK_EPISODES
        and theirs.rate - ours.rate >= LOST_TASK_DROP - ROUNDING
    ]


def is_less_successful(arm: Side, other: Side) -> bool:
    """Whether there is any sign of it. That is far less than proof."""
    if not arm.has_failures:
        return False
    success = measure("success", pair_up(arm, other, "success"))
    is_much_lower = (success.change or 0) < -MUCH_LOWER - ROUNDING
    return is_much_lower or success.direction(SUSPECT_P) < 0 or bool(lost_tasks(arm, other))


def samples_to_hold_on(arm: Side, other: Side, metric: str) -> list[list[TaskSample]]:
    """What speaks for `arm` must hold on all pairs, where the other succeeded, and where both did.

    Its own failures change only the last of these, so they cannot take an awkward pair out of sight.
    """
    found = [pair_up(arm, other, metric)]
    if other.has_failures:
        found.append(pair_up(arm, other, metric, solved_by=[other]))
    if arm.has_failures:
        found.append(pair_up(arm, other, metric, solved_by=[arm, other]))
    return found


def obstacle(arm: Side, other: Side, metric: str, alpha: float = ALPHA) -> Obstacle | None:
    """Why `arm` may not be preferred, although it is ahead in `metric`."""
    sides = (arm, other)
    if any(side.has_many_errors for side in sides):
        return "errors"
    if not pair_up(arm, other, "success"):
        return "unknown success"
    if any(side.has_many_blanks(name) for side in sides for name in ("success", metric)):
        return "blanks"
    for ours in arm.as_scored_and_at_worst():
        if is_less_successful(ours, other):
            return "lower success"
        if metric in RATES:
            if measure(metric, pair_up(ours, other, metric)).direction(alpha) <= 0:
                return "failures"
            continue
        effects = [measure(metric, samples) for samples in samples_to_hold_on(ours, other, metric)]
        if effects[0].is_split:
            return "split"
        if effects[0].is_equivalent or any(effect.direction(alpha) >= 0 for effect in effects):
            return "failures"
    return None
