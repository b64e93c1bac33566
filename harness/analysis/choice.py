"""Choose the best of more than two arms. The result depends on neither their names nor the baseline."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ..metrics import METRICS, RATES
from .comparison import improvement_sign, reason_to_withhold, verdict_metric
from .effects import ALPHA, Effect, measure
from .pairs import ArmEpisodes, PairId, pair_up
from .preference import Obstacle, is_less_successful, obstacle


class Rival(Effect):
    """An arm that ranks below the best one, and shows no sign of succeeding less often.

    The fields of `Effect` give the best arm's change, with this arm as the baseline.
    """

    arm: str
    standing: Literal["behind", "equivalent", "cannot tell"]
    obstacle: Obstacle | None = None
    """Why the best arm's measured lead over this one does not count."""


class Choice(BaseModel):
    model: str | None
    metric: str
    arms: int
    best: str | None = None
    rivals: list[Rival] = []
    """The other arms, closest first. The intervals are widened to allow for having picked the best."""
    less_successful: list[str] = []
    left_out: dict[str, str] = {}
    """The arms that could not be ranked, each with a code for the reason."""
    recommended: str | None = None


def choose(sides: Mapping[str, ArmEpisodes], model: str | None, primary: str) -> Choice:
    metric = verdict_metric(
        primary, *(side for side in sides.values() if not _reason_not_to_rank(side, "success"))
    )
    choice = Choice(model=model, metric=metric, arms=len(sides))
    choice.left_out = {
        name: why for name, side in sides.items() if (why := _reason_not_to_rank(side, metric))
    }
    candidates = {name: side for name, side in sides.items() if name not in choice.left_out}
    if len(candidates) < 2:
        return choice
    choice.less_successful = [name for name in candidates if _is_less_successful_than_any(name, candidates)]
    ranked = _ranked(
        {name: candidates[name] for name in candidates if name not in choice.less_successful}, metric
    )
    if not ranked:
        return choice
    choice.best = ranked[0]
    # Any two arms might have come first and second, so the risk is shared among all (Bonferroni).
    alpha = ALPHA / math.comb(len(candidates), 2)
    choice.rivals = [
        _rival(name, candidates[ranked[0]], candidates[name], metric, alpha) for name in ranked[1:]
    ]
    if choice.rivals:
        is_clear = all(rival.standing == "behind" and not rival.obstacle for rival in choice.rivals)
    else:
        others = (candidates[name] for name in choice.less_successful)
        is_clear = not any(obstacle(candidates[choice.best], other, "success", alpha) for other in others)
    if is_clear and not any(side.has_many_errors for side in sides.values()):
        choice.recommended = choice.best
    return choice


def _is_less_successful_than_any(name: str, sides: Mapping[str, ArmEpisodes]) -> bool:
    others = [side for other_name, side in sides.items() if other_name != name]
    return any(
        is_less_successful(ours, other) for ours in sides[name].as_scored_and_at_worst() for other in others
    )


def _reason_not_to_rank(side: ArmEpisodes, metric: str) -> str:
    if side.has_many_errors:
        return "many-errors"
    if side.episodes.empty:
        return "no-episodes"
    if reason := reason_to_withhold(metric, side, side):
        return reason
    if metric != "success" and side.has_many_blanks(metric):
        return "missing-data"
    return ""


def _ranked(sides: Mapping[str, ArmEpisodes], metric: str) -> list[str]:
    """Sort the arms, best first.

    Each is ranked by the worse of two results: over all episodes, and over its successes.
    """
    overall = _relative_to_average(sides, metric, only_successes=False)
    solved = overall if metric in RATES else _relative_to_average(sides, metric, only_successes=True)
    sign = 1 if METRICS[metric].better == "lower" else -1

    def place(name: str) -> tuple[float, float, list[float]]:
        # An arm with no values comes last. One with no successes is ranked over all its episodes.
        worse = max(sign * overall.get(name, sign * math.inf), sign * solved.get(name, -sign * math.inf))
        side = sides[name]
        return round(worse, 9), -side.tally.rate, side.episodes[metric].fillna(0).tolist()

    return sorted(sides, key=place)


def _relative_to_average(
    sides: Mapping[str, ArmEpisodes], metric: str, only_successes: bool
) -> dict[str, float]:
    """Divide each arm's total by the average arm's on the same pairs, so that easy seeds do not help."""
    means = {
        name: side.means(metric, side.unsolved if only_successes else frozenset())
        for name, side in sides.items()
    }
    on_pair: dict[tuple[str, PairId], list[float]] = defaultdict(list)
    on_task: dict[str, list[float]] = defaultdict(list)
    for tasks in means.values():
        for task, values in tasks.items():
            on_task[task].append(float(np.mean(list(values.values()))))
            for pair, value in values.items():
                on_pair[task, pair].append(value)

    def average_arm(task: str, pair: PairId) -> float:
        values = on_pair[task, pair] if len(on_pair[task, pair]) > 1 else on_task[task]
        return sum(values) / len(values)

    standings = {}
    for name, tasks in means.items():
        ours = sum(sum(values.values()) / len(values) for values in tasks.values())
        theirs = sum(np.mean([average_arm(task, pair) for pair in tasks[task]]) for task in tasks)
        if tasks:
            standings[name] = float(ours / theirs) if theirs else 1.0
    return standings


def _rival(name: str, best: ArmEpisodes, other: ArmEpisodes, metric: str, alpha: float) -> Rival:
    effect = measure(metric, pair_up(best, other, metric), alpha / 2)
    rival = Rival(arm=name, standing="cannot tell", **effect.model_dump())
    if effect.is_equivalent:
        rival.standing = "equivalent"
    elif improvement_sign(metric, effect.direction(alpha)) > 0:
        rival.obstacle = obstacle(best, other, metric, alpha)
        if rival.obstacle in (None, "unknown success"):
            rival.standing = "behind"
    return rival
