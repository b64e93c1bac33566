"""Decide whether an arm that uses less may be recommended.

Failures, errors and missing values must never help it.
"""

from typing import Literal

from ..metrics import RATES
from .effects import ALPHA, measure
from .pairs import ArmEpisodes, TaskSample, pair_up

MUCH_LOWER = 0.10
"""A success rate that is lower by more than this blocks a recommendation, even if it could be chance."""
SUSPECT_P = 0.10
"""A lower success rate also blocks a recommendation if its two-sided p-value is under this."""
LOST_TASK_DROP, LOST_TASK_EPISODES = 0.75, 3
TOLERANCE = 1e-9
"""Absorbs floating-point error when a value is compared with a threshold."""

Obstacle = Literal["errors", "blanks", "unknown success", "lower success", "failures", "split"]


def lost_tasks(arm: ArmEpisodes, other: ArmEpisodes) -> list[str]:
    """Return the tasks that the other arm nearly always solves, and this arm hardly ever does."""
    return [
        task
        for task, ours in arm.tallies.items()
        if (theirs := other.tallies.get(task))
        and min(ours.episodes, theirs.episodes) >= LOST_TASK_EPISODES
        and theirs.rate - ours.rate >= LOST_TASK_DROP - TOLERANCE
    ]


def is_less_successful(arm: ArmEpisodes, other: ArmEpisodes) -> bool:
    """Return whether there is any sign that the arm succeeds less often.

    This asks for much less than proof.
    """
    if not arm.has_failures:
        return False
    success = measure("success", pair_up(arm, other, "success"))
    is_much_lower = (success.change or 0) < -MUCH_LOWER - TOLERANCE
    return is_much_lower or success.direction(SUSPECT_P) < 0 or bool(lost_tasks(arm, other))


def samples_to_test(arm: ArmEpisodes, other: ArmEpisodes, metric: str) -> list[list[TaskSample]]:
    """Return the samples on which a lead of `arm` must hold.

    They are all pairs, the pairs that the other arm solved, and the pairs that both solved. The arm's own
    failures affect only the last, so it cannot hide an expensive pair by failing it.
    """
    found = [pair_up(arm, other, metric)]
    if other.has_failures:
        found.append(pair_up(arm, other, metric, solved_by=[other]))
    if arm.has_failures:
        found.append(pair_up(arm, other, metric, solved_by=[arm, other]))
    return found


def obstacle(arm: ArmEpisodes, other: ArmEpisodes, metric: str, alpha: float = ALPHA) -> Obstacle | None:
    """Return why `arm` must not be recommended although it leads in `metric`, or None if it may be."""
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
        effects = [measure(metric, samples) for samples in samples_to_test(ours, other, metric)]
        if effects[0].is_split:
            return "split"
        if effects[0].is_equivalent or any(effect.direction(alpha) >= 0 for effect in effects):
            return "failures"
    return None
